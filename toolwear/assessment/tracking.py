"""Estimating the present: from what the members say, and from readings, to one wear that only a reading lowers.

Wears are compared on the calibration's scale, `log(wear + shift)`, on which errors are alike early and late in life.
"""

import math
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from toolwear.assessment.alarms import LASTING_PASSES
from toolwear.models.curve import Curve
from toolwear.models.estimator import Calibration

MICROSCOPE = 0.2
"""The error of a reading, as a share of the model's."""
LEAP_SCALES = 1.5
"""A pass that says more than expected by this many half-widths of the interval waits for the next to bear it out."""
SINK_SCALES = 1.0
"""Passes that say less than the edge has shown, by this many half-widths, are no longer of the same edge or sensor."""
NOISE_SCALES = 0.5
"""The members fall back by less than this from pass to pass."""
STRANGE_SHARE = 0.5
"""With more than this share of the features far outside training, the signals are unfamiliar."""


class Sensed(Struct, frozen=True):
    """What the model makes of one pass. From `duty` to `level`, see `Rows`."""

    members_um: Mapping[str, float]
    forecast_increment_um: float
    duty: float
    duty_a_pass: float
    lost: float
    strange: float
    unsupported_um: float = 0.0
    level: float = 1.0
    by_sensors_um: float = 0.0
    """The wear that the rise of the sensors implies, with no regard to age. It is rough, and serves only as a check."""


class Track(Struct, frozen=True):
    sensed: Sensed
    smooth_um: float
    """The members' weighted mean, exponentially smoothed along the life curve."""
    model_um: float
    """The highest `smooth_um` so far: the estimate, had there been no reading."""
    first_prior_um: float
    """What the life curve had added before the edge was first seen."""
    wear_um: float
    offset: float = 0.0
    """What readings add to the model."""
    unknown: float = 1.0
    """The share of the model's error variance that readings leave."""
    leap_um: float | None = None
    """What the last pass said, if that was too much to be believed at once."""
    sunk_passes: int = 0
    """How many passes ago the members began to say far less than `model_um`."""


def after_pass(curve: Curve, calibration: Calibration, track: Track | None, sensed: Sensed, passes: int) -> Track:
    """After a pass that is `passes` later than the track's."""
    said_um = sum(weight * sensed.members_um[name] for name, weight in calibration.weights.items())
    if track is None:
        return _first(curve, calibration, sensed, said_um, passes)
    more_um = added_um(curve, track.sensed.duty, sensed)
    expected_um = track.smooth_um + more_um
    leap_um = None
    may_wait = calibration.doubts_leaps and track.leap_um is None
    if may_wait and _exceeds(calibration, said_um, max(expected_um, track.model_um), LEAP_SCALES):
        leap_um, said_um = said_um, expected_um
    smooth_um = said_um + (1 - calibration.gain) ** passes * (expected_um - said_um)
    if track.offset < 0 and _has_come_down(calibration, track.model_um, smooth_um):
        # A reading showed the model too high, and it has come down since. That must not be taken off twice.
        offset = min(_log_ratio(calibration, track.wear_um, smooth_um), 0.0)
        track = replace(track, model_um=smooth_um, offset=offset)
    # Wear brings the members back up in time, and that is no return.
    shown_um = track.model_um + more_um
    is_sunk = track.sunk_passes >= LASTING_PASSES or _exceeds(calibration, shown_um, said_um, SINK_SCALES)
    sunk_passes = track.sunk_passes + passes if is_sunk else 0
    moved = replace(track, sensed=sensed, smooth_um=smooth_um, leap_um=leap_um, sunk_passes=sunk_passes)
    return _grown(calibration, moved, smooth_um)


def after_unrecorded(curve: Curve, calibration: Calibration, track: Track, passes: int) -> Track:
    """After passes that were not recorded, along the life curve."""
    sensed = replace(track.sensed, duty=track.sensed.duty + passes * track.sensed.duty_a_pass)
    more_um = added_um(curve, track.sensed.duty, sensed)
    moved = replace(track, sensed=sensed, smooth_um=track.smooth_um + more_um)
    return _grown(calibration, moved, track.model_um + more_um)


def after_reading(calibration: Calibration, track: Track, measured_um: float) -> Track:
    """A reading reveals the edge's offset from the model: from its highest so far, unless it has left that behind."""
    smooth_um, model_um = track.smooth_um, track.model_um
    if _has_come_down(calibration, model_um, smooth_um):
        model_um = smooth_um
    if track.leap_um is not None and measured_um > (model_um + track.leap_um) / 2:
        smooth_um = model_um = track.leap_um
    offset = _log_ratio(calibration, measured_um, model_um)
    return Track(track.sensed, smooth_um, model_um, track.first_prior_um, measured_um, offset, MICROSCOPE**2)


def added_um(curve: Curve, since_duty: float, sensed: Sensed) -> float:
    """What the life curve adds from that duty up to this pass."""
    return max(sensed.level * float(curve.wear_um(sensed.duty) - curve.wear_um(since_duty)), 0.0)


def _first(curve: Curve, calibration: Calibration, sensed: Sensed, said_um: float, number: int) -> Track:
    """Some edges do start worn, so a first pass is doubted only if its signals are unfamiliar too."""
    leap_um, expected_um = None, sensed.level * float(curve.wear_um(sensed.duty))
    if sensed.strange > STRANGE_SHARE and _exceeds(calibration, said_um, expected_um, LEAP_SCALES):
        leap_um, said_um = said_um, expected_um
    unseen = max(sensed.duty - sensed.duty_a_pass, 0.0) if number > 1 else 0.0
    unseen_um = float(curve.wear_um(unseen) - curve.wear_um(0.0))
    return Track(sensed, said_um, said_um, unseen_um, said_um, leap_um=leap_um)


def _grown(calibration: Calibration, track: Track, to_um: float) -> Track:
    """The offset fades as the edge wears on, as held-out tools' errors did.

    This is an Ornstein-Uhlenbeck process in the model's own wear: over a growth `g` on the calibration's scale, the
    offset keeps the share `k = exp(-g / persistence)`, and what is known of the error's variance the share `k ** 2`.
    """
    model_um, shift_um = max(track.model_um, to_um), calibration.shift_um
    kept = math.exp(-_log_ratio(calibration, model_um, track.model_um) / calibration.persistence)
    offset = kept * track.offset
    wear_um = max(track.wear_um, (model_um + shift_um) * math.exp(offset) - shift_um)
    return replace(track, model_um=model_um, wear_um=wear_um, offset=offset, unknown=1 - kept**2 * (1 - track.unknown))


def _has_come_down(calibration: Calibration, highest_um: float, now_um: float) -> bool:
    return _exceeds(calibration, highest_um, now_um, NOISE_SCALES)


def _exceeds(calibration: Calibration, high_um: float, low_um: float, scales: float) -> bool:
    """Never, while training has yet to find the scale."""
    return 0 < scales * calibration.scale < _log_ratio(calibration, high_um, low_um)


def _log_ratio(calibration: Calibration, one_um: float, other_um: float) -> float:
    return math.log((one_um + calibration.shift_um) / (other_um + calibration.shift_um))
