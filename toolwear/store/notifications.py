"""News for people that waits to be sent, and when each receiver may next be called. All gateways share both."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from toolwear.store import tables
from toolwear.store.database import Database

REMEMBERED_FOR_S = 3600
"""A subject is news again only once it has not been added for so long."""
GIVE_UP_AFTER_S = 86_400

notifications = sa.Table(
    "notifications",
    tables.metadata,
    sa.Column("receiver", sa.Text, primary_key=True),
    sa.Column("subject", sa.Text, primary_key=True),
    sa.Column("text", sa.Text, nullable=False),
    sa.Column("path", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("seen_at", sa.Double, nullable=False),
    sa.Column("sent", sa.Boolean, nullable=False),
)

receivers = sa.Table(
    "receivers",
    tables.metadata,
    sa.Column("receiver", sa.Text, primary_key=True),
    sa.Column("paused_until", sa.Double, nullable=False),
)


@dataclass(frozen=True)
class News:
    subject: str
    """Names the event. News on a subject that a receiver has had lately is dropped."""
    text: str
    path: str
    """Of the page that shows more."""


def receiver_name(address: str) -> str:
    """Stands for an address in the database, since an address may hold a secret."""
    return hashlib.sha256(address.encode()).hexdigest()[:16]


def add(connection: sa.Connection, to: Sequence[str], news: Sequence[News]) -> None:
    now = time.time()
    new = {"created_at": now, "seen_at": now, "sent": False}
    # In one order, so that two gateways can't deadlock.
    unique = sorted({each.subject: each for each in news}.items())
    if rows := [vars(each) | new | {"receiver": receiver} for receiver in to for _, each in unique]:
        connection.execute(_upsert(connection, notifications, {"seen_at": now}), rows)


def forget_old(connection: sa.Connection) -> None:
    now, row = time.time(), notifications.c
    done = row.sent | (row.seen_at < now - GIVE_UP_AFTER_S)
    connection.execute(notifications.delete().where(done, row.seen_at < now - REMEMBERED_FOR_S))


def waiting(database: Database, receiver: str) -> Sequence[sa.Row]:
    """Oldest first."""
    query = sa.select(notifications).filter_by(receiver=receiver, sent=False)
    return database.rows(query.order_by(notifications.c.created_at, notifications.c.subject))


def mark_sent(database: Database, rows: Sequence[sa.Row]) -> None:
    sent = notifications.update().filter_by(receiver=rows[0].receiver, subject=sa.bindparam("told")).values(sent=True)
    with database.writing() as connection:
        connection.execute(sent, [{"told": row.subject} for row in rows])


def is_paused(database: Database, receiver: str) -> bool:
    with database.reading() as connection:
        until = connection.scalar(sa.select(receivers.c.paused_until).filter_by(receiver=receiver))
    return until is not None and until > time.time()


def pause(database: Database, receiver: str, for_s: float) -> bool:
    """Keep every gateway from a receiver for so long. False if it was paused already, which then stands."""
    now = time.time()
    paused = {"paused_until": now + for_s}
    with database.writing() as connection:
        statement = _upsert(connection, receivers, paused, where=receivers.c.paused_until <= now)
        return bool(connection.scalar(statement.returning(receivers.c.receiver), paused | {"receiver": receiver}))


def _upsert(connection: sa.Connection, table: sa.Table, changes: dict[str, Any], where: Any = None) -> sa.Insert:
    insert = sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)
    return insert.on_conflict_do_update(index_elements=table.primary_key.columns, set_=changes, where=where)
