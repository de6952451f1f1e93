"""The pure steps that change an edge's state, one for each kind of event."""

import dataclasses

from msgspec.structs import replace

from toolwear.assessment import fixed_life, load_limits, readings, tracking
from toolwear.assessment.advice import advise
from toolwear.assessment.bounds import basis_of, bounds_of, change_in_passes, notice_passes, passes_to_check
from toolwear.assessment.lives import LifeState, survived
from toolwear.assessment.outlook import LOW
from toolwear.assessment.state import Awaited, EdgeState, outlook
from toolwear.assessment.tracking import Sensed, Track
from toolwear.assessment.usage import Usage
from toolwear.assessment.watch import Watch
from toolwear.events import Count, Doubt, Event, Gap, Inspection, Judgement, Measurement, Move, Trial
from toolwear.history.outcome import clears
from toolwear.models.estimator import Estimator
from toolwear.models.model import Model
from toolwear.passes import Pass
from toolwear.words import is_calmer

MOST_PASSES_AHEAD = 5
"""A reading may overtake a few passes that wait in a queue. Beyond that, its number is more likely mistyped."""


def after_pass(
    model: Model,
    state: EdgeState,
    pass_: Pass,
    watch: Watch,
    usage: Usage,
    sensed: Sensed | None,
    life: LifeState | None,
) -> EdgeState:
    """`sensed` is what the wear model makes of the pass, and `life` is what the model of lives does."""
    track, machine = state.track, state.pass_.machine if state.pass_ else None
    if (estimator := model.bundle.estimator) and sensed:
        # An odd pass counts as an ordinary one would have, and not as one whose sensors were lost.
        track = _tracked(estimator, state, replace(sensed, lost=0.0) if watch.odd else sensed, pass_.number)
    moved = replace(
        state,
        number=pass_.number,
        pass_=pass_.replace(indicators={}, loads={}, machine=pass_.machine or machine),
        moved_from=machine if pass_.machine not in (None, machine) else None,
        doubt=None if state.doubt and state.doubt.code == "edge_doubted" else state.doubt,
        watch=replace(watch, limits=load_limits.after_pass(state.watch.limits, pass_)),
        usage=usage,
        unmodelled_passes=0.0,
        track=track,
        life=life,
        most_by_sensors_um=max(state.most_by_sensors_um, sensed.by_sensors_um if sensed else 0.0),
    )
    if (count := state.usage.count) and not fixed_life.can_convert(model.process, usage, count):
        moved = _with_unusable_count(moved, count)
    return _with_holds(model, moved)


def after_other(model: Model, state: EdgeState, event: Event) -> EdgeState:
    """After any event but a pass."""
    state = replace(state, only_passes=False)
    match event:
        case Judgement() | Measurement() if event.number > state.number and event.posted_after is not None:
            return _awaiting(model, state, event)
        case Judgement() | Measurement():
            return _after_inspection(model, _overtaken(state), event)
        case Gap():
            return _after_gap(model, _overtaken(state), event)
        case Count():
            return _after_count(model, state, event)
        case Doubt():
            return replace(_overtaken(state), doubt=event, is_whole=state.is_whole and event.code == "edge_doubted")
        case Move():
            return replace(state, pass_=state.pass_ and state.pass_.replace(machine=None), moved_from=None)
        case Trial():
            return with_new_holds(model, replace(state, trial=event.on))
    raise TypeError(event)


def before_pass(model: Model, state: EdgeState, number: int) -> EdgeState:
    """With the awaited inspections that lie before this pass. The pass overtakes the others."""
    return _overtaken(as_of_now(model, state, before=number))


def as_of_now(model: Model, state: EdgeState, *, before: int | None = None) -> EdgeState:
    """With the awaited inspections whose pass has come, or is shown to have been cut because nothing came since."""
    waiting = []
    for each in state.awaited:
        is_overtaken = each.reading and each.reading.overtaken
        if each.number >= before if before else is_overtaken and each.number > state.number:
            waiting.append(each)
        elif each.reading:
            state = _after_inspection(model, state, each.reading)
        else:
            state = _with_holds(model, _moved_to(model, state, each.number))
    return replace(state, awaited=tuple(waiting)) if state.awaited else state


def with_new_holds(model: Model, state: EdgeState) -> EdgeState:
    """From the edge as it stands, without the advice that earlier passes had called for."""
    return _with_holds(model, replace(state, planned_at=None, due_at=None, check_asked_at=None))


