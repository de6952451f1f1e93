"""Fitting the model of lives to a set of edges, those that were retired early included. It sees no others."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from heapq import nlargest

import numpy as np

from toolwear.features.baseline import Settings, same_operation
from toolwear.models.clock import LEAST_STEP, Ages, Clock, count_age
from toolwear.models.damage import Pool, PoolName, level_of
from toolwear.models.health_index import HealthIndex
from toolwear.models.lives import RISKS, ByStart, Count, LifeModel, Regression
from toolwear.models.member import Floats
from toolwear.passes import Pass
from toolwear.process import Process
from toolwear_training.fitting.clock import NO_EFFECT, fit_clock
from toolwear_training.fitting.health_index import AgedRecord, fit_health_index, start_of
from toolwear_training.fitting.records import Record
from toolwear_training.fitting.survival import LEAST_ENDED, Group, Spans, count_ages, fit_regression
from toolwear_training.life import End

PRIOR_PASSES = np.array([0.1, 0.5, 2.0, 6.0, 20.0])
"""What training's pace may be worth, in an edge's own passes."""
USUAL_START_EFFECT = -0.7
"""The prior mean of the effect of a start that is one standard deviation high, in standard deviations of log life."""
LEAST_START_SCALE = 0.1
"""Starts that differ by much less than this share of a life's rise differ by noise, and get little effect."""
LEAST_SPAN_PASSES = 0.1
"""Ages may stand still, and a span needs a width."""
MOST_COUNTS = 32
"""Settings beyond so many share the count of all."""
POOL_SIZES: dict[PoolName, tuple[float, ...]] = {
    "machine": (0.02, 0.06, 0.15, 0.35),
    "operation": (0.05, 0.15, 0.4, 1.0),
}
"""Equally likely prior standard deviations of the effects on the log of life. Programs differ more than machines."""
LEAST_LIVES, MOST_LEVELS = 0.5, 30
"""A machine or an operation counts as new until it has cut that share of a life, and is among so many most used."""
MOST_PRIOR_PASSES = 50.0

Fit = partial[Regression]


@dataclass(frozen=True)
class _Work:
    """What an edge cut within its life, with a row a pass."""

    passes: Sequence[Pass]
    terms: Floats
    steps: Floats
    """The age that each pass added."""

    @cached_property
    def shares(self) -> Floats:
        return self.steps / self.steps.sum()


def fit_lives(process: Process, records: Sequence[Record], ends: Mapping[str, End]) -> LifeModel | None:
    """None if too few edges have ended."""
    records = [record for record in records if ends[record.life.tool].known]
    ended = sum(ends[record.life.tool].ended for record in records)
    if ended < LEAST_ENDED:
        return None
    clock = _with_lasting_pace(fit_clock(process, records), records)
    columns = tuple(replace(each, scale=NO_EFFECT) if each.name in POOL_SIZES else each for each in clock.settings)
    clock = replace(clock, settings=columns)
    ages = [count_age(clock, None, record.matrix.passes) for record in records]
    edges = [(record, counted, ends[record.life.tool]) for record, counted in zip(records, ages, strict=True)]
    spans = Spans(*np.array([_span(clock, *edge) for edge in edges]).T)
    work = [_work(*edge) for edge in edges]
    pools = tuple(pool for name in POOL_SIZES if (pool := _pool(name, work, spans)))
    work = [_with_pools(each, pools) for each in work]

    starts = np.cumsum([len(clock.settings), *(len(pool.shares) for pool in pools)])
    groups = [Group(range(*starts[at : at + 2]), POOL_SIZES[pool.name]) for at, pool in enumerate(pools)]
    amounts = [at for at, column in enumerate(clock.settings) if column.word is None and column.scale != NO_EFFECT]
    fit = partial(fit_regression, amounts=amounts, pools=groups)
    mixing = partial(_by_miners_rule, work)
    regression = fit(spans, np.array([each.shares @ each.terms for each in work]), mixing=mixing)
    mean_terms, shift = mixing(regression.coefficients[1:])
    even_spans = Spans(spans.low * np.exp(shift), spans.high * np.exp(shift))

    aged = [AgedRecord(record, counted.age) for record, counted, _ in edges]
    health_index = fit_health_index(aged, spans)
    prior_passes = _prior_passes(work, [column.name for column in clock.settings], pools)
    steady = {column.name for column, prior in zip(clock.settings, prior_passes, strict=False) if prior < 1}
    firsts = [record.matrix.passes[0].settings for record in records]
    return LifeModel(
        clock=clock,
        regression=regression,
        ended=ended,
        longest_age=float(spans.middle.max()),
        gauge=health_index,
        by_start=_by_start(health_index, aged, even_spans, mean_terms, fit, regression) if health_index else None,
        counts=_counts([{name: first[name] for name in first if name in steady} for first in firsts], spans),
        pools=pools,
        prior_passes=prior_passes,
        rate_doubt=float(np.std(mean_terms * prior_passes / (1 + prior_passes) @ regression.coefficients[1:])),
    )


def _work(record: Record, ages: Ages, end: End) -> _Work:
    lived = slice(int(np.searchsorted(record.number, end.passes)) + 1)
    steps = np.maximum(ages.age - np.append(0, ages.age[:-1]), LEAST_STEP)
    return _Work(record.matrix.passes[lived], ages.settings[lived], steps[lived])


