"""A small recurrent network that corrects the life curve.

It learns the root of the wear, less `prior`. Weight decay pulls it back to that curve where the sensors say little, and
a linear path beside the cell carries it past the most worn tool of training.
"""

import math
from collections.abc import Sequence

import numpy as np

from toolwear.models.member import Member
from toolwear_training.fitting.members.sequences import check_settled, draw_lives, padded, targets_of, unfold
from toolwear_training.fitting.networks import wear
from toolwear_training.fitting.options import Count, Positive
from toolwear_training.fitting.table import Table, input_columns, spread

_LIVES_AN_UPDATE = 12
_UNFOLDED_PASSES = 24
_UPDATES_A_RUN = 100
_BOUND, _PRIOR_BOUND = 6.0, 1e6
"""Inputs are held within so many standard deviations of training. The prior is as good as free, to extrapolate."""


def fit(
    table: Table,
    *,
    cell: str = "plain",
    features: Sequence[str] = ("prior", "rise"),
    settings: bool = False,
    hidden: Count = 8,
    cycles: Count = 200,
    rate: Positive = 0.01,
    decay: Positive = 0.1,
    ahead: bool = True,
) -> Member:
    columns = input_columns(table, features, settings=settings)
    rows = table.select(columns)
    base = np.array([column == "prior" for column in columns], float)
    centre, scale, bound = rows.mean(axis=0), spread(rows), np.where(base, _PRIOR_BOUND, _BOUND)
    inputs = padded(((rows - centre) / scale).clip(-bound, bound))
    targets = np.sqrt(targets_of(table, table.filled_um, ahead=ahead)) - (rows * base).sum(axis=1, keepdims=True)
    known = np.isfinite(targets[:, 0])
    target_scale = np.sqrt(np.mean(targets[known, 0] ** 2)) + 1e-9

    random = np.random.default_rng(0)
    runs = []
    for _ in range(math.ceil(cycles / _UPDATES_A_RUN)):
        first, anchor, end = draw_lives(table, known, (min(cycles, _UPDATES_A_RUN), _LIVES_AN_UPDATE), random)
        # Stretches that begin mid-life teach it edges that are first seen late, and bound the cost of long lives.
        begin = np.maximum(first, anchor - random.integers(_UNFOLDED_PASSES, size=anchor.shape))
        runs.append(unfold(inputs, targets / target_scale, begin, end, _UNFOLDED_PASSES))

    shape = wear.WearShape(cell, inputs.shape[1], hidden, targets.shape[1], published=False)
    start, descend = wear.trainer(shape, decay)
    weights = descend(start, runs, rate)
    check_settled(weights, rate)
    arrays = {
        "centre": centre,
        "scale": scale,
        "bound": bound,
        "base": base,
        "target_scale": np.array([target_scale]),
        "power": np.array([2.0]),
    }
    return Member("recurrent", columns, arrays, {"network": wear.export(shape, weights, len(columns))})
