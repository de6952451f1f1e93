"""An edge's row: what its entries in the log come to, kept so that lists and the next pass need not read them."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec
import sqlalchemy as sa

from toolwear.history.advised import Advised
from toolwear.history.entries import Position
from toolwear.history.resolve import Tally
from toolwear.process import Process
from toolwear.store import prepared
from toolwear.store.log import Tool
from toolwear.store.process_tables import processes
from toolwear.store.tables import edges, of_edge, tools
from toolwear.words import ACTIONS

RANKS_AN_ACTION = 1_000_000
"""An edge's urgency is its action's place in ACTIONS times this, plus its rank among the edges with that action."""

BREAKAGES = ("judged_broken", "edge_broken", "tool_missing")


class Ending(msgspec.Struct, frozen=True):
    """The tool change that ended an edge."""

    position: Position
    is_timed: bool


class Progress(msgspec.Struct, frozen=True):
    """How far an edge has come, apart from the state of its fold."""

    tally: Tally = Tally()
    advised: Advised = Advised()
    opening: Tally = Tally()
    """The tally at the edge's beginning."""
    ending: Ending | None = None
    # The rest is taken from the fold, which an ended edge doesn't keep.
    life_used: float | None = None
    is_held: bool = False
    is_whole: bool = True
    on_trial: bool = False
    doubt: str | None = None
    """The code of the doubt about its count."""
    disbelieved: tuple[int, ...] = ()
    """The passes whose readings are doubted."""
    awaited: tuple[int, ...] = ()
    """The passes that readings have named, and that have not come."""


PROGRESS = msgspec.msgpack.Decoder(Progress)
_decoded = lru_cache(maxsize=64)(PROGRESS.decode)


class Edge(msgspec.Struct, frozen=True):
    """A row of `tables.edges`. One that is not stored yet has no id. Times are seconds since 1970."""

    process: str
    tool: str
    edge: int
    id: int | None = None
    tool_id: int | None = None
    running: bool = False
    ended_at: float | None = None
    end_reason: str | None = None
    unswept: bool = False
    """Retention has yet to look at its signals."""
    last_pass: int = 0
    machine: str = ""
    received_at: float | None = None
    """Of the last pass."""
    is_inspected: bool = False
    action: str = "no_advice"
    urgency: int = 0
    change_in_passes: int | None = None
    change_in_s: float | None = None
    due_in_s: float | None = None
    """By the clock, while the tool works at its recent pace."""
    assessed_by: str = ""
    """The model version and the rules that the assessment and the state come from."""
    assessment: str = ""
    progress: bytes = msgspec.msgpack.encode(Progress())
    state: bytes = b""

    @property
    def so_far(self) -> Progress:
        return _decoded(self.progress)

    @property
    def tally(self) -> Tally:
        return self.so_far.tally

    @property
    def name(self) -> dict[str, Any]:
        """The parameters of `tables.of_edge`."""
        return {"of_process": self.process, "of_tool": self.tool, "of_edge": self.edge}

    @property
    def key(self) -> dict[str, Any]:
        """The columns by which other tables name the edge."""
        return {"process": self.process, "tool": self.tool, "edge": self.edge}


_FIELDS = Edge.__struct_fields__
_ROW = sa.select(*edges.c[_FIELDS])
_BY_NUMBER = prepared.Query(_ROW.where(of_edge(edges)))
_OF_TOOL = _ROW.where(edges.c.process == sa.bindparam("process"), edges.c.tool == sa.bindparam("tool"))
_UP_TO = _OF_TOOL.where(edges.c.edge <= sa.bindparam("last")).order_by(edges.c.edge.desc()).limit(1)
_LAST_STORED, _LAST_CUT = prepared.Query(_UP_TO), prepared.Query(_UP_TO.where(edges.c.last_pass > 0))
_FROM = prepared.Query(_OF_TOOL.where(edges.c.edge >= sa.bindparam("first")).order_by(edges.c.edge))
_IS_CURRENT = sa.and_(
    edges.c.process == tools.c.process, edges.c.tool == tools.c.name, edges.c.edge == tools.c.current_edge
)
_TOOL = tools.c.id.label("its_id"), tools.c.revision, tools.c.current_edge
_WITH_TOOL = sa.select(*edges.c[_FIELDS], *_TOOL).select_from(tools.outerjoin(edges, _IS_CURRENT))
_CURRENT = prepared.Query(_WITH_TOOL.where(tools.c.process == sa.bindparam("p"), tools.c.name == sa.bindparam("t")))
_INSERT, _UPDATE = edges.insert(), edges.update().where(edges.c.id == sa.bindparam("row_id"))


def listed(process: Process, assessment: dict[str, Any]) -> dict[str, Any]:
    """The columns of an edge's row that follow from its current assessment."""
    copied = {name: assessment[name] for name in ("action", "change_in_passes", "change_in_s")}
    return copied | {"assessment": msgspec.json.encode(assessment).decode(), "urgency": urgency_of(process, assessment)}


