"""What training's passes are usually like, and a life without the ages, records and readings that serving doubts."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from toolwear.assessment.ages import PACE_FACTOR
from toolwear.assessment.readings import Readings, after_reading
from toolwear.assessment.watch import has_unusual_length
from toolwear.events import Measurement, Observation
from toolwear.features.profile import SAMPLES
from toolwear.models.training_range import TrainingRange
from toolwear.process import Process
from toolwear_training.fitting.clock import cuts_s_of
from toolwear_training.life import Life

USUAL_SHARES = (0.05, 0.95)
FARTHEST_PACE = 20.0
"""A tool whose median cut is this many times that of the others has its ages in another unit."""


def fit_training_range(lives: Sequence[Life]) -> TrainingRange:
    samples = [each.features[SAMPLES] for life in lives for each in life.observations if SAMPLES in each.features]
    return TrainingRange(_range(_usual_cuts_s(lives)), _range(samples))


def sound_life(process: Process, life: Life, usual: TrainingRange) -> Life:
    """Without doubted ages, records of an unusual length, and readings that the edge's others contradict."""
    observations, excerpts, believed = [], [], (0, 0.0)
    for observation, excerpt in zip(life.observations, life.excerpts, strict=True):
        if (age_s := observation.pass_.tool_age_s) is not None:
            if _is_likely((age_s - believed[1]) / max(observation.number - believed[0], 1), usual):
                believed = observation.number, age_s
            elif (observation.number, age_s) != (1, 0):  # Some controls state the age with which a pass began.
                observation = replace(observation, pass_=replace(observation.pass_, tool_age_s=None))
        if SAMPLES in observation.features and has_unusual_length(observation.features[SAMPLES], usual):
            faults = dict.fromkeys(process.channels, "unusual_length")
            observation, excerpt = Observation(observation.pass_, faults=faults), None
        observations.append(observation)
        excerpts.append(excerpt)
    wear_um = _believed_readings(life, process.limit_um)
    return replace(life, observations=tuple(observations), excerpts=tuple(excerpts), wear_um=wear_um)


def _is_likely(cut_s: float, usual: TrainingRange) -> bool:
    short_s, long_s = usual.cut_s or (0.0, math.inf)
    return cut_s > 0 and short_s / PACE_FACTOR <= cut_s <= long_s * PACE_FACTOR


def _believed_readings(life: Life, limit_um: float) -> dict[int, float]:
    """By the same rule as the fold."""
    readings = Readings()
    for number, wear_um in sorted(life.wear_um.items()):
        readings = after_reading(readings, Measurement(number, wear_um), limit_um)
    return {number: wear_um for number, wear_um in life.wear_um.items() if number not in readings.disbelieved}


def _usual_cuts_s(lives: Sequence[Life]) -> list[float]:
    """Of the tools whose pace is like the others'."""
    by_tool = [cuts_s for life in lives if len(cuts_s := cuts_s_of(each.pass_ for each in life.observations))]
    if not by_tool:
        return []
    middle_s = np.median([np.median(each) for each in by_tool])
    alike = (each for each in by_tool if 1 / FARTHEST_PACE < np.median(each) / middle_s < FARTHEST_PACE)
    return [cut_s for each in alike for cut_s in each]


def _range(values: Sequence[float]) -> tuple[float, float] | None:
    if not values:
        return None
    # Rounded inward, so that among few values one wild one is not the end of the range.
    low = np.quantile(values, USUAL_SHARES[0], method="higher")
    high = np.quantile(values, USUAL_SHARES[1], method="lower")
    return float(min(low, high)), float(max(low, high))
