"""What is proposed from the edges that were taken out, with ages as shares of the fixed life."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.trials import Shop, run
from toolwear.assessment.proposals import EndedEdge, LifeRecord, propose
from toolwear.assessment.trials import CAP, CHECKS, next_check
from toolwear.process import Process

SHOP = Process(life_passes=20)
GOOD = EndedEdge(1, 1)
CALLED_WORN = EndedEdge(1, ended=True, at_a_stop=True, passed=0)
BROKE = EndedEdge(0.8, 0.75, ended=True, passed=0)
TRIAL = [EndedEdge(CAP, CAP, passed=CHECKS, on_trial=True)] * 9


def proposed(edges, process=SHOP, **record):
    found = propose(process, LifeRecord(edges, **record))
    return found and found.changes


@pytest.mark.parametrize("life", [7, 20, 25, 33, 1000])
def test_an_edge_on_trial_is_inspected_six_times_whatever_the_life(life):
    checks = [0]
    while share := next_check(checks[-1] / life):
        checks.append(int(share * life + 1e-9))
    assert (len(checks) - 1, checks[1], checks[-1]) == (CHECKS, life, int(CAP * life))


def test_one_trial_gains_a_bounded_share_and_its_edges_are_not_used_twice():
    assert proposed(TRIAL) == {"life_passes": 29}
    accepted = [replace(edge, reached=35 / 29, sound=35 / 29, current=False) for edge in TRIAL]
    assert proposed([*accepted, GOOD, GOOD, GOOD], Process(life_passes=29)) is None


def test_no_life_is_proposed_beyond_what_three_edges_were_seen_to_reach():
    assert proposed(TRIAL[:2]) is None
    assert proposed([EndedEdge(1.15, 1.15, passed=2, on_trial=True)] * 9, Process(life_passes=20, risk=0.3)) == {
        "life_passes": 23
    }


def test_the_same_evidence_buys_a_longer_life_only_where_a_failure_is_cheap():
    edges = [*TRIAL[:6], *[EndedEdge(1.6, 1.45, True, True, 4, on_trial=True)] * 3]
    dear, cheap = (proposed(edges, replace(SHOP, edge_cost=10, failure_cost=cost)) for cost in (1000, 10))
    assert (dear, cheap) == (None, {"life_passes": 29})


def test_a_life_falls_by_a_tenth_however_bad_and_only_on_edges_that_ran_under_it():
    found = propose(SHOP, LifeRecord([EndedEdge(0.3, 0.25, ended=True, passed=0)] * 20))
    assert (found.changes, "trial" in found.message) == ({"life_passes": 18}, True)
    assert proposed([*[replace(BROKE, current=False)] * 20, BROKE]) is None


def test_a_few_breakages_in_a_row_outweigh_a_long_good_record():
    assert proposed([*[GOOD] * 90, BROKE, GOOD, BROKE, BROKE]) == {"life_passes": 18}
    assert proposed([BROKE, *[GOOD] * 45, BROKE, *[GOOD] * 45, BROKE]) != {"life_passes": 18}


@pytest.mark.parametrize("seed", range(3))
def test_three_false_calls_in_ten_cost_two_steps_and_no_more(seed):
    random, life, ages = np.random.default_rng(seed), 20, []
    for _ in range(12):
        ages += [(life, called_worn) for called_worn in random.random(10) < 0.3]
        edges = [
            replace(
                CALLED_WORN if worn else GOOD, reached=age / life, sound=age / life * (not worn), current=age == life
            )
            for age, worn in ages
        ]
        life = (proposed(edges, Process(life_passes=life), longest=20 / life) or {}).get("life_passes", life)
    assert life == 16


def test_breakages_shorten_a_life_where_calls_are_doubted():
    assert proposed([GOOD, GOOD, BROKE] * 10, longest=1.5) == {"life_passes": 18}


def test_a_trial_is_the_way_back_from_false_calls():
    routine = [GOOD, GOOD, CALLED_WORN] * 20
    assert proposed(routine) == {"life_passes": 18}
    assert proposed([*routine, *TRIAL]) == {"life_passes": 29}


def test_only_the_lives_that_the_edges_cut_under_are_changed():
    process = Process(life_s=600.0, operations={"O1": {"life_passes": 8}, "O2": {"life_s": 900.0}})
    assert proposed(TRIAL, process, operations={"O1"}) == {
        "operations": {"O1": {"life_passes": 11}, "O2": {"life_s": 900}}
    }
    assert proposed(TRIAL, process, operations={"O3"}) == {"life_s": 870}


def test_a_trial_gains_over_a_third_in_nine_simulated_shops_of_ten_and_keeps_within_the_risk():
    rows = pd.DataFrame(run(Shop(), seed, later_edges=0) for seed in range(100))
    assert (rows["life"] >= 27).mean() >= 0.9
    assert rows["taps"].max() <= 60
    assert rows["early_chance"].max() <= 0.05
