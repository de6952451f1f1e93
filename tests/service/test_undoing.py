"""Mistakes, how they show, and how each is taken back. `test_any_order.py` mixes them at random."""

import pytest

from tests.assessment.edges import loaded
from tests.service import rig
from tests.service.calls import change, codes, counted, cut, essence, folded, hole, kind_of, measure, post
from toolwear.client import ServiceError


def delete(server, path, status=200, **query):
    reply = server.http.delete(path, params=query)
    assert reply.status_code == status, reply.text
    return reply.json()


def places(client, process, tool):
    return [(each["edge"], each["pass"]) for each in client.passes(process, tool)]


def test_a_voided_pass_stays_on_record_and_its_number_is_free(server, client, tool, drilling_bundle):
    given = [post(server, hole(tool, number, seed=9 * (number == 3))) for number in range(1, 6)]
    name = {"process": "drilling", "tool": tool, "edge": 1}
    for _ in range(2):
        assert essence(delete(server, "/v1/passes", **name, **{"pass": 3})) == folded(drilling_bundle, [1, 2, 4, 5])
    (entry,) = client.journal("drilling", tool)
    assert (entry["kind"], entry["pass"], entry["detail"]["answer"]) == ("pass_voided", 3, given[2])
    post(server, hole(tool, 3))
    assert essence(client.tools("drilling", tool=tool)[0]) == folded(drilling_bundle, range(1, 6))
    assert kind_of(server.http.delete("/v1/passes", params=name | {"pass": 9})) == "unknown-pass"
    assert delete(server, "/v1/passes", 422, **name)["field"] == "pass"
    assert "ever seen" in delete(server, "/v1/passes", 404, **name | {"tool": "nobody", "pass": 1})["detail"]


def test_passes_that_the_server_numbered_close_up_once(server, client, tool):
    for name, cut_s in zip("abcd", (1, 10, 100, 200), strict=True):
        post(server, counted(tool, name, cut_s=cut_s))
    for _ in range(2):
        now = delete(server, "/v1/passes", process="turning", tool=tool, edge=1, **{"pass": 2})
        assert (now["pass"], now["tool_age_s"]) == (3, 301)
    assert [each["id"] for each in client.passes("turning", tool)] == ["a", "c", "d"]
    assert client.send_pass("turning", tool, 2, cut_s=20)["tool_age_s"] == 21
    assert [each.get("id") for each in client.passes("turning", tool)] == ["a", None, "c", "d"]
    for _ in range(2):
        now = client.void_pass("turning", tool, id="c")
        assert (now["pass"], now["tool_age_s"]) == (3, 221)


def test_a_late_change_moves_the_passes_since(server, client, tool):
    sent = [cut(tool, number) for number in range(1, 7)]
    for body in sent:
        post(server, body)
    client.measure("demo-milling", tool, 70, number=5)
    assert [change(server, tool, "demo-milling", after_pass=2)["changed"] for _ in range(2)] == [True, False]
    assert places(client, "demo-milling", tool) == [(1, 1), (1, 2), (2, 1), (2, 2), (2, 3), (2, 4)]
    old, new = client.edges("demo-milling", tool=tool)
    assert (old["reason"], old["readings"], new["readings"][0]["pass"]) == ("worn", [], 3)
    assert new["tool_age_s"] == pytest.approx(sent[5]["tool_age_s"] - sent[1]["tool_age_s"])
    assert [post(server, sent[5] | edge, 200)["pass"] for edge in ({}, {"edge": 1})] == [4, 4]

    assert client.undo_change("demo-milling", tool, 1)["current_edge"] == 1
    (whole,) = client.edges("demo-milling", tool=tool)
    assert (whole["passes"], whole["tool_age_s"], whole["readings"][0]["pass"]) == (6, sent[5]["tool_age_s"], 5)


def test_a_late_change_that_cannot_be_right_is_refused(server, client, tool):
    for number in range(1, 4):
        post(server, hole(tool, number))
    body = {"process": "drilling", "tool": tool, "reason": "worn"}
    assert post(server, body | {"after_pass": 30}, 422, "/v1/tool-changes")["field"] == "after_pass"
    change(server, tool)
    assert "Undo" in post(server, body | {"after_pass": 2}, 409, "/v1/tool-changes")["detail"]


def test_a_wrong_reason_is_put_right_as_the_reply_says(server, client, tool):
    for number in (1, 2):
        post(server, hole(tool, number))
    change(server, tool, reason="scheduled")
    post(server, hole(tool, 1, seed=1))
    assert "after_pass 2" in change(server, tool, edge=1, reason="broken")["detail"]
    client.undo_change("drilling", tool, 1)
    assert change(server, tool, edge=1, reason="broken", after_pass=2)["changed"]
    assert [(each["passes"], each["reason"]) for each in client.edges(tool=tool)] == [(2, "broken"), (1, None)]


