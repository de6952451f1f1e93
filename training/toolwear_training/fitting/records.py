"""A life as arrays, made once for all folds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toolwear.assessment.graph import matrix_of
from toolwear.models.matrix import FeatureMatrix, values_of
from toolwear.models.member import Floats
from toolwear_training.life import Life


@dataclass(frozen=True)
class Record:
    life: Life
    matrix: FeatureMatrix
    number: np.ndarray
    wear_um: Floats
    """For each recorded pass, as measured, else NaN."""
    filled_um: Floats
    """Linear between measurements, else NaN."""

    @property
    def labels_um(self) -> Floats:
        """What errors are taken against in training: measurements, unless none falls on a recorded pass."""
        return self.wear_um if np.isfinite(self.wear_um).any() else self.filled_um

    @property
    def measured(self) -> bool:
        return bool(np.isfinite(self.filled_um).any())


def records_of(lives: Sequence[Life], sets: Sequence[str] | None = None) -> list[Record]:
    """With the features of these sets, or of all."""
    names = {name for life in lives for each in life.observations for name in values_of(each.pass_, each.features)}
    kept = tuple(sorted(name for name in names if sets is None or name.partition("/")[0] in (*sets, "indicator")))
    return [_record(life, kept) for life in lives]


def spaced(indices: np.ndarray, most: int) -> np.ndarray:
    """At most so many, evenly spread, with the first and the last."""
    return indices[np.linspace(0, len(indices) - 1, min(most, len(indices))).round().astype(int)]


def _record(life: Life, names: tuple[str, ...]) -> Record:
    number = np.array([observation.number for observation in life.observations])
    wear_um = np.array([life.wear_um.get(each, np.nan) for each in number], float)
    filled_um = wear_um
    if any(life.wear_um):
        # A tool that was measured only once, usually on removal, is taken to have begun unworn.
        known = sorted(({0: 0.0, **life.wear_um} if len(life.wear_um) == 1 else life.wear_um).items())
        at, measured_um = zip(*known, strict=True)
        filled_um = np.interp(number, at, measured_um, left=np.nan, right=np.nan)
    return Record(life, matrix_of(life.observations, names), number, wear_um, filled_um)
