"""From members' answers on tools that they never saw to weights and one distribution.

Each choice is a weighted mean over its candidates: with few tools, picking one winner is noise.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from toolwear.models.estimator import Calibration
from toolwear.models.member import Floats
from toolwear_training.fitting.growth import LOGISTIC_90, fit_forecast_weight, with_growth
from toolwear_training.fitting.ridge import likelihood_weights
from toolwear_training.fitting.trials import Trial, pooled, shares

AGE_ONLY = "age_only"
PLAIN_BASELINES = ("median", "power_law")
MOST_ERROR_OVER_PLAIN = 1.075
"""Any other member that errs more than this times the better plain baseline has learned nothing, and gets no weight.
Such members make the same mistakes, so together they would outvote the baselines."""
WEIGHT_POWER = 6.0
"""A member that errs a tenth more than another gets about half its weight; one that errs half more, an eleventh."""
LEAST_WEIGHT = 0.04
"""A member with less would cost every pass its time and hardly move the estimate, so it is not served."""
SMOOTHED_FROM_PASSES, LEAST_GAIN = 100, 0.1
"""In longer lives a pass adds little wear, and its noise is smoothed before the estimate may rise on it."""
SHIFTS = (0.5, 2.0, 8.0)
"""In units of the mean wear: from errors that grow with the wear to ones that hardly do."""
USUAL_ERROR, USUAL_TOOLS = 0.45, 1.0
"""The 90% half-width to expect of an unknown process, as a share of the mean wear, and how many tools that is worth."""
LEAST_ERROR_SHARE = 0.02
"""Of the usual half-width. Even errors of nothing, as made-up data has them, leave an interval."""
FEW_READINGS = 20
"""A new error falls below the k-th of n with a chance of k / (n + 1). With fewer readings, k / n is too far off."""
FULL_FIT_SHARE = 0.95
"""Trials come from members fitted to three quarters of the tools. Those fitted to all err about this much of it."""
LEAST_BLIND_WIDENING = 1.25
"""Members that lose their sensors do worse than ones that never had any."""
PERSISTENCES = (0.1, 0.3, 1.0, 3.0)
"""In units of a life's range of wear."""
LEAST_RANGE = 0.05
"""That range, on the calibration's scale, where tools hardly wear."""


def calibrate(
    trials: Sequence[Trial], odds: Mapping[str, float], sensing: Sequence[str], forecast_weight: float | None = None
) -> Calibration:
    """`odds` has each member's prior odds, and `sensing` names those that read sensors.

    The forecast's weight is learned unless it is given.
    """
    share = shares(trials)
    labels_um = pooled(trials, [trial.labels_um for trial in trials])
    weights = member_weights({name: mean_error_um(trials, name) for name in odds}, odds)
    usual_passes = np.median([trial.number[-1] for trial in trials])
    calibration = Calibration(weights, gain=float(np.clip(SMOOTHED_FROM_PASSES / usual_passes, LEAST_GAIN, 1)))
    estimates = [trial.estimates_um(calibration) for trial in trials]
    estimates_um = pooled(trials, estimates)

    mean_um = max(float(share @ labels_um), 1.0)
    shift_um = likeliest_shift_um(labels_um, estimates_um, share, mean_um * np.array(SHIFTS), len(trials))
    usual_scale = np.log1p(USUAL_ERROR * mean_um / (mean_um + shift_um))

    def scale_of(said_um: Floats) -> float:
        return half_width(np.log((labels_um + shift_um) / (said_um + shift_um)), share, len(trials), usual_scale)

    scale, curve_scale = scale_of(estimates_um), scale_of(pooled(trials, [each.said_um(AGE_ONLY) for each in trials]))
    # Without signals, the members that read them fall back on the life curve. The others lose nothing.
    sensing_share = sum(weights.get(name, 0.0) for name in sensing)
    fallback_scale = max(curve_scale, LEAST_BLIND_WIDENING * scale)
    calibration = replace(
        calibration,
        shift_um=shift_um,
        scale=scale,
        blind_scale=scale + sensing_share * (fallback_scale - scale),
        persistence=fit_persistence(trials, estimates, shift_um),
        doubts_leaps=sensing_share > 0,
    )
    calibration = with_growth(trials, estimates, calibration)
    if forecast_weight is None:
        forecast_weight = fit_forecast_weight(trials, estimates, calibration)
    return replace(calibration, forecast_weight=forecast_weight, forecast_only_adds=True)


