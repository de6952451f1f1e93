"""Playing held-out tools through the graph that serves, with none of their measurements."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from toolwear.assessment.answer import answer
from toolwear.assessment.graph import local_graph, states_after, with_forecast
from toolwear.assessment.state import outlook
from toolwear.models.model import Model
from toolwear_training.life import Life

REPORTED = (
    "tool",
    "pass",
    "measured_um",
    "estimate_um",
    "low_um",
    "high_um",
    "condition",
    "next_estimate_um",
    "next_condition",
    "remaining_passes",
    "action",
)
"""The columns of predictions.csv."""
COLUMNS = (*REPORTED, "next_measured_um", "remaining_low", "remaining_high", "risk", "step")


def predictions_of(model: Model, lives: Sequence[Life]) -> pd.DataFrame:
    """A row a pass. `risk` is the chance of passing the limit within the horizon, and 1 once the edge broke."""
    frame = pd.DataFrame([row for life in lives for row in _rows(model, life)], columns=list(COLUMNS))
    numbers = [name for name in COLUMNS if name.endswith("_um")]
    counts = [name for name in COLUMNS if name.startswith("remaining_")]
    return frame.astype(dict.fromkeys(numbers, float) | dict.fromkeys(counts, "Int64"))


def blinded(life: Life) -> Life:
    """With age and settings alone."""
    observations = [replace(each, pass_=replace(each.pass_, indicators={}), features={}) for each in life.observations]
    return replace(life, observations=tuple(observations), excerpts=(None,) * len(observations))


def _rows(model: Model, life: Life) -> Iterator[dict[str, Any]]:
    graph, process = local_graph(model), model.process
    observations = [with_forecast(graph, model, *each) for each in zip(life.observations, life.excerpts, strict=True)]
    for state in states_after(graph, model, None, observations):
        given, ahead = answer(model, state), outlook(model, state)
        row = {
            "tool": life.tool,
            "pass": state.number,
            "measured_um": life.wear_um.get(state.number, np.nan),
            "next_measured_um": life.wear_um.get(state.number + 1, np.nan),
            "action": given["action"],
            "step": bool(state.watch.steps),
        }
        if ahead:
            row |= {f"{key}_um": value for key, value in given["wear_um"].items()} | {
                "condition": given["condition"]["label"],
                "next_estimate_um": given["next_pass"]["wear_um"]["estimate"],
                "next_condition": given["next_pass"]["condition"]["label"],
                "remaining_passes": given["remaining_passes"]["estimate"],
                "remaining_low": given["remaining_passes"]["low"],
                "remaining_high": given["remaining_passes"]["high"],
                "risk": 1 if state.broken_at else 1 - ahead.chance_within(process.limit_um, process.horizon_passes),
            }
        yield row
