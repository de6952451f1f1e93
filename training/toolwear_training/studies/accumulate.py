"""The published forecasting protocol: for each pass of one tool, train afresh on all of its passes before."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from toolwear.datasets.dataset import Row
from toolwear.errors import InputError
from toolwear.features.cut import Samples, steady_cut
from toolwear.models.forecaster import forecasting, last_window
from toolwear.process import Process
from toolwear.words import CONDITIONS
from toolwear_training.fitting.folds import Fold
from toolwear_training.fitting.members.classifier import conditions_of
from toolwear_training.fitting.networks import windows
from toolwear_training.fitting.records import spaced
from toolwear_training.pipeline.flows import Run
from toolwear_training.pipeline.presets import window_classifier
from toolwear_training.pipeline.served_signals import read_as_sampled
from toolwear_training.scoring.candidates.forecasts import ForecastPass, next_calls, window_figures
from toolwear_training.scoring.members import fit_on_splits, splits_for
from toolwear_training.scoring.report.drawing import GREY, legend_above, panels
from toolwear_training.studies.study import Study, Subject

WINDOW = 400
NETWORKS = {"ann": 20, "cnn": 1}
"""The ANN costs so little that a budget shows it this many times the windows."""
SPLIT = (0.7, 0.85)
"""Where validation and test begin, as shares of the samples so far."""

_SECONDS_A_WINDOW = 3.5e-3
_FEWEST_WINDOWS = 1280
_MOST_WINDOWS_IN_MEMORY = 50_000
_SCORED_WINDOWS = 256


@dataclass(frozen=True)
class AccumulationJob:
    process: Process
    before: Sequence[Row]
    following: Row
    forecasters: Mapping[str, Mapping[str, Any]]
    most_windows: float


def _passes(subject: Subject) -> list[Row]:
    counts = Counter(row.pass_.tool for row in subject.rows if row.file)
    if not counts:
        raise InputError("This study forecasts a signal, and the process has none. Choose a process with channels.")
    tool = subject.tool or counts.most_common(1)[0][0]
    if counts[tool] < 2:
        raise InputError(f"There is no tool {tool!r} with two recorded passes. Choose from {', '.join(counts)}.")
    return [row for row in subject.rows if row.file and row.pass_.tool == tool]


def _lead(process: Process, row: Row) -> Samples | None:
    assert row.file
    signals, as_sampled = read_as_sampled(row.file, process)
    cut, _ = steady_cut(signals, as_sampled, row.pass_)
    return cut.channels.get(cut.lead)


def _cost_s(subject: Subject) -> float:
    lengths = [0 if (lead := _lead(subject.process, row)) is None else len(lead) for row in _passes(subject)[:-1]]
    window_count = SPLIT[0] * float(np.cumsum(lengths).sum()) * subject.params["forecasters"]["cnn"]["epochs"]
    return window_count * _SECONDS_A_WINDOW


def _tabulate(subject: Subject, folds: Sequence[Fold], share: float, run: Run) -> pd.DataFrame:
    passes, process = _passes(subject), subject.process
    tool = passes[0].pass_.tool
    fold = next((fold for fold in folds if tool in (life.tool for life in fold.held_out)), None)
    if fold is None:
        raise InputError(f"Tool {tool!r} has no measurement to score against. Name another with --tool.")
    params = {**window_classifier(subject.params, "cnn"), "features": f"window_{WINDOW}", "folds": 1}
    (split,) = splits_for(params, [fold])
    (classifier,) = fit_on_splits("forecast_classifier", params, [split])
    own = np.flatnonzero(split.test.tool == split.tools.index(tool))
    forecasters = {name: subject.params["forecasters"][name] for name in NETWORKS}
    follows = 1 + np.flatnonzero(np.diff([row.pass_.number for row in passes]) == 1)
    # A budget is dealt evenly to the passes. One too small for all of them leaves some out.
    affordable_windows = share * _cost_s(subject) / _SECONDS_A_WINDOW if share < 1 else np.inf
    chosen = spaced(follows, int(np.clip(affordable_windows / _FEWEST_WINDOWS, 2, len(passes))))
    most_windows = max(affordable_windows / max(len(chosen), 1), _FEWEST_WINDOWS)
    jobs = [AccumulationJob(process, passes[:at], passes[at], forecasters, most_windows) for at in chosen]
    rows = []
    for results in run(forecast_pass, jobs):
        for name, (forecast, figures) in results.items():
            last = own[split.test.number[own] == forecast.number - 1]
            call = next_calls(classifier, split.test, last, [forecast]).iloc[0]
            truth = None if np.isnan(call["measured_um"]) else CONDITIONS[conditions_of(process, call["measured_um"])]
            rows.append(
                {"tool": tool, "pass": forecast.number, "network": name}
                | figures
                | window_figures([forecast])
                | {"condition": truth, "forecast_condition": CONDITIONS[int(call["condition"])]}
            )
    if not rows:
        raise InputError(
            f"Tool {tool!r} has no two passes in a row whose cuts are sound and long enough. Name another."
        )
    return pd.DataFrame(rows).astype({"windows_shown": int})


def forecast_pass(job: AccumulationJob) -> dict[str, tuple[ForecastPass, dict[str, float]]]:
    """For each network and for repeating: the forecast, and the one-step errors in the signal's unit."""
    from toolwear_training.fitting.networks import forecast

    *cuts, real = (_lead(job.process, row) for row in (*job.before, job.following))
    if real is None or cuts[-1] is None:
        return {}
    history = np.concatenate([cut for cut in cuts if cut is not None])
    validation_at, test_at = (int(share * len(history)) for share in SPLIT)
    if validation_at <= WINDOW:
        return {}
    # The samples that are scored lie in their own part; the windows before them may reach back.
    parts = {"validation_mae": history[validation_at - WINDOW : test_at], "test_mae": history[test_at - WINDOW :]}
    scored = {name: windows.windows_in([part], WINDOW, _SCORED_WINDOWS) for name, part in parts.items()}
    last, pass_ = last_window(history, WINDOW), job.following.pass_

    results = {}
    for name, params in job.forecasters.items():
        shape = forecast.shape_of(params["network"], WINDOW, params.get("units"))
        shown = int(min(NETWORKS[name] * job.most_windows, (validation_at - WINDOW) * params["epochs"]))
        drawn = windows.windows_in([history[:validation_at]], WINDOW, min(shown, _MOST_WINDOWS_IN_MEMORY))
        examples = windows.scaled(*drawn)
        if not len(examples[0]):
            return {}
        start, descend = forecast.trainer(shape)
        weights = descend(start, windows.runs_of(examples, round(shown / len(examples[0]))), params["rate"])
        model, figures = forecast.build(shape), {"windows_shown": float(shown)}
        model.set_weights(weights)
        for part, (before, after) in scored.items():
            level, spread = before.mean(axis=1, keepdims=True), before.std(axis=1, keepdims=True) + 1e-300
            figures[part] = abs(level + spread * model((before - level) / spread).numpy() - after).mean()
        results[name] = forecasting(forecast.export(shape, weights))(history), figures
    one_step = {part: abs(before[:, -1:] - after).mean() for part, (before, after) in scored.items()}
    results["repeat"] = last, {"windows_shown": 0, **one_step}
    return {
        name: (ForecastPass(pass_.tool, pass_.number, last, window, real[-WINDOW:]), figures)
        for name, (window, figures) in results.items()
    }


def _plot(table: pd.DataFrame) -> Figure:
    titles = {"test_mae": "MAE one sample ahead", "forecast_mae": "MAE of the window", "spread_kept": "Spread kept"}
    figure, all_axes = panels(len(titles) + 1, across=2, height_in=2.8, sharex=True)
    for name, rows in table.groupby("network"):
        for axes, (column, title) in zip(all_axes, titles.items(), strict=False):
            axes.plot(rows["pass"], rows[column], label=name)
            axes.set_title(title)
        all_axes[-1].plot(rows["pass"], rows["forecast_condition"].map(CONDITIONS.index), alpha=0.7)
    known = table.dropna(subset="condition")
    all_axes[-1].plot(known["pass"], known["condition"].map(CONDITIONS.index), "_", color=GREY, ms=14, label="measured")
    all_axes[-1].set(title="Condition of the next pass", yticks=range(len(CONDITIONS)), yticklabels=CONDITIONS)
    figure.supxlabel("Pass that was forecast")
    legend_above(figure)
    return figure


STUDY = Study((f"window_{WINDOW}",), _cost_s, _tabulate, _plot)
