"""The pure steps that change an edge's state: a pass, a gap, a judgement and a reading."""

import dataclasses

from msgspec.structs import replace

from toolwear.assessment import load_limits, tracking
from toolwear.assessment.advice import advise
from toolwear.assessment.bounds import bounds_of, change_in_passes, notice_passes
from toolwear.assessment.lives import LifeState, survived
from toolwear.assessment.outlook import LOW
from toolwear.assessment.policy import policy_of
from toolwear.assessment.readings import KEPT_READINGS, agrees, contradicts, is_far_below
from toolwear.assessment.state import EdgeState, outlook
from toolwear.assessment.tracking import Sensed, Track
from toolwear.assessment.watch import Watch
from toolwear.events import Gap, Judgement, Measurement
from toolwear.models.estimator import Estimator
from toolwear.models.model import Model
from toolwear.passes import Pass
from toolwear.words import is_calmer

MOST_PASSES_AHEAD = 5
"""A reading may overtake a few passes that wait in a queue. Beyond that, its number is more likely mistyped."""
FAR_NOTICES = 2
"""The time to the change wavers from pass to pass, but by less than this factor."""


def after_pass(
    model: Model, state: EdgeState, pass_: Pass, watch: Watch, sensed: Sensed | None, life: LifeState | None
) -> EdgeState:
    """`sensed` is what the wear model makes of the pass, and `life` is what the model of lives does."""
    track, machine = state.track, state.pass_.machine if state.pass_ else None
    if (estimator := model.bundle.estimator) and sensed:
        # An odd pass counts as an ordinary one would have, and not as one whose sensors were lost.
        track = _tracked(estimator, state, replace(sensed, lost=0.0) if watch.odd else sensed, pass_.number)
    moved = replace(
        state,
        number=pass_.number,
        pass_=dataclasses.replace(pass_, indicators={}, loads={}, machine=pass_.machine or machine),
        moved_from=machine if pass_.machine not in (None, machine) else None,
        watch=replace(watch, limits=load_limits.after_pass(state.watch.limits, pass_)),
        track=track,
        life=life,
        most_by_sensors_um=max(state.most_by_sensors_um, sensed.by_sensors_um if sensed else 0.0),
    )
    return _with_holds(model, moved)


def after_gap(state: EdgeState, gap: Gap) -> EdgeState:
    return replace(state, gap=gap)


def after_judgement(model: Model, state: EdgeState, judgement: Judgement) -> EdgeState:
    judged = replace(_moved_to(model, state, judgement.number), judgement=judgement)
    if judgement.judged != "good":
        return judged
    taught_anew = replace(judged.watch, limits=load_limits.after_good(judged.watch.limits))
    judged = _seen(model, replace(judged, watch=taught_anew), within_life=True)
    return state if _calms_too_early(model, state, judged, judgement) else judged


def after_reading(model: Model, state: EdgeState, reading: Measurement) -> EdgeState:
    read = _moved_to(model, state, reading.number)
    if _is_doubted(model, read, reading):
        return replace(state, doubted=reading)
    if (estimator := model.bundle.estimator) and read.track:
        read = replace(read, track=tracking.after_reading(estimator.calibration, read.track, reading.wear_um))
    # The microscope outweighs an earlier look. It says nothing of a breakage, which is not on the flank.
    if read.judgement and read.judgement.judged == "worn" and read.judgement.number < reading.number:
        read = replace(read, judgement=None)
    read = replace(read, readings=(*read.readings, reading)[-KEPT_READINGS:], doubted=None)
    read = _seen(model, read, within_life=reading.wear_um <= model.process.limit_um)
    return replace(state, doubted=reading) if _calms_too_early(model, state, read, reading) else read


def holds_under_new_rules(model: Model, state: EdgeState) -> bool:
    """Whether a state that the same bundle gave under other rules can be kept, which spares folding the edge anew.

    The rules enter a state only through its readings and its held advice. An edge that is far from its change even
    under the new rules was no nearer to it earlier.
    """
    was_held = state.planned_at is not None or state.due_at is not None
    if was_held or state.readings or state.doubted or model.process.rise_limit_percent:
        return False
    change_in = _change_in(model, state, FAR_NOTICES * (_longest_notice(model, state) + 1))
    return change_in is None or change_in > FAR_NOTICES * (notice_passes(model.process, state.number, change_in) + 1)


def under_new_rules(model: Model, state: EdgeState) -> EdgeState:
    """At once, from the edge as it stands. Only a new fold finds what the rules would have held from earlier passes."""
    return _with_holds(model, replace(state, planned_at=None, due_at=None))


