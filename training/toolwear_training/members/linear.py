"""Ridge regression of what the life curve misses on what the sensors show beyond it."""

from collections.abc import Sequence

import numpy as np

from toolwear.models.member import Member
from toolwear_training.life_curve import credence
from toolwear_training.members.design import design_of
from toolwear_training.table import Table

PENALTIES = (0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 30)


def fit(tables: Sequence[Table]) -> list[Member]:
    return [_fit_one(table) for table in tables]


def _fit_one(table: Table) -> Member:
    """Averaged over the penalties, by their error on tools left out in turn."""
    design = design_of(table, passes_a_tool=12, most_rows=6000, between=False)
    matrix, centre, tools = design.departures(), design.rows.mean(axis=0), design.tools
    x = np.column_stack([np.ones(len(design.rows)), (design.rows - centre) @ matrix])
    y = design.root - design.rows[:, 0]
    grams, moments = np.array([x[at].T @ x[at] for at in tools]), np.array([x[at].T @ y[at] for at in tools])
    fits, errors = [], []
    for penalty in PENALTIES:
        gram = grams.sum(axis=0) + penalty * len(x) * np.diag([0.01] + [1.0] * len(matrix))
        fits.append(np.linalg.solve(gram, moments.sum(axis=0)))
        without = np.linalg.solve(gram - grams, (moments.sum(axis=0) - moments)[..., None])[..., 0]
        errors.append(sum(np.square(y[at] - x[at] @ each).sum() for at, each in zip(tools, without, strict=True)))
    fitted = credence(errors, len(tools)) @ fits
    return design.member(matrix @ fitted[1:] + np.eye(len(matrix))[0], fitted[0] + centre[0])
