"""The limits that a tool's first passes teach for a control's loads. The passes are made up."""

from itertools import accumulate

import pytest

from tests.assessment.edges import actions, day_one
from tests.model.playing import answers, changed, codes
from toolwear.assessment import load_limits
from toolwear.assessment.answer import answer
from toolwear.assessment.graph import advance, local_graph
from toolwear.assessment.load_limits import Limits, after_pass, for_next_edge
from toolwear.assessment.state import dump_state, load_state
from toolwear.events import Judgement, Measurement, Observation, in_order
from toolwear.passes import Pass

COUNTED = day_one(life_passes=1000)


def cuts(percents, cuts_s=(30,), operations=("O1",)):
    """A spindle's load beside two idle axes. Lengths and operations take turns."""
    return [
        Observation(
            Pass(
                "T",
                at + 1,
                cut_s=cuts_s[at % len(cuts_s)],
                operation=operations[at % len(operations)],
                loads={} if percent is None else {"Sload": percent, "Xload": 45, "Cload": 0},
            )
        )
        for at, percent in enumerate(percents)
    ]


def alarmed(events, model=COUNTED):
    return [each["pass"] for each in answers(model, in_order(events)) if each["action"] != "continue"]


def limits_after(events, limits=None):
    return [*accumulate((each.pass_ for each in events), after_pass, initial=limits or Limits())][-1]


def test_the_first_passes_teach_the_limits_that_the_answer_shows():
    given = answers(COUNTED, cuts([20, 21, 19, 22]))
    assert given[2]["loads"]["Sload"] == {"percent": 19, "low": None, "high": None}
    assert given[3]["loads"]["Sload"] == {"percent": 22, "low": 12, "high": 28}
    assert answers(COUNTED, cuts([None]))[0]["loads"] == {}


@pytest.mark.parametrize(("percent", "word"), [(12, "Overload"), (0, "Underload")])
def test_one_load_among_idle_axes_raises_an_alarm_that_holds_until_it_is_back(percent, word):
    events = cuts([6, 7, 6, 6, 5, 6] + [percent] * 30 + [6] * 3)
    assert alarmed(events) == [*range(8, 37)]
    (reason,) = answers(COUNTED, events)[35]["reasons"]
    assert reason["code"] == "step" and f"{word} since pass 8: Sload is {percent}%" in reason["message"]


def test_one_pass_just_outside_is_no_alarm_but_one_far_outside_is():
    assert alarmed(cuts([20] * 25 + [30, 20, 40, 20])) == [28]


def test_whole_percents_are_not_exact():
    assert not alarmed(cuts([1] * 25 + [4, 4, 0, 0])) and not alarmed(cuts([6] * 25 + [7, 8, 9, 9]))


@pytest.mark.parametrize("apart", [{"cuts_s": (30, 90)}, {"operations": ("1048", "1049")}])
def test_each_operation_and_place_in_the_cycle_has_its_own_limits(apart):
    assert not alarmed(cuts([10, 40] * 10, **apart))
    assert alarmed(cuts([10, 40] * 10 + [17, 40] * 2, **apart)) == [23]


def test_a_first_pass_through_air_only_widens_the_limits_for_a_while():
    assert alarmed(cuts([0] + [20] * 19 + [40])) == [21]


def test_a_load_outside_the_limits_widens_them_only_once_it_has_proved_to_be_scatter():
    assert alarmed(cuts([5, 5, 5, 10, 10])) == [5]
    assert not alarmed(cuts([5, 5, 5, 10, 5, 8.5, 8.5]))


def test_a_pass_without_loads_neither_raises_nor_lifts_an_alarm():
    assert alarmed(cuts([20] * 4 + [None, 50, None, 20])) == [6, 7]


def test_a_slow_rise_does_not_drag_the_limits_along():
    assert alarmed(cuts([20] * 20 + [20 + step / 10 for step in range(100)]))[0] == 103


def test_good_teaches_the_limits_anew():
    events = cuts([20] * 10 + [40] * 10 + [80] * 2)
    assert alarmed([*events, Judgement(12, "good")]) == [11, 12, 21, 22]


def test_a_reading_acknowledges_an_overload_but_not_the_underload_that_follows_it():
    events = [*cuts([20] * 5 + [40] * 3 + [2]), Measurement(7, 50)]
    assert alarmed(events, day_one(life_passes=1000, severe_above_um=300)) == [6, 7, 9]


def test_the_next_edge_is_watched_from_its_first_pass_and_inherits_no_alarm():
    kept = for_next_edge(limits_after(cuts([20] * 10 + [50])))
    assert kept.breach is None and limits_after(cuts([20]), kept).breach is None
    assert limits_after(cuts([50]), kept).breach.since == 1


def test_the_state_is_bounded_and_can_be_stored():
    events = cuts([20] * 300, operations=[str(number) for number in range(100)])
    events = [changed(each, operation="O1", loads={f"load {each.number}": 1}) for each in events[:100]] + events[100:]
    assert len(limits_after(events[:100]).places[0].bands) == load_limits.MOST_LOADS
    state = advance(local_graph(COUNTED), COUNTED, None, events)
    assert len(state.watch.limits.places) == load_limits.MOST_PLACES
    assert answer(COUNTED, load_state(dump_state(state))) == answer(COUNTED, state)


def test_a_rise_limit_needs_no_list_and_takes_a_lasting_rise_in_one_place():
    model = day_one(life_passes=1000, rise_limit_percent=30)
    assert not alarmed(cuts([3, 3, 3, 5, 5, 5, 5]), model) and not alarmed(cuts([10, 40] * 9, cuts_s=(30, 90)), model)
    assert not alarmed(cuts([20] * 3 + [27] * 6), model), "The program may still be edited."
    assert not alarmed(cuts([20] * 3 + [15, 27, 20] * 5 + [27] * 3), model), "It scatters by as much."
    given = answers(model, cuts([20] * 20 + [27] * 3))
    assert actions(given)[-2:] == ["continue", "change_now"] and codes(given[-1]) == {"rise_limit"}
    assert "Sload has stayed 35% above" in given[-1]["reasons"][0]["message"]


def test_a_rise_limit_with_no_load_to_watch_says_so():
    given = answers(day_one(life_passes=1000, rise_limit_percent=30), cuts([20, None]))
    assert [codes(each) for each in given] == [set(), {"bad_signal"}]
