"""A linear mixed model of what the life curve misses, in the root of the wear:

    missed = mean + departures . slopes + offset[tool] + speed[tool] * stage + walk[tool](stage) + noise

`stage` is the curve's wear over its mean, and each walk is Brownian in it. Since each tool has terms of its own, the
sensors' slopes are learned from what changes within a life, and not from what happens to differ between a few tools.
All terms are Gaussian, so this is a Gaussian process whose variances maximise the marginal likelihood, here with a
log-normal prior (Rasmussen and Williams, Gaussian Processes for Machine Learning, chapter 5).
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from toolwear.models.member import Floats, Member
from toolwear_training.fitting.members.design import design_of
from toolwear_training.fitting.table import Table

USUAL_VARIANCES = {
    "slope of the prior": 0.05,
    "slopes of the levels": 0.05,
    "slopes of the rises": 0.05,
    "offset": 0.03,
    "speed": 0.03,
    "walk": 0.03,
    "noise": 0.01,
}
"""As shares of the variance of the root of the wear."""
LOG_VARIANCE_SPREAD = 1.5
"""Of the prior about each. Data can move a variance twentyfold, but a few tools can't remove a term."""
MEAN_VARIANCE = 10.0
"""Large enough to leave the mean free."""

_SLOPE_GROUPS = 3


def fit(table: Table) -> Member | None:
    design = design_of(table, passes_a_tool=12, most_rows=300, interpolated=False)
    if design is None:
        return None
    matrix, prior, unit = design.to_departures(), design.rows[:, 0], design.root.std() + 1e-6
    departures, missed = (design.rows - design.rows.mean(axis=0)) @ matrix, (design.root - prior) / unit

    group = np.repeat(np.arange(_SLOPE_GROUPS), [1, len(design.slope), len(design.slope)])
    of_slopes = [departures[:, group == each] @ departures[:, group == each].T for each in range(_SLOPE_GROUPS)]
    same_tool, stage = design.tool[:, None] == design.tool, (prior / prior.mean()) ** 2
    of_tools = [same_tool, same_tool * np.outer(stage, stage), same_tool * np.minimum.outer(stage, stage)]
    terms = np.array([*of_slopes, *of_tools, np.eye(len(missed))])

    variances = _likeliest_variances(terms, missed)
    duals = unit * cho_solve(_factored(terms, variances), missed)
    slopes = variances[group] * (departures.T @ duals)
    return design.corrected_prior(matrix @ slopes, MEAN_VARIANCE * duals.sum())


def negative_log_posterior(log_variances: Floats, terms: Floats, missed: Floats) -> tuple[float, Floats]:
    """Up to a constant, and its gradient. `terms` has each term's covariance between rows at a variance of 1."""
    variances = np.exp(log_variances)
    factor = _factored(terms, variances)
    inverse = cho_solve(factor, np.eye(len(missed)), check_finite=False)
    duals = inverse @ missed
    surprise = (log_variances - np.log(list(USUAL_VARIANCES.values()))) / LOG_VARIANCE_SPREAD
    cost = (missed @ duals + surprise @ surprise) / 2 + np.log(np.diag(factor[0])).sum()
    gradient = variances * np.tensordot(terms, inverse - np.outer(duals, duals)) / 2
    return cost, gradient + surprise / LOG_VARIANCE_SPREAD


def _likeliest_variances(terms: Floats, missed: Floats) -> Floats:
    solution = minimize(
        negative_log_posterior,
        np.log(list(USUAL_VARIANCES.values())),
        (terms, missed),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-10, 5)] * len(terms),
        options={"maxiter": 25, "ftol": 1e-5},
    )
    return np.exp(solution.x)


def _factored(terms: Floats, variances: Floats) -> tuple[Floats, bool]:
    return cho_factor(np.tensordot(variances, terms, 1) + MEAN_VARIANCE, check_finite=False)
