"""Fitting the health index: what the sensors say of the share of life that is used, learned with no reading."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from toolwear.features.baseline import median
from toolwear.features.extract import BASE_SETS
from toolwear.models.gauge import Gauge, Rises, Signs, expected_index, log_likelihood, relative_noise, rises_of
from toolwear.models.lives import LOG_PRIOR, Regression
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
"""The most that the index is made of. Further ones mostly fit training's few edges by chance."""
SHARPNESS = 2.0
"""A feature's weight is its ratio of signal to noise, to this power."""
INNER_GROUPS = 8
"""The edges are held out in so many groups, to learn the noise."""
NOISES = np.geomspace(0.02, 5.12, 17)
CAUTION, NOISE_DOUBT = 1.5, 0.6
"""The prior of the noise is log-normal: its median is so many times the index's error on edges that it never saw,
since part of the index only repeats the age; and this is the standard deviation of its log."""
USELESS_NOISE = 2.0
"""An index that errs by twice its whole rise is dropped."""


@dataclass(frozen=True)
class AgedRecord:
    """A training edge on the clock of lives."""

    record: Record
    age: Floats
    """At each recorded pass."""
    settings: Floats
    """Standardised, and averaged over its life."""


@dataclass(frozen=True)
class _Sample:
    """A few passes of one edge, within its life."""

    life: float
    """Or the age that it reached, if it was retired."""
    ended: bool
    prior_lives: Floats
    age: Floats
    rises: Rises


def fit_gauge(edges: Sequence[AgedRecord], spans: Spans, regression: Regression) -> Gauge | None:
    """The index is fitted to the edges that ended. None if the sensors tell nothing that the age doesn't."""
    names = tuple(name for name in edges[0].record.matrix.names if name.partition("/")[0] in (*BASE_SETS, "indicator"))
    if not names:
        return None
    window = int(np.clip(WINDOW_SHARE * np.median([len(edge.age) for edge in edges]), 1, LONGEST_WINDOW))
    ended, samples = np.isfinite(spans.high), []
    for at in (*spaced(np.flatnonzero(ended), MOST_EDGES), *spaced(np.flatnonzero(~ended), MOST_EDGES)):
        if seen := _seen(edges[at], names, window, until=spans.high[at]):
            samples.append(_Sample(spans.middle[at], ended[at], regression.lives(edges[at].settings[None])[0], *seen))
    moments = [_moments(sample) for sample in samples if sample.ended]
    if len(moments) < LEAST_ENDED:
        return None
    usual_baseline = median(np.array([median(sample.rises.baseline) for sample in samples]))
    every = Gauge(names, np.ones(len(names)), np.ones(len(names)), usual_baseline, USELESS_NOISE, window)
    gauge, noise = _best_of(every, moments), _noise(every, samples, moments)
    return replace(gauge, noise=noise) if gauge and noise < USELESS_NOISE else None


def start_of(gauge: Gauge, edge: AgedRecord) -> float:
    """`Signs.start`, once the edge's baseline is settled. NaN if its sensors were never read."""
    starts = gauge.read(_rises(edge, gauge.names, gauge.window_passes), edge.age).start
    return float(median(starts)[0])


def _rises(edge: AgedRecord, names: tuple[str, ...], window: int) -> Rises:
    matrix = edge.record.matrix
    return rises_of((), window, [each.settings for each in matrix.passes], edge.age, matrix.select(names))


def _seen(edge: AgedRecord, names: tuple[str, ...], window: int, *, until: float) -> tuple[Floats, Rises] | None:
    """The age and the rises at a few passes. Each is the median of a window, as it is in serving."""
    rises = _rises(edge, names, window)
    chosen = spaced(np.flatnonzero((edge.age > rises.baseline_age) & (edge.age <= until)), PASSES_AN_EDGE)
    if not len(chosen):
        return None
    rows = np.column_stack([edge.age, rises.baseline_age, rises.risen])
    smooth = np.array([median(rows[max(row + 1 - window, 0) : row + 1]) for row in chosen])
    return smooth[:, 0], Rises(smooth[:, 2:], rises.baseline[chosen], smooth[:, 1], ())


