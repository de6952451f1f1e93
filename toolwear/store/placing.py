"""Where in a tool's log a call belongs, and whether a pass has been here before.

A pass that equals a stored one is a retry. The exception is a pass with no `id`, `ended_at` or live signals whose
number is free on its edge: that is a new cut. A retry that may as well be a new cut leaves a doubt on the tool.
"""

import time
from dataclasses import dataclass
from datetime import datetime

import msgspec
import numpy as np
import sqlalchemy as sa
import xxhash

from toolwear.history.entries import AFTER_CHANGE, AFTER_PASS, PASS, Place
from toolwear.history.resolve import Tally
from toolwear.passes import Pass, Signals
from toolwear.store import edges, log, prepared
from toolwear.store.edges import Edge, Progress
from toolwear.store.errors import ConflictError, UnknownEdgeError, WhichEdgeError
from toolwear.store.lists import ANSWERED, answer_of
from toolwear.store.log import Tool
from toolwear.store.tables import NAMED, POSITION, UNNAMED, events, of_edge, passes, with_entry
from toolwear.store.tables import edges as edge_rows

EDGES_OFFERED = 20
RETRIED_WITHIN_S = 300
"""So soon after a call, the same call is a retry even if nothing else shows that."""
REPLAYED_AFTER_S = 86_400
"""Passes that arrive so long after they were cut come from a recording."""

_FIRST_NAMED = (events.c[name].label(f"first_{name}") for name in ("process", "tool", "edge"))
_PLACED = passes.c["tool_id", *POSITION, "at", "received_at", "call_id"]
_PASS = sa.select(*ANSWERED, *_PLACED, *_FIRST_NAMED, events.c.payload).select_from(with_entry(passes))
_LATEST_FIRST = passes.c.edge.desc(), passes.c.number.desc()
_BY_CALL = prepared.Query(
    _PASS.where(NAMED, passes.c.tool_id == sa.bindparam("tool_id"), passes.c.call_id == sa.bindparam("call_id"))
)
_BY_DIGEST = prepared.Query(
    _PASS.where(UNNAMED, passes.c.digest == sa.bindparam("digest")).order_by(*_LATEST_FIRST).limit(1)
)
_UP_TO = prepared.Query(
    _PASS.where(of_edge(passes), passes.c.number <= sa.bindparam("n")).order_by(passes.c.number.desc()).limit(1)
)
_FROM = prepared.Query(
    _PASS.where(of_edge(passes), passes.c.number >= sa.bindparam("n")).order_by(passes.c.number).limit(1)
)


@dataclass(frozen=True)
class Arrival:
    """A pass as parsed, whatever the encoding that it came in. Its number is 0 if the server is to give it one."""

    process: str
    pass_: Pass
    signals: Signals | None
    edge: int | None
    call_id: str | None = None
    extras: str | None = None
    sample_rate_hz: float | None = None
    is_by_tool_list: bool = False
    """It named no process."""

    @property
    def at(self) -> float | None:
        return datetime.fromisoformat(self.pass_.ended_at).timestamp() if self.pass_.ended_at else None

    def digest(self, process: str | None = None, tool: str | None = None) -> bytes:
        """A hash of its content. `process` and `tool` stand in for those that it came with.

        Digests are stored, so the fields that came after schema 0001 count only where they are given.
        """
        content = vars(self.pass_) | {"tool": tool or self.pass_.tool, "id": self.call_id}
        for later_field in ("id", "cut_s", "next_cut_s", "operation", "loads", "control_life"):
            if content[later_field] in (None, {}):
                del content[later_field]
        hashed = xxhash.xxh3_128(msgspec.json.encode((process or self.process, content), order="sorted"))
        if self.signals is not None:
            hashed.update(np.ascontiguousarray(self.signals).data)
        return hashed.digest()

    def is_unique(self) -> bool:
        """Two real cuts never share a time, or live signals. They may share indicators, or a dead sensor's reading."""
        return self.pass_.ended_at is not None or (self.signals is not None and any(map(_varies, self.signals)))


