"""Judgements, tool changes, and putting mistakes right."""

import dataclasses
import re

import pytest
from playwright.sync_api import expect

from tests.pages.floor import CHANGE, count, drill, judgements, passes, readings
from tests.pages.tablet import PHONE, field, follow, named, open_tool, press, refresh, said, type_in, unfold
from tests.service import rig
from toolwear.store import registry, summaries, tables
from toolwear.store.process_tables import models, processes

ANY_WORN = re.compile("worn", re.IGNORECASE)


def test_a_judgement_takes_one_tap_and_keeps_what_is_typed(page, floor, tool):
    drill(floor, tool, range(1, 6))
    open_tool(page, tool)
    type_in(page, "Wear, µm", "8")
    for judged in ("Good", "Worn", "Broken"):
        press(page, judged)
        assert judgements(floor, tool) == {5: judged.lower()}
    expect(page.locator("#title .badge")).to_contain_text("Change now")
    expect(field(page, "Wear, µm")).to_have_value("8")
    press(page, "Withdraw")
    expect(page.locator("#title .badge")).to_contain_text("Continue")


def test_a_tap_on_broken_follows_a_look_that_named_a_later_pass(page, floor, tool):
    count(floor, tool, range(1, 4))
    floor.client.judge("counted", tool, "good", number=5)
    open_tool(page, tool, "counted")
    press(page, "Broken")
    assert judgements(floor, tool)[3] == "broken"
    assert count(floor, tool, (4, 5, 6))["action"] == "change_now"


def test_a_judgement_on_a_stale_page_asks_for_its_edge(page, floor, tool):
    count(floor, tool, range(1, 6))
    open_tool(page, tool, "counted")
    floor.client.change_tool("counted", tool, "scheduled")
    count(floor, tool, range(1, 3))
    press(page, "Broken")
    press(page, "Edge 2, the latest")
    assert [judgements(floor, tool, edge) for edge in (1, 2)] == [{}, {2: "broken"}]


def test_a_change_is_confirmed_keeps_a_typed_reading_and_can_be_undone(page, floor, tool):
    drill(floor, tool, range(1, 9))
    open_tool(page, tool)
    type_in(page, "Wear, µm", "0,12 mm")
    press(page, CHANGE)
    said(page, "question", "120 µm after pass 8, is saved with it")
    assert passes(floor, tool) == {1: (8, None)}
    press(page, "Not looked at")
    assert (passes(floor, tool), readings(floor, tool)) == ({1: (8, "scheduled")}, {8: 120})
    expect(page.locator("#title .badge")).to_contain_text("Taken out")
    press(page, "Undo the change")
    said(page, "done", "undone")
    assert passes(floor, tool) == {1: (8, None)}
    page.reload()
    expect(page.locator("#message")).to_have_count(0)


def test_a_change_from_a_stale_page_says_that_nothing_changed(page, floor, tool):
    count(floor, tool, range(1, 4))
    open_tool(page, tool, "counted")
    press(page, CHANGE)
    floor.client.change_tool("counted", tool, "worn")
    count(floor, tool, [1])
    press(page, "Not looked at")
    said(page, "note", "Nothing changed")
    assert passes(floor, tool) == {1: (3, "worn"), 2: (1, None)}


@pytest.mark.parametrize(
    ("answer", "expected"), [("The old edge", {1: (33, "worn")}), ("The new edge", {1: (3, "worn"), 2: (30, None)})]
)
def test_passes_that_come_while_the_question_is_open_are_asked_about(page, floor, tool, answer, expected):
    count(floor, tool, range(1, 4))
    open_tool(page, tool, "counted")
    press(page, CHANGE)
    count(floor, tool, range(4, 34))
    press(page, "Worn out")
    said(page, "question", "has cut 30 passes")
    assert passes(floor, tool) == {1: (33, None)}
    press(page, re.compile(answer))
    assert (passes(floor, tool), judgements(floor, tool)) == (expected, {expected[1][0]: "worn"})


@pytest.mark.parametrize(
    ("answer", "reason", "judged"),
    [
        ("Still good", "scheduled", "good"),
        ("Worn out", "worn", "worn"),
        ("Broken", "broken", "broken"),
        ("Not looked at", "scheduled", None),
    ],
)
def test_how_a_due_edge_looked_is_stored_as_a_judgement_and_undone_with_the_change(
    page, floor, tool, answer, reason, judged
):
    assert count(floor, tool, range(1, 11))["action"] == "change_now"
    open_tool(page, tool, "counted")
    press(page, CHANGE)
    press(page, answer)
    assert (passes(floor, tool), judgements(floor, tool)) == ({1: (10, reason)}, {10: judged} if judged else {})
    with floor.plant.store() as store:
        (summary,) = summaries.of_edges(store.database, tool=tool)
    assert summary.outcome(300).ended == (judged in ("worn", "broken"))
    press(page, "Undo the change")
    assert (passes(floor, tool), judgements(floor, tool)) == ({1: (10, None)}, {})


