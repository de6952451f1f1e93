"""A linear trend, which extrapolates, and optionally a kernel or trees for what it leaves.

Their sum is a root of the wear: the square root, unless the member has another `power`.
"""

import numpy as np

from toolwear.models.member import Floats, Member, Runner
from toolwear.models.members.trees import predictor


def runner(member: Member) -> Runner:
    arrays, power = member.arrays, member.arrays.get("power", 2)
    trees = predictor(member.blobs["trees"]) if "trees" in member.blobs else None

    def run(rows: Floats, memory: Floats | None) -> tuple[Floats, None]:
        if "low" in arrays:
            rows = np.minimum(np.maximum(rows, arrays["low"]), arrays["high"])
        root = np.einsum("rc,c->r", rows, arrays["slopes"]) + arrays["intercept"]
        if "support" in arrays:
            closeness = gaussian_kernel(rows * arrays["stretch"], arrays["support"])
            root += np.einsum("rs,s->r", closeness, arrays["duals"])
        if trees:
            root += trees(rows)[:, 0]
        return np.maximum(root, 0)[:, None] ** power, None

    return run


def gaussian_kernel(points: Floats, support: Floats) -> Floats:
    """`exp(-distance ** 2 / 2)`, shape (points, support)."""
    squares = np.einsum("pc,pc->p", points, points)[:, None] + np.einsum("sc,sc->s", support, support)
    return np.exp(-0.5 * np.maximum(squares - 2 * points @ support.T, 0))
