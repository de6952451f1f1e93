"""Edges with made-up passes, and processes that have no model."""

import numpy as np

from toolwear.events import Observation
from toolwear.models.bundle import pack, untrained
from toolwear.models.model import open_model
from toolwear.passes import Pass
from toolwear.process import Process

LOADS = ("spindle", "x", "z")


def day_one(**keys):
    return open_model(pack(untrained("new", Process(**keys))))


def counted(passes, first=1):
    return [Observation(Pass("T", number)) for number in range(first, passes + 1)]


def aged(ages_s, **fields):
    return [Observation(Pass("T", number, tool_age_s=age_s, **fields)) for number, age_s in enumerate(ages_s, 1)]


def loaded(factors, rise_a_pass=0.004):
    """Three loads that rise slowly under 1% of noise, each pass's times its factor."""
    random, observations = np.random.default_rng(0), []
    for number, factor in enumerate(factors, 1):
        loads = factor * np.array([40, 12, 25]) * (1 + rise_a_pass * number) * random.lognormal(0, 0.01, 3)
        observations.append(Observation(Pass("T", number, indicators=dict(zip(LOADS, loads.tolist(), strict=True)))))
    return observations


def actions(given):
    return [each["action"] for each in given]
