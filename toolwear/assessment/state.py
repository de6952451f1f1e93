"""All that is kept of an edge between two events, and its outlook of wear.

The state and its parts are msgspec's frozen structs. Each pass copies a dozen of them, which takes ten times as long
with frozen dataclasses.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec import DecodeError, Struct, field, msgpack

from toolwear.assessment.lives import LifeState
from toolwear.assessment.outlook import Outlook, outlook_of
from toolwear.assessment.readings import Readings
from toolwear.assessment.tracking import Track
from toolwear.assessment.usage import Usage
from toolwear.assessment.watch import Watch
from toolwear.events import Doubt, Judgement, Measurement
from toolwear.models.inputs import History
from toolwear.models.model import Model
from toolwear.models.settings import unfamiliar
from toolwear.passes import Pass

LAYOUT = 30
"""Raise it when the state's fields or their meaning change. A stored state of another layout is folded anew."""
UNFAMILIAR_DUTY = 1.5
"""Times the longest of training."""


class Awaited(Struct, frozen=True):
    """An inspection that was posted before its pass. Of a judgement, only the pass's number is left to take effect."""

    number: int
    reading: Measurement | None


class EdgeState(Struct, frozen=True):
    number: int = 0
    """The last pass that was recorded or inspected."""
    pass_: Pass | None = None
    """The last recorded one, as it came, without its indicators and loads."""
    moved_from: str | None = None
    watch: Watch = field(default_factory=Watch)
    load_names: tuple[str, ...] = ()
    """Of the loads that the last edge has passed on in `watch`."""
    only_passes: bool = True
    """The edge has had no other kind of event."""

    usage: Usage = field(default_factory=Usage)
    counted_at: int = -1
    """The last pass after which somebody set the count."""
    missed_passes: float = 0.0
    """What gaps have added since the last inspection or count."""
    unmodelled_passes: float = 0.0
    """What gaps and counts have added since the last pass. The models learn of it with the next."""
    doubt: Doubt | None = None
    is_whole: bool = True
    """All that the edge has cut is on record, so its end tells how long an edge lasts."""

    history: History | None = None
    memory: Mapping[str, np.ndarray] = field(default_factory=dict)
    track: Track | None = None
    life: LifeState | None = None

    readings: Readings = field(default_factory=Readings)
    judgement: Judgement | None = None
    """Of `worn` or `broken`, until a later inspection clears it."""
    awaited: tuple[Awaited, ...] = ()
    looked_at: int = -1
    """The last pass after which somebody saw the edge. Alarms up to it are acknowledged."""
    survived_share: float = 0.0
    """`life_used` when it was last seen to be sound."""
    seen_by_sensors_um: float = 0.0
    most_by_sensors_um: float = 0.0
    """What the sensors alone said at that inspection, and the most that they have said since."""

    trial: bool = False
    check_asked_at: int | None = None
    """The pass after which the trial asked for an inspection that has not come."""
    planned_at: int | None = None
    due_at: int | None = None
    """The passes from which `plan_change` and `change_now` hold."""

    @property
    def is_held(self) -> bool:
        return self.planned_at is not None or self.due_at is not None

    @property
    def passes_cut(self) -> int:
        """With those that counts and gaps have added."""
        return self.number + round(self.usage.extra.passes)

    @property
    def cut_s(self) -> float | None:
        """The expected length of a pass: the mean of the edge's last operation."""
        return self.usage.cut_s(self.usage.operation)


def outlook(model: Model, state: EdgeState) -> Outlook | None:
    estimator, cut_s = model.bundle.estimator, state.cut_s
    if not (estimator and state.track and state.pass_):
        return None
    next_cut = state.pass_.next_cut_s / cut_s if state.pass_.next_cut_s and cut_s else 1.0
    is_unfamiliar = (
        bool(unfamiliar(estimator.inputs.clock.settings, state.pass_.settings))
        or is_older_than_training(model, state)
        or (estimator.inputs.clock.in_seconds and state.pass_.tool_age_s is None)
    )
    return outlook_of(estimator, state.track, unfamiliar=is_unfamiliar, next_cut=next_cut)


def is_older_than_training(model: Model, state: EdgeState) -> bool:
    estimator, track = model.bundle.estimator, state.track
    return bool(estimator and track and track.sensed.duty > UNFAMILIAR_DUTY * estimator.inputs.curve.longest_duty)


def dump_state(state: EdgeState) -> bytes:
    return bytes([LAYOUT]) + _ENCODER.encode(state)


def load_state(data: bytes) -> EdgeState:
    """Raises `msgspec.DecodeError` for a state of another layout."""
    if data[:1] != bytes([LAYOUT]):
        raise DecodeError("The state has another layout.")
    return _DECODER.decode(data[1:])


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else (value.shape, np.asarray(value, "<f8").tobytes())


_ENCODER = msgpack.Encoder(enc_hook=_plain)
_DECODER = msgpack.Decoder(EdgeState, dec_hook=lambda _, kept: np.frombuffer(kept[1], "<f8").reshape(kept[0]))
