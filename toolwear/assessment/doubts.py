"""The reasons to distrust what is known of an edge. While one of them holds, no answer is `continue`."""

import math
from collections.abc import Iterator, Sequence

from toolwear.assessment.ages import PACE_FACTOR, Ages
from toolwear.assessment.bounds import readings_bound
from toolwear.assessment.fixed_life import counts_seconds
from toolwear.assessment.names import names_of
from toolwear.assessment.policy import policy_of
from toolwear.assessment.readings import is_run_in
from toolwear.assessment.reasons import Reason
from toolwear.assessment.signal_doubts import WAS_IT_CHANGED, signal_doubts
from toolwear.assessment.state import EdgeState, is_older_than_training
from toolwear.assessment.tracking import STRANGE_SHARE, Track
from toolwear.assessment.watch import training_range_of
from toolwear.features.extract import channel_of
from toolwear.models.clock import Clock
from toolwear.models.estimator import Estimator
from toolwear.models.health_index import HealthIndex
from toolwear.models.matrix import derived_from
from toolwear.models.member import Floats
from toolwear.models.model import Model
from toolwear.models.settings import unfamiliar
from toolwear.words import Basis

MOST_LOST = 0.2
MOST_LOST_TO_CLIPPING = 0.75
"""A high load clips a sensor for the rest of every life, and training has seen that. Other faults are news."""
DISAGREEING_FACTOR = 2.0
"""On sound edges the sensors alone seldom say twice the estimate."""
RISE_SINCE_INSPECTION = 1.25
"""After an inspection, `signals_disagree` waits until the wear by the sensors alone has risen by this factor."""
LOW_PACE_FACTOR = 1.5
"""Single cuts are often short. Their mean is rarely this much below a short one."""
OWN_CUTS_TO_JUDGE_BY = 3


def doubts_of(model: Model, state: EdgeState, basis: Basis | None) -> Iterator[Reason]:
    """A model's own doubts count only while it advises."""
    yield from _of_records(model, state, basis)
    yield from signal_doubts(model, state, basis)
    clock = _advising_clock(model, basis)
    yield from _of_age(model, state, clock)
    if clock and state.pass_:
        for name in unfamiliar(clock.settings, state.pass_.settings):
            value = state.pass_.settings[name]
            yield Reason("unfamiliar_settings", f"No training pass was cut with {name} like {value}.")
    if basis == "wear" and model.bundle.estimator and state.track:
        yield from _of_wear_model(model, model.bundle.estimator, state, state.track)
    lives = model.bundle.lives
    if basis == "lives" and policy_of(model).rule == "lives" and lives and lives.gauge and state.pass_:
        yield from _of_health_index(model, lives.gauge, state)


def _advising_clock(model: Model, basis: Basis | None) -> Clock | None:
    estimator, lives = model.bundle.estimator, model.bundle.lives
    if basis == "wear" and estimator:
        return estimator.inputs.clock
    return lives.clock if basis == "lives" and lives else None


def _of_records(model: Model, state: EdgeState, basis: Basis | None) -> Iterator[Reason]:
    if reading := state.readings.doubted:
        said = f"{reading.wear_um:g} µm after pass {reading.number}"
        if reading.posted_after is not None and reading.posted_after < reading.number:
            cause = f"was posted when the edge had only reached pass {reading.posted_after}"
        else:
            cause = "is far below what the edge has shown"
        yield Reason("reading_doubted", f"The reading of {said} {cause}. Confirm it, correct it, or measure again.")
    if state.doubt:
        yield Reason(state.doubt.code, state.doubt.message)
    if state.moved_from and state.pass_:
        moved = f"The tool was on {state.moved_from}, and is now on {state.pass_.machine}"
        yield Reason("machine_changed", f"{moved}. Two tools may share one name.")
    follows_readings = basis in ("wear", "lives") and state.track
    if not follows_readings and (last := state.readings.last) and is_run_in(last, model.process.limit_um):
        bound = readings_bound(model.process, state)
        if bound and not bound.passes_left and state.looked_at <= last.number:
            yield Reason("reading_due", "By its early readings the edge could be at the limit now. Measure it again.")


