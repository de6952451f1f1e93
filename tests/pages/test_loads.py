"""The chart of a tool's loads."""

from playwright.sync_api import expect

from tests.pages.floor import count
from tests.pages.tablet import open_tool


def test_each_pass_is_drawn_within_its_taught_limits_or_marked_as_outside(page, floor, tool):
    for number, percent in enumerate([20, 21, 19, 20, 22, 45], 1):
        floor.client.send_pass("counted", tool, number, cut_s=30, loads={"<S>load": percent, "Cload": 0})
    open_tool(page, tool, "counted")
    expect(page.locator("#now")).to_contain_text("Overload since pass 6")
    expect(page.locator("#loads svg")).to_have_count(1)
    expect(page.locator("#loads svg")).to_contain_text("<S>load, %")
    dots, bars, (outside,) = (
        [each.bounding_box() for each in page.locator(f"#loads svg {shape}").all()]
        for shape in ("circle", "rect", ".outside")
    )
    assert (len(dots), len(bars)) == (5, 3)
    assert bars[1]["y"] < dots[4]["y"] < bars[1]["y"] + bars[1]["height"]
    assert outside["y"] + outside["height"] < bars[2]["y"]


def test_a_tool_with_no_loads_has_no_chart_of_them(page, floor, tool):
    count(floor, tool, range(1, 3))
    open_tool(page, tool, "counted")
    expect(page.locator("#loads")).to_have_count(0)


def test_the_next_edge_is_drawn_within_the_limits_that_the_last_one_taught(page, floor, tool):
    for number in range(1, 4):
        floor.client.send_pass("counted", tool, number, cut_s=30, loads={"Sload": 20})
    floor.client.change_tool("counted", tool, reason="worn")
    floor.client.send_pass("counted", tool, 1, cut_s=30, loads={"Sload": 2})
    open_tool(page, tool, "counted")
    expect(page.locator("#now")).to_contain_text("Underload since pass 1")
    expect(page.locator("#loads svg rect")).to_have_count(1)
