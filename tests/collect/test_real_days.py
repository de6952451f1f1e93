"""Real recordings from an address to the advice. `benchmarks/real_machines.py` takes the whole month."""

import shutil

import pytest

from benchmarks import real_machines
from tests.collect.shop import plant_with
from tests.service.calls import codes
from toolwear import Client

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    with plant_with(tmp_path_factory.mktemp("plant")).serve() as server, Client(server.url) as client:
        yield server, client


def test_a_table_that_comes_afterwards_gives_tool_1_the_sum_of_its_shares(public_machines, plant, tmp_path):
    for day in sorted((public_machines / "lathe-month").iterdir())[5:8]:
        shutil.copy(day, tmp_path)
    found, expected = real_machines.life_used_of_tool_1(*plant, tmp_path)
    assert found == pytest.approx(expected, rel=0.005)
    assert expected > 0.1


def test_the_mills_dropouts_ask_for_few_inspections_and_leave_no_age_too_low(public_machines, plant):
    answers, seconds = real_machines.mill_answers(*plant, public_machines / "mill-days", "mill", settled=True)
    for_gaps = [each for each in answers if "passes_missing" in codes(each)]
    assert len(answers) > 300
    assert len(for_gaps) < 0.05 * len(answers)
    # What a tool ran on its last way to the changer joins its next pass.
    assert max(logged_s - counted_s for counted_s, logged_s in seconds.values()) < 10