def test_a_page_follows_its_tool_after_every_tap_and_a_new_edge_gains_the_judgement_buttons(page, floor, tool):
    count(floor, tool, range(1, 4), tool)
    page.goto(f"/?machine={tool}")
    follow(page, tool)
    for button in ("Good", CHANGE, "Still good"):
        press(page, button)
    type_in(page, "It has cut", "0")
    press(page, "Set the count")
    expect(page.locator("#title")).to_contain_text("edge 2")
    expect(named(page, "button", ANY_WORN)).to_have_count(0)
    count(floor, tool, [1])
    refresh(page)
    press(page, "Worn")
    assert judgements(floor, tool, 2) == {1: "worn"}
    floor.client.change_tool("counted", tool, "worn")
    count(floor, tool, [1, 2])
    refresh(page)
    expect(page.locator("#title")).to_contain_text("edge 3 · pass 2")

    open_tool(page, tool, "counted", edge=2)
    press(page, "Withdraw")
    refresh(page)
    expect(page.locator("#title")).to_contain_text("edge 2 · pass 1")


def test_on_a_phone_the_change_is_in_sight_and_the_advice_looks_like_no_button(page, floor, tool):
    drill(floor, tool, range(1, 22))
    page.set_viewport_size(PHONE)
    open_tool(page, tool)
    button, advice = named(page, "button", CHANGE), page.locator("#title .badge")
    expect(button).to_be_in_viewport(ratio=1)
    expect(advice).to_be_in_viewport(ratio=1)
    expect(advice).to_have_css("border-radius", "0px")
    expect(advice).not_to_have_css("background-color", button.evaluate("it => getComputedStyle(it).backgroundColor"))


def test_a_question_has_the_only_buttons_and_cancelling_it_keeps_what_was_typed(page, floor, tool):
    drill(floor, tool, range(1, 9))
    open_tool(page, tool)
    type_in(page, "Wear, µm", "120")
    press(page, CHANGE)
    expect(named(page, "button", ANY_WORN)).to_have_count(1)
    follow(page, "Cancel")
    expect(field(page, "Wear, µm")).to_have_value("120")
    press(page, "Save")
    assert (passes(floor, tool), readings(floor, tool)) == ({1: (8, None)}, {8: 120})


def test_the_second_tap_of_a_glove_that_bounces_does_nothing(page, floor, tool):
    count(floor, tool, range(1, 4))
    open_tool(page, tool, "counted")
    press(page, CHANGE)
    named(page.locator("#message"), "button", "Broken").hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    press(page, "Not looked at")
    assert passes(floor, tool) == {1: (3, "scheduled")}


def test_two_changes_are_undone_in_turn_and_a_repeated_form_undoes_only_one(floor, tool):
    for _ in range(2):
        count(floor, tool, range(1, 4))
        floor.client.change_tool("counted", tool, "scheduled")
    first, second = (each["entry"] for each in floor.client.journal("counted", tool))
    form = {"process": "counted", "tool": tool, "edge": 1, "change": first}
    floor.http.post("/tool/undo-change", data=form)
    assert "Nothing changed" in floor.http.post("/tool/undo-change", data=form).text
    assert passes(floor, tool) == {1: (6, "scheduled")}
    floor.http.post("/tool/undo-change", data=form | {"change": second})
    assert passes(floor, tool) == {1: (6, None)}


def test_a_tool_is_changed_while_its_model_cannot_be_loaded(page, floor, tool):
    floor.plant.register("lost", rig.counted_bundle("lost", life_passes=9, severe_above_um=300, simulated=True))
    count(floor, tool, range(1, 4), process="lost")
    floor.client.measure("lost", tool, 80)
    with floor.plant.store() as store, registry.changing(store.database) as connection:
        label = dataclasses.replace(registry.serving(store, "lost"), version="lost:gone").label
        connection.execute(processes.update().filter_by(name="lost").values(serving="lost:gone"))
        connection.execute(models.update().filter_by(process="lost").values(version="lost:gone"))
        connection.execute(tables.edges.update().filter_by(process="lost").values(assessed_by=label))
    open_tool(page, tool, "lost")
    press(page, CHANGE)
    press(page, "Still good")
    said(page, "done", "How it looked is not saved")
    assert passes(floor, tool) == {1: (3, "scheduled")}


