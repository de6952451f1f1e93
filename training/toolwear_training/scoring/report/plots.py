"""The report's plots."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from toolwear.process import Process
from toolwear_training.scoring.candidates.forecasts import Forecast
from toolwear_training.scoring.report.drawing import BLUE, GREY, ORANGE, RED, legend_above, panels

_LONGEST_LABEL = 38


def wear_curves(process: Process, predictions: pd.DataFrame) -> Figure:
    tools = list(predictions.groupby("tool", sort=False))
    figure, all_axes = panels(len(tools), across=3 if len(tools) in (3, 5, 6, 9) else 4)
    for axes, (tool, rows) in zip(all_axes, tools, strict=True):
        number, few = rows["pass"], len(rows) < 60
        if len(rows) > 1:
            axes.fill_between(number, rows["low_um"], rows["high_um"], alpha=0.2, lw=0, label="90% interval")
        else:
            axes.vlines(number, rows["low_um"], rows["high_um"], alpha=0.2, lw=12)
        axes.plot(number, rows["estimate_um"], color=BLUE, marker="" if len(rows) > 1 else "_", label="Estimate")
        size = 3.5 if few or rows["measured_um"].count() < 60 else 1
        axes.plot(number, rows["measured_um"], "o", color="black", markersize=size, label="Measured")
        axes.axhline(process.limit_um, color=RED, linewidth=1, linestyle="--", label="Limit")
        change = rows[rows["action"] == "change_now"].head(1)
        axes.plot(change["pass"], change["estimate_um"], "v", color=RED, markersize=8, label="First change_now")
        axes.set(title=_short(str(tool)), ylim=0)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axes.yaxis.set_major_locator(MaxNLocator(4))
    figure.supxlabel("Pass", fontsize=10)
    figure.supylabel("Wear, µm", fontsize=10)
    legend_above(figure)
    return figure


def advice(process: Process, curve: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(1, height_in=3.4)
    policies = {"served": ("Served model", BLUE, "o-"), "age_only": ("Age and settings alone", ORANGE, "s-")}
    for policy, (label, colour, style) in (policies | {"fixed_count": ("Shortest training life", GREY, "D")}).items():
        rows = curve[curve["policy"] == policy]
        axes.plot(rows["overrun_passes"], rows["life_used"], style, color=colour, label=label)
        own = rows[rows["risk"] == process.risk]
        axes.plot(own["overrun_passes"], own["life_used"], "ko", ms=11, mfc="none", label=f"At risk {process.risk:g}")
    served = curve[curve["policy"] == "served"]
    for row in served.iloc[[0, -1]].itertuples():
        at = (row.overrun_passes, row.life_used)
        axes.annotate(f"risk {row.risk:g}", at, xytext=(6, 5), textcoords="offset points", color=BLUE)
    axes.set(xlabel="Passes cut past the limit, all tools together", ylabel="Life used")
    axes.margins(0.08)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    legend_above(figure)
    return figure


def importances(shares: Mapping[str, pd.Series]) -> Figure:
    figure, all_axes = panels(len(shares), across=2, height_in=1.9)
    for axes, (name, share) in zip(all_axes, shares.items(), strict=True):
        largest = share.nlargest(8)[::-1]
        labels = [_short(str(column).removeprefix("raw:")) for column in largest.index]
        axes.barh(np.arange(len(largest)), largest, tick_label=labels)
        axes.set_title(_short(name), loc="left")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.xaxis.set_major_locator(MaxNLocator(4))
    return figure


def forecasts(examples: Mapping[str, Forecast]) -> Figure:
    figure, all_axes = panels(len(examples), across=1, height_in=1.5)
    for axes, (name, example) in zip(all_axes, examples.items(), strict=True):
        line: dict[str, Any] = {"marker": "", "linewidth": 0.9}
        before = example.before[len(example.before) // 2 :]
        axes.plot(np.arange(-len(before), 0), before, color=GREY, label="End of the pass before", **line)
        axes.plot(example.real, color=BLUE, label="The pass's real window", **line)
        axes.plot(example.forecast, color=RED, label="Forecast", **line)
        axes.set_title(f"{_short(name)}: {_short(example.tool)}, pass {example.number}", loc="left")
        axes.margins(x=0)
    figure.supxlabel("Samples", fontsize=10)
    legend_above(figure)
    return figure


def _short(label: str) -> str:
    return label if len(label) <= _LONGEST_LABEL else f"…{label[1 - _LONGEST_LABEL :]}"
