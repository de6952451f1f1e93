"""Two people at one tool. Each action must hit the entry that its page showed, or nothing."""

import pytest
from playwright.sync_api import expect

from tests.pages.floor import CHANGE, count, drill, judgements, passes, readings
from tests.pages.tablet import measure, open_tool, press, refresh, said, type_in


@pytest.fixture
def both(page, colleague, floor, tool):
    drill(floor, tool, range(1, 9))
    for each in (page, colleague):
        open_tool(each, tool)


def test_undo_leaves_a_colleagues_newer_reading(both, page, colleague, floor, tool):
    measure(page, "110")
    measure(colleague, "125")
    press(colleague, "A correction of that reading")
    press(page, "Undo")
    said(page, "note", "Nothing changed")
    assert readings(floor, tool) == {8: 125}


@pytest.mark.parametrize("buttons", [["Withdraw"], ["Correct"], ["Correct", "Save the correction"]], ids=" ".join)
def test_a_listed_reading_that_was_corrected_since_is_left_alone(both, page, colleague, floor, tool, buttons):
    measure(page, "110")
    for button in buttons[:-1]:
        press(page, button)
    refresh(colleague)
    press(colleague, "Correct")
    type_in(colleague, "Wear of each flute, µm", "125")
    press(colleague, "Save the correction")
    press(page, buttons[-1])
    said(page, "note", "corrected or withdrawn since")
    assert readings(floor, tool) == {8: 125}


def test_a_colleagues_judgement_is_neither_overwritten_unseen_nor_undone(both, page, colleague, floor, tool):
    type_in(colleague, "Your name, kept on this device", "<b>Ben</b>")
    colleague.reload()
    press(colleague, "Broken")
    press(page, "Good")
    said(page, "question", "ago by <b>Ben</b>. Is it good?")
    assert judgements(floor, tool) == {8: "broken"}
    press(page, "Yes, it is good")
    press(colleague, "Undo")
    said(colleague, "note", "Nothing changed")
    assert judgements(floor, tool) == {8: "good"}
    press(page, "Undo")
    assert judgements(floor, tool) == {8: "broken"}


def test_both_change_the_tool_and_it_is_changed_once(both, page, colleague, floor, tool):
    type_in(colleague, "Your name, kept on this device", "Ben")
    for each in (page, colleague):
        press(each, CHANGE)
    press(colleague, "Worn out")
    drill(floor, tool, [1])
    press(page, "Still good")
    said(page, "note", "already taken out")
    assert (passes(floor, tool), judgements(floor, tool)) == ({1: (8, "worn"), 2: (1, None)}, {8: "worn"})
    expect(page.locator(".journal li")).to_contain_text("Edge 1 taken out after pass 8: worn")
    expect(page.locator(".journal li")).to_contain_text("by Ben")


def test_a_change_keeps_a_worse_judgement_and_its_undo_leaves_a_colleagues_change(both, page, colleague, floor, tool):
    press(page, CHANGE)
    press(colleague, "Broken")
    press(page, "Still good")
    said(page, "done", "judged broken before")
    floor.client.undo_change("drilling", tool, 1)
    press(colleague, CHANGE)
    press(colleague, "Broken")
    press(page, "Undo the change")
    said(page, "note", "no longer stands")
    assert (passes(floor, tool), judgements(floor, tool)) == ({1: (8, "broken")}, {8: "broken"})


def test_a_count_typed_for_an_edge_never_goes_to_the_next(page, colleague, floor, tool):
    floor.client.report_gap("counted", tool)
    count(floor, tool, [1, 2])
    for each in (page, colleague):
        open_tool(each, tool, "counted")
    type_in(page, "It has cut, in all", "1")
    press(colleague, CHANGE)
    press(colleague, "Not looked at")
    count(floor, tool, range(1, 6))
    press(page, "Set the count")
    said(page, "note", "taken out since")
    assert floor.client.tools(tool=tool)[0]["life_used"] == 0.5
