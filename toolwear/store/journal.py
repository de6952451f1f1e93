"""What was done to each tool and when, with all that was taken back, so that nothing is ever erased."""

import time
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
import sqlalchemy as sa

from toolwear.store.database import Database
from toolwear.store.tables import journal

Kind = Literal[
    "tool_changed",
    "change_undone",
    "pass_voided",
    "tool_renamed",
    "reading_replaced",
    "judgement_replaced",
    "gap_reported",
]

RETRIED_WITHIN_S = 300
"""A correction that renumbers passes or edges would hit another if it were made twice. So soon, it is a retry."""


@dataclass(frozen=True)
class Entry:
    kind: Kind
    edge: int | None = None
    number: int | None = None
    detail: dict[str, Any] = field(default_factory=dict)
    call_id: str | None = None
    done_at: float = field(default_factory=time.time)

    @property
    def is_recent(self) -> bool:
        return time.time() - self.done_at < RETRIED_WITHIN_S


def add(connection: sa.Connection, process: str, tool: str, entry: Entry) -> None:
    detail = msgspec.json.encode(entry.detail).decode()
    connection.execute(journal.insert(), vars(entry) | {"process": process, "tool": tool, "detail": detail})


def latest(connection: sa.Connection, process: str, tool: str, kind: Kind, **columns: Any) -> Entry | None:
    query = sa.select(journal).filter_by(process=process, tool=tool, kind=kind, **columns)
    row = connection.execute(query.order_by(journal.c.id.desc()).limit(1)).first()
    return entry_of(row) if row else None


def renamed_to(connection: sa.Connection, process: str, tool: str) -> str | None:
    """The new name of the tool that last had this one."""
    entry = latest(connection, process, tool, "tool_renamed")
    return entry.detail.get("to") if entry else None


def void_of(connection: sa.Connection, process: str, tool: str, call_id: str) -> Entry | None:
    """The last voiding of a pass with this id. One id may be voided many times, so it is only in the detail."""
    query = sa.select(journal).filter_by(process=process, tool=tool, kind="pass_voided").order_by(journal.c.id.desc())
    entries = [entry_of(row) for row in connection.execute(query)]
    return next((entry for entry in entries if entry.detail["call_id"] == call_id), None)


def of_tool(database: Database, process: str, tool: str) -> list[Entry]:
    """Newest first."""
    query = sa.select(journal).filter_by(process=process, tool=tool).order_by(journal.c.id.desc())
    with database.reading() as connection:
        return [entry_of(row) for row in connection.execute(query)]


def rename(connection: sa.Connection, process: str, tool: str, to: str) -> None:
    """Where a call with one id was sent under both names, its retries are answered by the tool's own entry."""
    own = journal.alias()
    own_ids = sa.select(own.c.kind, own.c.call_id).where(own.c.process == process, own.c.tool == tool)
    under_both = sa.tuple_(journal.c.kind, journal.c.call_id).in_(own_ids)
    connection.execute(journal.update().filter_by(process=process, tool=to).where(under_both).values(call_id=None))
    connection.execute(journal.update().filter_by(process=process, tool=tool).values(tool=to))


def entry_of(row: sa.Row) -> Entry:
    return Entry(row.kind, row.edge, row.number, msgspec.json.decode(row.detail), row.call_id, row.done_at)
