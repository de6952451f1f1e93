"""Lists for callers. Each reads an index in order, so its cost doesn't grow with the database."""

import base64
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import msgspec
import sqlalchemy as sa

from toolwear.errors import InputError
from toolwear.passes import Pass
from toolwear.store import log
from toolwear.store.database import Database
from toolwear.store.process_tables import processes
from toolwear.store.tables import IN_JOURNAL, edges, events, passes, tools, with_entry

Item = TypeVar("Item")

Filters = Mapping[str, Any]
"""Columns, each with the value that it must have; None allows any. `search` goes to `matching`."""

ANSWERED = events.c.record, *passes.c["process", "tool", "edge", "number"]
"""The columns that `answer_of` reads."""

SEPARATOR = "[-_/. ]"
IS_SERVED = edges.c.process.not_in(sa.select(processes.c.name).where(processes.c.removed))


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    next: str | None


def answers(database: Database, filters: Filters, cursor: str | None, limit: int) -> Page[str]:
    query = sa.select(*ANSWERED).select_from(with_entry(passes))
    found = paged(database, query, passes, ("process", "tool", "edge", "number"), filters, cursor, limit)
    return Page([answer_of(row) for row in found.items], found.next)


def answer_of(row: sa.Row) -> str:
    """A pass's answer as it was given, as JSON, under the name and the numbers that the pass has now."""
    answer = msgspec.json.decode(row.record, type=dict[str, msgspec.Raw])
    return msgspec.json.encode(
        answer | {"process": row.process, "tool": row.tool, "edge": row.edge, "pass": row.number}
    ).decode()


def running(
    database: Database, filters: Filters, cursor: str | None, limit: int, *, by_urgency: bool = False
) -> Page[sa.Row]:
    """The filter `due_within_s` keeps the edges whose change is that near by the clock."""
    query, others = (
        sa.select(*edges.c["assessment", "assessed_by", "process", "tool", "urgency", "machine"]),
        dict(filters),
    )
    if (within_s := others.pop("due_within_s", None)) is not None:
        query = query.where(edges.c.due_in_s <= within_s)
    key = ("urgency", "process", "tool") if by_urgency else ("process", "tool")
    return paged(database, query.where(edges.c.running, IS_SERVED), edges, key, others, cursor, limit)


def journal(database: Database, filters: Filters, cursor: str | None, limit: int) -> Page[sa.Row]:
    """Oldest first, under the names that the tools have now."""
    shown = events.c[
        "id", "journal", "seq", "corrects", "edge", "number", "at", "posted_at", "call_id", "posted_by", "key"
    ]
    query = sa.select(*shown, events.c.record, tools.c.process, tools.c.name).where(IN_JOURNAL)
    named = _given({"process": filters["process"], "name": filters["tool"]})
    query = query.join_from(events, tools, events.c.tool_id == tools.c.id)
    query = query.where(*(tools.c[name] == value for name, value in named.items()))
    return paged(database, query, events, ("posted_at", "id"), {}, cursor, limit)


def latest_pass(database: Database, process: str) -> Pass | None:
    """The last pass that the process received, as it was posted."""
    query = sa.select(events.c.payload).select_from(with_entry(passes)).where(passes.c.process == process)
    with database.reading() as connection:
        payload = connection.scalar(query.order_by(passes.c.received_at.desc()).limit(1))
    return log.content_of(payload).observation.pass_ if payload else None


def was_registered(database: Database, process: str) -> bool:
    with database.reading() as connection:
        return connection.scalar(sa.select(processes.c.name).filter_by(name=process)) is not None


def matching(search: str) -> sa.ColumnElement[bool]:
    """The edges that have this text in their machine's and tool's names, whatever the letter case and separators."""
    # Neither database folds the case of every alphabet, so each letter is spelt in both.
    letters = [
        f"[{letter.lower()}{letter.upper()}]" if letter.lower() != letter.upper() else re.escape(letter)
        for letter in re.sub(SEPARATOR, "", search)
    ]
    return (edges.c.machine + " " + edges.c.tool).regexp_match(f"{SEPARATOR}*".join(letters))


def _given(filters: Filters) -> dict[str, Any]:
    return {name: value for name, value in filters.items() if value is not None}


def paged(
    database: Database,
    query: sa.Select,
    table: sa.Table,
    key: Sequence[str],
    filters: Filters,
    cursor: str | None,
    limit: int,
) -> Page[sa.Row]:
    """The rows of `query` that match, in the order of the columns `key`, which it must select."""
    given = _given(filters)
    if (part := given.pop("search", None)) is not None:
        query = query.where(matching(part))
    if "tool" in given and "process" not in given:
        # The indexes begin with the process, so naming them all lets one find a tool.
        query = query.where(table.c.process.in_(sa.select(processes.c.name)))
    query = query.where(*(table.c[name] == value for name, value in given.items()))
    # A column that the filters fix is left out of the comparison, or the index would not be searched by the rest.
    order = [table.c[name] for name in [name for name in key if name not in given] or key]
    if cursor is not None:
        query = query.where(sa.tuple_(*order) > _position(cursor, order))
    with database.reading() as connection:
        rows = list(connection.execute(query.order_by(*order).limit(limit + 1)))
    if len(rows) <= limit:
        return Page(rows, None)
    last = [getattr(rows[limit - 1], column.name) for column in order]
    return Page(rows[:limit], base64.urlsafe_b64encode(msgspec.json.encode(last)).decode())


def _position(cursor: str, order: list[sa.Column]) -> tuple:
    try:
        position = msgspec.json.decode(base64.urlsafe_b64decode(cursor), type=tuple[str | int | float, ...])
    except ValueError:
        position = ()
    storable = all("\0" not in part if isinstance(part, str) else 0 <= part < 2**62 for part in position)
    if not storable or [type(part) for part in position] != [column.type.python_type for column in order]:
        raise InputError(
            "The cursor is not one that this list gave. Send `next` as it came, with the same filters.", "cursor"
        )
    return position