def _moments(sample: _Sample) -> Floats:
    """Shape (3, features): the means of expected * rise, expected ** 2 and rise ** 2 over an edge's passes."""
    expected = expected_index(sample.age, sample.rises.baseline_age, sample.life)
    # A missing rise counts as none, so a feature that is often missing fits badly.
    risen = np.nan_to_num(sample.rises.risen)
    return np.array(np.broadcast_arrays(expected @ risen, expected @ expected, (risen**2).sum(axis=0))) / len(risen)


def _best_of(every: Gauge, moments: Sequence[Floats]) -> Gauge | None:
    """Regress each feature's rise on `expected_index`, through the origin, and keep those that fit best."""
    cross, expected_squared, risen_squared = np.sum(moments, axis=0)
    explained = cross**2 / (expected_squared * risen_squared + 1e-18)
    # The hundredth keeps a perfect fit from taking all the weight.
    merit = (explained / (1.01 - explained)) ** SHARPNESS
    best = np.argsort(-merit, kind="stable")[:FEATURES]
    best = best[merit[best] > 1e-3 * merit.max()]
    if not len(best):
        return None
    return replace(
        every,
        names=tuple(every.names[at] for at in best),
        slopes=cross[best] / expected_squared[best],
        weights=merit[best] / merit[best].sum(),
        usual_baseline=every.usual_baseline[best],
    )


def _noise(every: Gauge, samples: Sequence[_Sample], moments: Sequence[Floats]) -> float:
    """How far the index may be believed: the posterior mean of the log of its noise, on edges that it never saw.

    The first samples are those that ended, and have the `moments`.
    """
    groups, gain, squared_errors = min(INNER_GROUPS, len(moments)), np.zeros(len(NOISES)), []
    for group in range(groups):
        if not (gauge := _best_of(every, [each for at, each in enumerate(moments) if at % groups != group])):
            continue
        columns = places(every.names, gauge.names)
        for sample in samples[group::groups]:
            rises = Rises(
                sample.rises.risen[:, columns], sample.rises.baseline[:, columns], sample.rises.baseline_age, ()
            )
            signs = gauge.read(rises, sample.age)
            if (present := np.isfinite(signs.health[:, 0])).any():
                signs = Signs(*(each[present] for each in signs))
                gain += _gain(sample, signs)
                squared_errors += [_squared_error(sample, signs)] if sample.ended else []
    if not squared_errors:
        return USELESS_NOISE
    usual = max(CAUTION * float(np.sqrt(np.mean(squared_errors))), NOISES[0])
    return float(np.exp(softmax(gain - (np.log(NOISES / usual) / NOISE_DOUBT) ** 2 / 2) @ np.log(NOISES)))


def _squared_error(sample: _Sample, signs: Signs) -> float:
    expected = expected_index(signs.age, signs.baseline_age, sample.life)
    return float(np.mean(((signs.health - expected) / relative_noise(expected)) ** 2))


def _gain(sample: _Sample, signs: Signs) -> Floats:
    """For each of `NOISES`: the log of how much likelier the index makes what the edge did, as a mean over passes.

    By Bayes' rule that ratio is `p(index | what it did) / p(index)`. Arrays have the shape (noises, passes, lives).
    """
    noises = NOISES[:, None, None]
    likelihood = np.exp(log_likelihood(signs, sample.prior_lives, noises))
    if sample.ended:
        given_life = np.exp(log_likelihood(signs, np.array([sample.life]), noises))[:, :, 0]
    else:
        longer = sample.prior_lives >= min(sample.life, sample.prior_lives[-1])
        given_life = likelihood[:, :, longer] @ softmax(LOG_PRIOR[longer])
    return np.log(given_life / (likelihood @ softmax(LOG_PRIOR))).mean(axis=1)
