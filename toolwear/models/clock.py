"""How far an edge has come: its age, its pace, and the settings that it has cut at."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from toolwear.features.baseline import runs
from toolwear.models.member import Floats
from toolwear.models.settings import SettingColumn, encode, standardised
from toolwear.passes import Pass

LEAST_STEP = 1e-9
"""A pass that adds no age counts as adding this much, so that it still has settings to average and a rate of damage."""


@dataclass(frozen=True)
class Clock:
    """How a process counts age, and its settings."""

    in_seconds: bool
    """Otherwise age is the pass's number."""
    age_a_pass: float
    """The mean of training."""
    settings: tuple[SettingColumn, ...]
    prior_passes: float = 1.0
    """How many of an edge's own passes that mean is worth, in the edge's pace."""
    memory_passes: float = 2.0
    """The pace is a mean over at most about so many of the latest passes."""


class Age(Struct, frozen=True):
    """Where the count stands after an edge's last pass."""

    number: int
    age: float
    age_a_pass: float
    settings_by_age: np.ndarray
    """The standardised settings, integrated over the age; then that age itself."""


@dataclass(frozen=True)
class Ages:
    """The count at each of several passes."""

    age: Floats
    age_a_pass: Floats
    """The edge's pace: what a further pass is expected to add."""
    encoded: Floats
    """Shape (passes, setting columns): the pass's own settings, in their units."""
    settings: Floats
    """The same, standardised."""
    mean_settings: Floats
    """The standardised settings, averaged over the edge's age so far."""
    last: Age


def count_age(clock: Clock, since: Age | None, passes: Sequence[Pass]) -> Ages:
    """Count on from `since`, or from a new edge. A pass without an age is given the one that the pace implies.

    The pace is the running mean of the age a pass, begun at training's. So short cuts between long ones don't swing it.
    An edge that is first seen late has its true age, and is taken to have cut at its first settings all along.
    """
    since = since or Age(0, 0.0, clock.age_a_pass, np.zeros(len(clock.settings) + 1))
    number, age, pace = since.number, since.age, since.age_a_pass
    counted = []
    for pass_ in passes:
        gap = max(pass_.number - number, 1)
        given = pass_.tool_age_s if clock.in_seconds else pass_.number
        now = age + gap * pace if given is None else given
        added = max(now - age, LEAST_STEP)
        share_in_mean = gap / (number + gap + clock.prior_passes)
        share_in_memory = 1 - (1 - 1 / clock.memory_passes) ** gap
        pace += max(share_in_mean, share_in_memory) * (added / gap - pace)
        number, age = pass_.number, now
        counted.append((age, pace, added))
    ages, paces, steps = np.array(counted, float).T

    encoded = np.empty((len(passes), len(clock.settings)))
    for run in runs([pass_.settings for pass_ in passes]):
        encoded[run] = encode(clock.settings, passes[run.start].settings)
    settings = standardised(clock.settings, encoded)
    by_age = np.concatenate([settings * steps[:, None], steps[:, None]], axis=1)
    total = np.concatenate([since.settings_by_age[None], by_age]).cumsum(axis=0)[1:]
    return Ages(ages, paces, encoded, settings, total[:, :-1] / total[:, -1:], Age(number, age, pace, total[-1]))
