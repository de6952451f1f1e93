"""Settings as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toolwear.features.baseline import Settings
from toolwear.models.member import Floats

FARTHEST = 4.0
"""In standard deviations of training. No effect is extrapolated beyond it."""
FAMILIAR_MARGIN = 0.25
"""A number may lie beyond training's range by this share of the range, or of the end that it passes."""


@dataclass(frozen=True)
class SettingColumn:
    """A numeric setting, or one word of a setting, as 0 or 1."""

    name: str
    word: str | None
    low: float
    high: float
    usual: float
    centre: float = 0.0
    scale: float = 1.0

    @property
    def column(self) -> str:
        return f"setting:{self.name}" if self.word is None else f"setting:{self.name}={self.word}"


def encode(columns: Sequence[SettingColumn], settings: Settings) -> list[float]:
    """A setting that training never saw the like of counts as the usual one."""
    known = {column.name for column in columns if column.word == word_of(settings.get(column.name))}
    values = []
    for column in columns:
        value = settings.get(column.name)
        if column.word is not None:
            values.append(float(column.word == word_of(value)) if column.name in known else column.usual)
        else:
            values.append(column.usual if value is None or isinstance(value, str) else value)
    return values


def linearised(columns: Sequence[SettingColumn], encoded: Floats) -> Floats:
    """Positive settings act on tool life as powers (Taylor's equation), so they are taken as logs."""
    low = np.array([column.low for column in columns])
    return np.where(low > 0, np.log(np.maximum(encoded, 1e-300)), encoded)


def standardised(columns: Sequence[SettingColumn], encoded: Floats) -> Floats:
    centre, scale = np.array([column.centre for column in columns]), np.array([column.scale for column in columns])
    return ((linearised(columns, encoded) - centre) / scale).clip(-FARTHEST, FARTHEST)


def unfamiliar(columns: Sequence[SettingColumn], settings: Settings) -> list[str]:
    """The settings that are well outside training: a new word, or a number beyond its range and margin."""
    familiar = set()
    for column in columns:
        value = settings.get(column.name)
        if column.word is not None:
            if column.word == word_of(value):
                familiar.add(column.name)
        elif value is not None and not isinstance(value, str) and _is_near_range(column, value):
            familiar.add(column.name)
    return [name for name in dict.fromkeys(column.name for column in columns) if name in settings.keys() - familiar]


def _is_near_range(column: SettingColumn, value: float) -> bool:
    """A setting that was always positive acts as a power, so its lower margin is a ratio."""
    span = column.high - column.low
    highest = column.high + FAMILIAR_MARGIN * max(span, abs(column.high))
    if column.low > 0:
        return column.low / (1 + FAMILIAR_MARGIN) <= value <= highest
    return column.low - FAMILIAR_MARGIN * max(span, -column.low) <= value <= highest


def word_of(value: float | str | None) -> str:
    return f"{value:g}" if isinstance(value, int | float) else value or ""
