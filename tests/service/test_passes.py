import json
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.service import rig
from tests.service.calls import change, codes, cut, essence, folded, hole, kind_of, measure, milled, post
from toolwear.events import Measurement
from toolwear.store import tables
from toolwear.store.measured import archived_signals, served_edges


def as_form(body):
    fields = {name: value for name, value in body.items() if name != "signals"}
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in fields.items()}


def test_each_answer_is_what_the_library_gives(server, client, tool, drilling_bundle):
    answers = [post(server, hole(tool, number)) for number in range(1, 23)]
    assert [essence(each) for each in answers] == [folded(drilling_bundle, range(1, n + 1)) for n in range(1, 23)]
    assert (answers[0]["action"], answers[-1]["action"]) == ("continue", "change_now")
    assert client.passes("drilling", tool) == answers
    assert client.tools("drilling", tool=tool) == answers[-1:]


def test_a_repeat_gets_the_stored_answer_whatever_its_encoding(server, tool):
    body = cut(tool, 1)
    first = post(server, body)
    csv = "bending_y,bending_x\n" + "\n".join(f"{y!r},{x!r}" for x, y in milled()[0].signals.T.tolist())
    for file in (("pass.npy", rig.npy(milled()[0].signals)), ("pass.csv", csv)):
        again = server.http.post("/v1/passes", data=as_form(body), files={"file": file})
        assert (again.status_code, again.json()) == (200, first)
    assert post(server, dict(reversed(body.items())), 200) == first


def test_other_content_for_a_stored_pass_is_a_conflict(server, client, tool):
    first = post(server, hole(tool, 1))
    reply = server.http.post("/v1/passes", json=hole(tool, 1, seed=1))
    assert (reply.status_code, kind_of(reply), reply.json()["field"]) == (409, "conflict", "pass")
    assert client.passes("drilling", tool) == [first]


def test_of_concurrent_duplicates_one_is_stored(server, client, tool):
    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(lambda _: server.http.post("/v1/passes", json=cut(tool, 1)), range(8)))
    assert sorted(reply.status_code for reply in replies) == [200] * 7 + [201]
    assert {reply.text for reply in replies} == {replies[0].text}
    assert len(client.passes("demo-milling", tool)) == 1


@pytest.mark.parametrize("seed", range(4))
def test_any_order_of_passes_and_readings_gives_what_the_library_does(server, client, tool, drilling_bundle, seed):
    """Each reading comes after the passes up to its own, and the other passes come in any order."""
    draw, first = random.Random(seed), 55 * (seed % 2)  # Every other edge is long enough for checkpoints.
    waiting, numbers, readings = draw.sample(range(first + 1, first + 36), 20), [], {}
    while waiting:
        numbers.append(number := waiting.pop())
        earlier = [n for n in numbers if n <= number], [readings[n] for n in readings if n < number]
        assert essence(post(server, hole(tool, number))) == folded(drilling_bundle, *earlier)
        if complete := [n for n in numbers if n < min(waiting, default=1000)]:
            number, wear_um = draw.choice(complete), draw.choice([0, 80.0, 150.0, 220.0]) * draw.uniform(1, 1.1)
            readings = {
                n: each for n, each in (readings | {number: Measurement(number, wear_um)}).items() if each.wear_um
            }
            measure(server, tool, wear_um or None, **{"pass": number})
        assert essence(client.tools("drilling", tool=tool)[0]) == folded(drilling_bundle, numbers, readings.values())


def test_a_late_event_on_a_long_edge_folds_only_from_near_it(server, tool, drilling_bundle):
    numbers = list(range(2, 200, 2))
    for number in numbers:
        post(server, hole(tool, number))
    readings = [Measurement(number, 900) for number in (70, 196)]

    # A fold that reached back to the edge's beginning would fail on this pass.
    with server.plant.store() as store, store.database.writing() as connection:
        payload = connection.execute(tables.events.select().filter_by(tool=tool, number=2)).one().payload
        first = tables.events.update().filter_by(tool=tool, number=2)
        connection.execute(first.values(payload=b"damaged"))
    for reading in readings:
        now = measure(server, tool, reading.wear_um, **{"pass": reading.number})
    assert essence(now) == folded(drilling_bundle, numbers, readings)
    earlier = [number for number in numbers if number < 131]
    assert essence(post(server, hole(tool, 131))) == folded(drilling_bundle, [*earlier, 131], readings[:1])
    with server.plant.store() as store, store.database.writing() as connection:
        connection.execute(first.values(payload=payload))


