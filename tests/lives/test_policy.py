"""Which rule advises, and what is proposed for the fixed life."""

from dataclasses import replace

import numpy as np
import pytest

from tests.lives.edges import COUNTED, LOADED, edge, edges, serving, trained_on
from tests.model.playing import LOADED as READ
from tests.model.playing import answers, codes, loaded_lives
from toolwear.assessment.backtest import compare, fixed_stop, proposal
from toolwear.assessment.policy import policy_of
from toolwear.events import Judgement
from toolwear.models.lives import TriedEdge
from toolwear.process import Process
from toolwear_training.scoring import nested
from toolwear_training.scoring.metrics import advice_figures


@pytest.fixture(scope="module")
def sensing():
    return trained_on(LOADED, edges(16, scatter=0.3, load=20))


def tried(passes, *, ended=True, seen_good=False):
    return TriedEdge("T", passes, ended, seen_good, None, {})


def good(so_many, passes):
    return [tried(passes, ended=False, seen_good=True)] * so_many


def first_change(model, life):
    return next(each for each in answers(model, life.observations) if each["action"] == "change_now")


def test_two_rules_are_compared_as_by_hand():
    trial = compare(0.2, [tried(10), tried(20), tried(10, ended=False)], np.array([8, 22, 15]), np.array([5, 10, 5]))
    assert (trial.own.life_used, trial.own.overruns, trial.own.overrun_passes) == (0.9, 1, 2)
    assert (trial.baseline.life_used, trial.baseline.overruns) == (0.5, 0)
    assert trial.gain == pytest.approx(((0.1 - 0.04) + (0.1 - 0.08) + (0.1 - 0)) / 3)
    assert trial.overruns_more


def test_lives_by_operation_are_a_fixed_life_that_a_rule_is_tried_against():
    process = Process(operations={"A": {"life_passes": 10}, "B": {"life_s": 1200}}, horizon_passes=1)
    assert fixed_stop(process, None, {"A": (10, 0.0), "B": (30, 1200.0)}) == 20


def test_an_edge_with_a_life_of_zero_does_not_count_as_fully_used():
    lives = [edge("A", 10), edge("B", 0)]
    assert advice_figures(COUNTED, lives, {"A": 5, "B": 1})["life_used"] == 0.5
    assert compare(0.2, [tried(10), tried(0)], np.array([5, 1]), np.array([5, 1])).own.life_used == 0.5


def test_a_rule_that_is_no_better_is_seldom_found_so():
    random, found = np.random.default_rng(0), []
    for _ in range(600):
        lives, *stops = random.lognormal([[4], [3.8], [3.8]], [[0.25], [0.1], [0.1]], (3, 12)).astype(int)
        found.append(compare(0.2, [tried(life) for life in lives], *stops).beyond_chance)
    assert np.mean(found) < 0.03


def test_a_model_that_beat_the_fixed_life_advises_and_goes_no_further_than_the_extension(sensing):
    model = serving(sensing, life_passes=12)
    assert (policy_of(model).basis, "beat the fixed life" in policy_of(model).why) == ("lives", True)
    change = first_change(model, edge("T", 40, load=20))
    assert (change["pass"], change["basis"], "extension_used" in codes(change)) == (15, "lives", True)
    assert first_change(serving(sensing, life_passes=12, extend_percent=100), edge("T", 40, load=20))["pass"] == 24


def test_in_shadow_the_fixed_life_advises_and_the_models_advice_is_recorded(sensing):
    model = serving(sensing, life_passes=12, shadow=True)
    change = first_change(model, edge("T", 40, load=20))
    assert (change["pass"], change["basis"], change["shadow"]["change_in_passes"]) == (12, "fixed_life", 3)
    assert "Remove `shadow` to let it advise." in policy_of(model).needs


def test_a_few_edges_prove_nothing_and_the_say_tells_how_many_would():
    say = policy_of(serving(trained_on(LOADED, edges(4, load=20)), life_passes=5))
    assert (say.basis, say.rule) == ("fixed_life", "lives")
    assert any("once 5 edges have ended" in need for need in say.needs)


def test_more_life_at_more_overruns_is_no_proof_and_a_lower_risk_is_offered():
    trained = trained_on(COUNTED, edges(20))
    say = policy_of(serving(trained, life_passes=11, extend_percent=200))
    assert (say.basis, "at no more overruns" in say.why) == ("fixed_life", True)
    risk = float(say.needs[-1].split("`")[1].removeprefix("risk: "))
    assert policy_of(serving(trained, life_passes=11, extend_percent=200, risk=risk)).basis == "lives"