@dataclass(frozen=True)
class Repeat:
    answer: str
    """As it was given."""
    is_sure: bool
    """Otherwise the pass may as well be a new cut, under a number or an id that has come round again."""


def place_pass(
    connection: sa.Connection, tool: Tool, current: Edge, arrival: Arrival, digest: bytes
) -> tuple[Edge, Place] | Repeat:
    """The edge that a new pass goes to, and its place. Raises ConflictError if it contradicts the log."""
    if arrival.call_id and (stored := find_call(connection, tool, arrival.call_id)):
        if not _has_content(stored, arrival, digest):
            raise ConflictError(
                f"The id {arrival.call_id} of {tool.name} is stored with other content, as pass {stored.number} of "
                f"edge {stored.edge}. Give each pass an id of its own, or void that pass first.",
                "id",
            )
        return _repeat(connection, tool, arrival, stored)

    edge = _edge_of_pass(connection, tool, current, arrival)
    duplicate = None if arrival.call_id else _duplicate(connection, tool, edge, arrival, digest)
    number = _number_on(connection, edge, arrival.pass_.number)
    holder = pass_up_to(connection, edge, number) if 0 < number <= edge.last_pass else None
    holder = holder if holder and holder.number == number else None
    place = _place_of_pass(connection, edge, number)
    if holder and place >= place_of(holder):
        if stored := duplicate or (holder if _has_content(holder, arrival, digest) else None):
            return _repeat(connection, tool, arrival, stored)
        raise ConflictError(
            f"Pass {number} of {tool.name}, edge {edge.edge}, is stored with other content. If the tool was changed, "
            "post that to /v1/tool-changes first; else mend the pass number, or void the stored pass.",
            "pass",
        )
    if duplicate:
        is_next = number == edge.last_pass + 1 and edge.ended_at is None
        if number != arrival.pass_.number and not is_next and duplicate.edge == edge.edge:
            return _repeat(connection, tool, arrival, duplicate)  # Its number is taken after all.
        was_sent_last = not is_next and _is_latest(connection, tool, duplicate) and is_recent(duplicate.received_at)
        if arrival.is_unique() or was_sent_last or edge.ended_at is not None:
            return _repeat(connection, tool, arrival, duplicate)
    if edge.edge > current.edge and not _begins_edge(connection, current, edge.edge, number):
        raise ConflictError(
            f"The pass names edge {edge.edge}, but {tool.name} is on edge {current.edge}, and nothing shows that a new "
            "one has begun. Mend `edge`; or, if the tool was changed, post that to /v1/tool-changes first.",
            "edge",
        )
    return edge, place


def edge_named(connection: sa.Connection, current: Edge, number: int) -> Edge:
    """An edge that the log doesn't have yet comes so many series after the last that it has."""
    found = (
        current
        if number == current.edge
        else edges.last_stored(connection, current.process, current.tool, up_to=number)
    )
    if found.edge == number:
        return found
    tally = Tally(edge=number, here=Place(found.tally.here.series + number - found.edge, 0, AFTER_CHANGE))
    return Edge(current.process, current.tool, number, progress=msgspec.msgpack.encode(Progress(tally, opening=tally)))


def edge_inspected(connection: sa.Connection, current: Edge, edge: int | None, number: int | None) -> Edge:
    """The edge that a reading or a judgement is of."""
    process, tool = current.process, current.tool
    last = edges.last_cut(connection, process, tool)
    if edge is not None:
        if last and edge > max(last.edge + 1, current.edge):
            raise UnknownEdgeError(f"{tool} has no edge {edge}: its last is {last.edge}. Name that one.", "edge")
        return edge_named(connection, current, edge)
    if last is None:
        return current
    cut = sa.select(edge_rows.c.edge).filter_by(process=process, tool=tool).where(edge_rows.c.last_pass > 0)
    choices = sorted(connection.scalars(cut.order_by(edge_rows.c.edge.desc()).limit(EDGES_OFFERED)))
    # Starting wear is read before the first pass, so after a tool change it may well be the next edge's.
    if number == 0 and not last.running:
        choices.append(current.edge)
    if len(choices) > 1:
        listed = ", ".join(map(str, choices))
        raise WhichEdgeError(f"{tool} has had several edges. Name the one that was measured: {listed}.", choices)
    return last