def test_a_retry_undoes_no_second_change(server, client, tool):
    for _ in range(3):
        client.send_pass("turning", tool)
        client.change_tool("turning", tool, "other")
    name = {"process": "turning", "tool": tool, "edge": 1}
    assert [delete(server, "/v1/tool-changes", **name)["changed"] for _ in range(2)] == [True, False]
    assert places(client, "turning", tool) == [(1, 1), (1, 2), (2, 1)]
    assert client.undo_change("turning", tool, 1)["changed"]
    assert places(client, "turning", tool) == [(1, 1), (1, 2), (1, 3)]


def test_the_starting_wear_of_an_edge_that_never_was_calms_nothing(server, client, tool):
    last = [post(server, hole(tool, number)) for number in range(1, 22)][-1]
    change(server, tool)
    measure(server, tool, 10, edge=2, **{"pass": 0})
    client.undo_change("drilling", tool, 1)
    assert client.tools("drilling", tool=tool) == [last]
    assert client.journal("drilling", tool)[-1]["detail"]["withdrawn"][0]["wear_um"] == 10


def test_a_change_that_was_posted_but_not_made_is_doubted_until_it_is_undone(plain_server, plain_client, tool):
    name, passes = f"loaded-{tool}", [each.pass_ for each in loaded([1] * 100)]
    plain_server.plant.register(name, rig.counted_bundle(name, life_passes=96, indicators=list(passes[0].indicators)))
    client = plain_client

    def doubted():
        (now,) = client.tools(name)
        return now["action"] == "inspect" and now["reasons"][0]["code"] == "change_doubted"

    for pass_ in passes:
        client.send_pass(name, tool, indicators=pass_.indicators)
        if pass_.number == 90:
            client.change_tool(name, tool, "scheduled")
    assert doubted()
    client.undo_change(name, tool, 1)
    assert client.tools(name)[0]["action"] == "change_now"
    client.change_tool(name, tool, "scheduled", edge=1, after_pass=90)
    assert doubted()

    # The doubt rests on the edge before, so it goes with that edge's passes.
    for number in range(90, 1, -1):
        client.void_pass(name, tool, number, edge=1)
    assert not doubted()


def test_passes_that_go_on_under_a_former_name_are_doubted(client, tool):
    for _ in range(19):
        client.send_pass("turning", tool)
    client.rename_tool("turning", tool, f"{tool}x")
    for name in "ab":
        given = client.send_pass("turning", tool, id=name)
        assert given["action"] == "inspect" and f"renamed to {tool}x" in given["reasons"][0]["message"]
    for name in "ab":
        client.void_pass("turning", tool, id=name)
    assert client.rename_tool("turning", f"{tool}x", tool)["changed"]
    given = client.send_pass("turning", tool, cut_s=30)
    assert (given["pass"], given["action"]) == (20, "change_now")


@pytest.mark.parametrize(
    ("seen", "code"), [({"wear_um": 350}, "limit_passed"), ({"judged": "broken"}, "judged_broken")]
)
def test_a_bad_look_under_a_later_number_condemns_the_replies_too(server, tool, seen, code):
    for number in range(1, 5):
        post(server, hole(tool, number))
    look = {"process": "drilling", "tool": tool, "pass": 7}
    post(server, look | seen, 200, "/v1/measurements")
    for number in (5, 6, 7):
        given = post(server, hole(tool, number))
        assert (given["action"], given["change_in_passes"], given["reasons"][0]["code"]) == ("change_now", 0, code)
    post(server, look | dict.fromkeys(seen), 200, "/v1/measurements")
    assert post(server, hole(tool, 8))["action"] == "continue"


def test_a_renamed_tool_keeps_its_history_and_its_retries(server, client, tool):
    first, better = post(server, cut(tool, 1)), f"{tool}/better"
    assert [client.rename_tool("demo-milling", tool, better)["changed"] for _ in range(2)] == [True, False]
    assert client.tools(tool=better) == client.passes("demo-milling", better) == [first | {"tool": better}]
    assert [post(server, cut(name, 1), 200)["tool"] for name in (tool, better)] == [better] * 2
    assert post(server, cut(better, 2))["edge"] == post(server, cut(tool, 1, index=8))["edge"] == 1
    with pytest.raises(ServiceError, match="already") as refused:
        client.rename_tool("demo-milling", tool, better)
    assert refused.value.status == 409


def test_a_call_that_was_sent_under_both_names_does_not_stop_a_rename(server, client, tool):
    better = f"{tool}/better"
    post(server, hole(tool, 1))
    assert [client.change_tool("drilling", name, "worn", id="c1")["changed"] for name in (better, tool)] == [
        False,
        True,
    ]
    assert client.rename_tool("drilling", tool, better)["changed"]
    assert client.change_tool("drilling", better, "worn", id="c1")["edge"] == 1
    assert [each["kind"] for each in client.journal("drilling", better)].count("tool_changed") == 1


