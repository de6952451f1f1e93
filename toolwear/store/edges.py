"""An edge's row. Every write checks the revision that it read, so any gateway can take any call."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from toolwear.process import Process
from toolwear.store import prepared
from toolwear.store.database import Database
from toolwear.store.errors import OvertakenError
from toolwear.store.process_tables import processes
from toolwear.store.tables import edges, of_edge
from toolwear.words import ACTIONS

RANKS_AN_ACTION = 1_000_000
"""An edge's urgency is its action's place in ACTIONS times this, plus its rank among the edges with that action."""

PROVISIONAL = "~"
"""After a label: the assessment is under those rules, but the edge has yet to be folded anew."""

BREAKAGES = ("judged_broken", "edge_broken", "tool_missing")

_BY_NUMBER = prepared.Query(sa.select(edges).where(of_edge(edges)))
_OF_TOOL = sa.select(edges).where(edges.c.process == sa.bindparam("process"), edges.c.tool == sa.bindparam("tool"))
_LAST_CUT = prepared.Query(
    _OF_TOOL.where(edges.c.last_pass > 0, edges.c.edge < sa.bindparam("below")).order_by(edges.c.edge.desc()).limit(1)
)
_WITH_IDS = sa.select(edges).where(edges.c.id.in_(sa.bindparam("ids", expanding=True)))
_AS_READ = sa.and_(edges.c.id == sa.bindparam("read_id"), edges.c.revision == sa.bindparam("read_revision"))
_INSERT, _UPDATE, _DELETE = edges.insert(), edges.update().where(_AS_READ), edges.delete().where(_AS_READ)


@dataclass(frozen=True, kw_only=True)
class Tally:
    """What a run of an edge's events adds up to, whatever the model."""

    last_pass: int = 0
    """The highest number that was recorded. The next three fields are that pass's."""
    last_call_id: str | None = None
    machine: str = ""
    received_at: float | None = None
    started_at: float | None = None
    latest_pass: int = 0
    """The pass that arrived last, and when."""
    latest_at: float | None = None
    aged_pass: int = 0
    """The last pass with a known age, and that age."""
    age_s: float | None = None
    last_measured: int = -1
    last_noted: int = -1
    """The last pass with a reading, a judgement or a gap."""


@dataclass(frozen=True)
class Edge(Tally):
    """A row of `tables.edges`. One that is not stored yet has no id."""

    process: str
    tool: str
    edge: int
    id: int | None = None
    revision: int = 0
    running: bool = False
    ended_at: float | None = None
    end_reason: str | None = None
    ended_after: int | None = None
    superseded: bool = False
    rival_edge: int | None = None
    unswept: bool = False
    action: str = "no_advice"
    urgency: int = 0
    basis: str | None = None
    change_in_passes: int | None = None
    change_in_s: float | None = None
    assessed_by: str = ""
    assessment: str = ""
    state: bytes = b""

    @property
    def name(self) -> dict[str, Any]:
        """The parameters of `tables.of_edge`."""
        return {"of_process": self.process, "of_tool": self.tool, "of_edge": self.edge}

    @property
    def key(self) -> dict[str, Any]:
        """The columns by which other tables name the edge."""
        return {"process": self.process, "tool": self.tool, "edge": self.edge}

    @property
    def tally(self) -> Tally:
        return Tally(**{name: getattr(self, name) for name in _TALLIED})

    def listing(self, process: Process, assessment: dict[str, Any]) -> "Edge":
        """With this as its assessment as of now."""
        return replace(
            self,
            assessment=msgspec.json.encode(assessment).decode(),
            action=assessment["action"],
            urgency=urgency_of(process, assessment),
            basis=assessment["basis"],
            change_in_passes=assessment["change_in_passes"],
            change_in_s=assessment["change_in_s"],
        )

    def renamed(self, tool: str, number: int) -> "Edge":
        assessment = msgspec.json.decode(self.assessment) | {"tool": tool, "edge": number}
        return replace(self, tool=tool, edge=number, assessment=msgspec.json.encode(assessment).decode())

    def ended(self, reason: str, *, superseded: bool = False) -> "Edge":
        """Without its state, which a late pass or reading folds anew."""
        end = {"ended_at": time.time(), "end_reason": reason, "ended_after": self.last_pass, "superseded": superseded}
        return replace(self, running=False, rival_edge=None, unswept=True, state=b"", **end)  # type: ignore[arg-type]

    def ending_as(self, other: "Edge") -> "Edge":
        """Running if the other runs, and ended as it ended if not."""
        return replace(self, **{name: getattr(other, name) for name in _OF_ITS_END})

    def resumed(self) -> "Edge":
        return self.ending_as(Edge(self.process, self.tool, self.edge, running=True))


_TALLIED = tuple(field.name for field in fields(Tally))
_OF_ITS_END = ("running", "ended_at", "end_reason", "ended_after", "superseded", "unswept")


