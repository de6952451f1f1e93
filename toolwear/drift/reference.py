"""What a pass should look like at its age and settings, as a bundle remembers it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from toolwear.events import Observation
from toolwear.models.member import Floats
from toolwear.passes import Pass
from toolwear.process import Process

WINDOW_PASSES = 20
FEWEST_VALUES = WINDOW_PASSES // 2
OLDEST = 1.25
"""An edge older than this many times the oldest in training has nothing to be compared with."""


@dataclass(frozen=True)
class Conditions:
    """The ages and settings that training saw."""

    in_seconds: bool
    oldest: float
    numbers: Mapping[str, tuple[float, float]]
    """The lowest and the highest value of each setting that is a number."""
    words: Mapping[str, tuple[float | str, ...]]
    """The values of each other setting."""

    def age(self, pass_: Pass) -> float | None:
        return pass_.tool_age_s if self.in_seconds else pass_.number

    def new_settings(self, pass_: Pass) -> list[str]:
        """Words never seen, and numbers that lie further outside the training range than it is wide."""
        new = [name for name, words in self.words.items() if pass_.settings.get(name) not in words]
        for name, (low, high) in self.numbers.items():
            value, span = pass_.settings.get(name), _span(low, high)
            if value is None or isinstance(value, str) or not low - span <= value <= high + span:
                new.append(name)
        return new

    def cover(self, pass_: Pass) -> bool:
        age = self.age(pass_)
        return age is not None and age <= OLDEST * self.oldest and not self.new_settings(pass_)

    def terms(self, pass_: Pass) -> list[float]:
        """1, the stage of life and its square, each setting, and each setting times the stage. All lie near -1 to 1."""
        stage = 2 * min((self.age(pass_) or 0) / self.oldest, 1) ** 0.5 - 1
        settings = [
            (2 * float(pass_.settings[name]) - low - high) / _span(low, high)
            for name, (low, high) in sorted(self.numbers.items())
            if high > low
        ]
        settings += [pass_.settings[name] == word for name, words in sorted(self.words.items()) for word in words]
        return [1, stage, stage**2, *settings, *(stage * setting for setting in settings)]


@dataclass(frozen=True)
class Column:
    """One watched number. It is compared as asinh(value / scale): a logarithm that also takes zero and negatives."""

    channel: str
    quantity: str
    """A statistic of the channel's steady cut, or `value` for an indicator."""
    scale: float
    weights: tuple[float, ...]
    """Of `Conditions.terms`."""
    usual: tuple[float, ...]
    """Evenly spaced quantiles of the residuals of held-out training tools."""
    threshold: float
    """The Wasserstein distance from `usual` above which a window has moved."""


@dataclass(frozen=True)
class Reference:
    conditions: Conditions
    columns: tuple[Column, ...]
    usual_faults: Mapping[str, Mapping[str, float]]
    """By channel and fault, its share of the worst window in training."""


def reference_from(stored: Mapping[str, Any] | None) -> Reference | None:
    """From `Bundle.drift`."""
    return msgspec.convert(stored, Reference | None)


def values_of(observations: Sequence[Observation], channel: str, quantity: str) -> Floats:
    """NaN where a pass lacks the value."""
    if quantity == "value":
        return np.array([each.pass_.indicators.get(channel, np.nan) for each in observations])
    return np.array([each.features.get(f"statistics/{channel}/{quantity}", np.nan) for each in observations])


def faults_of(observation: Observation, process: Process) -> list[tuple[str, str]]:
    """Each bad channel or empty indicator, with its fault."""
    empty = [(name, "missing") for name in process.indicators if name not in observation.pass_.indicators]
    return [*observation.faults.items(), *empty]


def tamed(residuals: Floats | Sequence[float], threshold: float) -> Floats:
    """Residuals cut off at 1.5 thresholds, so that most of a window must move: a few wild passes are no drift."""
    return np.clip(residuals, -1.5 * threshold, 1.5 * threshold)


def _span(low: float, high: float) -> float:
    # The next of evenly spaced values lies exactly one width outside, and rounding must not decide on it.
    return 1.001 * max(high - low, abs(high) / 8)
