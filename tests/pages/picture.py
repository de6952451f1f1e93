"""Takes the manual's pictures of the pages, on simulated tools: `python -m tests.pages.picture`."""

import io
import shutil
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from tests.pages.floor import paced, report
from tests.pages.tablet import field, named, new_tablet, press, tap
from tests.service import rig
from tests.service.test_trials import run_edge
from toolwear import Client

PICTURES = Path(__file__).parents[2] / "docs" / "pictures"
WIDTH, COLOURS = 1000, 256
TOOL_LIST = """tool,process,operation,life_passes
lathe-2/T9,grooving,,80
lathe-2/T9,grooving,O1048,25
lathe-1/T7,tapping,,45
"""


def play(server):
    client, now = server.client, datetime.now(UTC)
    for name, holes in {"mill-1/T4": 21, "mill-2/T4": 13}.items():
        for number in range(1, holes + 1):
            sensed = {"settings": {"material": "steel"}, "indicators": rig.drilled(number)[0]}
            ended_at = (now - timedelta(minutes=25 * (holes - number))).isoformat()
            client.send_pass("drilling", name, number, machine=name.partition("/")[0], ended_at=ended_at, **sensed)
    client.measure("drilling", "mill-2/T4", [165, 172], number=13)
    tapped = {"lathe-1/T5": 40, "lathe-1/T6": 40, "lathe-1/T7": 37, "lathe-1/T8": 12, "lathe-2/T7": 22, "lathe-3/T7": 9}
    for name, passes in tapped.items():
        paced(server, name, passes, 20, name.partition("/")[0], process="tapping")
    paced(server, "lathe-2/T9", 6, 20, "lathe-2", process=None)
    for machine in ("mill-1", "mill-2", "lathe-1", "lathe-2"):
        report(server, machine, "ok")
    report(server, "lathe-3", "silent", heard_s_ago=1500)

    client.start_trial("reaming")
    for life in (19, 17, 22, 16, 20, 18, 23, 19, 21):
        run_edge(client, "reaming", "mill-3/T2", life)


def take(page, name, part=None, height=None):
    """The whole page down to `height`, or one part of it. Every picture says that its tools are simulated."""
    target = page.locator(part or "main")
    target.evaluate("it => it.insertAdjacentHTML('afterbegin', '<small>Simulated tools</small>')")
    bottom = height or sum(page.locator("main").bounding_box()[side] for side in ("y", "height"))
    whole = {"full_page": True, "clip": {"x": 0, "y": 0, "width": WIDTH, "height": bottom}}
    png = target.screenshot() if part else page.screenshot(**whole)
    picture = Image.open(io.BytesIO(png)).convert("RGB").quantize(COLOURS)
    picture.save(PICTURES / f"{name}.png", optimize=True)


def take_all(page):
    shown = {
        "tools": "/",
        "tool": "/tool?process=drilling&tool=mill-2/T4",
        "due": "/due",
        "process": "/process?process=reaming",
    }
    for name, address in shown.items():
        page.goto(address)
        take(page, name, height=800 if name == "process" else None)
    take(page, "trial", "#trial")
    page.goto("/machine?machine=lathe-1")
    tap(named(page, "button", "Tick all that are due"))
    take(page, "machine")
    page.goto("/tool-list")
    file = {"name": "tools.csv", "mimeType": "text/csv", "buffer": TOOL_LIST.encode()}
    field(page, "The tool list").set_input_files(file)
    press(page.locator("form[action='/tool-list']:not(#preview)"), "Preview")
    take(page, "tool-list")


def bundles():
    return {
        "drilling": rig.drilling_bundle(served=["age_only", "linear"]),
        "tapping": rig.counted_bundle("tapping", life_passes=40, simulated=True),
        "reaming": rig.counted_bundle("reaming", life_passes=10, edge_cost=20),
    }


def main():
    PICTURES.mkdir(exist_ok=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        rig.Plant(folder, bundles()).serve() as server,
        Client(server.url) as server.client,
        sync_playwright() as playwright,
    ):
        play(server)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        take_all(new_tablet(browser, server.url, viewport={"width": WIDTH, "height": 900}, locale="en-GB"))


if __name__ == "__main__":
    main()
