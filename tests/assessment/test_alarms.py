"""Sudden changes in the signals, which need no model."""

import numpy as np
import pytest

from tests.assessment.edges import LOADS, actions, day_one, loaded
from tests.model.playing import DEFAULTS, answers, changed, codes
from tests.service.rig import drilled, drilling_bundle
from toolwear.assessment.answer import answer
from toolwear.assessment.graph import advance, local_graph, next_edge, observe, states_after
from toolwear.assessment.state import dump_state, load_state
from toolwear.events import Judgement, Observation, in_order
from toolwear.models.bundle import pack, untrained
from toolwear.models.model import open_model
from toolwear.passes import Pass
from toolwear_training.pipeline.loading import load_lives
from toolwear_training.scoring.nested import train

MODEL = day_one(indicators=LOADS, life_passes=1000)
STROKES = day_one(channels=("torque", "power"), sample_rate_hz=100, life_s=1e6)


@pytest.mark.parametrize(
    ("factor", "code", "course"),
    [
        (1.35, "step", ["inspect"] * 30),
        (0.7, "change_suspected", ["inspect"] * 30),
        (2, "edge_broken", ["change_now"] * 30),
        (0.2, "tool_missing", ["inspect"] + ["change_now"] * 29),
        (0, "tool_missing", ["inspect"] + ["change_now"] * 29),
    ],
)
def test_an_alarm_holds_while_the_level_stays(factor, code, course):
    given = answers(MODEL, loaded([1] * 10 + [factor] * 30 + [1] * 5))
    assert actions(given) == ["continue"] * 10 + course + ["continue"] * 5
    assert code in codes(given[39]) and "pass 11" in given[39]["reasons"][0]["message"]


def test_wear_that_brings_a_fallen_load_back_up_lifts_no_alarm():
    assert set(actions(answers(MODEL, loaded([1] * 10 + [0.7] * 80, rise_a_pass=0.01)))[10:]) == {"inspect"}


def test_a_dip_shortly_before_it_hides_no_fall():
    given = answers(MODEL, loaded([1] * 10 + [0.87, 1] + [0.78] * 9))
    assert actions(given) == ["continue"] * 12 + ["inspect"] * 9


def test_good_acknowledges_an_alarm_but_not_the_next_one():
    given = answers(MODEL, in_order([*loaded([1] * 10 + [1.35] * 10 + [1.35**2] * 2), Judgement(12, "good")]))
    assert actions(given)[10:] == ["inspect"] * 2 + ["continue"] * 9 + ["inspect"] * 2


def test_a_spike_on_top_of_a_step_leaves_the_step_held():
    given = answers(MODEL, loaded([1] * 10 + [1.35] * 5 + [4] + [1.35] * 5))
    assert actions(given)[14:] == ["inspect", "change_now"] + ["inspect"] * 5


def test_a_step_as_small_as_sound_edges_show_is_no_alarm():
    assert set(actions(answers(MODEL, loaded([1] * 10 + [1.12] * 5)))) == {"continue"}


def listed(name, values, **fields):
    return [Observation(Pass("T", at, indicators={name: value}, **fields)) for at, value in enumerate(values, 1)]


@pytest.mark.parametrize(
    ("before", "after", "is_alarm"), [(6, 8, False), (3, 1, False), (6, 12, True), (6.1, 8.1, True), (6e-7, 8e-7, True)]
)
def test_whole_numbers_are_taken_as_rounded(before, after, is_alarm):
    model = day_one(indicators=("power",), life_passes=1000, rise_limit_percent=30)
    given = answers(model, listed("power", [before] * 10 + [after] * 5))
    assert ("rise_limit" in codes(given[-1])) == (given[10]["action"] == "inspect") == is_alarm
    assert is_alarm or set(actions(given)) == {"continue"}


@pytest.mark.parametrize("apart", [{"operation": "O1049"}, {"settings": {"program": 1049.0}}], ids=str)
def test_another_program_is_not_compared_though_its_number_is_near(apart):
    events = listed("power", [10] * 10 + [25] * 5, operation="O1048", settings={"program": 1048.0})
    events[10:] = [changed(each, **apart) for each in events[10:]]
    assert set(actions(answers(day_one(indicators=("power",), life_passes=1000), events))) == {"continue"}


def test_a_controls_loads_that_are_listed_as_indicators_are_held_to_taught_limits_and_not_to_their_peaks():
    model = day_one(indicators=("Sload_mean", "Sload_max"), life_passes=1000, rise_limit_percent=30)
    events = listed("Sload_mean", [6.2] * 6 + [7.9] * 6 + [15.5] * 3)
    peaks = [7] * 6 + [119] * 9
    events = [changed(each, indicators={**each.pass_.indicators, "Sload_max": peaks.pop(0)}) for each in events]
    given = answers(model, events)
    assert actions(given) == ["continue"] * 12 + ["inspect"] * 2 + ["change_now"]
    assert given[-1]["rise"]["Sload_mean"] == 150 and [*given[-1]["loads"]] == ["Sload_mean"]


@pytest.mark.parametrize("air", [[0.1], [0.2, 0.2], [0]])
def test_first_passes_that_cut_air_are_not_the_edges_beginning(air):
    model = day_one(indicators=LOADS, life_passes=1000, rise_limit_percent=30)
    given = answers(model, loaded(air + [1] * 10))[len(air) + 1 :]
    assert set(actions(given)) == {"continue"} and max(max(each["rise"].values()) for each in given) < 10


