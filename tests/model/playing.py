"""Simulated tools, and ways to play them."""

from dataclasses import replace

import numpy as np

from toolwear.assessment.answer import answer
from toolwear.assessment.graph import local_graph, observe, states_after
from toolwear.datasets.simulator import simulate_tool
from toolwear.events import Observation
from toolwear.passes import Pass
from toolwear.process import Process
from toolwear_training.life import Life
from toolwear_training.pipeline.params import params_for
from toolwear_training.pipeline.presets import apply_preset

DEFAULTS = apply_preset(params_for(None, "") | {"candidates": []})
QUICK = DEFAULTS | {"served": ["age_only", "kernel", "inverse_3"]}
LOADED = Process(300, 100, indicators=("load", "hum"))


def milled(index=8, **options):
    return list(simulate_tool("demo-milling", index, **{"passes": 10, "samples": 4000} | options))


def observed(model, passes):
    return [observe(local_graph(model), model, each.pass_, each.signals) for each in passes]


def answers(model, events, **options):
    return [answer(model, state, **options) for state in states_after(local_graph(model), model, None, events)]


def codes(given):
    return {reason["code"] for reason in given["reasons"]}


def changed(observation, **fields):
    return replace(observation, pass_=replace(observation.pass_, **fields))


def loaded_lives(tools, *, passes=12, telling=1.0, seed=0):
    """Tools that wear in a straight line, each at its own speed, under a load that follows wear by `telling`."""
    random, lives = np.random.default_rng(seed), []
    for tool in range(tools):
        wear_um = 360 * random.lognormal(0, 0.25) * np.arange(1, passes + 1) / passes
        load = (10 + telling * wear_um / 30) * random.lognormal(0, 0.03) * random.lognormal(0, 0.01, passes)
        observations = tuple(
            Observation(Pass(f"T{tool}", at + 1, indicators={"load": float(each), "hum": random.lognormal()}))
            for at, each in enumerate(load)
        )
        measured = dict(enumerate((wear_um + random.normal(0, 3, passes)).clip(0).tolist(), 1))
        lives.append(Life(f"T{tool}", observations, measured, (None,) * passes))
    return lives
