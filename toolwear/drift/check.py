"""The verdict on a machine's latest passes, and on a process's machines. The server and the command both use it."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from toolwear.drift.reference import FEWEST_VALUES, WINDOW_PASSES, Reference, UsualFault, WatchedColumn, faults_of
from toolwear.drift.shifts import ColumnComparison, comparisons, why_no_drift
from toolwear.drift.short_lives import short_lives
from toolwear.drift.verdict import BadSignal, Direction, NewSetting, Shift, Verdict, combined, on_machine
from toolwear.drift.window import Screened, Window, read
from toolwear.features.quality import FAULTS
from toolwear.models.settings import unfamiliar
from toolwear.process import Process
from toolwear.text.names import listing

MARGIN_OVER_WORST = 0.25
"""A fault is reported once its share of a window is this much above that of the worst window in training."""
MARGIN_OVER_EXPECTED = 0.4
"""Or this much above what training had at the same ages and settings, which is known less surely."""


def check(reference: Reference | None, process: Process, window: Window) -> Verdict:
    passes, machine = read(reference, process, window), window.machine
    count = len(passes.matrix.passes)
    compared = list(comparisons(reference, passes)) if reference and count == WINDOW_PASSES else []
    bad = {(each.channel, each.fault): each for each in _bad_signals(reference, process, passes, machine)}
    moved = sorted((each for each in compared if each.score >= 1), key=lambda each: -each.score)
    # A resultant moves with its parts, so it is no second witness.
    alone = len({each.column.channel for each in moved} - set(process.resultants)) <= 1
    short = short_lives(reference, process.limit_um, window) if reference else None
    shifts, not_counted = [short] if short else [], []
    for each in moved:
        if each.stuck:
            bad[each.column.channel, "dead"] = _stuck(each, machine)
        elif why := why_no_drift(each, alone=alone, wears_as_usual=not short):
            not_counted.append(on_machine(machine, f"{_title(each.column)} has moved, but {why}."))
        else:
            shifts.append(_shift(each, machine))
    watched = dict.fromkeys(column.channel for column in reference.columns) if reference else {}
    return Verdict(
        count,
        features=(*(each for each in bad.values() if each.fault != "missing"), *shifts),
        missing=tuple(each for each in bad.values() if each.fault == "missing"),
        new_settings=tuple(_new_settings(reference, passes, machine)) if reference else (),
        not_counted=tuple(not_counted),
        not_compared=tuple(on_machine(machine, each) for each in _not_compared(list(watched), passes, compared)),
        not_watched=tuple(name for name in (*process.channels, *process.indicators) if name not in watched),
        compared=[(machine, each) for each in compared],
    )


def of_process(of_machines: Sequence[Verdict], pooled: Callable[[], Verdict]) -> Verdict:
    """`pooled` checks the latest passes of all machines together. Those may be enough while no one machine's are."""
    verdict = combined(of_machines)
    if verdict.status != "too_few_passes" or len(of_machines) == 1:
        return verdict
    together = pooled()
    return replace(together, missing=verdict.missing or together.missing)


def _title(column: WatchedColumn) -> str:
    return column.channel if column.quantity == "value" else f"The {column.quantity} of {column.channel}"


def _shift(comparison: ColumnComparison, machine: str | None) -> Shift:
    column = comparison.column
    direction: Direction = "up" if comparison.direction > 0 else "down"
    observed = float(f"{np.median(comparison.values):.4g}")
    expected = float(f"{column.scale * np.sinh(np.median(comparison.expected)):.4g}")
    usual = f"where {expected:g} is usual at these ages and settings"
    return Shift(
        machine=machine,
        channel=column.channel,
        quantity=column.quantity,
        direction=direction,
        observed=observed,
        expected=expected,
        score=round(comparison.score, 3),
        message=f"{_title(column)} is {direction}: {observed:g}, {usual}.",
    )


def _stuck(comparison: ColumnComparison, machine: str | None) -> BadSignal:
    channel, value = comparison.column.channel, comparison.values[-1]
    count = int(np.sum(comparison.values == value))
    message = f"{channel} is stuck at {value:g} in {count} of the last {WINDOW_PASSES} passes."
    return BadSignal(machine=machine, channel=channel, fault="dead", share=count / WINDOW_PASSES, message=message)


def _bad_signals(
    reference: Reference | None, process: Process, window: Screened, machine: str | None
) -> Iterator[BadSignal]:
    for (channel, fault), faulty in faults_of(window.matrix, process).items():
        usual = reference.usual_faults.get(channel, {}).get(fault) if reference else None
        count = int(faulty.sum())
        if count >= FEWEST_VALUES and (usual is None or _is_unusual(count / WINDOW_PASSES, usual, window)):
            message = f"{channel} {FAULTS[fault]} in {count} of the last {len(faulty)} passes."
            yield BadSignal(machine=machine, channel=channel, fault=fault, share=count / len(faulty), message=message)


def _is_unusual(share: float, usual: UsualFault, window: Screened) -> bool:
    if round(share - usual.worst_share, 6) >= MARGIN_OVER_WORST:
        return True
    if not usual.weights:  # Format 1 has none. More than halfway from its worst window to every pass will do.
        return share > (1 + usual.worst_share) / 2
    assert window.design
    chance = np.where(window.design.covered, np.clip(window.design.terms @ usual.weights, 0, 1), usual.worst_share)
    return share - float(chance.mean()) >= MARGIN_OVER_EXPECTED


def _new_settings(reference: Reference, window: Screened, machine: str | None) -> Iterator[NewSetting]:
    counts, latest = Counter[str](), {}
    for pass_ in window.matrix.passes:
        for name in unfamiliar(reference.conditions.clock.settings, pass_.settings):
            counts[name] += 1
            latest[name] = pass_.settings[name]
    return (NewSetting(machine, name, latest[name], count) for name, count in counts.items())


def _not_compared(watched: Sequence[str], window: Screened, compared: Sequence[ColumnComparison]) -> Iterator[str]:
    count = len(window.matrix.passes)
    lacking = [name for name in watched if all(each.column.channel != name for each in compared)]
    if not lacking or not window.design:
        return
    if count < WINDOW_PASSES:
        yield f"Only {count} of {WINDOW_PASSES} passes have come."
    elif (covered := window.design.covered.sum()) < FEWEST_VALUES:
        yield f"Only {covered} of the last {count} passes are at ages and settings that training saw."
    else:
        yield f"Fewer than {FEWEST_VALUES} comparable passes have a sound value of {listing(lacking)}."
