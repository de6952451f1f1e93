"""Which edge a pass or a reading belongs to, and whether a pass has been here before.

A pass with an `id` is known again by that. Without one it has only its number and the digest of its content, and
neither says which edge it was for. So a pass that has a twin, an equal pass on another edge, is either a retry that a
tool change overtook or a new cut that happens to look the same. Taking a retry for new ages a fresh edge, and taking a
new cut for a retry stops its count. `_is_retry` decides.

A caller that began its count anew at a change may go on with that count after the change is undone. Its numbers are
then those of old passes of the edge. `_place_by_own_count` adds them to the edge.
"""

from dataclasses import dataclass

import msgspec
import numpy as np
import sqlalchemy as sa
import xxhash

from toolwear.passes import Pass, Signals
from toolwear.store import edges, journal, prepared
from toolwear.store.edges import Edge
from toolwear.store.errors import ConflictError, OvertakenError, UnknownEdgeError, WhichEdgeError
from toolwear.store.lists import ANSWERED, answer_of
from toolwear.store.tables import NAMED, of_edge, passes
from toolwear.store.tables import edges as edge_rows

EDGES_OFFERED = 20

_PASS = sa.select(*ANSWERED, *passes.c["digest", "first_edge", "received_at", "observation"])
_BY_NUMBER = prepared.Query(_PASS.where(of_edge(passes), passes.c.number == sa.bindparam("number")))
_BY_CALL = prepared.Query(
    _PASS.where(NAMED, *(passes.c[name] == sa.bindparam(name) for name in ("process", "tool", "call_id")))
)
_BY_DIGEST = prepared.Query(
    _PASS.where(passes.c.digest == sa.bindparam("digest")).order_by(passes.c.edge.desc(), passes.c.id.desc()).limit(1)
)
_NUMBERS = sa.select(passes.c.number).where(of_edge(passes)).order_by(passes.c.number)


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

    def digest(self, tool: str | None = None) -> bytes:
        """Of its content. `tool` stands in for the name that it came with.

        Digests are stored, so the fields that came after schema 0001 count only where they are given.
        """
        content = vars(self.pass_) | {"tool": tool or self.pass_.tool, "id": self.call_id}
        for later_field in ("id", "cut_s", "next_cut_s", "operation", "loads", "control_life"):
            if content[later_field] in (None, {}):
                del content[later_field]
        hashed = xxhash.xxh3_128(msgspec.json.encode((self.process, content), order="sorted"))
        if self.signals is not None:
            hashed.update(np.ascontiguousarray(self.signals).data)
        return hashed.digest()

    def is_unique(self) -> bool:
        """Two real cuts never share a time, or live signals. They may share indicators, or a dead sensor's reading."""
        if self.pass_.ended_at is not None:
            return True
        return self.signals is not None and any(map(_varies, self.signals))

    def is_recognisable(self) -> bool:
        """Whether an equal pass under the same number is surely this one. A control's whole-number loads do repeat."""
        has_fractions = any(value % 1 for value in self.pass_.indicators.values())
        return self.call_id is not None or has_fractions or self.is_unique()

    def is_only_counted(self) -> bool:
        return self.signals is None and not self.pass_.indicators


@dataclass(frozen=True)
class Repeat:
    answer: str
    is_overtaken: bool
    """Its edge has had later passes."""
    running: Edge | None
    """The tool's running edge."""


@dataclass(frozen=True)
class Place:
    edge: Edge
    number: int
    last: Edge | None
    """The tool's last edge with passes, before this pass."""
    added_age_s: float = 0.0
    """The edge's age when the caller's clock began."""


@dataclass(frozen=True)
class _OwnCount:
    """A caller's count that began at a change which was undone."""

    reached: int
    added_passes: int
    added_age_s: float


