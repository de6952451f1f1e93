"""Fitting the health index: what the sensors say of the share of life that is used, learned with no reading."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from toolwear.features.baseline import median, settings_of
from toolwear.features.extract import BASE_SETS
from toolwear.models.health_index import HealthIndex, Rises, expected_index, rises_of
from toolwear.models.member import Floats, places
from toolwear_training.fitting.records import Record, spaced
from toolwear_training.fitting.survival import LEAST_ENDED, Spans

MOST_EDGES = 40
"""Of those that ended. A dozen slopes need no more."""
PASSES_AN_EDGE = 16
"""Successive passes err together, so more would add time and no knowledge."""
WINDOW_SHARE, LONGEST_WINDOW = 0.06, 15
"""The window as a share of the typical record, and at most in passes."""
USUAL_POWER, POWERS, LEAST_FOR_POWER = 1.5, (1.0, 1.5, 2.0), 3
"""Loads usually rise faster toward the end. With so many ended edges, the power that fits them best is taken."""
FEATURES = 12
"""The most that the index is made of. Further ones mostly fit training's few edges by chance."""
SHARPNESS = 2.0
"""A feature's weight is its ratio of signal to noise, to this power."""
LEAST_UNEXPLAINED = 0.01
"""Added to each feature's noise, so that a perfect fit doesn't take all the weight."""
LEAST_MERIT = 1e-3
"""A feature with less than this share of the best one's weight is left out."""
INNER_GROUPS = 8
"""The edges are held out in so many groups, to learn the noise."""
CAUTION = 1.75
"""The noise is so many times the index's error on edges that it never saw, since part of it only repeats the age."""
LEAST_NOISE = 0.02
"""However well a few edges happen to agree."""
NOISES_WHEN_NEW = (0.15, 0.4, 1.0)
"""From an index whose error is the edges' differing slopes, to one whose error is the sensor's own noise."""
USELESS_NOISE = 2.0
"""An index that errs by twice its whole rise is dropped."""


@dataclass(frozen=True)
class AgedRecord:
    """A training edge on the clock of lives."""

    record: Record
    age: Floats
    """At each recorded pass."""


@dataclass(frozen=True)
class _Sample:
    """A few passes of one edge that ended, within its life."""

    life: float
    age: Floats
    rises: Rises

    def expected(self, power: float) -> Floats:
        return expected_index(power, self.age, self.rises.baseline_age, self.life)


def fit_health_index(edges: Sequence[AgedRecord], spans: Spans) -> HealthIndex | None:
    """The index is fitted to the edges that ended. None if the sensors tell nothing of the life."""
    names = tuple(name for name in edges[0].record.matrix.names if name.partition("/")[0] in (*BASE_SETS, "indicator"))
    if not names:
        return None
    window = int(np.clip(WINDOW_SHARE * np.median([len(edge.age) for edge in edges]), 1, LONGEST_WINDOW))
    ended = spaced(np.flatnonzero(np.isfinite(spans.high)), MOST_EDGES)
    found = (_sample(edges[at], names, window, float(spans.middle[at]), float(spans.high[at])) for at in ended)
    samples = [sample for sample in found if sample]
    if len(samples) < LEAST_ENDED:
        return None
    usual_baseline = median(np.array([median(sample.rises.baseline) for sample in samples]))
    ones, candidates = np.ones(len(names)), []
    for power in POWERS if len(samples) >= LEAST_FOR_POWER else (USUAL_POWER,):
        every = HealthIndex(names, ones, ones, power, usual_baseline, USELESS_NOISE, 1.0, window)
        if (health_index := _best_of(every, samples)) and (unseen := _held_out(every, samples)):
            candidates.append(_with_noise(health_index, unseen))
    candidates = [each for each in candidates if each.noise < USELESS_NOISE]
    # At an equal noise, an index that rises more steeply at the end of life places that end better.
    return min(candidates, key=lambda each: each.noise / each.power, default=None)


