"""Choosing the features to follow, and learning what is usual for each. `Followed` gives the model of a feature."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toolwear.features.baseline import Settings, median, same_operation
from toolwear.features.extract import BASE_SETS
from toolwear.models.clock import Ages, Clock
from toolwear.models.curve import Curve
from toolwear.models.inputs import FURTHER_BASELINE_PASSES, Followed, Inputs, log_age, scaled
from toolwear.models.member import Floats
from toolwear_training.fitting.records import Record, spaced
from toolwear_training.fitting.screen import quantiles

MOST_FOLLOWED = 24
MOST_FURTHER = 4
"""Of each further set. Neighbouring scales of a wavelet set say nearly the same."""
PASSES_A_TOOL = 60
LEAST_PRESENT = 0.25
"""A feature that fewer passes have is not followed."""
USUAL_RANGE = (0.02, 0.98)
"""Quantiles of training. A feature is held within as much again at each end."""
SHARPNESS = 3.0
"""Relevance is signal over noise to this power, so that a few good features outweigh many poor ones."""
LEAST_NOISE = 0.01
"""As a share of a feature's variance. It keeps one that fits a few passes by chance from taking all the relevance."""
BASELINE_SHARE, MOST_BASELINE_PASSES = 0.1, 20
"""An edge's gain is read from this share of a usual record. Fewer passes are noisy, and more hold wear."""
WITHIN_TOOL_WEIGHT = 100.0
"""What a setting does within a tool is free of the sensor's gain, and counts so much more than between tools."""
SETTINGS_PENALTY = 4.0
"""Times (settings / tools) ** 2. Without it a few tools would let their settings explain away every gain."""
LATE_TRUST = 3.0
"""Features agree on an edge's wear while their gains differ, so a late first pass says more than each would."""
GAIN_SPREADS = 2.0
"""A gain is usual up to so many standard deviations of training's."""
AGE_RESOLUTION = 0.02
"""Measured ages that differ by a smaller share are kept as one."""


@dataclass(frozen=True)
class _Sample:
    """Passes of known wear, spread over each tool."""

    tool: np.ndarray
    run: np.ndarray
    """Equal for the passes of one tool in one operation."""
    wear_um: Floats
    prior_um: Floats
    settings: Floats
    values: Floats


def fit_inputs(
    clock: Clock, curve: Curve, records: Sequence[Record], ages: Sequence[Ages], further_sets: Sequence[str] = ()
) -> Inputs:
    """`records` are screened, and `ages` are those of their passes. `further_sets` get rises too."""
    names, sample = records[0].matrix.names, _sample(curve, records, ages)
    usual_passes = np.median([len(record.number) for record in records])
    baseline_passes = int(np.clip(round(BASELINE_SHARE * usual_passes), 1, MOST_BASELINE_PASSES))
    followed = _followed(names, sample, [(*BASE_SETS, "indicator")], MOST_FOLLOWED, baseline_passes)
    further = None
    if further_sets:
        groups = [(name,) for name in further_sets]
        further = _followed(names, sample, groups, MOST_FURTHER, min(baseline_passes, FURTHER_BASELINE_PASSES))
    present = np.flatnonzero(np.isfinite(sample.values).any(axis=0))
    raw, raw_usual = tuple(names[at] for at in present), median(sample.values[:, present])
    return Inputs(clock, curve, followed, raw, raw_usual, _measured_log_ages(clock, records, ages), further)


def within_run_regression(features: Floats, root: Floats, run: np.ndarray) -> tuple[Floats, Floats]:
    """Each feature's absolute correlation with the root of the wear, and its slope, with a mean for each run taken out.

    The slope is that of a fixed-effects regression. The correlation is the mean of two: that of the runs one by one,
    each weighted by the log of its length, and that of all together, in which tools that wore far count more.
    """
    moments, weights = [], []
    for rows in (run == each for each in np.unique(run)):
        known = np.isfinite(features[rows])
        x, y = _centred(features[rows], known), _centred(root[rows, None], known)
        moments.append([(x * y).mean(axis=0), (x * x).mean(axis=0), (y * y).mean(axis=0)])
        weights.append(np.log(rows.sum()) + 1e-9)
    xy, xx, yy = np.transpose(moments, (1, 0, 2))
    one_by_one = np.dot(weights, xy / np.sqrt(xx * yy + 1e-24)) / sum(weights)
    together = xy.sum(axis=0) / np.sqrt(xx.sum(axis=0) * yy.sum(axis=0) + 1e-24)
    return (np.abs(one_by_one) + np.abs(together)) / 2, xy.sum(axis=0) / (yy.sum(axis=0) + 1e-12)


def comparable_runs(run: np.ndarray) -> np.ndarray:
    """With under two passes a run on average, only the runs themselves can be compared, so all count as one."""
    if len(run) < 2 * len(np.unique(run)):
        return np.zeros(len(run), int)
    return run


