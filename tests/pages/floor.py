"""A shop floor on a real server, and what an operator does at its pages."""

from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.service import rig

CHANGE = "Change the tool…"
KEY, READ_KEY = "floor-key", "wall-key"
PHONE, TABLET, WALL = ({"width": w, "height": h} for w, h in ((360, 740), (768, 1024), (1920, 1080)))


def drill(floor, tool, numbers, machine="m1", process="drilling"):
    """Simulated holes, of an edge that reaches its limit of 300 µm at about the 19th."""
    for number in numbers:
        values = {"settings": {"material": "steel"}, "indicators": rig.drilled(number)[0]}
        answer = floor.client.send_pass(process, tool, number, machine=machine, **values)
    return answer


def count(floor, tool, numbers, machine="m1", process="counted"):
    """Passes of a minute each, with no sensors."""
    for number in numbers:
        answer = floor.client.send_pass(process, tool, number, machine=machine, tool_age_s=60 * number)
    return answer


def paced(floor, tool, passes, every_min, machine, idle_min=0, process="counted"):
    """Passes at a steady pace by the clock, of which the last ended `idle_min` ago."""
    last_at = datetime.now(UTC) - timedelta(minutes=idle_min)
    for number in range(1, passes + 1):
        ended_at = (last_at - timedelta(minutes=every_min * (passes - number))).isoformat()
        answer = floor.client.send_pass(process, tool, number, machine=machine, cut_s=60, ended_at=ended_at)
    return answer


def report(floor, machine, status, **more):
    floor.client.report_machines([{"machine": machine, "status": status, "heard_s_ago": 5, "valid_for_s": 3600} | more])


def edges(floor, tool):
    """What the server has stored: each edge's row, by its number."""
    return {row["edge"]: row for row in floor.client.edges(tool=tool)}


def readings(floor, tool, edge=1):
    return {each["pass"]: each["wear_um"] for each in edges(floor, tool)[edge]["readings"]}


def passes(floor, tool):
    return {edge: (row["passes"], row["reason"]) for edge, row in edges(floor, tool).items()}


def judgements(floor, tool, edge=1):
    return {each["pass"]: each["judged"] for each in edges(floor, tool)[edge]["judgements"]}


def open_tool(page, tool, process="drilling", **more):
    page.goto(f"/tool?{urlencode({'process': process, 'tool': tool} | more)}")


def type_in(page, label, text):
    field = page.get_by_label(label, exact=True)
    field.clear()
    field.press_sequentially(text)


def press(page, name):
    """Presses a button, and waits until the server's reply is on the page."""
    button = page.get_by_role("button", name=name, exact=isinstance(name, str)).first
    button.wait_for()  # A link that was just tapped may still be loading.
    page.evaluate("document.querySelector('main').dataset.before = true")
    button.click()
    expect(page.locator("main[data-before]")).to_have_count(0)


def measure(page, text, after_pass=None):
    type_in(page, "Wear, µm", text)
    if after_pass is not None:
        type_in(page, "After pass", str(after_pass))
    press(page, "Save")


def said(page, kind, text):
    expect(page.locator(f"#message.{kind}")).to_contain_text(text)


def refresh(page):
    """What the page does by itself every few seconds."""
    page.evaluate("refresh()")
