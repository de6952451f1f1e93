"""Advice with no model: from the fixed life, the rise of the load, judgements and the edge's own readings."""

from dataclasses import replace

import numpy as np
import pytest

from tests.assessment.edges import LOADS, actions, aged, counted, day_one, loaded
from tests.model.playing import answers, changed, codes
from toolwear.events import Gap, Judgement, Measurement, in_order


def test_a_count_alone_gives_the_whole_course_of_advice():
    given = answers(day_one(life_passes=120), counted(122))
    assert actions(given) == ["continue"] * 107 + ["plan_change"] * 12 + ["change_now"] * 3
    assert [each["change_in_passes"] for each in given] == [*range(119, -1, -1), 0, 0]
    assert {(each["basis"], each["limit_um"], each["wear_um"], each["change_in_s"]) for each in given} == {
        ("fixed_life", None, None, None)
    }
    assert given[19]["remaining_passes"] == {"estimate": 100, "low": 100, "high": 100}


@pytest.mark.parametrize(("life", "notice"), [(2, 1), (5, 2), (30, 3), (1000, 100)])
def test_notice_scales_with_the_life(life, notice):
    assert actions(answers(day_one(life_passes=life), counted(life))).count("plan_change") == notice


def test_a_stated_notice_and_horizon_hold():
    given = answers(day_one(life_passes=50, plan_ahead_passes=1, horizon_passes=3), counted(50))
    assert actions(given) == ["continue"] * 46 + ["plan_change"] + ["change_now"] * 3


def test_a_life_in_seconds_counts_down_steadily_through_short_and_long_cuts():
    ages_s = np.cumsum([5, 95] * 10).tolist()
    given = answers(day_one(life_s=1000), aged(ages_s))
    assert [each["change_in_s"] for each in given[:-1]] == [1000 - age_s for age_s in ages_s[:-1]]
    assert [each["remaining_s"]["estimate"] for each in given] == [1000 - age_s for age_s in ages_s]
    assert [each["change_in_passes"] for each in given[9:14]] == [10, 10, 8, 8, 6]
    assert "inspect" not in actions(given) and given[-1]["action"] == "change_now"


@pytest.mark.parametrize(("next_cut_s", "action"), [(399, "continue"), (401, "change_now")])
def test_the_next_cut_is_held_against_what_is_left(next_cut_s, action):
    *before, last = aged(range(10, 601, 10))
    given = answers(day_one(life_s=1000, plan_ahead_passes=0), [*before, changed(last, next_cut_s=next_cut_s)])
    assert given[-1]["action"] == action


def test_of_two_fixed_lives_the_nearer_ends_the_edge():
    model = day_one(life_s=1000, life_passes=20)
    assert actions(answers(model, aged(range(100, 3000, 100)))).index("change_now") == 9
    assert actions(answers(model, aged(range(10, 300, 10)))).index("change_now") == 19


@pytest.mark.parametrize(
    ("ages_s", "message"),
    [
        ([0] * 6, "stands still"),
        ([300] * 6, "stands still"),
        ([40, 80, 120, 40, 41, 39], "runs back"),
        ([None] * 6, "no tool_age_s"),
    ],
)
def test_a_wrong_age_is_never_continue(ages_s, message):
    *_, before, last = answers(day_one(life_s=5000), aged(ages_s))
    assert before["action"] == last["action"] == "inspect"
    assert message in last["reasons"][0]["message"]


@pytest.mark.parametrize("odd_s", [0, 20, 160])
def test_one_age_that_is_too_low_leaves_no_trace(odd_s):
    model, ages_s = day_one(life_s=1000), list(range(40, 1001, 40))
    given = answers(model, aged([*ages_s[:4], odd_s, *ages_s[5:]]))
    assert given[4]["action"] == "inspect"
    assert given[5:] == answers(model, aged(ages_s))[5:]


def test_a_timer_that_restarts_loses_nothing_and_is_doubted_until_somebody_looks():
    events = in_order([*aged([*range(40, 401, 40), *range(40, 601, 40)]), Judgement(15, "good")])
    given = answers(day_one(life_s=1000), events)
    assert actions(given)[9:18] == ["continue"] + ["inspect"] * 5 + ["continue"] * 3
    assert (given[-1]["tool_age_s"], given[-1]["action"]) == (1000, "change_now")