def _awaiting(model: Model, state: EdgeState, event: Inspection) -> EdgeState:
    """A judgement counts from when it was posted. A reading is set against the estimate, so it waits for its pass."""
    if isinstance(event, Judgement):
        state = _after_inspection(model, _overtaken(state), dataclasses.replace(event, number=state.number))
        if event.overtaken:
            return state
    new = Awaited(event.number, event if isinstance(event, Measurement) else None)
    return replace(state, awaited=tuple(sorted([*state.awaited, new], key=lambda each: each.number)))


def _overtaken(state: EdgeState) -> EdgeState:
    """Marks the awaited readings as overtaken by a later event, since their pass numbers may be mistyped."""
    if not state.awaited:
        return state
    waiting = [dataclasses.replace(each.reading, overtaken=True) for each in state.awaited if each.reading]
    return replace(state, awaited=tuple(Awaited(each.number, each) for each in waiting))


def _after_inspection(model: Model, state: EdgeState, event: Inspection) -> EdgeState:
    """Applies a judgement or a reading. One that was overtaken counts only if it makes the advice no less urgent."""
    moved = _moved_to(model, state, event.number)
    if isinstance(event, Judgement):
        judged = _after_judgement(model, moved, event)
        return state if event.overtaken and _is_calmer(model, judged, than=state) else judged
    read = _after_reading(model, moved, event)
    if read is None or (event.overtaken and _is_calmer(model, read, than=state)):
        return replace(state, readings=readings.doubting(state.readings, event))
    return read


def _after_judgement(model: Model, state: EdgeState, judgement: Judgement) -> EdgeState:
    if judgement.judged == "good":
        watch = replace(state.watch, limits=load_limits.after_good(state.watch.limits))
        return _inspected(model, replace(state, judgement=None, watch=watch), is_sound=True)
    return state if state.judgement and state.judgement.judged == "broken" else replace(state, judgement=judgement)


def _after_reading(model: Model, state: EdgeState, reading: Measurement) -> EdgeState | None:
    """None if it is not believed."""
    limit_um, wear, wear_um = model.process.limit_um, outlook(model, state), reading.wear_um
    is_long_ahead = reading.overtaken and reading.number - (reading.posted_after or 0) > MOST_PASSES_AHEAD
    if wear and is_long_ahead and wear_um < wear.wear_um:
        return None
    is_low = wear and wear_um < wear.quantile_um(LOW) and readings.is_far_below(wear_um, wear.wear_um, limit_um)
    read = readings.after_reading(state.readings, reading, limit_um, is_far_below_estimate=bool(is_low))
    if read.doubted:
        return None
    track, judgement = state.track, state.judgement
    if (estimator := model.bundle.estimator) and track:
        track = tracking.after_reading(estimator.calibration, track, wear_um)
    if judgement and clears(reading, judgement, limit_um):
        judgement = None
    state = replace(state, readings=read, track=track, judgement=judgement)
    return _inspected(model, state, is_sound=wear_um <= limit_um)


def _is_calmer(model: Model, state: EdgeState, *, than: EdgeState) -> bool:
    now, then = (advise(model, each, outlook(model, each)).action for each in (state, than))
    return is_calmer(now, than=then)


def _after_gap(model: Model, state: EdgeState, gap: Gap) -> EdgeState:
    """The most that may have been cut is added to the age. If that alone would end the edge, it says nothing."""
    usage = fixed_life.with_gap(model.process, state.usage, gap.missed_s) if gap.missed_s is not None else None
    if usage:
        passes = usage.extra.passes - state.usage.extra.passes
        missed = {"missed_passes": state.missed_passes + passes, "unmodelled_passes": state.unmodelled_passes + passes}
        aged = _with_holds(model, replace(state, usage=usage, **missed))
        if aged.due_at == state.due_at:
            return aged
    if gap.missed_s:
        cause = f"Nothing was heard from the machine for {gap.missed_s:.0f} s after pass {gap.number}"
    else:
        cause = f"The tool was not watched all the time before pass {gap.number + 1}"
    message = f"{cause}, so the edge may have cut more than was counted. Set its count, or inspect it."
    return replace(state, doubt=Doubt(gap.number, "passes_missing", message), is_whole=False)


