"""The trials of each process, and the edges that have a place in them."""

import json
import time
from dataclasses import dataclass

import sqlalchemy as sa

from toolwear.assessment.trials import TRIAL_EDGES
from toolwear.store import prepared
from toolwear.store.database import Database
from toolwear.store.process_tables import trials
from toolwear.store.tables import edges

_LATEST = sa.select(trials).where(trials.c.process == sa.bindparam("name")).order_by(trials.c.id.desc()).limit(1)
_READ_LATEST = prepared.Query(_LATEST)


@dataclass(frozen=True)
class Trial:
    """Times are seconds since 1970."""

    started_at: float
    started_by: str | None
    edges: list[tuple[str, int]]
    """The tool and the edge of each that was given a place."""
    edges_done: int
    is_running: bool
    """Until it is ended, or all its places have been filled and those edges taken out."""


def latest(database: Database, process: str) -> Trial | None:
    with database.reading() as connection:
        return _latest(connection, process)


def start(database: Database, process: str, *, by: str | None, key: str | None) -> bool:
    """Returns False, and changes nothing, if one is running."""
    with database.writing() as connection:
        if (trial := _latest(connection, process)) and trial.is_running:
            return False
        row = {"process": process, "started_at": time.time(), "started_by": by, "key": key, "edges": "[]"}
        connection.execute(trials.insert(), row)
    return True


def end(database: Database, process: str, *, by: str | None) -> None:
    with database.writing() as connection:
        is_open = sa.and_(trials.c.process == process, trials.c.ended_at.is_(None))
        connection.execute(trials.update().where(is_open).values(ended_at=time.time(), ended_by=by))


def enrol(database: Database, process: str, tool: str, edge: int) -> bool:
    """Give the edge a place in the process's trial, if one is free. Asking again gives the same answer."""

    def has_place(row: sa.Row | None) -> bool:
        taken = json.loads(row.edges) if row and row.ended_at is None else None
        return taken is not None and (len(taken) < TRIAL_EDGES or [tool, edge] in taken)

    with database.reading() as connection:  # Nearly always there is none, and no need to wait for the turn to write.
        if not has_place(_READ_LATEST.first(connection, {"name": process})):
            return False
    with database.writing() as connection:
        row = connection.execute(_LATEST.with_for_update(), {"name": process}).one()
        if has_place(row) and [tool, edge] not in (taken := json.loads(row.edges)):
            connection.execute(trials.update().filter_by(id=row.id).values(edges=json.dumps([*taken, [tool, edge]])))
        return has_place(row)


def ever_tried(database: Database) -> set[str]:
    """The processes that have had a trial."""
    with database.reading() as connection:
        return set(connection.scalars(sa.select(trials.c.process)))


def _latest(connection: sa.Connection, process: str) -> Trial | None:
    row = _READ_LATEST.first(connection, {"name": process})
    if row is None:
        return None
    enrolled = [(tool, edge) for tool, edge in json.loads(row.edges)]
    query = sa.select(*edges.c["tool", "edge"]).where(edges.c.running, edges.c.process == process)
    running = connection.execute(query.where(edges.c.tool.in_([tool for tool, _ in enrolled]))).tuples()
    done = len(set(enrolled).difference(map(tuple, running)))
    return Trial(row.started_at, row.started_by, enrolled, done, row.ended_at is None and done < TRIAL_EDGES)
