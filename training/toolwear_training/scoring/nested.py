"""Training one process: the models that will serve, and their score on tools held out of the whole procedure."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from tqdm import tqdm

from toolwear.errors import InputError
from toolwear.models.bundle import Bundle
from toolwear.models.estimator import Estimator
from toolwear.process import Process
from toolwear.text.names import listing
from toolwear_training.fitting.drift import fit_reference
from toolwear_training.fitting.estimator import Params, age_only, fit_members, recipe_of, served, sets_for
from toolwear_training.fitting.folds import splits
from toolwear_training.fitting.lives import fit_lives
from toolwear_training.fitting.records import Record, records_of
from toolwear_training.fitting.remarks import of_unread_sensors, remarks
from toolwear_training.fitting.training_range import fit_training_range, sound_life
from toolwear_training.life import End, Life, ends_of
from toolwear_training.scoring.held_out import OuterFold, evidence_of, played, scores_of
from toolwear_training.scoring.methods import scored_methods
from toolwear_training.scoring.plain import plain_estimates

LEAST_TOOLS = 3
"""One to fit, one to calibrate and one to score."""
MOST_SINGLE_FOLDS, OUTER_GROUPS = 20, 10
"""Up to so many tools are held out one at a time. More are held out in so many groups."""


@dataclass(frozen=True)
class Trained:
    bundle: Bundle
    process: Process
    """Whose rules it was scored under. The bundle has those that it was trained under."""
    predictions: pd.DataFrame
    """`predictions.COLUMNS`, of which `predictions.REPORTED` go into predictions.csv."""
    metrics: dict[str, Any]
    advice_curve: pd.DataFrame
    """`risks.COLUMNS`."""
    folds: Sequence[OuterFold]
    """Empty if nothing could be trained."""
    ends: Mapping[str, End]
    remarks: tuple[str, ...] = ()
    """What training left out, and what data it lacked."""


@dataclass(frozen=True)
class WearFit:
    estimator: Estimator | None = None
    age_only: Estimator | None = None
    plain: pd.DataFrame | None = None
    """The `plain_estimates` of the held-out tools."""


def train(
    name: str,
    process: Process,
    lives: Sequence[Life],
    params: Params,
    *,
    run: Callable[..., Iterable] = map,
    data_hash: str = "",
) -> Trained:
    """Models are fitted to the lives without what is doubted in them, and scored on the lives as they came."""
    if not params.get("served"):
        raise InputError("params.yaml: `served` must name at least one member.")
    usual = fit_training_range(lives)
    sound = [sound_life(process, life, usual) for life in lives]
    records, ends = records_of(sound, sets_for(params)), ends_of(process, sound)
    measured, ended = sum(record.measured for record in records), sum(end.ended for end in ends.values())
    bundle = Bundle(
        name,
        process,
        data_hash=data_hash,
        params=params,
        needs=_needs(process, measured, ended),
        drift=fit_reference(process, lives) if lives else None,
        usual=usual,
    )

    folds, as_they_came = [], {life.tool: life for life in lives}
    if max(measured, ended) >= LEAST_TOOLS:
        estimator, wear_folds = _wear_folds(name, process, records, params, run)
        for tools, fit in wear_folds:
            training = [record for record in records if record.life.tool not in tools]
            blind_to_them = Bundle(
                name,
                process,
                estimator=fit.estimator,
                lives=fit_lives(process, training, ends),
                usual=fit_training_range([record.life for record in training]),
            )
            held_out = tuple(as_they_came[tool] for tool in tools)
            folds.append(played(OuterFold(blind_to_them, fit.age_only, fit.plain, held_out), process))
        life_model = fit_lives(process, records, ends)
        taught = [record for record in records if record.measured or (life_model and ends[record.life.tool].known)]
        bundle = replace(
            bundle,
            recipe=recipe_of(estimator) if estimator else bundle.recipe,
            tools=tuple(record.life.tool for record in taught),
            estimator=estimator,
            lives=life_model,
            methods=scored_methods(process, sound, as_they_came, params, run) if estimator else None,
        )
    bundle = replace(bundle, evidence=evidence_of(process, sound, folds))
    unread = of_unread_sensors(bundle.estimator, params["served"])
    return _scored(bundle, process, lives, folds, (*remarks(process, lives, records), *unread, *_unknown(sound, ends)))


def rescored(trained: Trained, process: Process, lives: Sequence[Life]) -> Trained:
    """The folds' models again, under the rules of another process.yaml. Nothing is fitted, and the bundle stays."""
    folds = [played(fold, process) for fold in trained.folds]
    return replace(_scored(trained.bundle, process, lives, folds, trained.remarks), bundle=trained.bundle)


