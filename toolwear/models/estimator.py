"""Everything that training learns for one process."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from typing import Any

from toolwear.models.curve import Curve
from toolwear.models.forecaster import Forecaster
from toolwear.models.inputs import Inputs
from toolwear.models.member import Member
from toolwear.models.screen import Screen

NEXT = "next_"
"""Before a feature's name: that feature of the forecast window."""
RNN, FORECAST = "rnn", "forecast"
"""Among the members of `Methods`: the recurrent network, and the classifier that reads the forecast."""


@dataclass(frozen=True)
class Calibration:
    """How the members' answers become one distribution. All of it is fitted to tools that the members never saw.

    Errors are logistic on the scale `log(wear + shift_um)`: they grow with wear, and lean toward more of it.
    """

    weights: Mapping[str, float]
    """Of each member in the mean. They sum to 1."""
    gain: float = 1.0
    """Of the exponential smoothing: the share of a pass's surprise that enters the estimate."""
    shift_um: float = 1.0
    scale: float = 0.0
    """The half-width of the 90% interval, on that scale."""
    blind_scale: float = 0.0
    """The same when the sensors say nothing."""
    persistence: float = 1.0
    """An edge's error keeps a correlation of 1/e over this much growth of its estimate, on that scale."""
    speed_exponent: float = 0.0
    """An edge goes on at its relative speed so far, to this power: at 0 as the curve does, at 1 as it has done."""
    growth: float = 1.0
    """Measured growth over predicted."""
    growth_spread: float = 0.0
    """The log of the factor between the median growth and its 95th percentile."""
    forecast_weight: float = 0.0
    """The forecaster's share in the next pass's increment."""
    doubts_leaps: bool = True
    """Whether a sudden rise waits for the next pass. Without sensors it is no glitch, but what training's tools did."""
    forecast_only_adds: bool = False
    """The forecast may raise the curve's increment, and never lower it. Bundles before format 3 lack this rule.

    A classifier's wear is a staircase of three conditions. Between steps it shows no growth, even on real signals.
    """


@dataclass(frozen=True)
class Lookahead:
    forecaster: Forecaster
    classifier: Member
    """Reads the statistics of a window as long as the forecaster's."""


@dataclass(frozen=True)
class Estimator:
    screen: Screen
    inputs: Inputs
    members: Mapping[str, Member]
    lookahead: Lookahead | None
    calibration: Calibration
    growth_curve: Curve
    """The course of a single edge. The life curve is flatter, since only slow tools live to a high age."""


@dataclass(frozen=True)
class Methods:
    """The recurrent network, the classifiers and the neural forecaster, each alone. Only an explanation runs them."""

    estimator: Estimator
    """It has no weights. Its members are the network, the classifiers, and the one that reads the forecast."""
    recipe: tuple[str, ...]
    """The feature sets that they read."""
    held_out: Mapping[str, Mapping[str, float | None]] = field(default_factory=dict)
    """Each one's figures on tools that it never saw, by name."""


_RENAMED_SINCE_FORMAT_1: dict[tuple[str, ...], dict[str, str]] = {
    ("calibration",): {"ownership": "speed_exponent"},
    ("inputs", "followed"): {"ambiguity": "wear_to_gain_variance"},
}


def with_current_names(stored: dict[str, Any]) -> None:
    """Rename the fields of an estimator as a bundle of format 1 holds it, in place. Their meanings have not changed."""
    for path, names in _RENAMED_SINCE_FORMAT_1.items():
        part = reduce(getitem, path, stored)
        part.update({new: part.pop(old) for old, new in names.items() if old in part})