@pytest.mark.parametrize("seed", range(20))
def test_whatever_ages_are_stated_the_edge_never_gets_younger(seed):
    random = np.random.default_rng(seed)
    stated_s = (40 * np.arange(1, 31) * random.choice([0, 0.1, 1, 1, 1, 3], 30)).tolist()
    ages_s = [each["tool_age_s"] or 0 for each in answers(day_one(life_s=1000), aged(stated_s))]
    assert ages_s == sorted(ages_s)
    assert all(age_s >= round(each, 3) for age_s, each in zip(ages_s, stated_s, strict=True))


def test_a_higher_age_counts_at_once():
    assert actions(answers(day_one(life_s=1000), aged([40, 80, 120, 960]))) == ["continue"] * 3 + ["change_now"]


def test_a_count_of_passes_needs_no_sound_age():
    assert set(actions(answers(day_one(life_passes=100), aged([0] * 9)))) == {"continue"}


def test_the_rise_limit_takes_a_load_that_stays_up():
    model = day_one(indicators=LOADS, rise_limit_percent=40)
    given = answers(model, loaded([1] * 40, rise_a_pass=0.02))
    above = [max(each["rise"].values()) > 40 for each in given]
    assert 2 <= actions(given).index("change_now") - above.index(True) <= 3
    assert "rise_limit" in codes(given[-1]) and given[0]["action"] == "no_advice"
    assert not any("rise_limit" in codes(each) for each in answers(model, loaded([1] * 8 + [1.45] + [1] * 8)))


@pytest.mark.parametrize("horizon_passes", [1, 4])
def test_the_rise_limit_gives_notice_and_counts_down(horizon_passes):
    model = day_one(indicators=LOADS, rise_limit_percent=40, life_passes=100, horizon_passes=horizon_passes)
    given = answers(model, loaded([1] * 40, rise_a_pass=0.02))
    due = actions(given).index("change_now")
    assert "rise_limit" in codes(given[due]) and given[due]["remaining_passes"]["high"] == 0
    assert actions(given)[due - 2 : due] == ["plan_change"] * 2
    assert [each["change_in_passes"] for each in given[due - 4 : due]] == pytest.approx([4, 3, 2, 1], abs=2)


@pytest.mark.parametrize(
    ("factors", "is_risen"),
    [
        ([2, 1, 1, 0.6, 1.7, 1.7, 0.6, 2, 1.9, 1.9, 1.9, 1.9], False),
        ([2, 1, 1, 1, 1.1, 1.2, 1.3, 1.4, 1.5, 1.5, 1.5, 1.5], True),
        ([1, 1, 1, 1, 1.1, 1.2, 1.3, 1.4, 0.8, 1.5, 1.5, 1.5], True),
    ],
    ids=["scatter", "a rise after a high first pass", "a rise with a dip"],
)
def test_a_load_that_swings_between_its_first_values_has_not_risen(factors, is_risen):
    given = answers(day_one(indicators=LOADS, rise_limit_percent=40), loaded(factors, rise_a_pass=0))
    assert any("rise_limit" in codes(each) for each in given) == is_risen


def test_records_that_come_round_again_are_frozen():
    sound = loaded([1] * 5)
    stuck = [changed(sound[2 + number % 3], number=number) for number in range(6, 12)]
    model = day_one(indicators=(*LOADS, "y"), rise_limit_percent=40, life_passes=100)
    events = [
        changed(each, indicators={"y": each.pass_.indicators["x"] / 3, **each.pass_.indicators})
        for each in sound + stuck
    ]
    assert ["signal_frozen" in codes(each) for each in answers(model, events)] == [False] * 5 + [True] * 6


def test_a_rise_limit_that_cannot_be_watched_is_no_continue():
    events = loaded([1] * 4)
    model = day_one(indicators=LOADS, rise_limit_percent=40, life_passes=100)
    assert actions(answers(model, [*events[:3], changed(events[3], indicators={})]))[-2:] == ["continue", "inspect"]


@pytest.mark.parametrize("keys", [{}, {"life_passes": 200}])
def test_an_edges_own_readings_count_before_any_model(keys):
    events = in_order([*counted(59), Measurement(20, 150), Measurement(40, 295)])
    given = {each["pass"]: each for each in answers(day_one(severe_above_um=300, **keys), events)}
    assert given[25]["action"] == ("continue" if keys else "no_advice")
    assert {given[number]["action"] for number in range(40, 60)} == {"change_now"}
    assert (given[59]["basis"], given[59]["change_in_passes"]) == ("wear", 0)


