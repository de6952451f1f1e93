"""The action, the time to the change, and every reason that applies, in plain words.

`continue` needs grounds: a basis that advises, room before every bound, and no doubt.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from toolwear.assessment.bounds import Bound, basis_of, bounds_of, change_in_passes, notice_passes
from toolwear.assessment.doubts import doubts_of
from toolwear.assessment.fixed_life import without_life
from toolwear.assessment.outlook import LOW, MEDIAN, Outlook
from toolwear.assessment.policy import policy_of
from toolwear.assessment.reasons import REASONS, Reason
from toolwear.assessment.state import EdgeState
from toolwear.assessment.trials import CAP
from toolwear.assessment.watch import lasting_rise
from toolwear.models.model import Model
from toolwear.process import Process
from toolwear.text.names import counted, listing
from toolwear.words import Action, Basis

LEAST_UNKNOWN = 0.25
"""While an earlier reading leaves less of the model's variance than this, another would add little."""


@dataclass(frozen=True)
class Advice:
    action: Action
    reasons: tuple[Reason, ...]
    """Most urgent first."""
    basis: Basis | None
    change_in_passes: int | None
    change_in_s: float | None
    bounds: Sequence[Bound]
    """The nearest first."""


def advise(model: Model, state: EdgeState, wear: Outlook | None) -> Advice:
    process, basis = model.process, basis_of(model, state)
    bounds = bounds_of(model, state, wear, basis)
    nearest = bounds[0] if bounds else None
    found = [*_verdicts(model, state, wear, basis), *doubts_of(model, state, basis)]
    if not any(reason.code == "limit_passed" for reason in found):
        found += _timing(model, state, wear, nearest)
    found += _remarks(model, state, wear, basis, nearest)
    found.sort(key=lambda reason: reason.rank)
    action = REASONS[found[0].code] if found else "continue"

    if nearest and nearest.code == "readings_reach_limit":
        basis = "wear"
    if action == "change_now":
        return Advice(action, tuple(found), basis, 0, seconds_of(state, 0), bounds)
    if action == "no_advice":
        return Advice(action, tuple(found), None, None, None, bounds)
    passes = change_in_passes(process, nearest) if nearest else None
    left_s = seconds_of(state, passes)
    if nearest and nearest.left_s is not None and state.cut_s:
        left_s = round(nearest.left_s - (process.horizon_passes - 1) * state.cut_s, 1)
    return Advice(action, tuple(found), basis, passes, left_s, bounds)


def shadow_advice(model: Model, state: EdgeState, wear: Outlook | None) -> Advice | None:
    """What the model would say of the edge's life, while the fixed life advises in its place."""
    process, policy = model.process, policy_of(model)
    if not (policy.basis == "fixed_life" and policy.learned and state.pass_):
        return None
    bounds = bounds_of(model, state, wear, policy.learned)
    if not bounds:
        return None
    passes = change_in_passes(process, bounds[0])
    action: Action = "plan_change" if passes <= notice_passes(process, state.passes_cut, passes) else "continue"
    return Advice(action if passes else "change_now", (), policy.learned, passes, seconds_of(state, passes), bounds)


def seconds_of(state: EdgeState, passes: int | None) -> float | None:
    """The seconds of cutting in so many more passes. None where the edge has no age in seconds."""
    cut_s = state.cut_s
    if passes is None or not (cut_s and state.pass_):
        return None
    return round((state.pass_.next_cut_s or cut_s) + (passes - 1) * cut_s, 1) if passes else 0.0


def _verdicts(model: Model, state: EdgeState, wear: Outlook | None, basis: Basis | None) -> Iterator[Reason]:
    """What says outright that the edge is used up, or that nothing can be said."""
    limit_um, judgement = model.process.limit_um, state.judgement
    measured = [state.readings.last, *(each.reading for each in state.awaited)]
    if reading := next((each for each in measured if each and each.wear_um > limit_um), None):
        said = f"{reading.wear_um:g} µm was measured after pass {reading.number}"
        yield Reason("limit_passed", f"{said}, past {limit_um:g} µm.")
    elif wear and wear.quantile_um(MEDIAN) > limit_um:
        said = f"The wear is estimated at {wear.wear_um:.0f} µm, past {limit_um:g} µm"
        if basis != "fixed_life":
            yield Reason("limit_passed", f"{said}.")
        elif wear.quantile_um(LOW) > limit_um and not model.process.shadow and state.looked_at < state.number:
            yield Reason("model_objects", f"{said}, with its whole interval. The fixed life may be too long.")
        else:
            yield Reason("model_disagrees", f"{said}, by a model that doesn't advise.")
    if judgement:
        said = f"The edge was judged {judgement.judged} after pass {judgement.number}"
        yield Reason(f"judged_{judgement.judged}", f"{said}.")
    if basis is None:
        yield Reason("no_model", "The tool has no life yet. Give it one on its page, or in the tool list.")
    elif basis == "fixed_life" and (lacking := without_life(model.process, state.usage)):
        names = listing(name or "passes with no operation" for name in lacking)
        yield Reason("life_missing", f"No life is given for {names}. Give the process a life, or give one to each.")
    elif state.pass_ is None and basis != "fixed_life":
        yield Reason("no_passes", "No pass of this edge has been recorded yet.")


