"""Passes that come under a number which the edge has: retries, a counter that was reset, and an undone change."""

import pytest

from tests.service.calls import change, codes, counted, hole, post


def numbered(tool, number, **more):
    """A pass of a caller that counts. The fixed life is 20 passes."""
    return {"process": "turning", "tool": tool, "pass": number, "tool_age_s": 30 * number} | more


def cut_up_to(server, tool, last, **more):
    return [post(server, numbered(tool, number, **more)) for number in range(1, last + 1)]


@pytest.mark.parametrize("edge", [{}, {"edge": 1}, {"edge": 2}], ids=str)
@pytest.mark.parametrize("since_change", [0, 2])
def test_a_count_that_goes_on_after_an_undone_change_continues_the_edge(server, client, tool, since_change, edge):
    cut_up_to(server, tool, 14)
    change(server, tool, "turning")
    cut_up_to(server, tool, since_change)
    client.undo_change("turning", tool, 1)
    for number in range(since_change + 1, 8):
        given = post(server, numbered(tool, number, **edge))
        assert (given["edge"], given["pass"], given["tool_age_s"]) == (1, 14 + number, 30 * (14 + number))
        assert post(server, numbered(tool, number, **edge), 200) == given
    assert given["action"] == "change_now"
    assert client.tools("turning", tool=tool) == [given]

    change(server, tool, "turning")
    if not edge:
        assert post(server, numbered(tool, 7), 200) == given
    fresh = post(server, numbered(tool, 1))
    assert (fresh["edge"], fresh["pass"], fresh["tool_age_s"]) == (2, 1, 30)


def test_after_an_undone_change_old_passes_are_not_counted_twice_and_the_caller_may_renumber(server, client, tool):
    given = [post(server, hole(tool, number)) for number in range(1, 7)]
    change(server, tool)
    post(server, hole(tool, 1, seed=1))
    client.undo_change("drilling", tool, 1)
    assert post(server, hole(tool, 6), 200) == given[5]
    assert post(server, hole(tool, 1, seed=1, edge=2), 200)["pass"] == 7
    assert post(server, hole(tool, 1, seed=2, edge=2), 409)["field"] == "pass"
    assert post(server, hole(tool, 3, seed=1))["pass"] == 9  # Its pass 2 was lost.
    assert post(server, hole(tool, 10))["pass"] == 10
    assert post(server, hole(tool, 4, seed=1), 409)["field"] == "pass"


@pytest.mark.parametrize(("last", "action"), [(5, "inspect"), (20, "change_now")])
def test_a_counter_that_was_reset_is_doubted(server, client, tool, last, action):
    cut_up_to(server, tool, last)
    for number in range(1, last + 1):
        again = post(server, numbered(tool, number), 200)
        assert (again["action"], again["pass"], again["change_in_passes"]) == (action, last, 20 - last)
        assert "count_doubted" in codes(again)
    assert client.tools("turning", tool=tool) == [again]
    assert "count_doubted" in codes(post(server, numbered(tool, last + 1)))


def test_whole_number_loads_do_not_show_a_retry(plain_server, tool):
    loads = {"spindle_load": 43, "feed_force": 980}
    for number in (1, 2):
        post(plain_server, hole(tool, number, indicators=loads))
    assert "count_doubted" in codes(post(plain_server, hole(tool, 1, indicators=loads), 200))


def test_a_repeat_that_may_be_a_new_cut_is_no_calmer_than_the_edge(server, client, tool):
    cut_up_to(server, tool, 2)
    client.judge("turning", tool, "broken")
    assert codes(post(server, numbered(tool, 2), 200)) == ["judged_broken"]


def test_a_sure_retry_gets_the_stored_answer_and_is_told_the_action_now(server, client, tool, caplog):
    for body in (counted(tool, "a"), numbered(f"{tool}t", 1, ended_at="2027-01-01T06:00:00Z"), hole(tool, 1)):
        first = post(server, body)
        assert "toolwear-action-now" not in server.http.post("/v1/passes", json=body).headers
        client.judge(body["process"], body["tool"], "broken")
        again = server.http.post("/v1/passes", json=body)
        assert (again.status_code, again.json(), again.headers["toolwear-action-now"]) == (200, first, "change_now")
    client.send_pass("turning", tool, id="a", cut_s=30)
    assert "action is now change_now" in caplog.text