def test_passes_in_any_order_leave_the_same_state(server, client, tool, drilling_bundle):
    for number in random.Random(0).sample(range(1, 21), 20):
        post(server, hole(tool, number))
    assert essence(client.tools("drilling", tool=tool)[0]) == folded(drilling_bundle, range(1, 21))


@pytest.mark.parametrize("name", ["T12/3", "007", "Fräser 6", "../..", "a'b\"; --", "50%+&?#", "刀具😀", "x" * 200])
def test_a_tool_name_is_any_text(server, client, name):
    assert post(server, cut(name, 1))["tool"] == name
    assert client.measure("demo-milling", name, 40)["tool"] == name
    assert [each["tool"] for each in client.passes("demo-milling", name)] == [name]
    assert client.change_tool("demo-milling", name, "other")["changed"]


def test_a_tool_change_ends_the_edge_once(server, client, tool):
    unseen = change(server, tool)
    assert (unseen["changed"], unseen["edge"], unseen["reason"], unseen["current_edge"]) == (False, None, None, 1)
    assert f"No pass of a tool named {tool} was ever seen" in unseen["detail"]
    post(server, hole(tool, 1))
    assert [change(server, tool)["changed"] for _ in range(2)] == [True, False]
    assert client.tools("drilling", tool=tool) == []
    assert post(server, hole(tool, 1, seed=1))["edge"] == 2
    late = change(server, tool, edge=1, reason="broken")
    assert (late["changed"], late["reason"], late["current_edge"]) == (False, "worn", 2)
    assert [each["edge"] for each in client.tools("drilling", tool=tool)] == [2]


def test_a_retry_after_a_tool_change_is_a_repeat(server, tool):
    holes, cuts = [post(server, hole(tool, n)) for n in (1, 2, 3)], [post(server, cut(tool, n)) for n in (1, 2)]
    change(server, tool), change(server, tool, "demo-milling")
    assert post(server, hole(tool, 3), 200) == holes[2]
    assert [post(server, cut(tool, n), 200) for n in (1, 2)] == cuts
    assert post(server, hole(tool, 1, seed=1))["edge"] == post(server, cut(tool, 1, index=8))["edge"] == 2
    assert post(server, hole(tool, 1), 200) == holes[0]


@pytest.mark.parametrize("numbers", [(1, 2, 3), (10, 20, 30)])
def test_the_next_edge_may_have_equal_indicators(server, tool, numbers):
    for edge in (1, 2, 3):
        assert [post(server, hole(tool, number))["edge"] for number in numbers] == [edge] * 3
        change(server, tool)


def test_after_a_change_only_the_latest_pass_is_known_again_by_its_indicators(server, tool):
    """Any other whose number is free on the new edge makes that edge older."""
    given = [post(server, hole(tool, number)) for number in (12, 13, 14)]
    change(server, tool)
    assert post(server, hole(tool, 14), 200) == given[-1]
    assert post(server, hole(tool, 12))["edge"] == 2


def test_a_time_tells_a_retry_from_the_next_edge(server, tool):
    first = post(server, hole(tool, 1, ended_at="2027-01-01T06:00:00Z"))
    change(server, tool)
    assert post(server, hole(tool, 1, ended_at="2027-01-01T06:00:00Z"), 200) == first
    assert post(server, hole(tool, 1, ended_at="2027-01-01T06:05:00Z"))["edge"] == 2


def test_a_dead_sensor_does_not_make_the_next_edge_a_repeat(server, tool):
    dead = cut(tool, 1, signals={"bending_x": [0] * 500, "bending_y": [None] * 500})
    post(server, dead)
    change(server, tool, "demo-milling")
    assert post(server, dead)["edge"] == 2


def test_a_pass_may_name_its_edge(server, client, tool):
    post(server, hole(tool, 1, edge=17))
    post(server, hole(tool, 1, edge=19))
    post(server, hole(tool, 2, edge=17))
    post(server, hole(tool, 1, edge=18))
    assert post(server, hole(tool, 2))["edge"] == 19
    assert [(each["edge"], each["pass"]) for each in client.tools("drilling", tool=tool)] == [(19, 2)]
    assert len(client.passes("drilling", tool)) == 5


