"""An engineer sets up the shop in a browser."""

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.pages.conftest import browser  # noqa: F401
from tests.pages.tablet import (
    PHONE,
    download,
    field,
    follow,
    named,
    new_tablet,
    open_tool,
    press,
    said,
    type_in,
    unfold,
)
from tests.rules.calls import ADMIN_KEY, KEY, cut, rules_of, upload
from tests.service import rig


@pytest.fixture
def page(browser, shop):  # noqa: F811
    opened = new_tablet(browser, shop.url, ADMIN_KEY, viewport=PHONE)
    with opened.context:
        yield opened
        assert opened.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_rules_are_edited_on_the_page_and_a_colleagues_change_stands(page, shop, name):
    shop.client.set_rules(name, {"life_passes": 20, "operations": {"O9": {"life_s": 50}}})
    cut(shop, name, name, operation="<O1>")
    page.goto(f"/process?process={name}")
    shop.client.change_rules(name, {"life_passes": 28}, by="Ben")
    typed = {
        "Life, passes, <O1>": "eight",
        "Life, seconds of cutting, O9": "",
        "Another operation": "O2",
        "Life, seconds of cutting, another operation": "900 s",
        "Cost of an edge": "4,5",
        "Your name": "Ana",
    }
    for label, text in typed.items():
        type_in(page, label, text)
    press(page, "Save the rules")
    said(page, "error", "<O1>.life_passes")
    type_in(page, "Life, passes, <O1>", "8")
    press(page, "Save the rules")
    said(page, "done", "Saved")
    operations = {"<O1>": {"life_passes": 8}, "O2": {"life_s": 900}}
    assert rules_of(shop, name) == {"life_passes": 28, "edge_cost": 4.5, "operations": operations}
    expect(page.locator("#history tr")).to_contain_text(["Ana", "Life, passes: 20 → 28", "Made the process"])
    press(page, "Save the rules")
    said(page, "note", "Nothing changed")

    page.context.request.post("/sign-in", form={"key": KEY})
    page.reload()
    expect(field(page, "Life, passes")).to_be_disabled()


def test_a_model_is_served_and_rolled_back(page, shop, name):
    first = shop.client.set_rules(name, {"life_passes": 9})["model"]
    second = shop.plant.register(name, rig.counted_bundle(name, life_passes=9))
    page.goto(f"/process?process={name}")
    for button, version in (("Serve this", second), ("Roll back", first)):
        press(page, button)
        said(page, "done", f"{version} serves")
        assert shop.client.process(name)["model"] == version


def test_the_tool_list_is_downloaded_previewed_and_saved(page, shop, name, tmp_path):
    upload(shop, f"tool,process,life_passes\n{name},{name},10")
    page.goto("/processes")
    follow(page, "The tool list")
    download(named(page, "link", "Download the workbook")).save_as(file := tmp_path / "tools.xlsx")
    book = openpyxl.load_workbook(file)
    life = next(row[3] for row in book.active if row[0].value == name)
    for life.value in ("lots", 12):
        book.save(file)
        field(page, "The tool list").set_input_files(file)
        press(page.locator("form[action='/tool-list']:not(#preview)"), "Preview")
        if life.value == "lots":
            said(page, "error", f"row {life.row}: ")
    expect(page.locator("#preview li")).to_have_text(["Life, passes: 10 → 12"])
    assert rules_of(shop, name) == {"life_passes": 10}
    press(page, "Save these changes")
    said(page, "done", "1 process")
    assert rules_of(shop, name) == {"life_passes": 12}


def test_the_list_says_what_advises_and_begins_with_those_in_need(page, shop, name):
    upload(
        shop, "\n".join(["tool,process,life_passes", *(f"{name}/{n},{name}-{n},{n % 55 or ''}" for n in range(1, 61))])
    )
    page.goto(f"/processes?search={name}-")
    expect(page.locator("#processes > p").first).to_have_text("60 processes. 1 needs something.")
    expect(page.locator(".edges li")).to_have_count(50)
    expect(page.locator(".edges li").nth(0)).to_contain_text(f"Needs a life {name}-55")
    expect(page.locator(".edges li").nth(1)).to_contain_text(f"Fixed life {name}-1")
    follow(page, "More →")
    expect(page.locator(".edges li")).to_have_count(10)


def test_a_pocket_gets_another_kind_of_cutter_in_one_step(page, shop, name):
    shop.client.set_rules(name, {"life_passes": 10})
    cut(shop, name, name, 2)
    open_tool(page, name, name)
    unfold(page, "Put it into another process")
    type_in(page, "Process", f"{name}-tap")
    type_in(page, "Life, passes", "50")
    press(page, "It is another cutter")
    said(page, "done", "counts from zero")
    expect(page.locator("#history")).to_contain_text(f"Put {name} into the process")
    assert shop.client.tools(name) == [] and rules_of(shop, f"{name}-tap") == {"life_passes": 50}


@pytest.mark.parametrize("own_life", [True, False])
def test_a_tool_with_no_life_stands_out_and_gets_one_in_one_step(page, shop, name, own_life):
    shop.client.set_rules(f"{name}-drills", {"life_passes": 4})
    cut(shop, name, None, 3)
    open_tool(page, name, "unassigned")
    expect(page.locator("#needs-life")).to_contain_text("needs a life")
    type_in(page, *(("Life, passes", "4") if own_life else ("Process", f"{name}-drills")))
    press(page, "Give it this life")
    said(page, "done", "keeps what it has cut")
    expect(page.locator("#needs-life")).to_have_count(0)
    answer = cut(shop, name, None)
    assert (answer["process"], answer["action"]) == (name if own_life else f"{name}-drills", "change_now")


def test_a_log_of_changes_is_previewed_and_saved(page, shop, name):
    upload(shop, f"tool,process\n{name}/T3,{name}")
    log = f"Date,Machine,Tool,Pieces,Reason\n2026-05-11,{name},T3,118,worn\n2026-05-12,{name},T4,9,worn"
    page.goto("/tool-list")
    field(page, "The log of changes").set_input_files({"name": "a", "mimeType": "", "buffer": log.encode()})
    press(page.locator("form[action='/past-lives']"), "Preview")
    expect(page.locator("#preview")).to_contain_text("118 worn")
    expect(page.locator("#preview")).to_contain_text(f"line 3: {name}/T4 is in no process")
    assert shop.client.edges(name) == []
    press(page, "Save these edges")
    said(page, "done", "1 past edge")
    assert [each["passes"] for each in shop.client.edges(name)] == [118]
