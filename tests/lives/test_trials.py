"""The advice for an edge on trial, beside a horizon, a model and the other bounds."""

import pytest

from tests.lives.edges import COUNTED, edge, edges, serving, trained_on
from tests.model.playing import answers, codes
from toolwear.events import Judgement, Measurement, Trial
from toolwear.models.bundle import untrained
from toolwear.models.model import Model
from toolwear.process import Process


def counting(**rules):
    return Model("simulated", Process(**rules), untrained("simulated", Process(**rules)))


def stops(model, inspection=lambda number: Judgement(number, "good")):
    """The passes after which the trial asks for an inspection, and the answer that ends the edge."""
    events, asked = [Trial(0)], []
    for observation in edge("T", 200).observations:
        events.append(observation)
        if "trial_check" in codes(given := answers(model, events)[-1]):
            asked.append(observation.number)
            events.append(inspection(observation.number))
            given = answers(model, events)[-1]
        if given["action"] == "change_now":
            return asked, given
    raise AssertionError("The edge was never changed.")


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({"life_passes": 1}, [1]),
        ({"life_passes": 3}, [3, 4, 5]),
        ({"life_passes": 20, "horizon_passes": 3}, [18, 21, 24, 27, 30, 33]),
    ],
)
def test_no_edge_passes_the_cap_whatever_the_life_and_the_horizon(rules, expected):
    asked, last = stops(counting(**rules))
    assert (asked, last["pass"], codes(last)) == (expected, expected[-1], {"trial_done"})


def test_readings_answer_the_checks_and_their_course_still_ends_the_edge():
    asked, last = stops(counting(life_passes=20, severe_above_um=300), lambda number: Measurement(number, 12 * number))
    assert (asked, last["pass"] <= 300 / 12, "readings_reach_limit" in codes(last)) == ([20, 23], True, True)


def test_a_model_that_would_change_an_edge_before_the_fixed_life_has_it_inspected_then():
    model = serving(trained_on(COUNTED, edges(12, median=16)), life_passes=20)
    change = next(each for each in answers(model, edge("T", 99).observations) if each["action"] == "change_now")
    asked, last = stops(model)
    assert (change["basis"], asked[0], last["pass"]) == ("lives", change["pass"], 35)