def test_one_high_pass_among_the_first_is_told_and_does_not_become_the_beginning():
    given = answers(MODEL, loaded([1, 3] + [1] * 5))
    assert actions(given) == ["continue", "inspect"] + ["continue"] * 5
    assert "cut air" in given[1]["reasons"][0]["message"] and abs(given[-1]["rise"]["x"]) < 10


@pytest.mark.parametrize("share", [0, 0.15])
@pytest.mark.parametrize("drills", ["simulated_drills", "real_drills"])
def test_a_first_pass_that_cuts_air_adds_no_wear(request, drills, share):
    model, (first, *later) = request.getfixturevalue(drills)
    air = changed(first, indicators={name: share * value for name, value in first.pass_.indicators.items()})
    clean, given = (answers(model, [each, *later])[-1] for each in (first, air))
    assert given["wear_um"]["estimate"] == pytest.approx(clean["wear_um"]["estimate"], rel=0.1)


@pytest.fixture(scope="module")
def simulated_drills():
    holes = [Pass("T", number, {"material": "steel"}, drilled(number, seed=9)[0]) for number in range(1, 13)]
    return open_model(drilling_bundle(served=["linear"])), [*map(Observation, holes)]


@pytest.fixture(scope="module")
def real_drills(public_data):
    """A model of four drills, and the passes of the fifth."""
    process, (*others, held_out) = load_lives([public_data / "drilling"], [])
    return open_model(pack(train("drilling", process, others, DEFAULTS).bundle)), held_out.observations


def test_a_change_that_was_posted_but_not_made_is_doubted_until_the_loads_fall():
    def after_change(earlier, later):
        events = [changed(each, number=number) for number, each in enumerate(later, 1)]
        states = states_after(
            local_graph(MODEL), MODEL, next_edge(MODEL, advance(local_graph(MODEL), MODEL, None, earlier)), events
        )
        return [codes(answer(MODEL, state)) for state in states]

    life = loaded([1] * 100)
    assert after_change(life[:90], life[90:]) == [{"change_doubted"}] * 10
    assert after_change(life[:90], [life[90], *life[:3]]) == [{"change_doubted"}, set(), set(), set()]
    assert after_change(life[:90], life[:10]) == after_change(life[:16], life[16:26]) == [set()] * 10


def strokes(count, spoil=lambda number, signals: signals, cut_s=10):
    random, along = np.random.default_rng(0), np.linspace(0, 1, 960)
    for number in range(1, count + 1):
        signals = (10 + 3 * np.sin(np.pi * along)) * [[1], [0.3]] * random.lognormal(0, 0.02, (2, 960))
        pass_ = Pass("T", number, tool_age_s=cut_s * number)
        yield observe(local_graph(STROKES), STROKES, pass_, spoil(number, signals))


def test_a_dip_in_one_part_of_a_repeating_cut_is_found_and_placed():
    def dip(number, signals):
        signals[:, 680:720] *= 0.7 if number >= 12 else 1
        return signals * (1.04 if number == 9 else 1)

    given = answers(STROKES, list(strokes(15, dip)))
    assert actions(given) == ["continue"] * 11 + ["inspect"] * 4
    assert codes(given[-1]) == {"envelope"} and "73% of the way" in given[-1]["reasons"][0]["message"]


@pytest.mark.parametrize("spoil", [lambda signals: np.tile(signals, 12), lambda signals: signals[:, 450:500]])
def test_a_record_far_from_the_edges_own_length_is_a_bad_signal(spoil):
    given = answers(STROKES, list(strokes(5, lambda number, signals: spoil(signals) if number == 4 else signals)))
    assert ["bad_signal" in codes(each) for each in given] == [False, False, False, True, False]


def test_an_age_that_grows_by_less_than_the_record_lasts_is_doubted():
    assert {code for each in answers(STROKES, list(strokes(4, cut_s=10 / 60))) for code in codes(each)} == {
        "age_doubted"
    }


def test_the_real_broach_raises_an_alarm_when_its_teeth_break(public_data):
    process, (life,) = load_lives([public_data / "broach"], [])
    given = answers(open_model(pack(untrained("broach", process))), list(life.observations))
    alarmed = [each["pass"] for each in given if each["action"] != "no_advice"]
    assert alarmed == [71, 72, 73]
    assert not any("clipped" in each.faults.values() for each in life.observations)


def test_a_sensor_that_comes_back_from_an_outage_at_another_gain_is_flagged():
    events = loaded([1] * 20 + [0.7] * 5)
    events[10:20] = [changed(each, indicators={}) for each in events[10:20]]
    assert all("change_suspected" in codes(each) for each in answers(MODEL, events)[20:])


def test_many_passes_at_once_raise_what_one_at_a_time_does():
    factors = np.random.default_rng(0).choice([1, 1.35, 0.7, 2, 0], 600, p=[0.9, 0.03, 0.03, 0.02, 0.02])
    events, state, given = loaded(factors), None, []
    for event in events:
        state = load_state(dump_state(advance(local_graph(MODEL), MODEL, state, [event])))
        given.append(answer(MODEL, state))
    assert given == answers(MODEL, events) and len(set(actions(given))) == 3