def place_after(connection: sa.Connection, edge: Edge, number: int) -> Place:
    """The place just after a pass of the edge, recorded or not. For a pass yet to come, the edge's present end."""
    if number >= edge.last_pass:
        return edge.tally.here
    if number == 0:
        return edge.so_far.opening.here
    found = pass_up_to(connection, edge, number)
    place = place_of(found) if found and found.number == number else _place_of_pass(connection, edge, number)
    return place._replace(rank=AFTER_PASS)


def pass_at(connection: sa.Connection, tool: Tool, at: float, *, edge: int | None = None) -> sa.Row | None:
    """The tool's last pass that had ended by then, on that edge or on any."""
    query = _PASS.where(passes.c.process == tool.process, passes.c.tool == tool.name, passes.c.at <= at)
    query = query if edge is None else query.where(passes.c.edge == edge)
    return connection.execute(query.order_by(*_LATEST_FIRST).limit(1)).first()


def pass_up_to(connection: sa.Connection, edge: Edge, number: int) -> sa.Row | None:
    """The edge's last pass up to that number."""
    return _UP_TO.first(connection, edge.name | {"n": number})


def pass_from(connection: sa.Connection, edge: Edge, number: int) -> sa.Row | None:
    """The edge's first pass from that number on."""
    return _FROM.first(connection, edge.name | {"n": number})


def find_call(connection: sa.Connection, tool: Tool, call_id: str) -> sa.Row | None:
    return _BY_CALL.first(connection, {"tool_id": tool.id, "call_id": call_id}) if tool.id else None


def place_of(stored: sa.Row) -> Place:
    return Place(*(stored._asdict()[name] for name in Place._fields))


def is_recent(posted_at: float) -> bool:
    return time.time() - posted_at < RETRIED_WITHIN_S


def _edge_of_pass(connection: sa.Connection, tool: Tool, current: Edge, arrival: Arrival) -> Edge:
    """The edge that the pass names, or else the one that was in the machine when the pass ended."""
    number, at = arrival.pass_.number, arrival.at
    if arrival.edge == current.edge + 1 and current.tally.sent_number < current.last_pass:
        return current  # The caller doesn't know that the change which began that edge was undone.
    if arrival.edge:
        return edge_named(connection, current, arrival.edge)
    edge = current
    while at is not None and edge.edge > 1 and (edge.tally.started_at is None or at < edge.tally.started_at):
        earlier = edges.last_stored(connection, tool.process, tool.name, up_to=edge.edge - 1)
        if not _was_cut_before_change(earlier, at):
            break
        edge = earlier
    holder = pass_up_to(connection, edge, number) if edge is not current and number else None
    return current if holder and holder.number == number else edge


def _was_cut_before_change(ended: Edge, at: float) -> bool:
    """A change with no time of its own has the server's. The clock of the passes may be behind that.

    It is, if they come from a recording, or have been arriving late at the very pace at which they were cut.
    """
    ending, tally = ended.so_far.ending, ended.tally
    if not ending or ended.ended_at is None or at > ended.ended_at:
        return False
    if ending.is_timed or not (tally.received_at and tally.recent_at):
        return True
    lag_s = tally.received_at - tally.recent_at[-1]
    is_behind = lag_s > REPLAYED_AFTER_S or 0 < at - tally.recent_at[-1] < 2 * (time.time() - tally.received_at)
    return not is_behind or at <= ended.ended_at - lag_s


