"""What may end an edge, each as the passes that it still allows. The nearest one sets the time to the change."""

import math
from dataclasses import dataclass

from toolwear.assessment.fixed_life import left_of_fixed_life
from toolwear.assessment.lives import advising_outlook
from toolwear.assessment.outlook import Outlook
from toolwear.assessment.policy import policy_of
from toolwear.assessment.readings import is_run_in, passes_to_limit
from toolwear.assessment.state import EdgeState
from toolwear.assessment.trials import CAP, next_check
from toolwear.assessment.watch import lasting_rise
from toolwear.models.model import Model
from toolwear.process import Process
from toolwear.words import Basis

NOTICE_OF_LIFE = 0.1
LEAST_NOTICE_PASSES = 2
"""One pass of notice is lost whenever the estimate rises by a little more than expected."""
NEAR_RISE = 0.75
"""A load that has risen by less of `rise_limit_percent` may only have run in, so its pace says nothing yet."""


@dataclass(frozen=True)
class Bound:
    code: str
    """The reason that is given when it is reached."""
    passes_left: int
    left_s: float | None = None
    """Where the bound is itself in seconds."""


def basis_of(model: Model, state: EdgeState) -> Basis | None:
    """What advises. Where the process has nothing, the control's own limit for the tool does."""
    return policy_of(model).basis or ("fixed_life" if state.usage.control_life else None)


def bounds_of(
    model: Model, state: EdgeState, wear: Outlook | None, basis: Basis | None, within: int | None = None
) -> list[Bound]:
    """The bounds that hold while this basis advises, the nearest first.

    A learned bound takes long to find, so it may be left out where it allows more than `within` passes.
    """
    process, reading = model.process, state.readings.last
    readings_count = basis != "wear" and reading and not is_run_in(reading, process.limit_um)
    if state.trial and (of_trial := _trial_bound(model, state)):
        found = [of_trial, _learned_bound(model, state, wear, None) if basis == "wear" else None]
    elif basis == "fixed_life":
        found = [fixed_bound(process, state)]
    else:
        learned = _learned_bound(model, state, wear, None if readings_count else within) if basis else None
        found = [learned, fixed_bound(process, state, up_to=1 + process.extend_percent / 100, code="extension_used")]
    if readings_count:
        found += [readings_bound(process, state), *(_shortened(process, state, each) for each in found if each)]
    found.append(_rise_bound(model, state))
    return sorted(filter(None, found), key=lambda bound: bound.passes_left)


def fixed_bound(process: Process, state: EdgeState, *, up_to: float = 1.0, code: str = "life_reached") -> Bound | None:
    """Where `life_used` reaches `up_to`. None with no fixed life, or without the age that it needs."""
    next_cut_s = state.pass_.next_cut_s if state.pass_ else None
    left = left_of_fixed_life(process, state.usage, state.number, next_cut_s=next_cut_s, up_to=up_to)
    return Bound(code, left.passes, left.seconds) if left else None


def passes_to_check(model: Model, state: EdgeState) -> int | None:
    """The passes until the next inspection of an edge on trial. None if it has had its last.

    Until the fixed life, a model of lives that advises asks for one wherever it would have called for the change.
    """
    process = model.process
    # With a horizon, an inspection comes so many passes before its check, and stands for it.
    share = next_check(state.survived_share * (1 + (process.horizon_passes - 1) / max(state.looked_at, 1)))
    check, cap = (fixed_bound(process, state, up_to=up_to) for up_to in (share or CAP, CAP))
    was_just_seen = state.looked_at >= state.number
    if not (share and check and cap) or (was_just_seen and not change_in_passes(process, cap)):
        return None
    learned = _learned_bound(model, state, None, None) if share <= 1 and policy_of(model).basis == "lives" else None
    return max(min(change_in_passes(process, each) for each in (check, learned) if each), int(was_just_seen))


def _trial_bound(model: Model, state: EdgeState) -> Bound | None:
    """The change is due one pass after an inspection that is not answered, and at the cap after the last one."""
    passes = passes_to_check(model, state)
    if passes is None:
        return fixed_bound(model.process, state, up_to=CAP, code="trial_done")
    is_overdue = state.check_asked_at is not None and state.number > state.check_asked_at
    return Bound("trial_unanswered", 0 if is_overdue else passes + model.process.horizon_passes)


def readings_bound(process: Process, state: EdgeState) -> Bound | None:
    believed = state.readings.believed
    passes = passes_to_limit(believed, process.limit_um) if believed else None
    if passes is None:
        return None
    return Bound("readings_reach_limit", max(believed[-1].number + int(passes) - state.number, 0))


def _shortened(process: Process, state: EdgeState, bound: Bound) -> Bound | None:
    """Starting wear alone gives no line. It leaves the share of the life that it leaves of the limit."""
    start = state.readings.believed[-1]
    if start.number:
        return None
    life_passes = int((state.number + bound.passes_left) * (1 - start.wear_um / process.limit_um))
    return Bound("readings_reach_limit", max(life_passes - state.number, 0))


def _rise_bound(model: Model, state: EdgeState) -> Bound | None:
    """Where the load reaches `rise_limit_percent` at its mean pace. Only a load past it calls for the change."""
    process, limit_percent = model.process, model.process.rise_limit_percent
    rise = lasting_rise(model, state.watch) if limit_percent else None
    if not (rise and limit_percent) or rise.percent < NEAR_RISE * limit_percent:
        return None
    if rise.percent > limit_percent:
        return Bound("rise_limit", 0)
    return Bound("rise_limit", process.horizon_passes + int(state.number * (limit_percent / rise.percent - 1)))


def change_in_passes(process: Process, bound: Bound) -> int:
    """A change is due once fewer passes than the horizon are left."""
    return max(bound.passes_left - process.horizon_passes + 1, 0)


def notice_passes(process: Process, number: int, change_in: int) -> int:
    """How long before the change `plan_change` is given. A new edge has had no time to earn a long notice."""
    if process.plan_ahead_passes is not None:
        return process.plan_ahead_passes
    return min(max(round(NOTICE_OF_LIFE * (number + change_in)), LEAST_NOTICE_PASSES), number)


def _learned_bound(model: Model, state: EdgeState, wear: Outlook | None, within: int | None) -> Bound | None:
    ahead, basis = advising_outlook(model, state.life, wear), policy_of(model).learned
    risk = policy_of(model).risk
    unmodelled = max(math.ceil(state.unmodelled_passes), 0)
    if basis is None or ahead is None or (within is not None and ahead.outlasts(within + unmodelled, risk)):
        return None
    passes = ahead.passes_left(risk)
    return (
        None if passes is None else Bound("limit_risk" if basis == "wear" else "life_risk", max(passes - unmodelled, 0))
    )
