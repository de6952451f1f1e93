"""How far each watched column of a window lies from the training passes of the same age and settings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from toolwear.drift.reference import FEWEST_VALUES, Column, Reference, tamed, values_of
from toolwear.events import Observation
from toolwear.models.member import Floats

FEW_PASSES = 3
LASTING_SHARE = 0.75


@dataclass(frozen=True)
class Comparison:
    """One column, over the passes of a window that have it. A gain of g adds about log(g) to every residual."""

    column: Column
    tools: np.ndarray
    expected: Floats
    residuals: Floats

    @property
    def direction(self) -> int:
        return 1 if np.median(self.residuals) > 0 else -1

    @property
    def samples(self) -> tuple[Floats, Floats]:
        """The reference and the current sample, as Evidently gets them."""
        return tamed(self.column.usual, self.column.threshold), tamed(self.residuals, self.column.threshold)

    @property
    def normed_threshold(self) -> float:
        """Evidently gives its distance in standard deviations of the reference, of at least 0.001."""
        return self.column.threshold / max(float(np.std(self.samples[0])), 0.001)


def comparisons(reference: Reference, window: Sequence[Observation]) -> Iterator[Comparison]:
    """Of each column that has enough values at ages and settings that training covers."""
    covered = [each for each in window if reference.conditions.cover(each.pass_)]
    terms = np.array([reference.conditions.terms(each.pass_) for each in covered])
    tools = np.array([each.pass_.tool for each in covered])
    for column in reference.columns:
        values = np.arcsinh(values_of(covered, column.channel, column.quantity) / column.scale)
        known = np.isfinite(values)
        if known.sum() >= FEWEST_VALUES:
            expected = terms[known] @ column.weights
            yield Comparison(column, tools[known], expected, values[known] - expected)


def drift_score(comparison: Comparison) -> float:
    """Evidently's Wasserstein distance, in thresholds. A `Report` gives the same, but draws it too: 60 ms a column."""
    # The import takes seconds and 120 MB, which a server must not pay before it has a window to check.
    from evidently import ColumnType
    from evidently.legacy.calculations.stattests import wasserstein_stat_test

    result = wasserstein_stat_test(*comparison.samples, ColumnType.Numerical, comparison.normed_threshold)
    return float(result.drift_score / result.actual_threshold)


def lasts(comparison: Comparison) -> bool:
    """Whether a shift still shows in the latest passes and, where other edges have cut too, is not one edge's."""
    shifts = comparison.direction * comparison.residuals / comparison.column.threshold
    edge = np.unique(comparison.tools, return_inverse=True)[1]
    others = shifts[edge != np.bincount(edge, shifts).argmax()]
    parts = [shifts[-FEW_PASSES:], others]
    return all(np.median(part) >= LASTING_SHARE for part in parts if len(part) >= FEW_PASSES)
