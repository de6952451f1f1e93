"""Where resolving and folding can begin, so that a late entry costs in a long log what it does in a short one."""

from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
import sqlalchemy as sa

from toolwear.assessment.state import LAYOUT, EdgeState, dump_state, load_state
from toolwear.events import Observation
from toolwear.history.entries import Position
from toolwear.history.resolve import Step
from toolwear.store.edges import PROGRESS, Edge, Progress
from toolwear.store.log import Tool, columns_of
from toolwear.store.tables import POSITION, checkpoints, position

EVERY_PASSES = 16
"""Folding this many costs about as much as beginning a fold at all."""
BATCH_PASSES = 64
"""A shorter edge has only the checkpoint at its beginning. A long fold makes one this often, and one near its end."""


def _named(prefix: str) -> sa.Tuple:
    return sa.tuple_(*(sa.bindparam(prefix + name, type_=sa.BigInteger) for name in POSITION))


_OF_TOOL = checkpoints.c.tool_id == sa.bindparam("tool_id")
_LAST_BEFORE = (
    sa.select(checkpoints)
    .where(_OF_TOOL, position(checkpoints) < _named(""))
    .where(checkpoints.c.label.is_(None) | (checkpoints.c.label == sa.bindparam("label")))
    .order_by(*(checkpoints.c[name].desc() for name in POSITION))
    .limit(1)
)
_FORGET = checkpoints.delete().where(
    _OF_TOOL, position(checkpoints) > _named(""), position(checkpoints) < _named("to_")
)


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
    wanted = {"tool_id": tool.id, "label": f"{label} {LAYOUT}"} | columns_of(before)
    row = None if tool.id is None else connection.execute(_LAST_BEFORE, wanted).first()
    if row is None:
        return FIRST
    at = (row.series, row._mapping["count"], row.rank, row.seq)
    return Checkpoint(at, PROGRESS.decode(row.progress), kept_state(row.state) or EdgeState(), row.label is None, True)


def forget(connection: sa.Connection, tool_id: int, after: Position, before: Position) -> None:
    connection.execute(_FORGET, _between(tool_id, after, before))


def thin_out(connection: sa.Connection, tool_id: int, opening: Position, end: Position) -> None:
    """An edge that has ended keeps only its opening, and those near its end, where it is most often measured."""
    near_end = (end[0], end[1] - 2 * EVERY_PASSES, 0, 0)
    connection.execute(_FORGET.where(checkpoints.c.label.is_not(None)), _between(tool_id, opening, near_end))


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


def _between(tool_id: int, after: Position, before: Position) -> dict[str, int]:
    return {"tool_id": tool_id} | columns_of(after) | {f"to_{name}": at for name, at in columns_of(before).items()}
