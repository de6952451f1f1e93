"""A study of one of a workspace's processes, as a Prefect flow."""

import sys
from pathlib import Path

import pandas as pd

from toolwear.text.values import spreadsheet_text
from toolwear_training.pipeline.flows import run_flow
from toolwear_training.pipeline.loading import read_rows
from toolwear_training.pipeline.params import params_for
from toolwear_training.pipeline.presets import apply_preset
from toolwear_training.pipeline.workspace import feature_cache, training_folders
from toolwear_training.studies import STUDIES, budgeted, save_plot, tabulate
from toolwear_training.studies.study import Subject


def run_study(workspace: Path, process: str, name: str, budget_minutes: float, tool: str | None) -> pd.DataFrame:
    params = apply_preset(params_for(workspace, process) | {"preset": "published"})
    study, subject = STUDIES[name], Subject(*read_rows(training_folders(workspace, process)), params, tool)
    share, notice = budgeted(study, subject, budget_minutes)
    print(notice, file=sys.stderr)
    cache = feature_cache(workspace)
    table = run_flow(
        "study", lambda run: tabulate(study, subject, share, cache, run), workspace, run_name=f"{name} of {process}"
    )
    folder = workspace / "reports" / process / "studies"
    folder.mkdir(parents=True, exist_ok=True)
    table.map(lambda cell: spreadsheet_text(cell) if isinstance(cell, str) else cell).to_csv(
        folder / f"{name}.csv", index=False, float_format="%.6g"
    )
    save_plot(study, table, f"{process} (simulated)" if subject.process.simulated else process, folder / f"{name}.png")
    print(f"The table and the plot are {folder / name}.csv and .png.", file=sys.stderr)
    return table
