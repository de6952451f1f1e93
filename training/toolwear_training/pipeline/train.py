"""The `train` stage of one process: from its datasets to a bundle and the reports."""

import functools
import json
from pathlib import Path
from typing import Any

from tqdm import tqdm

from toolwear.models.bundle import pack
from toolwear.process import Process
from toolwear.text.values import spreadsheet_text
from toolwear_training.life import Life
from toolwear_training.pipeline.flows import run_flow
from toolwear_training.pipeline.loading import Run, load_lives
from toolwear_training.pipeline.params import params_for
from toolwear_training.pipeline.presets import apply_preset
from toolwear_training.pipeline.workspace import bundle_path, data_hash, feature_cache, training_folders
from toolwear_training.scoring.candidates import score_candidates
from toolwear_training.scoring.nested import train
from toolwear_training.scoring.predictions import REPORTED
from toolwear_training.scoring.report import write_report


def load_process(workspace: Path, name: str, run: Run = map) -> tuple[dict[str, Any], Process, list[Life]]:
    params = apply_preset(params_for(workspace, name))
    return params, *load_lives(training_folders(workspace, name), params["features"], feature_cache(workspace), run)


def train_process(workspace: Path, name: str) -> None:
    run_flow("train", lambda run: train_and_report(workspace, name, run), workspace, run_name=name)


def train_and_report(workspace: Path, name: str, run: Run = map) -> None:
    params, process, lives = load_process(workspace.resolve(), name, run)
    trained = train(name, process, lives, params, run=run, data_hash=data_hash(workspace, name))
    bar = functools.partial(tqdm, desc="Scoring candidates", leave=False, disable=None)
    candidates = score_candidates(process, lives, params, lambda work, jobs: bar(run(work, jobs), total=len(jobs)))

    reports = workspace / "reports" / name
    reports.mkdir(parents=True, exist_ok=True)
    metrics = trained.metrics | {"candidates": candidates.figures}
    (reports / "metrics.json").write_text(json.dumps(metrics, indent=2, allow_nan=False) + "\n", encoding="utf-8")
    predictions = trained.predictions[list(REPORTED)].assign(tool=trained.predictions["tool"].map(spreadsheet_text))
    predictions.to_csv(reports / "predictions.csv", index=False, lineterminator="\n")
    write_report(reports / "report.html", name, process, trained, candidates)
    bundle_path(workspace, name).parent.mkdir(exist_ok=True)
    bundle_path(workspace, name).write_bytes(pack(trained.bundle))
