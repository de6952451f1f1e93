"""Simulated edges whose lives are known, and the models that they train."""

from dataclasses import replace

import numpy as np

from tests.model.playing import QUICK
from toolwear.events import Observation
from toolwear.models.model import Model
from toolwear.passes import Pass
from toolwear.process import Process
from toolwear_training.fitting.lives import fit_lives
from toolwear_training.fitting.records import records_of
from toolwear_training.life import Life, ends_of
from toolwear_training.scoring.nested import train

COUNTED = Process(risk=0.2)
LOADED = Process(risk=0.2, indicators=("load", "hum"))


def edge(tool, life, *, retired_at=None, judged="good", load=None, cut_s=None, **settings):
    """It is found worn after the pass that follows its life, unless it is retired before.

    `load` is its first. That rises by 40% over the life, and `hum` is noise.
    """
    random, last = np.random.default_rng(life), min(life + 1, retired_at or life + 1)
    observations = []
    for number in range(1, last + 1):
        rise = (1 + 0.4 * (number / max(life, 1)) ** 2) * random.lognormal(0, 0.01)
        indicators = {"load": load * rise, "hum": random.lognormal()} if load else {}
        age_s = cut_s and number * cut_s
        observations.append(Observation(Pass(tool, number, tool_age_s=age_s, settings=settings, indicators=indicators)))
    verdict = "worn" if last > life else judged
    return Life(tool, tuple(observations), {}, (None,) * last, {last: verdict} if verdict else {})


def edges(count, *, median=30, scatter=0.2, seed=0, **options):
    lives = (median * np.random.default_rng(seed).lognormal(0, scatter, count)).astype(int)
    return [edge(f"E{at}", int(life), **options) for at, life in enumerate(lives)]


def fitted(process, lives):
    return fit_lives(process, records_of(lives), ends_of(process, lives))


def trained_on(process, lives):
    return train("simulated", process, lives, QUICK)


def serving(trained, **rules):
    return Model("simulated", replace(trained.process, **rules), trained.bundle)
