"""From members' answers on tools that they never saw to weights and one distribution.

Each choice is a weighted mean over a small grid: with few tools, picking one winner is noise.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from toolwear.models.estimator import Calibration
from toolwear.models.member import Floats
from toolwear_training.fitting import growth
from toolwear_training.fitting.ridge import credence
from toolwear_training.fitting.trials import Trial, pooled, shares

AGE_ONLY = "age_only"
SMOOTHED_FROM_PASSES = 100
"""In longer lives a pass adds little wear, and its noise is smoothed before the estimate may rise on it."""
SHIFTS = (0.25, 1.0, 4.0)
"""In units of the mean wear."""
PERSISTENCES = (0.1, 0.3, 1.0, 3.0)
"""In units of a life's range of wear."""
USUAL_ERROR, USUAL_TOOLS = 0.5, 1.0
"""The 90% half-width to expect of an unknown process, as a share of the mean wear, and how many tools that is worth."""
FULLER = 0.95
"""Trials come from members fitted to three quarters of the tools. Those fitted to all err about this much of it."""


def calibrate(trials: Sequence[Trial], members: Sequence[str], forecast_weight: float | None = None) -> Calibration:
    tools, share = len(trials), shares(trials)
    labels_um = pooled(trials, [trial.labels_um for trial in trials])
    said_um = {
        name: pooled(trials, [np.array([each.members_um[name] for each in trial.sensed]) for trial in trials])
        for name in trials[0].sensed[0].members_um
    }
    mean_um = max(float(share @ labels_um), 1.0)
    weights = _weights({name: said_um[name] - labels_um for name in members}, share, tools)
    gain = float(np.clip(SMOOTHED_FROM_PASSES / np.median([trial.number[-1] for trial in trials]), 0.1, 1))
    calibration = Calibration(weights, gain)
    estimates = [trial.estimates_um(calibration) for trial in trials]
    estimates_um = pooled(trials, estimates)

    # The error on each scale, in µm at the geometric mean of the wear: the Box-Cox likelihood.
    shifts_um = mean_um * np.array(SHIFTS)[:, None]
    misses = np.abs(np.log((labels_um + shifts_um) / (estimates_um + shifts_um))) @ share
    likely = credence((misses * np.exp(np.log(labels_um + shifts_um) @ share)) ** 2, 4 * tools)
    shift_um = float(np.exp(likely @ np.log(shifts_um[:, 0])))
    usual = np.log1p(USUAL_ERROR * mean_um / (mean_um + shift_um))
    scale, blind_scale = (
        _half_width(np.log((labels_um + shift_um) / (each + shift_um)), share, tools, usual)
        for each in (estimates_um, said_um[AGE_ONLY])
    )
    calibration = replace(
        calibration,
        shift_um=shift_um,
        scale=scale,
        blind_scale=scale if list(members) == [AGE_ONLY] else max(blind_scale, 1.25 * scale),
        persistence=_persistence(trials, estimates, shift_um),
    )
    calibration = growth.with_growth(trials, estimates, calibration)
    if forecast_weight is None:
        forecast_weight = growth.forecast_weight(trials, estimates, calibration)
    return replace(calibration, forecast_weight=forecast_weight)


def _weights(errors_um: Mapping[str, Floats], share: Floats, tools: int) -> dict[str, float]:
    """First among the members that read sensors, then between their mean and the life curve.

    Members that are about as good as the best are averaged. Their order on a few tools is worse than noise, because
    the member that suits the other tools best tends to suit the one left out worst.
    """
    sensing = [name for name in errors_um if name != AGE_ONLY]
    if not sensing:
        return {AGE_ONLY: 1.0}
    errors = np.array([errors_um[name] for name in sensing])
    misses = np.abs(errors) @ share + 1e-9
    weights = credence(misses**2, np.clip(tools - 5, 0, 20)) * np.exp(-((np.log(misses / misses.min()) / 0.45) ** 4))
    weights /= weights.sum()
    if AGE_ONLY not in errors_um:
        return dict(zip(sensing, weights.tolist(), strict=True))
    # Every sensing member holds the curve already, so the curve alone starts at long odds. With two tools, each
    # trial's members were fitted to a single one, which tells nothing of sensors.
    rivals = np.abs([errors_um[AGE_ONLY], weights @ errors]) @ share
    odds = credence(rivals**2, 5 * (tools - 2)) * [0.1, 1]
    blind = float(odds[0] / odds.sum())
    return {AGE_ONLY: blind, **dict(zip(sensing, ((1 - blind) * weights).tolist(), strict=True))}


def _half_width(errors: Floats, share: Floats, tools: int, usual: float) -> float:
    """The mean of two estimates: the errors' 90th percentile, and what their mean size implies.

    A few tools may be alike by chance, so a width below the usual one must be earned by their number.
    """
    order = np.argsort(np.abs(errors))
    percentile = np.interp(0.9, np.cumsum(share[order]), np.abs(errors)[order])
    seen = max(FULLER * float(percentile + growth.LOGISTIC_90 * share @ np.abs(errors)) / 2, usual / 50)
    return seen * max(usual / seen, 1) ** (USUAL_TOOLS / (USUAL_TOOLS + tools - 1))


def _persistence(trials: Sequence[Trial], estimates: Sequence[Floats], shift_um: float) -> float:
    """How far the error at one measurement predicts that at a later one."""
    errors, scaled = np.zeros(len(PERSISTENCES)), [np.log(each + shift_um) for each in estimates]
    lengths = max(np.median([np.ptp(each) for each in scaled]), 0.05) * np.array(PERSISTENCES)
    for trial, estimate in zip(trials, scaled, strict=True):
        earlier, later = trial.pairs
        miss = np.log(trial.labels_um + shift_um) - estimate
        kept = np.exp((estimate[earlier] - estimate[later]) / lengths[:, None])
        errors += np.abs(miss[later] - kept * miss[earlier]).sum(axis=1) / max(len(later), 1)
    return float(np.exp(credence(errors**2, 2 * len(trials)) @ np.log(lengths)))
