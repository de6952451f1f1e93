"""What a bundle remembers of its training passes, for the drift check.

Each watched column is regressed on age and settings. What is usual is the residuals of tools that were held out of
that regression, and the threshold comes from how far their own windows lie from that. Combinations of settings are
held out likewise, for a second threshold that holds at combinations which training never ran.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from scipy import stats

from toolwear.assessment.graph import matrix_of
from toolwear.drift.reference import (
    AGE_TERMS,
    FEWEST_VALUES,
    WINDOW_PASSES,
    Conditions,
    Placement,
    Reference,
    UsualFault,
    WatchedColumn,
    faults_of,
    feature_of,
    winsorised,
)
from toolwear.models.clock import count_age
from toolwear.models.matrix import FeatureMatrix
from toolwear.models.member import Floats
from toolwear.models.screen import screened
from toolwear.process import Process
from toolwear_training.fitting.clock import fit_clock
from toolwear_training.fitting.curve import fit_curve
from toolwear_training.fitting.records import Record, records_of
from toolwear_training.fitting.screen import fit_screen
from toolwear_training.life import Life

MOST_INDICATORS = 16
"""Each further column raises the thresholds of all."""
LINEAR_SHARE_OF_RMS = 0.25
"""A channel's scale. An offset or a ripple that is much smaller than the signal then counts for little."""
ONE_SIDED_SHARE = 0.98
"""An indicator that keeps its sign this often is compared by ratio, and any other by difference."""
COARSE_SHARE = 0.05
"""A column that repeats its last value more often than this may stand still with a sound sensor."""

AGE_PENALTIES = (1e-6, 0.1, 1)
"""The ridge leaves the level free, and holds the bend more firmly than the slope."""
SETTING_PENALTIES = (0.3, 3, 30, 3000)
"""From settings that act freely to settings that don't count. Held-out tools choose."""
MILD_PENALTY = 3
MOST_FOLDS = 20
WILD_SPREADS = 4
"""A value further from the fit than this many typical residuals is pulled in to there."""

EXCEEDANCE = 0.1
"""The share of sound windows in which any column may pass its threshold. Few of those shifts also last."""
SMALLEST_SHIFT = 0.18
"""A change of less than a fifth is never drift, however steady the column."""
OVER_WORST_WINDOW = 1.2
"""Nor is one that a window of training came near."""
PRIOR_TOOLS = 2
"""Added to the degrees of freedom, since Student's t with one or two has tails that no shift would pass."""
LARGEST_SPREAD = 0.4
"""Tools seldom differ by more, however far age and settings move the column."""
QUANTILES = 2 * WINDOW_PASSES
MOST_WINDOWS = 2000
ROUNDS = 20
"""Of the threshold's iteration, which settles in about five."""


@dataclass(frozen=True)
class Fit:
    weights: Floats
    """From all passes."""
    residuals: Floats
    """Each under weights that never saw its group: its tool, or its combination of settings."""


def fit_reference(process: Process, lives: Sequence[Life]) -> dict[str, Any] | None:
    """A `Reference` as plain data, or None if there are too few tools to say what is usual."""
    records = records_of([life for life in lives if life.observations], ["statistics"])
    if len(records) < 2:
        return None
    clock, screen = fit_clock(process, records), fit_screen(process, records)
    ends = [float(count_age(clock, None, record.matrix.passes).age.max()) for record in records]
    conditions = Conditions(clock, max(ends), min(ends))

    observations = [each for record in records for each in record.life.observations]
    matrix = screened(process, screen, matrix_of(observations, records[0].matrix.names))
    tool = np.repeat(np.arange(len(records)), [len(record.number) for record in records])
    design = conditions.design(matrix.passes)
    matrix = replace(matrix, values=np.where(design.covered[:, None], matrix.values, np.nan))
    # Each setting that varies uses up one tool's evidence.
    varied = sum(len({each.settings.get(name) for each in matrix.passes} - {None}) > 1 for name in process.settings)
    tried = {each: index for index, each in enumerate(dict.fromkeys(design.combinations))}
    combination = np.array([tried[each] for each in design.combinations])
    scales, columns = _scales(process, matrix, tool), []
    for (channel, quantity), scale in scales.items():
        values = _values(matrix, channel, quantity)
        rows = np.isfinite(values)
        terms, scaled = design.terms[rows], np.arcsinh(values[rows] / scale)
        targets = robust_targets(terms, scaled)
        fit = held_out_ridge(terms, targets, scaled, tool[rows])
        usual = np.quantile(fit.residuals, (np.arange(QUANTILES) + 0.5) / QUANTILES)
        tools, chance = max(len(set(tool[rows])) - varied, 2), EXCEEDANCE / len(scales)
        threshold = threshold_of(fit.residuals, usual, spread=_spread(scaled), tools=tools, chance=chance)
        untried = untried_threshold_of(terms, targets, scaled, combination[rows], chance=chance)
        coarse = bool(np.mean(np.diff(values[rows]) == 0) > COARSE_SHARE)
        weights = tuple(fit.weights.tolist())
        columns.append(
            WatchedColumn(channel, quantity, scale, weights, tuple(usual.tolist()), threshold, coarse, untried)
        )
    reference = Reference(conditions, tuple(columns), _usual_faults(process, matrix, design), screen, tuple(tried))
    return asdict(_with_usual_life(reference, process, records), dict_factory=_plain)


