"""The engineer's report, on simulated edges."""

import itertools
import json
import re
import shutil
from dataclasses import replace
from datetime import UTC, datetime
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from tests.lives.edges import COUNTED, edge, edges, trained_on
from tests.model.playing import LOADED as READ
from tests.model.playing import loaded_lives
from toolwear.models.lives import RISKS
from toolwear_training.scoring.nested import rescored
from toolwear_training.scoring.report import write_reports
from toolwear_training.scoring.risks import recommended_risk, stop_figures

LIVES = [replace(life, wear_um=dict(list(life.wear_um.items())[1::2])) for life in loaded_lives(5, passes=16)]


@pytest.fixture(scope="module")
def reading():
    return trained_on(READ, LIVES)


@pytest.fixture(scope="module")
def reports(reading, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    write_reports(folder, reading, version="simulated:0123456789", verdict="It is the first.", serves=True)
    return folder


def page_of(folder, trained=None, **heading):
    if trained:
        write_reports(folder, trained, **heading)
    return " ".join((folder / "report.html").read_text(encoding="utf-8").split())


def rows_of(page, table):
    body = re.search(f'<table id="{table}">.*?</thead>(.*?)</table>', page)[1]
    return [re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", row) for row in body.split("</tr>")[:-1]]


def test_each_tool_has_its_error_the_largest_first(reports):
    rows = pd.read_csv(reports / "predictions.csv")
    errors = (rows["estimate_um"] - rows["measured_um"]).abs().groupby(rows["tool"]).mean().sort_values()[::-1]
    assert [row[:3] for row in rows_of(page_of(reports), "tools")] == [
        [t, "8", f"{um:.1f}"] for t, um in errors.items()
    ]


def test_with_many_tools_the_plots_keep_the_order_that_they_claim(tmp_path):
    page = page_of(tmp_path, trained_on(COUNTED, edges(30, median=12)))
    listed = rows_of(page, "tools")
    errors = [int(row[2].removesuffix("%")) for row in listed]
    texts = ElementTree.parse(tmp_path / "held_out.svg").iter("{http://www.w3.org/2000/svg}text")
    places = [[row[0] for row in listed].index(each.text) for each in texts if re.fullmatch(r"E\d+", each.text)]
    assert (len(listed), errors) == (30, sorted(errors, reverse=True))
    assert (len(places), places[0], places[-1], places) == (24, 0, 29, sorted(places))
    assert "These 24 are spread evenly over the 30" in page


def test_every_risk_has_a_row_that_says_what_setting_it_would_bring(reading, reports):
    rows = {row[0]: row for row in rows_of(page_of(reports), "risks")}
    assert list(rows) == [f"{risk:g}{' (today)' * (risk == 0.2)}" for risk in RISKS[1:-1]]
    for risk in (0.02, 0.5):
        again = rescored(reading, replace(READ, risk=risk), LIVES)
        assert again.metrics["say"]["basis"] == "wear"
        served = again.metrics["served"]
        assert (rows[f"{risk:g}"][1], rows[f"{risk:g}"][3]) == (
            f"{served['life_used']:.0%}",
            str(served["overrun_passes"]),
        )


def test_the_cost_of_a_rule_by_hand():
    process, lives = replace(COUNTED, edge_cost=10, failure_cost=100), [edge("A", 20), edge("B", 12)]
    figures = stop_figures(process, lives, {"A": 18, "B": 18})
    assert (figures["overruns"], figures["unstopped"], figures["cost"]) == (1, 1, 100 * (2 * 10 + 100) / (18 + 12))


def test_where_costs_are_known_the_cheapest_risk_is_recommended(reading, tmp_path):
    page = page_of(tmp_path, rescored(reading, replace(READ, edge_cost=18, failure_cost=400), LIVES))
    costs = {row[0].split()[0]: float(row[6].replace(",", "")) for row in rows_of(page, "risks")}
    assert f'id="recommended">risk: {min(costs, key=costs.get)}</b> cost the least' in page


@pytest.mark.parametrize(
    ("overrun_passes", "unstopped", "risk"),
    [([0, 0, 1, 4], 0, 0.2), ([0, 0, 0, 0], 0, 0.4), ([1, 1, 1, 1], 1, 0.2), ([0, 1, 1, 1], 0, 0.05)],
)
def test_without_costs_no_risk_is_recommended_that_hides_an_overrun_or_is_above_a_half(overrun_passes, unstopped, risk):
    curve = pd.DataFrame({"policy": "served", "risk": [0.05, 0.2, 0.4, 0.9], "life_used": [0.7, 0.8, 0.9, 1]})
    assert recommended_risk(curve.assign(overrun_passes=overrun_passes, unstopped=unstopped, cost=None), 0.2) == risk


def test_the_report_has_its_version_and_date_and_never_calls_a_refused_model_served(reading, reports, tmp_path):
    assert f"Model simulated:0123456789. Reported {datetime.now(UTC):%Y-%m}" in page_of(reports)
    assert "This model served" in page_of(reports)
    refused = page_of(tmp_path, reading, verdict="Refused by the gate: worse.", serves=False)
    assert "This model does not serve.</b> Refused by the gate: worse." in refused
    assert "served" not in re.sub('src="[^"]*"', "", refused)


def test_a_tool_that_was_never_told_to_change_is_named_and_few_lives_are_called_few(tmp_path):
    page = page_of(tmp_path, trained_on(COUNTED, [edge(f"E{life}", life) for life in (8, 30, 32, 34)]))
    assert rows_of(page, "tools")[0][::4] == ["E8", "never told to change"]
    assert "1 of the 4 that ended was never told to change. Such a tool counts as stopped where its record" in page
    assert "<b>at least 1</b>passes cut past" in page
    assert "Only 4 tools ended" in page
    assert "by more than chance" not in page


def test_a_retired_tool_shows_the_error_that_it_is_ordered_by_and_its_false_change(tmp_path):
    lives = [*edges(5, median=12, scatter=0.1), edge("long", 99, retired_at=16), edge("short", 99, retired_at=3)]
    page = page_of(tmp_path, trained_on(replace(COUNTED, life_passes=14, shadow=True), lives))
    rows = {row[0]: row for row in rows_of(page, "tools")}
    errors = [int(row[2].removeprefix("at least ").removesuffix("%")) for row in rows.values()]
    assert errors == sorted(errors, reverse=True)
    assert (rows["long"][4], rows["short"][2:]) == ("retired, with a false change", ["at least 0%", "–", "retired"])
    assert "This model doesn't advise today" in page


def test_the_median_and_the_power_law_stand_beside_the_model(reading, reports):
    baselines = reading.metrics["baselines"]
    misses = [
        abs(um - np.median([other_um for other in LIVES if other is not life for other_um in other.wear_um.values()]))
        for life in LIVES
        for um in life.wear_um.values()
    ]
    assert baselines["median"]["mae_um"] == pytest.approx(np.mean(misses), abs=1e-3)
    for name in ("median", "power_law"):
        assert f"<th>{name}</th><td>{baselines[name]['mae_um']:.1f}</td>" in page_of(reports)


def test_the_report_says_which_readings_are_lacking(tmp_path):
    lives = [replace(life, wear_um={16: life.wear_um[16] / 3}) for life in LIVES[:3]]
    page = page_of(tmp_path, trained_on(READ, lives))
    assert "No tool was measured between passes 0 and 16" in page
    assert "No reading is past the limit of 300 µm" in page


def test_the_summary_fits_a_line_and_an_unmeasured_pass_has_no_reading(reading, reports):
    summary = json.loads((reports / "summary.json").read_text())
    assert (len(json.dumps(summary)) < 200, summary["mae_um"]) == (True, reading.metrics["served"]["mae_um"])
    rows = pd.read_csv(reports / "predictions.csv")
    assert (rows["measured_um"].isna() == (rows["pass"] % 2 == 1)).all()


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_long_names_print_over_nothing(tmp_path):
    from playwright.sync_api import sync_playwright

    write_reports(tmp_path, trained_on(COUNTED, [edge(f"{'WM' * 60}/{life}", life) for life in range(10, 18)]))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto((tmp_path / "held_out.svg").as_uri())
        titles = [each.bounding_box() for each in page.locator("text", has_text="WM").all()]
        page.goto((tmp_path / "report.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert len(titles) == 8
    for left, right in itertools.pairwise(titles):
        assert left["x"] + left["width"] < right["x"] or left["y"] + left["height"] < right["y"]
