"""The verdict on one machine's latest passes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from toolwear.drift.reference import FEWEST_VALUES, WINDOW_PASSES, Reference, faults_of
from toolwear.drift.shifts import Comparison, comparisons, drift_score, lasts
from toolwear.events import Observation
from toolwear.features.quality import FAULTS
from toolwear.process import Process

Status = Literal["drifting", "stable", "too_few_passes"]
Direction = Literal["up", "down"]

FAULT_MARGIN = 0.25
"""A fault is reported once its share of a window is this much above that of the worst window in training."""


@dataclass(frozen=True, kw_only=True)
class Shift:
    """A column that has moved. `observed` and `expected` are medians over the window, in the channel's unit."""

    kind: Literal["shift"] = "shift"
    machine: str | None
    channel: str
    quantity: str
    direction: Direction
    observed: float
    expected: float
    score: float
    message: str


@dataclass(frozen=True, kw_only=True)
class BadSignal:
    """A channel or indicator that has one fault in `share` of the window."""

    kind: Literal["bad_signal"] = "bad_signal"
    machine: str | None
    channel: str
    fault: str
    share: float
    message: str


@dataclass(frozen=True)
class NewSetting:
    """Passes with such a setting are compared with nothing. `value` is the latest."""

    machine: str | None
    setting: str
    value: float | str | None
    passes: int


@dataclass(frozen=True)
class Verdict:
    status: Status
    passes: int
    features: tuple[Shift | BadSignal, ...] = ()
    """All that makes the status `drifting`."""
    missing: tuple[BadSignal, ...] = ()
    """What has stopped arriving. No value is no drift."""
    new_settings: tuple[NewSetting, ...] = ()
    scores: Mapping[str, float] = field(default_factory=dict)
    """Of each channel that was compared: its largest distance, in thresholds."""


def check(
    reference: Reference | None, process: Process, passes: Sequence[Observation], machine: str | None = None
) -> Verdict:
    """`passes` are in the order in which they were cut, and each edge among them has a tool name of its own."""
    window = passes[-WINDOW_PASSES:]
    bad = list(_bad_signals(reference, process, window, machine))
    shifts, scores = [], dict[str, float]()
    for comparison in comparisons(reference, window) if reference and len(window) == WINDOW_PASSES else ():
        channel, score = comparison.column.channel, drift_score(comparison)
        scores[channel] = max(scores.get(channel, 0), round(score, 3))
        if score >= 1 and lasts(comparison):
            shifts.append(_shift(comparison, score, machine))
    shifts.sort(key=lambda shift: -shift.score)
    features: tuple[Shift | BadSignal, ...] = (*(each for each in bad if each.fault != "missing"), *shifts)
    status: Status = "drifting" if features else "stable" if scores else "too_few_passes"
    missing = tuple(each for each in bad if each.fault == "missing")
    new = tuple(_new_settings(reference, window, machine)) if reference else ()
    return Verdict(status, len(window), features, missing, new, scores)


def combined(verdicts: Sequence[Verdict]) -> Verdict:
    """Several machines drift if any one does."""
    statuses = {verdict.status for verdict in verdicts}
    scores = sorted((pair for verdict in verdicts for pair in verdict.scores.items()), key=lambda pair: pair[1])
    return Verdict(
        "drifting" if "drifting" in statuses else "stable" if "stable" in statuses else "too_few_passes",
        sum(verdict.passes for verdict in verdicts),
        tuple(each for verdict in verdicts for each in verdict.features),
        tuple(each for verdict in verdicts for each in verdict.missing),
        tuple(each for verdict in verdicts for each in verdict.new_settings),
        dict(scores),
    )


def _shift(comparison: Comparison, score: float, machine: str | None) -> Shift:
    column = comparison.column
    direction: Direction = "up" if comparison.direction > 0 else "down"
    observed, expected = (
        float(f"{column.scale * np.sinh(np.median(values)):.4g}")
        for values in (comparison.expected + comparison.residuals, comparison.expected)
    )
    name = column.channel if column.quantity == "value" else f"The {column.quantity} of {column.channel}"
    return Shift(
        machine=machine,
        channel=column.channel,
        quantity=column.quantity,
        direction=direction,
        observed=observed,
        expected=expected,
        score=round(score, 3),
        message=f"{name} is {direction}: {observed:g}, where {expected:g} is usual at these ages and settings.",
    )


def _bad_signals(
    reference: Reference | None, process: Process, window: Sequence[Observation], machine: str | None
) -> Iterator[BadSignal]:
    counts = Counter(pair for each in window for pair in faults_of(each, process))
    for (channel, fault), count in counts.items():
        usual = reference.usual_faults.get(channel, {}).get(fault, 0) if reference else 0
        if count >= max(FEWEST_VALUES, (usual + FAULT_MARGIN) * WINDOW_PASSES):
            message = f"{channel} {FAULTS[fault]} in {count} of the last {len(window)} passes."
            yield BadSignal(machine=machine, channel=channel, fault=fault, share=count / len(window), message=message)


def _new_settings(reference: Reference, window: Sequence[Observation], machine: str | None) -> Iterator[NewSetting]:
    values: dict[str, list[float | str | None]] = {}
    for each in window:
        for name in reference.conditions.new_settings(each.pass_):
            values.setdefault(name, []).append(each.pass_.settings.get(name))
    return (NewSetting(machine, name, seen[-1], len(seen)) for name, seen in values.items())