def test_a_change_that_nobody_posted_brings_up_its_remedy(page, floor, tool):
    drill(floor, tool, range(1, 15))
    for number in range(1, 5):
        new_edge = {"settings": {"material": "steel"}, "indicators": rig.drilled(number)[0]}
        floor.client.send_pass("drilling", tool, 14 + number, **new_edge)
    open_tool(page, tool)
    type_in(page, "It was changed after pass", "14")
    press(page, "Post it…")
    press(page, "Not looked at")
    assert passes(floor, tool) == {1: (14, "scheduled"), 2: (4, None)}


def test_a_change_is_posted_late_and_undone_after_more_passes(page, floor, tool):
    count(floor, tool, range(1, 8))
    open_tool(page, tool, "counted")
    unfold(page, "Put a mistake right")
    type_in(page, "It was changed after pass", "5")
    press(page, "Post it…")
    said(page, "question", "2 passes since")
    press(page, "Not looked at")
    assert passes(floor, tool) == {1: (5, "scheduled"), 2: (2, None)}
    open_tool(page, tool, "counted")
    unfold(page, "Put a mistake right")
    press(page, "Undo the change: this is still edge 1")
    said(page, "question", "has cut since")
    press(page, "Undo the change")
    assert passes(floor, tool) == {1: (7, None)}


def test_a_pass_is_voided_and_a_tool_renamed(page, floor, tool):
    count(floor, tool, range(1, 4))
    open_tool(page, tool, "counted")
    unfold(page, "Put a mistake right")
    type_in(page, "A pass that was not cut", "4")
    press(page, "Void it…")
    said(page, "error", "has no pass 4")
    type_in(page, "A pass that was not cut", "3")
    press(page, "Void it…")
    press(page, "Void pass 3")
    assert passes(floor, tool) == {1: (2, None)}

    unfold(page, "Put a mistake right")
    type_in(page, "The tool's right name", name := f"<b>{tool}&ä")
    press(page, "Rename")
    page.reload()
    expect(page.locator("h1")).to_have_text(name)
    assert (passes(floor, tool), passes(floor, name)) == ({}, {1: (2, None)})


def test_voiding_the_only_pass_of_a_mistyped_tool_says_so(page, floor, tool):
    count(floor, tool, [1])
    open_tool(page, tool, "counted")
    unfold(page, "Put a mistake right")
    type_in(page, "A pass that was not cut", "1")
    press(page, "Void it…")
    press(page, "Void pass 1")
    said(page, "done", "void")
    assert floor.client.tools(tool=tool) == []


def test_saving_while_the_server_is_down_stays_on_the_page_and_loses_nothing(page, floor, tool):
    drill(floor, tool, range(1, 9))
    open_tool(page, tool)
    page.context.set_offline(True)
    type_in(page, "Wear, µm", "112\n")
    expect(page.locator("#unsaved")).to_be_in_viewport()
    follow(page, "← Back to the list")
    expect(page.locator("#offline")).to_be_in_viewport()
    expect(page).to_have_url(re.compile("/tool"))
    expect(page.locator("#title")).to_have_css("filter", "grayscale(1)")

    page.context.set_offline(False)
    refresh(page)
    expect(page.locator("#offline")).to_be_hidden()
    expect(page.locator("#unsaved")).to_be_visible()
    press(page, "Save")
    expect(page.locator("#unsaved")).to_be_hidden()
    assert readings(floor, tool) == {8: 112}


def test_a_save_shows_that_it_is_under_way_and_is_confirmed_even_if_its_reply_is_lost(page, floor, tool):
    drill(floor, tool, range(1, 9))
    open_tool(page, tool)

    def lose_the_reply(route):
        expect(page.locator("#saving")).to_be_in_viewport()
        route.fetch()
        route.abort()

    page.route("**/tool/reading", lose_the_reply, times=1)
    type_in(page, "Wear, µm", "112\n")
    expect(page.locator("#unsaved")).to_be_visible()
    expect(page.locator("#saving")).to_be_hidden()
    refresh(page)
    said(page, "done", "112 µm after pass 8")
    expect(page.locator("#unsaved")).to_be_hidden()
    expect(field(page, "Wear, µm")).to_have_value("")
    assert readings(floor, tool) == {8: 112}


def test_a_removed_edge_shows_the_life_that_it_used_before_counting_began(page, floor, tool):
    count(floor, tool, range(1, 4))
    floor.client.set_count("counted", tool, passes=9)
    floor.client.change_tool("counted", tool, "scheduled")
    open_tool(page, tool, "counted")
    expect(page.locator("#now dl")).to_contain_text(re.compile(r"Recorded\s*3\spasses\s*Fixed life used\s*90%"))
