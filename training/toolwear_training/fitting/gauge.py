"""Fitting the health index: what the sensors say of the share of life that is used, learned with no reading."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from toolwear.features.baseline import median
from toolwear.features.extract import BASE_SETS
from toolwear.models.clock import Clock, count_age
from toolwear.models.lives import LOG_PRIOR, Gauge, expected_index, relative_noise, rises
from toolwear.models.member import Floats, places
from toolwear_training.fitting.records import Record, spaced
from toolwear_training.fitting.survival import LEAST_ENDED, Spans

MOST_EDGES = 40
"""Of those that ended, and again of those that were retired. A dozen slopes need no more."""
PASSES_AN_EDGE = 16
"""Successive passes err together, so more would add time and no knowledge."""
WINDOW_SHARE, LONGEST_WINDOW = 0.06, 15
"""The window as a share of the typical record, and at most in passes."""
FEATURES = 12
POWERS = (1.0, 2.0)
SHARPNESS = 2.0
"""A feature's weight is its ratio of signal to noise, to this power."""
INNER_GROUPS = 8
NOISES = np.geomspace(0.02, 5.12, 17)
CAUTION, NOISE_DOUBT = 1.5, 0.6
"""The prior of the noise is log-normal: its median is so many times the index's error on edges that it never saw,
since part of the index only repeats the age; and this is the standard deviation of its log."""
USELESS_NOISE = 2.0


@dataclass(frozen=True)
class _Sample:
    """A few passes of one edge, within its life."""

    life: float
    """Or the age that it reached, if it was retired."""
    ended: bool
    prior_lives: Floats
    age: Floats
    baseline_age: Floats
    risen: Floats
    """Shape (passes, features)."""


def fit_gauge(clock: Clock, records: Sequence[Record], spans: Spans, prior_lives: Sequence[Floats]) -> Gauge | None:
    """The index is fitted to the edges that ended. How far it is believed is learned on edges that it never saw.

    `prior_lives` has `Regression.lives` of each record. None if the sensors tell nothing that the age doesn't.
    """
    names = tuple(name for name in records[0].matrix.names if name.partition("/")[0] in (*BASE_SETS, "indicator"))
    if not names:
        return None
    window = int(np.clip(WINDOW_SHARE * np.median([len(record.number) for record in records]), 1, LONGEST_WINDOW))
    ended, samples = np.isfinite(spans.high), []
    for at in (*spaced(np.flatnonzero(ended), MOST_EDGES), *spaced(np.flatnonzero(~ended), MOST_EDGES)):
        if len(seen := _seen(clock, records[at], names, window, until=spans.high[at])):
            samples.append(_Sample(spans.middle[at], ended[at], prior_lives[at], seen[:, 0], seen[:, 1], seen[:, 2:]))
    moments = [_moments(sample) for sample in samples if sample.ended]
    if len(moments) < LEAST_ENDED or not (gauge := _best_index(names, window, moments)):
        return None

    groups, gain, squared_errors = min(INNER_GROUPS, len(moments)), np.zeros(len(NOISES)), []
    for group in range(groups):
        blind = _best_index(names, window, [each for at, each in enumerate(moments) if at % groups != group])
        for sample in samples[group::groups] if blind else []:
            assert blind
            sensed = np.array(
                [blind.index(sample.risen[:, places(names, blind.names)]), sample.age, sample.baseline_age]
            )
            if (sensed := sensed[:, np.isfinite(sensed[0])]).size:
                gain += _gain(blind, sample, sensed)
                squared_errors += [_squared_error(blind, sample, sensed)] if sample.ended else []
    if not squared_errors:
        return None
    usual = max(CAUTION * float(np.sqrt(np.mean(squared_errors))), NOISES[0])
    noise = float(np.exp(softmax(gain - (np.log(NOISES / usual) / NOISE_DOUBT) ** 2 / 2) @ np.log(NOISES)))
    return replace(gauge, noise=noise) if noise < USELESS_NOISE else None


def _seen(clock: Clock, record: Record, names: tuple[str, ...], window: int, *, until: float) -> Floats:
    """A row for each of a few passes: the age, the baseline's age, and the rises. Each is the median of a window."""
    passes = record.matrix.passes
    age = count_age(clock, None, passes).age
    risen, baseline_age, _ = rises((), window, [each.settings for each in passes], age, record.matrix.select(names))
    rows = np.column_stack([age, baseline_age, risen])
    chosen = spaced(np.flatnonzero((age > baseline_age) & (age <= until)), PASSES_AN_EDGE)
    return np.array([median(rows[max(row + 1 - window, 0) : row + 1]) for row in chosen])


def _moments(sample: _Sample) -> Floats:
    """Shape (3, powers, features): the means of expected * rise, expected ** 2 and rise ** 2 over an edge's passes."""
    expected = np.array([expected_index(power, sample.age, sample.baseline_age, sample.life) for power in POWERS])
    # A missing rise counts as none, so a feature that is often missing fits badly.
    risen = np.nan_to_num(sample.risen)
    sums = np.broadcast_arrays(expected @ risen, (expected**2).sum(axis=1)[:, None], (risen**2).sum(axis=0))
    return np.array(sums) / len(risen)


def _best_index(names: tuple[str, ...], window: int, moments: Sequence[Floats]) -> Gauge | None:
    """Regress each feature's rise on `share of life ** power`, through the origin, and keep those that fit best."""
    cross, expected_squared, risen_squared = np.sum(moments, axis=0)
    explained = cross**2 / (expected_squared * risen_squared + 1e-18)
    signal_to_noise = explained / (1.01 - explained)
    best = np.argsort(-signal_to_noise, axis=1, kind="stable")[:, :FEATURES]
    merit = np.take_along_axis(signal_to_noise, best, axis=1) ** SHARPNESS
    # At an equal fit, an index that rises more steeply at the end of life places that end better.
    power = int(np.argmax(merit.sum(axis=1) ** (1 / SHARPNESS) * POWERS))
    useful = merit[power] > 1e-3 * merit[power, 0]
    if not useful.any():
        return None
    chosen, weights = best[power, useful], merit[power, useful]
    slopes = cross[power, chosen] / expected_squared[power, chosen]
    return Gauge(tuple(names[at] for at in chosen), slopes, weights / weights.sum(), POWERS[power], 1.0, window)


def _squared_error(gauge: Gauge, sample: _Sample, sensed: Floats) -> float:
    expected = expected_index(gauge.power, sensed[1], sensed[2], sample.life)
    return float(np.mean(((sensed[0] - expected) / relative_noise(expected)) ** 2))


def _gain(gauge: Gauge, sample: _Sample, sensed: Floats) -> Floats:
    """For each of `NOISES`: the log of how much likelier the index makes what the edge did, as a mean over passes.

    By Bayes' rule that ratio is `p(index | what it did) / p(index)`.
    """
    gauges = replace(gauge, noise=NOISES[:, None, None])  # type: ignore[arg-type]
    likelihood = np.exp(gauges.log_likelihood(sensed[:, :, None], sample.prior_lives))
    if sample.ended:
        given_life = np.exp(gauges.log_likelihood(sensed[:, :, None], np.array([sample.life])))[:, :, 0]
    else:
        longer = sample.prior_lives >= min(sample.life, sample.prior_lives[-1])
        given_life = likelihood[:, :, longer] @ softmax(LOG_PRIOR[longer])
    return np.log(given_life / (likelihood @ softmax(LOG_PRIOR))).mean(axis=1)
