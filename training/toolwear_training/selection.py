"""Choosing the features to follow, and learning what is usual for each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from toolwear.datasets.process import Process
from toolwear.features.baseline import median, same_operation
from toolwear.features.extract import BASE_SETS
from toolwear.models.curve import Curve
from toolwear.models.inputs import Clock, Followed, Inputs, aged
from toolwear.models.member import Floats
from toolwear.models.readings import INDICATOR
from toolwear.models.screen import Screen, spread_of
from toolwear.models.settings import standardised
from toolwear_training.records import Record, spaced

FOLLOWED = 24
PASSES_A_TOOL = 60
BASELINE_SHARE = 0.06
SHARPNESS = 2.0


def fit_screen(process: Process, records: Sequence[Record]) -> Screen:
    spreads = [spread_of(channel) for channel in process.channels]
    names = (*spreads, *(INDICATOR + name for name in process.indicators))
    values = np.concatenate([record.readings.select(names) for record in records])
    low, high = _quantiles(values, 0.1, 0.9)
    channel = np.arange(len(names)) < len(spreads)
    reach = 100 * np.fmax(np.abs(low), np.abs(high))
    reach[~(reach > 0)] = np.inf
    return Screen(names, np.where(channel, low / 10, -reach), reach, np.where(channel, low / 2.5, np.nan))


def fit_inputs(clock: Clock, curve: Curve, records: Sequence[Record]) -> Inputs:
    """`records` are screened."""
    names, parts = records[0].readings.names, []
    for tool, record in enumerate(records):
        at = spaced(np.flatnonzero(np.isfinite(record.filled_um)), PASSES_A_TOOL)
        encoded = aged(clock, None, record.readings.passes)[2][at]
        run = tool * PASSES_A_TOOL + _operations([record.readings.passes[each].settings for each in at])
        parts.append((run, np.sqrt(record.filled_um[at]), encoded, record.readings.values[at]))
    run, root, encoded, values = map(np.concatenate, zip(*parts, strict=True))
    present = np.isfinite(values).any(axis=0)
    eligible = [name.partition("/")[0] in (*BASE_SETS, "indicator") for name in names]
    at = np.flatnonzero((np.isfinite(values).mean(axis=0) > 0.25) & np.array(eligible, bool))
    typical_passes = np.median([len(record.number) for record in records])
    followed = _follow([names[each] for each in at], values[:, at], run, root, standardised(clock.settings, encoded))
    followed = replace(
        followed,
        baseline_passes=int(np.clip(BASELINE_SHARE * typical_passes, np.clip(round(typical_passes / 5), 1, 3), 20)),
    )
    raw = tuple(name for name, kept in zip(names, present, strict=True) if kept)
    return Inputs(clock, curve, followed, raw, median(values[:, present]))


def _follow(names: list[str], values: Floats, run: np.ndarray, root: Floats, settings: Floats) -> Followed:
    """Rank features by their correlation with the root of the wear, within a tool and operation."""
    low, high = _quantiles(values, 0.02, 0.98)
    logged = np.fmin.reduce(values, axis=0) > 0
    ends = np.log([low, high], out=np.array([low, high]), where=logged)
    ends += np.array([[-0.5], [0.5]]) * (ends[1] - ends[0])
    low, high = np.exp(ends.clip(-690, 690), out=ends, where=logged)
    nothing = np.zeros(len(names))
    every = Followed(tuple(names), logged, low, high, nothing, nothing, nothing, 0)
    scaled = every.scaled(values)

    moments = []
    for rows in (run == each for each in np.unique(run)):
        known = np.isfinite(scaled[rows])
        x, y = _centred(scaled[rows], known), _centred(root[rows, None], known)
        moments.append([(x * y).mean(axis=0), (x * x).mean(axis=0), (y * y).mean(axis=0), nothing + rows.sum() - 1])
    xy, xx, yy, freedom = np.transpose(moments, (1, 0, 2))
    # Two passes always correlate fully, so a short life counts for less.
    weight = np.minimum(freedom, 5) + 1e-9
    correlation = np.abs((weight * xy / np.sqrt(xx * yy + 1e-24)).sum(axis=0) / weight.sum(axis=0))
    # The mean of each tool's correlation, and that of all together, in which tools that wore far count more.
    correlation = (correlation + np.abs(xy.sum(axis=0)) / np.sqrt(xx.sum(axis=0) * yy.sum(axis=0) + 1e-24)) / 2
    best = np.argsort(-correlation, kind="stable")[:FOLLOWED]
    slope = (xy.sum(axis=0) / (yy.sum(axis=0) + 1e-12))[best]
    relevance = (correlation[best] ** 2 / (1.01 - correlation[best] ** 2)) ** SHARPNESS + 1e-12

    design, usual = np.column_stack([np.ones(len(root)), settings]), np.empty((1 + settings.shape[1], len(best)))
    # Settings differ by tool, so a few tools would let them explain away every sensor's gain.
    crowding = settings.shape[1] / len(np.unique(run // PASSES_A_TOOL))
    penalty = np.diag([0.0] + [4 * crowding**2] * settings.shape[1])
    for column, unworn in enumerate((scaled[:, best] - root[:, None] * slope).T):
        seen = design[np.isfinite(unworn)]
        usual[:, column] = np.linalg.solve(seen.T @ seen + len(seen) * penalty, seen.T @ unworn[np.isfinite(unworn)])
    chosen = tuple(names[each] for each in best)
    return Followed(chosen, logged[best], low[best], high[best], slope, usual, relevance / relevance.sum(), 0)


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
