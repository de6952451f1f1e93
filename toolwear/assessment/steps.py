"""Sudden changes in an edge's loads, beside its own last passes at equal settings. This needs no training.

A level is the log of a load, so that a difference is a ratio, or the imbalance of the teeth. Arrays have a row for each
pass and a column for each level.
"""

import math
from dataclasses import dataclass

import numpy as np

from toolwear.assessment.alarms import LASTING_PASSES, Kind
from toolwear.assessment.load_limits import LEAST_POINTS
from toolwear.assessment.recent import Recent, median_of
from toolwear.models.member import Floats

EARLY_PASSES = 3
"""Before so many, an edge's noise is not known."""
STEP_NOISES = 4.0
"""A step exceeds the edge's own trend by this many median deviations of its pass-to-pass changes."""
LEAST_STEP = 0.05
"""However quiet a level is, it has not moved by less: 5% of a load, or that much imbalance."""
LEAST_OVERLOAD = math.log(1.2)
"""Sound edges step by less now and then, as they wear."""
LEAST_FALL = math.log(1.2)
"""Loads dip by less than this often."""
FALL_NOISES = 3.0
"""A fall that is missed makes a worn edge look fresh, so it takes less noise than a step, and more witnesses."""
LEAST_EARLY_OVERLOAD = math.log(2.5)
"""Run-in can double a load, so in the first passes a step must be more."""
LEAST_BREAKAGE = math.log(1.5)
"""What an edge that breaks does to most loads."""
LEAST_UNDERLOAD = math.log(1.5)
"""Below the edge's own beginning, where no change of tool would take it."""
LEAST_RISE = math.log(1.15)
"""A load that has risen less can't tell a worn edge from a new one."""
UNDONE_SHARE = 2 / 3
"""Of its rise, a load gives up at least this much when the edge is changed."""
UNDONE_CHANGES = 2.0
"""Times the largest recent change, since a load that wanders comes back to its beginning by chance."""
NOISE_A_TREND = 1 / 3
"""Wear comes unevenly, so a steep trend is a noisy one."""
WITNESSES = 1 / 3
"""Some one sensor jumps in many a pass, so more than this share must."""
FALL_WITNESSES = 0.5
"""The same for a fall."""
NEARLY_ALL = 0.75
"""The same where the sign is weak: in the first passes, and for a rise that is undone."""


@dataclass(frozen=True)
class SuddenChange:
    kind: Kind
    size: Floats
    """Of each level, in units of its threshold: above 1 for those that took part."""
    is_early: bool = False


def changes_of(
    recent: Recent, baseline: Floats, level: Floats, is_load: np.ndarray, is_imbalance: np.ndarray
) -> dict[int, SuddenChange]:
    """By row, the gravest kind of sudden change in the passes that show one."""
    rows = _have_moved(level, recent.before[-1], is_load, is_imbalance).nonzero()[0]
    if not len(rows):
        return {}
    before, baseline, level = recent.before[:, rows], baseline[rows], level[rows]
    level = np.where(is_load & within_rounding(level, before[-1]), before[-1], level)
    known = np.isfinite(level) & np.isfinite(before[-LASTING_PASSES:]).any(axis=0)
    loads, teeth, count = is_load & known, is_imbalance & known, recent.count[rows]
    is_early, found = count < EARLY_PASSES, dict[int, SuddenChange]()
    tests = []
    if is_early.any():
        tests += _early_tests(before, level, loads & is_early[:, None])
    if not is_early.all():
        tests += _tests(before, count, baseline, level, loads & ~is_early[:, None], teeth & ~is_early[:, None])
    for kind, size, shown in tests:
        for at in shown.nonzero()[0].tolist():
            found.setdefault(int(rows[at]), SuddenChange(kind, size[at], bool(is_early[at])))
    return found


def _have_moved(level: Floats, last: Floats, is_load: np.ndarray, is_imbalance: np.ndarray) -> np.ndarray:
    """The passes that differ enough from their last to be tested. Most don't, and the tests take long.

    A level that the last pass lacked may have moved either way.
    """
    change, present = level - last, np.isfinite(level)
    loads = present & is_load
    rose, fell = np.add.reduce([loads & ~(change < LEAST_RISE), loads & ~(change > -LEAST_RISE)], axis=2)
    moved = np.maximum(rose, fell) > WITNESSES * np.add.reduce(loads, axis=1)
    return moved | (present & is_imbalance & ~(np.abs(change) < LEAST_STEP)).any(axis=1)


