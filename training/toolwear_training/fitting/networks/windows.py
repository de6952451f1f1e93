"""The windows that a forecasting network learns from."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from toolwear.features.cut import Samples
from toolwear.models.forecaster import FARTHEST

BATCH = 32
_UPDATES_A_RUN = 20

Examples = tuple[np.ndarray, np.ndarray]
"""Windows, and what follows each, both in units of the window's level and spread."""


def windows_in(stretches: Sequence[Samples], size: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`count` random windows, each with the sample that follows it."""
    random = np.random.default_rng(0)
    usable = [stretch for stretch in stretches if len(stretch) > size]
    drawn = [usable[index] for index in random.integers(len(usable), size=count)] if usable else []
    cuts = np.reshape(
        [stretch[random.integers(len(stretch) - size) :][: size + 1] for stretch in drawn], (-1, size + 1)
    )
    return cuts[:, :size], cuts[:, size:]


def scaled(before: np.ndarray, after: np.ndarray) -> Examples:
    varies = np.ptp(before, axis=1) > 0
    before, after = before[varies], after[varies]
    level, spread = before.mean(axis=1, keepdims=True), before.std(axis=1, keepdims=True)
    windows, following = (((part - level) / spread).clip(-FARTHEST, FARTHEST) for part in (before, after))
    return windows.astype(np.float32), following.astype(np.float32)


def runs_of(examples: Examples, epochs: int) -> Iterator[list[np.ndarray]]:
    """Shuffled epochs, filled up to whole runs so that every run has the shape that was compiled."""
    random = np.random.default_rng(0)
    order = np.concatenate([random.permutation(len(examples[0])) for _ in range(epochs)])
    runs = math.ceil(len(order) / (_UPDATES_A_RUN * BATCH))
    for run in np.resize(order, (runs, _UPDATES_A_RUN, BATCH)):
        yield [part[run] for part in examples]
