"""Bayes' rule over a grid of wears: the life curve is the prior, and the sensors' expected readings the likelihood."""

import numpy as np

from toolwear.models.member import Floats, Member, Runner


def runner(member: Member) -> Runner:
    arrays = member.arrays
    roots, expected, (prior_spread, freedom, power) = arrays["roots"], arrays["expected"], arrays["shape"]

    def run(rows: Floats, memory: Floats | None) -> tuple[Floats, None]:
        read = (rows[:, 1:] - arrays["centre"]) @ arrays["whitening"]
        distances = (read**2).sum(axis=1)[:, None] + (expected**2).sum(axis=1) - 2 * read @ expected.T
        # Student's t: readings that fit no wear at all leave the prior in charge.
        scores = -power * np.log1p(np.maximum(distances, 0) / freedom) - ((roots - rows[:, :1]) / prior_spread) ** 2 / 2
        chances = np.exp(scores - scores.max(axis=1, keepdims=True))
        root = (chances * roots).sum(axis=1) / chances.sum(axis=1) + np.maximum(rows[:, 0] - roots[-1], 0)
        return root[:, None] ** 2, None

    return run
