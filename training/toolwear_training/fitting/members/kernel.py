"""Kernel ridge regression: a linear trend, and a Gaussian kernel for sensors that saturate or take off."""

from collections.abc import Sequence

import numpy as np

from toolwear.models.member import Member
from toolwear.models.members.trend import closeness
from toolwear_training.fitting.members.design import design_of
from toolwear_training.fitting.ridge import credence
from toolwear_training.fitting.table import Table

PENALTIES = (0.02, 0.06, 0.2)
"""For each row of a tool."""


def fit(tables: Sequence[Table], *, length: float = 1.5, trend: float = 0.3) -> list[Member]:
    return [_fit_one(table, length, trend) for table in tables]


def _fit_one(table: Table, length: float, trend: float) -> Member:
    design = design_of(table, passes_a_tool=20, most_rows=600, between=True)
    stretch, tools = design.stretch(design.rows), design.tools
    x, y = (design.rows - design.rows.mean(axis=0)) * stretch, design.root - design.root.mean()
    support = design.rows * stretch / length
    kernel = closeness(support, support) + trend * x @ x.T + 1
    fits, errors = [], []
    for penalty in PENALTIES:
        inverse = np.linalg.inv(kernel + penalty * len(y) / len(tools) * np.eye(len(y)))
        fits.append(inverse @ y)
        # A block of the inverse gives the errors on a tool had it been left out.
        errors.append(sum(np.square(np.linalg.solve(inverse[np.ix_(at, at)], fits[-1][at])).sum() for at in tools))
    duals = credence(errors, len(tools)) @ fits
    slopes, at_centre = trend * stretch * (x.T @ duals), design.root.mean() + duals.sum()
    return design.member(slopes, at_centre, stretch=stretch / length, support=support, duals=duals)
