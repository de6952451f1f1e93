"""Training one process: the model that will serve, and its score on tools held out of the whole procedure."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from tqdm import tqdm

from toolwear.errors import InputError
from toolwear.models.bundle import Bundle
from toolwear.models.estimator import Estimator
from toolwear.models.model import Model
from toolwear.process import Process
from toolwear_training.fitting.drift import fit_reference
from toolwear_training.fitting.estimator import Params, age_only, fit_members, model_of, recipe_of, served, sets_for
from toolwear_training.fitting.folds import splits
from toolwear_training.fitting.records import Record, records_of
from toolwear_training.life import Life
from toolwear_training.scoring.metrics import advice_figures, first_passes, lives_of, next_figures, served_figures
from toolwear_training.scoring.predictions import blinded, predictions_of

LEAST_TOOLS = 3
"""One to fit, one to calibrate and one to score."""
MOST_SINGLE_FOLDS = 20
OUTER_GROUPS = 10
RISKS = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


@dataclass(frozen=True)
class Outcome:
    """One outer fold."""

    estimator: Estimator
    held_out: tuple[Life, ...]
    served: pd.DataFrame
    age_only: pd.DataFrame
    fixed_count: int
    """The shortest life in training, or the longest record if no training tool passed the limit."""


@dataclass(frozen=True)
class Trained:
    bundle: Bundle
    predictions: pd.DataFrame
    """`scoring.COLUMNS`, of which `scoring.REPORTED` go into predictions.csv."""
    metrics: dict[str, Any]
    advice_curve: pd.DataFrame
    """Columns policy, risk, life_used, overrun_passes and false_changes."""
    folds: Sequence[Outcome] = ()


def train(
    name: str,
    process: Process,
    lives: Sequence[Life],
    params: Params,
    *,
    run: Callable[..., Iterable] = map,
    data_hash: str = "",
) -> Trained:
    if not params.get("served"):
        raise InputError("params.yaml: `served` must name at least one member.")
    records = records_of(lives, sets_for(params))
    measured = [record for record in records if record.measured]
    drift = fit_reference(process, lives) if lives else None
    bundle = Bundle(name, process, data_hash=data_hash, params=params, drift=drift)
    if len(measured) < LEAST_TOOLS:
        need = f"Training needs {LEAST_TOOLS} tools with recorded passes and measured wear, and has {len(measured)}."
        bundle = replace(bundle, needs=(f"{need} Add measurements, then run `toolwear add` or `toolwear retrain`.",))
        predictions = predictions_of(Model("untrained", process, bundle), lives)
        return _scored(bundle, lives, predictions, ())

    folds = splits(measured, len(measured) if len(measured) <= MOST_SINGLE_FOLDS else OUTER_GROUPS)
    # The model that serves has seen no unmeasured tool, so it is the one that answers for them.
    folds.append((measured, [record for record in records if not record.measured]))
    jobs = [(process, training, tuple(each.life for each in held_out), params) for training, held_out in folds]
    outcomes = list(tqdm(run(score_fold, jobs), f"Training {name}", len(jobs), False, unit="fold", disable=None))
    predictions, estimator = _joined(lives, [each.served for each in outcomes]), outcomes[-1].estimator
    rows = predictions.dropna(subset="measured_um")[["tool", "pass", "measured_um", "estimate_um"]]
    bundle = replace(
        bundle,
        recipe=recipe_of(estimator),
        tools=tuple(record.life.tool for record in measured),
        held_out=tuple(rows.itertuples(index=False, name=None)),
        estimator=estimator,
    )
    return _scored(bundle, lives, predictions, outcomes)


def score_fold(job: tuple[Process, Sequence[Record], tuple[Life, ...], Params]) -> Outcome:
    process, training, held_out, params = job
    fitted = fit_members(process, training, params)
    estimator, ends = served(fitted, params), lives_of(process, [record.life for record in training])
    return Outcome(
        estimator,
        held_out,
        predictions_of(model_of(process, estimator), held_out),
        predictions_of(model_of(process, age_only(fitted)), [blinded(life) for life in held_out]),
        max(min(ends.values(), default=max(int(record.number[-1]) for record in training)), 1),
    )


def _scored(bundle: Bundle, lives: Sequence[Life], predictions: pd.DataFrame, folds: Sequence[Outcome]) -> Trained:
    process = bundle.process
    figures = served_figures(process, lives, predictions)
    metrics: dict[str, Any] = {
        "simulated": process.simulated,
        "tools": len(lives),
        "measured_passes": int(predictions["measured_um"].count()),
        "tools_past_limit": len(lives_of(process, lives)),
        "served": figures if folds else dict.fromkeys(figures),
        "baselines": {},
    }
    curve = []
    if folds:
        blind = _joined(lives, [fold.age_only for fold in folds])
        counts = {life.tool: fold.fixed_count for fold in folds for life in fold.held_out}
        changes = first_passes(predictions, predictions["pass"] >= predictions["tool"].map(counts))
        fixed = advice_figures(process, lives, {tool: counts[tool] for tool in changes})
        metrics["baselines"] = {
            "age_only": served_figures(process, lives, blind),
            "same_as_now": next_figures(process, predictions, "estimate_um"),
            "fixed_count": fixed,
        }
        curve = [
            {"policy": policy, "risk": risk, **advice_figures(process, lives, first_passes(rows, rows["risk"] > risk))}
            for policy, rows in {"served": predictions, "age_only": blind}.items()
            for risk in sorted({*RISKS, process.risk})
        ] + [{"policy": "fixed_count", "risk": None, **fixed}]
    advice_curve = pd.DataFrame(curve, columns=["policy", "risk", "life_used", "overrun_passes", "false_changes"])
    return Trained(replace(bundle, metrics=metrics), predictions, metrics, advice_curve, folds)


def _joined(lives: Sequence[Life], frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """In the order of the lives."""
    place = {life.tool: index for index, life in enumerate(lives)}
    joined = pd.concat([frame for frame in frames if len(frame)])
    return joined.sort_values("tool", key=lambda tools: tools.map(place), kind="stable", ignore_index=True)
