"""Ridge regression of what the life curve misses on what the sensors show beyond it."""

from collections.abc import Sequence

import numpy as np

from toolwear.models.member import Member
from toolwear_training.fitting.members.design import design_of
from toolwear_training.fitting.ridge import ridge
from toolwear_training.fitting.table import Table


def fit(tables: Sequence[Table]) -> list[Member]:
    return [_fit_one(table) for table in tables]


def _fit_one(table: Table) -> Member:
    design = design_of(table, passes_a_tool=12, most_rows=6000, between=False)
    matrix, centre = design.departures(), design.rows.mean(axis=0)
    fitted = ridge(
        (design.rows - centre) @ matrix, design.root - design.rows[:, 0], design.tool, intercept_penalty=0.01
    )
    return design.member(matrix @ fitted[1:] + np.eye(len(matrix))[0], fitted[0] + centre[0])