def unworn_levels(unworn: Floats, settings: Floats, tool: np.ndarray) -> tuple[Floats, Floats]:
    """Each feature's level with the wear taken out, as a line in the settings; and its variance about that line.

    This is ridge regression by generalised least squares, with a random intercept for each tool: the part of the
    settings that varies within a tool is weighted by `WITHIN_TOOL_WEIGHT`. The rows are sorted by tool.
    """
    design = np.column_stack([np.ones(len(tool)), settings])
    _, starts, index, counts = np.unique(tool, return_index=True, return_inverse=True, return_counts=True)
    between = (np.add.reduceat(design, starts) / counts[:, None])[index]
    weighted = between + WITHIN_TOOL_WEIGHT * (design - between)
    penalty = np.diag([0.0] + [SETTINGS_PENALTY * (settings.shape[1] / len(starts)) ** 2] * settings.shape[1])

    # Each feature has normal equations of its own, from the rows that have it.
    known = np.isfinite(unworn)
    grams = np.tensordot(known.T, weighted[:, :, None] * design[:, None], 1) + known.sum(0)[:, None, None] * penalty
    moments = np.where(known, unworn, 0).T @ weighted
    lines = np.linalg.solve(grams, moments[..., None])[..., 0].T
    return lines, np.nanmean((unworn - design @ lines) ** 2, axis=0)


def _followed(
    names: Sequence[str], sample: _Sample, groups: Sequence[Sequence[str]], most: int, baseline_passes: int
) -> Followed:
    """The best features of each group of sets, `most` of each."""
    sets = np.array([name.partition("/")[0] for name in names], str)
    is_present = np.isfinite(sample.values).mean(axis=0) > LEAST_PRESENT
    eligible = np.flatnonzero(np.isin(sets, np.concatenate(groups)) & is_present)
    logged, low, high = _ranges(sample.values[:, eligible])
    features, root = scaled(sample.values[:, eligible], logged, low, high), np.sqrt(sample.wear_um)
    correlation, slope = within_run_regression(features, root, sample.run)

    ranked = np.argsort(-correlation, kind="stable")
    best = np.concatenate([ranked[np.isin(sets[eligible[ranked]], group)][:most] for group in groups])
    explained = correlation[best] ** 2
    relevance = (explained / (1 + LEAST_NOISE - explained)) ** SHARPNESS + 1e-12
    unworn = features[:, best] - root[:, None] * slope[best]
    usual, gain_variance = unworn_levels(unworn, sample.settings, sample.tool)
    squared_misfits, firsts = (root - np.sqrt(sample.prior_um)) ** 2, np.unique(sample.tool, return_index=True)[1]
    curve_misfit = float(np.sqrt(squared_misfits.mean()))
    wear_variance = (slope[best] * curve_misfit) ** 2
    return Followed(
        names=tuple(names[each] for each in eligible[best]),
        logged=logged[best],
        low=low[best],
        high=high[best],
        slope=slope[best],
        usual=usual,
        wear_to_gain_variance=LATE_TRUST * wear_variance / (gain_variance * sample.wear_um.mean() + 1e-12),
        relevance=relevance / relevance.sum(),
        baseline_passes=baseline_passes,
        largest_gain=GAIN_SPREADS * np.sqrt(gain_variance + slope[best] ** 2 * squared_misfits[firsts].mean()),
        curve_misfit=curve_misfit,
    )


def _sample(curve: Curve, records: Sequence[Record], ages: Sequence[Ages]) -> _Sample:
    parts = []
    for tool, (record, own) in enumerate(zip(records, ages, strict=True)):
        at = spaced(np.flatnonzero(np.isfinite(record.filled_um)), PASSES_A_TOOL)
        run = tool * PASSES_A_TOOL + _operations([record.matrix.passes[each].settings for each in at])
        prior_um = curve.expected_um(own.age[at], own.mean_settings[at])
        values = record.matrix.values[at]
        parts.append((np.full(len(at), tool), run, record.filled_um[at], prior_um, own.settings[at], values))
    tools, runs, *rest = (np.concatenate(each) for each in zip(*parts, strict=True))
    return _Sample(tools, comparable_runs(runs), *rest)


def _operations(settings: Sequence[Settings]) -> np.ndarray:
    """For each pass, the index of the first with the same operation."""
    firsts: list[int] = []
    found = []
    for at, each in enumerate(settings):
        first = next((first for first in firsts if same_operation(settings[first], each)), at)
        if first == at:
            firsts.append(at)
        found.append(first)
    if len(firsts) > len(settings) / 2:  # Hardly any two passes share an operation.
        return np.zeros(len(settings), int)
    return np.array(found)


def _measured_log_ages(clock: Clock, records: Sequence[Record], ages: Sequence[Ages]) -> Floats:
    lives = zip(records, ages, strict=True)
    measured = np.concatenate([np.interp(list(record.life.wear_um), record.number, own.age) for record, own in lives])
    return AGE_RESOLUTION * np.unique(np.round(log_age(clock, measured) / AGE_RESOLUTION))


def _ranges(values: Floats) -> tuple[np.ndarray, Floats, Floats]:
    """Which features are positive, and so taken as logs; and the least and the most that each is held to."""
    logged, ends = np.fmin.reduce(values, axis=0) > 0, np.array(quantiles(values, *USUAL_RANGE))
    np.log(ends, out=ends, where=logged)
    ends += np.array([[-1], [1]]) * (ends[1] - ends[0])
    largest_log = np.log(np.finfo(float).max) - 1
    low, high = np.exp(ends.clip(-largest_log, largest_log), out=ends, where=logged)
    return logged, low, high


def _centred(values: Floats, known: np.ndarray) -> Floats:
    values = np.where(known, values, 0)
    return known * (values - values.sum(axis=0) / known.sum(axis=0).clip(1))