def _is_doubted(model: Model, state: EdgeState, reading: Measurement) -> bool:
    """Whether it lies far below the edge's last reading, or both far below the estimate and outside its interval.

    One that was posted long before its pass is doubted as soon as it is lower, until it is posted again.
    """
    limit_um, wear = model.process.limit_um, outlook(model, state)
    if wear and _passes_since(state, reading) > MOST_PASSES_AHEAD and reading.wear_um < wear.wear_um:
        return True
    if reading.confirmed:
        return False
    doubted = bool(state.readings) and contradicts(reading.wear_um, state.readings[-1].wear_um, limit_um)
    if wear and reading.wear_um < wear.quantile_um(LOW):
        doubted = doubted or is_far_below(reading.wear_um, wear.wear_um, limit_um)
    return doubted and not (state.doubted and agrees(state.doubted, reading))


def _calms_too_early(model: Model, before: EdgeState, after: EdgeState, look: Judgement | Measurement) -> bool:
    """Whether a look would calm the advice on what came only after it was posted: its number may be wrong."""
    if not (_passes_since(before, look) or _may_precede(before, look)):
        return False
    then, now = (advise(model, each, outlook(model, each)).action for each in (before, after))
    return is_calmer(now, than=then)


def _may_precede(state: EdgeState, look: Judgement | Measurement) -> bool:
    """Whether a look may be older than the edge's bad judgement, though it names a later pass.

    It may if that pass had not come when the look was posted, or has been voided since.
    """
    judgement = state.judgement
    if not judgement or judgement.judged == "good" or look.posted_after is None or judgement.posted_after is None:
        return False
    recorded = min(look.posted_after, state.pass_.number if state.pass_ else 0)
    return recorded < look.number and recorded <= judgement.posted_after


def _passes_since(state: EdgeState, look: Judgement | Measurement) -> int:
    """How far the edge has cut since the look was posted, within the passes that it claims to follow."""
    if look.posted_after is None or state.pass_ is None:
        return 0
    return max(state.pass_.number - look.posted_after, 0)


def _moved_to(model: Model, state: EdgeState, number: int) -> EdgeState:
    """A look after a pass that was not recorded shows that the pass was cut."""
    if number <= state.number:
        return state
    track, estimator = state.track, model.bundle.estimator
    if estimator and track:
        track = tracking.after_unrecorded(estimator.inputs.curve, estimator.calibration, track, number - state.number)
    return replace(state, number=number, track=track)


def _seen(model: Model, state: EdgeState, *, within_life: bool) -> EdgeState:
    """Somebody has looked at the edge, so what was held against it is judged anew."""
    life, lives = state.life, model.bundle.lives
    if lives and life and within_life:
        life = survived(lives, life)
    by_sensors_um = state.track.sensed.by_sensors_um if state.track else 0.0
    seen = replace(state, life=life, looked_at=state.number, seen_by_sensors_um=by_sensors_um, most_by_sensors_um=0.0)
    return _with_holds(model, replace(seen, moved_from=None, gap=None, planned_at=None, due_at=None))


def _with_holds(model: Model, state: EdgeState) -> EdgeState:
    """Advice doesn't fall back because one pass looks a little better: only a look at the edge takes it back."""
    if state.due_at is not None:
        return state
    process = model.process
    change_in = _change_in(model, state, _longest_notice(model, state) if state.planned_at is None else 0)
    if change_in == 0:
        return replace(state, due_at=state.number)
    if state.planned_at is None and change_in and change_in <= notice_passes(process, state.number, change_in):
        return replace(state, planned_at=state.number)
    return state


def _longest_notice(model: Model, state: EdgeState) -> int:
    """No change that is farther off than the edge has come is ever within its notice."""
    return notice_passes(model.process, state.number, state.number)


def _change_in(model: Model, state: EdgeState, most: int) -> int | None:
    """Exact up to `most` passes. Beyond that it may be too high, or None."""
    basis, within = policy_of(model).basis, most + model.process.horizon_passes - 1
    bounds = bounds_of(model, state, None if basis == "fixed_life" else outlook(model, state), basis, within)
    return change_in_passes(model.process, bounds[0]) if bounds else None


def _tracked(estimator: Estimator, state: EdgeState, sensed: Sensed, number: int) -> Track:
    curve, calibration = estimator.inputs.curve, estimator.calibration
    if state.track:
        return tracking.after_pass(curve, calibration, state.track, sensed, max(number - state.number, 1))
    track = tracking.after_pass(curve, calibration, None, sensed, number)
    if not state.readings:
        return track
    # A reading from before the first recorded pass, such as the starting wear, is set against the model as it was then.
    reading = state.readings[-1]
    then = replace(sensed, duty=sensed.duty * reading.number / number)
    then_um = max(track.model_um - tracking.added_um(curve, then.duty, sensed), 0.0)
    earlier = replace(track, sensed=then, smooth_um=then_um, model_um=then_um, leap_um=None)
    earlier = tracking.after_reading(calibration, earlier, reading.wear_um)
    return tracking.after_pass(curve, calibration, earlier, sensed, 1)