@pytest.mark.parametrize("mistyped", [{"edge": 11, "pass": 22}, {"edge": 2, "pass": 22}, {"edge": 11, "pass": 12}])
def test_a_mistyped_edge_in_mid_life_is_refused(server, client, tool, mistyped):
    last = [post(server, hole(tool, number, edge=1)) for number in (1, 11, 21)][-1]
    assert post(server, hole(tool, 22) | mistyped, 409)["field"] == "edge"
    assert post(server, hole(tool, 22, id="a") | mistyped | {"pass": None}, 409)["field"] == "edge"
    (listed,) = client.tools("drilling", tool=tool)
    assert (listed["edge"], listed["wear_um"], listed["action"]) == (1, last["wear_um"], "change_now")
    assert "count_doubted" in codes(listed)


@pytest.mark.parametrize("earlier", [(), (1, 2)], ids=["on a new tool", "on a running edge"])
def test_a_mistyped_edge_that_looks_new_is_flagged_until_it_is_voided(server, client, tool, earlier):
    for number in earlier:
        post(server, hole(tool, number, edge=1))
    post(server, hole(tool, 1, edge=11))
    last = [post(server, hole(tool, number, edge=1)) for number in (3, 4)][-1]
    (listed,) = client.tools("drilling", tool=tool)
    assert (listed["edge"], listed["action"], listed["reasons"][0]["code"]) == (11, "inspect", "edge_doubted")
    client.void_pass("drilling", tool, 1, edge=11)
    assert client.tools("drilling", tool=tool) == [last]
    assert post(server, hole(tool, 5))["edge"] == 1


@pytest.mark.parametrize(("stray_after", "stray_edge"), [(0, 11), (8, 2)])
def test_a_worn_edge_is_not_hidden_behind_a_mistyped_one(server, client, tool, stray_after, stray_edge):
    for number in range(1, 23):
        if number == stray_after + 1:
            post(server, hole(tool, 1, seed=1, edge=stray_edge))
        given = post(server, hole(tool, number, edge=1))
        (listed,) = client.tools("drilling", tool=tool)
        if number > stray_after:
            assert (listed["action"], listed["reasons"][0]["code"]) == ("inspect", "edge_doubted")
    client.void_pass("drilling", tool, 1, edge=stray_edge)
    assert client.tools("drilling", tool=tool, action="change_now") == [given]


@pytest.mark.parametrize("mistake", ["a reading ahead", "a pass ahead, and its reading"])
def test_the_list_is_never_calmer_than_the_last_reply(server, client, tool, mistake):
    for number in range(1, 9):
        post(server, hole(tool, number))
    if mistake != "a reading ahead":
        post(server, hole(tool, 9) | {"pass": 90})
    measure(server, tool, 120, confirm=True, **{"pass": 90})
    last = [post(server, hole(tool, number)) for number in range(9, 23)][-1]
    assert last["action"] == client.tools("drilling", tool=tool)[0]["action"] == "change_now"


def cut_counted(client, tool, passes, process="turning"):
    for _ in range(passes):
        client.send_pass(process, tool, cut_s=30)


def first_changes_now(client, tool):
    return [each["first_change_now"] for each in client.edges(tool=tool)]


def test_a_late_change_takes_back_the_advice_that_its_lack_caused(client, tool):
    cut_counted(client, tool, 24)
    client.report_gap("turning", tool)
    client.judge("turning", tool, "good", number=3)
    client.judge("turning", tool, "good")
    given = [each["action"] for each in client.passes("turning", tool)]
    assert first_changes_now(client, tool) == [20]
    client.change_tool("turning", tool, "scheduled", after_pass=16)
    assert first_changes_now(client, tool) == [None, None]
    assert [each["action"] for each in client.passes("turning", tool)] == given

    client.undo_change("turning", tool, 1)
    assert first_changes_now(client, tool) == [20]


def test_a_voided_pass_takes_back_the_advice_that_it_caused(client, tool):
    client.send_pass("turning", tool, id="too long", cut_s=800)
    cut_counted(client, tool, 5)
    assert first_changes_now(client, tool) != [None]
    client.void_pass("turning", tool, id="too long")
    assert first_changes_now(client, tool) == [None]


def test_a_withdrawn_look_takes_back_its_advice_and_a_late_one_blames_no_earlier_pass(client, tool):
    cut_counted(client, tool, 2)
    client.judge("turning", tool, "worn")
    cut_counted(client, tool, 3)
    client.judge("turning", tool, "broken", number=2)
    assert first_changes_now(client, tool) == [3]
    client.judge("turning", tool, None, number=2)
    assert first_changes_now(client, tool) == [None]

    client.judge("turning", tool, "broken", number=3)
    cut_counted(client, tool, 1)
    client.void_pass("turning", tool, 1)
    assert first_changes_now(client, tool) == [3]
