"""Candidates and the report, on simulated tools."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from toolwear.process import Process
from toolwear_training.pipeline.loading import load_lives
from toolwear_training.pipeline.params import params_for
from toolwear_training.pipeline.presets import apply_preset
from toolwear_training.scoring.candidates import score_candidates
from toolwear_training.scoring.candidates.forecasts import ForecastPass, window_figures
from toolwear_training.scoring.nested import train
from toolwear_training.scoring.report import write_reports
from toolwear_training.scoring.report.tables import confusion, first_severe

MARKUP = '<img src=x onerror="document.title=1"> $\\frac$ 刀'
CANDIDATES = ["rnn", "forest_scattering", "svm_cwt", "at_once"]
PARAMS = apply_preset(params_for(None, "any") | {"served": ["linear"], "candidates": CANDIDATES, "explained": None})


@pytest.fixture(scope="module")
def milling(simulated_milling):
    process, (first, *others) = load_lives([simulated_milling], PARAMS["features"])
    return process, [replace(first, tool=MARKUP), *others]


@pytest.fixture(scope="module")
def candidates(milling):
    return score_candidates(*milling, PARAMS)


def test_candidates_come_with_their_baselines_and_score_every_measured_pass(milling, candidates):
    figures = json.loads(json.dumps(candidates.figures, allow_nan=False))
    assert set(figures) == {*CANDIDATES, "age_only", "repeat_400"}
    assert figures["rnn"]["next_mae_um"] > 0
    assert 0.7 < figures["at_once"]["spread_kept"] < 1.3
    calls = candidates.members["svm_cwt"].calls
    measured = {(life.tool, number): um for life in milling[1] for number, um in life.wear_um.items() if number}
    assert calls.set_index(["tool", "pass"])["measured_um"].dropna().to_dict() == measured


def test_a_tools_measurements_change_nothing_that_a_candidate_says_of_it(milling, candidates):
    process, (first, *others) = milling
    altered = replace(first, wear_um={number: 2 * um + 50 for number, um in first.wear_um.items()})
    again = score_candidates(process, [altered, *others], PARAMS)
    for name, scored in candidates.members.items():
        before, after = (each.calls.set_index("tool")["estimate_um"] for each in (scored, again.members[name]))
        assert list(before[MARKUP]) == list(after[MARKUP])
        assert list(before.drop(MARKUP)) != list(after.drop(MARKUP))


def test_a_candidate_whose_inputs_the_process_lacks_is_left_out(simulated_milling):
    process, lives = load_lives([simulated_milling], [])
    params = PARAMS | {"candidates": [*CANDIDATES, "linear"]}
    scored = score_candidates(replace(process, channels=()), lives, params)
    assert set(scored.figures) == {"age_only", "linear"}  # And no network, since the readings are few.


def test_a_flat_forecast_keeps_no_spread_and_a_halved_one_half():
    real = np.tile([-2.0, 2.0], 50)
    assert window_figures([ForecastPass("a", 2, real, 0 * real, real)]) == {"forecast_mae": 2, "spread_kept": 0}
    assert window_figures([ForecastPass("a", 2, real, real / 2, real)]) == {"forecast_mae": 1, "spread_kept": 0.5}


def test_the_tables_of_conditions_count_what_one_counts_by_hand():
    calls = pd.DataFrame(
        {
            "tool": "a",
            "pass": [1, 2, 3, 4, 5],
            "measured_um": [100, 300, np.nan, 301, 400],
            "condition": [0, 2, 2, 1, 2],
        }
    )
    matrix = confusion(Process(300, 100), calls)
    assert matrix.counts.tolist() == [[1, 0, 0], [0, 0, 1], [0, 1, 1]]
    assert (matrix.precision[2], matrix.recall[2], matrix.f1[2], matrix.accuracy) == (0.5, 0.5, 0.5, 0.5)
    assert first_severe(calls) == {"a": 2}


@pytest.mark.parametrize("tools", [0, 1])
def test_with_too_few_tools_the_report_says_what_is_needed(milling, tmp_path, tools):
    process, lives = milling[0], milling[1][:tools]
    trained, scored = train("new", process, lives, PARAMS), score_candidates(process, lives, PARAMS)
    write_reports(tmp_path, trained, scored)
    assert "Training needs 3 tools" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_report_opens_offline_with_its_plots_and_shows_names_as_text(milling, candidates, tmp_path):
    from playwright.sync_api import sync_playwright

    path, trained = tmp_path / "report.html", train("demo", *milling, PARAMS)
    write_reports(tmp_path, trained, candidates)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto(path.as_uri())
        text = page.inner_text("body")
        drawn = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth > 0)")
    assert [url for url in requested if not url.startswith("data:")] == [path.as_uri()]
    assert drawn == [True] * 3
    for expected in (MARKUP, "simulated", f"{trained.metrics['served']['mae_um']:.1f}", *CANDIDATES):
        assert expected in text
