"""What the monitor reads: each machine's latest passes, measurements beside their answers, and the running edges."""

import dataclasses
import json
import time
from collections import Counter

import msgspec
import sqlalchemy as sa

from toolwear.drift.real_error import Checked
from toolwear.drift.reference import WINDOW_PASSES
from toolwear.events import Observation
from toolwear.store.database import Database
from toolwear.store.tables import edges, measurements, passes

MOST_MACHINES = 1000
IDLE_AFTER_S = 7 * 86_400
CUTTING_WITHIN_S = 3600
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
        (SELECT sum(id) FROM (
            SELECT id FROM passes WHERE process = :process AND machine = name ORDER BY id DESC LIMIT :window
        ) AS latest) AS stamp
    FROM machines WHERE name IS NOT NULL ORDER BY seen DESC LIMIT :most
""")


def machines(database: Database, process: str) -> dict[str, int]:
    """Those that cut in the week before the process's last pass, each with a number that changes with its window.

    The highest id would not do: PostgreSQL may commit a lower one later.
    """
    with database.reading() as connection:
        rows = connection.execute(_MACHINES, {"process": process, "window": WINDOW_PASSES, "most": MOST_MACHINES}).all()
    return {row.name: int(row.stamp) for row in rows if row.seen > rows[0].seen - IDLE_AFTER_S}


def window(database: Database, process: str, machine: str | None) -> list[Observation]:
    """The latest passes of a machine, or of all, oldest first. Each edge goes by a tool name of its own."""
    query = sa.select(passes.c.edge, passes.c.observation).where(passes.c.process == process)
    if machine is not None:
        query = query.where(passes.c.machine == machine)
    with database.reading() as connection:
        rows = connection.execute(query.order_by(passes.c.id.desc()).limit(WINDOW_PASSES)).all()
    found = [(msgspec.json.decode(row.observation, type=Observation), row.edge) for row in reversed(rows)]
    return [
        dataclasses.replace(each, pass_=dataclasses.replace(each.pass_, tool=f"{each.pass_.tool}#{edge}"))
        for each, edge in found
    ]


def checked_answers(database: Database, process: str, version: str, machine: str | None) -> list[Checked]:
    """The latest measurements whose passes this model answered, the latest first."""
    latest = (
        sa.select(measurements)
        .where(measurements.c.process == process)
        .order_by(measurements.c.received_at.desc())
        .limit(LATEST_MEASUREMENTS)
        .subquery()
    )
    same_pass = sa.and_(*(passes.c[name] == latest.c[name] for name in ("process", "tool", "edge", "number")))
    query = (
        sa.select(latest.c.tool, latest.c.edge, latest.c.wear_um, *passes.c["estimate_um", "low_um", "high_um"])
        .join_from(latest, passes, same_pass)
        .where(passes.c.model == version, passes.c.estimate_um.is_not(None))
        .order_by(latest.c.received_at.desc())
    )
    with database.reading() as connection:
        rows = connection.execute(query if machine is None else query.where(passes.c.machine == machine))
        return [Checked((tool, edge), *wear_um) for tool, edge, *wear_um in rows]


def tools_by_action(database: Database, process: str) -> dict[str, int]:
    query = sa.select(edges.c.action, sa.func.count()).where(edges.c.running, edges.c.process == process)
    with database.reading() as connection:
        return dict(connection.execute(query.group_by(edges.c.action)).tuples().all())


def cutting_past_limit(database: Database, process: str, limit_um: float) -> Counter[str]:
    """By machine, the edges that were past the limit, by an answer or a measurement, and have just cut again."""

    def worn_before(table: sa.Table, wear: str) -> sa.ColumnElement[bool]:
        same_edge = [table.c[name] == edges.c[name] for name in ("process", "tool", "edge")]
        earlier = sa.select(table.c[wear]).where(*same_edge, table.c.number < edges.c.last_pass)
        return earlier.order_by(table.c.number.desc()).limit(1).scalar_subquery() > limit_um

    query = sa.select(edges.c.machine, edges.c.assessment).where(
        edges.c.running,
        edges.c.process == process,
        edges.c.action == "change_now",
        edges.c.received_at > time.time() - CUTTING_WITHIN_S,
        worn_before(passes, "estimate_um") | worn_before(measurements, "wear_um"),
    )
    with database.reading() as connection:
        now = [(machine, json.loads(assessment)["wear_um"]) for machine, assessment in connection.execute(query)]
    # A later measurement may have shown the edge to be less worn than its answers said.
    return Counter(machine for machine, wear_um in now if not wear_um or wear_um["estimate"] > limit_um)
