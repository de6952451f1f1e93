"""Faults put into the public sets."""

import numpy as np

from benchmarks.drift import read_plant
from toolwear.drift.check import check
from toolwear.drift.window import Window

RAIL = 9.995


def test_a_gain_that_clips_a_channel_nearly_always_is_drift_though_training_clipped_it_too(public_data):
    plant = read_plant(public_data / "nasa-mill")
    doubled = (np.array(plant.process.channels) == "current_dc")[:, None]
    passes = plant.observed(lambda signals: np.where(doubled, np.minimum(2 * signals, RAIL), signals))
    reference = plant.without(frozenset())
    assert reference.usual_faults["current_dc"]["clipped"].worst_share > 0.5
    windows = [passes[first : first + 20] for first in range(len(passes) - 19)]
    clipped = [each for each in windows if sum(one.faults.get("current_dc") == "clipped" for one in each) >= 18]
    verdicts = [check(reference, plant.process, Window(window)) for window in clipped]
    assert len(verdicts) > 50
    assert all("current_dc" in {each.channel for each in verdict.features} for verdict in verdicts)
