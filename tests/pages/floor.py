"""A shop floor on a real server, and what an operator does at its pages."""

from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.service import rig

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


def edges(floor, tool):
    """What the server has stored: each edge's row, by its number."""
    return {row["edge"]: row for row in floor.client.edges(tool=tool)}


def readings(floor, tool, edge=1):
    return {each["pass"]: each["wear_um"] for each in edges(floor, tool)[edge]["readings"]}


def open_tool(page, tool, process="drilling", **more):
    page.goto(f"/tool?{urlencode({'process': process, 'tool': tool} | more)}")


def type_in(page, label, text):
    field = page.get_by_label(label, exact=True)
    field.clear()
    field.press_sequentially(text)


def press(page, name):
    """Presses a button, and waits until the server's reply is on the page."""
    page.evaluate("document.querySelector('main').dataset.before = true")
    page.get_by_role("button", name=name, exact=isinstance(name, str)).first.click()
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
