"""A row for each edge, ended ones too: how long it ran, what it was told, and what people saw of it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from toolwear.events import Judgement
from toolwear.store.database import Database
from toolwear.store.edges import Edge
from toolwear.store.lists import Filters, Page, paged
from toolwear.store.process_tables import models
from toolwear.store.tables import CONDEMNING, CONDEMNING_IN_SHADOW, edges, judgements, measurements, passes
from toolwear.words import JUDGED

ROWS_AT_ONCE = 1000


@dataclass(frozen=True)
class Reading:
    number: int
    wear_um: float
    received_at: float
    confirmed: bool
    doubted: bool
    """The advice doesn't believe it."""
    estimate_um: float | None
    """With its interval, as it was answered for that pass."""
    low_um: float | None
    high_um: float | None


@dataclass(frozen=True)
class EdgeSummary:
    """Times are seconds since 1970."""

    process: str
    tool: str
    edge: int
    machine: str | None
    running: bool
    passes: int
    tool_age_s: float | None
    started_at: float | None
    ended_at: float | None
    reason: str | None
    action: str
    basis: str | None
    """Of the last pass's answer."""
    shadowed: bool
    """That answer also held a model's advice that was only recorded."""
    first_change_now: int | None
    """The first pass after which a reply said `change_now` while the edge was in use, or would have but for a
    mistake that has been put right."""
    first_shadow_change_now: int | None
    readings: tuple[Reading, ...]
    judgements: tuple[Judgement, ...]


def _same(table: sa.Table, other: sa.Table, *more: str) -> sa.ColumnElement[bool]:
    return sa.and_(*(table.c[name] == other.c[name] for name in ("process", "tool", "edge", *more)))


def _of_last_pass(column: str) -> sa.Label:
    query = sa.select(passes.c[column]).where(_same(passes, edges), passes.c.number == edges.c.last_pass)
    return query.scalar_subquery().label(column)


def _first_pass(condition: sa.TextClause) -> sa.ScalarSelect:
    # The condition's bare column is the innermost table's.
    return sa.select(sa.func.min(passes.c.number)).where(_same(passes, edges), condition).scalar_subquery()


_SUMMARIES = sa.select(
    *edges.c["id", "process", "tool", "edge", "machine", "running", "last_pass", "last_noted", "age_s"],
    *edges.c["started_at", "ended_at", "end_reason", "action"],
    _of_last_pass("basis"),
    _of_last_pass("shadow_action"),
    _first_pass(CONDEMNING).label("first_change_now"),
    _first_pass(CONDEMNING_IN_SHADOW).label("first_shadow_change_now"),
).where(edges.c.last_pass > 0)
_READINGS = (
    sa.select(edges.c.id, measurements, *passes.c["estimate_um", "low_um", "high_um"])
    .join_from(edges, measurements, _same(measurements, edges))
    .outerjoin(passes, _same(passes, measurements, "number"))
    .order_by(measurements.c.number)
)
_JUDGEMENTS = (sa.select(edges.c.id, judgements).join_from(edges, judgements, _same(judgements, edges))).order_by(
    judgements.c.number
)

_PROCESS = sa.bindparam("process", type_=sa.Text)
_TRAINED_AT = sa.select(sa.func.max(models.c.registered_at)).where(models.c.process == _PROCESS).scalar_subquery()
_LOOKED_AT = [
    sa.select(table.c.tool, table.c.edge).where(table.c.process == _PROCESS, table.c.received_at > _TRAINED_AT)
    for table in (measurements, judgements)
]
_WORN_OUT = sa.select(edges.c.tool, edges.c.edge).where(
    edges.c.process == _PROCESS, edges.c.ended_at > _TRAINED_AT, edges.c.end_reason.in_(JUDGED)
)
_LEARNABLE = sa.select(sa.func.count()).select_from(sa.union(*_LOOKED_AT, _WORN_OUT).subquery())


def of_edges(database: Database, *, since: float | None = None, **filters: Any) -> Iterator[EdgeSummary]:
    """All that match, by process, tool and edge. The filters are those of `page`."""
    cursor = None
    while True:
        found = page(database, filters | {"since": since}, cursor, ROWS_AT_ONCE)
        yield from found.items
        if (cursor := found.next) is None:
            return


def page(database: Database, filters: Filters, cursor: str | None, limit: int) -> Page[EdgeSummary]:
    """The filter `since` keeps the edges that ended, or if running last cut, at or after that time."""
    query, others = _SUMMARIES, dict(filters)
    if (since := others.pop("since", None)) is not None:
        query = query.where(sa.func.coalesce(edges.c.ended_at, edges.c.received_at) >= since)
    found = paged(database, query, edges, ("process", "tool", "edge"), others, cursor, limit)
    noted = [row.id for row in found.items if row.last_noted >= 0]
    readings, judged = _by_edge(database, _READINGS, noted), _by_edge(database, _JUDGEMENTS, noted)
    return Page([_summary(row, readings[row.id], judged[row.id]) for row in found.items], found.next)


def looks_of(database: Database, edge: Edge) -> tuple[tuple[Reading, ...], tuple[Judgement, ...]]:
    """Also of an edge that has no pass yet."""
    if edge.id is None:
        return (), ()
    readings, judged = (_by_edge(database, query, [edge.id])[edge.id] for query in (_READINGS, _JUDGEMENTS))
    return tuple(map(_reading, readings)), tuple(map(_judgement, judged))


def learnable_since_training(database: Database, process: str) -> int:
    """How many edges have had a reading, a judgement, or a change for wear or breakage, since its last model came."""
    with database.reading() as connection:
        return connection.scalars(_LEARNABLE, {"process": process}).one()


def _by_edge(database: Database, query: sa.Select, ids: Sequence[int]) -> dict[int, list[sa.Row]]:
    rows = defaultdict(list)
    if ids:
        with database.reading() as connection:
            for row in connection.execute(query.where(edges.c.id.in_(ids))):
                rows[row.id].append(row)
    return rows


def _summary(row: sa.Row, readings: Sequence[sa.Row], judged: Sequence[sa.Row]) -> EdgeSummary:
    condemned = [min(look.posted_after, row.last_pass) for look in (*readings, *judged) if look.action == "change_now"]
    return EdgeSummary(
        process=row.process,
        tool=row.tool,
        edge=row.edge,
        machine=row.machine or None,
        running=row.running,
        passes=row.last_pass,
        tool_age_s=row.age_s,
        started_at=row.started_at,
        ended_at=row.ended_at,
        reason=row.end_reason,
        action=row.action,
        basis=row.basis,
        shadowed=row.shadow_action is not None,
        first_change_now=min(filter(None, (row.first_change_now, *condemned)), default=None),
        first_shadow_change_now=row.first_shadow_change_now,
        readings=tuple(map(_reading, readings)),
        judgements=tuple(map(_judgement, judged)),
    )


def _reading(row: sa.Row) -> Reading:
    return Reading(**{field.name: getattr(row, field.name) for field in fields(Reading)})


def _judgement(row: sa.Row) -> Judgement:
    return Judgement(row.number, row.judged, row.posted_after)
