"""The model of lives, fitted and asked, on simulated edges."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats

from tests.lives.edges import COUNTED, LOADED, edge, edges, fitted, serving, trained_on
from tests.model.playing import LOADED as READ
from tests.model.playing import answers, changed, loaded_lives
from toolwear.assessment.lives import ByAge, lived_through
from toolwear.events import Judgement, Measurement, in_order
from toolwear.models.bundle import pack, unpack
from toolwear.models.health_index import NOISE_TAILS, Signs, expected_index
from toolwear.models.lives import Regression
from toolwear.models.model import Model
from toolwear.process import Process
from toolwear_training.fitting.records import records_of


@pytest.fixture(scope="module")
def sensing():
    return trained_on(LOADED, edges(14, scatter=0.3, load=20))


@pytest.fixture(scope="module")
def reading():
    """Four tools were measured, and five only judged."""
    lives = loaded_lives(9, passes=24)
    judged = [
        replace(life, wear_um={}, judged={number: "worn" for number, um in life.wear_um.items() if um > 300})
        for life in lives[4:]
    ]
    return trained_on(READ, [*lives[:4], *judged])


def median_life(model):
    return float(np.exp(model.regression.coefficients[0]))


def left(given):
    return given["remaining_passes"]["estimate"]


def test_retired_edges_count_neither_as_short_lives_nor_as_nothing():
    lives = edges(150, median=100, retired_at=90)
    ended = [life for life in lives if "worn" in life.judged.values()]
    assert median_life(fitted(COUNTED, lives)) == pytest.approx(100, rel=0.04)
    assert median_life(fitted(COUNTED, ended)) < 85


def test_edges_that_only_followed_the_advice_never_shorten_the_life():
    lives = edges(10)
    followed = [edge(f"F{at}", 99, retired_at=24, judged=None) for at in range(60)]
    before, after = fitted(COUNTED, lives), fitted(COUNTED, [*lives, *followed])
    assert median_life(after) >= median_life(before)
    assert (after.counts[0].ages[:8] >= before.counts[0].ages[:8]).all()


def test_the_posterior_is_bayes_rule_as_scipy_integrates_it(sensing):
    regression = Regression(np.log([30]), np.zeros((1, 1)), 0.2, 1e-6)
    model = replace(sensing.bundle.lives, regression=regression, by_start=None)
    model = replace(model, gauge=replace(model.gauge, noise=0.4))

    def density(life):
        expected = expected_index(model.gauge.power, 15, 1, life)
        likelihood = stats.t.pdf(0.7, NOISE_TAILS, expected, 0.4 * model.gauge.relative_noise(expected))
        return stats.fisk.pdf(life, 5, scale=30) * likelihood

    lives, chances = model.posterior(np.empty((1, 0)), 0, Signs(*np.array([0.7, 15, 1, 0])[:, None, None]))
    expected = [integrate.quad(density, 0, life)[0] / integrate.quad(density, 0, 500)[0] for life in (18, 22, 30)]
    assert np.interp([18, 22, 30], lives[0], chances[0]) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("number", [1, 12])
def test_the_estimate_is_the_one_with_the_least_expected_error(number):
    regression = Regression(np.log([30]), np.zeros((1, 1)), 0.2, 1e-6)
    model = replace(fitted(COUNTED, edges(5)), regression=regression, longest_age=1000.0)
    state = lived_through(model, None, [each.pass_ for each in edge("T", 40).observations], np.empty((41, 0)))[
        number - 1
    ]
    lives, told = np.arange(number, 1000), np.arange(100)[:, None]
    chances = np.diff(stats.fisk.cdf(np.arange(number, 1001), 5, scale=30))
    errors = (chances * np.abs(told - (lives - number)) / lives**2).sum(axis=1)
    assert ByAge(state, state.lives, state.chances).estimate() == pytest.approx(errors.argmin(), abs=1)
    assert errors.argmin() < 30 - number - 3


def test_settings_that_promise_more_than_any_edge_has_lasted_leave_a_wide_interval():
    lives = [edge(f"E{speed}", round(20 * (200 / speed) ** 4), speed=speed) for speed in range(200, 320, 20)]
    model = serving(trained_on(Process(settings=("speed",)), lives))
    told = answers(model, edge("T", 30, speed=100).observations[:1])[0]["remaining_passes"]
    assert told["low"] < 30 < told["estimate"] <= 60 < told["high"]


def test_the_load_tells_a_short_life_from_a_long_one_and_noise_gets_no_weight(sensing):
    gauge, served, baselines = sensing.bundle.lives.gauge, sensing.metrics["served"], sensing.metrics["baselines"]
    assert dict(zip(gauge.names, gauge.weights, strict=True))["indicator/load"] > 0.99
    assert served["remaining_error"] < 0.6 * min(
        baselines[each]["remaining_error"] for each in ("age_only", "median_life")
    )
    for life in (18, 50):
        late = round(0.8 * life)
        given = answers(serving(sensing), edge("T", life, load=20).observations[:late])[-1]
        assert left(given) == pytest.approx(life - late, abs=0.06 * life)


def test_a_high_first_load_foretells_a_short_life_but_a_sensor_that_lost_its_gain_no_long_one():
    lives = [edge(f"E{at}", round(30 * (20 / load) ** 3), load=load) for at, load in enumerate(np.linspace(17, 23, 10))]
    model = serving(trained_on(LOADED, lives))
    hard, usual, soft, weak = (
        left(answers(model, edge("T", 30, load=load).observations[:1])[0]) for load in (23, 20, 17, 9)
    )
    assert (hard, usual, soft) == pytest.approx((19, 29, 48), rel=0.15)
    assert weak <= usual + 1


@pytest.mark.parametrize("indicators", [{}, {"load": 0.0, "hum": 0.0}])
def test_with_missing_or_dead_sensors_an_edge_is_told_by_its_age(sensing, indicators):
    bare = [changed(each, indicators=indicators) for each in edge("T", 30, load=20).observations]
    blind = replace(sensing.bundle, lives=replace(sensing.bundle.lives, gauge=None, by_start=None))
    assert list(map(left, answers(serving(sensing), bare))) == list(map(left, answers(Model("", LOADED, blind), bare)))


def test_folding_passes_together_equals_folding_them_one_by_one(sensing):
    model, passes = sensing.bundle.lives, [each.pass_ for each in edge("T", 25, load=20).observations]
    model = replace(model, gauge=replace(model.gauge, window_passes=3))
    values = records_of([edge("T", 25, load=20)])[0].matrix.select(model.gauge.names)
    values[[0, 7, 8]] = np.nan
    state = None
    for at, together in enumerate(lived_through(model, None, passes, values)):
        (state,) = lived_through(model, state, passes[at : at + 1], values[at : at + 1])
        assert [*state.lives, *state.chances] == pytest.approx([*together.lives, *together.chances], rel=1e-12)


def test_with_no_sensor_taylors_equation_is_learned_and_each_edge_keeps_its_own_pace():
    random, lives = np.random.default_rng(0), []
    for at, (speed, feed) in enumerate(itertools.product((150, 200, 260), (0.1, 0.2, 0.3))):
        cut_s = 800 / (speed * feed)
        life_s = 600 * (200 / speed) ** 3 * (0.2 / feed) ** 0.7 * random.lognormal(0, 0.12)
        lives.append(edge(f"E{at}", int(life_s / cut_s), cut_s=cut_s, speed=speed, feed=feed))
    trained = trained_on(Process(settings=("speed", "feed")), lives)
    model, served = trained.bundle.lives, trained.metrics["served"]
    powers = model.regression.coefficients[1:] / [column.scale for column in model.clock.settings]
    assert powers == pytest.approx([-3, -0.7], abs=0.3)
    assert served["remaining_error"] < 0.3 * trained.metrics["baselines"]["median_life"]["remaining_error"]
    assert served["remaining_coverage"] > 0.8


def test_the_count_is_tuned_for_each_set_of_settings():
    lives = [
        edge(f"{steel}{life}", life, steel=steel)
        for steel, life in zip("aaaabbbb", (10, 11, 12, 13, 40, 44, 48, 52), strict=True)
    ]
    model = fitted(Process(settings=("steel",)), lives)
    at_a_fifth = {steel: model.counts[model.count_at({"steel": steel})].ages[6] for steel in "abc"}
    assert at_a_fifth == pytest.approx({"a": 10.5, "b": 40.5, "c": 11.3}, abs=0.1)


@pytest.mark.parametrize("edges_tried", [slice(None), slice(0)])
def test_an_edge_that_is_judged_good_when_it_is_due_gets_further_passes(edges_tried):
    trained = trained_on(COUNTED, edges(12))
    evidence = replace(trained.bundle.evidence, edges=trained.bundle.evidence.edges[edges_tried])
    model, passes = Model("", COUNTED, replace(trained.bundle, evidence=evidence)), edge("T", 27).observations
    *_, due, looked_at = answers(model, [*passes, Judgement(28, "good")])
    assert (due["action"], due["basis"]) == ("change_now", "lives")
    assert 0 < looked_at["change_in_passes"] < 5


def test_readings_and_judgements_teach_one_process_together(reading):
    ended = {tool for tool, end in reading.ends.items() if end.ended}
    assert reading.bundle.lives.ended == len(ended)
    assert ended & {"T0", "T1", "T2", "T3"}
    assert ended - {"T0", "T1", "T2", "T3"}
    assert reading.predictions[["estimate_um", "remaining_passes"]].notna().all(axis=None)


def test_a_high_reading_shortens_the_passes_left_however_long_other_edges_lasted(reading):
    passes = loaded_lives(1, passes=24, seed=5)[0].observations[:4]
    *_, before, after = answers(serving(reading), [*passes, Measurement(4, 190)])
    assert left(after) < left(before) / 2


def test_the_passes_left_stay_in_order_with_readings_and_judgements(reading):
    life = loaded_lives(1, passes=24, seed=6)[0]
    events = in_order([*life.observations, Measurement(6, life.wear_um[6]), Judgement(12, "good")])
    for given in answers(serving(reading), events):
        told = given["remaining_passes"]
        assert told["low"] <= told["estimate"] <= told["high"]


def test_a_stored_model_of_lives_answers_as_before(sensing):
    passes = edge("T", 22, load=21).observations
    assert answers(Model("simulated", LOADED, unpack(pack(sensing.bundle))), passes) == answers(
        serving(sensing), passes
    )


@pytest.mark.parametrize(
    "lives",
    [
        pytest.param([edge(f"E{at}", 12, load=20) for at in range(5)], id="all alike"),
        pytest.param([edge(f"E{at}", 0, load=20) for at in range(3)], id="all worn at once"),
        pytest.param([edge(f"E{life}", life, load=20) for life in (0, 1, 2, 300)], id="far apart"),
        pytest.param([*edges(3, load=20), edge("bare", 20)], id="one without sensors"),
        pytest.param([*edges(3, load=20, cut_s=30), edge("ageless", 20, load=20)], id="one without ages"),
        pytest.param([*edges(3, cut_s=0), edge("R", 99, retired_at=1, judged=None)], id="ages that stand still"),
    ],
)
def test_odd_lives_train_a_model_that_calls_for_a_change_in_the_end(lives):
    given = answers(serving(trained_on(LOADED, lives)), edge("T", 400, load=20, cut_s=30).observations)
    assert given[-1]["action"] == "change_now"
