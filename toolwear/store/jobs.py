"""Each run of retraining and of backup. The server reads them to report one that fails, dies or no longer starts."""

import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Literal, get_args

import sqlalchemy as sa

from toolwear.errors import InputError
from toolwear.store import tables
from toolwear.store.database import Database
from toolwear.store.errors import UnavailableError

Job = Literal["retraining", "backup"]
Status = Literal["ok", "running", "failed", "stopped", "overdue"]

HEARTBEAT_S = 30
STOPPED_AFTER_S = 10 * HEARTBEAT_S
OVERDUE_AFTER_INTERVALS = 1.5
LONGEST_ERROR = 1000

runs = sa.Table(
    "job_runs",
    tables.metadata,
    sa.Column("id", tables.Id, primary_key=True),
    sa.Column("job", sa.Text, nullable=False),
    sa.Column("started_at", sa.Double, nullable=False),
    sa.Column("alive_at", sa.Double, nullable=False),
    sa.Column("finished_at", sa.Double),
    # How often the job is scheduled, or 0.
    sa.Column("every_s", sa.Double, nullable=False),
    sa.Column("error", sa.Text),
    sa.Index("job_runs_by_job", "job", "id"),
)


@dataclass(frozen=True)
class Run:
    id: int
    job: Job
    started_at: float
    alive_at: float
    finished_at: float | None
    every_s: float
    error: str | None

    @property
    def status(self) -> Status:
        if self.finished_at is None:
            return "running" if time.time() - self.alive_at < STOPPED_AFTER_S else "stopped"
        if self.error is not None:
            return "failed"
        return "overdue" if 0 < OVERDUE_AFTER_INTERVALS * self.every_s < time.time() - self.finished_at else "ok"

    @property
    def trouble(self) -> str | None:
        """In words, if somebody must see to it."""
        return {
            "failed": f"The last {self.job} failed. {self.error}",
            "stopped": f"The last {self.job} stopped before it was done. It may have run out of memory.",
            "overdue": f"The {self.job} is scheduled every {self.every_s / 3600:g} hours, and is overdue.",
        }.get(self.status)


@contextmanager
def recorded(database: Database, job: Job) -> Iterator[None]:
    """Records the block as one run, which has failed if the block raises."""
    now = time.time()
    row = {"job": job, "started_at": now, "alive_at": now, "every_s": _scheduled_every_s(database, job)}
    with database.writing() as connection:
        run_id = connection.scalar(runs.insert().returning(runs.c.id), row)
    done, error = threading.Event(), None

    def update(**values: object) -> None:
        with database.writing() as connection:
            connection.execute(runs.update().filter_by(id=run_id).values(alive_at=time.time(), **values))

    def beat() -> None:
        while not done.wait(HEARTBEAT_S):
            with suppress(UnavailableError):
                update()

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    except BaseException as raised:
        error = (str(raised) or repr(raised)) if isinstance(raised, Exception) else "It was interrupted."
        raise
    finally:
        done.set()
        update(finished_at=time.time(), error=error and error[:LONGEST_ERROR].encode(errors="replace").decode())


def latest(database: Database) -> dict[Job, Run]:
    """The last run of each job that has ever run."""
    with database.reading() as connection:
        last = sa.select(runs).order_by(runs.c.id.desc()).limit(1)
        rows = [connection.execute(last.filter_by(job=job)).first() for job in get_args(Job)]
    return {row.job: Run(*row) for row in rows if row}


def forget_unfinished(database: Database) -> None:
    """For a restored database, in which the backup that it came from is still running."""
    with database.writing() as connection:
        connection.execute(runs.delete().filter_by(finished_at=None))


def _scheduled_every_s(database: Database, job: Job) -> float:
    """A scheduled run states its interval. A run by hand keeps it, so that a schedule that dies later is noticed."""
    if not (given := os.environ.get("TOOLWEAR_SCHEDULED_EVERY_H")):
        return run.every_s if (run := latest(database).get(job)) else 0
    with suppress(ValueError):
        if 0 <= float(given) < math.inf:
            return float(given) * 3600
    raise InputError("TOOLWEAR_SCHEDULED_EVERY_H can't be used. Give a number of hours, or 0 for no schedule.")