def _number_on(connection: sa.Connection, edge: Edge, sent: int) -> int:
    """A caller that began its count anew at a change may go on with that count after the change is undone."""
    reached = edge.tally.sent_number
    if not reached < sent <= edge.last_pass:
        return sent
    holder = pass_up_to(connection, edge, sent)
    is_only_late = sent > reached + 1 and not (holder and holder.number == sent)
    return sent if is_only_late else sent + edge.last_pass - reached


def _place_of_pass(connection: sa.Connection, edge: Edge, number: int) -> Place:
    """Number 0 is the edge's next. A place that a voided pass has left is free again."""
    tally, ending = edge.tally, edge.so_far.ending
    if number == 0 or number > edge.last_pass:
        count = number - tally.offset if number else tally.here.count + 1
        return Place(tally.here.series, min(count, ending.position[1]) if ending else count, PASS)
    earlier, later = pass_up_to(connection, edge, number - 1), pass_from(connection, edge, number)
    assert later
    series, count, _ = place_of(earlier) if earlier else edge.so_far.opening.here
    by_later = Place(later.series, place_of(later).count - (later.number - number), PASS)
    if later.series > series and by_later.count > 0:  # A change between the two was undone.
        return by_later
    return Place(series, count + number - (earlier.number if earlier else 0), PASS)


def _begins_edge(connection: sa.Connection, current: Edge, wanted: int, number: int) -> bool:
    """A higher edge number takes the running edge off every list, so the pass must look like an edge's beginning."""
    first = pass_from(connection, current, 1)
    if first is None:
        return number > 0 or current.edge == 1
    return 0 < number <= (current.last_pass if wanted == current.edge + 1 else first.number)


def _duplicate(connection: sa.Connection, tool: Tool, edge: Edge, arrival: Arrival, digest: bytes) -> sa.Row | None:
    """The latest stored pass with the same content, unless the caller says that this is another cut."""
    duplicate = _BY_DIGEST.first(connection, {"digest": digest})
    if duplicate is None or (arrival.edge not in (None, duplicate.first_edge) and edge.edge != duplicate.edge):
        return None
    # If the duplicate's tool was renamed, a new tool may have its old name.
    return duplicate if duplicate.tool_id == tool.id or arrival.is_unique() else None


def _repeat(connection: sa.Connection, tool: Tool, arrival: Arrival, stored: sa.Row) -> Repeat:
    """It is surely a retry if it promptly repeats the tool's latest pass, or if its values tell it from that."""
    sensed = _sensed(arrival.pass_)
    if arrival.is_unique() or (arrival.edge and arrival.edge < (tool.current_edge or 1)):
        return Repeat(answer_of(stored), True)
    if _is_latest(connection, tool, stored):
        return Repeat(answer_of(stored), bool(sensed) or is_recent(stored.received_at))
    last = log.content_of(_last_pass(connection, tool).payload).observation.pass_
    return Repeat(answer_of(stored), bool(sensed) and sensed != _sensed(last))


def _sensed(pass_: Pass) -> dict[str, float]:
    return {**pass_.indicators, **pass_.loads}


def _last_pass(connection: sa.Connection, tool: Tool) -> sa.Row:
    query = _PASS.where(passes.c.process == tool.process, passes.c.tool == tool.name).order_by(*_LATEST_FIRST)
    return connection.execute(query.limit(1)).one()


def _is_latest(connection: sa.Connection, tool: Tool, stored: sa.Row) -> bool:
    return stored.tool_id != tool.id or stored.seq >= _last_pass(connection, tool).seq


def _has_content(stored: sa.Row, arrival: Arrival, digest: bytes) -> bool:
    """The digest covers the tool's process and name, which may have been changed since."""
    then = log.content_of(stored.payload)
    return then.digest in (digest, arrival.digest(stored.first_process, then.observation.pass_.tool))


def _varies(samples: np.ndarray) -> bool:
    finite = np.isfinite(samples)
    return bool(samples.max(where=finite, initial=-np.inf) > samples.min(where=finite, initial=np.inf))