def test_a_measurement_corrects_the_edge_and_no_answer_that_was_given(server, client, tool):
    given = [post(server, hole(tool, number)) for number in (1, 2, 3)]
    corrected = measure(server, tool, [120, 180, 150])
    assert corrected["wear_um"]["estimate"] > given[-1]["wear_um"]["estimate"] + 20
    assert corrected == measure(server, tool, 180, **{"pass": 3}) == client.tools("drilling", tool=tool)[0]
    assert client.passes("drilling", tool) == given
    assert measure(server, tool, None) == given[-1]


def test_a_measurement_needs_its_edge_once_two_have_passes(server, client, tool):
    post(server, hole(tool, 1))
    change(server, tool)
    assert measure(server, tool, 50)["edge"] == 1
    assert measure(server, tool, 10, 409, **{"pass": 0})["edges"] == [1, 2]
    measure(server, tool, 10, edge=2, **{"pass": 0})
    running = post(server, hole(tool, 1, seed=1))
    assert measure(server, tool, 50, 409)["edges"] == [1, 2]
    assert measure(server, tool, 310, edge=1)["action"] == "change_now"
    assert measure(server, tool, 50, 404, edge=9)["field"] == "edge"
    assert client.tools("drilling", tool=tool) == [running]


def test_a_measurement_before_any_pass_names_its_pass(server, client, tool):
    assert measure(server, tool, 50, 422)["field"] == "pass"
    assert measure(server, tool, 50, **{"pass": 2})["action"] == "no_advice"
    assert client.tools("drilling", tool=tool) == []


def test_signals_are_archived_as_they_came(server, client, tool):
    post(server, cut(tool, 1))
    file = rig.npy(milled()[1].signals)
    server.http.post("/v1/passes", data=as_form(cut(tool, 2)), files={"file": ("../../x y.NPY", file)})
    client.measure("demo-milling", tool, 60)
    with server.plant.store() as store:
        process = rig.registry.serving_model(store, "demo-milling").process
        (edge,) = [each for each in served_edges(store, "demo-milling", process) if each.tool == tool]
        assert edge.wear_um == {2: 60}
        assert store.archive.get(edge.passes[1].signals) == file
        for served, made in zip(edge.passes, milled(), strict=False):
            np.testing.assert_array_equal(archived_signals(store, served, process), made.signals)
        assert [each.sample_rate_hz for each in edge.passes] == [process.sample_rate_hz] * 2


def test_lists_are_paged_and_filtered(server, tool):
    for name in "abc":
        for number in (3, 1, 2):
            post(server, hole(f"{tool}{name}", number, machine=tool))
    measure(server, f"{tool}b", 350)

    def walked(path, **query):
        page = server.http.get(path, params=query | {"limit": 2}).json()
        rest = walked(path, **query | {"cursor": page["next"]}) if page["next"] else []
        return [(item["tool"], item["pass"]) for item in page["items"]] + rest

    assert walked("/v1/passes", process="drilling", tool=f"{tool}a") == [(f"{tool}a", n) for n in (1, 2, 3)]
    assert walked("/v1/tools", machine=tool) == [(f"{tool}{name}", 3) for name in "abc"]
    assert walked("/v1/tools", process="drilling", machine=tool, action="change_now") == [(f"{tool}b", 3)]
    assert kind_of(server.http.get("/v1/passes", params={"cursor": "WzFd"})) == "invalid"
    first = server.http.get("/v1/processes", params={"limit": 2}).json()
    rest = server.http.get("/v1/processes", params={"cursor": first["next"]}).json()
    listed = [item["process"] for item in first["items"] + rest["items"]]
    assert listed == [
        "day-one",
        "demo-milling",
        "drilling",
        "turning",
    ]


def test_a_process_without_a_model_is_served(server, client, tool):
    answer = post(server, hole(tool, 1, process="day-one"))
    assert (answer["action"], answer["wear_um"]) == ("no_advice", None)
    assert codes(answer) == ["no_model", "simulated"]
    listed = client.processes()[0]
    assert (listed["trained"], listed["needs"][0], listed["settings"]) == (False, "Measure.", ["material"])


def test_explain_adds_the_members(server, client, tool):
    members = client.send_pass(
        "drilling", tool, 1, explain=True, **{key: hole(tool, 1)[key] for key in ("settings", "indicators")}
    )
    assert sum(member["weight"] for member in members["explain"]["members"]) == pytest.approx(1, abs=0.01)
    assert "explain" not in client.tools("drilling", tool=tool)[0]
