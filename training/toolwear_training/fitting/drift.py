"""What a bundle remembers of its training passes, for the drift check."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy import stats

from toolwear.drift.reference import (
    FEWEST_VALUES,
    WINDOW_PASSES,
    Column,
    Conditions,
    Reference,
    faults_of,
    tamed,
    values_of,
)
from toolwear.events import Observation
from toolwear.models.member import Floats
from toolwear.passes import Pass
from toolwear.process import Process
from toolwear_training.life import Life

EXCEEDANCE = 0.1
"""The share of sound windows in which any column may pass its threshold. Few of those shifts also last."""
SMALLEST_SHIFT = 0.18
"""A change of less than a fifth is never drift, however steady the column."""
MOST_INDICATORS = 16
MOST_WORDS = 50
FOLDS = 20
PENALTIES = (0.3, 3, 30, 3000)
QUANTILES = 2 * WINDOW_PASSES


def fit_reference(process: Process, lives: Sequence[Life]) -> dict[str, Any] | None:
    """A `Reference` as plain data, or None if there are too few tools to say what is usual."""
    lives = [life for life in lives if life.observations]
    if len(lives) < 2:
        return None
    observations = [each for life in lives for each in life.observations]
    conditions = _conditions(process, [each.pass_ for each in observations])
    covered = [[each for each in life.observations if conditions.cover(each.pass_)] for life in lives]
    kept = [each for life in covered for each in life]
    tool = np.repeat(np.arange(len(lives)), [len(life) for life in covered])
    terms = np.array([conditions.terms(each.pass_) for each in kept])
    varied = sum(high > low for low, high in conditions.numbers.values())
    varied += sum(len(words) > 1 for words in conditions.words.values())
    scales, columns = _scales(process, kept, tool), []
    for (channel, quantity), scale in scales.items():
        values = np.arcsinh(values_of(kept, channel, quantity) / scale)
        known = np.isfinite(values)
        weights, residuals = _regress(terms[known], values[known], tool[known])
        usual = np.quantile(residuals, (np.arange(QUANTILES) + 0.5) / QUANTILES)
        # Each setting that varies uses up one tool's evidence.
        tools = max(len(set(tool[known])) - varied, 2)
        threshold = _threshold(residuals, usual, _spread(values[known]), tools, EXCEEDANCE / len(scales))
        columns.append(Column(channel, quantity, scale, tuple(weights.tolist()), tuple(usual.tolist()), threshold))
    return asdict(Reference(conditions, tuple(columns), _usual_faults(process, observations)))


def _conditions(process: Process, passes: Sequence[Pass]) -> Conditions:
    seconds = [each.tool_age_s for each in passes if each.tool_age_s]
    numbers, words = {}, {}
    for name in process.settings:
        values = [each.settings[name] for each in passes if name in each.settings]
        if any(isinstance(value, str) for value in values):
            words[name] = tuple(word for word, _ in Counter(values).most_common(MOST_WORDS))
        elif values:
            numbers[name] = (float(min(values)), float(max(values)))
    return Conditions(bool(seconds), max(seconds or [each.number for each in passes]), numbers, words)


def _scales(process: Process, observations: Sequence[Observation], tool: np.ndarray) -> dict[tuple[str, str], float]:
    """The scale of each column worth watching: of channels, resultants and the indicators that follow wear best."""

    def usable(values: Floats) -> bool:
        known = np.isfinite(values)
        return bool(known.sum() >= FEWEST_VALUES and len(set(tool[known])) > 1 and np.ptp(values[known]) > 0)

    scales = {}
    for channel in process.channels:
        if usable(rms := values_of(observations, channel, "rms")):
            # An offset or a ripple that is small beside the signal counts for little.
            scales[channel, "mean"] = scales[channel, "std"] = float(np.nanmedian(rms)) / 4
    for name, parts in process.resultants.items():
        if usable(rms := values_of(observations, name, "rms")):
            scales[name, "rms"] = float(np.nanmedian(rms)) / 4
            # A tool that is mounted at another angle shares the same load differently between the parts.
            scales |= {key: float(np.nanmedian(rms)) for key in scales if key[0] in parts}
    found = {name: values for name in process.indicators if usable(values := values_of(observations, name, "value"))}
    for name in sorted(found, key=lambda name: -_trend(found[name], tool))[:MOST_INDICATORS]:
        values = found[name][np.isfinite(found[name])]
        size = float(np.median(np.abs(values[values != 0])))
        one_sided = max(np.mean(values > 0), np.mean(values < 0)) > 0.98
        scales[name, "value"] = size / 100 if one_sided else 2 * size
    return scales


def _trend(values: Floats, tool: np.ndarray) -> float:
    """How steadily a column rises or falls within a life, from 0 to 1: its mean rank correlation with age."""
    lives = [life[np.isfinite(life)] for life in np.split(values, np.flatnonzero(np.diff(tool)) + 1)]
    ranks = [stats.rankdata(life) for life in lives if len(set(life)) > 1]
    return abs(sum(np.corrcoef(rank, np.arange(len(rank)))[0, 1] for rank in ranks)) / len(lives)


def _regress(terms: Floats, values: Floats, tool: np.ndarray) -> tuple[Floats, Floats]:
    """Ridge weights from all tools, and each pass's residual under weights that never saw its tool.

    Settings count only as far as they help on held-out tools.
    """
    settings = np.ones(terms.shape[1] - 3)
    ridges = np.array([np.diag([1e-6, 0.1, 1, *penalty * settings]) for penalty in PENALTIES])
    fold = np.unique(tool, return_inverse=True)[1] % FOLDS
    gram, reach = terms.T @ terms, 4 * _spread(values)
    target = np.clip(values, np.median(values) - reach, np.median(values) + reach)
    for _ in range(2):
        # Wild passes are pulled in, so that they do not bend the curve.
        fitted = terms @ np.linalg.solve(gram + ridges[1], terms.T @ target)
        reach = 4 * np.median(np.abs(values - fitted))
        target = np.clip(target, fitted - reach, fitted + reach)
    moment, expected = terms.T @ target, np.empty((len(values), len(ridges)))
    for each in range(fold.max() + 1):
        out = terms[fold == each]
        others = moment - out.T @ target[fold == each]
        expected[fold == each] = out @ np.linalg.solve(gram - out.T @ out + ridges, others).T
    best = np.argmin(np.square(target[:, None] - expected).sum(axis=0))
    return np.linalg.solve(gram + ridges[best], moment), values - expected[:, best]


def _threshold(residuals: Floats, usual: Floats, spread: float, tools: int, chance: float) -> float:
    """The distance that a window of an unseen tool passes with this chance, and beyond any that training has shown.

    Passes of one tool err together, so tools are the degrees of freedom. A few tools may also agree by luck, most of
    all on a column with a wide `spread` over age and settings.
    """
    windows = np.sort(residuals[_windows(len(residuals))], axis=1).repeat(QUANTILES // WINDOW_PASSES, axis=1)
    reach, doubt = stats.t.isf(chance / 2, tools + 2), min(spread, 0.4) * (2 / tools) ** 1.5 / 2
    threshold = np.inf
    # The threshold sets where residuals are cut off, which sets the threshold. From above, this settles.
    for _ in range(20):
        distances = np.abs(tamed(windows, threshold) - tamed(usual, threshold)).mean(axis=1)
        threshold = max(SMALLEST_SHIFT, reach * np.sqrt(np.mean(distances**2) + doubt**2), 1.2 * distances.max())
    return float(threshold)


def _spread(values: Floats) -> float:
    return float(stats.iqr(values, scale="normal"))


def _windows(passes: int) -> np.ndarray:
    """Shape (windows, WINDOW_PASSES): the passes of each window, as if one machine ran the tools in a ring."""
    return (np.arange(0, passes, passes // 2000 + 1)[:, None] + np.arange(WINDOW_PASSES)) % passes


def _usual_faults(process: Process, observations: Sequence[Observation]) -> dict[str, dict[str, float]]:
    seen: dict[tuple[str, str], Floats] = defaultdict(lambda: np.zeros(len(observations)))
    for index, observation in enumerate(observations):
        for key in faults_of(observation, process):
            seen[key][index] = 1
    usual: dict[str, dict[str, float]] = {}
    for (channel, fault), where in seen.items():
        usual.setdefault(channel, {})[fault] = float(where[_windows(len(where))].mean(axis=1).max())
    return usual
