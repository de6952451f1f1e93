"""A life as arrays, made once for all folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from toolwear.assessment.graph import matrix_of
from toolwear.features.cut import Samples
from toolwear.models.matrix import FeatureMatrix, values_of
from toolwear.models.member import Floats
from toolwear.passes import Pass
from toolwear_training.life import Life

USUAL_GROWTH_POWER = 0.7
"""A tool with one reading is taken to have worn from nothing as this power of its passes: quickly at first."""
WILD_RATIO, WILD_SHARE = 8.0, 0.2
"""Values of a setting are slips if so many times apart from all the rest, and held by under this share of passes."""


@dataclass(frozen=True)
class Record:
    life: Life
    matrix: FeatureMatrix
    """Its passes are the life's, without settings that are slips."""
    number: np.ndarray
    wear_um: Floats
    """For each recorded pass, as measured, else NaN."""
    filled_um: Floats
    """Interpolated between readings, else NaN."""

    @property
    def labels_um(self) -> Floats:
        """What errors are taken against in training: readings, unless none falls on a recorded pass."""
        return self.wear_um if np.isfinite(self.wear_um).any() else self.filled_um

    @property
    def measured(self) -> bool:
        return bool(np.isfinite(self.filled_um).any())


def records_of(lives: Sequence[Life], sets: Sequence[str] | None = None) -> list[Record]:
    """With the features of these sets, or of all."""
    names = {name for life in lives for each in life.observations for name in values_of(each.pass_, each.features)}
    kept = tuple(sorted(name for name in names if sets is None or name.partition("/")[0] in (*sets, "indicator")))
    slips = _slips([each.pass_ for life in lives for each in life.observations])
    return [_record(life, kept, slips) for life in lives]


def spaced(indices: np.ndarray, most: int) -> np.ndarray:
    """At most so many, evenly spread, with the first and the last."""
    if len(indices) <= most:
        return indices
    return indices[np.linspace(0, len(indices) - 1, most).round().astype(int)]


def successions(life: Life) -> Iterator[tuple[int, Samples, Samples]]:
    """For two passes in a row with a sound lead channel: the first's index, and the end of each one's steady cut."""
    for index, (now, following) in enumerate(zip(life.excerpts, life.excerpts[1:], strict=False)):
        consecutive = life.observations[index + 1].number == life.observations[index].number + 1
        if consecutive and now is not None and following is not None:
            yield index, now[1], following[1]


def _record(life: Life, names: tuple[str, ...], slips: set[tuple[str, float | str]]) -> Record:
    number = np.array([observation.number for observation in life.observations])
    wear_um = np.array([life.wear_um.get(each, np.nan) for each in number], float)
    matrix = matrix_of(life.observations, names)
    if slips:
        matrix = replace(matrix, passes=_without(slips, matrix.passes))
    return Record(life, matrix, number, wear_um, _filled_um(life, number))


def _filled_um(life: Life, number: np.ndarray) -> Floats:
    if not any(life.wear_um):
        return np.full(len(number), np.nan)
    at, measured_um = zip(*sorted(life.wear_um.items()), strict=True)
    if len(at) == 1:
        return np.where(number <= at[0], measured_um[0] * (number / at[0]) ** USUAL_GROWTH_POWER, np.nan)
    return np.interp(number, at, measured_um, left=np.nan, right=np.nan)


def _slips(passes: Sequence[Pass]) -> set[tuple[str, float | str]]:
    """Settings, as name and value, that are a word among numbers, or a number such as 1500 among depths of 1.5."""
    slips: set[tuple[str, float | str]] = set()
    for name in {name for pass_ in passes for name in pass_.settings}:
        values = [pass_.settings[name] for pass_ in passes if name in pass_.settings]
        positive = np.sort([value for value in values if not isinstance(value, str) and value > 0])
        clusters = np.split(positive, np.flatnonzero(positive[1:] >= WILD_RATIO * positive[:-1]) + 1)
        groups = [[value for value in values if isinstance(value, str)], *(each.tolist() for each in clusters)]
        if max(map(len, groups[1:])) > len(values) / 2:
            slips |= {(name, value) for group in groups if len(group) < WILD_SHARE * len(values) for value in group}
    return slips


def _without(slips: set[tuple[str, float | str]], passes: Sequence[Pass]) -> list[Pass]:
    """In a slip's place stands the edge's last sound value, or its first. If it has none, the setting is left out."""
    latest = dict(item for pass_ in reversed(passes) for item in pass_.settings.items() if item not in slips)
    mended = []
    for pass_ in passes:
        latest |= dict(item for item in pass_.settings.items() if item not in slips)
        mended.append(replace(pass_, settings={name: latest[name] for name in pass_.settings if name in latest}))
    return mended
