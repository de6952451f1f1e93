"""Wear as it is typed at the machine. Nothing but what was meant may be saved with a green tick."""

from playwright.sync_api import expect

from tests.pages.floor import drill, edges, readings
from tests.pages.tablet import (
    PHONE,
    field,
    follow,
    measure,
    named,
    open_tool,
    press,
    refresh,
    said,
    tap,
    type_in,
    type_on,
)


def flutes(floor, tool):
    return {each["pass"]: each["flutes_um"] for each in edges(floor, tool)[1]["readings"]}


def test_a_reading_in_mm_is_asked_about_and_never_clears_change_now(page, floor, tool):
    drill(floor, tool, range(1, 22))
    open_tool(page, tool)
    measure(page, "0,62")
    said(page, "question", "looks like mm")
    assert readings(floor, tool) == {}
    press(page, "620 µm")
    said(page, "done", "620 µm after pass 21")
    assert readings(floor, tool) == {21: 620}
    expect(page.locator("#title .badge")).to_contain_text("Change now")
    assert page.locator("svg .measured").bounding_box()["y"] < page.locator("svg path.limit").bounding_box()["y"]


def test_decimal_commas_units_and_flutes_are_read_as_they_are_meant(page, floor, tool):
    drill(floor, tool, range(1, 17))
    open_tool(page, tool)
    for number, text in {2: "45 50", 12: "0,17 mm", 15: "210,5"}.items():
        measure(page, text, number)
        said(page, "done", f"after pass {number}")
    measure(page, "21o", 16)
    said(page, "error", "can't be read")
    refresh(page)
    expect(field(page, "Wear, µm")).to_have_value("21o")
    assert readings(floor, tool) == {2: 50, 12: 170, 15: 210.5}


def test_flutes_that_are_saved_in_turn_keep_the_worst(page, floor, tool):
    drill(floor, tool, range(1, 9))
    open_tool(page, tool)
    measure(page, "110")
    measure(page, "130")
    said(page, "question", "110 µm after pass 8 was saved")
    press(page, "Another flute of that reading")
    drill(floor, tool, [9])
    measure(page, "105")
    press(page, "Another flute of that reading")
    said(page, "done", "130 µm")
    assert flutes(floor, tool) == {8: [110, 130, 105]}


def test_flutes_are_typed_together_on_a_keypad_with_no_space(page, floor, tool):
    drill(floor, tool, range(1, 15))
    page.set_viewport_size(PHONE)
    open_tool(page, tool)
    type_in(page, "Wear, µm", "190")
    tap(named(page, "button", "+ Flute"))
    type_on(page, "210")
    press(page, "Save")
    assert flutes(floor, tool) == {14: [190, 210]}


def test_a_correction_shows_every_flute_may_move_the_pass_and_can_be_left(page, floor, tool):
    drill(floor, tool, range(1, 9))
    floor.client.measure("drilling", tool, [100, 120], number=8)
    open_tool(page, tool)
    press(page, "Correct")
    said(page, "question", "Correct 120 µm (the worst of 100, 120) after pass 8")
    expect(field(page, "Wear of each flute, µm")).to_have_value("100 120")
    type_in(page, "Measured after pass", "70")
    press(page, "Save the correction")
    said(page, "question", "has no pass 70")
    type_in(page, "Measured after pass", "7")
    type_in(page, "Wear of each flute, µm", "100 110")
    press(page, "Save the correction")
    assert flutes(floor, tool) == {7: [100, 110]}
    press(page, "Undo")
    assert flutes(floor, tool) == {8: [100, 120]}

    press(page, "Correct")
    follow(page, "Cancel")
    expect(named(page, "link", "Cancel")).to_have_count(0)
    drill(floor, tool, range(9, 24))
    refresh(page)
    measure(page, "400")
    press(page, "A new reading after pass 23")
    assert flutes(floor, tool) == {8: [100, 120], 23: [400]}


def test_a_correction_goes_to_the_pass_that_was_measured(page, floor, tool):
    drill(floor, tool, range(1, 9))
    open_tool(page, tool)
    measure(page, "150")
    drill(floor, tool, [9])
    refresh(page)
    measure(page, "115")
    press(page, "A correction of that reading")
    assert readings(floor, tool) == {8: 115}
    press(page, "Undo")
    assert readings(floor, tool) == {8: 150}


def test_a_pass_that_comes_while_typing_or_was_never_cut_is_asked_about(page, floor, tool):
    drill(floor, tool, range(1, 9))
    open_tool(page, tool)
    type_in(page, "Wear, µm", "112")
    drill(floor, tool, [9])
    refresh(page)
    press(page, "Save")
    press(page, "After pass 8, as the page showed")
    measure(page, "125", 99)
    press(page, "After pass 9, its last")
    assert readings(floor, tool) == {8: 112, 9: 125}


def test_a_doubted_reading_gets_no_tick_until_it_is_confirmed(page, floor, tool):
    drill(floor, tool, range(1, 22))
    open_tool(page, tool)
    measure(page, "34")
    said(page, "doubted", "until it is confirmed")
    expect(page.locator("#title .badge")).to_contain_text("Change now")
    expect(page.locator("svg :is(.measured, .doubted)")).to_have_class("doubted")
    page.reload()
    press(page, "Confirm")
    said(page, "done", "confirmed")
    assert [each["confirmed"] for each in edges(floor, tool)[1]["readings"]] == [True]
    expect(page.locator(".looks")).not_to_contain_text("Doubted")


def test_the_starting_wear_of_a_new_insert_goes_to_the_new_edge(page, floor, tool):
    drill(floor, tool, range(1, 9))
    open_tool(page, tool)
    measure(page, "25", 0)
    said(page, "question", "change the tool first")
    floor.client.change_tool("drilling", tool, "scheduled")
    open_tool(page, tool)
    measure(page, "25", 0)
    press(page, "New edge 2, as its starting wear")
    said(page, "done", "edge 2: 25 µm before the first pass")

    press(page, "Undo")
    type_in(page, "Starting wear, µm", "25")
    press(page, "Save the starting wear")
    expect(page.locator("#title")).to_contain_text("edge 2")
    expect(page.locator(".looks")).to_contain_text("25 µm")
    drill(floor, tool, [1])
    assert (readings(floor, tool, 1), readings(floor, tool, 2)) == ({}, {0: 25})


def test_every_reading_is_listed_and_can_be_withdrawn(page, floor, tool):
    drill(floor, tool, range(1, 13))
    for number in range(1, 13):
        floor.client.measure("drilling", tool, 30 + 11 * number, number=number)
    open_tool(page, tool)
    expect(page.locator(".looks li")).to_have_count(12)
    press(page.locator(".looks li").last, "Withdraw")
    said(page, "done", "41 µm after pass 1 is withdrawn")
    assert sorted(readings(floor, tool)) == list(range(2, 13))
