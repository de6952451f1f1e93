"""What the monitor reads: each machine's latest passes, measurements beside their answers, and the state of edges.

What was voided or withdrawn has left these tables, so it counts for nothing here.
"""

import json
import math
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import sqlalchemy as sa

from toolwear.drift.real_error import Checked
from toolwear.drift.reference import WINDOW_PASSES
from toolwear.drift.window import LATEST_EDGES, MOST_EARLIER_PASSES, Window, is_past_limit
from toolwear.process import Process
from toolwear.store import summaries
from toolwear.store.database import Database
from toolwear.store.edges import PROGRESS, find
from toolwear.store.measured import STORED_PASSES, served_pass
from toolwear.store.process_tables import processes
from toolwear.store.summaries import EdgeSummary
from toolwear.store.tables import edges, events, inspections, of_edge, passes, with_entry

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
        (SELECT received_at FROM passes WHERE process = :process AND machine = name
            ORDER BY received_at DESC LIMIT 1) AS seen,
        (SELECT sum(id * edge + number) FROM (
            SELECT id, edge, number FROM passes WHERE process = :process AND machine = name
            ORDER BY received_at DESC LIMIT :window
        ) AS latest) AS stamp
    FROM machines WHERE name IS NOT NULL ORDER BY seen DESC LIMIT :most
