"""Where a fold can start, so that an event near the end of a long edge costs what it does on a short one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import msgspec
import sqlalchemy as sa

from toolwear.assessment.state import EdgeState, load_state
from toolwear.store import edges, timelines
from toolwear.store.edges import Edge, Tally
from toolwear.store.tables import checkpoints
from toolwear.store.timelines import Recorded, Timeline

EVERY_PASSES = 16
"""Folding this many costs about as much as beginning a fold at all."""
BATCH_PASSES = 64
"""So a shorter edge has none, and a long fold makes one only this often, but for its first and its last."""

_OF_EDGE = checkpoints.c.edge_id == sa.bindparam("edge_id")
_NUMBER = sa.bindparam("number", type_=sa.Integer)
_LAST_UP_TO = (
    sa.select(checkpoints).where(_OF_EDGE, checkpoints.c.number <= _NUMBER).order_by(checkpoints.c.number.desc())
).limit(1)
_FORGET_FROM = checkpoints.delete().where(_OF_EDGE, checkpoints.c.number >= _NUMBER)
_FORGET_BELOW = checkpoints.delete().where(_OF_EDGE, checkpoints.c.number < _NUMBER)


@dataclass(frozen=True)
class Checkpoint:
    """What all the events before pass `number` come to."""

    number: int
    tally: Tally
    state: bytes


@dataclass(frozen=True)
class Stretch:
    """An edge as it was read: its events from pass `start` on, and what those before it come to."""

    edge: Edge
    start: int
    before: Tally
    state: EdgeState | None
    timeline: Timeline
    earlier: Sequence[Recorded] = ()
    """With no state: the ends of the edge before, whose loads tell whether the tool was really changed."""


def due(last_pass: int, numbers: Sequence[int]) -> list[int]:
    """The places, among the numbers of the passes that follow `last_pass`, before which a fold keeps one."""

    def crossing(every: int) -> list[int]:
        steps = enumerate(pairwise([last_pass, *numbers]))
        return [at for at, (old, new) in steps if old and new >= BATCH_PASSES and new // every > old // every]

    possible, batches = crossing(EVERY_PASSES), set(crossing(BATCH_PASSES))
    return [at for at in possible if at in batches or at in (0, possible[-1])]


def kept_state(edge: Edge, version: str) -> EdgeState | None:
    """The edge's state, if this model left it, under whatever rules."""
    return _loaded(edge.state) if edge.assessed_by.startswith(f"{version}+") else None


def tip(edge: Edge, label: str) -> Stretch | None:
    """For an event that comes after all the others. It reads nothing. None unless this assessor left a state."""
    state = _loaded(edge.state) if edge.assessed_by == label and edge.last_pass else None
    return Stretch(edge, edge.last_pass + 1, edge.tally, state, Timeline()) if state else None


def stretch_from(connection: sa.Connection, edge: Edge, label: str, number: int, *, sensed: bool) -> Stretch:
    """The shortest that holds this pass number. `sensed` says that the process has loads."""
    if edge.assessed_by == label and number >= BATCH_PASSES:
        row = connection.execute(_LAST_UP_TO, {"edge_id": edge.id, "number": number}).first()
        if row and (state := _loaded(row.state)):
            before = msgspec.json.decode(row.tally, type=Tally)
            return Stretch(edge, row.number, before, state, timelines.read(connection, edge, row.number))
    earlier = edges.last_cut(connection, edge.process, edge.tool, below=edge.edge) if edge.edge > 1 else None
    timeline = Timeline() if edge.id is None else timelines.read(connection, edge)
    if earlier is None:
        return Stretch(edge, 0, Tally(), None, timeline)
    ends = timelines.ends(connection, earlier, earlier.last_pass) if sensed else ()
    return Stretch(edge, 0, Tally(machine=earlier.machine), None, timeline, ends)


def replace_from(connection: sa.Connection, edge_id: int, stretch: Stretch, made: Sequence[Checkpoint]) -> None:
    """Keep those that the fold of this stretch made, in place of those that lay in it."""
    if stretch.edge.last_pass >= max(stretch.start, BATCH_PASSES):
        connection.execute(_FORGET_FROM, {"edge_id": edge_id, "number": stretch.start})
    if made:
        rows = [vars(each) | {"edge_id": edge_id, "tally": msgspec.json.encode(each.tally)} for each in made]
        connection.execute(checkpoints.insert(), rows)


def thin_out(connection: sa.Connection, edge_id: int, last_pass: int) -> None:
    """An edge that has ended keeps only those near its end, where it is most often measured."""
    if last_pass >= BATCH_PASSES + EVERY_PASSES:
        connection.execute(_FORGET_BELOW, {"edge_id": edge_id, "number": last_pass - EVERY_PASSES + 1})


def forget(connection: sa.Connection, edge: Edge) -> None:
    connection.execute(_FORGET_FROM, {"edge_id": edge.id, "number": 0})


def _loaded(state: bytes) -> EdgeState | None:
    """None if there is none, or a toolwear that lays it out differently left it. The events then give it anew."""
    try:
        return load_state(state)
    except msgspec.DecodeError:
        return None
