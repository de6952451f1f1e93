"""A row for each edge, ended ones too: how long it ran, what it was told, what people saw of it, and how it ended."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from toolwear.history.advised import Advised, Work
from toolwear.history.entries import Entry, Inspected
from toolwear.history.outcome import Outcome, judgement_of_change, outcome
from toolwear.store import log
from toolwear.store.database import Database
from toolwear.store.edges import PROGRESS, Edge, Progress
from toolwear.store.lists import Filters, Page, paged
from toolwear.store.log import Tool
from toolwear.store.process_tables import models
from toolwear.store.tables import POSITION, edges, events, inspections, passes, with_entry
from toolwear.words import JUDGED, Judged

ROWS_AT_ONCE = 1000
EXAMPLE_PREFIX = "example/"
"""Of the tools in the examples of /docs, which anybody may try."""


@dataclass(frozen=True)
class StoredInspection:
    entry: Entry
    seen: Inspected
    edge: int
    number: int


@dataclass(frozen=True)
class Inspection:
    """A reading or a judgement that stands. Times are seconds since 1970."""

    number: int
    """The pass that it named."""
    counts_at: int | None
    """The pass after which it counts. None for a reading that the advice doesn't believe."""
    entry: int = 0
    """By which a correction names it."""
    at: float = 0.0
    received_at: float = 0.0
    by: str | None = None
    judged: Judged | None = None
    flutes_um: tuple[float, ...] = ()
    confirmed: bool = False
    estimate_um: float | None = None
    """With its interval, as it was answered for that pass."""
    low_um: float | None = None
    high_um: float | None = None

    @property
    def wear_um(self) -> float:
        return max(self.flutes_um)

    @property
    def doubted(self) -> bool:
        return self.counts_at is None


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
    advised: Advised
    """What it was told while it was in use, or would have been but for a mistake that has been put right."""
    readings: tuple[Inspection, ...] = ()
    judgements: tuple[Inspection, ...] = ()
    life_used: float | None = None
    """Under the rules by which it was last assessed."""
    is_whole: bool = True
    """All that it cut is on record. Otherwise it was put in used, or passes went uncounted."""
    on_trial: bool = False

    @property
    def work(self) -> tuple[Work, ...]:
        return tuple(self.advised.work.values())

    @property
    def has_known_life(self) -> bool:
        """It has been taken out, and `passes` is all that it cut."""
        return self.is_whole and not self.running

    @property
    def is_example(self) -> bool:
        return self.tool.startswith(EXAMPLE_PREFIX)

    def evidence(self) -> tuple[dict[int, float], dict[int, Judged]]:
        """The readings and the judgements that count, by pass. The reason of the change may be one of them."""
        wear_um = {each.counts_at: each.wear_um for each in self.readings if each.counts_at is not None}
        posted = sorted(self.judgements, key=lambda each: each.entry)
        judged = {each.counts_at or 0: each.judged for each in posted if each.judged}
        by_change = judgement_of_change(self.reason, self.passes, self.advised.last.action, self.advised.due_since)
        if by_change == "broken" or (by_change and self.passes not in judged):
            judged[self.passes] = by_change
        return wear_um, judged

    def outcome(self, limit_um: float) -> Outcome:
        return outcome(limit_um, self.passes, *self.evidence())

    def was_warned(self, limit_um: float) -> bool:
        """Whether a pass had been answered with `plan_change` or `change_now` when it was found worn out."""
        found_at, first = self.outcome(limit_um).found_at, self.advised.first_warning
        return first is not None and (found_at is None or first <= found_at)


IS_JUDGED = sa.or_(edges.c.is_inspected, edges.c.end_reason.in_(JUDGED))
"""Only such an edge can have been found worn out."""

_SUMMARIES = sa.select(
    *edges.c["id", "process", "tool", "edge", "running", "ended_at", "end_reason", "action", "is_inspected", "progress"]
).where(edges.c.last_pass > 0)
_STORED = sa.select(*log.ENTRY, *inspections.c["edge", "number", "posted_after"]).select_from(with_entry(inspections))
_ANSWER = events.alias("answer")
_SAME_EDGE = ("process", "tool", "edge")
_OF_EDGES = (
    _STORED.add_columns(edges.c.id, *_ANSWER.c["estimate_um", "low_um", "high_um"])
    .join(edges, sa.and_(*(edges.c[name] == inspections.c[name] for name in _SAME_EDGE)))
    .outerjoin(passes, sa.and_(*(passes.c[name] == inspections.c[name] for name in (*_SAME_EDGE, "number"))))
    .outerjoin(_ANSWER, sa.and_(*(_ANSWER.c[name] == passes.c[name] for name in ("tool_id", *POSITION))))
    .where(edges.c.id.in_(sa.bindparam("ids", expanding=True)))
    .order_by(inspections.c.number, inspections.c.seq)
)

