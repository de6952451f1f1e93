"""A month is played through the server. The command, its workbook and the page must all match the sums below."""

import dataclasses
import io
import json
from datetime import UTC, datetime

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.pages.floor import count, drill
from tests.pages.tablet import pick_date, press
from tests.service import rig
from toolwear.cli.main import main
from toolwear.models.bundle import pack
from toolwear.store import baselines, registry, rules
from toolwear.store.tables import edges

PROCESS, ODD_MACHINE, ODD_TOOL = "turning", "=1+1", "{=A1}"
COSTS = {"edge_cost": 18, "failure_cost": 400}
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
    floor.plant.register(PROCESS, rig.counted_bundle(PROCESS, life_passes=10, **COSTS, simulated=True))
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
    pick_date(page, "From", "2025-03-01")
    pick_date(page, "To", "2025-03-31")
    press(page, "Show")
    expect(page.locator("main")).to_contain_text("From 2025-03-01 to 2025-03-31")
    expect(page.locator("main")).to_contain_text("The records show no saving")
    expect(page.locator("tr", has_text="Spent on failures").locator("td")).to_have_text(
        ["1,200.00", "0.00", "1,200.00"]
    )


def drilling_against_a_fixed_life(floor, name, **keys):
    """The floor's model, under other rules. Its four held-out edges count thrice, so that it can prove itself."""
    with floor.plant.store() as store:
        bundle = registry.serving_model(store, "drilling").bundle
    evidence = dataclasses.replace(bundle.evidence, edges=3 * bundle.evidence.edges)
    process = dataclasses.replace(bundle.process, **COSTS, **keys)
    floor.plant.register(name, pack(dataclasses.replace(bundle, name=name, process=process, evidence=evidence)))


def of_process(name, printed):
    return next(each for each in json.loads(printed)["processes"] if each["process"] == name)


def test_a_model_is_credited_with_the_life_that_it_allowed_and_charged_for_a_breakage(floor, monkeypatch, capsys):
    # The model may run an edge to 10 passes, far short of the limit.
    drilling_against_a_fixed_life(floor, "boring", life_passes=8)
    answers = [
        drill(floor, tool, range(1, last + 1), process="boring") for tool, last in zip("ABC", (10, 12, 9), strict=True)
    ]
    assert (answers[0]["basis"], answers[0]["action"]) == ("wear", "change_now")
    floor.client.measure("boring", "A", answers[0]["wear_um"]["estimate"] + 4)
    for tool, reason in zip("ABC", ("scheduled", "scheduled", "broken"), strict=True):
        floor.client.change_tool("boring", tool, reason)

    by_hand = {
        "life_percent": round(100 * (10 + 12 + 9) / 3 / 8, 1),
        "followed": 1,
        "ignored": 1,
        "edges_saved": 2 / 8 + 2 / 8 + 0,
        "unchecked": 1,
        "failures_added": 1,
        "saving": 0.5 * 18 - 400,
        "mae_um": 4,
        "bias_um": -4,
    }
    found = of_process("boring", value(floor, monkeypatch, capsys, "--json"))
    assert {name: found[name] for name in by_hand} == by_hand
    assert "a loss of 391.00" in found["verdict"]


def test_a_later_fixed_life_cost_or_reset_changes_no_past_saving(floor, monkeypatch, capsys):
    def change_rules(**changes):
        with floor.plant.store() as store:
            rules.change(store, "spotting", changes)

    def saved():
        found = of_process("spotting", value(floor, monkeypatch, capsys, "--json"))
        return found["edges_saved"], found["saving"]

    drilling_against_a_fixed_life(floor, "spotting", life_passes=8)
    change_rules(edge_cost=None)
    drill(floor, "A", range(1, 11), process="spotting")
    floor.client.change_tool("spotting", "A", "scheduled")
    assert saved() == (2 / 8, None)
    change_rules(edge_cost=20)
    assert saved() == (2 / 8, 5)

    # B runs to the old fixed life, which is halved just before it is taken out.
    drill(floor, "B", range(1, 9), process="spotting")
    change_rules(life_passes=4, edge_cost=100)
    floor.client.change_tool("spotting", "B", "scheduled")
    assert saved() == (2 / 8, 5)
    with floor.plant.store() as store:
        baselines.reset(store.database, "spotting", by=None, key=None)
    drill(floor, "C", range(1, 6), process="spotting")
    floor.client.change_tool("spotting", "C", "scheduled")
    assert saved() == (2 / 8 + 1 / 4, 5 + 25)
    change_rules(life_passes=None)
    assert saved() == (2 / 8 + 1 / 4, 5 + 25)


def test_a_model_in_shadow_is_told_apart_from_what_happened(floor, monkeypatch, capsys):
    drilling_against_a_fixed_life(floor, "reaming", life_passes=22, shadow=True)
    said = [drill(floor, "A", [number], process="reaming")["shadow"]["action"] for number in range(1, 23)]
    called_at = said.index("change_now") + 1
    floor.client.measure("reaming", "A", 340, number=21)
    drill(floor, "B", range(1, 6), process="reaming")
    for tool in "AB":
        floor.client.change_tool("reaming", tool, "scheduled")

    found = of_process("reaming", value(floor, monkeypatch, capsys, "--json"))
    assert (found["shadow_passes_given_up"], found["saving"]) == (22 - called_at, 0)
    assert "would have changed 1 edge sooner, avoiding 2 known failures, and run 1 on" in found["verdict"]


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
