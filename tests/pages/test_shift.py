"""What a shift lead asks: what is due, whether machines are counted, and several tools at once."""

import csv
import io
import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.pages.floor import count, judgements, paced, passes, report
from tests.pages.tablet import choose, download, named, open_tool, press, refresh, said, tap, type_in

DUE = "#due tbody th a"


@pytest.fixture(scope="module")
def line(floor):
    """Tools with a life of 10 passes. By the clock they are due now, in 2 h, in 6 h, in 20 h, and after 1 h of work."""
    return {
        "=now": paced(floor, "=now", 10, 30, "line-b"),
        "2h": paced(floor, "2h", 6, 30, "line-b"),
        "6h": paced(floor, "6h", 4, 60, "line-a"),
        "20h": paced(floor, "20h", 5, 240, "line-a"),
        "idle": paced(floor, "idle", 4, 10, "line-a", idle_min=600),
    }


def test_what_is_due_is_listed_by_machine_with_the_time_on_the_browsers_clock(colleague, line):
    colleague.goto("/due?search=line-")
    expect(colleague.locator("#due h2")).to_have_text(["line-a", "line-b"])
    expect(colleague.locator(DUE)).to_have_text(["idle", "6h", "=now", "2h"])
    in_tokyo = f"{datetime.fromisoformat(line['2h']['change_at']).astimezone(ZoneInfo('Asia/Tokyo')):%H:%M}"
    expect(colleague.locator("#due tbody tr").last).to_contain_text(in_tokyo)
    expect(colleague.locator("#due tbody tr").first).to_contain_text(
        re.compile(r"idle, with (59|60)\smin of work left")
    )
    choose(colleague, "Within", "24")
    expect(colleague.locator(DUE)).to_have_text(["idle", "6h", "20h", "=now", "2h"])
    expect(colleague.locator("h1")).to_have_text("Due within 24 h")
    for address in ("/?search=line-b 2h", "/tool?process=counted&tool=2h", "/machine?machine=line-b"):
        colleague.goto(address)
        expect(colleague.locator(".clock")).to_contain_text(in_tokyo)


def test_the_due_list_prints_and_comes_as_csv(page, line):
    page.goto("/due?search=line-")
    choose(page, "Within", "4")
    expect(page.locator(DUE)).to_have_count(3)
    file = download(named(page, "link", "Download as CSV"))
    rows = list(csv.DictReader(io.StringIO(file.path().read_text("utf-8-sig"))))
    assert [(row["machine"], row["tool"], row["idle"]) for row in rows[::2]] == [
        ("line-a", "idle", "true"),
        ("line-b", "2h", "false"),
    ]
    assert (rows[1]["tool"], rows[2]["change_at"]) == ("'=now", line["2h"]["change_at"])

    page.evaluate("() => { window.print = () => { document.title = 'printed' } }")
    tap(named(page, "button", "Print"))
    expect(page).to_have_title("printed")
    page.emulate_media(media="print")
    try:
        expect(page.locator(":is(header, button, select, .button):visible")).to_have_count(0)
        expect(page.locator("td.done:visible")).to_have_count(3)
    finally:
        page.emulate_media(media="null")


@pytest.mark.parametrize(
    ("reported", "words"),
    [
        ({"status": "silent"}, "Silent"),
        ({"status": "not_counting", "detail": "<b>No tool number</b>"}, "Not counting"),
        ({"status": "ok", "valid_for_s": 0}, "Silent"),
    ],
    ids=["silent", "not counting", "its collector has died"],
)
def test_no_page_says_continue_for_a_tool_whose_machine_is_not_counted(page, floor, tool, reported, words):
    paced(floor, tool, 4, 10, tool)
    report(floor, tool, **reported)
    page.goto("/machines")
    expect(page.locator("li", has_text=tool).locator(".badge")).to_have_text(words)
    addresses = [f"{path}?machine={tool}" for path in ("/machine", "/due", "/")]
    for address in (f"/tool?process=counted&tool={tool}", *addresses):
        page.goto(address)
        expect(page.locator(".uncounted")).to_be_visible()
        expect(page.locator("main .badge", has_text="Not counted").first).to_be_visible()
        expect(page.locator("main")).not_to_contain_text("Continue")
    expect(page.locator("#count-uncounted b")).to_have_text("1")
    report(floor, tool, "ok")
    refresh(page)
    expect(page.locator(".edges .badge")).to_have_text("✓ Continue")
    expect(page.locator(".uncounted")).to_have_count(0)


