"""How far the answers that were given lay from the measurements that came later."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

FEWEST_EDGES = 3
LATEST_EDGES = 10


@dataclass(frozen=True)
class Checked:
    """A measurement, beside the answer that its pass got."""

    edge: tuple[str, int]
    measured_um: float
    estimate_um: float
    low_um: float
    high_um: float


@dataclass(frozen=True)
class RealError:
    """Each edge counts once, since its passes err together."""

    edges: int
    measurements: int
    mae_um: float
    coverage: float
    expected_mae_um: float
    """Of held-out training tools, at the same stages of wear."""
    threshold_um: float | None
    """None with too few edges to tell."""
    rising: bool


def real_error(latest_first: Sequence[Checked], held_out: Sequence[tuple[str, int, float, float]]) -> RealError | None:
    """`held_out` is the bundle's. None until there is something to compare."""
    edges = list(dict.fromkeys(each.edge for each in latest_first))[:LATEST_EDGES]
    if not edges or not held_out:
        return None
    checked = [each for each in latest_first if each.edge in edges]
    edge = np.array([edges.index(each.edge) for each in checked])
    measured, estimate, low, high = np.array([(c.measured_um, c.estimate_um, c.low_um, c.high_um) for c in checked]).T

    # Plants mostly measure worn tools, on which every model errs more.
    thirds = np.array_split(np.array(sorted((row[3], abs(row[3] - row[2])) for row in held_out)), min(3, len(held_out)))
    third = np.searchsorted([rows[-1, 0] for rows in thirds[:-1]], estimate)
    usual = np.array([rows[:, 1].mean() for rows in thirds])[third]

    mae_um, coverage, expected_um = (
        float(np.average(values, weights=1 / np.bincount(edge)[edge]))
        for values in (np.abs(estimate - measured), (low <= measured) & (measured <= high), usual)
    )
    threshold_um = round(expected_um * 1.5 * (1 + len(edges) ** -0.5), 1) if len(edges) >= FEWEST_EDGES else None
    mae_um = round(mae_um, 1)
    rising = threshold_um is not None and mae_um > threshold_um
    return RealError(len(edges), len(checked), mae_um, round(coverage, 3), round(expected_um, 1), threshold_um, rising)
