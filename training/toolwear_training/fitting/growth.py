"""Calibrating how wear goes on. It takes any two readings of a tool, so one that was retired early teaches too."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from toolwear.assessment.outlook import relative_speed
from toolwear.models.estimator import Calibration
from toolwear.models.member import Floats
from toolwear_training.fitting.ridge import likelihood_weights
from toolwear_training.fitting.trials import Trial

SPEED_EXPONENTS = (0.0, 0.5, 1.0)
FORECAST_WEIGHTS = (0.0, 0.1, 0.25, 0.5)
LOGISTIC_90 = 2.12
"""A logistic distribution's 90% half-width over its mean absolute deviation: log(19) / log(4)."""
LARGEST_LOG_RATIO = 1.5
"""Of measured to predicted growth. Two equal readings would otherwise give minus infinity."""
CURVE_TOOLS = 8
"""The growth curve is fitted already, so it takes this many tools to move the growth half-way from it."""
USUAL_DEVIATION = 0.3
"""The mean size of that log ratio to expect of an unknown process. It is worth one tool."""


def with_growth(trials: Sequence[Trial], estimates: Sequence[Floats], calibration: Calibration) -> Calibration:
    """With `speed_exponent`, `growth` and `growth_spread`. `estimates` are each trial's, in µm."""
    pairs = [trial.pairs for trial in trials]
    grown_um = np.concatenate([np.diff(trial.labels_um[trial.pairs], axis=0)[0] for trial in trials])
    # The pairs of one tool count as one together.
    share = np.concatenate([np.full(at.shape[1], 1 / max(at.shape[1], 1)) for at in pairs])

    def predicted_um(exponent: float) -> Floats:
        lives = zip(trials, estimates, pairs, strict=True)
        return np.concatenate([_added_um(trial, estimate, at[0], at[1], exponent) for trial, estimate, at in lives])

    errors_um = np.array([share @ np.abs(predicted_um(each) - grown_um) for each in SPEED_EXPONENTS])
    exponent = float(likelihood_weights(errors_um**2, effective_count=2 * len(trials)) @ SPEED_EXPONENTS)
    added_um = predicted_um(exponent)

    # Long stretches count most, since the error of a reading swamps short ones.
    weight, tools = share * added_um / max(share @ added_um, 1e-9) * share.sum(), share.sum()
    log_ratio = np.log((np.maximum(grown_um, 0) + 1e-9) / (added_um + 1e-9)).clip(-LARGEST_LOG_RATIO, LARGEST_LOG_RATIO)
    log_growth = float(weight @ log_ratio / (tools + CURVE_TOOLS))
    deviation = float((weight @ np.abs(log_ratio - log_growth) + USUAL_DEVIATION) / (tools + 1))
    return replace(
        calibration, speed_exponent=exponent, growth=float(np.exp(log_growth)), growth_spread=LOGISTIC_90 * deviation
    )


def fit_forecast_weight(trials: Sequence[Trial], estimates: Sequence[Floats], calibration: Calibration) -> float:
    """The forecaster's share in the next pass's increment, from every two passes in a row that were both measured."""
    errors, count = np.zeros(len(FORECAST_WEIGHTS)), 0
    for trial, estimate in zip(trials, estimates, strict=True):
        forecast_um = np.array([each.forecast_increment_um for each in trial.sensed])[:-1]
        grown_um = np.diff(trial.labels_um)
        at = np.flatnonzero(np.isfinite(forecast_um + grown_um) & (np.diff(trial.number) == 1))
        along_um = calibration.growth * _added_um(trial, estimate, at, at + 1, calibration.speed_exponent)
        mixed_um = along_um + np.array(FORECAST_WEIGHTS)[:, None] * np.maximum(forecast_um[at] - along_um, 0)
        errors, count = errors + np.square(mixed_um - grown_um[at]).sum(axis=1), count + len(at)
    if not np.ptp(errors):
        return 0.0
    # Increments err far less together than wear does, so each counts.
    return round(float(likelihood_weights(errors, effective_count=count) @ FORECAST_WEIGHTS), 3)


def _added_um(trial: Trial, estimate_um: Floats, earlier: np.ndarray, later: np.ndarray, exponent: float) -> Floats:
    """The growth from each earlier pass to its later one, as the outlook would have had it before calibration."""
    curve, duty, level = trial.growth_curve, trial.duty, trial.level[earlier]
    speed = relative_speed(curve, estimate_um[earlier] / level, duty[earlier]) ** exponent
    return level * np.maximum(curve.wear_um(speed * duty[later]) - curve.wear_um(speed * duty[earlier]), 0)
