"""From the folds' models to the evidence that decides which rule advises, and to the figures beside the baselines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from toolwear.assessment.backtest import fixed_stop
from toolwear.assessment.policy import policy_of
from toolwear.models.bundle import Bundle
from toolwear.models.estimator import Estimator
from toolwear.models.lives import RISKS, Evidence, Rule, TriedEdge
from toolwear.models.model import Model
from toolwear.process import Process
from toolwear_training.fitting.calibration import PLAIN_BASELINES
from toolwear_training.life import Life, ends_of
from toolwear_training.scoring import risks
from toolwear_training.scoring.metrics import (
    Figures,
    lives_of,
    next_figures,
    remaining_errors,
    remaining_figures,
    served_figures,
    wear_figures,
)
from toolwear_training.scoring.predictions import Stops, blinded, play, predictions_of


@dataclass(frozen=True)
class OuterFold:
    """One outer fold. `played` fills in the last four fields: the answers and stops, with sensors and without."""

    bundle: Bundle
    """Fitted without the held-out tools."""
    blind_estimator: Estimator | None
    """The model of wear that reads no sensor."""
    plain: pd.DataFrame | None
    """The `plain_estimates` of the held-out tools, if they were measured."""
    held_out: tuple[Life, ...]
    served: pd.DataFrame = field(default_factory=pd.DataFrame)
    stops: Mapping[str, Stops] = field(default_factory=dict)
    age_only: pd.DataFrame = field(default_factory=pd.DataFrame)
    age_only_stops: Mapping[str, Stops] = field(default_factory=dict)

    @property
    def estimator(self) -> Estimator | None:
        return self.bundle.estimator


@dataclass(frozen=True)
class Scores:
    predictions: pd.DataFrame
    metrics: dict[str, Any]
    advice_curve: pd.DataFrame
    folds: Sequence[OuterFold]


def played(fold: OuterFold, process: Process) -> OuterFold:
    """With what its model says of the held-out tools; and what it says with no sensors and no fixed life."""
    bundle = fold.bundle
    seeing = play(Model("held-out", process, bundle), fold.held_out)
    if not (bundle.estimator or process.channels or process.indicators):
        return replace(fold, served=seeing.predictions, stops=seeing.stops)  # It is its own `age_only`.
    lives = bundle.lives and replace(bundle.lives, gauge=None, by_start=None)
    blind = replace(bundle, estimator=fold.blind_estimator, lives=lives, evidence=replace(bundle.evidence, edges=()))
    free = replace(process, life_passes=None, life_s=None, shadow=False)
    unseeing = play(Model("age_only", free, blind), [blinded(life) for life in fold.held_out], [_first_rule(blind)])
    return replace(
        fold,
        served=seeing.predictions,
        stops=seeing.stops,
        age_only=unseeing.predictions,
        age_only_stops=unseeing.stops,
    )


def evidence_of(process: Process, lives: Sequence[Life], folds: Sequence[OuterFold]) -> Evidence:
    ends, stops = ends_of(process, lives), {tool: each for fold in folds for tool, each in fold.stops.items()}
    errors = remaining_errors(process, lives, pd.concat(fold.served for fold in folds)) if folds else {}
    edges = []
    for life in lives:
        tool, end = life.tool, ends[life.tool]
        if end.known:
            tried = stops.get(tool, {}), errors.get(tool), life.operations
            edges.append(TriedEdge(tool, end.passes, end.ended, end.seen_good, _cut_s(life), *tried))
    highest_um = max((wear_um for life in lives for wear_um in life.wear_um.values()), default=0.0)
    return Evidence(tuple(edges), process.severe_above_um, highest_um)


def scores_of(bundle: Bundle, process: Process, lives: Sequence[Life], folds: Sequence[OuterFold]) -> Scores:
    """`folds` have been `played` under this process."""
    model = Model("trained", process, bundle)
    policy = policy_of(model)
    folds = [_under_the_policy(fold, model) for fold in folds]
    predictions = _joined(lives, [fold.served for fold in folds]) if folds else predictions_of(model, lives)
    figures = served_figures(process, lives, predictions)
    curve = _advice_curve(model, lives, folds)
    baselines = _baselines(process, lives, folds, predictions) if folds else {}
    for row in curve:
        if row["policy"] in ("fixed_count", "fixed_life") and row["risk"] in (policy.risk, None):
            baselines[row["policy"]] = {key: row[key] for key in ("life_used", "overrun_passes", "false_changes")}
    metrics = {
        "simulated": process.simulated,
        "tools": len(lives),
        "measured_passes": int(predictions["measured_um"].count()),
        "tools_past_limit": len(lives_of(process, lives)),
        "say": {
            "basis": policy.basis,
            "why": policy.why,
            "needs": policy.needs_with(policy.proposal),
            "proposed_life": policy.proposed_life,
        },
        "served": figures if folds else dict.fromkeys(figures),
        "baselines": baselines,
    }
    return Scores(predictions, metrics, pd.DataFrame(curve, columns=list(risks.COLUMNS)), folds)


def _under_the_policy(fold: OuterFold, trained: Model) -> OuterFold:
    """The fold's model advising by the rule that will serve. It is played again only if that changes the rule."""
    bundle = replace(fold.bundle, evidence=trained.bundle.evidence)
    before, after = (Model("held-out", trained.process, each) for each in (fold.bundle, bundle))
    was, now = policy_of(before), policy_of(after)
    if was.basis == now.basis and (now.basis == "fixed_life" or was.rule == now.rule):
        return replace(fold, bundle=bundle)
    return replace(fold, bundle=bundle, served=predictions_of(after, fold.held_out))


