"""A linear trend in the root of the wear, which extrapolates, and optionally a kernel or trees for what it leaves."""

import numpy as np

from toolwear.models.member import Floats, Member, Runner
from toolwear.models.members.forest import predictor


def runner(member: Member) -> Runner:
    arrays = member.arrays
    trees = predictor(member.blobs["trees"]) if "trees" in member.blobs else None

    def run(rows: Floats, memory: Floats | None) -> tuple[Floats, None]:
        root = np.einsum("rc,c->r", rows, arrays["slopes"]) + arrays["intercept"]
        if "support" in arrays:
            root += np.einsum("rs,s->r", closeness(rows * arrays["stretch"], arrays["support"]), arrays["duals"])
        if trees:
            root += trees(rows)[:, 0]
        return np.maximum(root, 0)[:, None] ** 2, None

    return run


def closeness(points: Floats, support: Floats) -> Floats:
    """The Gaussian kernel `exp(-distance ** 2 / 2)`, shape (points, support)."""
    squares = (points**2).sum(axis=1)[:, None] + (support**2).sum(axis=1) - 2 * points @ support.T
    return np.exp(-0.5 * np.maximum(squares, 0))
