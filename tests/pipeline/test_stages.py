"""What the stages do and leave undone, called in this process."""

import json
import shutil

import pandas as pd
import pytest

from tests.pipeline.shop import QUICK, drill, drills, metrics, serving, set_params, write_drilling
from toolwear.cli.main import main
from toolwear.errors import InputError, ToolwearError
from toolwear_training.pipeline import reporting, stages
from toolwear_training.pipeline.workspace import dataset_folder
from toolwear_training.scoring import candidates


@pytest.fixture
def flows(flows, monkeypatch):
    """However little there is to fit, it takes a flow here. So a stage that ran none has fitted nothing."""
    monkeypatch.setattr(reporting, "_MOST_PASSES_FITTED_IN_TURN", 0)
    return flows


@pytest.fixture
def repro(workspace, flows):
    """The flows that it took to bring the workspace up to date with these rows and rules."""
    set_params(workspace, "holes", **QUICK | {"candidates": ["linear"]})

    def run(rows, **rules):
        write_drilling(dataset_folder(workspace, "holes"), rows, **rules)
        flows.clear()
        stages.train_all(workspace)
        stages.report_all(workspace)
        return flows

    return run


def predictions(workspace):
    return pd.read_csv(workspace / "reports/holes/predictions.csv")


def test_new_rules_train_nothing_and_yet_hold_and_are_reported(workspace, repro):
    assert repro(drills(3)) == ["train", "report"]
    version, before, scored = serving(workspace, "holes").version, predictions(workspace), metrics(workspace, "holes")
    assert repro(drills(3), severe_above_um=200, risk=0.1, life_passes=40) == []
    model, after = serving(workspace, "holes"), predictions(workspace)
    assert (model.version, model.process.severe_above_um, model.process.life_passes) == (version, 200, 40)
    assert after["estimate_um"].equals(before["estimate_um"])
    assert (after["condition"] == "severe").sum() > (before["condition"] == "severe").sum()
    assert metrics(workspace, "holes")["candidates"] == scored["candidates"] != {}

    # A clone has no cache, so it fits the folds again for the report. What serves stays.
    shutil.rmtree(workspace / ".toolwear/results")
    assert repro(drills(3), severe_above_um=250) == ["report"]
    assert predictions(workspace)["estimate_um"].equals(before["estimate_um"])
    assert serving(workspace, "holes").version == version


def test_the_model_serves_before_the_candidates_which_may_fail(workspace, repro, monkeypatch):
    def failing(*_):
        served.append(serving(workspace, "holes").bundle.tools)
        raise MemoryError

    served = []
    monkeypatch.setattr(candidates, "score_candidates", failing)
    repro(drills(3))
    assert served == [("D0", "D1", "D2")]
    assert metrics(workspace, "holes")["candidates"] == {}
    assert metrics(workspace, "holes")["served"]["mae_um"] > 0

    monkeypatch.setattr(candidates, "score_candidates", lambda *_: candidates.Candidates())
    assert repro(drills(3)) == ["report"]
    set_params(workspace, "holes", **QUICK | {"candidates": ["kernel"]})
    assert repro(drills(3)) == ["report"]


def test_the_candidates_of_a_few_passes_start_no_flow(workspace, repro, monkeypatch):
    monkeypatch.setattr(reporting, "_MOST_PASSES_FITTED_IN_TURN", len(drills(3)))
    assert repro(drills(3)) == ["train"]
    assert "linear" in metrics(workspace, "holes")["candidates"]


def test_many_processes_share_one_flow_and_a_broken_one_holds_up_none(workspace, flows):
    for name in ("first", "broken", "misnamed", "last"):
        set_params(workspace, name, **QUICK | ({"served": ["lineal"]} if name == "misnamed" else {}))
        write_drilling(dataset_folder(workspace, name), drills(3))
    (dataset_folder(workspace, "broken") / "passes.csv").write_text("tool,pass\nT1,one\n")
    stages.train_all(workspace)
    assert flows == ["train"]
    assert all(serving(workspace, name).bundle.estimator for name in ("first", "last"))
    assert {mark.stem for mark in (workspace / ".toolwear/done").iterdir()} == {"train@first", "train@last"}
    for name, said in (("broken", "passes.csv"), ("misnamed", "Did you mean 'linear'")):
        with pytest.raises(InputError, match=said):
            stages.train(workspace, name)


def test_train_alone_serves_nothing_and_register_adds_the_verdict_and_the_candidates(workspace, flows):
    set_params(workspace, "holes", **QUICK | {"candidates": ["linear"]})
    write_drilling(dataset_folder(workspace, "holes"), drills(3))
    stages.train(workspace, "holes")
    assert metrics(workspace, "holes")["candidates"] == {}
    with pytest.raises(ToolwearError, match="No process named holes"):
        serving(workspace, "holes")
    stages.register(workspace, "holes")
    assert flows == ["train", "report"]
    assert "linear" in metrics(workspace, "holes")["candidates"]
    assert "It is the first trained model." in (workspace / "reports/holes/report.html").read_text()


def test_a_tool_name_is_no_formula_in_the_predictions(workspace, repro):
    repro(drill("=1+1", 5, 0))
    assert (workspace / "reports/holes/predictions.csv").read_text().splitlines()[1].startswith("'=1+1,1,")


def test_models_says_which_rule_advises_why_and_what_would_change_that(workspace, repro, monkeypatch, capsys):
    monkeypatch.chdir(workspace)
    repro(drills(1), life_passes=9)
    capsys.readouterr()
    assert main(["models", "--json"]) == 0
    retired, served = map(json.loads, capsys.readouterr().out.splitlines())
    assert (retired["basis"], served["basis"]) == (None, "fixed_life")
    assert main(["models"]) == 0
    shown = capsys.readouterr().out
    assert f"holes advises by fixed_life. {served['why']}" in shown
    assert "and has 1" in served["needs"][0]
    assert served["needs"][0] in shown
