"""The published methods that the default run registers beside the mix."""

from dataclasses import replace

import numpy as np
import pytest

from tests.model.playing import (
    BRIEFLY,
    DEFAULTS,
    LOADED,
    QUICK,
    answers,
    fitted,
    loaded_lives,
    milled,
    milled_life,
    observed,
)
from toolwear.assessment.graph import Graph, advance, local_graph, observe
from toolwear.assessment.methods import explain_methods, methods_reply
from toolwear.datasets.simulator import simulated_process
from toolwear.models.model import Model, open_model
from toolwear.models.steps import Recording
from toolwear_services.page.forecast import signal_chart
from toolwear_training.fitting.estimator import BLIND_MEMBERS
from toolwear_training.pipeline.loading import load_lives
from toolwear_training.scoring.methods import scored_methods
from toolwear_training.scoring.predictions import predictions_of


@pytest.fixture(scope="module")
def made():
    return milled()


def explained(model, made, asked=None):
    def signals_of(number):
        (asked if asked is not None else []).append(number)
        return made[number - 1].signals

    return explain_methods(local_graph(model), model, observed(model, made), signals_of)


def test_each_method_tells_a_new_edge_from_a_worn_one_in_its_own_terms_and_has_a_held_out_score(model, made):
    new, worn = explained(model, made[:1]), explained(model, made)
    assert new["rnn"]["wear_um"] < 150 < 300 < worn["rnn"]["wear_um"]
    assert list(worn["classifiers"]) == ["forest", "svm", "xgboost"]
    pairs = [(new["classifiers"][name], said) for name, said in worn["classifiers"].items()]
    for early, late in [*pairs, (new["forecast"], worn["forecast"])]:
        assert (early["label"] != "severe", late["label"]) == (True, "severe")
        assert sum(late["probabilities"].values()) == pytest.approx(1, abs=0.002)
        assert 0.4 < late["held_out"]["severe_f1"] <= 1
        assert late["held_out"]["age_only_severe_f1"] is not None
    assert 0 < worn["rnn"]["held_out"]["mae_um"] < 100
    forecast = worn["forecast"]
    assert (forecast["network"], len(forecast["signal"]), len(forecast["last_signal"])) == ("cnn", 400, 400)
    assert np.mean(forecast["signal"]) == pytest.approx(np.mean(forecast["last_signal"]), rel=0.5)


def test_an_ordinary_pass_computes_and_loads_nothing_for_the_methods(milling_bundle, made):
    model, requests = open_model(milling_bundle), []

    def noted(step):
        return lambda request: requests.append(request) or step(request)

    graph = Graph(*map(noted, vars(local_graph(model)).values()))
    advance(graph, model, None, [observe(graph, model, each.pass_, each.signals) for each in made])
    computed = {name for each in requests if isinstance(each, Recording) for name in each.sets}
    assert set(model.bundle.methods.recipe) - computed == {"cwt", "scattering"}
    assert not any(getattr(each, "of_methods", False) for each in requests)
    assert "methods" not in vars(model)


def test_from_the_first_signals_and_the_last_a_classifier_says_what_it_does_from_all(model, made):
    said = explained(model, made, asked := [])
    assert asked == [1, 2, 3, len(made)]
    whole = methods_reply(local_graph(model), model, milled_life(8).observations)
    for name, each in said["classifiers"].items():
        assert list(each["probabilities"].values()) == pytest.approx(whole.probabilities[name][-1], abs=0.001)


def test_with_the_signals_gone_there_is_no_forecast_and_the_classifiers_still_answer(model, made):
    said = explain_methods(local_graph(model), model, observed(model, made), lambda number: None)
    assert said["forecast"] is None
    assert {each["label"] for each in said["classifiers"].values()} == {"severe"}


def test_the_network_earns_weight_against_age_alone_and_says_the_same_alone():
    lives = loaded_lives(7)
    served = [name for name in DEFAULTS["served"] if name in (*BLIND_MEMBERS, "gru")]
    model = fitted(lives[:6], DEFAULTS | {"served": served})
    assert model.bundle.estimator.calibration.weights["gru"] > 0.5
    methods = scored_methods(LOADED, lives[:6], {life.tool: life for life in lives}, DEFAULTS, map)
    model, passes = Model("", LOADED, replace(model.bundle, methods=methods)), lives[6].observations
    members = answers(model, passes, explain=True)[-1]["explain"]["members"]
    said = explain_methods(local_graph(model), model, passes, lambda number: None)
    assert said["rnn"]["wear_um"] == next(each["wear_um"] for each in members if each["name"] == "gru")
    assert (said["classifiers"], said["forecast"]) == ({}, None)


def test_a_held_out_score_is_of_tools_that_the_method_never_saw():
    lives, scored = {life.tool: life for life in loaded_lives(5)}, []

    def run(work, jobs):
        for _, training, held_out, _ in jobs:
            scored.extend(life.tool for life in held_out)
            assert not {record.life.tool for record in training} & {life.tool for life in held_out}
        return map(work, jobs)

    scored_methods(LOADED, list(lives.values()), lives, BRIEFLY, run)
    assert sorted(scored) == list(lives)


def test_with_all_the_weight_on_the_cnn_every_next_pass_still_shows_growth(made):
    params = QUICK | {"forecaster": "cnn", "forecast_weight": 1}
    model = fitted([milled_life(tool) for tool in range(3)], params, simulated_process("demo-milling"))
    rows = predictions_of(model, [milled_life(8)])
    assert (rows.next_estimate_um > rows.estimate_um).all()


def test_the_page_draws_the_last_signal_and_then_the_forecast_to_one_scale():
    chart = signal_chart({"last_signal": [0, 10, 0], "signal": [0, 20, 0]})
    assert [y for _, y in chart.last] == [chart.box.bottom, (chart.box.bottom + chart.box.top) / 2, chart.box.bottom]
    assert chart.forecast[1][1] == chart.box.top
    assert chart.last[-1][0] < chart.forecast[0][0]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["nasa-mill", "nuaa-holder"])
def test_on_real_tools_each_classifier_finds_severe_wear_as_well_as_age_alone(public_data, name):
    process, lives = load_lives([public_data / name], DEFAULTS["features"])
    params = DEFAULTS | {"explained": {"classifiers": DEFAULTS["explained"]["classifiers"]}}
    held_out = scored_methods(process, lives, {life.tool: life for life in lives}, params, map).held_out
    assert len(held_out) == 3
    assert all(each["severe_f1"] >= each["age_only_severe_f1"] for each in held_out.values())
