"""Takes the manual's picture of the pages, on simulated tools: `python -m tests.pages.picture`."""

import base64
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.pages.floor import count, drill
from tests.service import rig
from toolwear import Client

PICTURE = Path(__file__).parents[2] / "docs" / "shop-floor.png"
TABLET = {"width": 800, "height": 1120}
SHOWN = {"The tools by urgency": "/", "One tool": "/tool?process=drilling&tool=mill-2/T4"}
FIGURE = """
<figure style="margin: 8px; font: 18px system-ui">
  <figcaption><b>{title}.</b> Simulated data.</figcaption>
  <img src="data:image/png;base64,{png}" style="margin-top: 8px; border: 1px solid #8894a0; border-radius: 10px">
</figure>
"""


def play(server):
    for name, holes in {"mill-1/T4": 21, "mill-3/T4": 18, "mill-4/T4": 17, "mill-2/T4": 13, "mill-5/T4": 5}.items():
        drill(server, name, range(1, holes + 1), name.partition("/")[0])
    server.client.measure("drilling", "mill-2/T4", 172, number=13)
    for name, passes in {"lathe-1/T7": 37, "lathe-2/T7": 22, "lathe-3/T7": 9, "lathe-4/T7": 2}.items():
        count(server, name, range(1, passes + 1), name.partition("/")[0], "tapping")


def main():
    bundles = {
        "drilling": rig.drilling_bundle(served=["age_only", "linear"]),
        "tapping": rig.counted_bundle("tapping", life_passes=40, simulated=True),
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        rig.Plant(folder, bundles).serve() as server,
        Client(server.url) as server.client,
        sync_playwright() as playwright,
    ):
        play(server)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(viewport=TABLET)
        figures = []
        for title, address in SHOWN.items():
            page.goto(server.url + address)
            figures.append(FIGURE.format(title=title, png=base64.b64encode(page.screenshot()).decode()))
        page.goto("about:blank")
        page.set_content(f'<main style="display: flex; width: max-content">{"".join(figures)}</main>')
        page.locator("main").screenshot(path=PICTURE)


if __name__ == "__main__":
    main()
