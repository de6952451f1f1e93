"""A trial from its first button to the saving, in a browser."""

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.pages.floor import KEY
from tests.pages.tablet import (
    PHONE,
    choose,
    download,
    follow,
    named,
    new_tablet,
    open_tool,
    pick_date,
    press,
    said,
    unfold,
)
from tests.service import rig
from tests.service.test_trials import cut_to_a_stop, run_edge
from toolwear import Client

ADMIN_KEY = "office-key"


@pytest.fixture(scope="module")
def floor(tmp_path_factory):
    plant = rig.Plant(tmp_path_factory.mktemp("office"), {"counted": rig.counted_bundle("counted", life_passes=10)})
    with (
        plant.serve(TOOLWEAR_API_KEYS=KEY, TOOLWEAR_ADMIN_KEYS=ADMIN_KEY) as server,
        Client(server.url, key=ADMIN_KEY) as server.client,
    ):
        yield server


@pytest.fixture
def page(browser, floor):
    opened = new_tablet(browser, floor.url, ADMIN_KEY)
    with opened.context:
        yield opened


def test_one_button_starts_a_trial_one_accepts_its_life_and_the_value_shows_the_gain(floor, page):
    client, name = floor.client, "<b>reaming</b>"
    client.set_rules(name, {"life_passes": 10, "edge_cost": 20})
    client.set_count(name, "used", passes=5)
    run_edge(client, name, "used", 99)
    page.goto(f"/value?process={name}")
    follow(page.locator("#worth-a-trial"), name)
    press(page, "Start a trial")
    expect(page.locator("#trial")).to_contain_text("0 of its 9 edges are done")

    cut_to_a_stop(client, name, "T1")
    open_tool(page, "T1", name)
    expect(page.locator("main")).to_contain_text("The edge is on trial")
    press(page, "Good")
    for life in (99, 99, 16, 99, 99, 99, 99, 99, 99):
        run_edge(client, name, "T1", life)

    assert "Try a longer life: `life_passes: 14`" in floor.plant.run("models", "--process", name).stdout
    page.goto("/processes")
    expect(page.locator("li", has_text=name)).to_contain_text("Another life is proposed")
    page.goto(f"/process?process={name}")
    expect(page.locator("#trial")).to_contain_text("10 → 14")
    expect(page.locator("#trial svg")).to_contain_text("Proposed")
    unfold(page, "Which edges count: 9 of the last 10")
    expect(page.locator("#counted tr", has_text="used, edge 1")).to_contain_text("Doesn't count. It was put in used")
    expect(page.locator("#counted tr", has_text="T1, edge 3")).to_contain_text("Called worn at the stop after pass 17")
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    press(page, "Accept the life")
    said(page, "done", "Saved")
    assert client.process(name)["life_passes"] == 14
    expect(page.locator("#trial")).to_contain_text("run another")

    def saving():
        page.goto(f"/value?process={name}&machine=m9")
        return page.locator("dl div", has_text="Money saved").locator("dd")

    run_edge(client, name, "T2", 99, machine="m9")
    expect(saving()).to_have_text("8.00")
    press(page, "Measure against today's life")
    run_edge(client, name, "T2", 99, machine="m9")
    expect(saving()).to_have_text("8.00")


def test_only_an_admin_starts_a_trial_or_resets_the_value(floor):
    headers = {"Authorization": f"Bearer {KEY}"}
    calls = [
        floor.http.post("/v1/trials", json={"process": "counted"}, headers=headers),
        floor.http.delete("/v1/trials?process=counted", headers=headers),
        *(
            floor.http.post(path, data={"process": "counted"}, headers=headers)
            for path in ("/process/trial", "/value/baseline")
        ),
    ]
    assert {each.status_code for each in calls} == {403}
    assert "Start a trial" not in floor.http.get("/process?process=counted", headers=headers).text


def test_processes_are_ranked_by_cost_or_by_edges_and_examples_do_not_count(floor, page):
    for name, cost, tools in (("rank-dear", 90, "A"), ("rank-busy", 5, "ABC"), ("rank-none", 999, ["example/T1"])):
        floor.client.set_rules(name, {"life_passes": 2, "edge_cost": cost})
        for tool in tools:
            run_edge(floor.client, name, tool, 99, machine="ranked")
    page.goto("/value")
    choose(page, "Machine", "ranked")  # It has no running edge.
    press(page, "Show")
    expect(page.locator("#ranking a")).to_have_text(["rank-dear", "rank-busy"])
    choose(page, "Rank by", "Edges a week")
    press(page, "Show")
    expect(page.locator("#ranking a")).to_have_text(["rank-busy", "rank-dear"])


def test_the_workbook_is_of_the_dates_typed_beside_it_and_names_them(page, tmp_path):
    page.goto("/value")
    pick_date(page, "From", "2025-03-01")
    pick_date(page, "To", "2025-03-31")
    workbook = download(named(page, "button", "Workbook"))
    assert workbook.suggested_filename == "toolwear-value-2025-03-01-to-2025-03-31.xlsx"
    workbook.save_as(tmp_path / "value.xlsx")
    assert openpyxl.load_workbook(tmp_path / "value.xlsx")["Notes"]["A1"].value == "From 2025-03-01 to 2025-03-31"