def start_of(health_index: HealthIndex, edge: AgedRecord) -> float:
    """`Signs.start`, once the edge's baseline is settled. NaN if its sensors were never read."""
    starts = health_index.read(_rises(edge, health_index.names, health_index.window_passes), edge.age).start
    return float(median(starts)[0])


def _rises(edge: AgedRecord, names: tuple[str, ...], window: int) -> Rises:
    matrix = edge.record.matrix
    return rises_of((), window, list(map(settings_of, matrix.passes)), edge.age, matrix.select(names))


def _sample(edge: AgedRecord, names: tuple[str, ...], window: int, life: float, until: float) -> _Sample | None:
    """Each pass stands for the median of a window, as it does in serving."""
    rises = _rises(edge, names, window)
    chosen = spaced(np.flatnonzero((edge.age > rises.baseline_age) & (edge.age <= until)), PASSES_AN_EDGE)
    if not len(chosen):
        return None
    rows = np.column_stack([edge.age, rises.baseline_age, rises.risen])
    smooth = np.array([median(rows[max(row + 1 - window, 0) : row + 1]) for row in chosen])
    age, baseline_age, risen = smooth[:, 0], smooth[:, 1], smooth[:, 2:]
    return _Sample(life, age, Rises(risen, rises.baseline[chosen], baseline_age, ()))


def _best_of(every: HealthIndex, samples: Sequence[_Sample]) -> HealthIndex | None:
    """Regress each feature's rise on `expected_index`, through the origin, and keep those that fit best."""
    weight = np.concatenate([np.full(len(each.age), 1 / len(each.age)) for each in samples])
    expected = np.concatenate([each.expected(every.power) for each in samples])
    # A missing rise counts as none, so a feature that is often missing fits badly.
    risen = np.nan_to_num(np.concatenate([each.rises.risen for each in samples]))
    cross, expected_squared, risen_squared = (weight * expected) @ risen, weight @ expected**2, weight @ risen**2
    explained = cross**2 / (expected_squared * risen_squared + 1e-18)
    merit = (explained / (1 - explained + LEAST_UNEXPLAINED)) ** SHARPNESS
    best = np.argsort(-merit, kind="stable")[:FEATURES]
    best = best[merit[best] > LEAST_MERIT * merit.max()]
    if not len(best):
        return None
    return replace(
        every,
        names=tuple(every.names[at] for at in best),
        slopes=cross[best] / expected_squared,
        weights=merit[best] / merit[best].sum(),
        usual_baseline=every.usual_baseline[best],
    )


def _held_out(every: HealthIndex, samples: Sequence[_Sample]) -> list[tuple[Floats, Floats]]:
    """For each edge: an index that never saw it, and the expected one."""
    groups, unseen = min(INNER_GROUPS, len(samples)), []
    for group in range(groups):
        if not (health_index := _best_of(every, [each for at, each in enumerate(samples) if at % groups != group])):
            continue
        for sample in samples[group::groups]:
            index = health_index.index(sample.rises.risen[:, places(every.names, health_index.names)])
            if (present := np.isfinite(index)).any():
                unseen.append((index[present], sample.expected(health_index.power)[present]))
    return unseen


def _with_noise(health_index: HealthIndex, unseen: Sequence[tuple[Floats, Floats]]) -> HealthIndex:
    """With the noise under which the errors on `unseen` edges are likeliest, if they are normal, times `CAUTION`."""
    fits = []
    for when_new in NOISES_WHEN_NEW:
        shaped = replace(health_index, noise_when_new=when_new)
        squares = [np.mean(((index - expected) / shaped.relative_noise(expected)) ** 2) for index, expected in unseen]
        noise = max(CAUTION * math.sqrt(np.mean(squares)), LEAST_NOISE)
        misfit = np.mean([np.log(noise * shaped.relative_noise(expected)).mean() for _, expected in unseen])
        fits.append((misfit, replace(shaped, noise=noise)))
    return min(fits, key=lambda fit: fit[0])[1]
