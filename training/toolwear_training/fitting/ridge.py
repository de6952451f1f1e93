"""Ridge regression and model averaging, for rows that come in tools."""

from collections.abc import Sequence

import numpy as np

from toolwear.models.member import Floats

PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 30)
"""For each row, on standardised columns: from next to none to one that leaves only the intercept."""


def likelihood_weights(squared_errors: Sequence[float] | Floats, *, effective_count: float) -> Floats:
    """Model-averaging weights, `w[k] ∝ SSE[k] ** (-n / 2)`.

    This is the Gaussian likelihood with its variance profiled out, as in Akaike weights (Burnham and Anderson, Model
    Selection and Multimodel Inference). `n` is usually the number of tools, since the passes of one tool err together.
    """
    errors = np.asarray(squared_errors) + 1e-12
    weights = (errors / errors.min()) ** (-effective_count / 2)
    return weights / weights.sum()


def ridge(x: Floats, y: Floats, tool: np.ndarray) -> Floats:
    """The intercept and the slopes, averaged over `PENALTIES` by their error on tools left out in turn.

    Each fit minimises `mean((y - a - x . b) ** 2) + penalty * b . b`.
    """
    fits, held_out = ridge_path(x, y, tool, PENALTIES)
    return likelihood_weights(np.square(y - held_out).sum(axis=1), effective_count=len(np.unique(tool))) @ fits


def ridge_path(x: Floats, y: Floats, tool: np.ndarray, penalties: Sequence[float]) -> tuple[Floats, Floats]:
    """For each penalty, the intercept and slopes; and each row's prediction by a fit without its tool.

    The rows are sorted by tool. Leaving one out only takes its share from the normal equations.
    """
    x = np.column_stack([np.ones(len(x)), x])
    _, starts, index = np.unique(tool, return_index=True, return_inverse=True)
    own_grams = np.array([rows.T @ rows for rows in np.split(x, starts[1:])])
    own_moments = np.add.reduceat(x * y[:, None], starts)
    shrinkage = len(x) * np.diag([1e-9] + [1.0] * (x.shape[1] - 1))  # The intercept's only keeps one tool solvable.
    grams, moments = own_grams.sum(axis=0) + np.array(penalties)[:, None, None] * shrinkage, own_moments.sum(axis=0)
    without = np.linalg.solve(grams[:, None] - own_grams, (moments - own_moments)[None, ..., None])[..., 0]
    return np.linalg.solve(grams, moments), np.einsum("prc,rc->pr", without[:, index], x)
