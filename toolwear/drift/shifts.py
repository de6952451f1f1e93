"""How far each watched column of a window lies from the training passes of the same age and settings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from toolwear import telemetry
from toolwear.drift.reference import FEWEST_VALUES, Reference, WatchedColumn, winsorised
from toolwear.drift.window import Screened
from toolwear.models.member import Floats

FEW_PASSES = 3
"""The fewest whose median one wild pass can't move."""
SHOWS_FROM_THRESHOLDS = 0.75
"""A part of a window shows the shift if its median is so far off. Being fewer passes, it is given some slack."""


@dataclass(frozen=True)
class ColumnComparison:
    """One column, over the passes of a window that have it. A gain of g adds about log(g) to every residual."""

    column: WatchedColumn
    values: Floats
    expected: Floats
    """On the column's scale, as the residuals are."""
    residuals: Floats
    tools: np.ndarray
    past_limit: np.ndarray
    old: np.ndarray
    """Whether some training tool had ended by the pass's age."""

    @property
    def direction(self) -> int:
        return 1 if np.median(self.residuals) > 0 else -1

    @cached_property
    def score(self) -> float:
        """The Wasserstein distance between the residuals and the usual ones, in thresholds.

        It is Evidently's test. Its `Report` gives the same, but draws it too: 60 ms a column.
        """
        # The import takes seconds and 120 MB, which a server must not pay before it has a window to check.
        with telemetry.switched_off():
            from evidently import ColumnType
            from evidently.legacy.calculations.stattests import wasserstein_stat_test

        usual, current = (winsorised(each, self.column.threshold) for each in (self.column.usual, self.residuals))
        # Evidently gives its distance in standard deviations of the reference, of at least 0.001.
        threshold = self.column.threshold / max(float(np.std(usual)), 0.001)
        return float(wasserstein_stat_test(usual, current, ColumnType.Numerical, threshold).drift_score / threshold)

    @property
    def stuck(self) -> bool:
        """Whether the latest values are all the same, as from a sensor that has died."""
        latest = self.values[-FEWEST_VALUES:]
        return bool(np.ptp(latest) == 0 and (latest[0] == 0 or not self.column.coarse))


def comparisons(reference: Reference, window: Screened) -> Iterator[ColumnComparison]:
    """Of each column that has enough values at ages and settings that training covers."""
    if not (design := window.design):
        return
    tools = np.array([each.tool for each in window.matrix.passes])
    old = design.age >= reference.conditions.shortest
    table = window.matrix.select(tuple(column.feature for column in reference.columns))
    tried = set(reference.tried)
    untried = np.array([each not in tried for each in design.combinations])
    for column, values in zip(reference.columns, table.T, strict=True):
        rows = design.covered & np.isfinite(values)
        if rows.sum() < FEWEST_VALUES:
            continue
        expected = design.terms[rows] @ column.weights
        residuals = np.arcsinh(values[rows] / column.scale) - expected
        # Less than half of a window can't move it alone.
        threshold = max(column.threshold, column.untried_threshold) if untried[rows].mean() >= 0.5 else column.threshold
        judged_by = replace(column, threshold=threshold)
        yield ColumnComparison(
            judged_by, values[rows], expected, residuals, tools[rows], window.past_limit[rows], old[rows]
        )


def why_no_drift(comparison: ColumnComparison, *, alone: bool, wears_as_usual: bool) -> str | None:
    """What else explains a column that has moved, if anything does. `alone`: no other channel has moved with it."""
    shifts = comparison.direction * comparison.residuals / comparison.column.threshold

    def shows_in(part: Floats) -> bool:
        return len(part) >= FEW_PASSES and bool(np.median(part) >= SHOWS_FROM_THRESHOLDS)

    if not shows_in(shifts[-FEW_PASSES:]):
        return "it has ended"
    # One channel's wrong gain can lift the estimate past the limit too. Of a young edge, that is the likelier cause.
    worn = comparison.past_limit & comparison.old if alone else comparison.past_limit
    if wears_as_usual and worn.any() and not shows_in(shifts[~worn]):
        return "it is the wear of an edge that cuts on past its limit"
    edge = np.unique(comparison.tools, return_inverse=True)[1]
    of_others = shifts[edge != np.bincount(edge, shifts).argmax()]
    if len(of_others) >= FEW_PASSES and not shows_in(of_others):
        return "only one edge shows it"
    return None
