"""The published recurrent network's error against one of its settings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from toolwear_training.fitting.folds import Fold
from toolwear_training.fitting.members.sequences import DivergedError
from toolwear_training.fitting.table import Table
from toolwear_training.pipeline.flows import Run
from toolwear_training.scoring.candidates import GROUPS
from toolwear_training.scoring.members import (
    Split,
    calls_of,
    figures_of,
    fit_on_splits,
    score_member,
    splits_for,
)
from toolwear_training.scoring.report.drawing import GREY, legend_above, panels
from toolwear_training.studies.study import Study, Subject

SWEEPS: dict[str, Sequence[float]] = {
    "rate": (0.01, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0),
    "hidden": (2, 4, 6, 7, 8, 9, 12, 16),
    "cycles": (250, 500, 1000, 2500, 5000, 10_000, 25_000, 50_000),
    "interval": (1, 2, 4),
}
_LABELS = {"rate": "Learning rate", "hidden": "Hidden units", "cycles": "Cycles", "interval": "Passes between samples"}
_FEWEST_CYCLES = 250
_SECONDS_A_CYCLE, _SECONDS_A_CYCLE_AND_PASS = 2e-5, 3e-6
_PASSES_THAT_COST = (32, 1024)
"""A shorter life costs as much as the first, and a longer one as much as the second."""


def study(setting: str, values: Sequence[float]) -> Study:
    return Study((), partial(_cost_s, setting, values), partial(_tabulate, setting, values), partial(_plot, setting))


def _variants(setting: str, values: Sequence[float], subject: Subject, share: float) -> list[dict[str, Any]]:
    """A budget cuts every variant's cycles, or, where cycles are what varies, leaves out the longest runs."""
    published = subject.params["members"]["rnn_published"]
    if setting == "cycles":
        affordable = np.cumsum(values) <= max(share * sum(values), _FEWEST_CYCLES)
        return [{**published, setting: cycles} for cycles in values[: affordable.sum()]]
    cycles = max(1, round(share * published["cycles"] / _FEWEST_CYCLES)) * _FEWEST_CYCLES
    return [{**published, "cycles": cycles, setting: value} for value in values]


def _cost_s(setting: str, values: Sequence[float], subject: Subject) -> float:
    longest_life = max(Counter(row.pass_.tool for row in subject.rows).values(), default=0)
    cycle_s = _SECONDS_A_CYCLE + _SECONDS_A_CYCLE_AND_PASS * np.clip(longest_life, *_PASSES_THAT_COST)
    cycles = sum(variant["cycles"] for variant in _variants(setting, values, subject, 1))
    return float(GROUPS * cycles * cycle_s)


def _tabulate(
    setting: str, values: Sequence[float], subject: Subject, folds: Sequence[Fold], share: float, run: Run
) -> pd.DataFrame:
    variants = _variants(setting, values, subject, share)
    # Every interval is scored at the same passes: those that the longest keeps.
    scored_every = max(variant.get("interval", 1) for variant in variants)
    splits = [_scored_every(split, scored_every) for split in splits_for(variants[0], folds)]
    jobs = [(variant, splits) for variant in variants]
    table = pd.DataFrame(
        {setting: variant[setting], "cycles": variant["cycles"], **errors}
        for variant, errors in zip(variants, run(score_variant, jobs), strict=True)
    )
    largest_um = max(row.wear_um or 0 for row in subject.rows)
    return table.assign(
        held_out_percent_of_largest=100 * table["held_out_mae_um"] / largest_um,
        age_only_mae_um=score_member(("age_only", {"method": "age_only"}, splits)).figures["mae_um"],
    )


def score_variant(job: tuple[Mapping[str, Any], Sequence[Split]]) -> dict[str, float]:
    params, splits = dict(job[0]), job[1]
    interval = params.pop("interval", 1)
    splits = [Split(_thinned(each.train, interval), _thinned(each.test, interval), each.tools) for each in splits]
    splits = [split for split in splits if np.isfinite(split.train.filled_um).any() and len(split.test.rows)]
    errors = dict.fromkeys(["training_mae_um", "held_out_mae_um"], np.nan)
    try:
        members = fit_on_splits("rnn_published", params, splits)
    except DivergedError:
        return errors
    if members:
        training, held_out = [split.train for split in splits], [split.test for split in splits]
        for name, tables in (("training_mae_um", training), ("held_out_mae_um", held_out)):
            mae_um = figures_of(tables[0].process, pd.concat(map(calls_of, members, tables)))["mae_um"]
            errors[name] = np.nan if mae_um is None else mae_um
    return errors


def _kept(table: Table, interval: int) -> np.ndarray:
    return (np.arange(len(table.tool)) - table.tool.searchsorted(table.tool)) % interval == 0


def _thinned(table: Table, interval: int) -> Table:
    kept = _kept(table, interval)
    by_row = ("rows", "tool", "number", "wear_um", "filled_um")
    return replace(table, **{name: getattr(table, name)[kept] for name in by_row})


def _scored_every(split: Split, interval: int) -> Split:
    test = split.test
    return replace(split, test=replace(test, wear_um=np.where(_kept(test, interval), test.wear_um, np.nan)))


def _plot(setting: str, table: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, height_in=4)
    axes.plot(table[setting], table["held_out_mae_um"], label="Held-out tools")
    axes.plot(table[setting], table["training_mae_um"], label="Training tools")
    axes.axhline(table["age_only_mae_um"].astype(float).mean(), color=GREY, ls="--", label="Age and settings alone")
    axes.set(xscale="log" if setting == "cycles" else "linear", xlabel=_LABELS[setting], ylabel="MAE, µm", ylim=0)
    axes.set_xticks(table[setting], [f"{value:g}" for value in table[setting]])
    axes.minorticks_off()
    legend_above(figure)
    return figure