def urgency_of(process: Process, assessment: dict[str, Any]) -> int:
    """Lowest first: by action, then the most worn of those to change now, and the soonest due of the others."""
    last_rank = RANKS_AN_ACTION - 1
    if assessment["action"] == "change_now":
        rank = last_rank - min(1000 * _share_used(process, assessment), last_rank)
    else:
        due_in = assessment["change_in_passes"]
        rank = last_rank if due_in is None else min(due_in, last_rank)
    return ACTIONS.index(assessment["action"]) * RANKS_AN_ACTION + int(rank)


def is_broken(assessment: dict[str, Any]) -> bool:
    return any(reason["code"] in BREAKAGES for reason in assessment["reasons"])


def _share_used(process: Process, assessment: dict[str, Any]) -> float:
    """Wear over its limit or, with no wear, the share of the fixed life."""
    if is_broken(assessment):
        return math.inf
    if assessment["wear_um"] and process.severe_above_um:
        return assessment["wear_um"]["estimate"] / process.severe_above_um
    return assessment["life_used"] or 1.0


def current(connection: sa.Connection, process: str, name: str) -> tuple[Tool, Edge]:
    """A tool, and the edge that its next pass goes to. Either may not be stored yet."""
    row = _CURRENT.first(connection, {"p": process, "t": name})
    if row is None:
        return Tool(process, name), Edge(process, name, 1)
    tool = Tool(process, name, *row[len(_FIELDS) :])
    return tool, Edge(process, name, 1) if row.id is None else Edge(*row[: len(_FIELDS)])


def current_with_ids(connection: sa.Connection, ids: Sequence[int]) -> list[tuple[Tool, Edge]]:
    """Those of these rows that are their tools' current edges."""
    rows = connection.execute(_WITH_TOOL.where(edges.c.id.in_(ids)))
    return [(Tool(row.process, row.tool, *row[len(_FIELDS) :]), Edge(*row[: len(_FIELDS)])) for row in rows]


def find(connection: sa.Connection, process: str, tool: str, number: int) -> Edge:
    row = _BY_NUMBER.first(connection, {"of_process": process, "of_tool": tool, "of_edge": number})
    return Edge(*row) if row else Edge(process, tool, number)


def last_stored(connection: sa.Connection, process: str, tool: str, *, up_to: int) -> Edge:
    row = _LAST_STORED.first(connection, {"process": process, "tool": tool, "last": up_to})
    return Edge(*row) if row else Edge(process, tool, 1)


def last_cut(connection: sa.Connection, process: str, tool: str, *, up_to: int = 2**62) -> Edge | None:
    """The tool's last edge with passes, running or ended."""
    row = _LAST_CUT.first(connection, {"process": process, "tool": tool, "last": up_to})
    return Edge(*row) if row else None


def of_tool(connection: sa.Connection, process: str, tool: str, *, first: int = 1) -> list[Edge]:
    return [Edge(*row) for row in _FROM.all(connection, {"process": process, "tool": tool, "first": first})]


def assessors_in_use(connection: sa.Connection, process: str | None) -> dict[str, set[str]]:
    """By process, the least and the greatest label among its running edges, which show if any is outdated."""
    running = sa.and_(edges.c.running, edges.c.process == processes.c.name)
    ends = [sa.select(end(edges.c.assessed_by)).where(running).scalar_subquery() for end in (sa.func.min, sa.func.max)]
    query = sa.select(processes.c.name, *ends).where(sa.true() if process is None else processes.c.name == process)
    return {name: set(labels) - {None} for name, *labels in connection.execute(query)}


def outdated(connection: sa.Connection, process: str, label: str) -> Sequence[sa.Row]:
    """The id, urgency and label of each running edge whose state is not that of this label."""
    running = sa.select(*edges.c["id", "urgency", "assessed_by"]).where(edges.c.running, edges.c.process == process)
    # Two ranges, since an index finds those at once, where `!=` reads every running edge.
    query = sa.union_all(running.where(edges.c.assessed_by < label), running.where(edges.c.assessed_by > label))
    return connection.execute(query).all()


def save(connection: sa.Connection, tool_id: int, read: Edge | None, edge: Edge) -> None:
    """Put `edge` in place of the row that was read, if there was one."""
    row = msgspec.structs.asdict(edge) | {"id": read and read.id, "tool_id": tool_id}
    if read is None or read.id is None:
        del row["id"]
        prepared.write(connection, _INSERT, row)
        return
    # SQLite rewrites every index of a column that is set, whether or not its value changes.
    was = msgspec.structs.asdict(read)
    if changed := {name: value for name, value in row.items() if value != was[name]}:
        prepared.write(connection, _UPDATE, changed | {"row_id": read.id})
