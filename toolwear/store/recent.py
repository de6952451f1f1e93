"""What the monitor reads: each machine's latest passes, measurements beside their answers, and the state of edges.

What was voided or withdrawn has left these tables, so it counts for nothing here.
"""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from toolwear.drift.real_error import Checked
from toolwear.drift.reference import WINDOW_PASSES
from toolwear.drift.window import Window, is_past_limit
from toolwear.process import Process
from toolwear.store import timelines
from toolwear.store.database import Database
from toolwear.store.process_tables import processes
from toolwear.store.tables import edges, judgements, measurements, passes

MOST_MACHINES = 1000
IDLE_AFTER_S = 7 * 86_400
CUTTING_WITHIN_S = 3600
ENDED_WITHIN_S = 86_400
LATEST_MEASUREMENTS = 500

# It hops through the index from one machine to the next, so the number of stored passes costs nothing.
_MACHINES = sa.text("""
    WITH RECURSIVE machines(name) AS (
        SELECT min(machine) FROM passes WHERE process = :process
        UNION ALL
        SELECT (SELECT min(machine) FROM passes WHERE process = :process AND machine > name)
        FROM machines WHERE name IS NOT NULL
    )
    SELECT name,
        (SELECT received_at FROM passes WHERE process = :process AND machine = name ORDER BY id DESC LIMIT 1) AS seen,
        (SELECT sum(id * edge + number) FROM (
            SELECT id, edge, number FROM passes WHERE process = :process AND machine = name
            ORDER BY id DESC LIMIT :window
        ) AS latest) AS stamp
    FROM machines WHERE name IS NOT NULL ORDER BY seen DESC LIMIT :most
""")

_EDGE = ("process", "tool", "edge")
_SERVED = edges.c.process.in_(sa.select(processes.c.name).where(~processes.c.removed))
_MEASURED = (
    sa.select(measurements)
    .where(measurements.c.process == sa.bindparam("process"), measurements.c.confirmed | ~measurements.c.doubted)
    .order_by(measurements.c.received_at.desc())
    .limit(LATEST_MEASUREMENTS)
    .subquery()
)
_CHECKED = (
    sa.select(*_MEASURED.c["tool", "edge", "wear_um"], *passes.c["estimate_um", "low_um", "high_um"])
    .join_from(_MEASURED, passes, sa.and_(*(passes.c[name] == _MEASURED.c[name] for name in (*_EDGE, "number"))))
    .where(passes.c.model == sa.bindparam("version"), passes.c.estimate_um.is_not(None))
    .order_by(_MEASURED.c.received_at.desc())
)


@dataclass(frozen=True)
class Running:
    """The running edges of a process that have one machine and one action, and the soonest change among them."""

    process: str
    machine: str
    action: str
    edges: int
    change_in_passes: int | None
    change_in_s: float | None


@dataclass(frozen=True)
class Ended:
    """The edges of a process that ended within the last day."""

    process: str
    edges: int
    unwarned: int
    """Those that came out worn or broken though their last pass got `continue`."""


def machines(database: Database, process: str) -> dict[str, int]:
    """Those that cut in the week before the process's last pass, each with a number that changes with its window.

    The highest id would not do: PostgreSQL may commit a lower one later, and undoing voids and moves passes.
    """
    with database.reading() as connection:
        rows = connection.execute(_MACHINES, {"process": process, "window": WINDOW_PASSES, "most": MOST_MACHINES}).all()
    return {row.name: int(row.stamp) for row in rows if row.seen > rows[0].seen - IDLE_AFTER_S}


