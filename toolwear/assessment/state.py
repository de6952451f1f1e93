"""An edge's state, and the two pure steps that change it: a pass and a measurement."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np

from toolwear.assessment.outlook import Outlook, outlook_of
from toolwear.assessment.steps import Watch, watched, watched_names
from toolwear.assessment.tracking import Sensed, Track, coasted, corrected, followed
from toolwear.events import Measurement
from toolwear.models.inputs import History
from toolwear.models.member import Floats
from toolwear.models.model import Model
from toolwear.models.settings import unfamiliar
from toolwear.passes import Pass


@dataclass(frozen=True)
class EdgeState:
    number: int = 0
    """The last pass that was recorded or measured."""
    pass_: Pass | None = None
    faults: Mapping[str, str] = field(default_factory=dict)
    moved_from: str | None = None
    watch: Watch = field(default_factory=Watch)
    history: History | None = None
    memory: Mapping[str, np.ndarray] = field(default_factory=dict)
    track: Track | None = None
    measurement: Measurement | None = None
    condemned_at: int | None = None
    """The pass from which `change_now` holds."""
    broken_at: int | None = None


def stepped(
    model: Model, state: EdgeState, pass_: Pass, faults: Mapping[str, str], values: Floats, sensed: Sensed | None
) -> EdgeState:
    watch = watched(watched_names(model), state.watch, pass_.settings, values)
    track, estimator = state.track, model.bundle.estimator
    if estimator and sensed:
        curve, calibration = estimator.inputs.curve, estimator.calibration
        if state.pass_ is None:
            track = followed(curve, calibration, None, sensed, pass_.number)
            track = _after_early_measurement(model, state, track, pass_.number)
        else:
            track = followed(curve, calibration, track, sensed, max(pass_.number - state.number, 1))
    machine = state.pass_.machine if state.pass_ else None
    state = replace(
        state,
        number=pass_.number,
        pass_=replace(pass_, indicators={}),
        faults=faults,
        moved_from=machine if pass_.machine not in (None, machine) else None,
        watch=watch,
        track=track,
        broken_at=state.broken_at or (pass_.number if watch.broken else None),
    )
    return _judged(model, state)


def measured(model: Model, state: EdgeState, measurement: Measurement) -> EdgeState:
    """Somebody has looked at the edge, so what was held against it is judged anew."""
    track, estimator = state.track, model.bundle.estimator
    if estimator and track:
        track = coasted(estimator.inputs.curve, estimator.calibration, track, max(measurement.number - state.number, 0))
        track = corrected(estimator.calibration, track, measurement.wear_um)
    cleared = replace(
        state,
        number=max(state.number, measurement.number),
        moved_from=None,
        watch=replace(state.watch, steps={}, broken=False),
        track=track,
        measurement=measurement,
        condemned_at=measurement.number if measurement.wear_um > model.process.limit_um else None,
        broken_at=None,
    )
    return _judged(model, cleared)


def outlook(model: Model, state: EdgeState) -> Outlook | None:
    estimator = model.bundle.estimator
    if not (estimator and state.track):
        return None
    return outlook_of(estimator, state.track, unfamiliar=bool(novelty(model, state)))


def novelty(model: Model, state: EdgeState) -> list[tuple[str, str]]:
    """A code and a message for each way in which the edge's age or settings are beyond what the model knows."""
    estimator, pass_ = model.bundle.estimator, state.pass_
    if not (estimator and pass_ and state.track):
        return []
    found = [
        ("unfamiliar_settings", f"No training pass was cut with {name} like {pass_.settings[name]}.")
        for name in unfamiliar(estimator.inputs.clock.settings, pass_.settings)
    ]
    if estimator.inputs.clock.in_seconds and pass_.tool_age_s is None:
        found.append(("age_missing", "The model counts age in seconds, and the pass has no tool_age_s."))
    if state.track.sensed.duty > 1.5 * estimator.inputs.curve.longest_duty:
        found.append(("unfamiliar_age", "The edge has cut over half as long again as any training tool."))
    return found


def at_risk(model: Model, ahead: Outlook, passes: int) -> bool:
    """Whether the chance of being past the limit after so many more passes is above the process's risk."""
    return ahead.quantile_um(min(max(1 - model.process.risk, 1e-6), 1 - 1e-6), passes) > model.process.limit_um


def dump_state(state: EdgeState) -> bytes:
    return _ENCODER.encode(state)


def load_state(data: bytes) -> EdgeState:
    return _DECODER.decode(data)


def _judged(model: Model, state: EdgeState) -> EdgeState:
    if state.condemned_at is None and (ahead := outlook(model, state)):
        due = at_risk(model, ahead, model.process.horizon_passes)
        return replace(state, condemned_at=state.number) if due else state
    return state


def _after_early_measurement(model: Model, state: EdgeState, track: Track, number: int) -> Track:
    """Apply a measurement from before the edge's first recorded pass, such as its starting wear."""
    estimator = model.bundle.estimator
    if not (estimator and state.measurement):
        return track
    curve, calibration, sensed = estimator.inputs.curve, estimator.calibration, track.sensed
    then = replace(sensed, duty=sensed.duty * state.measurement.number / number)
    then_um = max(track.model_um - float(curve.wear_um(sensed.duty) - curve.wear_um(then.duty)), 0.0)
    earlier = replace(track, sensed=then, smooth_um=then_um, model_um=then_um)
    return followed(curve, calibration, corrected(calibration, earlier, state.measurement.wear_um), sensed, 1)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else (value.shape, np.asarray(value, "<f8").tobytes())


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_plain)
_DECODER = msgspec.msgpack.Decoder(EdgeState, dec_hook=lambda _, kept: np.frombuffer(kept[1], "<f8").reshape(kept[0]))
