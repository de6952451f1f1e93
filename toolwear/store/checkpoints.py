"""Where resolving and folding can begin, so that a late entry costs in a long log what it does in a short one."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import sqlalchemy as sa

from toolwear.assessment.state import LAYOUT, EdgeState, dump_state, load_state
from toolwear.events import Observation
from toolwear.history.entries import BEFORE_ALL, Position
from toolwear.history.resolve import Step
from toolwear.store import prepared
from toolwear.store.edges import PROGRESS, Edge, Progress
from toolwear.store.log import Tool, between, columns_of
from toolwear.store.tables import POSITION, checkpoints, is_between

EVERY_PASSES = 16
"""Folding this many costs about as much as beginning a fold at all."""
BATCH_PASSES = 64
"""A shorter edge has only the checkpoint at its beginning. A long fold makes one this often, and one near its end."""

_LAST_BEFORE = prepared.Query(
    sa.select(*checkpoints.c["label", "progress", "state", *POSITION])
    .where(is_between(checkpoints), checkpoints.c.label.is_(None) | (checkpoints.c.label == sa.bindparam("label")))
    .order_by(*(checkpoints.c[name].desc() for name in POSITION))
    .limit(1)
)
_FORGET = checkpoints.delete().where(is_between(checkpoints))


@dataclass(frozen=True)
class Checkpoint:
    """It holds as long as no entry is added at or before `position`."""

    position: Position
    progress: Progress
    state: EdgeState
    is_opening: bool = False
    is_stored: bool = False


FIRST = Checkpoint(Progress().tally.position, Progress(), EdgeState(), is_opening=True)


def due(steps: Sequence[Step]) -> list[int]:
    """The indexes of the steps before which a fold keeps a checkpoint."""

    def crossing(every: int) -> list[int]:
        return [
            at
            for at, (_, event, before) in enumerate(steps)
            if before.number and event.number >= BATCH_PASSES and event.number // every > before.number // every
            if isinstance(event, Observation)
        ]

    possible, batches = crossing(EVERY_PASSES), set(crossing(BATCH_PASSES))
    return [at for at in possible if at in batches or at in (0, possible[-1])]


def tip(edge: Edge, label: str) -> Checkpoint | None:
    """The checkpoint after the edge's last entry, from its row. None unless that has a state with this label."""
    state = kept_state(edge.state) if edge.assessed_by == label else None
    return Checkpoint(edge.tally.position, edge.so_far, state) if state else None


def last_before(connection: sa.Connection, tool: Tool, label: str, before: Position) -> Checkpoint:
    if tool.id is None:
        return FIRST
    row = _LAST_BEFORE.first(connection, between(tool.id, BEFORE_ALL, before) | {"label": f"{label} {LAYOUT}"})
    if row is None:
        return FIRST
    state = kept_state(row.state) or EdgeState()
    return Checkpoint(tuple(row[-len(POSITION) :]), PROGRESS.decode(row.progress), state, row.label is None, True)


def forget(connection: sa.Connection, tool_id: int, after: Position, before: Position) -> None:
    prepared.write(connection, _FORGET, between(tool_id, after, before))


def thin_out(connection: sa.Connection, tool_id: int, opening: Position, end: Position) -> None:
    """An edge that has ended keeps only its opening, and those near its end, where it is most often measured."""
    near_end = (end[0], end[1] - 2 * EVERY_PASSES, 0, 0)
    connection.execute(_FORGET.where(checkpoints.c.label.is_not(None)), between(tool_id, opening, near_end))


def add(connection: sa.Connection, tool_id: int, label: str, made: Sequence[Checkpoint]) -> None:
    rows = [
        columns_of(each.position)
        | {"tool_id": tool_id, "label": None if each.is_opening else f"{label} {LAYOUT}"}
        | {"progress": msgspec.msgpack.encode(each.progress), "state": dump_state(each.state)}
        for each in made
    ]
    if rows:
        connection.execute(checkpoints.insert(), rows)


def kept_state(state: bytes) -> EdgeState | None:
    """Decode a stored state. None if it is empty or has another layout. It is then folded anew from the log."""
    try:
        return load_state(state)
    except msgspec.DecodeError:
        return None
