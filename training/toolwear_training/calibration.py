"""From members' answers on tools that they never saw to weights, intervals and growth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from toolwear.assessment.outlook import speed_of
from toolwear.assessment.tracking import Sensed, Track, followed
from toolwear.models.curve import Curve
from toolwear.models.estimator import Calibration
from toolwear.models.member import Floats
from toolwear_training.records import spaced
from toolwear_training.ridge import credence

AGE_ONLY = "age_only"
GAINS = (1.0, 0.5, 0.2)
SHIFTS = (0.25, 1.0, 4.0)
"""In units of the mean wear."""
PERSISTENCES = (0.1, 0.3, 1.0, 3.0)
"""In units of the range of wear."""
OWNERSHIPS = (0.0, 0.5, 1.0)
FORECAST_WEIGHTS = (0.0, 0.1, 0.25, 0.5)
PAIRED_PASSES = 12
TEMPER = 1.0
FEW = 1.0


@dataclass(frozen=True)
class Trial:
    """One tool, as seen by members that were fitted without it."""

    curve: Curve
    number: np.ndarray
    sensed: Sequence[Sensed]
    labels_um: Floats

    @property
    def labelled(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.labels_um))


def calibrate(trials: Sequence[Trial], members: Sequence[str], forecast_weight: float | None = None) -> Calibration:
    """Each choice is a weighted mean over a small grid: with few tools, picking one winner is noise."""
    tools = len(trials)
    labels_um, share = _pooled(trials, [trial.labels_um for trial in trials]), _shares(trials)
    said_um = {
        name: _pooled(trials, [np.array([each.members_um[name] for each in trial.sensed]) for trial in trials])
        for name in trials[0].sensed[0].members_um
    }
    mean_um = max(float(share @ labels_um), 1.0)
    weights = _weights({name: said_um[name] for name in members}, labels_um, share, tools)
    calibration = Calibration(weights, 1.0, mean_um, 0.0, 0.0, 1.0, 0.0, 1.0, 0.0, 0.0)

    tried = [_pooled(trials, _estimates(trials, replace(calibration, gain=gain))) for gain in GAINS]
    gain = credence([(share @ np.abs(each - labels_um)) ** 2 for each in tried], 4 * tools) @ GAINS
    calibration = replace(calibration, gain=float(gain))
    estimates = _estimates(trials, calibration)
    estimates_um = _pooled(trials, estimates)

    # The error on each scale, in µm at the geometric mean of the wear: the Box-Cox likelihood.
    shifts_um = mean_um * np.array(SHIFTS)[:, None]
    misses = np.abs(np.log((labels_um + shifts_um) / (estimates_um + shifts_um))) @ share
    likely = credence((misses * np.exp(np.log(labels_um + shifts_um) @ share)) ** 2, 4 * tools)
    shift_um = float(np.exp(likely @ np.log(shifts_um[:, 0])))
    scale = _half_width(np.log((labels_um + shift_um) / (estimates_um + shift_um)), share, tools)
    blind_scale = _half_width(np.log((labels_um + shift_um) / (said_um[AGE_ONLY] + shift_um)), share, tools)
    blind_scale = scale if list(members) == [AGE_ONLY] else max(blind_scale, 1.25 * scale)
    calibration = replace(calibration, shift_um=shift_um, scale=scale, blind_scale=blind_scale)
    calibration = replace(calibration, persistence=_persistence(trials, estimates, shift_um))
    calibration = _with_growth(trials, estimates, calibration)
    if forecast_weight is None:
        forecast_weight = _forecast_weight(trials, estimates, calibration)
    return replace(calibration, forecast_weight=forecast_weight)


def _weights(said_um: Mapping[str, Floats], labels_um: Floats, share: Floats, tools: int) -> dict[str, float]:
    errors = [(share @ np.abs(each - labels_um)) ** 2 for each in said_um.values()]
    return dict(zip(said_um, credence(errors, TEMPER * tools).tolist(), strict=True))


def _estimates(trials: Sequence[Trial], calibration: Calibration) -> list[Floats]:
    lives = []
    for trial in trials:
        track: Track | None = None
        wear_um = []
        for sensed, passes in zip(trial.sensed, np.diff(trial.number, prepend=0).tolist(), strict=True):
            track = followed(trial.curve, calibration, track, sensed, passes)
            wear_um.append(track.wear_um)
        lives.append(np.array(wear_um))
    return lives


def _half_width(errors: Floats, share: Floats, tools: int) -> float:
    """From the 90th percentile and the mean of the errors, widened because so few tools tell their spread."""
    order = np.argsort(np.abs(errors))
    percentile = np.interp(0.9, np.cumsum(share[order]), np.abs(errors)[order])
    # A logistic's 90% half-width is 2.12 times its mean absolute value.
    return max(float(percentile + 2.12 * share @ np.abs(errors)) / 2 * np.sqrt(1 + FEW / tools), 1e-3)


def _persistence(trials: Sequence[Trial], estimates: Sequence[Floats], shift_um: float) -> float:
    """How far the error at one measurement predicts that at a later one."""
    errors, scaled = np.zeros(len(PERSISTENCES)), [np.log(each + shift_um) for each in estimates]
    lengths = max(np.median([np.ptp(each) for each in scaled]), 0.05) * np.array(PERSISTENCES)
    for trial, estimate in zip(trials, scaled, strict=True):
        earlier, later = _pairs(trial)
        miss = np.log(trial.labels_um + shift_um) - estimate
        kept = np.exp((estimate[earlier] - estimate[later]) / lengths[:, None])
        errors += np.abs(miss[later] - kept * miss[earlier]).sum(axis=1) / max(len(later), 1)
    return float(np.exp(credence(errors**2, 2 * len(trials)) @ np.log(lengths)))


def _with_growth(trials: Sequence[Trial], estimates: Sequence[Floats], calibration: Calibration) -> Calibration:
    """From the growth between any two measurements of a tool, so one that was retired early teaches as much as any."""
    pairs = [_pairs(trial) for trial in trials]
    grown_um = np.concatenate(
        [np.diff(trial.labels_um[at], axis=0)[0] for trial, at in zip(trials, pairs, strict=True)]
    )
    share = np.concatenate([np.full(at.shape[1], 1 / max(at.shape[1], 1)) for at in pairs])

    def predicted_um(ownership: float) -> Floats:
        lives = zip(trials, estimates, pairs, strict=True)
        return np.concatenate([_added_um(trial, estimate, *at, ownership) for trial, estimate, at in lives])

    errors = [(share @ np.abs(predicted_um(each) - grown_um)) ** 2 for each in OWNERSHIPS]
    ownership = float(credence(errors, 2 * len(trials)) @ OWNERSHIPS)
    added_um = predicted_um(ownership)
    # Long stretches count most, since reading noise swamps short ones. One imagined tool pulls toward the usual.
    weight = share * added_um / max(share @ added_um, 1e-9) * len(trials)
    ratio = np.log((np.maximum(grown_um, 0) + 1e-9) / (added_um + 1e-9)).clip(-2, 2)
    growth = float(weight @ ratio) / (len(trials) + 8)
    spread = 2.12 * float(weight @ np.abs(ratio - growth) + 0.3) / (len(trials) + 1)
    return replace(calibration, ownership=ownership, growth=float(np.exp(growth)), growth_spread=spread)


def _forecast_weight(trials: Sequence[Trial], estimates: Sequence[Floats], calibration: Calibration) -> float:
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
    duty = np.array([each.duty for each in trial.sensed])
    speed = speed_of(trial.curve, estimate_um[earlier], duty[earlier], ownership)
    return np.maximum(trial.curve.wear_um(speed * duty[later]) - trial.curve.wear_um(speed * duty[earlier]), 0)


def _pairs(trial: Trial) -> np.ndarray:
    """Shape (2, pairs): an earlier and a later measured pass."""
    at = spaced(trial.labelled, PAIRED_PASSES)
    return at[np.array(np.triu_indices(len(at), 1))]


def _pooled(trials: Sequence[Trial], values: Sequence[Floats]) -> Floats:
    return np.concatenate([each[trial.labelled] for trial, each in zip(trials, values, strict=True)])


def _shares(trials: Sequence[Trial]) -> Floats:
    """A weight for each measurement, summing to 1. Passes of one tool err together, so a tool counts by their root."""
    share = np.concatenate([np.full(len(trial.labelled), len(trial.labelled) ** -0.5) for trial in trials])
    return share / share.sum()
