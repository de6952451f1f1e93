"""Fitting the model of lives to a set of edges, those that were retired early included. It sees no others."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from toolwear.features.baseline import Settings, same_operation
from toolwear.models.clock import Ages, Clock, count_age
from toolwear.models.health_index import HealthIndex
from toolwear.models.lives import RISKS, ByStart, Count, LifeModel, Regression
from toolwear.process import Process
from toolwear_training.fitting.clock import NO_EFFECT, fit_clock
from toolwear_training.fitting.health_index import AgedRecord, fit_health_index, start_of
from toolwear_training.fitting.records import Record
from toolwear_training.fitting.survival import LEAST_ENDED, Spans, count_ages, fit_regression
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


def fit_lives(process: Process, records: Sequence[Record], ends: Mapping[str, End]) -> LifeModel | None:
    """None if too few edges have ended."""
    records = [record for record in records if ends[record.life.tool].known]
    ended = sum(ends[record.life.tool].ended for record in records)
    if ended < LEAST_ENDED:
        return None
    clock = _with_lasting_pace(fit_clock(process, records), records)
    ages = [count_age(clock, None, record.matrix.passes) for record in records]
    steady = _steady_settings(clock, ages)
    is_steady = np.array([column.name in steady for column in clock.settings], bool)

    edges, bounds = [], []
    for record, counted in zip(records, ages, strict=True):
        end = ends[record.life.tool]
        last = min(int(np.searchsorted(record.number, end.passes)), len(record.number) - 1)
        edges.append(AgedRecord(record, counted.age, counted.mean_settings[last] * is_steady))
        bounds.append(_span(clock, record, counted, end))
    spans = Spans(*np.array(bounds).T)
    amounts = [at for at, column in enumerate(clock.settings) if is_steady[at] and column.word is None]
    regression = fit_regression(spans, np.array([edge.settings for edge in edges]), amounts)
    gauge = fit_health_index(edges, spans)

    columns = tuple(each if each.name in steady else replace(each, scale=NO_EFFECT) for each in clock.settings)
    firsts = [record.matrix.passes[0].settings for record in records]
    return LifeModel(
        clock=replace(clock, settings=columns),
        regression=regression,
        ended=ended,
        longest_age=float(spans.middle.max()),
        gauge=gauge,
        by_start=_by_start(gauge, edges, spans, amounts, regression) if gauge else None,
        counts=_counts([{name: first[name] for name in steady if name in first} for first in firsts], spans),
    )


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


def _steady_settings(clock: Clock, ages: Sequence[Ages]) -> list[str]:
    """Those that differ more between edges than within them.

    The others, such as the operation of a tool that does several, have about the same mean over every life. Lives can't
    show their effect, and a young edge's mean is far from any that was fitted.
    """
    between = np.var([each.settings.mean(axis=0) for each in ages], axis=0)
    within = np.mean([each.settings.var(axis=0) for each in ages], axis=0)
    names = np.array([column.name for column in clock.settings])
    return [
        name for name in dict.fromkeys(names.tolist()) if between[names == name].sum() > within[names == name].sum()
    ]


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
    gauge: HealthIndex, edges: Sequence[AgedRecord], spans: Spans, amounts: Sequence[int], plain: Regression
) -> ByStart:
    """The regression again, with each edge's first loads as one more term.

    That term's effect has a prior mean, which is taken out of the lives before the fit and put back after it.
    """
    starts = np.nan_to_num([start_of(gauge, edge) for edge in edges])
    scale = max(float(starts.std()), LEAST_START_SCALE)
    term, usual_effect = starts / scale, USUAL_START_EFFECT * plain.scatter
    factor = np.exp(-usual_effect * term)
    settings = np.column_stack([[edge.settings for edge in edges], term])
    regression = fit_regression(Spans(spans.low * factor, spans.high * factor), settings, amounts)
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