@pytest.mark.parametrize("rules", [{}, {"life_passes": 12}, {"life_passes": 12, "shadow": True}])
def test_a_bad_judgement_counts_whoever_has_the_say(sensing, rules):
    events = [*edge("T", 40, load=20).observations[:3], Judgement(3, "worn")]
    assert answers(serving(sensing, **rules), events)[-1]["action"] == "change_now"


def test_with_no_fixed_life_a_model_that_does_worse_than_a_count_gives_way_to_it():
    """One reading a tool, all at one age, teaches next to nothing of how wear grows."""
    lives = loaded_lives(6, passes=24, telling=0)
    lives = [replace(life, wear_um={24: 400 + 5 * at}) for at, life in enumerate(lives)]
    trained = trained_on(READ, lives)
    served, count = trained.metrics["served"], trained.metrics["baselines"]["fixed_count"]
    assert trained.metrics["say"]["basis"] == "lives"
    assert served["life_used"] >= count["life_used"]


def test_a_model_that_sees_what_a_count_cannot_says_that_it_beat_it(sensing):
    say = policy_of(serving(sensing))
    assert (say.rule, say.needs) == ("lives", ())
    assert "beat the best count by more than chance would" in say.why
    assert f"used {sensing.metrics['served']['life_used']:.0%} of life" in say.why


def test_new_rules_are_scored_as_a_new_training_would_score_them_with_nothing_fitted(sensing, monkeypatch):
    process, lives = replace(LOADED, risk=0.05, life_passes=14), edges(16, scatter=0.3, load=20)
    anew = trained_on(process, lives)
    for name in ("fit_wear", "fit_lives"):
        monkeypatch.delattr(nested, name)
    again = nested.rescored(sensing, process, lives)
    assert again.metrics == anew.metrics != sensing.metrics
    assert again.bundle is sensing.bundle


def test_lives_that_readings_ended_at_another_limit_are_set_aside():
    trained = trained_on(READ, loaded_lives(6, passes=24))
    wear_alone = replace(trained, bundle=replace(trained.bundle, lives=None))
    passes = loaded_lives(1, passes=24, seed=3)[0].observations[:2]

    def told(each, limit_um):
        return answers(serving(each, severe_above_um=limit_um), passes)[-1]["remaining_passes"]

    assert told(trained, 300) != told(wear_alone, 300)
    assert told(trained, 150) == told(wear_alone, 150)
    assert any("limit has changed" in need for need in policy_of(serving(trained, severe_above_um=150)).needs)


@pytest.mark.parametrize(("risk", "enough"), [(0.2, 14), (None, 20)])
def test_a_step_up_is_proposed_once_enough_of_trainings_edges_came_out_good(risk, enough):
    assert proposal(Process(risk=risk, life_passes=100), good(enough - 1, 100)) is None
    assert proposal(Process(risk=risk, life_passes=100), good(enough, 100)).changes == {"life_passes": 110}


def test_nothing_longer_is_proposed_without_a_look_or_before_the_last_step_was_tried():
    assert proposal(Process(life_passes=100), [tried(100, ended=False)] * 50) is None
    assert proposal(Process(life_passes=110), good(50, 100)) is None


def test_edges_that_go_unjudged_hold_up_a_step():
    assert proposal(Process(life_passes=110), [*good(20, 100), *good(20, 110)]).factor > 1
    assert proposal(Process(life_passes=110), [*good(20, 110), *[tried(110, ended=False)] * 10]) is None


def test_a_step_goes_no_further_than_the_lives_that_were_seen_allow():
    assert proposal(Process(life_passes=100), [*good(30, 100), *map(tried, range(104, 114))]) is None


def test_a_life_that_too_many_edges_fail_to_reach_is_shortened():
    proposed = proposal(Process(life_passes=100), [*good(10, 100), *[tried(90)] * 8])
    assert (proposed.changes, "`life_passes: 90`" in proposed.message) == ({"life_passes": 90}, True)


def test_a_life_in_seconds_is_proposed_in_seconds_with_no_model_at_all():
    trained = trained_on(Process(risk=0.2, life_s=600), edges(20, median=90, retired_at=20, cut_s=30))
    assert trained.bundle.lives is None
    assert trained.metrics["say"]["proposed_life"] == {"life_s": 660}
