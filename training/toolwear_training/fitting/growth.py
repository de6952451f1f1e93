"""Calibrating how wear goes on. It takes any two measurements of a tool, so one that was retired early teaches too."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from toolwear.assessment.outlook import relative_speed
from toolwear.models.estimator import Calibration
from toolwear.models.member import Floats
from toolwear_training.fitting.ridge import credence
from toolwear_training.fitting.trials import Trial

OWNERSHIPS = (0.0, 0.5, 1.0)
FORECAST_WEIGHTS = (0.0, 0.1, 0.25, 0.5)
LOGISTIC_90 = 2.12
"""A logistic distribution's 90% half-width over its mean absolute deviation."""


def with_growth(trials: Sequence[Trial], estimates: Sequence[Floats], calibration: Calibration) -> Calibration:
    pairs = [trial.pairs for trial in trials]
    grown_um = np.concatenate([np.diff(trial.labels_um[trial.pairs], axis=0)[0] for trial in trials])
    share = np.concatenate([np.full(at.shape[1], 1 / max(at.shape[1], 1)) for at in pairs])

    def predicted_um(ownership: float) -> Floats:
        lives = zip(trials, estimates, pairs, strict=True)
        return np.concatenate([_added_um(trial, estimate, at[0], at[1], ownership) for trial, estimate, at in lives])

    errors = [(share @ np.abs(predicted_um(each) - grown_um)) ** 2 for each in OWNERSHIPS]
    ownership = float(credence(errors, 2 * len(trials)) @ OWNERSHIPS)
    added_um = predicted_um(ownership)
    # Long stretches count most, since reading noise swamps short ones. The weights add up to the number of tools.
    weight = share * added_um / max(share @ added_um, 1e-9) * share.sum()
    ratio = np.log((np.maximum(grown_um, 0) + 1e-9) / (added_um + 1e-9)).clip(-1.5, 1.5)
    # It takes eight tools to move the growth half-way from the curve's, and one to move its spread from the usual.
    growth = float(weight @ ratio / (weight.sum() + 8))
    spread = LOGISTIC_90 * float((weight @ np.abs(ratio - growth) + 0.3) / (weight.sum() + 1))
    return replace(calibration, ownership=ownership, growth=float(np.exp(growth)), growth_spread=spread)


def forecast_weight(trials: Sequence[Trial], estimates: Sequence[Floats], calibration: Calibration) -> float:
    errors, count = np.zeros(len(FORECAST_WEIGHTS)), 0
    for trial, estimate in zip(trials, estimates, strict=True):
        forecast_um = np.array([each.forecast_increment_um for each in trial.sensed])[:-1]
        grown_um = np.diff(trial.labels_um)
        at = np.flatnonzero(np.isfinite(forecast_um + grown_um) & (np.diff(trial.number) == 1))
        along_um = calibration.growth * _added_um(trial, estimate, at, at + 1, calibration.ownership)
        mixed_um = along_um + np.array(FORECAST_WEIGHTS)[:, None] * (forecast_um[at] - along_um)
        errors, count = errors + np.square(mixed_um - grown_um[at]).sum(axis=1), count + len(at)
    # Increments err far less together than wear does, so each counts.
    return round(float(credence(errors, count) @ FORECAST_WEIGHTS), 3) if count else 0.0


def _added_um(trial: Trial, estimate_um: Floats, earlier: np.ndarray, later: np.ndarray, ownership: float) -> Floats:
    curve, duty = trial.growth_curve, np.array([each.duty for each in trial.sensed])
    speed = relative_speed(curve, estimate_um[earlier], duty[earlier]) ** ownership
    return np.maximum(curve.wear_um(speed * duty[later]) - curve.wear_um(speed * duty[earlier]), 0)
