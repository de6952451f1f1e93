"""Inverse regression: learn what the best sensors show at each wear, and ask which wear explains a pass.

    sensors | root ~ Student's t about a broken line in the root of the wear
    root           ~ Normal(prior, spread)

Where a sensor saturates, it says little and the life curve decides. Where it is steep, it overrules the curve.
"""

import numpy as np

from toolwear.models.member import Floats, Member
from toolwear_training.fitting.members.design import design_of
from toolwear_training.fitting.options import Count
from toolwear_training.fitting.table import Table

GRID_POINTS, GRID_REACH = 120, 1.4
"""The roots that are tried reach this far past training's largest: to about twice its wear."""
KNOTS = (0.25, 0.5, 0.75)
"""Quantiles of the root, at which a sensor's line may bend."""
BEND_PENALTY = 0.01
SHRINKAGE = 0.4
"""Of the sensors' correlations toward none. The best features are near copies, and their differences mostly noise."""
LEAST_NOISE = 0.01
"""As a share of a sensor's variance."""
DOUBT = 2.0
"""The prior's spread over the life curve's misfit, which is measured on the tools that the curve was fitted to."""


def fit(table: Table, *, followed: Count = 6) -> Member | None:
    """It reads the level and the rise of so many of the followed features."""
    design = design_of(table, passes_a_tool=20, most_rows=3000, interpolated=True)
    if design is None:
        return None
    count, root = len(design.slope), design.root
    levels = np.arange(1, 1 + min(followed, count))
    at = np.concatenate([levels, levels + count])
    centre, scale = design.rows[:, at].mean(axis=0), design.rows[:, at].std(axis=0) + 1e-9
    sensors, knots = (design.rows[:, at] - centre) / scale, np.quantile(root, KNOTS)

    def basis(roots: Floats) -> Floats:
        bends = np.maximum(roots[:, None] - knots, 0)
        return np.column_stack([np.ones(len(roots)), np.column_stack([roots, bends]) / (root.std() + 1e-6)])

    known, penalty = basis(root), np.diag([1e-6, 1e-6] + [BEND_PENALTY] * len(KNOTS))
    lines = np.linalg.solve(known.T @ known + len(root) * penalty, known.T @ sensors)
    whitening = _whitening(sensors - known @ lines)

    roots, freedom = np.linspace(0, GRID_REACH * root.max(), GRID_POINTS), len(design.tools) + 2
    prior_spread = DOUBT * np.sqrt(np.mean((root - design.rows[:, 0]) ** 2)) + roots[1] + 1e-6
    arrays = {
        "centre": centre,
        "whitening": whitening / scale[:, None],
        "roots": roots,
        "cell_ends": roots + roots[1] / 2,
        "expected": basis(roots) @ lines @ whitening,
        "shape": np.array([prior_spread, freedom, (freedom + len(at)) / 2]),
    }
    return Member("inverse", ("prior", *(design.columns[each] for each in at)), arrays)


def _whitening(residuals: Floats) -> Floats:
    """The matrix after which distances are Mahalanobis distances, under the residuals' shrunk covariance."""
    covariance = residuals.T @ residuals / len(residuals)
    covariance = (1 - SHRINKAGE) * covariance + np.diag(SHRINKAGE * np.diag(covariance) + LEAST_NOISE)
    return np.linalg.inv(np.linalg.cholesky(covariance)).T
