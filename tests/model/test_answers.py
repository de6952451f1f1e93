import json
from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

from tests.model.playing import answers, changed, codes, milled, observed
from toolwear.assessment.answer import answer
from toolwear.assessment.fold import with_new_holds
from toolwear.assessment.graph import advance, local_graph, states_after, states_without_holds
from toolwear.assessment.reasons import REASONS
from toolwear.assessment.risk import risk_in_force
from toolwear.assessment.state import EdgeState, dump_state, load_state
from toolwear.datasets.simulator import Chipping, DeadSensor, HarderMaterial
from toolwear.events import Measurement
from toolwear.models.bundle import pack, untrained
from toolwear.models.model import open_model
from toolwear.words import ACTIONS


def width_um(given):
    return given["wear_um"]["high"] - given["wear_um"]["low"]


def assert_consistent(process, given):
    risk = risk_in_force(process, by_wear=True)
    json.dumps(given, allow_nan=False)
    now, ahead, left = given, given["next_pass"], given["remaining_passes"]
    for each in (now, ahead):
        wear_um, chances = each["wear_um"], each["condition"]["probabilities"]
        assert 0 <= wear_um["low"] <= wear_um["estimate"] <= wear_um["high"]
        assert each["condition"]["label"] == process.condition_of(wear_um["estimate"])
        assert min(chances.values()) >= 0 and sum(chances.values()) == pytest.approx(1)
        for key, chance in {"high": 0.05, "estimate": 0.5, "low": 0.95}.items():
            past = wear_um[key] > process.severe_above_um
            assert chances["severe"] >= chance if past else chances["severe"] <= chance
    assert all(ahead["wear_um"][key] >= now["wear_um"][key] for key in now["wear_um"])
    assert left["low"] <= left["estimate"] <= left["high"]
    for key, wear in {"low": "high", "estimate": "estimate", "high": "low"}.items():
        assert (left[key] == 0) == (ahead["wear_um"][wear] > process.severe_above_um)
    assert given["action"] == min([REASONS[code] for code in codes(given)] + ["continue"], key=ACTIONS.index)
    if ahead["condition"]["probabilities"]["severe"] > risk + 0.001:
        assert given["action"] == "change_now"
    if risk >= 0.05 and left["low"] >= process.horizon_passes:
        assert "limit_risk" not in codes(given)
    assert (given["change_in_passes"] == 0) == (given["action"] == "change_now")


@pytest.mark.parametrize("seed", range(30))
def test_no_answer_contradicts_itself(milling_bundle, model, seed):
    random = np.random.default_rng(seed)
    rules = {"risk": random.choice([0.02, 0.2, 0.5]), "horizon_passes": int(random.integers(1, 4))}
    model = open_model(milling_bundle, replace(model.process, severe_above_um=random.uniform(120, 500), **rules))
    fault = [None, Chipping(5, 300), DeadSensor(3), HarderMaterial(2, 3.0)][seed % 4]
    events = []
    for observation in observed(model, milled(seed, fault=fault)):
        if random.random() < 0.2:
            observation = changed(observation, tool_age_s=random.choice([None, 0.0, 1e7]))
        if random.random() < 0.1:
            observation = changed(
                observation, settings={"rake_deg": random.choice([-1e9, 0, 1e9]), "spindle_rpm": 1e-3}
            )
        if random.random() < 0.8 or not events:
            events.append(observation)
        if random.random() < 0.2:
            events.append(Measurement(observation.number, float(random.choice([0, 90, 2000]))))
    condemned, wear_um = False, 0
    for event, given in zip(events, answers(model, events), strict=True):
        assert_consistent(model.process, given)
        if not isinstance(event, Measurement):
            assert given["wear_um"]["estimate"] >= wear_um
            assert given["action"] == "change_now" or not condemned
        # An alarm lasts only as long as its level.
        condemned = any(REASONS[code] == "change_now" for code in codes(given) - {"edge_broken", "tool_missing"})
        wear_um = given["wear_um"]["estimate"]


def test_one_pass_at_a_time_through_stored_states_equals_one_batch(model):
    events = observed(model, milled(two_operations=True))
    events.insert(4, Measurement(4, 150))
    state, given = None, []
    for event in events:
        state = load_state(dump_state(advance(local_graph(model), model, state, [event])))
        given.append(answer(model, state, explain=True))
    assert given == answers(model, events, explain=True)


def test_a_state_that_is_kept_under_new_rules_is_the_one_that_a_new_fold_gives(milling_bundle, model):
    events = observed(model, milled(9, passes=30))
    for rules in ({"severe_above_um": 220}, {"severe_above_um": 600}, {"risk": 0.02}, {"life_passes": 9}):
        ruled = open_model(milling_bundle, replace(model.process, **rules))
        old, new = (states_after(local_graph(each), each, None, events) for each in (model, ruled))
        assert [dump_state(with_new_holds(ruled, each)) for each in old] == [
            dump_state(with_new_holds(ruled, each)) for each in new
        ]
        last = states_without_holds(local_graph(ruled), ruled, EdgeState(), events)[-1]
        assert dump_state(last) == dump_state(with_new_holds(ruled, new[-1]))


def test_cutting_a_tool_short_changes_no_earlier_answer(model):
    events = observed(model, milled())
    whole = answers(model, events)
    assert all(answers(model, events[:count]) == whole[:count] for count in range(1, len(events)))


