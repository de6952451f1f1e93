"""The features of consecutive passes of one edge, as a matrix."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from toolwear.features.extract import channel_of
from toolwear.models.member import Floats, places
from toolwear.passes import Pass
from toolwear.process import Process

INDICATOR = "indicator/"
"""Before an indicator's name, where it stands among the features."""


@dataclass(frozen=True)
class FeatureMatrix:
    passes: Sequence[Pass]
    names: tuple[str, ...]
    values: Floats
    """Shape (passes, names). NaN where a pass lacks a feature."""
    faults: Sequence[Mapping[str, str]]

    def select(self, names: tuple[str, ...]) -> Floats:
        """Shape (passes, those names). A name that the matrix lacks gives NaN."""
        return self._padded.take(places(self.names, names), axis=1)

    @cached_property
    def _padded(self) -> Floats:
        return np.concatenate([self.values, np.full((len(self.values), 1), np.nan)], axis=1)


def values_of(pass_: Pass, features: Mapping[str, float]) -> dict[str, float]:
    return {**features, **{INDICATOR + name: value for name, value in pass_.indicators.items()}}


def derived_from(process: Process, sources: Sequence[str], names: Sequence[str]) -> np.ndarray:
    """Which of the named features come from one of these channels or indicators, through a resultant too."""
    spoiled = {*sources, *(name for name, parts in process.resultants.items() if set(parts) & set(sources))}
    return np.array([channel_of(name) in spoiled for name in names], bool)
