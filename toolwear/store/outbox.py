"""Messages for the webhook. Each is stored in the transaction that caused it, and stays until it is taken."""

import time
import uuid
from dataclasses import dataclass

import sqlalchemy as sa

from toolwear.store import prepared
from toolwear.store.database import Database
from toolwear.store.tables import outbox

_RENAME = outbox.update().filter_by(process=sa.bindparam("of_process"), tool=sa.bindparam("of_tool"))
_earlier = outbox.alias("earlier")
_IS_FIRST_OF_ITS_TOOL = ~sa.exists().where(
    _earlier.c.process == outbox.c.process, _earlier.c.tool == outbox.c.tool, _earlier.c.id < outbox.c.id
)


@dataclass(frozen=True)
class Message:
    id: int
    message_id: str
    process: str
    tool: str
    created_at: float
    due_at: float
    attempts: int
    payload: str


def add(connection: sa.Connection, process: str, tool: str, payload: str) -> None:
    now = time.time()
    row = {"message_id": f"msg_{uuid.uuid4().hex}", "process": process, "tool": tool, "payload": payload}
    connection.execute(outbox.insert(), row | {"created_at": now, "due_at": now, "attempts": 0})


def due(database: Database, most: int) -> list[Message]:
    """The longest due first. A tool's messages go out in order, so only its first can be among them."""
    query = sa.select(outbox).where(outbox.c.due_at <= time.time(), _IS_FIRST_OF_ITS_TOOL)
    return [Message(*row) for row in database.rows(query.order_by(outbox.c.due_at, outbox.c.id).limit(most))]


def claim(database: Database, message: Message, *, for_s: float) -> bool:
    """Keep other gateways from it for so long. False if one of them was first."""
    unclaimed = outbox.update().filter_by(id=message.id, message_id=message.message_id, attempts=message.attempts)
    with database.writing() as connection:
        claimed = unclaimed.values(attempts=message.attempts + 1, due_at=time.time() + for_s)
        return bool(connection.execute(claimed).rowcount)


def postpone(database: Database, message: Message, *, by_s: float) -> None:
    with database.writing() as connection:
        postponed = outbox.update().filter_by(id=message.id, message_id=message.message_id)
        connection.execute(postponed.values(due_at=time.time() + by_s))


def remove(database: Database, message: Message) -> None:
    with database.writing() as connection:
        connection.execute(outbox.delete().filter_by(id=message.id, message_id=message.message_id))


def rename(connection: sa.Connection, process: str, tool: str, to: str) -> None:
    """So that the tool's later messages still wait for these."""
    prepared.write(connection, _RENAME, {"of_process": process, "of_tool": tool, "tool": to})


def backlog(database: Database) -> tuple[int, float | None]:
    """How many wait, and when the oldest was stored."""
    with database.reading() as connection:
        count, oldest_at = connection.execute(sa.select(sa.func.count(), sa.func.min(outbox.c.created_at))).one()
    return count, oldest_at
