"""How far the answers that were given lay from the measurements that came later."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

FEWEST_EDGES = 3
LATEST_EDGES = 10
STAGES = 3
"""Of wear. Plants mostly measure worn tools, on which every model errs more, so like is compared with like."""
RISING_RATIO = 1.5
"""An error half as large again as expected calls for a new model. n edges may add 1/√n of that by chance."""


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

    weights = 1 / np.bincount(edge)[edge]
    mae_um = round(float(np.average(np.abs(estimate - measured), weights=weights)), 1)
    coverage = float(np.average((low <= measured) & (measured <= high), weights=weights))
    expected_um = float(np.average(_usual_error_um(held_out, estimate), weights=weights))
    threshold_um = None
    if len(edges) >= FEWEST_EDGES:
        threshold_um = round(expected_um * RISING_RATIO * (1 + len(edges) ** -0.5), 1)
    rising = threshold_um is not None and mae_um > threshold_um
    return RealError(len(edges), len(checked), mae_um, round(coverage, 3), round(expected_um, 1), threshold_um, rising)


def _usual_error_um(held_out: Sequence[tuple[str, int, float, float]], estimate_um: np.ndarray) -> np.ndarray:
    """For each estimate, the mean error of the held-out passes whose estimates lie in the same stage of wear."""
    by_estimate = np.array(sorted((estimate, abs(estimate - measured)) for _, _, measured, estimate in held_out))
    stages = np.array_split(by_estimate, min(STAGES, len(held_out)))
    stage = np.searchsorted([rows[-1, 0] for rows in stages[:-1]], estimate_um)
    return np.array([rows[:, 1].mean() for rows in stages])[stage]
