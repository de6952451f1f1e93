"""Bayes' rule over a grid of wears: the life curve is the prior, and the sensors' expected values the likelihood."""

import numpy as np

from toolwear.models.member import Floats, Member, Runner


def runner(member: Member) -> Runner:
    """Its first column is `prior`, and the others are sensors. It answers from the posterior of the root.

    That is its median, which has the least absolute error. A member that was stored without `cell_ends` gives the mean.
    """
    arrays = member.arrays
    roots, expected, (prior_spread, freedom, power) = arrays["roots"], arrays["expected"], arrays["shape"]
    expected_squares = (expected**2).sum(axis=1)

    def run(rows: Floats, memory: Floats | None) -> tuple[Floats, None]:
        prior, whitened = rows[:, :1], (rows[:, 1:] - arrays["centre"]) @ arrays["whitening"]
        squared_distances = (whitened**2).sum(axis=1)[:, None] + expected_squares - 2 * whitened @ expected.T
        # Student's t: values that fit no wear at all leave the prior in charge.
        log_likelihood = -power * np.log1p(np.maximum(squared_distances, 0) / freedom)
        log_posterior = log_likelihood - ((roots - prior) / prior_spread) ** 2 / 2
        chances = np.exp(log_posterior - log_posterior.max(axis=1, keepdims=True))
        beyond_grid = np.maximum(prior[:, 0] - roots[-1], 0)
        if "cell_ends" in arrays:
            root = np.array([np.interp(below[-1] / 2, below, arrays["cell_ends"]) for below in chances.cumsum(axis=1)])
        else:
            root = (chances * roots).sum(axis=1) / chances.sum(axis=1)
        return (root + beyond_grid)[:, None] ** 2, None

    return run
