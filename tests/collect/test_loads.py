"""A visit's loads while the machine feeds. The readings are made up."""

import msgspec
import pytest

from toolwear.collect.loads import Feeding, Spread, as_load, indicators_of
from toolwear.collect.values import SECOND_US

START, RAPID, CUT, DWELL = (119, 0), (3, 600), (24, 6), (2, 0)
"""The spindle's load, and the feed rate."""


def reduced(roles, readings, step_s=1.1):
    """Two readings of the spindle's start come first. The state is stored and read back at each step."""
    feeding, cut_time = Feeding(), 500
    for at, (load, feed) in enumerate([START, START, *readings]):
        cut_time += step_s * (0 < feed < 100)
        words = {"speed": 0, "speed2": min(1250 * (at + 1), 2500), "feed": feed, "cut_timer": int(cut_time)}
        feeding.hold({"S": load, "Z": None}, {role: str(words[role]) for role in roles}, round(step_s * SECOND_US))
        feeding = msgspec.msgpack.decode(msgspec.msgpack.encode(feeding), type=Feeding)
    return feeding.reduced()


@pytest.mark.parametrize("step_s", [0.25, 1.1, 4])
@pytest.mark.parametrize("roles", [["cut_timer"], ["feed"], ["cut_timer", "feed", "speed", "speed2"]])
def test_rapids_and_dwells_do_not_count_though_they_take_longer_than_the_cut(roles, step_s):
    assert reduced(roles, [RAPID] * 30 + [CUT] * 12 + [DWELL] * 30, step_s) == {"S": 24}


def test_a_visit_with_one_feed_rate_is_no_rapid():
    assert reduced(["feed"], [CUT] * 3) == {"S": 24}


@pytest.mark.parametrize(("text", "load"), [("43,5", 43.5), ("43.5 %", 43.5), ("#DIV/0!", None), ("1,2,3", None)])
def test_a_load_is_read_as_controls_write_it(text, load):
    assert as_load(text) == load


def test_a_spindle_that_changes_its_speed_does_not_count():
    assert reduced(["speed", "speed2"], [CUT] * 2, step_s=1) == {"S": 24}
    assert reduced(["speed", "speed2"], [CUT] * 2, step_s=4) == {"S": 24}
    assert reduced([], [CUT] * 2, step_s=1) == {"S": 119}


def test_with_nothing_but_the_load_short_peaks_do_not_count():
    assert reduced([], [RAPID] * 3 + [CUT] * 12) == {"S": 24}


def test_a_visit_that_hardly_feeds_has_no_loads():
    assert reduced(["cut_timer"], [RAPID] * 9 + [CUT]) == {}


def test_a_controls_load_loses_its_sign_and_a_force_keeps_it():
    assert reduced(["cut_timer"], [(-24, 6)] * 5) == {"S": 24}
    spread = Spread()
    for value in (-3, -70, 20):
        spread.hold(value, SECOND_US)
    found = indicators_of({"spindle": spread, "Fx": spread}, {"spindle": "driveLoad", "Fx": "Fx"})
    assert (found["spindle_max"], found["spindle_mean"], found["Fx_max"]) == (70, 31, 20)
