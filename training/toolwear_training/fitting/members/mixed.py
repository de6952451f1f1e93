"""A linear mixed model. Each tool has its own offset, speed and random walk, so the sensors' slopes are learned from
what changes within a life, and not from what happens to differ between a few tools.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from toolwear.models.member import Floats, Member
from toolwear_training.fitting.members.design import design_of
from toolwear_training.fitting.table import Table

# As shares of the variance of the root of the wear: the slopes of the prior, the levels and the rises; then a tool's
# offset, speed and walk; then noise.
_USUAL = np.log([0.05, 0.05, 0.05, 0.03, 0.03, 0.03, 0.01])
_LOG_SPREAD = 1.5
_MEAN_VARIANCE = 10.0


def fit(tables: Sequence[Table]) -> list[Member]:
    return [_fit_one(table) for table in tables]


def _fit_one(table: Table) -> Member:
    design = design_of(table, passes_a_tool=12, most_rows=300, between=False)
    matrix, centre, unit = design.departures(), design.rows.mean(axis=0), design.root.std() + 1e-6
    x, y = (design.rows - centre) @ matrix, (design.root - design.rows[:, 0]) / unit
    group = np.repeat([0, 1, 2], [1, len(design.slope), len(design.slope)])
    same, stage = design.tool[:, None] == design.tool, (design.rows[:, 0] / centre[0]) ** 2
    shared = [x[:, group == each] @ x[:, group == each].T for each in range(3)]
    own = [same * 1.0, same * np.outer(stage, stage), same * np.minimum.outer(stage, stage), np.eye(len(y))]
    parts = np.reshape(shared + own, (len(_USUAL), -1))

    def covariance(log_variances: Floats) -> tuple[Floats, bool]:
        return cho_factor((np.exp(log_variances) @ parts).reshape(len(y), -1) + _MEAN_VARIANCE, check_finite=False)

    def cost(log_variances: Floats) -> tuple[float, Floats]:
        """The negative log posterior of the variances, and its gradient."""
        factor, surprise = covariance(log_variances), (log_variances - _USUAL) / _LOG_SPREAD
        inverse = cho_solve(factor, np.eye(len(y)), check_finite=False)
        duals = inverse @ y
        gradient = np.exp(log_variances) * (parts @ (inverse - np.outer(duals, duals)).ravel()) / 2
        return (y @ duals + surprise @ surprise) / 2 + np.log(
            np.diag(factor[0])
        ).sum(), gradient + surprise / _LOG_SPREAD

    options = {"maxiter": 25, "ftol": 1e-5}
    best = minimize(cost, _USUAL, jac=True, method="L-BFGS-B", bounds=[(-10, 5)] * len(_USUAL), options=options).x
    duals = unit * cho_solve(covariance(best), y)
    slopes = matrix @ (np.exp(best)[group] * (x.T @ duals)) + np.eye(len(matrix))[0]
    return design.member(slopes, _MEAN_VARIANCE * duals.sum() + centre[0])
