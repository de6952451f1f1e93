"""Estimating the present: from what the members say, and from measurements, to one wear that never falls."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from toolwear.models.curve import Curve
from toolwear.models.estimator import Calibration

MICROSCOPE = 0.2
"""The error of a measurement, as a share of the model's."""


@dataclass(frozen=True)
class Sensed:
    """What the model makes of one pass."""

    members_um: Mapping[str, float]
    forecast_increment_um: float
    duty: float
    duty_a_pass: float
    lost: float
    strange: float


@dataclass(frozen=True)
class Track:
    sensed: Sensed
    smooth_um: float
    model_um: float
    """The highest `smooth_um` so far: the estimate, had there been no measurement."""
    first_prior_um: float
    """What the life curve had added before the edge was first seen."""
    wear_um: float
    offset: float = 0.0
    """What measurements add to the model, on the calibration's scale."""
    unknown: float = 1.0
    """The share of the model's error variance that measurements leave."""


def followed(curve: Curve, calibration: Calibration, track: Track | None, sensed: Sensed, passes: int) -> Track:
    """After a pass that is `passes` later than the track's."""
    said_um = sum(weight * sensed.members_um[name] for name, weight in calibration.weights.items())
    if track is None:
        unseen = max(sensed.duty - sensed.duty_a_pass, 0.0) if passes > 1 else 0.0
        return Track(sensed, said_um, said_um, float(curve.wear_um(unseen)) - curve.start_um, said_um)
    expected_um = track.smooth_um + max(float(curve.wear_um(sensed.duty) - curve.wear_um(track.sensed.duty)), 0.0)
    smooth_um = said_um + (1 - calibration.gain) ** passes * (expected_um - said_um)
    return _grown(calibration, replace(track, sensed=sensed, smooth_um=smooth_um), smooth_um)


def coasted(curve: Curve, calibration: Calibration, track: Track, passes: int) -> Track:
    """After passes that were not recorded."""
    duty = track.sensed.duty + passes * track.sensed.duty_a_pass
    added_um = float(curve.wear_um(duty) - curve.wear_um(track.sensed.duty))
    moved = replace(track, sensed=replace(track.sensed, duty=duty), smooth_um=track.smooth_um + added_um)
    return _grown(calibration, moved, track.model_um + added_um)


def corrected(calibration: Calibration, track: Track, measured_um: float) -> Track:
    """A measurement reveals the edge's offset from the model. It alone can lower the wear."""
    offset = math.log((measured_um + calibration.shift_um) / (track.model_um + calibration.shift_um))
    return replace(track, wear_um=measured_um, offset=offset, unknown=MICROSCOPE**2)


def _grown(calibration: Calibration, track: Track, to_um: float) -> Track:
    """The offset fades as the edge wears on, as held-out tools' errors did: an Ornstein-Uhlenbeck process."""
    model_um, shift_um = max(track.model_um, to_um), calibration.shift_um
    kept = ((track.model_um + shift_um) / (model_um + shift_um)) ** (1 / calibration.persistence)
    offset = kept * track.offset
    wear_um = max(track.wear_um, (model_um + shift_um) * math.exp(offset) - shift_um)
    return replace(track, model_um=model_um, wear_um=wear_um, offset=offset, unknown=1 - kept**2 * (1 - track.unknown))