def fit_wear(job: tuple[Process, Sequence[Record], Sequence[Record], Params]) -> WearFit:
    """The costly part of a fold, which a worker may do."""
    process, training, held_out, params = job
    fitted = fit_members(process, training, params)
    plain = plain_estimates(process, training, held_out) if held_out else None
    return WearFit(served(fitted, params), age_only(fitted), plain)


def _wear_folds(
    name: str, process: Process, records: Sequence[Record], params: Params, run: Callable[..., Iterable]
) -> tuple[Estimator | None, list[tuple[list[str], WearFit]]]:
    """The model of wear that will serve; and all tools in groups, each with a model of wear that never saw it."""
    measured = [record for record in records if record.measured]
    if len(measured) < LEAST_TOOLS:
        return None, [(_tools(held_out), WearFit()) for _, held_out in _outer_splits(records)]
    jobs = [(process, training, held_out, params) for training, held_out in (*_outer_splits(measured), (measured, []))]
    *fits, final = tqdm(run(fit_wear, jobs), f"Training {name}", len(jobs), leave=False, unit="fold", disable=None)
    folds = [(_tools(held_out), fit) for (_, _, held_out, _), fit in zip(jobs[:-1], fits, strict=True)]
    # The model that will serve has seen none of the unmeasured tools, so it is the one that answers for them.
    unmeasured = _outer_splits([record for record in records if not record.measured])
    return final.estimator, folds + [(_tools(held_out), final) for _, held_out in unmeasured]


def _tools(records: Sequence[Record]) -> list[str]:
    return [record.life.tool for record in records]


def _outer_splits(records: Sequence[Record]) -> list[tuple[list[Record], list[Record]]]:
    return splits(records, len(records) if len(records) <= MOST_SINGLE_FOLDS else OUTER_GROUPS)


def _needs(process: Process, measured: int, ended: int) -> tuple[str, ...]:
    needs = []
    if measured < LEAST_TOOLS and process.severe_above_um:
        needs.append(
            f"Training needs {LEAST_TOOLS} tools with recorded passes and measured wear, and has {measured}, to "
            "estimate wear. Add measurements, then run `toolwear add` or `toolwear retrain`."
        )
    if measured < LEAST_TOOLS and ended < LEAST_TOOLS:
        needs.append(
            f"Learning how long edges last needs {LEAST_TOOLS} that ended worn or broken, and has {ended}. "
            "Judge each edge when you change it, then run `toolwear retrain`."
        )
    return tuple(needs)


def _unknown(lives: Sequence[Life], ends: Mapping[str, End]) -> list[str]:
    tools = [life.tool for life in lives if not (ends[life.tool].known or life.wear_um)]
    return [f"Edges that nobody measured or judged were left out: {listing(tools)}."] if tools else []


def _scored(
    bundle: Bundle, process: Process, lives: Sequence[Life], folds: Sequence[OuterFold], remarked: tuple[str, ...]
) -> Trained:
    scores = scores_of(bundle, process, lives, folds)
    rows = scores.predictions[["tool", "pass", "measured_um", "estimate_um"]].dropna()
    bundle = replace(bundle, metrics=scores.metrics, held_out=tuple(rows.itertuples(index=False, name=None)))
    return Trained(
        bundle,
        process,
        scores.predictions,
        scores.metrics,
        scores.advice_curve,
        scores.folds,
        ends_of(process, lives),
        remarked,
    )
