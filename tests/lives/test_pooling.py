"""Machines and operations in the model of lives, on simulated edges that wear by Miner's rule."""

from dataclasses import replace

import numpy as np
import pytest

from tests.lives.edges import edge, fitted, serving, trained_on
from tests.model.playing import answers
from toolwear.assessment.lives import lived_through
from toolwear.assessment.policy import policy_of
from toolwear.events import Judgement, Observation
from toolwear.models.bundle import pack, unpack
from toolwear.models.model import Model
from toolwear.passes import Pass
from toolwear.process import Process
from toolwear_training.life import Life
from toolwear_training.scoring.counted import counted_errors, train_counted

LIFE_OF = {"rough": 20, "finish": 100}
FACTOR_OF = {"M1": 1.0, "M2": 1.5, "M3": 1.0}


def cut(tool, operations, machine="M1", strength=1.0, *, as_setting=False):
    """It is found worn after the pass in which its shares add up to more than 1."""
    shares = np.cumsum([1 / LIFE_OF.get(each, 40) for each in operations]) / FACTOR_OF.get(machine, 1) / strength
    last = int(np.searchsorted(shares, 1 + 1e-9)) + 1
    passes = [Pass(tool, at + 1, machine=machine, operation=each) for at, each in enumerate(operations[:last])]
    if as_setting:
        passes = [replace(each, operation=None, settings={"feed": 10 / LIFE_OF[each.operation]}) for each in passes]
    return Life(tool, tuple(map(Observation, passes)), {}, (None,) * len(passes), {last: "worn"})


def shop(count, seed=0, machines=("M1", "M2", "M3"), **options):
    """Every edge does both operations, in shares of its own."""
    random, lives = np.random.default_rng(seed), []
    for at in range(count):
        operations = np.where(random.random(300) < random.uniform(0.1, 0.6), "rough", "finish").tolist()
        lives.append(cut(f"E{at}", operations, machines[at % len(machines)], random.lognormal(0, 0.05), **options))
    return lives


def tallied(life):
    passes = sorted((each.pass_ for each in life.observations), key=lambda pass_: pass_.operation)
    lasts = {pass_.operation: replace(pass_, number=at + 1) for at, pass_ in enumerate(passes)}
    return replace(life, observations=tuple(map(Observation, lasts.values())))


@pytest.fixture(scope="module")
def trained():
    return trained_on(Process(), shop(24))


def change_at(model, life):
    return next(each["pass"] for each in answers(model, life.observations) if each["action"] == "change_now")


def told_early(trained, operation, machine):
    return answers(serving(trained), cut("T", [operation] * 300, machine).observations[:10])[-1]["remaining_passes"]


@pytest.mark.parametrize(
    "operations",
    [["rough"] * 99, ["finish"] * 200, ["finish"] * 50 + ["rough"] * 99, ["rough"] * 10 + ["finish"] * 200],
    ids=["rough", "finish", "finish then rough", "rough then finish"],
)
@pytest.mark.parametrize("machine", ["M1", "M2"])
def test_the_shares_of_operations_add_up_on_each_machine(trained, operations, machine):
    passes = change_at(serving(trained), cut("T", operations, machine))
    used = sum(1 / LIFE_OF[each] for each in operations[:passes]) / FACTOR_OF[machine]
    # One edge in twenty lasts less than 0.92, and a rough pass takes 0.05.
    assert used == pytest.approx(0.89, abs=0.08)


def test_a_setting_that_varies_within_every_edge_counts():
    model = serving(trained_on(Process(settings=("feed",)), shop(16, machines=["M1"], as_setting=True)))
    changes = {each: change_at(model, cut("T", [each] * 200, as_setting=True)) for each in LIFE_OF}
    assert changes == pytest.approx({"rough": 17, "finish": 85}, rel=0.12)


@pytest.mark.parametrize(("operation", "machine"), [("rough", "M9"), ("groove", "M1")])
def test_a_new_machine_or_program_starts_from_the_others_with_a_wider_interval(trained, operation, machine):
    known, new = told_early(trained, "rough", "M1"), told_early(trained, operation, machine)
    known_ratio, new_ratio = ((10 + each["high"]) / (10 + each["low"]) for each in (known, new))
    assert new_ratio > 1.2 * known_ratio
    assert new["low"] < cut("T", [operation] * 99, machine).last_pass - 11 < new["high"]


def test_a_machines_name_changes_nothing_where_training_had_none():
    unnamed = trained_on(Process(), shop(8, machines=[None]))
    assert told_early(unnamed, "rough", "M1") == told_early(unnamed, "rough", None)


def test_about_one_edge_in_twenty_of_a_mixed_shop_ends_before_its_change(trained):
    model, lives = serving(trained), shop(100, seed=1)
    early = [all(each["action"] != "change_now" for each in answers(model, life.observations[:-1])) for life in lives]
    assert 0.01 <= np.mean(early) <= 0.1


def test_an_edge_that_was_seen_good_has_survived_its_damage_and_not_its_passes(trained):
    passes = cut("T", ["finish"] * 60 + ["rough"] * 99, strength=2).observations
    *_, last = answers(serving(trained), [*passes[:60], Judgement(60, "good"), *passes[60:69]])
    assert last["action"] == "change_now"


def test_mixed_passes_fold_together_as_one_by_one_and_the_model_can_be_stored(trained):
    model, passes = unpack(pack(trained.bundle)).lives, [each.pass_ for each in shop(1, seed=2)[0].observations]
    state = None
    for at, together in enumerate(lived_through(trained.bundle.lives, None, passes, np.empty((len(passes), 0)))):
        (state,) = lived_through(model, state, passes[at : at + 1], np.empty((1, 0)))
        assert state.lives == pytest.approx(together.lives, rel=1e-9)


def test_tallies_teach_the_same_model_and_the_same_evidence_as_single_passes(trained):
    tallies = [tallied(life) for life in shop(24)]
    bundle = train_counted("counted", Process(), tallies)
    assert bundle.lives.regression.coefficients == pytest.approx(trained.bundle.lives.regression.coefficients, abs=0.02)
    assert policy_of(Model("", Process(), bundle)).rule == "lives"
    quick, played = ([edge.stops["lives"][3] for edge in each.evidence.edges] for each in (bundle, trained.bundle))
    assert np.median(np.abs(np.log(quick) - np.log(played))) < 0.05
    blind = fitted(Process(), [edge(life.tool, life.last_pass - 1) for life in tallies])
    own, rival = (np.mean([*counted_errors(Process(), each, tallies).values()]) for each in (bundle.lives, blind))
    assert own < rival / 3


def test_too_few_counted_edges_train_nothing_and_are_still_evidence():
    bundle = train_counted("counted", Process(), [tallied(life) for life in shop(2)])
    assert (bundle.lives, len(bundle.evidence.edges), len(bundle.needs)) == (None, 2, 1)
