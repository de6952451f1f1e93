"""What each part of the model says of an edge, for `?explain=true`."""

import math
from typing import Any

from toolwear.assessment.state import EdgeState
from toolwear.models.model import Model


def explanation(model: Model, state: EdgeState) -> dict[str, Any]:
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