def _of_age(model: Model, state: EdgeState, clock: Clock | None) -> Iterator[Reason]:
    in_seconds = clock and clock.in_seconds
    if not (state.pass_ and (in_seconds or counts_seconds(model.process, state.usage))):
        return
    ages = state.watch.ages
    if state.pass_.tool_age_s is None:
        yield Reason("age_missing", "The advice counts age in seconds, and the pass has no tool_age_s or cut_s.")
    elif ages.doubt and ages.doubt.number > max(state.looked_at, state.counted_at):
        yield Reason("age_doubted", ages.doubt.message)
    elif clock and in_seconds and _has_low_pace(model, ages, clock):
        said = f"The age grows by {ages.cut_s:.3g} s a pass, and by {clock.age_a_pass:.3g} s in training"
        yield Reason("age_doubted", f"{said}. It must count all the cutting, also what was not recorded.")


def _has_low_pace(model: Model, ages: Ages, clock: Clock) -> bool:
    """Whether the edge's mean cut is far below training's, though each cut alone could be right."""
    usual_cut_s = training_range_of(model).cut_s
    if not (usual_cut_s and ages.cut_s and ages.number >= OWN_CUTS_TO_JUDGE_BY):
        return False
    return ages.cut_s < min(usual_cut_s[0] / LOW_PACE_FACTOR, clock.age_a_pass / PACE_FACTOR)


def _of_wear_model(model: Model, estimator: Estimator, state: EdgeState, track: Track) -> Iterator[Reason]:
    if is_older_than_training(model, state):
        yield Reason("unfamiliar_age", "The edge has cut over half as long again as any training tool.")
    if not _reads_sensors(estimator):
        return
    if track.leap_um is not None:
        leap = f"This pass alone suggests {track.leap_um:.0f} µm"
        yield Reason("step", f"{leap}. That counts if the next pass bears it out. The edge may be chipped.")
    if track.sunk_passes and state.number - track.sunk_passes >= state.looked_at:
        yield Reason("change_suspected", f"The signals show far less wear than they did. {WAS_IT_CHANGED}")
    most_um = max(
        model.process.limit_um, RISE_SINCE_INSPECTION * state.seen_by_sensors_um, DISAGREEING_FACTOR * track.wear_um
    )
    # Seconds can be too few by a steady factor, which no check of the age shows. A count of passes can't.
    if estimator.inputs.clock.in_seconds and state.most_by_sensors_um > most_um:
        said = "The signals have risen as on an edge past the limit, though its age says that it is not"
        yield Reason("signals_disagree", f"{said}. Check the age, and look at the edge.")
    followed = estimator.inputs.followed
    yield from _of_loss(model, state, track.sensed.lost, followed.names, followed.relevance)
    if track.sensed.strange > STRANGE_SHARE:
        yield Reason("unfamiliar_signals", "The signals are far outside those of every training pass.")


def _of_health_index(model: Model, health_index: HealthIndex, state: EdgeState) -> Iterator[Reason]:
    """`signal_lost` if the health index lacks too many features. A load of 0 would read as an edge with no wear."""
    risen = zip(names_of(model).loads, state.watch.loads.risen, strict=False)  # The teeth come last, with no rise.
    unsound = [*state.watch.faults, *(channel_of(name) for name, rise in risen if math.isnan(rise))]
    lost = float(health_index.weights[derived_from(model.process, unsound, health_index.names)].sum())
    yield from _of_loss(model, state, lost, health_index.names, health_index.weights)


def _of_loss(model: Model, state: EdgeState, lost: float, names: Sequence[str], weights: Floats) -> Iterator[Reason]:
    """`lost` is the share of these features' weight that the pass lacks."""
    if lost <= MOST_LOST:
        return
    clipped = [channel for channel, fault in state.watch.faults.items() if fault == "clipped"]
    at_rail = float(weights[derived_from(model.process, clipped, names)].sum())
    if lost - at_rail > MOST_LOST or lost > MOST_LOST_TO_CLIPPING:
        yield Reason("signal_lost", f"{lost:.0%} of what the model reads from the sensors is missing or bad.")


def _reads_sensors(estimator: Estimator) -> bool:
    return any(
        weight > 0 and any(column.startswith(("level:", "rise:", "raw:")) for column in estimator.members[name].columns)
        for name, weight in estimator.calibration.weights.items()
    )