def _first_rule(bundle: Bundle) -> Rule:
    """The rule that advises before there is any evidence."""
    return "wear" if bundle.estimator else "lives"


def _baselines(
    process: Process, lives: Sequence[Life], folds: Sequence[OuterFold], predictions: pd.DataFrame
) -> dict[str, Figures]:
    baselines = {}
    if folds[0].age_only_stops:
        baselines["age_only"] = served_figures(process, lives, _joined(lives, [fold.age_only for fold in folds]))
    if predictions["estimate_um"].notna().any():
        plain = pd.concat(fold.plain.drop(columns="measured_um") for fold in folds if fold.plain is not None)
        plain = plain.merge(predictions[["tool", "pass", "measured_um"]])
        baselines |= {name: wear_figures(process, plain["measured_um"], plain[name]) for name in PLAIN_BASELINES}
        baselines["same_as_now"] = next_figures(process, predictions, "estimate_um")
    ends = lives_of(process, lives)
    medians = {tool: np.median(others) for fold in folds if (others := _others(ends, fold)) for tool in fold.stops}
    left = (predictions["tool"].map(medians).astype(float) - predictions["pass"]).clip(lower=0)
    counted_down = predictions[["tool", "pass"]].assign(remaining_passes=left)
    return baselines | {"median_life": remaining_figures(process, lives, counted_down)}


def _advice_curve(model: Model, lives: Sequence[Life], folds: Sequence[OuterFold]) -> list[dict[str, Any]]:
    """A row for each policy and risk. Where the count advises, `served` is still the model that it beat."""
    process, by_lives = model.process, policy_of(model).rule == "lives"
    policies: dict[str, dict[str, Sequence[int]]] = {"served": {}, "age_only": {}, "fixed_count": {}}
    ends = lives_of(process, lives)
    for fold in folds:
        first, untuned = _first_rule(fold.bundle), _untuned_count(lives, ends, fold)
        for tool, stops in fold.stops.items():
            policies["fixed_count"][tool] = stops.get("count", (untuned,) * len(RISKS))
            if first in stops:
                policies["served"][tool] = stops["lives" if by_lives and "lives" in stops else first]
            if blind_stops := fold.age_only_stops.get(tool):
                policies["age_only"][tool] = blind_stops[first]
    today = policy_of(model).risk
    rows = [row for name, at in policies.items() if at for row in risks.risk_rows(process, lives, name, at, today)]
    if process.has_fixed_life:
        fixed = {life.tool: fixed_stop(process, _cut_s(life), life.operations) for life in lives}
        rows.append({"policy": "fixed_life", "risk": None, **risks.stop_figures(process, lives, fixed)})
    return rows


def _untuned_count(lives: Sequence[Life], ends: Mapping[str, int], fold: OuterFold) -> int:
    """For a fold with too few lives to tune a count on: the shortest of them, or else the longest record."""
    records = {life.tool: life.last_pass for life in lives}
    return max(min(_others(ends, fold), default=max(_others(records, fold))), 1)


def _others(by_tool: Mapping[str, int], fold: OuterFold) -> list[int]:
    """The values of the tools that the fold trained on."""
    return [value for tool, value in by_tool.items() if tool not in fold.stops]


def _cut_s(life: Life) -> float | None:
    """The mean over its life, taken from its last three ages so that one wrong age does no harm."""
    paces = [each.pass_.tool_age_s / each.number for each in life.observations if each.pass_.tool_age_s]
    return float(np.median(paces[-3:])) if paces else None


def _joined(lives: Sequence[Life], frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """In the order of the lives."""
    place = {life.tool: index for index, life in enumerate(lives)}
    return pd.concat(frames).sort_values("tool", key=lambda tools: tools.map(place), kind="stable", ignore_index=True)
