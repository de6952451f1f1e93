"""The report's plots."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from toolwear.process import Process
from toolwear_training.life import End
from toolwear_training.scoring.candidates.forecasts import ForecastPass
from toolwear_training.scoring.nested import Trained
from toolwear_training.scoring.report.drawing import BLUE, GREY, ORANGE, RED, label_edges, legend_above, panels

LONGEST_TITLE = 20
"""In the widest letters that fit over one of four panels."""


def held_out(trained: Trained, tools: Sequence[str]) -> Figure:
    """A panel for each of these tools: its wear where that is estimated, else its remaining passes."""
    process, predictions = trained.process, trained.predictions
    if not tools:
        figure = Figure(figsize=(10.5, 0.5))
        figure.text(0.01, 0.4, f"{trained.bundle.name}: no model has been scored on held-out tools yet.")
        return figure
    figure, all_axes = panels(len(tools), across=3 if len(tools) in (3, 5, 6, 9) else 4, fitted=False)
    has_wear = predictions[["measured_um", "estimate_um"]].notna().all(axis=1).any()
    for axes, tool in zip(all_axes, tools, strict=True):
        rows = predictions[predictions["tool"] == tool]
        shown = _wear(axes, process, rows) if has_wear else _remaining(axes, trained.ends[tool], rows)
        change = rows[rows["action"] == "change_now"].head(1)
        axes.plot(change["pass"], change[shown].astype(float), "v", color=RED, ms=8, label="First change_now")
        # A title at a given height is not laid out anew, which is most of the time that a panel takes.
        axes.set_title(_short(tool, LONGEST_TITLE), y=1)
        axes.set_ylim(bottom=0)
        axes.xaxis.set_major_locator(MaxNLocator(3, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(3, integer=True))
    label_edges(figure, "Pass (simulated)" if process.simulated else "Pass", "Wear, µm" if has_wear else "Passes left")
    legend_above(figure)
    return figure


def advice(risk: float, curve: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, height_in=3.2, fitted=False)
    policies = {
        "served": ("This model", BLUE, "o-"),
        "age_only": ("Age and settings alone", ORANGE, "s-"),
        "fixed_count": ("A count, tuned to each risk", GREY, "D-"),
        "fixed_life": ("The fixed life", RED, "X"),
    }
    for policy, rows in curve.groupby("policy", sort=False):
        label, colour, style = policies[str(policy)]
        axes.plot(
            rows["overrun_passes"], rows["life_used"], style, color=colour, label=label, ms=4 if len(rows) > 1 else 9
        )
    own = curve[curve["risk"] == risk]
    axes.plot(own["overrun_passes"], own["life_used"], "ko", ms=11, mfc="none", label=f"At risk {risk:g}")
    label_edges(figure, "Passes cut past the end of life, all tools together", "Life used")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    legend_above(figure)
    return figure


def forecasts(examples: Mapping[str, ForecastPass]) -> Figure:
    figure, all_axes = panels(len(examples), across=1, height_in=1.7, fitted=False)
    for axes, (name, example) in zip(all_axes, examples.items(), strict=True):
        line: dict[str, Any] = {"marker": "", "linewidth": 0.9}
        before = example.before[len(example.before) // 2 :]
        axes.plot(np.arange(-len(before), 0), before, color=GREY, label="End of the pass before", **line)
        axes.plot(example.real, color=BLUE, label="The pass's real window", **line)
        axes.plot(example.forecast, color=RED, label="Forecast", **line)
        axes.set_title(f"{_short(name, 60)}: {_short(example.tool, 60)}, pass {example.number}", loc="left")
        axes.margins(x=0)
    label_edges(figure, "Samples", "")
    legend_above(figure)
    return figure


def _wear(axes: Axes, process: Process, rows: pd.DataFrame) -> str:
    _band(axes, rows["pass"], rows["low_um"], rows["estimate_um"], rows["high_um"])
    size = 3.5 if rows["measured_um"].count() < 60 else 1
    axes.plot(rows["pass"], rows["measured_um"], "o", color="black", markersize=size, label="Measured")
    axes.axhline(process.limit_um, color=RED, linewidth=1, linestyle="--", marker="", label="Limit")
    return "estimate_um"


def _remaining(axes: Axes, end: End, rows: pd.DataFrame) -> str:
    low, told, high = (rows[f"remaining_{each}"].astype(float) for each in ("low", "passes", "high"))
    _band(axes, rows["pass"], low, told, high)
    style, label = ("-", "True") if end.ended else (":", "At least: it was retired")
    axes.plot([0, end.passes], [end.passes, 0], style, color="black", linewidth=1, label=label)
    return "remaining_passes"


def _band(axes: Axes, number: pd.Series, low: pd.Series, estimate: pd.Series, high: pd.Series) -> None:
    if len(number) > 1:
        axes.fill_between(number, low, high, alpha=0.2, lw=0, label="90% interval")
    else:
        axes.vlines(number, low, high, alpha=0.2, lw=12)
    axes.plot(number, estimate, color=BLUE, marker="" if len(number) > 1 else "_", label="Estimate")


def _short(label: str, longest: int) -> str:
    """Names tend to differ at their ends, so the middle goes."""
    head = longest // 3
    return label if len(label) <= longest else f"{label[:head]}…{label[head + 1 - longest :]}"