def test_run_in_does_not_cut_a_fixed_life_short_but_asks_for_another_reading():
    model = day_one(severe_above_um=300, life_passes=200)
    assert set(actions(answers(model, in_order([*counted(100), Measurement(2, 60)])))) == {"continue"}
    given = answers(model, in_order([*counted(60), Measurement(10, 60), Measurement(20, 120)]))
    assert given[-1]["action"] == "inspect" and "reading_due" in codes(given[-1])


@pytest.mark.parametrize(("wear_um", "due_at"), [(149, 52), (100, 148), (75, None)])
def test_one_early_reading_beyond_a_usual_run_in_asks_for_another(wear_um, due_at):
    given = answers(day_one(severe_above_um=300, life_passes=200), in_order([*counted(170), Measurement(20, wear_um)]))
    assert next((each["pass"] for each in given if "reading_due" in codes(each)), None) == due_at


@pytest.mark.parametrize("judged", ["worn", "broken"])
@pytest.mark.parametrize(
    "early",
    [Judgement(5, "good", posted_after=3), Measurement(5, 40, posted_after=3), Judgement(4, "good", 3, overtaken=True)],
    ids=["judged ahead", "read ahead", "its pass was voided"],
)
def test_a_look_that_named_a_later_pass_takes_back_no_bad_judgement_posted_since(judged, early):
    model = day_one(severe_above_um=300, life_passes=18)
    looks = [Judgement(3, judged), early] if early.overtaken else [early, Judgement(3, judged)]
    events = [*counted(3), *looks, *counted(6, 4)]
    assert all(f"judged_{judged}" in codes(each) for each in answers(model, events)[4:])
    assert answers(model, [*events, Judgement(6, "good")])[-1]["action"] != "change_now"


@pytest.mark.parametrize("keys", [{}, {"life_passes": 200}, {"life_passes": 200, "shadow": True}])
@pytest.mark.parametrize("look", [Judgement(3, "worn"), Judgement(3, "broken"), Measurement(3, 301)])
def test_a_bad_look_always_counts_and_holds(keys, look):
    given = answers(day_one(severe_above_um=300, **keys), in_order([*counted(9), look]))
    assert actions(given)[3:] == ["change_now"] * 7


def test_good_takes_back_a_judgement_but_neither_a_reading_nor_the_fixed_life():
    def last_action(passes, *looks):
        model = day_one(severe_above_um=300, life_passes=50)
        return answers(model, in_order([*counted(passes), *looks, Judgement(passes, "good")]))[-1]["action"]

    assert last_action(9, Judgement(5, "worn")) == "continue"
    assert last_action(9, Measurement(5, 320)) == last_action(50) == "change_now"


def test_a_low_reading_after_a_high_one_calms_nothing_until_it_is_borne_out():
    model, low = day_one(severe_above_um=300, life_passes=200), Measurement(21, 31)
    events = [*counted(22), Measurement(20, 310)]

    def last(*more):
        return answers(model, in_order([*events, *more]))[-1]

    assert last(low)["action"] == "change_now" and "reading_doubted" in codes(last(low))
    assert last(replace(low, confirmed=True))["action"] == last(low, Measurement(22, 33))["action"] == "continue"


def test_a_reading_that_brings_an_edge_back_within_the_limit_is_doubted():
    events = in_order([*counted(22), Measurement(20, 320), Measurement(22, 230)])
    last = answers(day_one(severe_above_um=300, life_passes=200), events)[-1]
    assert last["action"] == "change_now" and "reading_doubted" in codes(last)


@pytest.mark.parametrize(("start_um", "life_passes"), [(60, 100), (225, 25), (290, 3)])
def test_high_starting_wear_shortens_a_fixed_life(start_um, life_passes):
    _, *given = answers(day_one(severe_above_um=300, life_passes=100), [Measurement(0, start_um), *counted(100)])
    assert actions(given).index("change_now") + 1 == life_passes
    assert given[0]["remaining_passes"]["estimate"] == life_passes - 1


@pytest.mark.parametrize("look", [Judgement(3, "worn"), Measurement(3, 301)])
def test_an_edge_that_was_seen_used_up_has_no_passes_left(look):
    last = answers(day_one(severe_above_um=300, life_s=900), [*aged([10, 20, 30]), look])[-1]
    assert set(last["remaining_passes"].values()) == set(last["remaining_s"].values()) == {0}


def test_a_gap_holds_until_somebody_looks():
    given = answers(day_one(life_passes=100), in_order([*counted(8), Gap(3, 600), Judgement(6, "good")]))
    assert actions(given) == ["continue"] * 3 + ["inspect"] * 4 + ["continue"] * 3
    assert "600 s after pass 3" in given[5]["reasons"][0]["message"]
