"""Consecutive passes of one edge, as a matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from toolwear.features.extract import channel_of
from toolwear.models.member import Floats
from toolwear.passes import Pass
from toolwear.process import Process

INDICATOR = "indicator/"


@dataclass(frozen=True)
class Readings:
    passes: Sequence[Pass]
    names: tuple[str, ...]
    values: Floats
    """Shape (passes, names). NaN where a pass lacks a feature."""
    faults: Sequence[Mapping[str, str]]

    def select(self, names: tuple[str, ...]) -> Floats:
        padded = np.column_stack([self.values, np.full(len(self.values), np.nan)])
        return padded[:, places(self.names, names)]


def values_of(pass_: Pass, features: Mapping[str, float]) -> dict[str, float]:
    return {**features, **{INDICATOR + name: value for name, value in pass_.indicators.items()}}


@lru_cache(maxsize=512)
def places(known: tuple[str, ...], wanted: tuple[str, ...]) -> np.ndarray:
    """The index of each wanted name among the known, or -1."""
    place = {name: index for index, name in enumerate(known)}
    return np.array([place.get(name, -1) for name in wanted], int)


def reading_from(process: Process, sources: Sequence[str], names: Sequence[str]) -> np.ndarray:
    """Which of the named features read one of these channels or indicators, through a resultant too."""
    spoiled = {*sources, *(name for name, parts in process.resultants.items() if set(parts) & set(sources))}
    return np.array([channel_of(name) in spoiled for name in names], bool)