@pytest.mark.parametrize("tool", range(8, 12))
def test_a_life_goes_from_continue_through_plan_change_to_change_now(model, tool):
    actions = (given["action"] for given in answers(model, observed(model, milled(tool))))
    assert [action for action, _ in groupby(actions)] == ["continue", "plan_change", "change_now"]


def test_the_default_model_explains_itself_by_members_whose_weights_add_up(model):
    (given,) = answers(model, observed(model, milled()[:1]), explain=True)
    members = given["explain"]["members"]
    assert sum(each["weight"] > 0.01 for each in members) > 1
    assert sum(each["weight"] * each["wear_um"] for each in members) == pytest.approx(
        given["wear_um"]["estimate"], abs=0.2
    )
    assert given["explain"]["forecast"]["increment_um"] >= 0


@pytest.mark.parametrize("tool", range(8, 12))
def test_an_edge_first_seen_late_is_not_taken_for_new(model, tool):
    passes = milled(tool)
    events, half = observed(model, passes), len(passes) // 2
    whole, late = answers(model, events), answers(model, events[half:])
    assert late[0]["wear_um"]["estimate"] > max(0.7 * passes[half].true_wear_um, 1.3 * whole[0]["wear_um"]["estimate"])
    assert late[0]["wear_um"]["estimate"] == pytest.approx(whole[half]["wear_um"]["estimate"], rel=0.2)
    assert late[0]["wear_um"]["low"] < passes[half].true_wear_um < late[0]["wear_um"]["high"]
    assert "seen_late" in codes(late[0]) and "seen_late" not in codes(whole[half])


def test_a_measurement_corrects_the_edge_and_narrows_what_follows(model):
    events = observed(model, milled())[:5]
    plain = answers(model, events)
    more_um = plain[3]["wear_um"]["estimate"] + 60
    *_, at_once, after = answers(model, [*events[:4], Measurement(4, more_um), events[4]])
    assert at_once["wear_um"]["estimate"] == pytest.approx(more_um, abs=0.1)
    assert width_um(at_once) < width_um(plain[3]) / 2
    assert after["wear_um"]["estimate"] > max(plain[4]["wear_um"]["estimate"] + 20, more_um - 0.1)


def test_starting_wear_counts_from_the_first_pass(model):
    events = observed(model, milled()[:1])
    before, first = answers(model, [Measurement(0, 150), *events])
    assert (before["action"], before["wear_um"]) == ("no_advice", None)
    assert "no_passes" in codes(before)
    assert first["wear_um"]["estimate"] >= 150 > answers(model, events)[0]["wear_um"]["estimate"]


def test_only_a_measurement_clears_change_now(model):
    events = observed(model, milled())
    *_, last, cleared = answers(model, [*events, Measurement(events[-1].number, 60, confirmed=True)])
    assert last["action"] == "change_now" != cleared["action"]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda signals: signals * [[0], [1]], "bending_x is dead"),
        (lambda signals: signals * [[1e-3], [1]], "bending_x is dead"),
        (lambda signals: signals * 1000, "bending_y has values of an absurd scale"),
        (lambda signals: signals[:, :100], "bending_x shows no cut"),
        (lambda signals: None, "bending_x was not recorded"),
    ],
)
def test_a_bad_signal_still_gets_an_estimate_with_a_wider_interval(model, spoil, message):
    passes = milled()[:3]
    sound = answers(model, observed(model, passes))[-1]
    given = answers(model, observed(model, [*passes[:2], replace(passes[2], signals=spoil(passes[2].signals))]))[-1]
    assert given["action"] == "inspect"
    assert any(message in reason["message"] for reason in given["reasons"])
    assert given["wear_um"]["estimate"] == pytest.approx(sound["wear_um"]["estimate"], rel=0.2)
    assert width_um(given) > width_um(sound)


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"settings": {"rake_deg": 30.0, "spindle_rpm": 1061.0}}, "unfamiliar_settings"),
        ({"tool_age_s": None}, "age_missing"),
        ({"machine": "another"}, "machine_changed"),
    ],
)
def test_what_the_model_does_not_know_asks_for_a_look(model, fields, code):
    first, second = observed(model, milled()[:2])
    given = answers(model, [first, changed(second, **fields)])[-1]
    assert given["action"] == "inspect" and code in codes(given)


def test_an_age_far_beyond_training_is_named(model):
    (first,) = observed(model, milled()[:1])
    assert "unfamiliar_age" in codes(answers(model, [changed(first, tool_age_s=1e5)])[0])


@pytest.mark.parametrize(("chip_um", "action"), [(200, "inspect"), (800, "change_now")])
def test_on_day_one_wear_is_null_the_rise_is_reported_and_a_chip_is_caught(model, chip_um, action):
    model = open_model(pack(untrained("new", model.process)))
    given = answers(model, observed(model, milled(passes=18, fault=Chipping(7, chip_um))[:7]))
    assert [each["action"] for each in given] == ["no_advice"] * 6 + [action]
    assert {each[key] for each in given for key in ("wear_um", "condition", "next_pass", "remaining_passes")} == {None}
    assert given[0]["rise"]["bending"] == 0 < given[5]["rise"]["bending"] < given[6]["rise"]["bending"]


def test_a_change_of_operation_is_no_step(model):
    model = open_model(pack(untrained("new", model.process)))
    given = answers(model, observed(model, milled(passes=18, two_operations=True)[:14]))
    assert {each["action"] for each in given} == {"no_advice"}
