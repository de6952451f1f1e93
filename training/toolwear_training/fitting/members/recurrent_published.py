"""The recurrent network as published: h[t] = tanh(U x[t] + W h[t-1]) and wear[t] = V h[t], on values scaled to 0..1."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from toolwear.models.member import Floats, Member
from toolwear_training.fitting.members.sequences import check_settled, draw_lives, padded, targets_of, unfold
from toolwear_training.fitting.networks import wear
from toolwear_training.fitting.options import Count, Positive
from toolwear_training.fitting.table import Table, input_columns

_LARGEST_FIRST_WEIGHT = 0.01
_UPDATES_A_RUN = 250
_LEAST_UNFOLDED = 32
# Far outside the 0..1 of training, and well inside single precision.
_BOUND = 1e6


def fit(
    table: Table,
    *,
    cell: str = "plain",
    features: str | Sequence[str] = "fourteen",
    settings: bool = False,
    hidden: Count = 8,
    cycles: Count = 50_000,
    rate: Positive = 0.2,
    ahead: bool = False,
    most_passes: Count = 1024,
) -> Member:
    columns = input_columns(table, features, settings=settings) or ("age",)
    rows = table.select(columns)
    least, span = rows.min(axis=0), np.where(np.ptp(rows, axis=0) > 0, np.ptp(rows, axis=0), 1.0)
    inputs = padded((rows - least) / span)
    # A tool that is measured only between its recorded passes would otherwise teach nothing.
    wear_um = table.wear_um if np.isfinite(table.wear_um).any() else table.filled_um
    largest_um = max(np.nanmax(wear_um), 1.0)
    targets = targets_of(table, wear_um, ahead=ahead) / largest_um

    shape = wear.WearShape(cell, inputs.shape[1], hidden, targets.shape[1], published=True)
    like, descend = wear.trainer(shape)
    random = np.random.default_rng(0)
    start = [random.uniform(0, _LARGEST_FIRST_WEIGHT, weight.shape).astype(np.float32) for weight in like]
    weights = descend(start, curriculum(table, inputs, targets, cycles, most_passes, random), rate)
    check_settled(weights, rate)
    arrays = {
        "centre": least,
        "scale": span,
        "bound": np.array([_BOUND]),
        "base": np.zeros(len(columns)),
        "target_scale": np.array([largest_um]),
        "power": np.array([1.0]),
    }
    return Member("recurrent", columns, arrays, {"network": wear.export(shape, weights, len(columns))})


def curriculum(
    table: Table, inputs: Floats, targets: Floats, cycles: int, most_passes: int, random: np.random.Generator
) -> Iterator[list[np.ndarray]]:
    """Each cycle unfolds one random tool from its first pass: a growing share of its life, from half-way all.

    Where that is more than `most_passes`, it unfolds so many around a random measurement.
    """
    longest_life = np.bincount(table.tool).max()
    # A power of two, so that most folds share one compiled network.
    passes = min(most_passes, max(_LEAST_UNFOLDED, 2 ** math.ceil(math.log2(longest_life))))
    for done in range(0, cycles, _UPDATES_A_RUN):
        cycle = np.arange(done, min(done + _UPDATES_A_RUN, cycles))[:, None]
        first, anchor, end = draw_lives(table, np.isfinite(targets[:, 0]), cycle.shape, random)
        stop = first + np.ceil(np.minimum(1, 2 * (cycle + 1) / cycles) * (end - first)).astype(int)
        yield unfold(inputs, targets, np.maximum(first, np.minimum(anchor - passes // 2, stop - passes)), stop, passes)
