"""Training on data that is unlike the demo's: other shapes of wear, slips, few readings, other gains. All simulated."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.model.playing import BRIEFLY, DEFAULTS, LOADED, QUICK, changed, fitted, loaded_lives
from tests.model.shapes import PROCESS, SHAPES, shaped_rows
from toolwear.process import Process
from toolwear_training.fitting.calibration import PLAIN_BASELINES, member_weights
from toolwear_training.fitting.records import records_of
from toolwear_training.pipeline.loading import lives_from
from toolwear_training.scoring.nested import train
from toolwear_training.scoring.plain import plain_estimates
from toolwear_training.scoring.predictions import predictions_of

CUTTING = replace(LOADED, settings=("depth_mm",))


def mae_um(rows, column="estimate_um"):
    return (rows[column] - rows.measured_um).abs().mean()


def covered(rows):
    return rows.measured_um.between(rows.low_um, rows.high_um)


def with_passes(life, change):
    return replace(life, observations=tuple(changed(each, **change(each.pass_)) for each in life.observations))


@pytest.mark.slow
@pytest.mark.parametrize("telling", [1, 0])
@pytest.mark.parametrize("shape", SHAPES)
def test_whatever_the_shape_of_wear_the_model_is_within_a_tenth_of_the_plain_ones(shape, telling):
    # Twelve tools may be lucky or unlucky for any model, so three plants are taken together.
    unseen, *plants = (
        lives_from(PROCESS, shaped_rows(shape, tools, seed=seed, telling=telling), ())
        for seed, tools in enumerate((24, 12, 12, 12))
    )
    rows = pd.concat(predictions_of(fitted(training, DEFAULTS, PROCESS), unseen) for training in plants)
    plain = pd.concat(plain_estimates(PROCESS, records_of(training), records_of(unseen)) for training in plants)
    assert mae_um(rows) < 1.1 * min(mae_um(plain, name) for name in PLAIN_BASELINES)
    assert covered(rows).mean() >= 0.8


@pytest.fixture(scope="module")
def timed():
    """Lives whose cuts differ in length, so that a count of passes is a poor age; and their training."""
    lives = []
    for tool, life in enumerate(loaded_lives(5, passes=10)):
        cut_s, depth_mm = life.wear_um[10] / 10, 1.0 + tool % 2 / 2
        fields = [{"tool_age_s": at * cut_s, "settings": {"depth_mm": depth_mm}} for at in range(1, 11)]
        lives.append(with_passes(life, lambda pass_, fields=fields: fields[pass_.number - 1]))
    return lives, train("p", CUTTING, lives, QUICK)


@pytest.mark.parametrize(
    ("slip", "named"),
    [
        (lambda pass_: {"tool_age_s": None}, "Passes without tool_age_s"),
        (lambda pass_: {"tool_age_s": 1000 * pass_.tool_age_s}, "Ages that contradict"),
        (lambda pass_: {"settings": {"depth_mm": 1500.0}}, "depth_mm 1500"),
        (lambda pass_: {"settings": {"depth_mm": "deep"}}, "depth_mm deep"),
        (lambda pass_: {"indicators": {}}, "no usable sensor"),
    ],
    ids=["blank age", "age in ms", "depth in µm", "a word for a depth", "empty sensors"],
)
def test_one_slip_is_named_and_leaves_the_other_tools_estimates_as_they_were(timed, slip, named):
    (first, *others), clean = timed
    trained = train("p", CUTTING, [with_passes(first, lambda p: slip(p) if p.number == 6 else {}), *others], QUICK)
    before, after = (each.predictions.query("tool != 'T0'").estimate_um for each in (clean, trained))
    assert (after - before).abs().mean() < 1
    assert any(named in remark and "T0 pass 6" in remark for remark in trained.remarks)


def test_the_interval_widens_away_from_the_one_age_that_was_measured_and_training_says_which_readings_lack():
    def running_in(life):
        return replace(life, wear_um={at: life.wear_um[30] * (at / 30) ** 0.3 for at in life.wear_um})

    lives = [running_in(life) for life in loaded_lives(16, passes=30)]
    trained = train("p", LOADED, [replace(life, wear_um={30: life.wear_um[30]}) for life in lives[:4]], QUICK)
    rows = predictions_of(fitted([replace(life, wear_um={30: life.wear_um[30]}) for life in lives[:4]]), lives[4:])
    assert covered(rows[rows["pass"] <= 15]).mean() >= 0.8
    assert any("between passes 0 and 30" in remark and "near pass 15" in remark for remark in trained.remarks)


@pytest.mark.parametrize("tools", [3, 10])
@pytest.mark.parametrize("gain", [0.6, 0.8, 1.25, 1.6])
def test_tools_of_another_sensor_gain_lie_within_their_intervals(tools, gain):
    unseen = [
        with_passes(life, lambda pass_: {"indicators": pass_.indicators | {"load": gain * pass_.indicators["load"]}})
        for life in loaded_lives(12, seed=99)
    ]
    rows = predictions_of(fitted(loaded_lives(tools), DEFAULTS), unseen)
    assert covered(rows).mean() >= 0.8
    assert covered(rows).groupby(rows.tool).any().all()


def test_a_process_with_readings_and_no_sensors_trains():
    lives = [with_passes(life, lambda pass_: {"indicators": {}}) for life in loaded_lives(5)]
    trained = train("p", Process(300, 100), lives, DEFAULTS)
    assert set(trained.bundle.estimator.members) == {"age_only", "power_law", "trees_by_age"}
    assert trained.metrics["served"]["mae_um"] < 0.5 * trained.metrics["baselines"]["median"]["mae_um"]


def test_where_tools_differ_more_than_they_wear_the_mix_is_within_a_twentieth_of_a_constant():
    """Six long tools with four readings each, whose load and settings have nothing to do with their wear."""

    def plant(tools, seed):
        random, lives = np.random.default_rng(seed), []
        for life in loaded_lives(tools, passes=120, seed=seed):
            level_um, depth_mm = 100 * random.lognormal(0, 0.5), random.uniform(1, 2)
            wear_um = {at: level_um * (0.9 + at / 600) * random.lognormal(0, 0.15) for at in (5, 40, 80, 120)}
            settled = with_passes(life, lambda _, depth_mm=depth_mm: {"settings": {"depth_mm": depth_mm}})
            lives.append(replace(settled, wear_um=wear_um))
        return lives

    unseen, plants = plant(12, 99), [plant(6, seed) for seed in range(4)]
    rows = pd.concat(predictions_of(fitted(training, BRIEFLY, CUTTING), unseen) for training in plants)
    plain = pd.concat(plain_estimates(CUTTING, records_of(training), records_of(unseen)) for training in plants)
    assert mae_um(rows) < 1.05 * mae_um(plain, "median")


def test_members_that_lose_to_a_plain_baseline_cannot_outvote_it_together():
    errors_um = {"median": 50.0, "power_law": 58.0, "near": 52.0} | {f"worse_{at}": 56.0 for at in range(6)}
    weights = member_weights(errors_um, dict.fromkeys(errors_um, 1.0))
    assert weights.keys() == {"median", "power_law", "near"}
