"""Prints the table of docs/methods.md: the papers' figures beside those of the same methods on these datasets.

python benchmarks/published.py DATASET... [--budget-minutes 1.5]
"""

import argparse
import sys
from pathlib import Path

import pandas as pd

from toolwear_training.pipeline.loading import read_rows
from toolwear_training.pipeline.params import params_for
from toolwear_training.pipeline.presets import apply_preset
from toolwear_training.studies import STUDIES, budgeted, recurrent, tabulate
from toolwear_training.studies.classifiers import AT_RANDOM, HELD_OUT
from toolwear_training.studies.study import Subject

SEVERE_F1 = {
    "scattering": "92 / 92 / 92",
    "cwt": "89 / 85 / 89",
    "window 400": "93 / 96 / 90",
    "statistics": "85 / 86 / 86",
    "statistics, no settings": "83 / 87 / 77",
}


def marked(value, form, *, loses=False):
    return "–" if pd.isna(value) else f"{value:{form}}{'†' if loses else ''}"


def recurrent_rows(table):
    row = table.iloc[0]
    loses = row["held_out_mae_um"] >= row["age_only_mae_um"]
    yield "RNN, MAE on training tools, µm", "0.7", marked(row["training_mae_um"], ".0f")
    yield "RNN, MAE on held-out tools, µm", "14", marked(row["held_out_mae_um"], ".0f", loses=loses)
    yield "the same, % of the largest wear", "3.5", marked(row["held_out_percent_of_largest"], ".1f", loses=loses)
    yield "*Baseline: age and settings, MAE, µm*", "", marked(row["age_only_mae_um"], ".0f")
    yield "*Size: cycles*", "50,000", f"{row['cycles']:,.0f}"


def classifier_rows(table):
    baseline = table.iloc[0]
    for split in (AT_RANDOM, HELD_OUT):
        for inputs, published in SEVERE_F1.items():
            scores = table[(table["inputs"] == inputs) & (table["split"] == split)]["severe_f1"]
            cells = (marked(100 * f1, ".0f", loses=split == HELD_OUT and f1 <= baseline["severe_f1"]) for f1 in scores)
            yield f"Severe F1, {inputs}, {split}", published if split == AT_RANDOM else "", " / ".join(cells)
    yield "*Baseline: age and settings, severe F1*", "", marked(100 * baseline["severe_f1"], ".0f")
    best = table[(table["inputs"] == "scattering") & (table["algorithm"] == "forest")].set_index("split")["accuracy"]
    yield f"Accuracy, forest on scattering, {AT_RANDOM}", "95", marked(100 * best[AT_RANDOM], ".0f")
    loses = best[HELD_OUT] <= baseline["accuracy"]
    yield f"Accuracy, forest on scattering, {HELD_OUT}", "", marked(100 * best[HELD_OUT], ".0f", loses=loses)
    yield "*Baseline: age and settings, accuracy*", "", marked(100 * baseline["accuracy"], ".0f")
    trees = table.dropna(subset="trees").groupby("algorithm")["trees"].first()
    yield "*Size: trees of forest / XGBoost*", "2,000 / 6,000", f"{trees['forest']:,} / {trees['xgboost']:,}"


def forecast_rows(table):
    right = (table["condition"] == table["forecast_condition"]).where(table["condition"].notna()).astype(float)
    means = table.assign(accuracy=100 * right).groupby("network").mean(numeric_only=True)
    for column, label, published, form, sign in [
        ("test_mae", "Test MAE one sample ahead, ANN / CNN, signal's unit", "2.36 / 3.37", "#.3g", 1),
        ("forecast_mae", "MAE of the forecast window, ANN / CNN", "", "#.3g", 1),
        ("accuracy", "Accuracy of the next pass's condition, ANN / CNN → forest", "– / 89.5", ".0f", -1),
    ]:
        values = means[column]
        cells = (
            marked(values[name], form, loses=sign * values[name] >= sign * values["repeat"]) for name in ("ann", "cnn")
        )
        yield label, published, " / ".join(cells)
        yield (
            f"*Baseline: repeating, {column.replace('_', ' ').replace('mae', 'MAE')}*",
            "",
            marked(values["repeat"], form),
        )
    yield (
        "Spread kept, ANN / CNN, %",
        "",
        " / ".join(f"{100 * means['spread_kept'][name]:.0f}" for name in ("ann", "cnn")),
    )
    shown = " / ".join(f"{means['windows_shown'][name]:,.0f}" for name in ("ann", "cnn"))
    yield "*Size: windows shown for a pass, ANN / CNN*", "100 epochs of all", shown
    yield "*Size: passes forecast*", "", f"{table['pass'].nunique()} of `{table['tool'].iloc[0]}`"


def column_of(folder, budget_minutes):
    params = apply_preset(params_for(None, folder.name) | {"preset": "published"})
    subject = Subject(*read_rows([folder]), params)
    studies = [(recurrent.study("hidden", [8]), recurrent_rows)]
    if subject.process.channels:
        studies += [(STUDIES["classifiers"], classifier_rows), (STUDIES["accumulate"], forecast_rows)]
    for study, rows in studies:
        share, notice = budgeted(study, subject, budget_minutes)
        print(f"{folder.name}: {notice}", file=sys.stderr)
        yield from rows(tabulate(study, subject, share, None))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("datasets", type=Path, nargs="+", metavar="DATASET")
    parser.add_argument("--budget-minutes", type=float, default=1.5, help="of one core, for each study of each dataset")
    arguments = parser.parse_args()
    cells = {}
    for folder in arguments.datasets:
        for label, published, ours in column_of(folder, arguments.budget_minutes):
            cells.setdefault((label, published), {})[folder] = ours
    print(f"| | Published | {' | '.join(folder.name for folder in arguments.datasets)} |")
    print("|---" * (2 + len(arguments.datasets)) + "|")
    for row, ours in cells.items():
        print(f"| {' | '.join([*row, *(ours.get(folder, '') for folder in arguments.datasets)])} |")


if __name__ == "__main__":
    main()
