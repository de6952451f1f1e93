"""Fitting the clock: whether age is in seconds, the usual pace, and the range of each setting."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from toolwear.models.clock import Clock
from toolwear.models.settings import SettingColumn, encode, linearised, word_of
from toolwear.passes import Pass
from toolwear.process import Process
from toolwear_training.fitting.records import Record, spaced

PASSES_A_TOOL = 12
"""So many of each tool set the centre and scale of the settings, so that a long record counts no more."""
MOST_WORDS = 20
MEMORY_PASSES = 50.0
"""Enough to average over a program with dozens of different cuts."""
PRIOR_PASSES = (0.1, 20.0)
"""The least and the most that training's pace may be worth, in an edge's own passes."""
NO_EFFECT = 1e30
"""The scale of a setting that never varied, which standardises any value of it to nothing."""


def fit_clock(process: Process, records: Sequence[Record]) -> Clock:
    """Age is in seconds if most passes have one. `count_age` fills the others in."""
    settings = _setting_columns(process, records)
    ages_s = [pass_.tool_age_s for record in records for pass_ in record.matrix.passes]
    if ages_s.count(None) >= len(ages_s) / 2 or not any(ages_s):
        return Clock(False, 1.0, settings)
    by_tool = [cuts_s for record in records if len(cuts_s := cuts_s_of(record.matrix.passes))]
    means_s = np.array([cuts_s.mean() for cuts_s in by_tool])
    # Empirical Bayes: the more cuts differ within a tool, and the less tools differ, the more training's pace is worth.
    within = np.median([cuts_s.var() for cuts_s in by_tool])
    prior_passes = float(np.clip(within / (means_s.var() + 1e-9), *PRIOR_PASSES))
    return Clock(True, float(np.median(means_s)), settings, prior_passes, MEMORY_PASSES)


def cuts_s_of(passes: Iterable[Pass]) -> np.ndarray:
    """The seconds a pass, from each age of an edge to the next. An age that is 0, or doesn't rise, ends no cut."""
    marks = [(0, 0.0), *((pass_.number, pass_.tool_age_s) for pass_ in passes if pass_.tool_age_s)]
    numbers, ages_s = np.array(marks).T
    cuts_s = np.diff(ages_s) / np.diff(numbers).clip(1)
    return cuts_s[cuts_s > 0]


def _setting_columns(process: Process, records: Sequence[Record]) -> tuple[SettingColumn, ...]:
    passes = [pass_ for record in records for pass_ in record.matrix.passes]
    columns = []
    for name in process.settings:
        values = [pass_.settings[name] for pass_ in passes if name in pass_.settings]
        if any(isinstance(value, str) for value in values):
            words, counts = np.unique([word_of(value) for value in values], return_counts=True)
            common = sorted(np.argsort(-counts, kind="stable")[:MOST_WORDS])
            columns += [SettingColumn(name, str(words[at]), 0.0, 1.0, counts[at] / len(values)) for at in common]
        elif values:
            numbers = np.array(values, float)
            columns.append(SettingColumn(name, None, numbers.min(), numbers.max(), float(np.median(numbers))))

    sampled = [
        record.matrix.passes[at] for record in records for at in spaced(np.arange(len(record.number)), PASSES_A_TOOL)
    ]
    linear = linearised(columns, np.array([encode(columns, pass_.settings) for pass_ in sampled]))
    scales = np.where(linear.std(axis=0) > 1e-9, linear.std(axis=0), NO_EFFECT)
    return tuple(
        replace(column, centre=centre, scale=scale)
        for column, centre, scale in zip(columns, linear.mean(axis=0), scales, strict=True)
    )