def test_six_tools_are_changed_in_three_taps_and_undone_in_one(page, floor, tool):
    floor.client.send_pass("counted", kept := f"{tool}/kept", 1, machine=tool)
    names = [f'{tool}/"T{number}' for number in range(6)]
    for name in names:
        floor.client.send_pass("counted", name, 10, machine=tool)
    page.goto(f"/machine?machine={tool}")
    tap(named(page, "button", "Tick all that are due"))
    count(floor, kept, [2], tool)
    refresh(page)
    press(page, "Change the ticked tools…")
    press(page, "Worn out")
    assert [(passes(floor, name), judgements(floor, name)) for name in names] == [({1: (10, "worn")}, {10: "worn"})] * 6
    assert [each["tool"] for each in floor.client.tools(machine=tool)] == [kept]
    press(page, "Undo the change")
    assert [(passes(floor, name), judgements(floor, name)) for name in names] == [({1: (10, None)}, {})] * 6


def test_of_several_tools_one_that_a_colleague_has_changed_is_not_changed_again(page, colleague, floor, tool):
    names = [f"{tool}/{letter}" for letter in "abc"]
    for name in names:
        count(floor, name, [1, 2], tool)
    page.goto(f"/machine?machine={tool}")
    press(page, "Change the ticked tools…")
    said(page, "error", "No tool is ticked")
    for name in names:
        tap(named(page, "checkbox", name))
    press(page, "Change the ticked tools…")
    open_tool(colleague, names[0], "counted")
    press(colleague, "Change the tool…")
    press(colleague, "Broken")
    count(floor, names[0], [1], tool)
    count(floor, names[1], [3], tool)
    press(page, "Not looked at")
    said(page, "question", f"{names[1]} has cut 1 pass")
    press(page, re.compile("The new edge"))
    said(page, "done", "already taken out")
    assert [passes(floor, name) for name in names] == [
        {1: (2, "broken"), 2: (1, None)},
        {1: (2, "scheduled"), 2: (1, None)},
        {1: (2, "scheduled")},
    ]


def test_the_first_edges_of_a_machine_are_settled_at_once(page, floor, tool):
    def states():
        found = floor.client.tools(machine=tool)
        return {each["tool"].removeprefix(tool): (each["action"], each["life_used"]) for each in found}

    for name in ("new", "used", "unseen", "twice"):
        count(floor, tool + name, [1], tool)
        floor.client.report_gap("counted", tool + name)  # As the collector does, when it first sees a tool.
        if name == "twice":
            floor.client.report_gap("counted", tool + name)
        count(floor, tool + name, [2], tool)
    floor.client.report_gap("counted", f"{tool}new", missed_s=60)
    floor.client.report_gap("counted", f"{tool}unseen")
    page.goto(f"/machine?machine={tool}")
    expect(page.locator("#settle h2")).to_contain_text("4 tools")
    type_in(page, f"Count of {tool}used", "5")
    press(page, "The others were new when counting began")
    said(page, "done", "unseen was not watched for a while")
    unsettled = dict.fromkeys(("unseen", "twice"), ("inspect", 0.2))
    assert states() == {"new": ("continue", 0.3), "used": ("continue", 0.5)} | unsettled
    press(page, "I have seen that the others are good")
    assert (states()["unseen"], judgements(floor, f"{tool}unseen")) == (("continue", 0.2), {2: "good"})
    expect(page.locator("#settle")).to_be_hidden()
