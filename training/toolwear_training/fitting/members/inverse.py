"""Inverse regression: learn what the best sensors read at each wear, and ask which wear explains a pass.

Where a sensor saturates, it says little and the life curve decides. Where it is steep, it overrules the curve.
"""

from collections.abc import Sequence

import numpy as np

from toolwear.models.member import Floats, Member
from toolwear_training.fitting.members.design import design_of
from toolwear_training.fitting.table import Table

GRID = 120
SHRINKAGE = 0.15
"""Of the sensors' correlations toward none."""
DOUBT = 2.0
"""The prior's spread over the life curve's misfit, which is measured on the tools that the curve was fitted to."""
TRUST = 0.75
"""The likelihood's power, below 1 since it is fitted to the rows that it is measured on."""


def fit(tables: Sequence[Table], *, followed: int = 6) -> list[Member]:
    return [_fit_one(table, followed) for table in tables]


def _fit_one(table: Table, followed: int) -> Member:
    design = design_of(table, passes_a_tool=20, most_rows=3000, between=True)
    count, root = len(design.slope), design.root
    best = np.arange(1, 1 + min(followed, count))
    at = np.concatenate([best, best + count])
    centre, scale = design.rows[:, at].mean(axis=0), design.rows[:, at].std(axis=0) + 1e-9
    read, knots = (design.rows[:, at] - centre) / scale, np.quantile(root, [0.25, 0.5, 0.75])

    def basis(roots: Floats) -> Floats:
        bends = np.maximum(roots[:, None] - knots, 0)
        return np.column_stack([np.ones(len(roots)), np.column_stack([roots, bends]) / (root.std() + 1e-6)])

    known = basis(root)
    curves = np.linalg.solve(known.T @ known + len(root) * np.diag([1e-6, 1e-6, 0.01, 0.01, 0.01]), known.T @ read)
    left = read - known @ curves
    covariance = left.T @ left / len(left)
    covariance = (1 - SHRINKAGE) * covariance + np.diag(SHRINKAGE * np.diag(covariance) + 0.01)
    whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T
    roots, freedom = np.linspace(0, 1.4 * root.max(), GRID), len(design.tools) + 2
    prior_spread = DOUBT * np.sqrt(np.mean((root - design.rows[:, 0]) ** 2)) + roots[1] + 1e-6
    arrays = {
        "centre": centre,
        "whitening": whitening / scale[:, None],
        "roots": roots,
        "expected": basis(roots) @ curves @ whitening,
        "shape": np.array([prior_spread, freedom, TRUST * (freedom + len(at)) / 2]),
    }
    return Member("inverse", ("prior", *(design.columns[each] for each in at)), arrays)
