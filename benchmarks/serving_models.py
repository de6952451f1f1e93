"""The models that benchmarks/serving.py serves. All are trained on simulated tools: only their cost matters."""

import dataclasses
import statistics
import time

import numpy as np

from benchmarks import stock_recipe
from benchmarks.serving_load import SEVEN_CHANNELS, seven_channels
from tests.service import rig
from toolwear.datasets.simulator import simulate_tool, simulated_process
from toolwear.events import Observation
from toolwear.features.extract import BASE_SETS, extract
from toolwear.models.bundle import Bundle, pack
from toolwear_training.fitting.drift import fit_reference
from toolwear_training.fitting.estimator import recipe_of, sets_for
from toolwear_training.fitting.records import records_of
from toolwear_training.life import Life
from toolwear_training.pipeline.params import overridden, params_for
from toolwear_training.pipeline.presets import apply_preset
from toolwear_training.scoring.nested import fit_wear

# At the published sizes. The networks train only briefly, which doesn't change what they cost to run.
PUBLISHED = {
    "served": ["forest_scattering", "forest_cwt", "rnn_published"],
    "forecaster": "cnn",
    "members": {"rnn_published": {"cycles": 100}},
    "forecasters": {"cnn": {"windows": 64, "epochs": 1}},
}


def bundles():
    milling, default = simulated_process("demo-milling"), params_for(None, "demo-milling") | {"candidates": []}
    wide = dataclasses.replace(milling, channels=SEVEN_CHANNELS, units={}, resultants={"force": SEVEN_CHANNELS[:3]})
    published = apply_preset(overridden(apply_preset(default | {"preset": "published"}), PUBLISHED | {"preset": None}))
    return {
        "milling": _trained("milling", milling, apply_preset(default), passes=6),
        "wide": _trained("wide", wide, apply_preset(default), passes=5, widen=seven_channels),
        "published": _trained("published", milling, published, passes=5),
        "drilling": rig.drilling_bundle(),
    }


def stock_ms(signals):
    one_pass, times_ms = stock_recipe.prepare(np.hypot(*signals)), []
    for _ in range(5):
        started = time.perf_counter()
        one_pass()
        times_ms.append(1000 * (time.perf_counter() - started))
    return statistics.median(times_ms)


def _trained(name, process, params, *, passes, widen=lambda signals: signals):
    lives = []
    for index in range(3):
        made = list(simulate_tool("demo-milling", index, passes=passes))
        found = [extract(process, each.pass_, widen(each.signals), {*BASE_SETS, *params["features"]}) for each in made]
        seen = [Observation(each.pass_, one.values, one.faults) for each, one in zip(made, found, strict=True)]
        wear_um = {each.pass_.number: each.wear_um for each in made}
        lives.append(Life(made[0].pass_.tool, tuple(seen), wear_um, tuple(one.excerpt for one in found)))
    # Of training's folds only the last, on all tools, gives the model that serves. The others are there to score it.
    estimator = fit_wear((process, records_of(lives, sets_for(params)), (), params)).estimator
    return pack(Bundle(name, process, recipe_of(estimator), drift=fit_reference(process, lives), estimator=estimator))