def urgency_of(process: Process, assessment: dict[str, Any]) -> int:
    """Lowest first: by action, then the most worn of those to change now, and the soonest due of the others."""
    last_rank = RANKS_AN_ACTION - 1
    if assessment["action"] == "change_now":
        rank = last_rank - min(1000 * _share_used(process, assessment), last_rank)
    else:
        due_in = assessment["change_in_passes"]
        rank = last_rank if due_in is None else min(due_in, last_rank)
    return ACTIONS.index(assessment["action"]) * RANKS_AN_ACTION + int(rank)


def _share_used(process: Process, assessment: dict[str, Any]) -> float:
    """Wear over its limit or, with no wear, age over the fixed life."""
    if any(reason["code"] in BREAKAGES for reason in assessment["reasons"]):
        return math.inf
    if assessment["wear_um"] and process.severe_above_um:
        return assessment["wear_um"]["estimate"] / process.severe_above_um
    by_passes = assessment["pass"] / (process.life_passes or math.inf)
    by_seconds = (assessment["tool_age_s"] or 0) / (process.life_s or math.inf)
    return max(by_passes, by_seconds) or 1.0


def find(connection: sa.Connection, process: str, tool: str, number: int) -> Edge:
    row = _BY_NUMBER.first(connection, {"of_process": process, "of_tool": tool, "of_edge": number})
    return Edge(**row._asdict()) if row else Edge(process, tool, number)


def last_cut(connection: sa.Connection, process: str, tool: str, *, below: int = 2**31 - 1) -> Edge | None:
    """The tool's last edge with passes, running or ended."""
    row = _LAST_CUT.first(connection, {"process": process, "tool": tool, "below": below})
    return Edge(**row._asdict()) if row else None


def of_tool(connection: sa.Connection, process: str, tool: str, *, above: int = 0) -> list[Edge]:
    query = _OF_TOOL.where(edges.c.edge > above).order_by(edges.c.edge)
    return [Edge(**row) for row in connection.execute(query, {"process": process, "tool": tool}).mappings()]


def with_ids(connection: sa.Connection, ids: Sequence[int]) -> list[Edge]:
    return [Edge(**row._asdict()) for row in connection.execute(_WITH_IDS, {"ids": ids})]


def assessors_in_use(connection: sa.Connection, process: str | None) -> dict[str, set[str]]:
    """By process, the least and the greatest label among its running edges, which show if any is outdated."""
    running = sa.and_(edges.c.running, edges.c.process == processes.c.name)
    ends = [sa.select(end(edges.c.assessed_by)).where(running).scalar_subquery() for end in (sa.func.min, sa.func.max)]
    query = sa.select(processes.c.name, *ends).where(sa.true() if process is None else processes.c.name == process)
    return {name: set(labels) - {None} for name, *labels in connection.execute(query)}


def is_stale(assessed_by: str, label: str | None) -> bool:
    """Whether an edge's assessment is by another model, or under other rules, than those of this label."""
    return assessed_by.removesuffix(PROVISIONAL) != label


def outdated(connection: sa.Connection, process: str, label: str) -> Sequence[sa.Row]:
    """The id, urgency and label of each running edge whose state is not that of this label."""
    running = sa.select(*edges.c["id", "urgency", "assessed_by"]).where(edges.c.running, edges.c.process == process)
    # Two ranges, since an index finds those at once, where `!=` reads every running edge.
    query = sa.union_all(running.where(edges.c.assessed_by < label), running.where(edges.c.assessed_by > label))
    return connection.execute(query).all()


@contextmanager
def revising(database: Database) -> Iterator[sa.Connection]:
    """One transaction. It raises OvertakenError, and leaves nothing, if another call has got in first."""
    try:
        with database.writing() as connection:
            yield connection
    except IntegrityError:
        raise OvertakenError from None


def save(connection: sa.Connection, read: Edge, edge: Edge) -> int:
    """Put `edge` in place of the row that was read. Returns its id."""
    if read.id is None:
        row = {name: value for name, value in vars(edge).items() if name != "id"}
        return connection.execute(_INSERT, row | {"revision": 1}).inserted_primary_key[0]  # type: ignore[index]
    # SQLite rewrites every index of a column that is set, whether or not its value changes.
    was = vars(read)
    changed = {name: value for name, value in vars(edge).items() if value != was[name]}
    _as_read(connection, _UPDATE, read, changed | {"revision": read.revision + 1})
    return read.id


def outdate_next(connection: sa.Connection, edge: Edge) -> None:
    """The tool's next edge with passes is to be folded anew, since its state begins from this one's passes."""
    query = _OF_TOOL.where(edges.c.edge > edge.edge, edges.c.last_pass > 0).order_by(edges.c.edge).limit(1)
    if row := connection.execute(query, {"process": edge.process, "tool": edge.tool}).mappings().first():
        read = Edge(**row)
        save(connection, read, replace(read, assessed_by=read.assessed_by.rstrip(PROVISIONAL) + PROVISIONAL, state=b""))


def delete(connection: sa.Connection, read: Edge) -> None:
    _as_read(connection, _DELETE, read, {})


def _as_read(connection: sa.Connection, statement: sa.Update | sa.Delete, read: Edge, values: dict[str, Any]) -> None:
    if not prepared.write(connection, statement, values | {"read_id": read.id, "read_revision": read.revision}):
        raise OvertakenError
