"""A month is played through the server. The command, its workbook and the page must all match the sums below."""

import io
import json
from datetime import UTC, datetime

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.pages.floor import count
from toolwear.models.bundle import pack, untrained
from toolwear.process import Process
from toolwear.store.tables import edges

PROCESS, ODD_MACHINE, ODD_TOOL = "turning", "=1+1", "{=A1}"
MARCH = ("--since", "2025-03-01", "--until", "2025-03-31")

# The fixed life is 10 passes, an edge costs 18 and a failure 400.
# Machine, passes, a judgement, the reason for the change, and its day.
PLAYED = [
    ("lathe", 10, None, "scheduled", "2025-02-28T23:59"),
    ("lathe", 10, None, "worn", "2025-03-01T00:00"),
    ("lathe", 13, (12, "worn"), "worn", "2025-03-09T10:00"),
    ("lathe", 4, None, "broken", "2025-03-17T10:00"),
    (ODD_MACHINE, 12, (10, "good"), "scheduled", "2025-03-24T10:00"),
    (ODD_MACHINE, 6, None, "other", "2025-03-31T23:59"),
    (ODD_MACHINE, 10, None, "scheduled", "2025-04-01T00:00"),
]
BY_HAND = {
    "edges": 5,
    "mean_life_passes": (10 + 13 + 4 + 12 + 6) / 5,
    "life_percent": 90,
    "followed": 1,
    "overruled": 1,
    "ignored": 1,
    "passes_after_change_now": 3 + 2,
    "breakages": 1,
    "passes_past_limit": 2,
    "mae_um": None,
    "edge_spend": 5 * 18,
    "failure_spend": (1 + 2) * 400,
    "saving": 0,
}


@pytest.fixture(scope="module")
def month(floor):
    process = Process(life_passes=10, edge_cost=18, failure_cost=400, simulated=True)
    floor.plant.register(PROCESS, pack(untrained(PROCESS, process)))
    for machine, passes, judgement, reason, day in PLAYED:
        tool = ODD_TOOL if machine == ODD_MACHINE else "T1"
        for number in range(1, passes + 1):
            edge = count(floor, tool, [number], machine, PROCESS)["edge"]
            if judgement and judgement[0] == number:
                floor.client.judge(PROCESS, tool, judgement[1], edge=edge)
        floor.client.change_tool(PROCESS, tool, reason)
        ended_at = datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()
        with floor.plant.store() as store, store.database.writing() as connection:
            connection.execute(
                edges.update().filter_by(process=PROCESS, tool=tool, edge=edge).values(ended_at=ended_at)
            )


def value(floor, monkeypatch, capsys, *arguments):
    from toolwear.cli.main import main

    monkeypatch.chdir(floor.plant.folder)
    status = main(["value", *map(str, arguments)])
    printed = capsys.readouterr()
    return printed.err if status else printed.out


def test_the_command_matches_a_hand_calculation(month, floor, monkeypatch, capsys):
    (found,) = json.loads(value(floor, monkeypatch, capsys, *MARCH, "--json"))["processes"]
    assert {name: found[name] for name in BY_HAND} == BY_HAND
    assert {each["machine"]: (each["edges"], each["failure_spend"]) for each in found["machines"]} == {
        "lathe": (3, 1200),
        ODD_MACHINE: (2, 0),
    }
    lines = [line.split() for line in value(floor, monkeypatch, capsys, *MARCH).splitlines()]
    assert ["turning", "(simulated)"] in lines and ["Edges", "used", "5", "2", "3"] in lines


def test_the_workbook_holds_the_same_and_keeps_names_as_text(month, floor, monkeypatch, capsys, tmp_path):
    value(floor, monkeypatch, capsys, *MARCH, "--xlsx", tmp_path / "march.xlsx")
    served = floor.http.get("/value.xlsx?since=2025-03-01&until=2025-03-31").content
    for book in map(openpyxl.load_workbook, (tmp_path / "march.xlsx", io.BytesIO(served))):
        headings, total, _, odd_machine, _ = book["Value"].values
        assert dict(zip(headings, total, strict=True))["Money: Spent on failures"] == BY_HAND["failure_spend"]
        assert odd_machine[1] == ODD_MACHINE
        assert [(row[2], row[6]) for row in book["Edges"].values][-2:] == [(ODD_TOOL, 12), (ODD_TOOL, 6)]
        assert "f" not in {cell.data_type for sheet in book for row in sheet for cell in row}


def test_the_page_holds_the_same(month, page):
    page.goto("/value")
    page.get_by_label("From").fill("2025-03-01")
    page.get_by_label("To", exact=True).fill("2025-03-31")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("main")).to_contain_text("From 2025-03-01 to 2025-03-31")
    expect(page.locator("main")).to_contain_text("The records show no saving")
    expect(page.locator("tr", has_text="Spent on failures").locator("td")).to_have_text(
        ["1,200.00", "0.00", "1,200.00"]
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--since", "01/02/2025"], "year, month and day"),
        (["--since", "2025-03-02", "--until", "2025-03-01"], "before it begins"),
        (["--xlsx", "no/such/folder.xlsx"], "can't be written"),
    ],
)
def test_bad_options_are_refused_with_their_cause(floor, monkeypatch, capsys, arguments, cause):
    assert cause in value(floor, monkeypatch, capsys, *arguments)
