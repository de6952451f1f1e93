"""Passes that the server numbers, judgements, gaps, and what is kept of a pass as it came."""

import dataclasses

import pytest

from tests.service import rig
from tests.service.calls import change, codes, counted, cut, hole, kind_of, post
from toolwear.client import ServiceError
from toolwear.process import Process
from toolwear.store.edges import Edge
from toolwear.store.measured import passes_of


def test_the_server_numbers_passes_and_adds_up_their_age(server, client, tool):
    given = [post(server, counted(tool, name, cut_s=cut_s)) for name, cut_s in zip("abc", (10, 20.5, 30), strict=True)]
    assert [(each["id"], each["pass"], each["tool_age_s"]) for each in given] == [
        ("a", 1, 10), ("b", 2, 30.5), ("c", 3, 60.5)
    ]  # fmt: skip
    assert (given[-1]["basis"], given[-1]["change_in_passes"], given[-1]["limit_um"]) == ("fixed_life", 17, None)
    change(server, tool, "turning")
    assert post(server, counted(tool, "c", cut_s=30), 200) == given[-1]
    assert post(server, counted(tool, "c", cut_s=31), 409)["field"] == "id"
    fresh = client.send_pass("turning", tool, cut_s=5)
    assert (fresh["edge"], fresh["pass"], fresh["tool_age_s"]) == (2, 1, 5)
    assert post(server, {"process": "turning", "tool": tool}, 422)["field"] == "pass"


def test_a_late_pass_puts_the_ages_after_it_right(server, client, tool):
    for number, cut_s in ((1, 10), (3, 30), (4, 5)):
        now = client.send_pass("turning", tool, number, cut_s=cut_s)
    assert now["tool_age_s"] == 10 + 2 * 30 + 5
    assert client.send_pass("turning", tool, 2, cut_s=20)["tool_age_s"] == 30
    assert client.tools("turning", tool=tool)[0]["tool_age_s"] == 65


def test_a_long_next_cut_brings_the_change_forward(plain_server, tool):
    assert post(plain_server, counted(tool, "a", cut_s=100, next_cut_s=100))["action"] == "continue"
    assert post(plain_server, counted(tool, "b", cut_s=100, next_cut_s=800))["action"] == "change_now"


def test_a_lost_pass_does_not_stop_the_count(server, client, tool):
    """Passes that are only counted are all alike, so each equals one of the edge before."""
    for number in range(1, 7):
        client.send_pass("turning", tool, number)
    change(server, tool, "turning")
    assert client.send_pass("turning", tool, 6)["edge"] == 1
    assert [client.send_pass("turning", tool, number)["edge"] for number in (1, 3, 4, 5, 6)] == [2] * 5


def test_a_change_with_an_id_is_made_once(client, tool):
    assert not client.change_tool("turning", tool, "worn", id="early")["changed"]
    client.send_pass("turning", tool)
    assert [client.change_tool("turning", tool, "worn", id=name)["changed"] for name in ("early", "a")] == [False, True]
    client.send_pass("turning", tool)
    assert not client.change_tool("turning", tool, "worn", id="a")["changed"]
    assert [each["edge"] for each in client.tools("turning", tool=tool)] == [2]


def test_a_gap_is_noted_once_and_holds_until_somebody_looks(client, tool):
    client.send_pass("turning", tool, cut_s=30)
    first = client.report_gap("turning", tool, id="outage", missed_s=600)
    assert (first["action"], codes(first)) == ("inspect", ["passes_missing"])
    assert client.report_gap("turning", tool, id="outage", missed_s=600) == first
    assert client.send_pass("turning", tool, cut_s=30)["action"] == "inspect"
    assert client.judge("turning", tool, "good")["action"] != "inspect"
    assert [entry["kind"] for entry in client.journal("turning", tool)] == ["gap_reported"]


def test_a_look_before_a_gap_does_not_clear_it(client, tool):
    client.send_pass("turning", tool, cut_s=30)
    client.judge("turning", tool, "good")
    assert client.report_gap("turning", tool)["action"] == "inspect"
    assert client.judge("turning", tool, "good")["action"] == "continue"
    client.report_gap("turning", tool)
    assert client.send_pass("turning", tool, cut_s=30)["action"] == "inspect"


def test_a_judgement_counts_until_it_is_withdrawn(client, tool):
    given = client.send_pass("turning", tool, cut_s=30)
    assert codes(client.judge("turning", tool, "worn")) == ["judged_worn"]
    assert [(each["pass"], each["judged"]) for each in client.edges(tool=tool)[0]["judgements"]] == [(1, "worn")]
    assert client.judge("turning", tool, None) == given
    (entry,) = client.journal("turning", tool)
    assert (entry["kind"], entry["detail"]["was"]["judged"]) == ("judgement_replaced", "worn")


def test_a_reading_is_refused_where_there_is_no_limit(plain_server, tool):
    body = {"process": "turning", "tool": tool, "pass": 1}
    problem = post(plain_server, body | {"wear_um": 100}, 422, "/v1/measurements")
    assert problem["field"] == "wear_um" and "severe_above_um" in problem["detail"]
    assert post(plain_server, body | {"wear_um": 100, "judged": "good"}, 422, "/v1/measurements")["field"] == "judged"


def test_a_reading_far_too_low_calms_nothing_until_it_is_confirmed(client, server, tool):
    for number in range(1, 22):
        post(server, hole(tool, number))
    for _ in range(2):  # A retry is no second reading.
        doubted = client.measure("drilling", tool, 33)
        assert doubted["action"] == "change_now" and "reading_doubted" in codes(doubted)
    assert client.edges("drilling", tool=tool)[0]["readings"][0]["doubted"]
    assert client.measure("drilling", tool, 33, confirm=True)["action"] != "change_now"