""")

_EDGE = ("process", "tool", "edge")
_SERVED = edges.c.process.in_(sa.select(processes.c.name).where(~processes.c.removed))
_MEASURED = (
    sa.select(inspections)
    .where(inspections.c.process == sa.bindparam("process"), inspections.c.wear_um.is_not(None))
    .order_by(inspections.c.received_at.desc())
    .limit(LATEST_MEASUREMENTS)
    .subquery()
)
_CHECKED = (
    sa.select(edges.c.progress, *_MEASURED.c["number", "tool", "edge", "wear_um"])
    .add_columns(*events.c["estimate_um", "low_um", "high_um"])
    .join_from(_MEASURED, with_entry(passes), sa.and_(*(passes.c[n] == _MEASURED.c[n] for n in (*_EDGE, "number"))))
    .join(edges, sa.and_(*(edges.c[name] == _MEASURED.c[name] for name in _EDGE)))
    .where(events.c.model == sa.bindparam("version"), events.c.estimate_um.is_not(None))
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
    """Those that were found worn out or broken with no warning before."""


def machines(database: Database, process: str) -> dict[str, int]:
    """Those that cut in the week before the process's last pass, each with a number that changes with its window.

    The highest id would not do: PostgreSQL may commit a lower one later, and undoing voids and moves passes.
    """
    rows = database.rows(_MACHINES, {"process": process, "window": WINDOW_PASSES, "most": MOST_MACHINES})
    return {row.name: int(row.stamp) for row in rows if row.seen > rows[0].seen - IDLE_AFTER_S}


def window(database: Database, name: str, process: Process, machine: str | None) -> Window:
    """The latest passes of a machine, or of all. The machine of passes that name none is the empty text.

    Before them comes one pass of each of the latest edges: its first past the limit, or else its last.
    """
    query = STORED_PASSES.add_columns(passes.c.id, *events.c["action", "estimate_um"])
    query = query.where(passes.c.process == name).order_by(passes.c.received_at.desc())
    if machine is not None:
        query = query.where(passes.c.machine == machine)
    with database.reading() as connection:
        rows = list(connection.execute(query.limit(WINDOW_PASSES)))
        if process.severe_above_um is not None and any(row.estimate_um for row in rows):
            ends = set(connection.scalars(_ends_of_edges(query, process.severe_above_um))) - {row.id for row in rows}
            rows += connection.execute(query.where(passes.c.id.in_(ends)))
    observations, past_limit = [], set()
    for row in reversed(rows):
        observation = served_pass(row, process).observation
        edge = f"{observation.pass_.tool}#{row.edge}"
        observations.append(replace(observation, pass_=replace(observation.pass_, tool=edge)))
        if is_past_limit(row.action, row.estimate_um, process.severe_above_um):
            past_limit.add((edge, observation.number))
    return Window(observations, machine or None, past_limit)


def _ends_of_edges(latest_first: sa.Select, limit_um: float) -> sa.Select:
    columns = *passes.c["id", "tool", "edge", "received_at"], events.c.estimate_um
    latest = latest_first.with_only_columns(*columns).limit(MOST_EARLIER_PASSES).subquery()
    first_past_limit = sa.func.min(sa.case((latest.c.estimate_um > limit_um, latest.c.id)))
    ends = sa.select(sa.func.coalesce(first_past_limit, sa.func.max(latest.c.id))).group_by(*latest.c["tool", "edge"])
    # Some of them are still too young to tell.
    return ends.order_by(sa.func.max(latest.c.received_at).desc()).limit(2 * LATEST_EDGES)


def checked_answers(database: Database, process: str, version: str, machine: str | None) -> list[Checked]:
    """The latest measurements whose passes this model answered, the latest first. A doubted one is left out."""
    query = _CHECKED if machine is None else _CHECKED.where(passes.c.machine == machine)
    rows = database.rows(query, {"process": process, "version": version})
    return [
        Checked((tool, edge), *wear_um)
        for progress, number, tool, edge, *wear_um in rows
        if number not in PROGRESS.decode(progress).disbelieved
    ]


def running(database: Database) -> list[Running]:
    group = edges.c["process", "machine", "action"]
    soonest = [sa.func.min(column) for column in edges.c["change_in_passes", "change_in_s"]]
    query: sa.Select = sa.select(*group, sa.func.count(), *soonest).where(edges.c.running, _SERVED).group_by(*group)
    return [Running(*row) for row in database.rows(query)]


def ended(database: Database, rules: Mapping[str, Process]) -> list[Ended]:
    """`rules` are those of each process that is served."""
    is_recent = edges.c.ended_at > time.time() - ENDED_WITHIN_S
    rows = database.rows(sa.select(edges.c.process).where(is_recent, edges.c.last_pass > 0))
    counts, unwarned = Counter(row.process for row in rows), Counter[str]()
    for edge in summaries.where(database, is_recent, summaries.IS_JUDGED):
        if process := rules.get(edge.process):
            unwarned[edge.process] += edge.outcome(process.limit_um).ended and not edge.was_warned(process.limit_um)
    return [Ended(name, count, unwarned[name]) for name, count in counts.items() if name in rules]


def cutting_past_limit(database: Database, rules: Mapping[str, Process]) -> list[tuple[str, str]]:
    """The process and machine of each edge that was worn out or counted out, and has just cut again."""
    is_cutting = edges.c.received_at > time.time() - CUTTING_WITHIN_S
    due = summaries.where(database, edges.c.running, _SERVED, edges.c.action == "change_now", is_cutting)
    return [(each.process, each.machine or "") for each in due if _has_overrun(database, each, rules[each.process])]


def _has_overrun(database: Database, edge: EdgeSummary, process: Process) -> bool:
    """A model of wear calls for the change ahead of the limit, so there the estimate before the last pass decides."""
    if (edge.outcome(process.limit_um).found_at or edge.passes) < edge.passes:
        return True
    if (edge.advised.due_since or edge.passes) == edge.passes:
        return False
    if edge.advised.last.basis != "wear":
        return True
    estimates = sa.select(events.c.estimate_um).select_from(with_entry(passes)).where(of_edge(passes))
    with database.reading() as connection:
        row = find(connection, edge.process, edge.tool, edge.edge)
        before_um = connection.scalar(estimates.order_by(passes.c.number.desc()).offset(1).limit(1), row.name)
    # A later reading may have shown the edge to be less worn than its answers said.
    now = json.loads(row.assessment)["wear_um"]
    return min(before_um or 0, now["estimate"] if now else math.inf) > process.limit_um
