"""Predicting from the present: one distribution of wear for this pass and each later one. All else is read from it."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from toolwear.assessment.tracking import Track
from toolwear.models.curve import Curve
from toolwear.models.estimator import Calibration, Estimator
from toolwear.models.member import Floats

LOW, MEDIAN, HIGH = 0.05, 0.5, 0.95
MOST_PASSES = 1_000_000

MOST_SPEED = 3.0
"""An edge is taken to wear at most so many times faster or slower than the curve."""
SETTLING_DUTY = 0.2
"""Early in a life the wear says little of an edge's speed. By this duty it has half the weight."""
LATE_BLINDNESS = 0.5
"""For an edge first seen late, rises miss the wear before then, but levels, about half the evidence, still show it."""
STRANGE_WIDENING = 0.5
UNFAMILIAR_WIDENING = 1.0
"""The share by which the interval grows if all signals are far outside training; and if the settings or age are."""


def _z_of(share: float) -> float:
    """The logistic distribution's quantile, scaled to be 1 at `HIGH`."""
    return math.log(share / (1 - share)) / math.log(HIGH / LOW)


_THOUSANDTHS = [_z_of((at + 0.5) / 1000) for at in range(1000)]


@dataclass(frozen=True)
class Outlook:
    """The quantile `q` of the wear after further passes, which add `added` µm at the median, is

        wear + added ± hypot((wear + shift) * (exp(z * scale) - 1), added * (exp(z * growth_spread) - 1))

    with `z = logit(q) / logit(0.95)`, and the sign of `z`. Both doubts are log-logistic. They are independent, so they
    add in squares.
    """

    curve: Curve
    calibration: Calibration
    wear_um: float
    scale: float
    growth_spread: float
    duty: float
    duty_a_pass: float
    """Both at the edge's own speed."""
    growth: float
    """The factor on the curve's growth, from the calibration and the edge's settings."""
    nudge_um: float
    """What the forecaster changes in the next pass's increment."""
    next_cut: float = 1.0
    """The length of the next pass, over the edge's usual one."""

    def quantile_um(self, share: float, passes: int = 0) -> float:
        """The wear that is not exceeded with this chance after so many more passes, to a tenth of a µm."""
        return self._quantile_um(_z_of(share), self.added_um(passes))

    def added_um(self, passes: int) -> float:
        if not passes:
            return 0.0
        later = self.duty + (passes - 1 + self.next_cut) * self.duty_a_pass
        added_um = self.growth * (self.curve.wear_um(later) - self._curve_um) + self.nudge_um * self.next_cut
        return added_um if added_um > 0 else 0.0

    def chance_within(self, limit_um: float, passes: int = 0) -> float:
        """To a thousandth."""
        added_um = self.added_um(passes)
        return bisect_right(_THOUSANDTHS, limit_um, key=lambda z: self._quantile_um(z, added_um)) / len(_THOUSANDTHS)

    def passes_within(self, limit_um: float, share: float) -> int | None:
        """How many further passes keep that quantile within the limit. None if it is over a million."""
        z, within, beyond = _z_of(share), 0, 1

        def after_um(passes: int) -> float:
            return self._quantile_um(z, self.added_um(passes))

        while after_um(beyond) <= limit_um:
            if beyond > MOST_PASSES:
                return None
            within, beyond = beyond, 4 * beyond
        return bisect_right(range(beyond), limit_um, lo=within + 1, key=after_um) - 1

    @cached_property
    def _curve_um(self) -> float:
        return self.curve.wear_um(self.duty)

    def _quantile_um(self, z: float, added_um: float) -> float:
        present_um = (self.wear_um + self.calibration.shift_um) * math.expm1(z * self.scale)
        doubt_um = math.hypot(present_um, added_um * math.expm1(z * self.growth_spread))
        wear_um = self.wear_um + added_um + (doubt_um if z > 0 else -doubt_um)
        # Three times as quick as round(), and an answer comes here a hundred times.
        return (10 * wear_um + 0.5) // 1 / 10 if wear_um > 0 else 0.0


def outlook_of(estimator: Estimator, track: Track, *, unfamiliar: bool = False, next_cut: float = 1.0) -> Outlook:
    """`unfamiliar` says that the settings or the age are beyond training. For `next_cut`, see `Outlook`."""
    curve, calibration, sensed = estimator.growth_curve, estimator.calibration, track.sensed
    speed_so_far = float(relative_speed(curve, track.wear_um / sensed.level, sensed.duty))
    speed = speed_so_far**calibration.speed_exponent
    # An unusual speed that the outlook does not carry on may yet go on.
    growth_spread = math.hypot(calibration.growth_spread, math.log(speed_so_far / speed))
    duty, duty_a_pass = speed * sensed.duty, speed * sensed.duty_a_pass
    growth = calibration.growth * sensed.level

    nudge_um = 0.0
    if math.isfinite(sensed.forecast_increment_um):
        along_um = growth * (curve.wear_um(duty + duty_a_pass) - curve.wear_um(duty))
        more_um = sensed.forecast_increment_um - along_um
        nudge_um = calibration.forecast_weight * (max(more_um, 0.0) if calibration.forecast_only_adds else more_um)

    scale = _present_scale(estimator, track, unfamiliar)
    return Outlook(
        curve, calibration, track.wear_um, scale, growth_spread, duty, duty_a_pass, growth, nudge_um, next_cut
    )


def relative_speed(curve: Curve, wear_um: Floats | float, duty: Floats | float) -> Floats:
    """How much faster than the curve an edge has worn: the duty at which the curve has its wear, over its own."""
    speed = (curve.duty_at(wear_um) + SETTLING_DUTY) / (duty + SETTLING_DUTY)
    return np.minimum(np.maximum(speed, 1 / MOST_SPEED), MOST_SPEED)


def _present_scale(estimator: Estimator, track: Track, unfamiliar: bool) -> float:
    """The half-width of the 90% interval of the wear now, on the calibration's scale."""
    calibration, sensed = estimator.calibration, track.sensed
    missed_share = track.first_prior_um / max(estimator.inputs.curve.wear_um(sensed.duty), 1e-9)
    blind_share = min(sensed.lost + LATE_BLINDNESS * missed_share, 1.0)
    scale = math.sqrt((1 - blind_share) * calibration.scale**2 + blind_share * calibration.blind_scale**2)
    scale *= 1 + max(STRANGE_WIDENING * sensed.strange, UNFAMILIAR_WIDENING * unfamiliar)
    unsupported = math.log1p(sensed.unsupported_um / (track.wear_um + calibration.shift_um))
    return math.hypot(scale, unsupported) * math.sqrt(track.unknown)
