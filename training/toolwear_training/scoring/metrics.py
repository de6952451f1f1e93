"""The figures of metrics.json. One that can't be computed is None."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from toolwear.process import Process
from toolwear_training.life import End, Life, ends_of

Figures = dict[str, float | None]


def wear_figures(process: Process, measured_um: ArrayLike, estimate_um: ArrayLike) -> Figures:
    """Pooled over the passes that have both."""
    measured, estimate = np.asarray(measured_um, float), np.asarray(estimate_um, float)
    both = np.isfinite(measured) & np.isfinite(estimate)
    error = (estimate - measured)[both]
    severe, called = measured[both] > process.limit_um, estimate[both] > process.limit_um
    square = _mean(error**2, digits=8)
    return {
        "mae_um": _mean(np.abs(error)),
        "rmse_um": None if square is None else round(square**0.5, 4),
        "severe_f1": round(float(2 * (severe & called).sum() / (severe.sum() + called.sum())), 4)
        if severe.any()
        else None,
    }


def next_figures(process: Process, predictions: pd.DataFrame, column: str = "next_estimate_um") -> Figures:
    figures = wear_figures(process, predictions["next_measured_um"], predictions[column])
    return {"next_mae_um": figures["mae_um"], "next_severe_f1": figures["severe_f1"]}


def served_figures(process: Process, lives: Sequence[Life], predictions: pd.DataFrame) -> Figures:
    scored = predictions.dropna(subset=["measured_um", "estimate_um"])
    return {
        **wear_figures(process, scored["measured_um"], scored["estimate_um"]),
        "coverage": _mean(scored["measured_um"].between(scored["low_um"], scored["high_um"])),
        "width_um": _mean(scored["high_um"] - scored["low_um"]),
        **next_figures(process, predictions),
        **advice_figures(process, lives, first_passes(predictions, predictions["action"] == "change_now")),
        **remaining_figures(process, lives, predictions),
        "inspect_share": _mean(predictions["action"] == "inspect"),
    }


def remaining_figures(process: Process, lives: Sequence[Life], predictions: pd.DataFrame) -> Figures:
    """Over the life of each tool that ended. In the error and the coverage each tool counts the same."""
    rows = _within_life(predictions, lives_of(process, lives))
    miss = (rows["remaining_passes"].astype(float) - rows["left"]).abs()
    figures = {
        "remaining_mae_passes": _mean(miss),
        "remaining_error": _mean((miss / rows["life"]).groupby(rows["tool"]).mean()),
    }
    if "remaining_low" in rows:
        low, high = rows["remaining_low"].astype(float), rows["remaining_high"].astype(float).fillna(np.inf)
        figures["remaining_coverage"] = _mean(rows["left"].between(low, high).groupby(rows["tool"]).mean())
    return figures


def remaining_errors(process: Process, lives: Sequence[Life], predictions: pd.DataFrame) -> dict[str, float]:
    errors = errors_within_life(predictions, ends_of(process, lives))
    return {str(tool): round(float(error), 4) for tool, error in errors.items()}


def errors_within_life(predictions: pd.DataFrame, ends: Mapping[str, End]) -> pd.Series:
    """For each tool, the mean of |passes left as told - true| / life.

    A tool that was retired had at least the passes that it went on to cut, so only telling fewer is an error.
    """
    rows = _within_life(predictions, {tool: end.passes for tool, end in ends.items()})
    miss = rows["remaining_passes"].astype(float) - rows["left"]
    ended = rows["tool"].map({tool: end.ended for tool, end in ends.items()}).astype(bool)
    return (miss.where(ended, miss.clip(upper=0)).abs() / rows["life"]).groupby(rows["tool"]).mean()


def advice_figures(process: Process, lives: Sequence[Life], changes: Mapping[str, int]) -> Figures:
    """`changes` has the pass of each tool's first `change_now`. Without one, a tool stops at the end of its record."""
    ends = lives_of(process, lives)
    stops = {life.tool: changes.get(life.tool, life.last_pass) for life in lives}
    within = [life.tool for life in lives if (life.wear_um or life.judged) and life.tool not in ends]
    return {
        "life_used": _mean([min(stops[tool], end) / end for tool, end in ends.items() if end]),
        "overrun_passes": sum(max(0, stops[tool] - end) for tool, end in ends.items()) if ends else None,
        "false_changes": sum(tool in changes for tool in within),
    }


def first_passes(predictions: pd.DataFrame, where: pd.Series) -> dict[str, int]:
    return {str(tool): int(first) for tool, first in predictions[where].groupby("tool")["pass"].min().items()}


def lives_of(process: Process, lives: Sequence[Life]) -> dict[str, int]:
    """For each tool that ended, by a reading or a judgement, its last pass within its life."""
    return {tool: end.passes for tool, end in ends_of(process, lives).items() if end.ended}


def _within_life(predictions: pd.DataFrame, lives: Mapping[str, int]) -> pd.DataFrame:
    """The passes that have a remaining life told, with the tool's `life` and what was truly `left` of it."""
    life = predictions["tool"].map(lives).astype(float)
    rows = predictions.assign(life=life, left=life - predictions["pass"].astype(float))
    return rows[(rows["left"] >= 0) & rows["remaining_passes"].notna()]


def _mean(values: ArrayLike, digits: int = 4) -> float | None:
    values = np.asarray(values, float)
    return round(float(values.mean()), digits) if values.size else None
