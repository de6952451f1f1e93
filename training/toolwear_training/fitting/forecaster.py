"""Fitting forecasters of the lead channel: once across tools, on a sample of windows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from toolwear.errors import InputError
from toolwear.features.cut import Samples
from toolwear.models.forecaster import FARTHEST, Forecaster, last_window
from toolwear_training.fitting.networks import forecast
from toolwear_training.fitting.options import Count, Positive, checked
from toolwear_training.fitting.records import successions
from toolwear_training.life import Life

BATCH = 32
_UPDATES_A_RUN = 20

# Hidden layers and learning rate. The ANN's and the CNN's are the published ones.
NETWORKS: dict[str, tuple[tuple[int, ...], float]] = {
    "ann": ((128, 16), 1e-4),
    "cnn": ((256, 480, 448), 1e-5),
    "gru": ((32,), 1e-3),
    "lstm": ((32,), 1e-3),
    "at_once": ((8,), 1e-3),
}

Examples = tuple[np.ndarray, np.ndarray]
"""Windows, and what follows each, both in units of the window's level and spread."""


def fit(
    lives: Sequence[Life],
    *,
    network: str,
    window: int,
    units: Sequence[Count] | None = None,
    rate: Positive | None = None,
    windows: Count = 640,
    epochs: Count = 5,
    search: Mapping[str, Any] | None = None,
) -> Forecaster:
    """Where there is nothing to learn from, it repeats the last window."""
    if network == "repeat":
        return Forecaster(network, window)
    shape, rate = shape_of(network, window, units), rate or NETWORKS[network][1]
    examples = examples_of(lives, shape, windows)
    if not len(examples[0]):
        return Forecaster("repeat", window)
    if search:
        from toolwear_training.fitting.networks.tuning import tune

        options = checked(tune, search, "search")
        training, validation = (examples_of(part, shape, windows) for part in (_all_but_fifth(lives), lives[::5]))
        if len(training[0]) and len(validation[0]):
            shape, rate = tune(shape, training, validation, **options)
    return fit_examples(shape, examples, rate, epochs)


def shape_of(network: str, window: int, units: Sequence[int] | None = None) -> forecast.Shape:
    if network not in NETWORKS:
        raise InputError(f"params.yaml: there is no network {network!r}. Use {', '.join(NETWORKS)} or repeat.")
    if network == "cnn" and units and len(units) != 3:
        raise InputError("params.yaml: the CNN's `units` are three numbers: its filters and two dense layers.")
    if not 16 <= window <= 1000:
        raise InputError(f"params.yaml: a forecaster's window is {window} samples. Choose from 16 to 1000.")
    return forecast.Shape(network, window, tuple(units or NETWORKS[network][0]))


def fit_examples(shape: forecast.Shape, examples: Examples, rate: float, epochs: int) -> Forecaster:
    start, descend = forecast.trainer(shape)
    return forecast.export(shape, descend(start, runs_of(examples, epochs), rate))


def runs_of(examples: Examples, epochs: int) -> Iterator[list[np.ndarray]]:
    """Shuffled epochs, filled up to whole runs so that every run has the shape that was compiled."""
    random = np.random.default_rng(0)
    order = np.concatenate([random.permutation(len(examples[0])) for _ in range(epochs)])
    for run in np.resize(order, (-(-len(order) // (_UPDATES_A_RUN * BATCH)), _UPDATES_A_RUN, BATCH)):
        yield [part[run] for part in examples]


def examples_of(lives: Sequence[Life], shape: forecast.Shape, count: int) -> Examples:
    random, size = np.random.default_rng(0), shape.window
    if shape.network == "at_once":
        pairs = [pair for life in lives for _, *pair in successions(life)]
        drawn = [pairs[index] for index in random.integers(len(pairs), size=count)] if pairs else []
        # Windows a little before the end make more examples of the same pairs.
        backs = random.integers(size, size=len(drawn))
        cuts = [
            [last_window(end[: max(size, len(end) - back)], size) for end in pair]
            for pair, back in zip(drawn, backs, strict=True)
        ]
        before, after = np.reshape(cuts, (-1, 2, size)).swapaxes(0, 1)
        # Nothing tells the phase of the next pass's window, and the best guess at an unknown phase is a flat line.
        # So each sample is held against the real one of the same rank.
        return scaled(before, np.take_along_axis(np.sort(after), before.argsort().argsort(), axis=1))
    stretches = [part for life in lives for excerpt in life.excerpts if excerpt is not None for part in excerpt]
    return scaled(*windows_in(stretches, size, count))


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


def _all_but_fifth(lives: Sequence[Life]) -> list[Life]:
    return [life for index, life in enumerate(lives) if index % 5]
