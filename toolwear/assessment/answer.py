"""An edge's state as the assessment that users get."""

import math
from typing import Any

from toolwear.assessment.advice import advise
from toolwear.assessment.outlook import HIGH, LOW, MEDIAN, Outlook
from toolwear.assessment.state import EdgeState, outlook
from toolwear.models.model import Model
from toolwear.process import Process


def answer(model: Model, state: EdgeState, *, explain: bool = False) -> dict[str, Any]:
    process, pass_, ahead = model.process, state.pass_, outlook(model, state)
    action, reasons = advise(model, state, ahead)
    shares = {"estimate": MEDIAN, "low": HIGH, "high": LOW}
    given = {
        "pass": state.number,
        "machine": pass_.machine if pass_ else None,
        "ended_at": pass_.ended_at if pass_ and pass_.number == state.number else None,
        "model": model.version,
        "limit_um": process.severe_above_um,
        "action": action,
        "reasons": reasons,
        **(_wear(process, ahead, 0) if ahead else {"wear_um": None, "condition": None}),
        "next_pass": ahead and _wear(process, ahead, 1),
        "remaining_passes": ahead and {key: ahead.passes_within(process.limit_um, at) for key, at in shares.items()},
        "rise": dict(state.watch.rise),
    }
    return given | {"explain": _explanation(model, state)} if explain else given


def _wear(process: Process, ahead: Outlook, passes: int) -> dict[str, Any]:
    wear_um = {key: ahead.quantile_um(at, passes) for key, at in {"estimate": MEDIAN, "low": LOW, "high": HIGH}.items()}
    within = ahead.chance_within(process.limit_um, passes)
    minor = min(ahead.chance_within(process.thresholds_um[0], passes), within)
    probabilities = {"minor": minor, "medium": round(within - minor, 3), "severe": round(1 - within, 3)}
    label = process.condition_of(wear_um["estimate"])
    return {"wear_um": wear_um, "condition": {"label": label, "probabilities": probabilities}}


def _explanation(model: Model, state: EdgeState) -> dict[str, Any]:
    estimator, track = model.bundle.estimator, state.track
    if not (estimator and track):
        return {"members": [], "forecast": None}
    calibration, increment_um = estimator.calibration, track.sensed.forecast_increment_um
    members = [
        {"name": name, "wear_um": round(track.sensed.members_um[name], 1), "weight": round(weight, 4)}
        for name, weight in calibration.weights.items()
    ]
    forecast = estimator.lookahead and {
        "name": estimator.lookahead.forecaster.network,
        "increment_um": round(increment_um, 1) if math.isfinite(increment_um) else None,
        "weight": calibration.forecast_weight,
    }
    return {"members": members, "forecast": forecast}
