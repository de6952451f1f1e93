"""The figures of metrics.json. One that can't be computed is None."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from toolwear.process import Process
from toolwear_training.life import Life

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
    life = predictions["tool"].map(lives_of(process, lives)).astype(float)
    left = (life - predictions["pass"])[life >= predictions["pass"]]
    return {
        **wear_figures(process, scored["measured_um"], scored["estimate_um"]),
        "coverage": _mean(scored["measured_um"].between(scored["low_um"], scored["high_um"])),
        "width_um": _mean(scored["high_um"] - scored["low_um"]),
        **next_figures(process, predictions),
        **advice_figures(process, lives, first_passes(predictions, predictions["action"] == "change_now")),
        "remaining_mae_passes": _mean((predictions["remaining_passes"].astype(float) - left).abs().dropna()),
        "inspect_share": _mean(predictions["action"] == "inspect"),
    }


def advice_figures(process: Process, lives: Sequence[Life], changes: Mapping[str, int]) -> Figures:
    """`changes` has the pass of each tool's first `change_now`. Without one, a tool stops at the end of its record."""
    ends = lives_of(process, lives)
    stops = {life.tool: changes.get(life.tool, max(life.observations[-1].number, *life.wear_um, 0)) for life in lives}
    within = [life.tool for life in lives if life.wear_um and life.tool not in ends]
    return {
        "life_used": _mean([min(stops[tool], end) / end if end else 1.0 for tool, end in ends.items()]),
        "overrun_passes": sum(max(0, stops[tool] - end) for tool, end in ends.items()) if ends else None,
        "false_changes": sum(tool in changes for tool in within),
    }


def first_passes(predictions: pd.DataFrame, where: pd.Series) -> dict[str, int]:
    return {str(tool): int(first) for tool, first in predictions[where].groupby("tool")["pass"].min().items()}


def lives_of(process: Process, lives: Sequence[Life]) -> dict[str, int]:
    """For each tool that passed the limit, its last pass within it, with wear linear between measurements."""
    ends = {}
    for life in lives:
        number, wear_um = 0, 0.0
        for later, later_um in sorted(life.wear_um.items()):
            if later_um > process.limit_um:
                share = (process.limit_um - wear_um) / (later_um - wear_um)
                ends[life.tool] = int(number + share * (later - number) + 1e-9)
                break
            number, wear_um = later, later_um
    return ends


def _mean(values: ArrayLike, digits: int = 4) -> float | None:
    values = np.asarray(values, float)
    return round(float(values.mean()), digits) if values.size else None
