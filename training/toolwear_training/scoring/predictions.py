"""Playing held-out tools through the graph that serves, with none of their readings or judgements."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from toolwear.assessment.answer import answer
from toolwear.assessment.graph import local_graph, states_after, with_forecast
from toolwear.assessment.lives import LifeOutlook, life_outlook, outlook_by, remaining_passes
from toolwear.assessment.outlook import MOST_PASSES, Outlook
from toolwear.assessment.policy import policy_of
from toolwear.assessment.state import EdgeState, outlook
from toolwear.models.lives import RISKS, RULES, Rule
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
    "change_in_passes",
    "basis",
)
"""The columns of predictions.csv."""
COLUMNS = (*REPORTED, "next_measured_um", "remaining_low", "remaining_high", "warned")
"""`warned` says that the reasons told of a change being near, even if a graver one set the action."""
_TYPES = {name: "float64" for name in COLUMNS if name.endswith("_um")} | dict.fromkeys(
    ("remaining_passes", "remaining_low", "remaining_high", "change_in_passes"), "Int64"
)

Stops = Mapping[Rule, tuple[int, ...]]
"""As in `TriedEdge`."""


@dataclass(frozen=True)
class Played:
    predictions: pd.DataFrame
    """A row a pass, with `COLUMNS`."""
    stops: Mapping[str, Stops]
    """By tool."""


def predictions_of(model: Model, lives: Sequence[Life]) -> pd.DataFrame:
    return play(model, lives, rules=()).predictions


def play(model: Model, lives: Sequence[Life], rules: Sequence[Rule] = RULES) -> Played:
    """The answers, and where each of these rules that the model has would have stopped each tool."""
    graph, rows, stops = local_graph(model), [], {}
    for life in lives:
        observed = [with_forecast(graph, model, *each) for each in zip(life.observations, life.excerpts, strict=True)]
        states = states_after(graph, model, None, observed)
        wears = [outlook(model, state) for state in states]
        rows += [_row(model, life, state, wear) for state, wear in zip(states, wears, strict=True)]
        stops[life.tool] = {rule: found for rule in rules if (found := _stops(model, rule, states, wears))}
    columns = {name: [row.get(name) for row in rows] for name in COLUMNS}
    typed = {name: pd.array(columns[name], dtype) for name, dtype in _TYPES.items()}
    return Played(pd.DataFrame(columns | typed), stops)


def blinded(life: Life) -> Life:
    """With age and settings alone."""
    observations = [replace(each, pass_=replace(each.pass_, indicators={}), features={}) for each in life.observations]
    return replace(life, observations=tuple(observations), excerpts=(None,) * len(observations))


def _row(model: Model, life: Life, state: EdgeState, wear: Outlook | None) -> dict[str, Any]:
    given = answer(model, state, wear=wear)
    row = {
        "tool": life.tool,
        "pass": state.number,
        "measured_um": life.wear_um.get(state.number, np.nan),
        "next_measured_um": life.wear_um.get(state.number + 1, np.nan),
        "warned": any(reason["code"] == "limit_near" for reason in given["reasons"]),
        **{key: given[key] for key in ("action", "change_in_passes", "basis")},
    }
    if wear:
        row |= {f"{key}_um": value for key, value in given["wear_um"].items()} | {
            "condition": given["condition"]["label"],
            "next_estimate_um": given["next_pass"]["wear_um"]["estimate"],
            "next_condition": given["next_pass"]["condition"]["label"],
        }
    left = given["remaining_passes"]
    # The answer counts down the fixed life, but the model is what is scored.
    if policy_of(model).basis == "fixed_life":
        learned = life_outlook(model, state.life, wear)
        left = learned and remaining_passes(learned)
    if left:
        row |= {"remaining_passes": left["estimate"], "remaining_low": left["low"], "remaining_high": left["high"]}
    return row


def _stops(model: Model, rule: Rule, states: Sequence[EdgeState], wears: Sequence[Outlook | None]) -> tuple[int, ...]:
    """For each of `RISKS`. Empty if the model lacks the rule.

    Where the record ends before the rule stopped the tool, the stop is the one that it foresaw then. Otherwise a rule
    that never calls for a change would overrun by one pass only.
    """
    stops: list[int] = []
    ahead: LifeOutlook | None = None
    for state, wear in zip(states, wears, strict=True):
        ahead = outlook_by(rule, model, state.life, wear)
        while ahead and len(stops) < len(RISKS) and ahead.is_due(RISKS[len(stops)]):
            stops.append(state.number)
    if not ahead:
        return ()
    foreseen = (ahead.passes_left(risk) for risk in RISKS[len(stops) :])
    return (*stops, *(states[-1].number + (MOST_PASSES if left is None else left) for left in foreseen))
