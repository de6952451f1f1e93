from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.model.playing import BRIEFLY, DEFAULTS, LOADED, QUICK, answers, changed, fitted, life_of, loaded_lives
from toolwear.models.bundle import pack
from toolwear.models.model import open_model
from toolwear_training.fitting.estimator import BLIND_MEMBERS
from toolwear_training.fitting.remarks import of_unread_sensors
from toolwear_training.pipeline.loading import load_lives
from toolwear_training.scoring.metrics import advice_figures, lives_of, served_figures, wear_figures
from toolwear_training.scoring.nested import train
from toolwear_training.scoring.predictions import REPORTED, predictions_of


def test_nothing_of_a_tools_measurements_or_later_passes_reaches_its_predictions(simulated_milling):
    process, lives = load_lives([simulated_milling], DEFAULTS["features"])
    own, others = lives[0], lives[1:3]

    def predictions(life):
        rows = train("p", process, [life, *others], BRIEFLY | {"explained": None})
        rows = rows.predictions[list(REPORTED)].drop(columns="measured_um")
        return rows[rows.tool == own.tool], rows[rows.tool != own.tool]

    before, rest = predictions(own)
    altered, altered_rest = predictions(
        replace(own, wear_um={at: 2 * um + 40 for at, um in own.wear_um.items() if at % 2})
    )
    pd.testing.assert_frame_equal(altered, before, check_exact=True)
    assert not altered_rest.equals(rest)
    short, _ = predictions(replace(own, observations=own.observations[:1], excerpts=own.excerpts[:1]))
    pd.testing.assert_frame_equal(short, before[:1], check_exact=True)


def test_the_same_data_give_the_same_bundle_and_it_answers_as_it_was_scored():
    lives = [*loaded_lives(4), replace(loaded_lives(5)[4], wear_um={})]
    first, second = (train("p", LOADED, lives, QUICK) for _ in range(2))
    assert pack(first.bundle) == pack(second.bundle)
    given = answers(open_model(pack(first.bundle)), lives[4].observations)
    assert [each["wear_um"]["estimate"] for each in given] == first.predictions.query(
        "tool == 'T4'"
    ).estimate_um.tolist()


@pytest.mark.parametrize("tools", [3, 60])
def test_intervals_cover_new_tools(tools):
    unseen, covered = loaded_lives(25, seed=99), []
    for seed in range(6 if tools == 3 else 1):
        rows = predictions_of(fitted(loaded_lives(tools, seed=seed)), unseen)
        covered.append(rows.measured_um.between(rows.low_um, rows.high_um).mean())
    assert 0.8 <= np.mean(covered) <= 0.99


@pytest.mark.parametrize(("telling", "most"), [(1, 0.4), (0, 1.1)])
def test_sensors_help_where_they_tell_and_do_no_harm_where_they_do_not(telling, most):
    training, unseen = loaded_lives(10, telling=telling), loaded_lives(25, telling=telling, seed=99)
    default, age_only = (
        served_figures(LOADED, unseen, predictions_of(fitted(training, params), unseen))["mae_um"]
        for params in (DEFAULTS, DEFAULTS | {"served": ["age_only"]})
    )
    assert default < most * age_only


def test_sensors_that_follow_no_wear_are_not_read_unless_they_are_pinned():
    lives = loaded_lives(6, telling=0)
    default, pinned = (fitted(lives, each).bundle.estimator for each in (DEFAULTS, DEFAULTS | {"served": ["kernel"]}))
    assert default.members.keys() <= BLIND_MEMBERS.keys()
    assert "from age and settings alone" in of_unread_sensors(default, DEFAULTS["served"])[0]
    assert pinned.calibration.weights == {"kernel": 1}
    assert of_unread_sensors(pinned, ["kernel"]) == of_unread_sensors(default, ["age_only"]) == []


def test_without_sensors_a_step_that_every_tool_of_training_took_is_not_held_back():
    stairs = [life_of({at: 60.0 + 200 * (at > 5) for at in range(1, 11)}, tool=tool) for tool in "ABCDEF"]
    rows = predictions_of(fitted(stairs[:5], DEFAULTS), stairs[5:])
    assert rows.estimate_um.tolist() == pytest.approx(rows.measured_um.tolist(), abs=5)