def within_rounding(level: Floats, other: Floats) -> np.ndarray:
    """Where both loads are whole numbers, as a control's are, and too near each other to tell apart."""
    loads = np.exp([level, other])
    whole = np.rint(loads)
    is_whole = np.abs(loads - whole) < 1e-11 * (1 + whole)
    return is_whole[0] & is_whole[1] & (np.abs(whole[0] - whole[1]) < LEAST_POINTS)


Test = tuple[Kind, Floats, np.ndarray]
"""A kind of change, its size in each level, and whether each pass shows it."""


def _tests(
    before: Floats, count: np.ndarray, baseline: Floats, level: Floats, loads: np.ndarray, teeth: np.ndarray
) -> list[Test]:
    """The gravest first.

    A level is set against the range of the last passes, each moved on by the trend, so that coming back from a dip or a
    spike is no change.
    """
    last, changes = before[-LASTING_PASSES:], before[1:] - before[:-1]
    trend = median_of(changes)
    few_changes = 1 + 1 / np.maximum(count[:, None] - 1, 1)  # They tell little of their spread.
    noise = np.hypot(median_of(np.abs(changes - trend)), NOISE_A_TREND * trend) * few_changes
    threshold = np.maximum(STEP_NOISES * noise, LEAST_STEP)
    up = level - np.fmax.reduce(last) - np.maximum(trend, 0)
    moved_on = last + trend * np.arange(len(last), 0, -1)[:, None, None]
    down = np.fmin(moved_on[-1], median_of(moved_on)) - level  # One earlier dip must not hide a fall.

    leapt = up / np.maximum(threshold, LEAST_BREAKAGE)
    fallen = down / np.maximum(FALL_NOISES * noise, LEAST_FALL)
    undone = _undone(median_of(last) - baseline, down, changes, loads)
    # A chip may also even out a runout, so the teeth may step down.
    stepped = np.where(loads, up, np.maximum(up, np.fmin.reduce(last) - level + np.minimum(trend, 0))) / threshold
    lasting = (stepped > 1) & (level - last[-1] - trend > LEAST_OVERLOAD)
    collapsed = (fallen > 1) & (level < baseline - LEAST_UNDERLOAD)
    return [
        ("breakage", leapt, _in_half(leapt > 1, loads)),
        ("underload", fallen, _in_half(collapsed, loads) | (_share(collapsed, loads) == 1)),
        ("fall", fallen, _share(fallen > 1, loads) > FALL_WITNESSES),
        ("fall", undone, _share(undone > 1, loads) > WITNESSES),
        ("overload", stepped, np.maximum(_share(lasting, loads), _share(stepped > 1, teeth)) > WITNESSES),
    ]


def _undone(risen: Floats, down: Floats, changes: Floats, loads: np.ndarray) -> Floats:
    """A new edge gives up what the old one had risen by. The size of that in each load, or 0 unless nearly all do."""
    wildest = np.fmax.reduce(np.abs(changes))
    has_risen = loads & (risen > LEAST_RISE)
    undone = down / np.fmax(UNDONE_CHANGES * wildest, np.maximum(UNDONE_SHARE * risen, LEAST_RISE))
    return np.where(has_risen & (_share(undone > 1, has_risen) > NEARLY_ALL)[:, None], undone, 0)


def _early_tests(before: Floats, level: Floats, loads: np.ndarray) -> list[Test]:
    """Loads rise steeply in the first passes, but they don't fall together."""
    fallen = (np.fmin.reduce(before) - level) / LEAST_FALL
    stepped = (level - np.fmax.reduce(before)) / LEAST_EARLY_OVERLOAD
    return [
        ("fall", fallen, _share(fallen > 1, loads) > NEARLY_ALL),
        ("overload", stepped, _share(stepped > 1, loads) > NEARLY_ALL),
    ]


def _in_half(flagged: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Whether half the columns `among` are flagged, and at least two: one alone may be a sensor's fault."""
    return np.add.reduce(flagged & among, axis=1) >= np.maximum(np.add.reduce(among, axis=1) / 2, 2)


def _share(flagged: np.ndarray, among: np.ndarray) -> Floats:
    return np.add.reduce(flagged & among, axis=1) / np.maximum(np.add.reduce(among, axis=1), 1)
