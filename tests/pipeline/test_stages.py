"""What the stages do and leave undone, called in this process."""

import json
import shutil
from contextlib import closing

import pandas as pd
import pytest

from tests.pipeline.shop import QUICK, drill, drills, metrics, serving, set_params, write_drilling
from toolwear.cli.main import main
from toolwear.store import open_store, rules
from toolwear_training.pipeline import stages
from toolwear_training.pipeline.workspace import dataset_folder
from toolwear_training.scoring import candidates, nested


@pytest.fixture
def repro(workspace, flows, monkeypatch):
    """What had to be fitted to bring the workspace up to date with these rows and rules."""
    set_params(workspace, "holes", **QUICK | {"candidates": ["linear"]})
    fitted = []

    def watch(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given, **named: fitted.append(name) or function(*given, **named))

    watch(nested, "train")
    watch(candidates, "score_candidates")

    def run(rows, **rules):
        write_drilling(dataset_folder(workspace, "holes"), rows, **rules)
        fitted.clear()
        for stage in (stages.fit, stages.gate, stages.report):
            stage(workspace, "holes")
        return fitted

    return run


def summary(workspace):
    return json.loads((workspace / "reports/holes/summary.json").read_text())


def predictions(workspace):
    return pd.read_csv(workspace / "reports/holes/predictions.csv")


def test_new_rules_train_nothing_and_yet_hold_and_are_reported(workspace, repro):
    assert repro(drills(3)) == ["train", "score_candidates"]
    version, before, scored = serving(workspace, "holes").version, predictions(workspace), metrics(workspace, "holes")
    assert repro(drills(3), severe_above_um=200, risk=0.1, life_passes=40) == []
    model, after = serving(workspace, "holes"), predictions(workspace)
    assert (model.version, model.process.severe_above_um, model.process.life_passes) == (version, 200, 40)
    assert after["estimate_um"].equals(before["estimate_um"])
    assert (after["condition"] == "severe").sum() > (before["condition"] == "severe").sum()
    assert metrics(workspace, "holes")["candidates"] == scored["candidates"] != {}

    # A clone has no cache, so it fits the folds again for the report. What serves stays.
    shutil.rmtree(workspace / ".toolwear/results")
    stages.report(workspace, "holes")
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


def test_other_candidates_train_nothing(workspace, repro):
    repro(drills(3))
    set_params(workspace, "holes", **QUICK | {"candidates": ["kernel"]})
    assert repro(drills(3)) == ["score_candidates"]
    assert "kernel" in metrics(workspace, "holes")["candidates"]


def test_a_rule_that_was_changed_in_the_server_is_not_put_back(workspace, repro):
    repro(drills(1), life_passes=9)
    with closing(open_store(workspace)) as store:
        rules.change(store, "holes", {"life_passes": 15})
    repro(drills(2), life_passes=9, risk=0.1)
    process = serving(workspace, "holes").process
    assert (process.life_passes, process.risk) == (15, 0.1)
    repro(drills(2), life_passes=11, risk=0.1)
    assert serving(workspace, "holes").process.life_passes == 11


def test_the_metrics_say_what_serves_after_a_refusal_and_after_a_promotion(workspace, repro, monkeypatch):
    repro(drills(3))
    first = serving(workspace, "holes").version
    assert (summary(workspace)["serves"], summary(workspace)["serving"]) == (True, first)
    repro(drills(3, wear=lambda um: 350 - um))
    assert (summary(workspace)["serves"], summary(workspace)["serving"]) == (False, first)
    refused = json.loads((workspace / "models/holes.json").read_text())["registered"]["version"]
    monkeypatch.chdir(workspace)
    assert main(["models", "promote", refused]) == 0
    assert (summary(workspace)["serves"], summary(workspace)["serving"]) == (True, refused)


def test_an_experiment_opens_no_store_even_before_the_first_model(workspace, repro, monkeypatch):
    monkeypatch.setenv("DVC_EXP_BASELINE_REV", "any")
    repro(drills(3))
    stages.counted(workspace)
    assert not summary(workspace)["serves"]
    assert not (workspace / ".toolwear/toolwear.db").exists()
    monkeypatch.delenv("DVC_EXP_BASELINE_REV")
    assert repro(drills(3)) == []
    assert summary(workspace)["serving"] == serving(workspace, "holes").version
    assert serving(workspace, "holes").bundle.estimator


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
