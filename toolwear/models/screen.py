"""Faults that show only beside training: a channel that is alive, yet far too quiet or too loud."""

from dataclasses import dataclass, replace

import numpy as np

from toolwear.features.extract import channel_of
from toolwear.models.matrix import INDICATOR, FeatureMatrix, derived_from
from toolwear.process import Process


@dataclass(frozen=True)
class Screen:
    names: tuple[str, ...]
    """Each channel's standard deviation, and each indicator."""
    low: np.ndarray
    high: np.ndarray
    idle: np.ndarray
    """With every channel below this, nothing was cut."""


def spread_of(channel: str) -> str:
    return f"statistics/{channel}/std"


def screened(process: Process, screen: Screen, matrix: FeatureMatrix) -> FeatureMatrix:
    """The matrix with these faults added, and without the features that they spoil."""
    checked = matrix.select(screen.names)
    quiet, loud = checked < screen.low, checked > screen.high
    is_cutting = ((checked >= screen.idle) & np.isfinite(screen.idle)).any(axis=1)
    # A lone channel can't tell an air cut from its own death, and is called dead.
    idle = ~is_cutting & ((checked < screen.idle).sum(axis=1) > 1)
    rows = np.flatnonzero(idle | (quiet | loud).any(axis=1))
    if not len(rows):
        return matrix
    values, faults = matrix.values.copy(), list(matrix.faults)
    for row in rows:
        found = dict.fromkeys(process.channels, "no_cut") if idle[row] else {}
        for column in np.flatnonzero(quiet[row] | loud[row]):
            name = screen.names[column]
            absurd = loud[row, column] or name.startswith(INDICATOR)
            found.setdefault(channel_of(name), "absurd_scale" if absurd else "dead")
        values[row, derived_from(process, list(found), matrix.names)] = np.nan
        faults[row] = {**found, **faults[row]}
    return replace(matrix, values=values, faults=faults)
