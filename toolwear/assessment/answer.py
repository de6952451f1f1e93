"""An edge's state as the assessment that users get."""

import math
from typing import Any

import numpy as np

from toolwear.assessment.advice import Advice, advise, seconds_of, shadow_advice
from toolwear.assessment.bounds import basis_of, fixed_bound
from toolwear.assessment.explain import explanation
from toolwear.assessment.fixed_life import life_used
from toolwear.assessment.lives import life_outlook, remaining_passes
from toolwear.assessment.load_limits import shown_loads
from toolwear.assessment.loads import largest_rises
from toolwear.assessment.names import names_of
from toolwear.assessment.outlook import HIGH, LOW, MEDIAN, Outlook
from toolwear.assessment.state import EdgeState, outlook
from toolwear.models.model import Model
from toolwear.process import Process

PROJECTED_POINTS = 24
_INTERVAL = {"estimate": MEDIAN, "low": LOW, "high": HIGH}
_SEEN_BOUNDS = ("readings_reach_limit", "rise_limit")


def answer(model: Model, state: EdgeState, *, explain: bool = False, wear: Outlook | None = None) -> dict[str, Any]:
    """A caller that has the state's `outlook` already may pass it as `wear`."""
    process, pass_, wear = model.process, state.pass_, wear or outlook(model, state)
    advice, shadow = advise(model, state, wear), shadow_advice(model, state, wear)
    age_s = (state.watch.ages.age_s(state.number) or 0.0) + state.usage.extra.cut_s
    used = life_used(process, state.usage, state.number)
    given = {
        "pass": state.number,
        "machine": pass_.machine if pass_ else None,
        "ended_at": pass_.ended_at if pass_ and pass_.number == state.number else None,
        "operation": pass_.operation if pass_ else None,
        "tool_age_s": round(age_s, 3) or None,
        "life_used": used and round(used, 6),
        "model": model.version,
        "limit_um": process.severe_above_um,
        "action": advice.action,
        "reasons": [vars(reason) for reason in advice.reasons],
        "basis": advice.basis,
        "change_in_passes": advice.change_in_passes,
        "change_in_s": advice.change_in_s,
        "change_at": None,
        **(_wear(process, wear, 0) if wear else {"wear_um": None, "condition": None}),
        "next_pass": wear and _wear(process, wear, 1),
        **_remaining(model, state, wear, advice),
        "rise": largest_rises(state.watch.loads, names_of(model).loads),
        "loads": shown_loads(state.watch.limits),
        "shadow": shadow and {key: getattr(shadow, key) for key in ("action", "basis", "change_in_passes")},
    }
    return given | {"explain": explanation(model, state)} if explain else given


def projection(model: Model, state: EdgeState) -> list[tuple[int, float, float, float]]:
    """Pass, low, estimate and high in µm, from now until the estimate is past the limit. Empty with no wear model."""
    wear = outlook(model, state)
    if wear is None:
        return []
    within = wear.passes_within(model.process.limit_um, MEDIAN)
    farthest = min(math.inf if within is None else within + 1, max(10 * state.number, 1000))
    ahead = np.unique(np.linspace(0, farthest, PROJECTED_POINTS).round().astype(int)).tolist()
    return [
        (state.number + n, wear.quantile_um(LOW, n), wear.quantile_um(MEDIAN, n), wear.quantile_um(HIGH, n))
        for n in ahead
    ]


def _wear(process: Process, wear: Outlook, passes: int) -> dict[str, Any]:
    wear_um = {key: wear.quantile_um(share, passes) for key, share in _INTERVAL.items()}
    minor, within = (wear.chance_within(threshold_um, passes) for threshold_um in process.thresholds_um)
    minor = min(minor, within)
    probabilities = {"minor": minor, "medium": round(within - minor, 3), "severe": round(1 - within, 3)}
    label = process.condition_of(wear_um["estimate"])
    return {"wear_um": wear_um, "condition": {"label": label, "probabilities": probabilities}}


def _remaining(model: Model, state: EdgeState, wear: Outlook | None, advice: Advice) -> dict[str, Any]:
    """By the basis that advises, and no more than what was seen of the edge allows. A fixed life has no doubt."""
    passes: dict[str, int | None] | None = None
    exact_s = None
    if basis_of(model, state) == "fixed_life":
        if bound := fixed_bound(model.process, state):
            passes, exact_s = dict.fromkeys(_INTERVAL, bound.passes_left), bound.left_s
    elif ahead := life_outlook(model, state.life, wear):
        passes = remaining_passes(ahead)
    most = _most_passes(state, advice)
    if most is not None:
        told = passes or dict.fromkeys(_INTERVAL)
        passes = {key: most if left is None else min(left, most) for key, left in told.items()}
        if passes != told:
            exact_s = None
    if passes is None or not state.cut_s:
        return {"remaining_passes": passes, "remaining_s": None}
    seconds = {key: seconds_of(state, left) if exact_s is None else round(exact_s, 1) for key, left in passes.items()}
    return {"remaining_passes": passes, "remaining_s": seconds}


def _most_passes(state: EdgeState, advice: Advice) -> int | None:
    """The most passes left that the edge's judgement, its own readings and its load allow."""
    if state.judgement:
        return 0
    return next((bound.passes_left for bound in advice.bounds if bound.code in _SEEN_BOUNDS), None)
