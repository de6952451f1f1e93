"""The reasons that only a trained model gives, on simulated tools whose load follows their wear."""

from dataclasses import replace

import pytest

from tests.assessment.edges import counted, day_one
from tests.model.playing import LOADED, QUICK, answers, changed, codes, loaded_lives
from toolwear.events import Judgement
from toolwear.models.bundle import pack
from toolwear.models.model import open_model
from toolwear_training.scoring.nested import train


def timed(life):
    return replace(life, observations=tuple(changed(each, tool_age_s=60.0 * each.number) for each in life.observations))


LIVES = [timed(life) for life in loaded_lives(7, passes=14, telling=2)]
PASSES = max(LIVES, key=lambda life: life.wear_um[14]).observations


@pytest.fixture(scope="module")
def bundle():
    return pack(train("loaded", LOADED, LIVES, QUICK).bundle)


def by_wear(bundle):
    return open_model(pack(replace(open_model(bundle).bundle, lives=None)))


def first(given, code):
    return next(each for each in given if code in codes(each))


def test_the_notice_says_when_the_change_is_due():
    near = first(answers(day_one(life_passes=30), counted(30)), "limit_near")
    assert (near["action"], near["reasons"][0]["message"]) == ("plan_change", "The change is due in about 3 passes.")


def test_a_change_that_was_called_for_holds_until_an_inspection():
    long_next = changed(PASSES[4], next_cut_s=900.0)
    given = answers(day_one(life_s=1000), [*PASSES[:4], long_next, PASSES[5], Judgement(6, "good")])
    assert [codes(each) for each in given[4:]] == [{"life_reached"}, {"change_pending"}, set()]


def test_a_model_that_does_not_advise_remarks_on_a_worn_edge_and_objects_once_it_is_sure(bundle):
    model = open_model(bundle, replace(LOADED, life_passes=1000, extend_percent=0, risk=0.45))
    shadowed = answers(open_model(bundle, replace(model.process, shadow=True)), PASSES)
    assert first(shadowed, "model_disagrees")["wear_um"]["estimate"] > 300
    assert not any("model_objects" in codes(each) for each in shadowed)
    untried = open_model(pack(replace(model.bundle, evidence=replace(model.bundle.evidence, edges=()))), model.process)
    objected = first(answers(untried, PASSES), "model_objects")
    assert (objected["action"], objected["basis"]) == ("inspect", "fixed_life") and objected["wear_um"]["low"] > 300


def test_loads_that_rise_far_faster_than_the_age_allows_are_no_continue(bundle):
    slow = [changed(each, tool_age_s=24.0 * each.number) for each in PASSES]
    model = by_wear(bundle)
    estimator = model.bundle.estimator
    blind = replace(estimator, calibration=replace(estimator.calibration, gain=0.0))
    assert "signals_disagree" in codes(answers(open_model(pack(replace(model.bundle, estimator=blind))), slow)[-1])
    assert not any("signals_disagree" in codes(each) for each in answers(model, PASSES))


def test_signals_far_outside_training_are_unfamiliar(bundle):
    louder = [
        changed(each, indicators={name: 30 * value for name, value in each.pass_.indicators.items()}) for each in PASSES
    ]
    given = answers(by_wear(bundle), louder[:2])
    assert all("unfamiliar_signals" in codes(each) and each["action"] != "continue" for each in given)


def test_a_model_of_lives_calls_for_the_change_by_its_risk(bundle):
    lives_only = open_model(pack(replace(open_model(bundle).bundle, estimator=None)))
    due = first(answers(lives_only, PASSES), "life_risk")
    assert (due["action"], due["basis"], due["change_in_passes"]) == ("change_now", "lives", 0)