def _pool(name: PoolName, work: Sequence[_Work], spans: Spans) -> Pool | None:
    """None unless some level that has a name has cut enough. A retired edge counts for a part of a life."""
    ended, ages = np.isfinite(spans.high), spans.middle
    worth = np.where(ended, 1, np.minimum(ages / np.median(ages[ended]), 1))
    lives: dict[str, float] = defaultdict(float)
    for each, edge_worth in zip(work, worth, strict=True):
        for pass_, share in zip(each.passes, (edge_worth * each.shares).tolist(), strict=True):
            lives[level_of(pass_, name)] += share
    levels = sorted(level for level in nlargest(MOST_LEVELS, lives, lives.__getitem__) if lives[level] >= LEAST_LIVES)
    if not any(levels):
        return None
    return Pool(name, tuple(levels), np.array([*(lives[level] for level in levels), 0]) / worth.sum())


def _with_pools(work: _Work, pools: Sequence[Pool]) -> _Work:
    """Rare levels teach nothing of the term for a new one, which so keeps all its doubt."""
    terms = [pool.terms(work.passes) * (pool.shares > 0) for pool in pools]
    return replace(work, terms=np.concatenate([work.terms, *terms], axis=1))


def _by_miners_rule(work: Sequence[_Work], effects: Floats) -> tuple[Floats, Floats]:
    """A `Mixing`. An edge lives `1 / mean(rate)`, and its terms are weighted by the damage that they did."""
    done = [each.shares * np.exp(-each.terms @ effects) for each in work]
    mean_rates = np.array([damage.sum() for damage in done])
    mean_terms = np.array([damage @ each.terms for damage, each in zip(done, work, strict=True)]) / mean_rates[:, None]
    return mean_terms, np.log(mean_rates) + mean_terms @ effects


def _prior_passes(work: Sequence[_Work], settings: Sequence[str], pools: Sequence[Pool]) -> Floats:
    """Empirical Bayes: the variance within edges over that between them, for each setting and pool as a whole."""
    names = np.array([*settings, *(pool.name for pool in pools for _ in pool.shares)], str)
    same = names[:, None] == names
    means, squares = (np.array([each.shares @ each.terms**power for each in work]) for power in (1, 2))
    between, within = same @ means.var(axis=0), same @ (squares - means**2).mean(axis=0)
    # Nothing tells how much of a new program will follow, so all of it may.
    return (within / (between + 1e-9)).clip(0, MOST_PRIOR_PASSES) * squares.any(axis=0)


def _with_lasting_pace(clock: Clock, records: Sequence[Record]) -> Clock:
    """The pace turns all the seconds that are left into passes, so it must foretell the rest of a life, not one pass.

    Training's pace gets the weight that does so best: none where each edge keeps a pace of its own, and much where
    the first cuts say little of the later ones.
    """
    if not clock.in_seconds:
        return clock
    aged = ([(each.number, each.tool_age_s) for each in record.matrix.passes if each.tool_age_s] for record in records)
    marks = [np.array(pairs).T for pairs in aged if pairs]
    usual_s = sum(age_s[-1] for _, age_s in marks) / sum(number[-1] for number, _ in marks)
    misses = np.zeros(len(PRIOR_PASSES))
    for number, age_s in marks:
        pace_s = (PRIOR_PASSES[:, None] * usual_s + age_s) / (PRIOR_PASSES[:, None] + number)
        told, left = (age_s[-1] - age_s) / pace_s, number[-1] - number
        misses += np.abs(told - left).mean(axis=1) / number[-1]
    return replace(clock, age_a_pass=float(usual_s), prior_passes=float(PRIOR_PASSES[misses.argmin()]))


def _span(clock: Clock, record: Record, ages: Ages, end: End) -> tuple[float, float]:
    """The ages between which the life ended."""

    def age_after(number: int) -> float:
        unrecorded = max(number - record.number[-1], 0)
        return float(np.interp(number, [0, *record.number], [0, *ages.age]) + unrecorded * ages.age_a_pass[-1])

    least = LEAST_SPAN_PASSES * clock.age_a_pass
    if not end.ended:
        return max(age_after(end.passes), least), math.inf
    low = age_after(end.passes if end.earliest is None else end.earliest)
    return low, max(age_after(end.passes + 1), low + least)


def _by_start(
    health_index: HealthIndex, edges: Sequence[AgedRecord], spans: Spans, terms: Floats, fit: Fit, plain: Regression
) -> ByStart:
    """The regression again, with each edge's first loads as one more term.

    That term's effect has a prior mean, which is taken out of the lives before the fit and put back after it.
    """
    starts = np.nan_to_num([start_of(health_index, edge) for edge in edges])
    scale = max(float(starts.std()), LEAST_START_SCALE)
    term, usual_effect = starts / scale, USUAL_START_EFFECT * plain.scatter
    factor = np.exp(-usual_effect * term)
    regression = fit(Spans(spans.low * factor, spans.high * factor), np.column_stack([terms, term]))
    coefficients = np.append(regression.coefficients[:-1], regression.coefficients[-1] + usual_effect)
    return ByStart(replace(regression, coefficients=coefficients), scale, float(term.min()), float(term.max()))


def _counts(settings: Sequence[Settings], spans: Spans) -> tuple[Count, ...]:
    """One for each set of settings at which an edge has ended, and one for all together."""
    groups: list[Settings] = []
    for each, high in zip(settings, spans.high, strict=True):
        if np.isfinite(high) and len(groups) < MOST_COUNTS and not any(same_operation(each, seen) for seen in groups):
            groups.append(each)
    of_all = Count({}, count_ages(spans, np.array(RISKS)))
    if len(groups) == 1:
        return (of_all,)
    counts = []
    for group in groups:
        members = np.array([same_operation(each, group) for each in settings])
        counts.append(Count(group, count_ages(Spans(spans.low[members], spans.high[members]), np.array(RISKS))))
    return (*counts, of_all)
