"""What happens to tools every day, each in one step on the tool's page."""

import pytest
from playwright.sync_api import expect

from tests.pages.floor import CHANGE, count, passes
from tests.pages.tablet import choose, named, open_tool, press, said, tap, type_in, unfold

MORE = "Set the count, move it, or stop using it"


@pytest.mark.parametrize(("typed", "unit"), [("4", "passes"), ("4", "minutes of cutting"), ("40", "% of its life")])
def test_a_used_edge_is_put_in(page, floor, tool, typed, unit):
    count(floor, tool, range(1, 4))
    open_tool(page, tool, "counted")
    press(page, CHANGE)
    press(page, "Not looked at")
    type_in(page, "It has cut", typed)
    choose(page, "Counted in", unit)
    press(page, "Set the count")
    said(page, "done", f"Edge 2 of {tool} has cut {typed}")
    answer = count(floor, tool, [1])
    assert (answer["edge"], answer["life_used"], answer["change_in_passes"]) == (2, 0.5, 5)


def test_setting_the_count_answers_a_first_edges_inspect(page, floor, tool):
    floor.client.report_gap("counted", tool)
    assert count(floor, tool, [1, 2])["action"] == "inspect"
    open_tool(page, tool, "counted")
    type_in(page, "It has cut, in all", "1,200")
    press(page, "Set the count")
    said(page, "error", "whole number")
    type_in(page, "It has cut, in all", "6")
    press(page, "Set the count")
    expect(page.locator("#title .badge")).to_contain_text("Continue")
    expect(page.locator("#now")).to_contain_text("6 passes 60% of its fixed life")
    expect(page.locator(".journal")).to_contain_text("set after pass 2 to 6 passes")


def test_a_cutter_moves_to_another_machine_with_its_history(page, floor, tool):
    count(floor, tool, range(1, 7), "here")
    count(floor, there := f"{tool}/there", [1, 2], "there")
    open_tool(page, tool, "counted")
    unfold(page, MORE)
    type_in(page, "The cutter has moved, and is now named", there)
    press(page, "Move it")
    said(page, "question", "holds edge 1, after pass 2")
    press(page, "Yes: take that edge out")
    expect(page.locator("h1")).to_have_text(there)
    answer = floor.client.send_pass("counted", there, machine="there", cut_s=60)
    assert (answer["action"], answer["life_used"]) == ("continue", 0.7)
    assert floor.client.tools(tool=tool) == []


def test_a_tool_that_is_no_longer_used_leaves_the_lists(page, floor, tool):
    count(floor, tool, range(1, 11), tool)
    open_tool(page, tool, "counted")
    unfold(page, MORE)
    press(page, "The tool is no longer used…")
    said(page, "question", "leaves the lists")
    press(page, "Not looked at")
    assert passes(floor, tool) == {1: (10, "other")}
    for address in ("/", "/due"):
        page.goto(f"{address}?machine={tool}")
        expect(named(page, "link", tool)).to_have_count(0)


def test_a_tool_with_no_life_stands_out_in_the_list(page, floor, tool):
    count(floor, tool, [1], tool)
    count(floor, f"{tool}-new", [1], tool, process=None)
    page.goto(f"/?machine={tool}")
    expect(page.locator(".edges .badge")).to_have_text(["○ Needs a life", "✓ Continue"])
    tap(page.locator("li.needed a"))
    expect(page.locator("#needs-life")).to_be_visible()