def window(database: Database, name: str, process: Process, machine: str | None) -> Window:
    """The latest passes of a machine, or of all. The machine of passes that name none is the empty text."""
    answered = [passes.c[column].label(f"its_{column}") for column in ("edge", "action", "estimate_um")]
    query = sa.select(*timelines.RECORDED, *answered).where(passes.c.process == name)
    if machine is not None:
        query = query.where(passes.c.machine == machine)
    with database.reading() as connection:
        rows = connection.execute(query.order_by(passes.c.id.desc()).limit(WINDOW_PASSES)).all()
    observations, past_limit = [], set()
    for row in reversed(rows):
        observation = timelines.recorded(row).observation(process)
        edge = f"{observation.pass_.tool}#{row.its_edge}"
        observations.append(replace(observation, pass_=replace(observation.pass_, tool=edge)))
        if is_past_limit(row.its_action, row.its_estimate_um, process.severe_above_um):
            past_limit.add((edge, observation.number))
    return Window(observations, machine or None, past_limit)


def checked_answers(database: Database, process: str, version: str, machine: str | None) -> list[Checked]:
    """The latest measurements whose passes this model answered, the latest first. A doubted one is left out."""
    query = _CHECKED if machine is None else _CHECKED.where(passes.c.machine == machine)
    with database.reading() as connection:
        rows = connection.execute(query, {"process": process, "version": version})
        return [Checked((tool, edge), *wear_um) for tool, edge, *wear_um in rows]


def running(database: Database) -> list[Running]:
    group = edges.c["process", "machine", "action"]
    soonest = [sa.func.min(column) for column in edges.c["change_in_passes", "change_in_s"]]
    query: sa.Select = sa.select(*group, sa.func.count(), *soonest).where(edges.c.running, _SERVED).group_by(*group)
    with database.reading() as connection:
        return [Running(*row) for row in connection.execute(query)]


def ended(database: Database) -> list[Ended]:
    last_action = _latest(passes.c.action, passes.c.number == edges.c.last_pass)
    unwarned = sa.func.count().filter(edges.c.end_reason.in_(["worn", "broken"]), last_action == "continue")
    # Without the addition, SQLite would go through every edge ever, in the index by process.
    process = edges.c.process + sa.literal_column("''")
    query = sa.select(process, sa.func.count(), unwarned).where(
        edges.c.ended_at > time.time() - ENDED_WITHIN_S,
        edges.c.last_pass > 0,
        process.in_(sa.select(processes.c.name).where(~processes.c.removed)),
    )
    with database.reading() as connection:
        return [Ended(*row) for row in connection.execute(query.group_by(process))]


def cutting_past_limit(database: Database) -> list[tuple[str, str]]:
    """The process and machine of each edge that was worn out, still is to be changed, and has just cut again."""

    def before_last_pass(column: sa.Column) -> sa.Label:
        return _latest(column, column.table.c.number < edges.c.last_pass).label(column.name)

    before = [*passes.c["action", "basis", "estimate_um"], measurements.c.wear_um, judgements.c.judged]
    query = sa.select(*edges.c["process", "machine", "assessment"], *map(before_last_pass, before)).where(
        edges.c.running, _SERVED, edges.c.action == "change_now", edges.c.received_at > time.time() - CUTTING_WITHIN_S
    )
    with database.reading() as connection:
        rows: Sequence[sa.Row] = connection.execute(query).all()
    return [(row.process, row.machine) for row in rows if _was_worn_out(row)]


def _latest(column: sa.Column, where: sa.ColumnElement[bool]) -> sa.ScalarSelect:
    """In a query of edges: the column's value in the edge's last row that meets the condition."""
    table = column.table
    same_edge = [table.c[name] == edges.c[name] for name in _EDGE]
    return sa.select(column).where(*same_edge, where).order_by(table.c.number.desc()).limit(1).scalar_subquery()


def _was_worn_out(before: sa.Row) -> bool:
    """By a judgement, a reading or an answer. A model of wear calls for the change ahead of the limit."""
    counted_out = before.action == "change_now" and before.basis in ("fixed_life", "lives")
    if counted_out or before.judged in ("worn", "broken"):
        return True
    now = json.loads(before.assessment)
    if now["limit_um"] is None:
        return False
    # A later measurement may have shown the edge to be less worn than its answers said.
    still = not now["wear_um"] or now["wear_um"]["estimate"] > now["limit_um"]
    return still and max(before.estimate_um or 0, before.wear_um or 0) > now["limit_um"]