def _with_usual_life(reference: Reference, process: Process, records: Sequence[Record]) -> Reference:
    """Where tools differ widely, those that reach the limit do so long before their common curve."""
    measured = [record for record in records if record.measured]
    if len(measured) < 2:
        return reference
    ages = [count_age(reference.conditions.clock, None, record.matrix.passes) for record in measured]
    curve, shares = fit_curve(measured, ages), []
    for record, own in zip(measured, ages, strict=True):
        at = np.flatnonzero(record.filled_um > process.limit_um)[:1]
        curve_duty = curve.duty_at(process.limit_um / curve.level(own.mean_settings[at]))
        shares += (curve.duty(own.age[at], own.mean_settings[at]) / (curve_duty + 1e-9)).tolist()
    return replace(reference, curve=curve, share_at_limit=min(float(np.median(shares or [1.0])), 1.0))


def robust_targets(terms: Floats, values: Floats) -> Floats:
    """The values, with wild ones pulled in so that they don't bend the curve: Huber's winsorising, in three rounds."""
    reach = WILD_SPREADS * _spread(values)
    targets = np.clip(values, np.median(values) - reach, np.median(values) + reach)
    for _ in range(2):
        fitted = terms @ _ridge(terms, targets)
        reach = WILD_SPREADS * np.median(np.abs(values - fitted))
        targets = np.clip(targets, fitted - reach, fitted + reach)
    return targets


def held_out_ridge(terms: Floats, targets: Floats, values: Floats, group: np.ndarray) -> Fit:
    """Ridge regression, w = (XᵀX + Λ)⁻¹ Xᵀy, with the settings' penalty that errs least on held-out groups.

    A fold is left out by taking its own XᵀX and Xᵀy from the totals. The residuals are those of `values`.
    """
    penalties = np.array([_penalties(terms, each) for each in SETTING_PENALTIES])
    gram, moment = terms.T @ terms, terms.T @ targets
    fold = np.unique(group, return_inverse=True)[1] % MOST_FOLDS
    predicted = np.empty((len(targets), len(penalties)))
    for each in range(fold.max() + 1):
        out = terms[fold == each]
        weights = np.linalg.solve(gram - out.T @ out + penalties, moment - out.T @ targets[fold == each])
        predicted[fold == each] = out @ weights.T
    best = np.argmin(np.square(targets[:, None] - predicted).sum(axis=0))
    return Fit(np.linalg.solve(gram + penalties[best], moment), values - predicted[:, best])


def threshold_of(residuals: Floats, usual: Floats, *, spread: float, tools: int, chance: float) -> float:
    """The distance that a window of an unseen tool passes with this chance, and beyond any that training has shown.

        threshold = max(SMALLEST_SHIFT,  t · √(mean(d²) + luck²),  OVER_WORST_WINDOW · max(d))

    d are the distances of training's windows, and t is the two-sided quantile of Student's t. Passes of one tool err
    together, so tools are its degrees of freedom. A few tools may also agree by luck, most of all on a column with a
    wide `spread` over age and settings: luck is half of that spread for two tools, and falls as tools^-1.5.
    """
    student_t = stats.t.isf(chance / 2, tools + PRIOR_TOOLS)
    luck = min(spread, LARGEST_SPREAD) / 2 * (2 / tools) ** 1.5
    threshold = np.inf
    # The threshold sets where residuals are cut off, which sets the threshold. From above, this settles.
    for _ in range(ROUNDS):
        distances = window_distances(winsorised(residuals, threshold), winsorised(usual, threshold))
        by_chance = student_t * np.sqrt(np.mean(distances**2) + luck**2)
        before, threshold = threshold, max(SMALLEST_SHIFT, by_chance, OVER_WORST_WINDOW * distances.max())
        if threshold == before:
            break
    return float(threshold)