def mean_error_um(trials: Sequence[Trial], member: str) -> float:
    """The mean over tools, so that a long record counts no more than a short one, of error and overhang.

    The error is the mean absolute one. The overhang is how far, on average, the member's highest answer so far stands
    above its present one. The served estimate never falls, so it would keep every peak of a member that wavers.
    """
    errors_um = []
    for trial in trials:
        said_um = trial.said_um(member)
        # Between close passes, smoothing takes the wavering out.
        spaced_um = said_um[trial.spaced_readings]
        overhang_um = np.maximum.accumulate(spaced_um) - spaced_um
        errors_um.append(np.abs(said_um - trial.labels_um)[trial.labelled].mean() + overhang_um.mean())
    return float(np.mean(errors_um))


def member_weights(errors_um: Mapping[str, float], odds: Mapping[str, float]) -> dict[str, float]:
    """`w[k] ∝ odds[k] * error[k] ** -WEIGHT_POWER`, without the members that would get under `LEAST_WEIGHT`.

    Members that do about as well are averaged, and a misfit drops out.
    """
    most_um = MOST_ERROR_OVER_PLAIN * min(errors_um.get(name, np.inf) for name in PLAIN_BASELINES)
    errors_um = {name: each for name, each in errors_um.items() if each <= most_um or name in PLAIN_BASELINES}
    weights = likelihood_weights(np.square(list(errors_um.values())), effective_count=WEIGHT_POWER)
    weights *= [odds[name] for name in errors_um]
    # Among dozens of equal members, each would be under it.
    weights[weights < min(LEAST_WEIGHT * weights.sum(), weights.max() / 2)] = 0
    return {name: float(weight) for name, weight in zip(errors_um, weights / weights.sum(), strict=True) if weight}


def likeliest_shift_um(labels_um: Floats, estimates_um: Floats, share: Floats, shifts_um: Floats, tools: int) -> float:
    """The shift of the scale `log(wear + shift)`: the geometric mean of `shifts_um`, weighted by their likelihood.

    Errors on different scales compare once each is multiplied by the geometric mean of `wear + shift`, which is the
    Jacobian of Box and Cox (An Analysis of Transformations, 1964).
    """
    shifted_um = labels_um + shifts_um[:, None]
    errors = np.abs(np.log(shifted_um / (estimates_um + shifts_um[:, None]))) @ share
    errors_um = errors * np.exp(np.log(shifted_um) @ share)
    weights = likelihood_weights(errors_um**2, effective_count=2 * tools)
    return float(np.exp(weights @ np.log(shifts_um)))


def half_width(errors: Floats, share: Floats, tools: int, usual: float) -> float:
    """Of a 90% interval. It is the mean of the errors' 90th percentile and of what their mean size implies.

    A few tools may be alike by chance, so a width below the `usual` one must be earned by their number: it is drawn
    toward the usual one, on a log scale, by the share `USUAL_TOOLS / (USUAL_TOOLS + tools - 1)`.
    """
    sizes = np.abs(errors)
    order = np.argsort(sizes)
    covered = np.cumsum(share[order]) * (len(sizes) / (len(sizes) + 1) if len(sizes) < FEW_READINGS else 1)
    percentile = np.interp(0.9, covered, sizes[order])
    seen = max(FULL_FIT_SHARE * float(percentile + LOGISTIC_90 * share @ sizes) / 2, LEAST_ERROR_SHARE * usual)
    if seen >= usual:
        return seen
    return seen * (usual / seen) ** (USUAL_TOOLS / (USUAL_TOOLS + tools - 1))


def fit_persistence(trials: Sequence[Trial], estimates: Sequence[Floats], shift_um: float) -> float:
    """Over how much growth an edge's error fades to 1/e: the length with which one error best predicts a later one."""
    scaled = [np.log(each + shift_um) for each in estimates]
    lengths = max(np.median([np.ptp(each) for each in scaled]), LEAST_RANGE) * np.array(PERSISTENCES)
    misses = np.zeros(len(lengths))
    for trial, estimate in zip(trials, scaled, strict=True):
        earlier, later = trial.pairs
        error = np.log(trial.labels_um + shift_um) - estimate
        kept = np.exp((estimate[earlier] - estimate[later]) / lengths[:, None])
        misses += np.abs(error[later] - kept * error[earlier]).sum(axis=1) / max(len(later), 1)
    return float(np.exp(likelihood_weights(misses**2, effective_count=2 * len(trials)) @ np.log(lengths)))
