"""What the shop-floor pages read. Nothing here writes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec
import sqlalchemy as sa

from toolwear.store.database import Database
from toolwear.store.edges import Edge
from toolwear.store.lists import IS_SERVED, Filters, matching
from toolwear.store.machines import statuses
from toolwear.store.tables import IN_JOURNAL, edges, events, of_edge, passes, with_entry

_RUNNING = sa.and_(edges.c.running, IS_SERVED)
# The second condition always holds. It draws SQLite to the index that has each edge's action, so that no row is read.
_COUNTED = sa.and_(_RUNNING, edges.c.urgency >= 0)
_LISTED = sa.select(*edges.c["assessment", "assessed_by", "received_at", "machine", "due_in_s"]).where(_RUNNING)
_SHOWN_IN_JOURNAL = ("tool_changed", "change_undone", "count_set", "pass_voided", "tool_renamed")


def most_urgent(database: Database, filters: Filters, offset: int, limit: int) -> Sequence[sa.Row]:
    query = _LISTED.where(*_wanted(filters)).order_by(*edges.c["urgency", "process", "tool"])
    return database.rows(query.offset(offset).limit(limit))


def due(database: Database, filters: Filters, within_s: float, offset: int, limit: int | None) -> Sequence[sa.Row]:
    """By machine, the edges that are due so soon by the clock, and those near their change at an unknown pace."""
    is_near = sa.and_(edges.c.due_in_s.is_(None), edges.c.action == "plan_change")
    query = _LISTED.where(sa.or_(edges.c.due_in_s <= within_s, is_near), *_wanted(filters))
    order = edges.c.machine, edges.c.due_in_s.nulls_last(), *edges.c["urgency", "process", "tool"]
    return database.rows(query.order_by(*order).offset(offset).limit(limit))


def on_machine(database: Database, machine: str, limit: int) -> list[Edge]:
    """Its running edges, the most urgent first."""
    query = sa.select(*edges.c[Edge.__struct_fields__]).where(_RUNNING, edges.c.machine == machine)
    return [Edge(*row) for row in database.rows(query.order_by(edges.c.urgency + 0).limit(limit))]


def removed(database: Database, filters: Filters, offset: int, limit: int) -> Sequence[sa.Row]:
    """Edges that have ended, the latest first."""
    shown = edges.c["process", "tool", "edge", "machine", "last_pass", "action", "ended_at", "end_reason"]
    query = sa.select(*shown).where(edges.c.ended_at.is_not(None), edges.c.last_pass > 0, *_wanted(filters))
    return database.rows(query.order_by(edges.c.ended_at.desc()).offset(offset).limit(limit))


def by_action(database: Database, filters: Filters) -> dict[str, int]:
    """How many running edges have each action. `continue` on a machine that is not counted is `uncounted`."""
    query = sa.select(edges.c.action, sa.func.count()).where(*_wanted(filters)).group_by(edges.c.action)
    counts = {row.action: row[1] for row in database.rows(query.where(_COUNTED))}
    if names := list(statuses(database, filters.get("machine"), uncounted=True)):
        unseen = query.where(_RUNNING, edges.c.machine.in_(names), edges.c.action == "continue")
        for _, count in database.rows(unseen):
            counts |= {"continue": max(counts.get("continue", 0) - count, 0), "uncounted": count}
    return counts


def by_process_and_action(database: Database) -> dict[str, dict[str, int]]:
    return _counts(database, edges.c.process, _COUNTED)


def by_machine_and_action(database: Database, names: Sequence[str]) -> dict[str, dict[str, int]]:
    return _counts(database, edges.c.machine, sa.and_(_RUNNING, edges.c.machine.in_(names)))


def machines(database: Database) -> list[str]:
    """The names of the machines that have a running edge."""
    query = sa.select(edges.c.machine).where(_RUNNING, edges.c.machine != "").distinct()
    return [row.machine for row in database.rows(query)]


def estimates(database: Database, edge: Edge, points: int) -> list[tuple[int, float, float, float]]:
    """At most `points` of the edge's answers, evenly spaced and with the last: pass, low, estimate and high."""
    stretch = passes.c.number // (edge.last_pass // points + 1)
    shown = sa.select(sa.func.max(passes.c.number)).where(of_edge(passes)).group_by(stretch).correlate(None)
    query = sa.select(passes.c.number, *events.c["low_um", "estimate_um", "high_um"]).select_from(with_entry(passes))
    query = query.where(of_edge(passes), passes.c.number.in_(shown), events.c.estimate_um.is_not(None))
    query = query.order_by(passes.c.number)
    return [tuple(row) for row in database.rows(query, edge.name)]


def loads(database: Database, edge: Edge, most: int) -> dict[int, dict[str, Any]]:
    """By pass, the `loads` in the answers to the edge's last passes."""
    query = sa.select(passes.c.number, events.c.record.label("answer")).select_from(with_entry(passes))
    query = query.where(of_edge(passes)).order_by(passes.c.number.desc())
    rows = database.rows(query.limit(most), edge.name)
    return {number: msgspec.json.decode(answer).get("loads", {}) for number, answer in reversed(rows)}


def received_at(database: Database, edge: Edge, number: int) -> float | None:
    """When that pass came. None if the edge has no such pass."""
    query = sa.select(passes.c.received_at).where(of_edge(passes), passes.c.number == number)
    with database.reading() as connection:
        return connection.scalar(query, edge.name)


def journal(database: Database, edge: Edge, most: int) -> list[dict[str, Any]]:
    """The latest changes, counts and corrections of the edge's tool, each with its detail."""
    query = sa.select(*events.c["journal", "edge", "number", "posted_at", "posted_by", "record"])
    query = query.where(IN_JOURNAL, events.c.tool_id == edge.tool_id, events.c.journal.in_(_SHOWN_IN_JOURNAL))
    rows = database.rows(query.order_by(events.c.seq.desc()).limit(most))
    return [msgspec.json.decode(row.record) | row._asdict() for row in rows]


def gaps(database: Database, edge: Edge, up_to_pass: int) -> int:
    """The number of gaps that were reported on the edge up to that pass."""
    query = sa.select(sa.func.count()).select_from(events).where(IN_JOURNAL, events.c.number <= up_to_pass)
    return database.rows(query.filter_by(tool_id=edge.tool_id, journal="gap_reported", edge=edge.edge))[0][0]


def _counts(database: Database, column: sa.Column, wanted: sa.ColumnElement[bool]) -> dict[str, dict[str, int]]:
    query = sa.select(edges.c.action, column, sa.func.count()).where(wanted).group_by(edges.c.action, column)
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for action, name, count in database.rows(query):
        counts[name][action] = count
    return counts


def _wanted(filters: Filters) -> list[sa.ColumnElement[bool]]:
    return [_filter(name, value) for name, value in filters.items() if value is not None]


def _filter(name: str, value: str) -> sa.ColumnElement[bool]:
    if name == "search":
        return matching(value)
    if name in ("machine", "tool"):  # It has few edges, which its own index finds at once.
        return edges.c[name] == value
    # As an expression a filter can't draw SQLite to its own index, after which it would sort every match.
    return edges.c[name] + "" == value