_PROCESS = sa.bindparam("process", type_=sa.Text)
_TRAINED_AT = sa.select(sa.func.max(models.c.registered_at)).where(models.c.process == _PROCESS).scalar_subquery()
_INSPECTED = sa.select(inspections.c.tool, inspections.c.edge).where(
    inspections.c.process == _PROCESS, inspections.c.received_at > _TRAINED_AT
)
_WORN_OUT = sa.select(edges.c.tool, edges.c.edge).where(
    edges.c.process == _PROCESS, edges.c.ended_at > _TRAINED_AT, edges.c.end_reason.in_(JUDGED)
)
_LEARNABLE = sa.select(sa.func.count()).select_from(sa.union(_INSPECTED, _WORN_OUT).subquery())


def of_edges(database: Database, *, since: float | None = None, **filters: Any) -> Iterator[EdgeSummary]:
    """All that match, by process, tool and edge. The filters are those of `page`. No pass is read."""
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
    return Page(_summaries(database, found.items), found.next)


def where(database: Database, *conditions: sa.ColumnElement[bool], latest: int | None = None) -> list[EdgeSummary]:
    """The edges that meet these conditions on `tables.edges` or, with `latest`, so many that ended last."""
    query = _SUMMARIES.where(*conditions)
    if latest is not None:
        query = query.where(edges.c.ended_at.is_not(None)).order_by(edges.c.ended_at.desc()).limit(latest)
    rows = database.rows(query)
    return _summaries(database, rows)


def of_edge(database: Database, edge: Edge) -> EdgeSummary:
    """Also of an edge that has no pass yet."""
    return _summaries(database, [edge])[0]


def inspections_of(connection: sa.Connection, tool: Tool, **columns: int) -> list[StoredInspection]:
    """The tool's readings and judgements that have these values in `tables.inspections`, oldest first."""
    wanted = {"process": tool.process, "tool": tool.name} | columns
    query = _STORED.where(*(inspections.c[name] == value for name, value in wanted.items())).order_by(inspections.c.seq)
    found = ((log.entry_of(row), row) for row in connection.execute(query))
    return [StoredInspection(entry, entry.content, row.edge, row.number) for entry, row in found]  # type: ignore[arg-type]


def learnable_since_training(database: Database, process: str) -> int:
    """How many edges have had a reading, a judgement, or a change for wear or breakage, since its last model came."""
    with database.reading() as connection:
        return connection.scalars(_LEARNABLE, {"process": process}).one()


def _summaries(database: Database, rows: Sequence[Any]) -> list[EdgeSummary]:
    ids, by_edge = [row.id for row in rows if row.is_inspected], defaultdict(list)
    for start in range(0, len(ids), ROWS_AT_ONCE):
        for each in database.rows(_OF_EDGES, {"ids": ids[start : start + ROWS_AT_ONCE]}):
            by_edge[each.id].append(each)
    return [_summary(row, by_edge.get(row.id, ())) for row in rows]


def _summary(row: Any, inspected: Sequence[sa.Row]) -> EdgeSummary:
    progress = PROGRESS.decode(row.progress)
    tally, found = progress.tally, [_inspection(each, progress) for each in inspected]
    return EdgeSummary(
        process=row.process,
        tool=row.tool,
        edge=row.edge,
        machine=tally.machine,
        running=row.running,
        passes=tally.number,
        tool_age_s=tally.age_s,
        started_at=tally.started_at,
        ended_at=row.ended_at,
        reason=row.end_reason,
        action=row.action,
        advised=progress.advised,
        readings=tuple(each for each in found if each.flutes_um),
        judgements=tuple(each for each in found if each.judged),
        life_used=progress.life_used,
        is_whole=progress.is_whole,
        on_trial=progress.on_trial,
    )


def _inspection(row: sa.Row, progress: Progress) -> Inspection:
    """As in the fold, a judgement that was posted before its pass counts from then. So does an awaited reading."""
    entry = log.entry_of(row)
    seen = entry.content
    assert isinstance(seen, Inspected)
    is_awaited = not seen.judged and row.number in progress.awaited
    counts_at = row.posted_after if row.posted_after is not None and (seen.judged or is_awaited) else row.number
    return Inspection(
        number=row.number,
        counts_at=None if not seen.judged and row.number in progress.disbelieved else counts_at,
        entry=entry.seq,
        at=entry.at,
        received_at=entry.posted_at,
        by=entry.by,
        judged=seen.judged,
        flutes_um=seen.flutes_um,
        confirmed=seen.confirmed,
        estimate_um=row.estimate_um,
        low_um=row.low_um,
        high_um=row.high_um,
    )
