"""What training's passes are usually like, and a life without the ages, records and readings that serving doubts."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from toolwear.assessment.ages import StatedAges, check_age
from toolwear.assessment.readings import is_far_below
from toolwear.assessment.watch import has_unusual_length
from toolwear.events import Observation
from toolwear.features.profile import SAMPLES
from toolwear.models.training_range import TrainingRange
from toolwear.process import Process
from toolwear_training.fitting.clock import cuts_s_of
from toolwear_training.life import Life

USUAL_SHARES = (0.05, 0.95)
FARTHEST_PACE = 20.0
"""A tool whose median cut is this many times that of the others has its ages in another unit."""


def fit_training_range(process: Process, lives: Sequence[Life]) -> TrainingRange:
    samples = [each.features[SAMPLES] for life in lives for each in life.observations if SAMPLES in each.features]
    return TrainingRange(_range(_usual_cuts_s(lives)), _range(samples))


def sound_life(process: Process, life: Life, usual: TrainingRange | None = None) -> Life:
    """Without doubted ages, records of an unusual length, and readings that the edge's others contradict."""
    usual = usual or fit_training_range(process, [life])
    observations, excerpts, ages = [], [], StatedAges()
    for observation, excerpt in zip(life.observations, life.excerpts, strict=True):
        ages = check_age(ages, observation.pass_, usual.cut_s, None)
        if ages.doubt and observation.pass_.tool_age_s is not None:
            observation = replace(observation, pass_=replace(observation.pass_, tool_age_s=None))
        if SAMPLES in observation.features and has_unusual_length(observation.features[SAMPLES], usual):
            faults = dict.fromkeys(process.channels, "unusual_length")
            observation, excerpt = Observation(observation.pass_, faults=faults), None
        observations.append(observation)
        excerpts.append(excerpt)
    wear_um = _sound_readings(life, process.limit_um)
    return replace(life, observations=tuple(observations), excerpts=tuple(excerpts), wear_um=wear_um)


def _sound_readings(life: Life, limit_um: float) -> dict[int, float]:
    """Wear doesn't fall far. Where it seems to, the reading that the others bear out less goes."""
    numbers, kept = sorted(life.wear_um), dict(life.wear_um)
    wear_um = [life.wear_um[number] for number in numbers]
    for at, (high_um, low_um) in enumerate(pairwise(wear_um)):
        if not is_far_below(low_um, high_um, limit_um):
            continue
        if at + 2 < len(wear_um):
            is_peak = is_far_below(wear_um[at + 2], high_um, limit_um)
        else:
            is_peak = at > 0 and low_um >= wear_um[at - 1]
        kept.pop(numbers[at if is_peak else at + 1], None)
    return kept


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
