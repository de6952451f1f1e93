"""Each tool's log: adding to it, reading it, and the journal that people see of it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

import msgspec
import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from toolwear.history.entries import Content, Entry, Place, Position, Told
from toolwear.store import prepared
from toolwear.store.database import Database
from toolwear.store.errors import OvertakenError
from toolwear.store.tables import IN_JOURNAL, POSITION, events, is_between, tools

JournalKind = Literal[
    "tool_changed",
    "change_undone",
    "pass_posted",
    "pass_voided",
    "pass_doubted",
    "tool_renamed",
    "edge_inspected",
    "reading_replaced",
    "judgement_replaced",
    "gap_reported",
    "count_set",
    "trial_changed",
]

MOST_DOUBTS = 100
"""Of a tool's refused passes, so many of the latest are known again when they are sent anew."""

ENTRY = events.c[
    *POSITION, "payload", "at", "posted_at", "call_id", "posted_by", "key", "corrects",
    "action", "basis", "shadow_action",
]  # fmt: skip
"""The columns that `entry_of` reads."""

_CONTENT = msgspec.json.Decoder(Content)
_BETWEEN = prepared.Query(sa.select(*ENTRY).where(is_between(events)).order_by(*events.c[POSITION]))
_INSERT = events.insert()
_REVISE = tools.update().where(tools.c.id == sa.bindparam("tool_id"), tools.c.revision == sa.bindparam("read"))


@dataclass(frozen=True)
class Tool:
    """A row of `tables.tools`. One that is not stored yet has no id."""

    process: str
    name: str
    id: int | None = None
    revision: int = 0
    current_edge: int | None = 1


@dataclass(frozen=True)
class Posting:
    """A new entry, with what is kept of it for the record."""

    entry: Entry
    edge: int | None = None
    number: int | None = None
    journal: JournalKind | None = None
    record: dict[str, Any] | None = None
    """A pass's answer, or the journal's detail of any other entry."""


@contextmanager
def revising(database: Database) -> Iterator[sa.Connection]:
    """One transaction. It raises OvertakenError, and leaves nothing, if another call has got in first."""
    try:
        with database.writing() as connection:
            yield connection
    except IntegrityError:
        raise OvertakenError from None


def revise(connection: sa.Connection, tool: Tool, postings: Sequence[Posting], **changed: Any) -> int:
    """Append to the log of a tool that nobody has written to since it was read. Returns the tool's id."""
    changed["revision"] = tool.revision + max(len(postings), 1)
    if tool.id is None:
        added = connection.execute(tools.insert(), {"process": tool.process, "name": tool.name} | changed)
        tool_id = added.inserted_primary_key[0]  # type: ignore[index]
    elif prepared.write(connection, _REVISE, {"tool_id": tool.id, "read": tool.revision} | changed):
        tool_id = tool.id
    else:
        raise OvertakenError
    for posting in postings:
        prepared.write(
            connection, _INSERT, {"tool_id": tool_id, "process": tool.process, "tool": tool.name} | _row(posting)
        )
    return tool_id


def entries_between(connection: sa.Connection, tool: Tool, after: Position, before: Position) -> list[Entry]:
    return [] if tool.id is None else list(map(entry_of, _BETWEEN.all(connection, between(tool.id, after, before))))


def latest_in_journal(connection: sa.Connection, tool: Tool, kind: JournalKind, **columns: Any) -> sa.Row | None:
    query = sa.select(*ENTRY, *events.c["edge", "number", "record"]).where(IN_JOURNAL)
    query = query.filter_by(tool_id=tool.id, journal=kind, **columns).order_by(events.c.id.desc()).limit(1)
    return None if tool.id is None else connection.execute(query).first()


def latest_refusals(connection: sa.Connection, tool: Tool) -> list[Entry]:
    """The tool's latest entries of passes that were refused or not counted."""
    if tool.id is None:
        return []
    query = sa.select(*ENTRY).where(IN_JOURNAL).filter_by(tool_id=tool.id, journal="pass_doubted")
    return [entry_of(row) for row in connection.execute(query.order_by(events.c.seq.desc()).limit(MOST_DOUBTS))]


def had_pass(connection: sa.Connection, tool: Tool, call_id: str) -> bool:
    """Whether a pass was ever posted with this id, even if it has been voided."""
    return bool(
        connection.scalar(sa.select(events.c.id).filter_by(tool_id=tool.id, kind="pass", call_id=call_id).limit(1))
    )


def renamed_to(connection: sa.Connection, process: str, name: str) -> tuple[str, str] | None:
    """The process and the name that the tool which last had this name was given."""
    query = sa.select(events.c.record).where(IN_JOURNAL).filter_by(process=process, tool=name, journal="tool_renamed")
    detail = msgspec.json.decode(connection.scalar(query.order_by(events.c.id.desc()).limit(1)) or "{}")
    return (detail.get("to_process", process), detail["to"]) if "to" in detail else None


def entry_of(row: Sequence[Any]) -> Entry:
    """From a row that begins with the columns ENTRY."""
    series, count, rank, seq, payload, *facts, action, basis, shadow_action = row[: len(ENTRY)]
    told = Told(action, basis, shadow_action) if action else None
    return Entry(seq, Place(series, count, rank), content_of(payload), *facts, told)  # type: ignore[call-arg]


def content_of(payload: bytes) -> Any:
    return _CONTENT.decode(payload)


def columns_of(at: Position) -> dict[str, int]:
    return dict(zip(POSITION, at, strict=True))


def between(tool_id: int, after: Position, before: Position) -> dict[str, int]:
    """The parameters of `tables.is_between`."""
    ends = {"after": columns_of(after), "before": columns_of(before)}
    return {"tool_id": tool_id} | {f"{end}_{name}": at for end, columns in ends.items() for name, at in columns.items()}


def _row(posting: Posting) -> dict[str, Any]:
    entry, record = posting.entry, posting.record or {}
    wear_um = (record.get("wear_um") if entry.content.__struct_config__.tag == "pass" else None) or {}
    return {
        **columns_of(entry.position),
        "kind": entry.content.__struct_config__.tag,
        "at": entry.at,
        "posted_at": entry.posted_at,
        "call_id": entry.call_id,
        "posted_by": entry.by,
        "key": entry.key,
        "corrects": entry.corrects,
        "action": entry.told and entry.told.action,
        "basis": entry.told and entry.told.basis,
        "shadow_action": entry.told and entry.told.shadow_action,
        "edge": posting.edge,
        "number": posting.number,
        "journal": posting.journal,
        "model": record.get("model"),
        "estimate_um": wear_um.get("estimate"),
        "low_um": wear_um.get("low"),
        "high_um": wear_um.get("high"),
        "payload": msgspec.json.encode(entry.content),
        "record": msgspec.json.encode(record).decode(),
    }
