"""A table's lives as the padded sequences that a recurrent network trains on."""

import numpy as np

from toolwear.errors import InputError
from toolwear.models.member import Floats
from toolwear_training.fitting.table import Table

_WIDTH_STEP = 32
_DIVERGED_WEIGHT = 1e6


class DivergedError(InputError):
    """The learning rate is too high."""


def targets_of(table: Table, wear_um: Floats, *, ahead: bool) -> Floats:
    """The wear and, if `ahead`, the wear after the next pass where that is the next row. NaN where unknown."""
    follows = (np.diff(table.tool) == 0) & (np.diff(table.number) == 1)
    next_um = np.append(np.where(follows, wear_um[1:], np.nan), np.nan)
    return np.column_stack([wear_um, next_um] if ahead else [wear_um])


def draw_lives(table: Table, known: np.ndarray, size: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """Tools drawn evenly among those with a `known` row: for each, its first row, a known row, and its end."""
    rows = np.flatnonzero(known)
    tools, first_known, counts = np.unique(table.tool[rows], return_index=True, return_counts=True)
    drawn = random.integers(len(tools), size=size)
    anchor = rows[first_known[drawn] + random.integers(counts[drawn])]
    return np.stack([table.tool.searchsorted(tools[drawn]), anchor, table.tool.searchsorted(tools[drawn], "right")])


def unfold(inputs: Floats, targets: Floats, start: np.ndarray, end: np.ndarray, passes: int) -> list[np.ndarray]:
    """Batches of rows `start` to `end`, each of shape (updates, lives). A pass with no target has no share."""
    rows = start[..., None] + np.arange(passes)
    within = rows < end[..., None]
    rows = np.minimum(rows, end[..., None] - 1)
    known = np.isfinite(targets[rows]) & within[..., None]
    shares = known / known.sum(axis=(1, 2, 3), keepdims=True).clip(1)
    return [inputs[rows], np.where(known, targets[rows], 0), shares]


def padded(inputs: Floats) -> np.ndarray:
    """With zero columns up to a round number, so that folds of slightly different widths share one compiled network."""
    return np.pad(inputs, ((0, 0), (0, _WIDTH_STEP - inputs.shape[1] % _WIDTH_STEP))).astype(np.float32)


def check_settled(weights: list[np.ndarray], rate: float) -> None:
    if not all((abs(weight) < _DIVERGED_WEIGHT).all() for weight in weights):
        raise DivergedError(f"params.yaml: the recurrent network diverges at a rate of {rate:g}. Lower its `rate`.")
