"""What an edge's own microscope readings say, with or without a model."""

from collections.abc import Sequence

from msgspec import Struct

from toolwear.events import Measurement

KEPT_READINGS = 8
DOUBTED_SHARE = 2 / 3
"""A reading under this share of what the edge showed is far below it: a digit dropped, or another tool's."""
LEAST_DOUBTED_OF_LIMIT = 0.1
"""A smaller difference, as a share of the limit, changes little whichever is right."""
AGREEING_SHARE = 0.8
"""A later reading bears out a doubted one if it is no farther below it than this."""
SLOPE_FROM_SHARE = 0.75
"""The slope is taken from a reading at no more than this share of the age, since close ones differ mostly by noise."""
RUNAWAY = 1.25
"""Wear speeds up toward the limit, so the line is made this much steeper."""
LEAST_OF_MEAN_SLOPE = 0.25
"""Two alike readings are no promise that a worn edge has stopped wearing. It goes on at this share of its mean."""
RUN_IN_OF_LIMIT = 0.5
"""Below this share of the limit, wear may be mostly run-in, and a line through it is too steep to act on."""
USUAL_RUN_IN_OF_LIMIT = 0.25
"""With only one such reading, this much of it is put down to run-in."""


class Readings(Struct, frozen=True):
    believed: tuple[Measurement, ...] = ()
    """The latest of them."""
    doubted: Measurement | None = None
    """One that waits to be confirmed or corrected."""
    disbelieved: tuple[int, ...] = ()
    """The passes of all that don't count."""

    @property
    def last(self) -> Measurement | None:
        return self.believed[-1] if self.believed else None


def is_far_below(wear_um: float, shown_um: float, limit_um: float) -> bool:
    return wear_um < DOUBTED_SHARE * shown_um and shown_um - wear_um > LEAST_DOUBTED_OF_LIMIT * limit_um


def after_reading(
    readings: Readings, reading: Measurement, limit_um: float, *, is_far_below_estimate: bool = False
) -> Readings:
    """A high reading always counts. A low one counts once it is confirmed, or a second one agrees with it.

    Then the earlier readings that it contradicts count no longer.
    """
    earlier, disbelieved = readings.believed, readings.disbelieved
    if is_far_below_estimate or (readings.last and _contradicts(reading, readings.last, limit_um)):
        first = readings.doubted
        if first and reading.wear_um >= AGREEING_SHARE * first.wear_um:
            earlier, disbelieved = (*earlier, first), tuple(each for each in disbelieved if each != first.number)
        elif not reading.confirmed:
            return doubting(readings, reading)
        wrong = [each for each in earlier if _contradicts(reading, each, limit_um)]
        earlier = tuple(each for each in earlier if each not in wrong)
        disbelieved += tuple(each.number for each in wrong)
    return Readings((*earlier, reading)[-KEPT_READINGS:], None, disbelieved)


def doubting(readings: Readings, reading: Measurement) -> Readings:
    return Readings(readings.believed, reading, (*readings.disbelieved, reading.number))


def _contradicts(reading: Measurement, earlier: Measurement, limit_um: float) -> bool:
    """It takes less to doubt a reading that would bring the edge back within the limit."""
    wear_um, earlier_um = reading.wear_um, earlier.wear_um
    comes_back = wear_um <= limit_um < earlier_um and earlier_um - wear_um > LEAST_DOUBTED_OF_LIMIT * limit_um
    return comes_back or is_far_below(wear_um, earlier_um, limit_um)


def passes_to_limit(readings: Sequence[Measurement], limit_um: float) -> float | None:
    """The passes from the last reading to the limit, on a line from an earlier reading or else from an unworn edge.

    None where there is no line: the wear doesn't grow, or all that is known is one reading of a usual run-in.
    """
    last = readings[-1]
    earlier = [each for each in readings[:-1] if each.number <= SLOPE_FROM_SHARE * last.number]
    if not last.number:
        return None
    first = earlier[-1] if earlier else Measurement(0, 0.0)
    if is_run_in(last, limit_um) and not first.number:
        first = Measurement(0, first.wear_um + USUAL_RUN_IN_OF_LIMIT * limit_um)
    slope_um = (last.wear_um - first.wear_um) / (last.number - first.number)
    if not is_run_in(last, limit_um):
        slope_um = max(slope_um, LEAST_OF_MEAN_SLOPE * last.wear_um / last.number)
    return (limit_um - last.wear_um) / (RUNAWAY * slope_um) if slope_um > 0 else None


def is_run_in(reading: Measurement, limit_um: float) -> bool:
    return reading.wear_um < RUN_IN_OF_LIMIT * limit_um