def test_remaining_passes_are_learned_from_tools_that_were_all_retired_early():
    retired = [
        replace(life, observations=life.observations[:12], wear_um={at: life.wear_um[at] for at in range(1, 13)})
        for life in loaded_lives(8, passes=30)
    ]
    unseen = loaded_lives(50, passes=30, seed=99)
    assert not lives_of(LOADED, retired)
    rows = predictions_of(fitted(retired), unseen).query("`pass` == 10")
    left = rows.tool.map(lives_of(LOADED, unseen)) - 10
    assert (rows.remaining_passes - left).abs().median() <= 3
    assert ((rows.remaining_low <= left) & (left <= rows.remaining_high))[left.notna()].mean() >= 0.8


def test_a_pinned_member_has_all_the_weight():
    assert fitted(loaded_lives(3), DEFAULTS | {"served": ["linear"]}).bundle.estimator.calibration.weights == {
        "linear": 1
    }


def only(life, keep):
    return replace(life, observations=tuple(map(keep, life.observations)))


AWKWARD = {
    "measured on removal only": lambda life: replace(life, wear_um={12: life.wear_um[12]}),
    "measured between recorded passes": lambda life: replace(
        life, observations=life.observations[::2], excerpts=life.excerpts[::2], wear_um={2: 60.0, 12: life.wear_um[12]}
    ),
    "one pass a tool": lambda life: replace(life, observations=life.observations[5:6], excerpts=life.excerpts[:1]),
    "no wear at all": lambda life: replace(life, wear_um=dict.fromkeys(life.wear_um, 0.0)),
    "falling wear": lambda life: replace(life, wear_um={at: 400.0 - 20 * at for at in life.wear_um}),
    "constant indicators": lambda life: only(life, lambda each: changed(each, indicators={"load": 0.0, "hum": 5.0})),
    "empty indicators": lambda life: only(life, lambda each: changed(each, indicators={})),
    "an age of zero": lambda life: only(life, lambda each: changed(each, tool_age_s=0.0)),
    "a new setting every pass": lambda life: only(
        life, lambda each: changed(each, settings={"feed": each.number**2 - 9.0})
    ),
    "a word for each tool": lambda life: only(life, lambda each: changed(each, settings={"feed": life.tool})),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_data_train_and_every_pass_gets_an_estimate(name):
    lives = [AWKWARD[name](life) for life in loaded_lives(3)]
    trained = train("p", replace(LOADED, settings=("feed",)), lives, BRIEFLY)
    assert len(trained.predictions) == sum(len(life.observations) for life in lives)
    assert trained.predictions.estimate_um.between(0, 1000).all()
    assert open_model(pack(trained.bundle)).bundle.estimator


@pytest.mark.parametrize("tools", [0, 2])
def test_too_few_measured_tools_give_a_bundle_that_says_what_is_needed(tools):
    trained = train("p", LOADED, loaded_lives(tools), DEFAULTS)
    assert trained.bundle.estimator is None
    assert f"needs 3 tools with recorded passes and measured wear, and has {tools}" in trained.bundle.needs[0]
    assert set(trained.metrics["served"].values()) == {None}


def test_wear_figures_by_hand():
    figures = wear_figures(LOADED, [100, 310, 320, 290, np.nan], [103, 306, 300, 302, 500])
    assert figures == pytest.approx({"mae_um": 9.75, "rmse_um": (569 / 4) ** 0.5, "severe_f1": 0.5}, abs=1e-3)


def test_life_and_overruns_by_hand():
    lives = [
        life_of({2: 200, 12: 400}, tool="early"),
        life_of({4: 250, 5: 350, 9: 500}, tool="never stopped"),
        life_of({10: 299}, tool="retired"),
    ]
    assert lives_of(LOADED, lives) == {"early": 7, "never stopped": 4}
    assert advice_figures(LOADED, lives, {"early": 5, "retired": 8}) == pytest.approx(
        {"life_used": (5 / 7 + 1) / 2, "overrun_passes": 5, "false_changes": 1}, abs=1e-4
    )


@pytest.mark.slow
def test_real_turning_tools_are_estimated_far_better_than_by_age(public_data):
    process, lives = load_lives([public_data / "mondragon-turning"], DEFAULTS["features"])
    metrics = train("p", process, lives, QUICK).metrics
    assert metrics["served"]["mae_um"] < 0.6 * metrics["baselines"]["age_only"]["mae_um"]
    assert metrics["served"]["coverage"] >= 0.75
