"""Trials of a longer life through a real server, with simulated edges."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.service.calls import codes
from toolwear import Client

_names = itertools.count(1)


@pytest.fixture
def process(client):
    client.set_rules(name := f"tried-{next(_names)}", {"life_passes": 20})
    return name


def cut_to_a_stop(client, process, tool, **more):
    while (answer := client.send_pass(process, tool, **more))["action"] not in ("inspect", "change_now"):
        pass
    return answer


def run_edge(client, process, tool, life, **more):
    """As an operator who answers each inspection. Returns the passes after which it was asked for."""
    asked = []
    while (answer := cut_to_a_stop(client, process, tool, **more))["action"] == "inspect":
        assert codes(answer) == ["trial_check"]
        asked.append(answer["pass"])
        judged = "good" if answer["pass"] <= life else "worn"
        if client.judge(process, tool, judged, edge=answer["edge"])["action"] == "change_now":
            break
    client.change_tool(process, tool, "scheduled")
    return asked


def test_a_trial_gains_life_within_ten_edges_and_sixty_taps(client, process):
    assert client.start_trial(process, by="Ana")["trial"]["running"]
    asked = []
    for life in 40 * np.random.default_rng(0).lognormal(0, 0.15, 9):
        assert client.process(process)["proposal"] is None
        asked.append(run_edge(client, process, "T1", life))
    assert [20, 23, 26, 29, 32, 35] in asked
    assert sum(map(len, asked)) <= 60

    described = client.process(process)
    assert (described["trial"]["running"], described["trial"]["edges_done"]) == (False, 9)
    assert described["proposal"] == described["proposed_life"] == {"life_passes": 29}
    assert run_edge(client, process, "T1", 40) == []
    assert client.change_rules(process, described["proposal"])["proposal"] is None
    assert cut_to_a_stop(client, process, "T1")["pass"] == 29


def test_an_edge_whose_inspection_is_not_answered_gets_no_further(client, process):
    client.start_trial(process)
    assert cut_to_a_stop(client, process, "T1")["pass"] == 20
    for _ in range(2):
        answer = client.send_pass(process, "T1")
        assert (answer["action"], codes(answer)) == ("change_now", ["trial_unanswered"])
    assert client.judge(process, "T1", "good")["action"] != "change_now"
    assert cut_to_a_stop(client, process, "T1")["pass"] == 26


def test_an_edge_is_changed_at_the_cap_however_sound(client, process):
    client.start_trial(process)
    for _ in range(6):
        cut_to_a_stop(client, process, "T1")
        answer = client.judge(process, "T1", "good")
    assert (answer["pass"], answer["action"], codes(answer)) == (35, "change_now", ["trial_done"])
    assert client.judge(process, "T1", "good")["action"] == "change_now"


def test_only_nine_edges_join_however_many_come_at_once(server, client):
    client.set_rules("crowd", {"life_passes": 2})
    client.start_trial("crowd")

    def stop(tool):
        with Client(server.url) as own:
            return cut_to_a_stop(own, "crowd", f"T{tool}")["action"]

    with ThreadPoolExecutor(6) as threads:
        assert sorted(threads.map(stop, range(12))) == ["change_now"] * 3 + ["inspect"] * 9


def test_ending_a_trial_calls_its_edges_in_and_starting_one_calms_no_advice(server, client, process):
    cut_to_a_stop(client, process, "due")
    statuses = [server.http.post("/v1/trials", json={"process": process}).status_code for _ in range(2)]
    assert statuses == [201, 200]
    assert client.send_pass(process, "due")["action"] == "change_now"
    cut_to_a_stop(client, process, "T1")
    client.judge(process, "T1", "good")
    assert client.end_trial(process)["trial"]["running"] is False
    assert {row["action"] for row in client.tools(process)} == {"change_now"}
    assert cut_to_a_stop(client, process, "T2")["action"] == "change_now"


def test_lives_in_seconds_and_by_operation_are_tried_and_proposed(client):
    operations = {"O1": {"life_s": 100}, "O2": {"life_passes": 50}}
    client.set_rules("by-operation", {"operations": operations})
    client.start_trial("by-operation")
    for _ in range(9):
        assert run_edge(client, "by-operation", "T1", 99, cut_s=20, operation="O1") == [5, 6, 7, 8]
    assert client.process("by-operation")["proposal"] == {"operations": operations | {"O1": {"life_s": 145}}}


def test_edges_that_break_shorten_the_life_a_step_and_used_ones_do_not_count(client, process):
    def break_after(passes, tool):
        for _ in range(passes):
            client.send_pass(process, tool)
        client.change_tool(process, tool, "broken")

    for tool in ("A", "B", "example/T1", "example/T2"):
        if len(tool) == 1:
            client.set_count(process, tool, passes=10)
        break_after(3, tool)
    assert client.process(process)["proposal"] is None
    for tool in "CD":
        break_after(12, tool)
    described = client.process(process)
    assert (described["proposal"], "trial" in described["needs"][0]) == ({"life_passes": 18}, True)
    assert client.change_rules(process, described["proposal"])["proposal"] is None


@pytest.mark.parametrize(("name", "status"), [("day-one", 422), ("unknown", 404)])
def test_a_trial_needs_a_process_with_a_fixed_life(server, name, status):
    assert server.http.post("/v1/trials", json={"process": name}).status_code == status
