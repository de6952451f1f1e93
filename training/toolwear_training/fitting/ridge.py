"""Regression for rows that come in tools."""

from collections.abc import Sequence

import numpy as np

from toolwear.models.member import Floats

PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 30)


def credence(squared_errors: Sequence[float] | Floats, tools: float) -> Floats:
    """Weights for rival fits, by their likelihood. A tool counts as one observation, since its passes err together."""
    errors = np.asarray(squared_errors) + 1e-12
    weights = (errors / errors.min()) ** (-tools / 2)
    return weights / weights.sum()


def ridge(x: Floats, y: Floats, tool: np.ndarray, *, intercept_penalty: float = 1e-6) -> Floats:
    """The intercept and the slopes, averaged over penalties by their error on tools left out in turn.

    `x` is standardised, and its rows are sorted by tool.
    """
    x = np.column_stack([np.ones(len(x)), x])
    _, starts, index = np.unique(tool, return_index=True, return_inverse=True)
    grams = np.array([rows.T @ rows for rows in np.split(x, starts[1:])])
    moments = np.add.reduceat(x * y[:, None], starts)
    shrinkage = len(x) * np.diag([intercept_penalty] + [1.0] * (x.shape[1] - 1))
    gram = grams.sum(axis=0) + np.array(PENALTIES)[:, None, None] * shrinkage
    without = np.linalg.solve(gram[:, None] - grams, (moments.sum(axis=0) - moments)[None, ..., None])[..., 0]
    errors = np.square(y - np.einsum("prc,rc->pr", without[:, index], x)).sum(axis=1)
    return credence(errors, len(starts)) @ np.linalg.solve(gram, moments.sum(axis=0))
