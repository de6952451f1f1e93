"""Choosing the features to follow, and learning what is usual for each."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from toolwear.features.baseline import median, same_operation
from toolwear.features.extract import BASE_SETS
from toolwear.models.clock import Clock, count_age
from toolwear.models.curve import Curve
from toolwear.models.inputs import Followed, Inputs, scaled
from toolwear.models.matrix import INDICATOR
from toolwear.models.member import Floats
from toolwear.models.screen import Screen, spread_of
from toolwear.models.settings import standardised
from toolwear.process import Process
from toolwear_training.fitting.records import Record, spaced

FOLLOWED = 24
PASSES_A_TOOL = 60
BASELINE_SHARE = 0.06
SHARPNESS = 2.0
LATE_TRUST = 3.0
"""Features agree on an edge's wear while their gains differ, so a late first reading says more than each would."""


def fit_screen(process: Process, records: Sequence[Record]) -> Screen:
    spreads = [spread_of(channel) for channel in process.channels]
    names = (*spreads, *(INDICATOR + name for name in process.indicators))
    values = np.concatenate([record.matrix.select(names) for record in records])
    low, high = _quantiles(values, 0.1, 0.9)
    channel = np.arange(len(names)) < len(spreads)
    reach = 100 * np.fmax(np.abs(low), np.abs(high))
    reach[~(reach > 0)] = np.inf
    return Screen(names, np.where(channel, low / 10, -reach), reach, np.where(channel, low / 2.5, np.nan))


def fit_inputs(clock: Clock, curve: Curve, records: Sequence[Record]) -> Inputs:
    """`records` are screened."""
    names, parts = records[0].matrix.names, []
    for tool, record in enumerate(records):
        at = spaced(np.flatnonzero(np.isfinite(record.filled_um)), PASSES_A_TOOL)
        ages = count_age(clock, None, record.matrix.passes)
        prior_um = curve.wear_um(curve.duty(ages.age, ages.mean_settings))[at]
        run = tool * PASSES_A_TOOL + _operations([record.matrix.passes[each].settings for each in at])
        parts.append((run, record.filled_um[at], prior_um, ages.encoded[at], record.matrix.values[at]))
    run, wear_um, prior_um, encoded, values = map(np.concatenate, zip(*parts, strict=True))
    root = np.sqrt(wear_um)

    eligible = np.array([name.partition("/")[0] in (*BASE_SETS, "indicator") for name in names], bool)
    at = np.flatnonzero(eligible & (np.isfinite(values).mean(axis=0) > 0.25))
    logged, low, high = _ranges(values[:, at])
    levels = scaled(values[:, at], logged, low, high)
    correlation, slope = _following(levels, root, run)
    best = np.argsort(-correlation, kind="stable")[:FOLLOWED]
    relevance = (correlation[best] ** 2 / (1.01 - correlation[best] ** 2)) ** SHARPNESS + 1e-12
    unworn = levels[:, best] - root[:, None] * slope[best]
    usual, scatter = _usual(unworn, standardised(clock.settings, encoded), run // PASSES_A_TOOL)
    life = np.median([len(record.number) for record in records])
    followed = Followed(
        names=tuple(names[each] for each in at[best]),
        logged=logged[best],
        low=low[best],
        high=high[best],
        slope=slope[best],
        usual=usual,
        ambiguity=LATE_TRUST
        * slope[best] ** 2
        * np.mean((root - np.sqrt(prior_um)) ** 2)
        / (scatter * wear_um.mean() + 1e-12),
        relevance=relevance / relevance.sum(),
        # A baseline is three passes, or more of a long life, whose first are often partial; but a fifth of a short one.
        baseline_passes=int(np.clip(BASELINE_SHARE * life, np.clip(round(life / 5), 1, 3), 20)),
    )
    present = np.isfinite(values).any(axis=0)
    return Inputs(clock, curve, followed, tuple(compress(names, present)), median(values[:, present]))


def _ranges(values: Floats) -> tuple[np.ndarray, Floats, Floats]:
    """Which features are positive, and their usual range with as much again at each end."""
    logged, ends = np.fmin.reduce(values, axis=0) > 0, np.array(_quantiles(values, 0.02, 0.98))
    np.log(ends, out=ends, where=logged)
    ends += np.array([[-1], [1]]) * (ends[1] - ends[0])
    low, high = np.exp(ends.clip(-690, 690), out=ends, where=logged)
    return logged, low, high


def _following(levels: Floats, root: Floats, run: np.ndarray) -> tuple[Floats, Floats]:
    """Each feature's correlation with the root of the wear, and its slope, within a tool and operation."""
    moments, weights = [], []
    for rows in (run == each for each in np.unique(run)):
        known = np.isfinite(levels[rows])
        x, y = _centred(levels[rows], known), _centred(root[rows, None], known)
        moments.append([(x * y).mean(axis=0), (x * x).mean(axis=0), (y * y).mean(axis=0)])
        # Two passes always correlate fully, so a short life counts for less.
        weights.append(min(rows.sum() - 1, 5) + 1e-9)
    xy, xx, yy = np.transpose(moments, (1, 0, 2))
    each = np.dot(weights, xy / np.sqrt(xx * yy + 1e-24)) / sum(weights)
    # All together, tools that wore far count more.
    together = xy.sum(axis=0) / np.sqrt(xx.sum(axis=0) * yy.sum(axis=0) + 1e-24)
    return (np.abs(each) + np.abs(together)) / 2, xy.sum(axis=0) / (yy.sum(axis=0) + 1e-12)


def _usual(unworn: Floats, settings: Floats, tool: np.ndarray) -> tuple[Floats, Floats]:
    """Each feature's level with the wear taken out, as a line in the settings; and its variance about that line.

    Where settings differ by tool, a few tools would let them explain away every sensor's gain, so they are held back.
    What a setting does within a tool is free of the gain, and counts a hundred times as much.
    """
    design, usual = np.column_stack([np.ones(len(tool)), settings]), np.empty((1 + settings.shape[1], unworn.shape[1]))
    _, starts, index, counts = np.unique(tool, return_index=True, return_inverse=True, return_counts=True)
    weighted = design + 99 * (design - (np.add.reduceat(design, starts) / counts[:, None])[index])
    penalty = np.diag([0.0] + [4 * (settings.shape[1] / len(starts)) ** 2] * settings.shape[1])
    for column, level in enumerate(unworn.T):
        seen = np.isfinite(level)
        gram = weighted[seen].T @ design[seen] + seen.sum() * penalty
        usual[:, column] = np.linalg.solve(gram, weighted[seen].T @ level[seen])
    return usual, np.nanmean((unworn - design @ usual) ** 2, axis=0)


def _operations(settings: list) -> np.ndarray:
    """For each pass, the first with the same operation. If hardly any two share one, they count as one."""
    firsts: list[int] = []
    found = []
    for at, each in enumerate(settings):
        found.append(next((first for first in firsts if same_operation(settings[first], each)), at))
        firsts += [at] * (found[-1] == at)
    return np.array(found) * (len(firsts) <= len(settings) / 2)


def _centred(values: Floats, known: np.ndarray) -> Floats:
    values = np.where(known, values, 0)
    return known * (values - values.sum(axis=0) / known.sum(axis=0).clip(1))


def _quantiles(values: Floats, *shares: float) -> list[Floats]:
    """Of each column, NaN aside."""
    ordered, last = np.sort(values, axis=0), (np.isfinite(values).sum(axis=0) - 1).clip(0)
    return [ordered[np.rint(share * last).astype(int), np.arange(values.shape[1])] for share in shares]