def test_a_pass_that_names_no_machine_keeps_the_last(server, client, tool):
    first = post(server, hole(tool, 1, machine=f"{tool}-mill"))
    second = post(server, hole(tool, 2))
    change(server, tool)
    third = post(server, hole(tool, 1, seed=1))
    assert first["machine"] == second["machine"] == third["machine"]
    assert client.tools(machine=f"{tool}-mill") == [third]
    assert post(server, hole(tool, 2, edge=1), 200) == second


def test_what_the_model_does_not_know_is_kept_for_one_that_does(server, tool):
    settings = cut(tool, 1)["settings"]
    post(server, cut(tool, 1, settings=settings | {"Depth_mm": "1.5", "coolant": "Dry"}, indicators={"power": 3}))
    with server.plant.store() as store, store.database.reading() as connection:
        process = rig.registry.serving_model(store, "demo-milling").process
        grown = dataclasses.replace(process, settings=(*process.settings, "depth_mm", "coolant"), indicators=("power",))
        (stored,), (regrown,) = (
            passes_of(connection, Edge("demo-milling", tool, 1), each) for each in (process, grown)
        )
    assert (stored.sample_rate_hz, stored.pass_.settings) == (process.sample_rate_hz, settings)
    pass_ = regrown.pass_
    assert (pass_.settings, pass_.indicators) == (settings | {"depth_mm": 1.5, "coolant": "dry"}, {"power": 3})
    flood = cut(tool, 2, settings=settings | {"note": "x" * 100_001})
    assert kind_of(server.http.post("/v1/passes", json=flood)) == "too-large"


def test_a_pass_with_no_samples_counts_and_leaves_no_file(plain_server, tool):
    answer = post(plain_server, cut(tool, 1, signals={"bending_x": [], "bending_y": []}))
    assert (answer["action"], answer["pass"]) == ("inspect", 1)
    with plain_server.plant.store() as store, store.database.reading() as connection:
        assert [each.signals for each in passes_of(connection, Edge("demo-milling", tool, 1), Process())] == [None]


def test_needs_tell_of_what_has_come_since_training(server, client, tool):
    server.plant.register(name := f"new-{tool}", rig.counted_bundle(name, risk=0.1))

    def needs():
        return next(each["needs"] for each in client.processes() if each["process"] == name)

    before = needs()
    for _ in range(2):
        client.send_pass(name, tool)
        client.change_tool(name, tool, "worn")
    assert "retrain" not in before[0] and "2 edges" in needs()[0] and "toolwear retrain" in needs()[0]

    with server.plant.store() as store:
        rig.registry.remove(store, name)
    with pytest.raises(ServiceError, match="removed"):
        client.send_pass(name, tool)
    assert len(client.edges(name)) == len(client.passes(name)) == 2


def test_the_reading_that_is_not_believed_is_the_one_marked(plain_server, plain_client, tool):
    client = plain_client
    plain_server.plant.register(name := f"read-{tool}", rig.counted_bundle(name, life_passes=100, severe_above_um=300))

    def doubted():
        return [each["wear_um"] for each in client.edges(name)[0]["readings"] if each["doubted"]]

    for _ in range(12):
        client.send_pass(name, tool)
    client.measure(name, tool, 100, number=21)
    reading = {"process": name, "tool": tool, "wear_um": 350}
    assert post(plain_server, reading, 200, "/v1/measurements")["action"] == "change_now"
    assert doubted() == [100]
    client.measure(name, tool, None, number=12)
    assert doubted() == []


@pytest.mark.parametrize(("made", "sensors", "empty"), [(cut, "signals", []), (hole, "indicators", None)])
def test_a_pass_whose_sensors_are_empty_is_counted_and_doubted(plain_server, tool, made, sensors, empty):
    post(plain_server, made(tool, 1))
    body = {name: value for name, value in made(tool, 2, id="blind").items() if name != "pass"}
    body[sensors] = dict.fromkeys(body[sensors], empty)
    given = post(plain_server, body)
    assert (given["pass"], given["action"], codes(given)[0]) == (2, "inspect", "signal_lost")
    assert given["tool_age_s"] == pytest.approx(body.get("tool_age_s"), abs=0.001)
    assert post(plain_server, body, 200) == given


@pytest.mark.parametrize("judged", ["worn", "broken"])
@pytest.mark.parametrize("voided", [False, True], ids=["a look ahead", "a look at a voided pass"])
def test_a_bad_judgement_with_no_pass_follows_every_earlier_look(plain_server, plain_client, tool, judged, voided):
    client, look = plain_client, {"process": "turning", "tool": tool}
    for number in range(1, 5 + voided):
        client.send_pass("turning", tool, number, cut_s=30)
    client.judge("turning", tool, "good", number=5)
    if voided:
        client.void_pass("turning", tool, 5)
    now = post(plain_server, look | {"judged": judged}, 200, "/v1/measurements")
    assert (now["action"], codes(now)[0]) == ("change_now", f"judged_{judged}")
    assert post(plain_server, look | {"judged": None}, 200, "/v1/measurements")["action"] == "continue"

    client.judge("turning", tool, "good", number=5)
    post(plain_server, look | {"judged": judged}, 200, "/v1/measurements")
    for number in (5, 6):
        assert client.send_pass("turning", tool, number, cut_s=30)["action"] == "change_now"
        assert client.tools("turning", tool=tool)[0]["action"] == "change_now"
