"""What a pass should look like at its age and settings, as a bundle remembers it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from toolwear.models.bundle import Bundle
from toolwear.models.clock import Clock, count_age
from toolwear.models.curve import Curve
from toolwear.models.matrix import INDICATOR, FeatureMatrix
from toolwear.models.member import Floats
from toolwear.models.screen import Screen
from toolwear.models.settings import SettingColumn, unfamiliar, word_of
from toolwear.passes import Pass
from toolwear.process import Process

WINDOW_PASSES = 20
FEWEST_VALUES = WINDOW_PASSES // 2
OLDEST_RATIO = 1.25
"""An edge older than this many times the oldest in training has nothing to be compared with."""
AGE_TERMS = 3
"""The regression's terms begin with 1, the stage of life and its square. The rest are the settings'."""
CLIP_THRESHOLDS = 1.5
"""Residuals are cut off here, so that two thirds of a window must move: a few wild passes are no drift."""
SETTING_STEP = 0.25
"""Settings' terms are rounded to this, an eighth of their range, so that a logged value may jitter."""

Combination = tuple[int, ...]
"""Of a pass's settings: the term of each, in steps."""


@dataclass(frozen=True)
class Placement:
    """Where some passes lie among the ages and settings of training."""

    age: Floats
    terms: Floats
    """Shape (passes, terms): the design matrix of every column's regression."""
    covered: np.ndarray
    """Whether training saw the like of the pass's age and settings. If not, the pass is compared with nothing."""
    combinations: Sequence[Combination]


@dataclass(frozen=True)
class Conditions:
    """The ages and settings that training saw. They are counted, and judged familiar, as the models do it."""

    clock: Clock
    oldest: float
    shortest: float
    """The ages at which the longest and the shortest life of training ended."""

    def design(self, passes: Sequence[Pass]) -> Placement:
        """The terms are 1, t, t², each setting x, and each t·x. All lie near -1 to 1.

        t = 2·√(age / oldest) - 1 is the stage of life. The root gives the quick run-in of an edge its share of the
        range. Each edge among the passes has a tool name of its own.
        """
        columns, tools = self.clock.settings, np.array([each.tool for each in passes])
        age, encoded = np.empty(len(passes)), np.empty((len(passes), len(columns)))
        for tool in set(tools):
            rows = np.flatnonzero(tools == tool)
            counted = count_age(self.clock, None, [passes[row] for row in rows.tolist()])
            age[rows], encoded[rows] = counted.age, counted.encoded
        stage = 2 * np.sqrt(np.minimum(age / self.oldest, 1)) - 1
        settings = [
            _term(each, values) for each, values in zip(columns, encoded.T, strict=True) if each.high > each.low
        ]
        terms = np.column_stack([stage**0, stage, stage**2, *settings, *(stage * each for each in settings)])
        familiar = np.array([not unfamiliar(columns, each.settings) for each in passes], bool)
        steps = np.rint(terms[:, AGE_TERMS : AGE_TERMS + len(settings)] / SETTING_STEP).astype(int)
        return Placement(age, terms, familiar & (age <= OLDEST_RATIO * self.oldest), list(map(tuple, steps.tolist())))


@dataclass(frozen=True)
class WatchedColumn:
    """One watched number. It is compared as asinh(value / scale): a logarithm that also takes zero and negatives."""

    channel: str
    quantity: str
    """A statistic of the channel's steady cut, or `value` for an indicator."""
    scale: float
    weights: tuple[float, ...]
    """Of `Placement.terms`."""
    usual: tuple[float, ...]
    """Evenly spaced quantiles of the residuals of held-out training tools."""
    threshold: float
    """The Wasserstein distance from `usual` above which a window has moved."""
    coarse: bool = True
    """Whether its values may repeat from pass to pass with a sound sensor, as a load in whole percent does."""
    untried_threshold: float = 0.0
    """The least threshold at a combination of settings that training never ran, where the regression errs more."""

    @property
    def feature(self) -> str:
        return feature_of(self.channel, self.quantity)


@dataclass(frozen=True)
class UsualFault:
    """How often a channel had one fault in training."""

    worst_share: float
    """Of any one window."""
    weights: tuple[float, ...] = ()
    """Of `Placement.terms`: its chance at an age and settings. A range may be too narrow for heavy cuts alone."""


@dataclass(frozen=True)
class Reference:
    conditions: Conditions
    columns: tuple[WatchedColumn, ...]
    usual_faults: Mapping[str, Mapping[str, UsualFault]]
    """By channel and fault."""
    screen: Screen | None
    tried: tuple[Combination, ...] = ()
    """The combinations of settings that training ran."""
    curve: Curve | None = None
    """The life curve, if the tools were measured."""
    share_at_limit: float = 1.0
    """The median duty at which training's edges reached the limit, over that at which the curve does. At most 1."""


def reference_of(bundle: Bundle) -> Reference | None:
    """None if it was trained on fewer than two tools."""
    if bundle.drift and "clock" not in bundle.drift["conditions"]:
        return _from_format_1(bundle.drift, bundle.estimator.screen if bundle.estimator else None)
    return msgspec.convert(bundle.drift, Reference | None)


def feature_of(channel: str, quantity: str) -> str:
    return INDICATOR + channel if quantity == "value" else f"statistics/{channel}/{quantity}"


def faults_of(matrix: FeatureMatrix, process: Process) -> dict[tuple[str, str], np.ndarray]:
    """By channel or indicator and fault, which of the passes have it. An empty indicator is `missing`."""
    found: dict[tuple[str, str], np.ndarray] = {}
    for row, (pass_, faults) in enumerate(zip(matrix.passes, matrix.faults, strict=True)):
        empty = {name: "missing" for name in process.indicators if name not in pass_.indicators}
        for key in {**empty, **faults}.items():
            found.setdefault(key, np.zeros(len(matrix.passes), bool))[row] = True
    return found


def winsorised(residuals: Floats | Sequence[float], threshold: float) -> Floats:
    return np.clip(residuals, -CLIP_THRESHOLDS * threshold, CLIP_THRESHOLDS * threshold)


def _term(column: SettingColumn, values: Floats) -> Floats:
    """A word is 0 or 1, and a number -1 to 1 over its range."""
    if column.word is not None:
        return values
    # A range under an eighth of the value counts as an eighth, or the least change would look like a large one.
    span = max(column.high - column.low, abs(column.high) / 8)
    return (2 * values - column.low - column.high) / span


def _from_format_1(stored: Mapping[str, Any], screen: Screen | None) -> Reference:
    """It has ranges and words in place of a clock. Its weights go by name, the numbers' first."""
    old = stored["conditions"]
    numbers = [SettingColumn(name, None, low, high, low) for name, (low, high) in sorted(old["numbers"].items())]
    words = [
        SettingColumn(name, word_of(word), 0, 1, 0) for name, seen in sorted(old["words"].items()) for word in seen
    ]
    # It knows neither the pace nor the shortest life. With an endless pace, a pass without an age is not compared.
    clock = Clock(old["in_seconds"], 2 * old["oldest"], (*numbers, *words))
    faults = {
        channel: {fault: UsualFault(share) for fault, share in shares.items()}
        for channel, shares in stored["usual_faults"].items()
    }
    columns = msgspec.convert(stored["columns"], tuple[WatchedColumn, ...])
    return Reference(Conditions(clock, old["oldest"], old["oldest"] / 2), columns, faults, screen)
