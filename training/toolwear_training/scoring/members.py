"""One member on its own, on tools that it never saw."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from toolwear.models.member import Floats, Member, runner_on
from toolwear.process import Process
from toolwear.words import CONDITIONS
from toolwear_training.fitting.estimator import fit_member
from toolwear_training.fitting.folds import Fold
from toolwear_training.fitting.members import age_only
from toolwear_training.fitting.members.classifier import conditions_of
from toolwear_training.fitting.table import Table, input_columns
from toolwear_training.scoring.metrics import Figures, wear_figures

GROUPS = 4
"""Of tools, each held out in turn."""
SEVERE = CONDITIONS.index("severe")


@dataclass(frozen=True)
class Split:
    """The part of a fold that one member reads, which is all that travels to a worker."""

    train: Table
    test: Table
    tools: tuple[str, ...]


@dataclass(frozen=True)
class Scored:
    figures: Figures
    calls: pd.DataFrame
    """A row a pass: `tool`, `pass`, `measured_um`, `estimate_um`, and `condition`, an index of `CONDITIONS`."""
    importance: pd.Series | None
    """Each column's share of a classifier's splits, gains or weights, averaged over the folds."""


def has_inputs(params: Mapping[str, Any], folds: Sequence[Fold]) -> bool:
    features = params.get("features") or params.get("also_reads")
    return not features or any(input_columns(fold.train, features, settings=False) for fold in folds)


def splits_for(params: Mapping[str, Any], folds: Sequence[Fold]) -> list[Split]:
    splits = []
    for fold in folds:
        train, test = fold.train, fold.test
        if features := params.get("features"):
            columns = tuple(dict.fromkeys(["age", "prior", *input_columns(train, features, settings=True)]))
            train, test = (replace(table, columns=columns, rows=table.select(columns)) for table in (train, test))
        splits.append(Split(train, test, tuple(life.tool for life in fold.held_out)))
    return splits


def fit_on_splits(name: str, params: Mapping[str, Any], splits: Sequence[Split]) -> list[Member]:
    """Where a split has nothing that the member reads, the life curve stands in for it."""
    return [fit_member(name, params, split.train) or age_only.fit(split.train) for split in splits]


def score_member(job: tuple[str, Mapping[str, Any], Sequence[Split]]) -> Scored:
    members, splits = fit_on_splits(*job), job[2]
    parts = [calls_of(member, split.test) for member, split in zip(members, splits, strict=True)]
    named = [part.assign(tool=np.array(split.tools)[part["tool"]]) for part, split in zip(parts, splits, strict=True)]
    calls = pd.concat(named, ignore_index=True)
    process = splits[0].train.process
    figures = figures_of(process, calls)
    if "next_estimate_um" in calls:
        following = calls.assign(**{"pass": calls["pass"] + 1, "estimate_um": calls["next_estimate_um"]})
        following = following.drop(columns="measured_um").merge(calls[["tool", "pass", "measured_um"]])
        following["condition"] = conditions_of(process, following["estimate_um"].to_numpy())
        figures |= next_figures_of(process, following)
    importance = None
    if "importance" in members[0].arrays:
        weights = pd.DataFrame([dict(zip(each.columns, each.arrays["importance"], strict=True)) for each in members])
        importance = weights.div(weights.sum(axis=1), axis=0).fillna(0).mean()
    return Scored(figures, calls, importance)


def called(member: Member, process: Process, answers: Floats) -> np.ndarray:
    """A classifier calls its most probable condition, and any other member that of its estimate."""
    return answers[:, 1:].argmax(axis=1) if member.kind == "condition" else conditions_of(process, answers[:, 0])


def figures_of(process: Process, calls: pd.DataFrame) -> Figures:
    measured = calls.dropna(subset="measured_um")
    if measured.empty:
        return dict.fromkeys(["mae_um", "rmse_um", "severe_f1", "accuracy"])
    measured_um, conditions = measured["measured_um"].to_numpy(), measured["condition"].to_numpy()
    truth = conditions_of(process, measured_um)
    severe_f1 = round(float(f1_score(truth == SEVERE, conditions == SEVERE)), 4) if SEVERE in truth else None
    return {
        **wear_figures(process, measured_um, measured["estimate_um"].to_numpy()),
        "severe_f1": severe_f1,
        "accuracy": round(float(np.mean(truth == conditions)), 4),
    }


def next_figures_of(process: Process, calls: pd.DataFrame) -> Figures:
    figures = figures_of(process, calls)
    return {f"next_{name}": figures[name] for name in ("mae_um", "severe_f1", "accuracy")}


def calls_of(member: Member, table: Table) -> pd.DataFrame:
    lives = np.split(table.rows, np.flatnonzero(np.diff(table.tool)) + 1)
    runner = runner_on(member, table.columns)
    answers = np.concatenate([runner(rows, None)[0] for rows in lives])
    columns = {
        "tool": table.tool,
        "pass": table.number,
        "measured_um": table.wear_um,
        "estimate_um": answers[:, 0],
        "condition": called(member, table.process, answers),
    }
    if member.kind == "recurrent" and answers.shape[1] > 1:
        columns["next_estimate_um"] = answers[:, 1]
    return pd.DataFrame(columns)
