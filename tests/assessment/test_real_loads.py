"""The taught limits on a month of a real lathe, from its adapter's log to the answers. No tool failed in it."""

import pytest

from benchmarks.alarms import by_tool, figures, found_in, monitors
from tests.assessment.edges import actions, day_one
from tests.model.playing import answers
from toolwear.events import Observation

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tools(public_machines):
    return by_tool(found_in(public_machines / "lathe-month"))


def test_a_sound_month_is_quiet_and_most_doubled_and_zeroed_loads_are_caught(tools):
    counts = figures(monitors(())["**toolwear**"], tools)
    assert counts["passes"] > 1400 and counts["begun"] <= counts["passes"] / 100 and not counts["stops"]
    assert min(counts["doubled"], counts["zeroed"]) >= 0.75 * counts["trials"] > 400


def test_listed_indicators_and_a_rise_limit_add_no_alarm(tools):
    listing = day_one(life_passes=10**6, rise_limit_percent=30, indicators=tuple(tools[0][0].indicators))
    for passes in tools:
        events = [*map(Observation, passes)]
        assert actions(answers(listing, events)) == actions(answers(day_one(life_passes=10**6), events))
