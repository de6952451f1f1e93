"""Feature sets × classifiers × windows, on held-out tools and, as the paper did, on passes split at random."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from toolwear.errors import InputError
from toolwear.words import CONDITIONS
from toolwear_training.fitting.folds import Fold
from toolwear_training.fitting.table import sets_read_by
from toolwear_training.pipeline.flows import Run
from toolwear_training.scoring.candidates import GROUPS
from toolwear_training.scoring.members import Split, has_inputs, score_member, splits_for
from toolwear_training.scoring.report.drawing import GREY, legend_above, panels
from toolwear_training.scoring.report.tables import confusion
from toolwear_training.studies.study import Study, Subject

# For each, the feature sets and whether settings go with them.
INPUTS: dict[str, tuple[list[str], bool]] = {
    "statistics": (["statistics", "teeth"], True),
    "statistics, no settings": (["statistics", "teeth"], False),
    **{f"window {size}": ([f"window_{size}", f"teeth_{size}"], True) for size in (100, 200, 300, 400)},
    "cwt": (["cwt_whole"], False),
    "scattering": (["scattering_whole"], False),
    "scattering, first order": (["scattering_first_whole"], False),
}
ALGORITHMS = ("forest", "svm", "xgboost")
HELD_OUT, AT_RANDOM = "held-out tools", "random passes"
RANDOM_FOLDS = 5
_FEWEST_TREES = 10
_SECONDS_A_TREE, _SECONDS_A_TREE_AND_PASS = 4e-4, 3e-6
_MOST_PASSES_THAT_COST = 1500


def _cost_s(subject: Subject) -> float:
    trees = sum(subject.params["members"][f"{algorithm}_statistics"].get("trees", 0) for algorithm in ALGORITHMS)
    tree_s = _SECONDS_A_TREE + _SECONDS_A_TREE_AND_PASS * min(len(subject.rows), _MOST_PASSES_THAT_COST)
    return len(INPUTS) * (GROUPS + RANDOM_FOLDS) * trees * tree_s


def _tabulate(subject: Subject, folds: Sequence[Fold], share: float, run: Run) -> pd.DataFrame:
    baseline = {"method": "age_only"}
    labels: list[dict[str, Any]] = [{"inputs": "age and settings", "algorithm": "age_only", "split": HELD_OUT}]
    jobs = [("age_only", baseline, splits_for({"features": "age"}, folds))]
    for (inputs, (features, settings)), algorithm in product(INPUTS.items(), ALGORITHMS):
        # Calibration changes no class that is called, so its folds are spared.
        params = {**subject.params["members"][f"{algorithm}_statistics"], "folds": 1}
        params |= {"features": features, "settings": settings}
        if "trees" in params:
            params["trees"] = max(_FEWEST_TREES, round(share * params["trees"]))
        if has_inputs(params, folds):
            held_out = splits_for(params, folds)
            for split, splits in ((HELD_OUT, held_out), (AT_RANDOM, at_random(held_out[0]))):
                labels.append({"inputs": inputs, "algorithm": algorithm, "trees": params.get("trees"), "split": split})
                jobs.append((f"{algorithm}_statistics", params, splits))
    if len(jobs) == 1:
        raise InputError("No pass has a sound signal or an indicator to classify. Run `toolwear check` on the dataset.")
    rows = []
    for label, scored in zip(labels, run(score_member, jobs), strict=True):
        matrix = confusion(subject.process, scored.calls)
        by_class = {
            f"{condition}_{name}": getattr(matrix, name)[index]
            for index, condition in enumerate(CONDITIONS)
            for name in ("precision", "recall", "f1")
        }
        rows.append(label | {"accuracy": matrix.accuracy} | by_class)
    table = pd.DataFrame(rows)
    return table.astype({"trees": "Int64"})[list(rows[-1])]


def at_random(split: Split) -> list[Split]:
    """The same passes in five random 80/20 splits that ignore tools. Only measured passes are learned from."""
    train, test = split.train, split.test
    joined = {
        name: np.concatenate([getattr(train, name), getattr(test, name)]) for name in ("rows", "number", "wear_um")
    }
    whole = replace(train, **joined, tool=np.zeros(len(joined["rows"]), int))  # type: ignore[arg-type]
    fold = np.random.default_rng(0).permutation(len(whole.rows)) % RANDOM_FOLDS
    return [
        Split(
            replace(whole, filled_um=np.where(fold != index, whole.wear_um, np.nan)),
            replace(whole, wear_um=np.where(fold == index, whole.wear_um, np.nan)),
            ("any",),
        )
        for index in range(RANDOM_FOLDS)
        if np.isfinite(whole.wear_um[fold != index]).any()
    ]


def _plot(table: pd.DataFrame) -> Figure:
    figure, all_axes = panels(len(ALGORITHMS), height_in=4, sharey=True)
    for axes, algorithm in zip(all_axes, ALGORITHMS, strict=True):
        for split, rows in table[table["algorithm"] == algorithm].groupby("split"):
            marks: dict[str, Any] = (
                {"markersize": 6} if split == HELD_OUT else {"markersize": 10, "markerfacecolor": "none"}
            )
            axes.plot(rows["severe_f1"], rows["inputs"], linestyle="", label=str(split).capitalize(), **marks)
        axes.axvline(table["severe_f1"].iloc[0], color=GREY, ls="--", label="Age and settings alone, held-out tools")
        axes.set(title=algorithm, xlabel="Severe F1", xlim=(-0.03, 1.03))
        axes.grid(axis="y", alpha=0.3)
    all_axes[0].invert_yaxis()
    legend_above(figure)
    return figure


STUDY = Study(
    tuple(name for sets, _ in INPUTS.values() for name in sets_read_by({"features": sets})), _cost_s, _tabulate, _plot
)
