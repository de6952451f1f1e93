"""Whether each machine is still counted, as its collector last reported."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from toolwear.store.database import Database
from toolwear.store.tables import metadata

Status = Literal["ok", "silent", "not_counting"]
COLLECTOR_GONE = "Its collector has stopped reporting. Check that it runs, and that it reaches the server."

machines = sa.Table(
    "machines",
    metadata,
    sa.Column("machine", sa.Text, primary_key=True),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("last_heard_at", sa.Double),
    # With no new report by then, the collector has died.
    sa.Column("expires_at", sa.Double, nullable=False),
    sa.Column("detail", sa.Text),
)


@dataclass(frozen=True)
class MachineStatus:
    machine: str
    status: Status
    last_heard_at: float | None
    """Seconds since 1970. None if nothing usable has ever come."""
    detail: str | None
    """What is wrong, and what to do."""


def report(database: Database, reports: Sequence[tuple[MachineStatus, float]]) -> None:
    """Stores each status, with the time until which it holds."""
    with database.writing() as connection:
        for status, expires_at in reports:
            row = vars(status) | {"expires_at": expires_at}
            heard_at = sa.func.coalesce(status.last_heard_at, machines.c.last_heard_at)
            update = machines.update().filter_by(machine=status.machine).values(row | {"last_heard_at": heard_at})
            if not connection.execute(update).rowcount:
                connection.execute(machines.insert(), row)


def statuses(database: Database, machine: str | None = None, *, uncounted: bool = False) -> dict[str, MachineStatus]:
    """Of one machine or all, as of now, or only of those that are not `ok`. One that was never reported has none."""
    now, query = time.time(), sa.select(machines)
    if machine is not None:
        query = query.filter_by(machine=machine)
    if uncounted:
        query = query.where(sa.or_(machines.c.status != "ok", machines.c.expires_at <= now))
    rows = database.rows(query)
    return {
        row.machine: MachineStatus(row.machine, row.status, row.last_heard_at, row.detail)
        if now < row.expires_at
        else MachineStatus(row.machine, "silent", row.last_heard_at, COLLECTOR_GONE)
        for row in rows
    }


def forget(database: Database, machine: str) -> bool:
    """False if there was no such machine."""
    with database.writing() as connection:
        return bool(connection.execute(machines.delete().filter_by(machine=machine)).rowcount)
