"""Simulated tools, and ways to play them."""

from dataclasses import replace

import numpy as np

from toolwear.assessment.answer import answer
from toolwear.assessment.graph import local_graph, observe, states_after
from toolwear.datasets.simulator import simulate_tool, simulated_process
from toolwear.events import Observation
from toolwear.features.extract import extract
from toolwear.passes import Pass
from toolwear.process import Process
from toolwear_training.fitting.estimator import fit_members, model_of, served
from toolwear_training.fitting.records import records_of
from toolwear_training.life import Life
from toolwear_training.pipeline.params import overridden, params_for
from toolwear_training.pipeline.presets import apply_preset

DEFAULTS = apply_preset(params_for(None, "") | {"candidates": []})
QUICK = DEFAULTS | {"served": ["age_only", "kernel", "inverse_3"], "explained": None}
BRIEFLY = overridden(DEFAULTS, {"members": {"gru": {"cycles": 5}}})
"""Every default member, for tests that train many times and ask nothing of the network's accuracy."""
LOADED = Process(300, 100, indicators=("load", "hum"))


def milled(index=8, **options):
    return list(simulate_tool("demo-milling", index, **{"passes": 10, "samples": 4000} | options))


def milled_life(index, **options):
    made = milled(index, **options)
    found = [
        extract(simulated_process("demo-milling"), each.pass_, each.signals, DEFAULTS["features"]) for each in made
    ]
    observations = tuple(Observation(each.pass_, one.values, one.faults) for each, one in zip(made, found, strict=True))
    wear_um = {each.pass_.number: each.wear_um for each in made}
    return Life(made[0].pass_.tool, observations, wear_um, tuple(one.excerpt for one in found))


def life_of(wear_um, passes=None, tool="T", **fields):
    observations = tuple(Observation(Pass(tool, at, **fields)) for at in range(1, (passes or max(wear_um)) + 1))
    return Life(tool, observations, wear_um, (None,) * len(observations))


def fitted(lives, params=QUICK, process=LOADED):
    return model_of(process, served(fit_members(process, records_of(lives), params), params))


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
