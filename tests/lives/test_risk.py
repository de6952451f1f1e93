"""The risk in force, and the share of edges that end before their change under it."""

import numpy as np
import pytest
from scipy import stats

from tests.lives.edges import edge, serving, trained_on
from tests.model.playing import answers
from tests.service import rig
from toolwear.assessment.policy import policy_of
from toolwear.assessment.risk import risk_in_force
from toolwear.models.lives import RISKS
from toolwear.process import Process, write_process
from toolwear.process_file import read_process
from toolwear.store import registry, rules

LAW = stats.lognorm(0.2, scale=50)


@pytest.fixture(scope="module")
def trained():
    lives = LAW.ppf((np.arange(60) + 0.5) / 60).astype(int)
    return trained_on(Process(), [edge(f"E{at}", int(life)) for at, life in enumerate(lives)])


def share_that_ends_early(model):
    change = next(each for each in answers(model, edge("T", 150).observations) if each["action"] == "change_now")
    return LAW.cdf(change["pass"])


def test_by_default_about_one_edge_in_twenty_ends_before_its_change(trained):
    assert policy_of(serving(trained)).risk == 0.05
    assert 0.02 < share_that_ends_early(serving(trained)) < 0.08


def test_a_written_risk_holds_whatever_the_costs(trained, tmp_path):
    write_process(tmp_path / "process.yaml", Process(risk=0.2))
    assert read_process(tmp_path / "process.yaml").risk == 0.2
    assert 0.13 < share_that_ends_early(serving(trained, risk=0.2, edge_cost=1, failure_cost=1000)) < 0.3


def test_costs_move_the_change(trained):
    dear, cheap = (serving(trained, edge_cost=10, failure_cost=cost) for cost in (1000, 5))
    assert share_that_ends_early(dear) < 0.01 < 0.15 < share_that_ends_early(cheap)


@pytest.mark.parametrize("failure_cost", [0, 0.5, 2, 10, 100])
def test_the_cheapest_risk_is_that_of_age_replacement_by_simulation(failure_cost):
    law = stats.weibull_min(4)
    lives, risks = law.ppf(np.linspace(0, 1, 20_001)[1:-1]), np.array(RISKS[:10])
    costs = [(1 + risk * failure_cost) / np.minimum(lives, law.ppf(risk)).mean() for risk in risks]
    process = Process(edge_cost=1, failure_cost=failure_cost)
    assert risk_in_force(process, law.ppf(RISKS)) == risks[np.argmin(costs)]


def test_the_model_of_wear_keeps_its_own_default():
    assert risk_in_force(Process(), by_wear=True) == 0.2


@pytest.mark.parametrize(("written", "in_force"), [(None, 0.05), (0.2, 0.2)])
def test_the_risk_that_an_earlier_version_stored_holds_until_the_file_shows_whose_it_was(tmp_path, written, in_force):
    with rig.Plant(tmp_path, {}).store() as store:
        rules.apply_file(store, "drill", Process(risk=0.2, life_passes=20))
        assert policy_of(registry.serving_model(store, "drill")).risk == 0.2
        rules.apply_file(store, "drill", Process(risk=written, life_passes=20))
        assert policy_of(registry.serving_model(store, "drill")).risk == in_force
