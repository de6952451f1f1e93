import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service import rig
from tests.service.calls import hole
from toolwear import Client

CHROMIUM = shutil.which("chromium")
KEY = "floor-key"
ODD_NAME = "<img src=x>&Fräser 6/7"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def floor(tmp_path_factory, drilling_bundle):
    plant = rig.Plant(tmp_path_factory.mktemp("floor"), {"drilling": drilling_bundle})
    with plant.serve(TOOLWEAR_API_KEYS=KEY) as server, Client(server.url, key=KEY) as server.client:
        for tool, machine, passes in (("fresh", "m1", 2), (ODD_NAME, "m2", 8), ("worn", "m1", 21)):
            for number in range(1, passes + 1):
                drill(server, tool, number, machine)
        yield server


def drill(server, tool, number, machine):
    values = {key: hole(tool, number)[key] for key in ("settings", "indicators")}
    server.client.send_pass("drilling", tool, number, machine=machine, **values)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, floor):
    """A tablet that has signed in. It must fetch nothing from elsewhere, and run into no error."""
    page, trouble = browser.new_page(viewport={"width": 768, "height": 1024}), []
    page.route(
        lambda url: not url.startswith(floor.url), lambda route: (trouble.append(route.request.url), route.abort())
    )
    page.on("pageerror", trouble.append)
    page.clock.install()
    assert page.goto(floor.url).status == 401
    for key in ("wrong", KEY):
        page.get_by_label("Key").fill(key)
        page.get_by_role("button").click()
    expect(page.locator("h1")).to_have_text("Tools by urgency")
    yield page
    page.close()
    assert trouble == []


def test_tools_are_listed_by_urgency_filtered_and_refreshed(page, floor):
    expect(page.locator("td.name a")).to_have_text(["worn", ODD_NAME, "fresh"])
    expect(page.locator("tbody tr").first).to_contain_text("Change now")
    expect(page.locator("tbody tr").first).to_contain_text("ago")
    assert page.evaluate("document.documentElement.scrollWidth") <= 768
    with page.expect_navigation():
        page.locator("#filter-machine").select_option("m1")
    expect(page.locator("td.name a")).to_have_text(["worn", "fresh"])

    drill(floor, "newcomer", 1, "m1")
    page.clock.run_for(5000)
    expect(page.locator("td.name a")).to_have_text(["worn", "fresh", "newcomer"])
    page.context.set_offline(True)
    page.clock.run_for(5000)
    expect(page.locator("#offline")).to_be_visible()


def test_a_measurement_and_a_tool_change_are_entered(page, floor):
    page.get_by_role("link", name=ODD_NAME).click()
    expect(page.locator("h1")).to_have_text(ODD_NAME)
    assert len(page.locator("polyline.estimate").get_attribute("points").split()) == 8

    for typed, shown in (("0.31", "looks like mm"), ("310", "The measurement is saved")):
        page.get_by_label("Wear, µm").fill(typed)
        page.get_by_role("button", name="Save measurement").click()
        expect(page.locator(".message:visible")).to_contain_text(shown)
    expect(page.locator(".badge")).to_contain_text("Change now")
    assert page.locator("svg .measured").bounding_box()["y"] < page.locator("svg path.limit").bounding_box()["y"]
    page.get_by_role("button", name="Withdraw").click()
    expect(page.locator(".badge")).to_contain_text("Continue")

    page.get_by_label("Reason").select_option("broken")
    page.get_by_role("button", name="End edge 1").click()
    expect(page.locator(".badge")).to_contain_text("broken")
    assert floor.client.tools(tool=ODD_NAME) == []


def test_the_api_docs_need_no_internet(page):
    page.get_by_role("link", name="API").click()
    expect(page.get_by_text("Assess and store a pass")).to_be_visible(timeout=30_000)