def _after_count(model: Model, state: EdgeState, count: Count) -> EdgeState:
    """The life is still a whole one if the count is what is on record, give or take a pass."""
    if state.usage.number and not fixed_life.can_convert(model.process, state.usage, count):
        return _with_unusable_count(state, count)
    usage = fixed_life.with_count(model.process, state.usage, count)
    is_whole = abs(usage.extra.passes) < 1 and not (usage.count and (count.cut_s or count.life_used))
    unmodelled = state.unmodelled_passes + usage.extra.passes - state.usage.extra.passes
    counted = replace(state, usage=usage, unmodelled_passes=unmodelled, counted_at=state.number, is_whole=is_whole)
    return with_new_holds(model, replace(counted, doubt=None, missed_passes=0.0))


def _with_unusable_count(state: EdgeState, count: Count) -> EdgeState:
    unit, lack = ("in seconds", "the passes have no cut_s") if count.cut_s else ("as a share", "no fixed life applies")
    message = f"The edge's count was set {unit}, but {lack}. Set it in passes, or inspect the edge."
    return replace(state, doubt=Doubt(count.number, "count_doubted", message), is_whole=False)


def _moved_to(model: Model, state: EdgeState, number: int) -> EdgeState:
    """An inspection after a pass that was not recorded shows that the pass was cut."""
    if number <= state.number:
        return state
    track, estimator = state.track, model.bundle.estimator
    if estimator and track:
        track = tracking.after_unrecorded(estimator.inputs.curve, estimator.calibration, track, number - state.number)
    return replace(state, number=number, track=track)


def _inspected(model: Model, state: EdgeState, *, is_sound: bool) -> EdgeState:
    """Somebody has seen the edge, so what was held against it is judged anew."""
    if is_sound:
        lives, used = model.bundle.lives, fixed_life.life_used(model.process, state.usage, state.number)
        life = survived(lives, state.life) if lives and state.life else state.life
        state = replace(state, life=life, survived_share=used or 0.0)
    by_sensors_um = state.track.sensed.by_sensors_um if state.track else 0.0
    state = replace(state, looked_at=state.number, seen_by_sensors_um=by_sensors_um, most_by_sensors_um=0.0)
    return with_new_holds(model, replace(state, moved_from=None, doubt=None, missed_passes=0.0))


def _with_holds(model: Model, state: EdgeState) -> EdgeState:
    """Latches `plan_change` and `change_now`. Only an inspection or a count clears them, never a better pass."""
    if state.due_at is not None:
        return state
    if state.trial and state.check_asked_at is None and passes_to_check(model, state) == 0:
        state = replace(state, check_asked_at=state.number)
    process = model.process
    change_in = _change_in(model, state, _longest_notice(model, state) if state.planned_at is None else 0)
    if change_in == 0:
        return replace(state, due_at=state.number)
    if state.planned_at is None and change_in and change_in <= notice_passes(process, state.passes_cut, change_in):
        return replace(state, planned_at=state.number)
    return state


def _longest_notice(model: Model, state: EdgeState) -> int:
    """The longest notice that `plan_change` can give now, in passes. It never exceeds the passes cut so far."""
    return notice_passes(model.process, state.passes_cut, state.passes_cut)


def _change_in(model: Model, state: EdgeState, most: int) -> int | None:
    """The passes until the change. Exact up to `most`; beyond that it may be too high, or None."""
    basis, within = basis_of(model, state), most + model.process.horizon_passes - 1
    bounds = bounds_of(model, state, None if basis == "fixed_life" else outlook(model, state), basis, within)
    return change_in_passes(model.process, bounds[0]) if bounds else None


def _tracked(estimator: Estimator, state: EdgeState, sensed: Sensed, number: int) -> Track:
    curve, calibration = estimator.inputs.curve, estimator.calibration
    if state.track:
        return tracking.after_pass(curve, calibration, state.track, sensed, max(number - state.number, 1))
    track = tracking.after_pass(curve, calibration, None, sensed, number)
    if not (reading := state.readings.last):
        return track
    # A reading from before the first recorded pass, such as the starting wear, is set against the model as it was then.
    then = replace(sensed, duty=sensed.duty * reading.number / number)
    then_um = max(track.model_um - tracking.added_um(curve, then.duty, sensed), 0.0)
    earlier = replace(track, sensed=then, smooth_um=then_um, model_um=then_um, leap_um=None)
    earlier = tracking.after_reading(calibration, earlier, reading.wear_um)
    return tracking.after_pass(curve, calibration, earlier, sensed, 1)
