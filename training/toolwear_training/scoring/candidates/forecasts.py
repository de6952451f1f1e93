"""One forecaster on tools that it never saw: its window against the real one, and the condition read from it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from toolwear.features.cut import Samples, lead_of
from toolwear.features.window import describe_window
from toolwear.models.forecaster import forecasting, last_window
from toolwear.models.member import Floats, Member, runner_on
from toolwear_training.fitting import forecaster as forecasters
from toolwear_training.fitting.options import checked
from toolwear_training.fitting.records import successions
from toolwear_training.fitting.table import Table
from toolwear_training.life import Life
from toolwear_training.scoring.members import Split, called, fit_on_splits, next_figures_of
from toolwear_training.scoring.metrics import Figures

# A recursive forecast takes hundreds of steps.
MOST_FORECASTS_A_FOLD = 100


@dataclass(frozen=True)
class ForecastPass:
    tool: str
    number: int
    """The pass that was forecast."""
    before: Samples
    forecast: Samples
    real: Samples


@dataclass(frozen=True)
class ForecastJob:
    name: str
    forecaster: Mapping[str, Any]
    classifier: Mapping[str, Any]
    folds: Sequence[tuple[Sequence[Life], Sequence[Life], Split]]
    """The training lives, the held-out lives, and their tables."""


def score_forecaster(job: ForecastJob) -> tuple[Figures, ForecastPass] | None:
    """Its figures and an example. None where no two passes in a row have a sound lead channel."""
    options, splits = checked(forecasters.fit, job.forecaster, job.name), [split for _, _, split in job.folds]
    classifiers = fit_on_splits("forecast_classifier", job.classifier, splits)
    forecasts, calls = [], []
    for (training, lives, split), classifier in zip(job.folds, classifiers, strict=True):
        forecaster = forecasters.fit(training, **options)
        forecast, window = forecasting(forecaster), forecaster.window
        cases = [(tool, life, *succession) for tool, life in enumerate(lives) for succession in successions(life)]
        for_fold, rows = [], []
        for tool, life, index, tail, real in cases[:: max(1, math.ceil(len(cases) / MOST_FORECASTS_A_FOLD))]:
            number = life.observations[index].number + 1
            for_fold.append(ForecastPass(life.tool, number, last_window(tail, window), forecast(tail), real[-window:]))
            rows.append(split.test.tool.searchsorted(tool) + index)
        forecasts += for_fold
        calls += [next_calls(classifier, split.test, np.array(rows), for_fold)] if rows else []
    if not forecasts:
        return None
    figures = window_figures(forecasts) | next_figures_of(splits[0].test.process, pd.concat(calls))
    return figures, forecasts[len(forecasts) // 2]


def window_figures(forecasts: Sequence[ForecastPass]) -> Figures:
    """The MAE in the signal's unit, and the median ratio of the forecast's standard deviation to the real one."""
    errors = [abs(each.forecast[: len(each.real)] - each.real).mean() for each in forecasts]
    kept = [each.forecast.std() / each.real.std() for each in forecasts if each.real.std()]
    return {"forecast_mae": float(np.mean(errors)), "spread_kept": float(np.median(kept)) if kept else None}


def next_calls(classifier: Member, table: Table, rows: np.ndarray, forecasts: Sequence[ForecastPass]) -> pd.DataFrame:
    """What the classifier says of each row with the forecast in place of its window, beside the next row's wear."""
    values: Floats = table.rows[rows]
    for row, each in zip(values, forecasts, strict=True):
        for name, value in describe_window(each.forecast, lead_of(table.process)).items():
            if (column := f"raw:window_{len(each.forecast)}/{name}") in table.columns:
                row[table.columns.index(column)] = value
    answers = runner_on(classifier, table.columns)(values, None)[0]
    condition = called(classifier, table.process, answers)
    return pd.DataFrame({"measured_um": table.wear_um[rows + 1], "estimate_um": answers[:, 0], "condition": condition})
