"""A shop's own log of tool changes, from before toolwear counted, as past lives to learn from."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import get_args

from pydantic import BaseModel, Field

from toolwear.errors import InputError
from toolwear.formats.tables import read_table
from toolwear.passes import Pass, read_age, read_pass_number, read_time
from toolwear.store import Store, registry, tool_list
from toolwear.store.registry import UNASSIGNED
from toolwear.text.names import key, listing, quoted
from toolwear.text.times import is_day_first, parse_moment
from toolwear.words import ChangeReason
from toolwear_services import calls
from toolwear_services.http.schemas import Amount, Count, MaybeName, Name, Time
from toolwear_services.ledger import Author
from toolwear_services.runtime import Runtime
from toolwear_services.shop.cells import Cells, each_row, name_in, number_in

COUNTS = ("passes", "pieces", "parts")
"""The headings that the count may have."""


class PastLife(BaseModel):
    id: str = Field(description="Made from the row, so that the same row again is known.")
    process: Name
    tool: Name
    machine: MaybeName
    operation: MaybeName
    ended_at: Time
    passes: Count
    cut_s: Amount | None
    reason: ChangeReason


class ChangeLog(BaseModel):
    lives: list[PastLife] = []
    left_out: list[str] = Field(default=[], description="Each row that is not brought in, and why.")
    added: int | None = Field(default=None, description="How many of the lives were not known yet. Null in a preview.")


def read(store: Store, data: bytes, process: str | None = None) -> ChangeLog:
    """A row's process is in its own column, or else `process`, or else the tool list has it."""

    def is_header(cells: list[str]) -> bool:
        return {"date", "tool"} <= (keys := set(map(key, cells))) and not keys.isdisjoint(COUNTS)

    table = read_table(data, "The log of changes", is_header, "date, tool and pieces")
    count = next(each for each in COUNTS if each in map(key, table.headings))
    notation, day_first = table.notation, is_day_first(cells["date"] for _, cells in table.records())
    listed, counted_since = tool_list.everything(store.database), tool_list.counted_since(store.database)
    log, seen = ChangeLog(), Counter[tuple]()

    def read_row(place: str, cells: Cells) -> None:
        machine, tool = name_in(cells, "machine"), name_in(cells, "tool", required=True) or ""
        if machine and not tool.startswith(f"{machine}/") and (tool not in listed or f"{machine}/{tool}" in listed):
            tool = f"{machine}/{tool}"  # As the collector names it.
        ended_at, passes = _time(cells["date"], day_first), number_in(cells, count, notation)
        if not passes or passes < 1 or passes % 1:
            raise InputError(f"{count} is {quoted(cells[count])}. Write how many the edge made: a whole number from 1.")
        if (reason := key(str(cells.get("reason", ""))) or "other") not in get_args(ChangeReason):
            raise InputError(f"reason is {quoted(cells['reason'])}. Write one of {listing(get_args(ChangeReason))}.")
        cut_s = read_age(number_in(cells, "cut_s", notation))
        name = name_in(cells, "process") or process or listed.get(tool, [UNASSIGNED])[-1]
        seen[tool, ended_at, passes] += 1
        if name == UNASSIGNED or name not in registry.editions(store):
            log.left_out.append(f"{place}: {tool} is in no process that is served. Put it into the tool list first.")
        elif datetime.fromisoformat(ended_at).timestamp() > counted_since.get(tool, float("inf")):
            log.left_out.append(f"{place}: toolwear was counting {tool} by then, and has that edge already.")
        else:
            names = {"process": name, "tool": tool, "machine": machine, "operation": name_in(cells, "operation")}
            life = {"ended_at": ended_at, "passes": read_pass_number(passes), "cut_s": cut_s, "reason": reason}
            call_id = f"{ended_at}/{passes:.0f}/{seen[tool, ended_at, passes]}"
            log.lives.append(PastLife.model_validate({"id": call_id} | names | life))

    each_row(table, read_row)
    return log


def bring_in(runtime: Runtime, log: ChangeLog, *, by: str | None, key: str | None) -> int:
    """Returns how many lives were new. An edge that was changed as `scheduled` or `other` lasted at least so long."""
    added = 0
    for each in sorted(log.lives, key=lambda life: life.ended_at):
        about = each.model_dump(include={"machine", "operation", "ended_at"})
        last_pass = Pass(each.tool, each.passes, tool_age_s=each.cut_s, **about)
        added += calls.import_life(runtime, each.process, last_pass, each.reason, each.id, Author(by, key))
    return added


def _time(cell: object, day_first: bool | None) -> str:
    try:
        text = read_time(parse_moment(cell, day_first))
    except ValueError as error:
        raise InputError(f"date {error}") from None
    if datetime.fromisoformat(text) > datetime.now(UTC) + timedelta(days=1):
        raise InputError(f"date is {quoted(cell)}, which is in the future. Write when the edge was changed.")
    return text
