"""What the shop-floor page and the report of value read. Nothing here writes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec
import sqlalchemy as sa

from toolwear.store.database import Database
from toolwear.store.edges import Edge
from toolwear.store.lists import IS_SERVED, Filters, matching
from toolwear.store.tables import edges, events, of_edge, passes, with_entry

_RUNNING = sa.and_(edges.c.running, IS_SERVED)
# The second condition always holds. It draws SQLite to the index that has each edge's action, so that no row is read.
_COUNTED = sa.and_(_RUNNING, edges.c.urgency >= 0)


def most_urgent(database: Database, filters: Filters, offset: int, limit: int) -> Sequence[sa.Row]:
    query = sa.select(*edges.c["assessment", "assessed_by", "received_at"]).where(_RUNNING, *_wanted(filters))
    return _rows(database, query.order_by(*edges.c["urgency", "process", "tool"]).offset(offset).limit(limit))


def removed(database: Database, filters: Filters, offset: int, limit: int) -> Sequence[sa.Row]:
    """Edges that have ended, the latest first."""
    shown = edges.c["process", "tool", "edge", "machine", "last_pass", "action", "ended_at", "end_reason"]
    query = sa.select(*shown).where(edges.c.ended_at.is_not(None), edges.c.last_pass > 0, *_wanted(filters))
    return _rows(database, query.order_by(edges.c.ended_at.desc()).offset(offset).limit(limit))


def by_action(database: Database, filters: Filters) -> dict[str, int]:
    """How many running edges have each action."""
    query = sa.select(edges.c.action, sa.func.count()).where(_COUNTED, *_wanted(filters)).group_by(edges.c.action)
    return {row.action: row[1] for row in _rows(database, query)}


def by_process_and_action(database: Database) -> dict[str, dict[str, int]]:
    key = edges.c["action", "process"]
    counts: dict[str, dict[str, int]] = defaultdict(dict)
    for action, process, count in _rows(database, sa.select(*key, sa.func.count()).where(_COUNTED).group_by(*key)):
        counts[process][action] = count
    return counts


def machines(database: Database) -> list[str]:
    """Those that have a running edge."""
    query = sa.select(edges.c.machine).where(_RUNNING, edges.c.machine != "").distinct()
    return [row.machine for row in _rows(database, query)]


def estimates(database: Database, edge: Edge, points: int) -> list[tuple[int, float, float, float]]:
    """At most `points` of the edge's answers, evenly spaced and with the last: pass, low, estimate and high."""
    stretch = passes.c.number // (edge.last_pass // points + 1)
    shown = sa.select(sa.func.max(passes.c.number)).where(of_edge(passes)).group_by(stretch).correlate(None)
    query = sa.select(passes.c.number, *events.c["low_um", "estimate_um", "high_um"]).select_from(with_entry(passes))
    query = query.where(of_edge(passes), passes.c.number.in_(shown), events.c.estimate_um.is_not(None))
    query = query.order_by(passes.c.number)
    with database.reading() as connection:
        return [tuple(row) for row in connection.execute(query, edge.name)]


def loads(database: Database, edge: Edge, most: int) -> dict[int, dict[str, Any]]:
    """By pass, the `loads` in the answers to the edge's last passes."""
    query = sa.select(passes.c.number, events.c.record.label("answer")).select_from(with_entry(passes))
    query = query.where(of_edge(passes)).order_by(passes.c.number.desc())
    with database.reading() as connection:
        rows = connection.execute(query.limit(most), edge.name).all()
    return {number: msgspec.json.decode(answer).get("loads", {}) for number, answer in reversed(rows)}


def received_at(database: Database, edge: Edge, number: int) -> float | None:
    """When that pass came. None if the edge has no such pass."""
    query = sa.select(passes.c.received_at).where(of_edge(passes), passes.c.number == number)
    with database.reading() as connection:
        return connection.scalar(query, edge.name)


def _wanted(filters: Filters) -> list[sa.ColumnElement[bool]]:
    return [_filter(name, value) for name, value in filters.items() if value is not None]


def _filter(name: str, value: str) -> sa.ColumnElement[bool]:
    if name == "search":
        return matching(value)
    if name == "machine":  # It has few edges, which its own index finds at once.
        return edges.c.machine == value
    # As an expression a filter can't draw SQLite to its own index, after which it would sort every match.
    return edges.c[name] + "" == value


def _rows(database: Database, query: sa.Select) -> Sequence[sa.Row]:
    with database.reading() as connection:
        return connection.execute(query).all()
