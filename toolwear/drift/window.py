"""A machine's latest passes, and how they are read beside a reference."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field

import numpy as np

from toolwear.assessment.graph import matrix_of
from toolwear.drift.reference import WINDOW_PASSES, Placement, Reference
from toolwear.events import Observation
from toolwear.models.matrix import FeatureMatrix
from toolwear.models.screen import screened
from toolwear.process import Process

LATEST_EDGES, MOST_EARLIER_PASSES = 3, 2000
"""So many edges are looked at for short lives, within so many of a machine's latest passes."""


@dataclass(frozen=True)
class Window:
    """Only the last `WINDOW_PASSES` are compared. Earlier ones tell when the latest edges reached the limit."""

    passes: Sequence[Observation]
    """In the order in which they were cut. Each edge among them has a tool name of its own."""
    machine: str | None = None
    past_limit: Set[tuple[str, int]] = field(default_factory=frozenset)
    """The tool and number of those that were cut by a worn-out edge."""


@dataclass(frozen=True)
class Screened:
    """A window as arrays, with a row a pass."""

    matrix: FeatureMatrix
    """With the faults that show only beside training, and without the features that they spoil."""
    design: Placement | None
    past_limit: np.ndarray


def is_past_limit(action: str, estimate_um: float | None, limit_um: float | None) -> bool:
    """Whether an answer found its edge worn out. With no wear in µm, that is when it calls for a change."""
    if estimate_um is None or limit_um is None:
        return action == "change_now"
    return estimate_um > limit_um


def read(reference: Reference | None, process: Process, window: Window) -> Screened:
    passes = window.passes[-WINDOW_PASSES:]
    past_limit = np.array([(each.pass_.tool, each.number) in window.past_limit for each in passes], bool)
    if not reference or not passes:
        return Screened(matrix_of(passes, ()), None, past_limit)
    screen = reference.screen
    names = dict.fromkeys([*(column.feature for column in reference.columns), *(screen.names if screen else ())])
    matrix = matrix_of(passes, tuple(names))
    design = reference.conditions.design(matrix.passes)
    return Screened(screened(process, screen, matrix) if screen else matrix, design, past_limit)
