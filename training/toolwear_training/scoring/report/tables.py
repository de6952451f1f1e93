"""The report's tables."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from toolwear.models.lives import LifeModel
from toolwear.process import Process
from toolwear.words import CONDITIONS
from toolwear_training.fitting.members.classifier import conditions_of
from toolwear_training.scoring.members import SEVERE
from toolwear_training.scoring.metrics import errors_within_life, first_passes
from toolwear_training.scoring.nested import Trained

MOST_FEATURES = 8
MOST_RATIO = 10


@dataclass(frozen=True)
class Confusion:
    """Each array has a row for each measured condition. A figure that can't be computed is NaN."""

    counts: np.ndarray
    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray
    accuracy: float


@dataclass(frozen=True)
class LifeFacts:
    """What the model of lives has learned."""

    typical: float
    """The median life at training's mean settings."""
    unit: str
    scatter: float
    """The standard deviation of the log of life."""
    effects: dict[str, float]
    """For a change of each setting, in words, the share by which it changes the life."""
    features: list[tuple[str, float, float]]
    """Each feature's name, its weight, and how many times its first value it is at the end of life."""


def by_tool(trained: Trained) -> pd.DataFrame:
    """A row a tool, the worst first by `error`: of the wear where that is estimated, else of the remaining passes."""
    rows, ends = trained.predictions, trained.ends
    table = pd.DataFrame(
        {
            "life": [end.passes for end in ends.values()],
            "ended": [end.ended for end in ends.values()],
            "readings": rows.groupby("tool")["measured_um"].count(),
            "mae_um": (rows["estimate_um"] - rows["measured_um"]).abs().groupby(rows["tool"]).mean(),
            "stop": pd.Series(first_passes(rows, rows["action"] == "change_now"), dtype=float),
            "remaining_error": errors_within_life(rows, ends),
        },
        index=list(ends),
    )
    table["error"] = table["mae_um"] if table["mae_um"].count() else table["remaining_error"]
    return table.sort_values("error", ascending=False, kind="stable")


def by_risk(curve: pd.DataFrame) -> list[tuple[float, dict[str, Any], dict[str, Any]]]:
    """Each risk, with the model's figures and those of the count that is tuned to it."""
    served, count = (curve[curve["policy"] == each].to_dict("records") for each in ("served", "fixed_count"))
    return [(own["risk"], own, baseline) for own, baseline in zip(served, count, strict=False)]


def facts_of(lives: LifeModel) -> LifeFacts:
    level, *coefficients = lives.regression.coefficients
    effects = {}
    for column, coefficient in zip(lives.clock.settings, coefficients, strict=False):
        if column.word is not None:
            change, step = f"{column.name} is {column.word}", 1.0
        elif column.low > 0:
            change, step = f"{column.name} 10% higher", math.log(1.1)
        else:
            change, step = f"{column.name} from {column.low:g} to {column.high:g}", column.high - column.low
        if abs(effect := math.expm1(coefficient * step / column.scale)) >= 0.005:
            effects[change] = effect
    pooled = [f"{pool.name} is {level or 'not named'}" for pool in lives.pools for level in (*pool.levels, "new")]
    for change, coefficient in zip(pooled, coefficients[len(lives.clock.settings) :], strict=True):
        if abs(effect := math.expm1(coefficient)) >= 0.005:
            effects[change] = effect
    index = lives.gauge
    return LifeFacts(
        math.exp(level),
        "s" if lives.clock.in_seconds else "passes",
        lives.regression.scatter,
        effects,
        list(zip(index.names, index.weights, _as_ratio(index.slopes), strict=True))[:MOST_FEATURES] if index else [],
    )


def _as_ratio(rise: np.ndarray) -> np.ndarray:
    """The inverse of `relative_rise`, up to `MOST_RATIO` either way."""
    most = 2 * (MOST_RATIO - 1) / (MOST_RATIO + 1)
    rise = rise.clip(-most, most)
    return (2 + rise) / (2 - rise)


def largest(shares: pd.Series) -> list[tuple[str, float]]:
    return [(str(name).removeprefix("raw:"), share) for name, share in shares.nlargest(MOST_FEATURES).items()]


def confusion(process: Process, calls: pd.DataFrame) -> Confusion:
    measured, labels = calls.dropna(subset="measured_um"), range(len(CONDITIONS))
    truth, called = conditions_of(process, measured["measured_um"].to_numpy()), measured["condition"].to_numpy()
    precision, recall, f1, _ = precision_recall_fscore_support(truth, called, labels=labels, zero_division=np.nan)
    accuracy = float(np.mean(truth == called))
    return Confusion(confusion_matrix(truth, called, labels=labels), precision, recall, f1, accuracy)


def first_severe(calls: pd.DataFrame) -> dict[str, int]:
    return first_passes(calls, calls["condition"] == SEVERE)