def place_pass(connection: sa.Connection, arrival: Arrival, digest: bytes) -> Place | Repeat:
    """Where the pass is to be stored, or the answer that it got before. Raises ConflictError if it can't be right."""
    process, tool = arrival.process, arrival.pass_.tool
    # The edge is read first. If another gateway stores this pass from here on, its revision shows it.
    last = edges.last_cut(connection, process, tool)
    if named := _stored_under_its_id(connection, arrival, digest):
        return _repeat_of(connection, named, last)
    if last and (continued := _place_by_own_count(connection, arrival, digest, last)):
        return continued

    wanted = arrival.edge or current(last)
    edge = last if last and last.edge == wanted else edges.find(connection, process, tool, wanted)
    number = arrival.pass_.number or edge.last_pass + 1
    holder = find_pass(connection, edge, number) if number <= edge.last_pass else None
    if holder and _has_content(holder, arrival, digest):
        return _repeat_of(connection, holder, last)
    twin = None if arrival.call_id else _BY_DIGEST.first(connection, {"digest": digest})
    if twin and _is_retry(connection, arrival, twin, edge, number_is_taken=holder is not None):
        return _repeat_of(connection, twin, last)
    if holder and not took_voided_place(connection, holder):
        raise ConflictError(
            f"Pass {number} of {tool}, edge {wanted}, is stored with other content. If the tool was changed, post "
            "that to /v1/tool-changes first; else mend the pass number, or void the stored pass.",
            "pass",
        )
    if last and wanted > last.edge and not _begins_edge(connection, last, wanted, arrival.pass_.number):
        raise ConflictError(
            f"The pass names edge {wanted}, but {tool} is on edge {current(last)}, and nothing shows that a new one "
            "has begun. Mend `edge`; or, if the tool was changed, post that to /v1/tool-changes first.",
            "edge",
        )
    return Place(edge, number, last)


def current(last: Edge | None) -> int:
    """Where a pass that names no edge goes, given the tool's last edge with passes."""
    return 1 if last is None else last.edge + (not last.running)


def find_pass(connection: sa.Connection, edge: Edge, number: int) -> sa.Row | None:
    return _BY_NUMBER.first(connection, edge.name | {"number": number})


def find_call(connection: sa.Connection, process: str, tool: str, call_id: str) -> sa.Row | None:
    return _BY_CALL.first(connection, {"process": process, "tool": tool, "call_id": call_id})


def took_voided_place(connection: sa.Connection, stored: sa.Row) -> journal.Entry | None:
    """The voiding that made the server move this pass up to its number, if one did."""
    if _as_sent(stored)["number"] != 0:
        return None
    void = journal.latest(
        connection, stored.process, stored.tool, "pass_voided", edge=stored.edge, number=stored.number
    )
    return void if void and void.done_at > stored.received_at else None


def _repeat_of(connection: sa.Connection, stored: sa.Row, last: Edge | None) -> Repeat:
    edge = edges.find(connection, stored.process, stored.tool, stored.edge)
    is_overtaken = stored.number not in (edge.last_pass, edge.latest_pass)
    return Repeat(answer_of(stored), is_overtaken, last if last and last.running else None)


def _place_by_own_count(
    connection: sa.Connection, arrival: Arrival, digest: bytes, last: Edge
) -> Place | Repeat | None:
    """None unless the pass belongs to a count that began at a change which was undone."""
    number = arrival.pass_.number
    names_undone_edge = arrival.edge == last.edge + 1
    goes_back = arrival.edge in (None, last.edge) and number <= last.last_pass
    if not (last.running and number and (goes_back or names_undone_edge)):
        return None
    count = _own_count(connection, last)
    if count is None:
        return None

    is_next = number == count.reached + 1
    holder = find_pass(connection, last, number)
    twin = None if arrival.call_id else _BY_DIGEST.first(connection, {"digest": digest})
    if twin is None and holder and _has_content(holder, arrival, digest):
        twin = holder
    if twin and (arrival.is_unique() or (twin.edge == last.edge and not is_next)):
        return _repeat_of(connection, twin, last)
    # A pass whose number is free may only be late.
    if is_next or (holder and number > count.reached):
        return Place(last, number + count.added_passes, last, count.added_age_s)
    if names_undone_edge:
        raise ConflictError(
            f"The change that began edge {arrival.edge} of {last.tool} was undone, and edge {last.edge} has reached "
            f"pass {last.last_pass}. Go on from there; or, if the tool was changed, post that to /v1/tool-changes.",
            "edge",
        )
    return None


def _own_count(connection: sa.Connection, edge: Edge) -> _OwnCount | None:
    """The edge's last pass shows it by a number higher than it came with, or by a change undone right after it."""
    stored = find_pass(connection, edge, edge.last_pass)
    if stored is None:
        raise OvertakenError
    sent = _as_sent(stored)
    if 0 < sent["number"] < edge.last_pass:
        added_age_s = 0.0 if sent["tool_age_s"] is None else (edge.age_s or 0.0) - sent["tool_age_s"]
        return _OwnCount(sent["number"], edge.last_pass - sent["number"], added_age_s)
    undone = journal.latest(connection, edge.process, edge.tool, "change_undone", edge=edge.edge, number=edge.last_pass)
    return _OwnCount(0, edge.last_pass, edge.age_s or 0.0) if undone else None