def untried_threshold_of(
    terms: Floats, targets: Floats, values: Floats, combination: np.ndarray, *, chance: float
) -> float:
    """How far, with this chance, the regression misses at a combination of settings that it never saw.

        threshold = t · √mean(m²)

    m is the median residual of each combination when it is held out, and t is the two-sided quantile of Student's t.
    That miss is the same for every tool that runs there. Training's own windows don't show it: other tools ran
    at the same settings, or the misses of several short-lived tools average out.
    """
    combinations = np.unique(combination)
    if len(combinations) < 2:
        return 0.0
    residuals = held_out_ridge(terms, targets, values, combination).residuals
    misses = np.array([np.median(residuals[combination == each]) for each in combinations])
    return float(stats.t.isf(chance / 2, len(combinations) + PRIOR_TOOLS) * np.sqrt(np.mean(misses**2)))


def window_distances(residuals: Floats, usual: Floats) -> Floats:
    """Each window's Wasserstein distance from the `QUANTILES` usual values: the mean gap between like quantiles."""
    quantiles = np.sort(residuals[_windows(len(residuals))], axis=1).repeat(QUANTILES // WINDOW_PASSES, axis=1)
    return np.abs(quantiles - usual).mean(axis=1)


def _plain(fields: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value.item() if isinstance(value, np.generic) else value for name, value in fields}


def _values(matrix: FeatureMatrix, channel: str, quantity: str) -> Floats:
    name = feature_of(channel, quantity)
    return matrix.values[:, matrix.names.index(name)] if name in matrix.names else np.full(len(matrix.passes), np.nan)


def _scales(process: Process, matrix: FeatureMatrix, tool: np.ndarray) -> dict[tuple[str, str], float]:
    """The scale of each column worth watching: of channels, resultants and the indicators that follow wear best."""

    def usable(values: Floats) -> bool:
        known = np.isfinite(values)
        return bool(known.sum() >= FEWEST_VALUES and len(set(tool[known])) > 1 and np.ptp(values[known]) > 0)

    scales = {}
    for channel in process.channels:
        if usable(rms := _values(matrix, channel, "rms")):
            scales[channel, "mean"] = scales[channel, "std"] = LINEAR_SHARE_OF_RMS * float(np.nanmedian(rms))
    for name, parts in process.resultants.items():
        if usable(rms := _values(matrix, name, "rms")):
            scales[name, "rms"] = LINEAR_SHARE_OF_RMS * float(np.nanmedian(rms))
            # A tool that is mounted at another angle shares the same load differently between the parts.
            scales |= {key: float(np.nanmedian(rms)) for key in scales if key[0] in parts}
    found = {name: values for name in process.indicators if usable(values := _values(matrix, name, "value"))}
    for name in sorted(found, key=lambda name: -_trend(found[name], tool))[:MOST_INDICATORS]:
        values = found[name][np.isfinite(found[name])]
        size = float(np.median(np.abs(values[values != 0])))
        one_sided = max(np.mean(values > 0), np.mean(values < 0)) > ONE_SIDED_SHARE
        # asinh(x / scale) is a logarithm far above the scale, and a straight line below it.
        scales[name, "value"] = size / 100 if one_sided else 2 * size
    return scales


def _trend(values: Floats, tool: np.ndarray) -> float:
    """How steadily a column rises or falls within a life, from 0 to 1: its mean rank correlation with age."""
    lives = [life[np.isfinite(life)] for life in np.split(values, np.flatnonzero(np.diff(tool)) + 1)]
    ranks = [stats.rankdata(life) for life in lives if len(set(life)) > 1]
    return abs(sum(np.corrcoef(rank, np.arange(len(rank)))[0, 1] for rank in ranks)) / len(lives)


def _usual_faults(process: Process, matrix: FeatureMatrix, design: Placement) -> dict[str, dict[str, UsualFault]]:
    """The chance of a fault is a linear probability model: the ridge regression of 0 or 1."""
    usual: dict[str, dict[str, UsualFault]] = defaultdict(dict)
    for (channel, fault), faulty in faults_of(matrix, process).items():
        worst_share = float(faulty[_windows(len(faulty))].mean(axis=1).max())
        weights = _ridge(design.terms[design.covered], faulty[design.covered].astype(float))
        usual[channel][fault] = UsualFault(worst_share, tuple(weights.tolist()))
    return dict(usual)


def _ridge(terms: Floats, targets: Floats) -> Floats:
    return np.linalg.solve(terms.T @ terms + _penalties(terms, MILD_PENALTY), terms.T @ targets).astype(float)


def _penalties(terms: Floats, of_settings: float) -> Floats:
    return np.diag([*AGE_PENALTIES, *[of_settings] * (terms.shape[1] - AGE_TERMS)])


def _spread(values: Floats) -> float:
    """A standard deviation that wild values don't move."""
    return float(stats.iqr(values, scale="normal"))


def _windows(passes: int) -> np.ndarray:
    """Shape (windows, WINDOW_PASSES): the passes of each window, as if one machine ran the tools in a ring."""
    return (np.arange(0, passes, passes // MOST_WINDOWS + 1)[:, None] + np.arange(WINDOW_PASSES)) % passes
