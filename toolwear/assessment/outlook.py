"""Predicting from the present: one distribution of wear for this pass and each later one. All else is read from it."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from toolwear.assessment.tracking import Track
from toolwear.models.curve import Curve
from toolwear.models.estimator import Calibration, Estimator
from toolwear.models.member import Floats

LOW, MEDIAN, HIGH = 0.05, 0.5, 0.95
MOST_PASSES = 1_000_000
_SPEEDS = (1 / 3, 3.0)
_THOUSANDTHS = [(at + 0.5) / 1000 for at in range(1000)]
_LOGIT_HIGH = math.log(HIGH / LOW)


@dataclass(frozen=True)
class Outlook:
    curve: Curve
    calibration: Calibration
    wear_um: float
    scale: float
    growth_spread: float
    duty: float
    duty_a_pass: float
    """Both at the edge's own speed."""
    nudge_um: float
    """What the forecaster changes in the next pass's increment."""

    def quantile_um(self, share: float, passes: int = 0) -> float:
        """The wear that is not exceeded with this chance after so many more passes, to a tenth of a µm."""
        return self._quantile_um(share, self.added_um(passes))

    def added_um(self, passes: int) -> float:
        if not passes:
            return 0.0
        along = self.curve.wear_um(self.duty + passes * self.duty_a_pass) - self.curve.wear_um(self.duty)
        return max(self.calibration.growth * float(along) + self.nudge_um, 0.0)

    def chance_within(self, limit_um: float, passes: int = 0) -> float:
        """To a thousandth."""
        added_um = self.added_um(passes)
        return bisect_left(_THOUSANDTHS, True, key=lambda share: self._quantile_um(share, added_um) > limit_um) / 1000

    def passes_within(self, limit_um: float, share: float) -> int | None:
        """How many further passes keep that quantile within the limit. None if it is over a million."""
        top = 1
        while self.quantile_um(share, top) <= limit_um:
            if top > MOST_PASSES:
                return None
            top *= 4
        return bisect_left(range(1, top), True, key=lambda passes: self.quantile_um(share, passes) > limit_um)

    def _quantile_um(self, share: float, added_um: float) -> float:
        """The doubt about the present and that about the growth are independent, so they add in squares."""
        calibration, reach = self.calibration, math.log(share / (1 - share)) / _LOGIT_HIGH
        present = (self.wear_um + calibration.shift_um) * math.expm1(reach * self.scale)
        growth = added_um * math.expm1(reach * self.growth_spread)
        return round(max(self.wear_um + added_um + math.copysign(math.hypot(present, growth), reach), 0.0), 1)


def outlook_of(estimator: Estimator, track: Track, *, unfamiliar: bool = False) -> Outlook:
    curve, calibration, sensed = estimator.growth_curve, estimator.calibration, track.sensed
    # Of an edge that was first seen late, the sensors missed the beginning.
    missed = track.first_prior_um / max(float(estimator.inputs.curve.wear_um(sensed.duty)), 1e-9)
    blind = min(sensed.lost + missed / 2, 1.0)
    scale = math.sqrt((1 - blind) * calibration.scale**2 + blind * calibration.blind_scale**2)
    scale *= (1 + max(sensed.strange / 2, unfamiliar)) * math.sqrt(track.unknown)
    speed_so_far = float(speed_of(curve, track.wear_um, sensed.duty, 1))
    speed = speed_so_far**calibration.ownership
    # An edge that has been unusually fast or slow may well stay so.
    growth_spread = math.hypot(calibration.growth_spread, 2 * math.log(speed_so_far / speed))
    duty, duty_a_pass, nudge_um = speed * sensed.duty, speed * sensed.duty_a_pass, 0.0
    if math.isfinite(sensed.forecast_increment_um):
        along_um = calibration.growth * float(curve.wear_um(duty + duty_a_pass) - curve.wear_um(duty))
        nudge_um = calibration.forecast_weight * (sensed.forecast_increment_um - along_um)
    return Outlook(curve, calibration, track.wear_um, scale, growth_spread, duty, duty_a_pass, nudge_um)


def speed_of(curve: Curve, wear_um: Floats | float, duty: Floats | float, ownership: float) -> Floats:
    """How much faster than the life curve an edge goes on. Early in a life its wear says little of that."""
    return np.clip((curve.duty_at(wear_um) + 0.2) / (duty + 0.2), *_SPEEDS) ** ownership