def _timing(model: Model, state: EdgeState, wear: Outlook | None, nearest: Bound | None) -> Iterator[Reason]:
    """That a change is due or near: by the nearest bound, or since an earlier pass."""
    process = model.process
    passes = change_in_passes(process, nearest) if nearest else None
    if nearest and passes == 0:
        yield Reason(nearest.code, _reached(model, state, wear, nearest))
    elif state.due_at is not None:
        said = f"A change was called for after pass {state.due_at}"
        yield Reason("change_pending", f"{said}. Only a reading or a judgement clears it.")
    elif state.check_asked_at is not None:
        yield Reason("trial_check", "The edge is on trial. Inspect it before its next pass: is it good, or worn?")
    elif state.planned_at is not None and passes and nearest and nearest.code == "trial_unanswered":
        yield Reason("limit_near", f"The edge is on trial: leave it in. Inspect it in {counted(passes - 1, 'pass')}.")
    elif state.planned_at is not None:
        when = "soon" if passes is None else "after the next pass" if passes == 1 else f"in about {passes} passes"
        yield Reason("limit_near", f"The change is due {when}.")
        # Without what gaps have added, the change would not be near yet.
        if passes and passes + int(state.missed_passes) > max(notice_passes(process, state.passes_cut, passes), passes):
            said = f"Up to {state.missed_passes:.0f} passes went uncounted while nothing was heard from the machine"
            yield Reason("passes_missing", f"{said}, and they bring the change near. Set the count, or inspect it.")


def _reached(model: Model, state: EdgeState, wear: Outlook | None, bound: Bound) -> str:
    process, risk = model.process, policy_of(model).risk
    horizon = process.horizon_passes
    within = f"in the next {horizon} passes" if horizon > 1 else "in the next pass"
    fixed = _fixed_life(process, state, bound)
    match bound.code:
        case "limit_risk" if wear:
            chance = 1 - wear.chance_within(process.limit_um, horizon)
            said = f"The chance of passing {process.limit_um:g} µm {within} is {chance:.0%}"
            return f"{said}, and {100 * risk:g}% is accepted."
        case "life_reached":
            used_up = f"The edge has used up its {fixed}."
            return f"The edge would pass its {fixed} {within}." if bound.passes_left or bound.left_s else used_up
        case "extension_used":
            return f"The edge may run {process.extend_percent:g}% past its {fixed}, and has done so."
        case "trial_unanswered":
            return "The edge is on trial, and has cut on without its inspection. Change it, or judge it good to go on."
        case "trial_done":
            return f"The edge has come through its trial, which ends at {CAP:.0%} of the {fixed}."
        case "rise_limit" if rise := lasting_rise(model, state.watch):
            said = f"{rise.load} has stayed {rise.percent:.0f}% above the edge's beginning"
            return f"{said}, and {process.rise_limit_percent:g}% is accepted."
        case "readings_reach_limit":
            last = state.readings.believed[-1]
            said = f"From {last.wear_um:g} µm after pass {last.number}"
            return f"{said}, the edge's own readings lead past {process.limit_um:g} µm {within}."
        case _:
            return f"The chance that the edge is worn out {within} is above the {100 * risk:g}% that is accepted."


def _fixed_life(process: Process, state: EdgeState, bound: Bound) -> str:
    if any(name in process.operations for name in state.usage.of_edge):
        return "fixed life"
    if bound.left_s is None:
        return f"fixed life of {process.life_passes} passes" if process.life_passes else "life in the control"
    return f"fixed life of {process.life_s:g} s" if process.life_s else "life in the control"


def _remarks(
    model: Model, state: EdgeState, wear: Outlook | None, basis: Basis | None, nearest: Bound | None
) -> Iterator[Reason]:
    process, track = model.process, state.track
    if wear and track and basis == "wear" and nearest and nearest.code == "limit_risk":
        # The change is due only because the wear is uncertain, so a reading is as likely as not to put it off.
        is_due = not change_in_passes(process, nearest) or state.due_at is not None
        if is_due and track.unknown > LEAST_UNKNOWN and wear.quantile_um(MEDIAN) <= process.limit_um:
            yield Reason("worth_measuring", "The edge is probably still within the limit. A reading may save it.")
    if track and track.first_prior_um > 0:
        yield Reason("seen_late", "The edge's first passes were not recorded, so they are inferred from its age.")
    if track and (last := state.readings.last):
        yield Reason("measured", f"The estimate includes the {last.wear_um:g} µm measured after pass {last.number}.")
    if process.simulated:
        yield Reason("simulated", "This process is simulated.")
