"""Fitting the model of lives to a set of edges, those that were retired early included. It sees no others."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from toolwear.features.baseline import Settings, same_operation
from toolwear.models.clock import Clock, count_age
from toolwear.models.lives import RISKS, Count, LifeModel
from toolwear.models.member import Floats
from toolwear.process import Process
from toolwear_training.fitting.curve import fit_clock
from toolwear_training.fitting.gauge import fit_gauge
from toolwear_training.fitting.records import Record
from toolwear_training.fitting.survival import LEAST_ENDED, Spans, count_ages, fit_regression
from toolwear_training.life import End

PACE_PRIOR_PASSES, PACE_MEMORY_PASSES = 6.0, 30.0
"""The pace turns all the seconds that are left into passes, so a few short cuts must not move it far."""
MOST_COUNTS = 32


def fit_lives(process: Process, records: Sequence[Record], ends: Mapping[str, End]) -> LifeModel | None:
    """None if too few edges have ended."""
    records = [record for record in records if ends[record.life.tool].known]
    ended = sum(ends[record.life.tool].ended for record in records)
    if ended < LEAST_ENDED:
        return None
    clock = fit_clock(process, records)
    steady = _steady_settings(clock, records)
    # An endless scale makes a setting's standardised value 0, whatever it is.
    columns = tuple(each if each.name in steady else replace(each, scale=1e30) for each in clock.settings)
    clock = replace(clock, settings=columns, prior_passes=PACE_PRIOR_PASSES, memory_passes=PACE_MEMORY_PASSES)
    lows, highs, settings = zip(*(_span(clock, record, ends[record.life.tool]) for record in records), strict=True)
    spans = Spans(np.array(lows), np.array(highs))
    regression = fit_regression(spans, np.array(settings))
    firsts = [record.matrix.passes[0].settings for record in records]
    return LifeModel(
        clock,
        regression,
        ended,
        float(spans.middle.max()),
        fit_gauge(clock, records, spans, [regression.lives(each) for each in settings]),
        _counts([{name: first[name] for name in steady if name in first} for first in firsts], spans),
    )


def _steady_settings(clock: Clock, records: Sequence[Record]) -> list[str]:
    """Those that differ more between edges than within them.

    The others, such as the operation of a tool that does several, have about the same mean over every life. Lives can't
    show their effect, and a young edge's mean is far from any that was fitted.
    """
    values = [count_age(clock, None, record.matrix.passes).settings for record in records]
    between = np.var([each.mean(axis=0) for each in values], axis=0)
    within = np.mean([each.var(axis=0) for each in values], axis=0)
    names = np.array([column.name for column in clock.settings])
    return [
        name for name in dict.fromkeys(names.tolist()) if between[names == name].sum() > within[names == name].sum()
    ]


def _span(clock: Clock, record: Record, end: End) -> tuple[float, float, Floats]:
    """The ages between which the life ended, and the mean settings until then."""
    ages = count_age(clock, None, record.matrix.passes)

    def age_after(number: int) -> float:
        unrecorded = max(number - record.number[-1], 0)
        return float(np.interp(number, [0, *record.number], [0, *ages.age]) + unrecorded * ages.age_a_pass[-1])

    # Ages may stand still, and a span needs a width.
    least = clock.age_a_pass / 10
    last = min(int(np.searchsorted(record.number, end.passes)), len(record.number) - 1)
    if not end.ended:
        return max(age_after(end.passes), least), np.inf, ages.mean_settings[last]
    low = age_after(end.passes if end.earliest is None else end.earliest)
    return low, max(age_after(end.passes + 1), low + least), ages.mean_settings[last]


def _counts(settings: Sequence[Settings], spans: Spans) -> tuple[Count, ...]:
    """One for each set of settings at which an edge has ended, and one for all together."""
    groups: list[Settings] = []
    for each, high in zip(settings, spans.high, strict=True):
        if np.isfinite(high) and len(groups) < MOST_COUNTS and not any(same_operation(each, seen) for seen in groups):
            groups.append(each)
    counts = []
    for group in groups if len(groups) > 1 else []:
        members = np.array([same_operation(each, group) for each in settings])
        counts.append(Count(group, count_ages(Spans(spans.low[members], spans.high[members]), np.array(RISKS))))
    return (*counts, Count({}, count_ages(spans, np.array(RISKS))))