def _stored_under_its_id(connection: sa.Connection, arrival: Arrival, digest: bytes) -> sa.Row | None:
    tool = arrival.pass_.tool
    named = find_call(connection, arrival.process, tool, arrival.call_id) if arrival.call_id else None
    if named and not _has_content(named, arrival, digest):
        raise ConflictError(
            f"The id {arrival.call_id} of {tool} is stored with other content, as pass {named.number} of edge "
            f"{named.edge}. Give each pass an id of its own, or void that pass first.",
            "id",
        )
    return named


def _varies(samples: np.ndarray) -> bool:
    finite = np.isfinite(samples)
    return bool(samples.max(where=finite, initial=-np.inf) > samples.min(where=finite, initial=np.inf))


def _has_content(stored: sa.Row, arrival: Arrival, digest: bytes) -> bool:
    """The digest covers the tool's name, which may have been changed since."""
    if stored.digest == digest:
        return True
    name_then = _as_sent(stored)["tool"]
    return name_then != arrival.pass_.tool and stored.digest == arrival.digest(name_then)


def _as_sent(stored: sa.Row) -> dict:
    return msgspec.json.decode(stored.observation)["pass_"]


def _is_retry(connection: sa.Connection, arrival: Arrival, twin: sa.Row, edge: Edge, *, number_is_taken: bool) -> bool:
    """Whether a pass for `edge` is a retry of its twin: a pass with the same content that is stored elsewhere."""
    if twin.tool != arrival.pass_.tool:  # The twin's tool was renamed, and a new tool may have its old name.
        return arrival.is_unique()
    if arrival.edge is not None and arrival.edge != twin.first_edge:  # The caller says that it is another cut.
        return False
    edge_has_room = edge.ended_at is None and not number_is_taken
    if arrival.is_unique() or not edge_has_room:
        return True
    return not _could_be_new_cut(connection, arrival, edge, twin)


def _could_be_new_cut(connection: sa.Connection, arrival: Arrival, edge: Edge, twin: sa.Row) -> bool:
    """By its number alone: a new cut continues the edge's count, where a retry jumps to the end of the last edge's."""
    number = arrival.pass_.number
    if number <= edge.last_pass + 1:
        return True
    if twin.edge < edge.edge - 1:  # No retry is overtaken by two changes.
        return True
    if twin.edge >= edge.edge:  # A late change, or its undoing, has moved the twin.
        return False
    recorded = connection.scalars(_NUMBERS, edge.name | {"of_edge": twin.edge}).all()
    if arrival.is_only_counted():
        # Every counted pass has a twin. Were all taken for retries, one lost pass would stop the count for good.
        return twin.number != recorded[-1]
    # It skips numbers, which is to be expected only if the edge before skipped the same ones.
    previous = max((other for other in recorded if other < number), default=0)
    is_every_nth = previous > 0 or 2 * number in recorded
    return previous == edge.last_pass and is_every_nth


def _begins_edge(connection: sa.Connection, last: Edge, wanted: int, number: int) -> bool:
    """A higher edge number takes the running edge off every list, so the pass must look like an edge's beginning."""
    if number == 0:  # The server counts, so only a posted change shows a beginning.
        return wanted == current(last)
    if not last.running:
        return True
    if wanted == last.edge + 1:  # It is enough that the count has gone back.
        return number <= last.last_pass
    first_recorded = connection.scalars(_NUMBERS.limit(1), last.name).one()
    return number <= first_recorded


def place_look(connection: sa.Connection, process: str, tool: str, edge: int | None, number: int | None) -> Edge:
    """The edge that a reading or a judgement is of."""
    last = edges.last_cut(connection, process, tool)
    if edge is not None:
        if last and edge > last.edge + 1:
            raise UnknownEdgeError(f"{tool} has no edge {edge}: its last is {last.edge}. Name that one.", "edge")
        return last if last and last.edge == edge else edges.find(connection, process, tool, edge)
    if last is None:
        return edges.find(connection, process, tool, 1)
    cut = sa.select(edge_rows.c.edge).filter_by(process=process, tool=tool).where(edge_rows.c.last_pass > 0)
    choices = sorted(connection.scalars(cut.order_by(edge_rows.c.edge.desc()).limit(EDGES_OFFERED)))
    # Starting wear is read before the first pass, so after a tool change it may well be the next edge's.
    if number == 0 and not last.running:
        choices.append(last.edge + 1)
    if len(choices) > 1:
        listed = ", ".join(map(str, choices))
        raise WhichEdgeError(f"{tool} has had several edges. Name the one that was measured: {listed}.", choices)
    return last
