"""Training one process: the models that will serve, and their score on tools held out of the whole procedure."""

from collections import defaultdict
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
from toolwear_training.fitting.usual import fit_usual, sound_life
from toolwear_training.life import End, Life, ends_of
from toolwear_training.scoring.held_out import Outcome, evidence_of, played, scores_of

LEAST_TOOLS = 3
"""One to fit, one to calibrate and one to score."""
MOST_SINGLE_FOLDS = 20
OUTER_GROUPS = 10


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
    folds: Sequence[Outcome]
    """Empty if nothing could be trained."""
    ends: Mapping[str, End]
    remarks: tuple[str, ...] = ()
    """What training left out, and what data it lacked."""


@dataclass(frozen=True)
class WearFit:
    estimator: Estimator | None = None
    age_only: Estimator | None = None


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
    usual = fit_usual(process, lives)
    sound = [sound_life(process, life, usual) for life in lives]
    records, ends = records_of(sound, sets_for(params)), ends_of(process, sound)
    measured = [record for record in records if record.measured]
    ended = sum(end.ended for end in ends.values())
    remarks = _left_out(lives, sound, ends)
    learns_wear = len(measured) >= LEAST_TOOLS
    bundle = Bundle(
        name,
        process,
        data_hash=data_hash,
        params=params,
        needs=_needs(process, len(measured), ended),
        drift=fit_reference(process, lives) if lives else None,
        usual=usual,
    )
    if not learns_wear and ended < LEAST_TOOLS:
        return _scored(replace(bundle, evidence=evidence_of(process, sound, ())), process, lives, (), remarks)

    groups, fits, final = [], [], WearFit()
    if learns_wear:
        wear_splits = _outer_splits(measured)
        jobs = [(process, training, held_out, params) for training, held_out in (*wear_splits, (measured, []))]
        *fits, final = tqdm(run(fit_wear, jobs), f"Training {name}", len(jobs), False, unit="fold", disable=None)
        groups = [held_out for _, held_out in wear_splits]
    # The model of wear that serves has seen no other tool, so it is the one that answers for them.
    others = [held_out for _, held_out in _outer_splits([r for r in records if not (learns_wear and r.measured)])]

    folds, as_they_came = [], {life.tool: life for life in lives}
    for group, fit in zip([*groups, *others], [*fits, *[final] * len(others)], strict=True):
        tools = [record.life.tool for record in group]
        training = [record for record in records if record.life.tool not in tools]
        model = Bundle(
            name,
            process,
            estimator=fit.estimator,
            lives=fit_lives(process, training, ends),
            usual=fit_usual(process, [record.life for record in training]),
        )
        folds.append(played(Outcome(model, fit.age_only, tuple(as_they_came[tool] for tool in tools)), process))
    life_model = fit_lives(process, records, ends)
    bundle = replace(
        bundle,
        recipe=recipe_of(final.estimator) if final.estimator else bundle.recipe,
        tools=tuple(r.life.tool for r in records if r.measured or (life_model and ends[r.life.tool].known)),
        estimator=final.estimator,
        lives=life_model,
        evidence=evidence_of(process, sound, folds),
    )
    return _scored(bundle, process, lives, folds, remarks)


def rescored(trained: Trained, process: Process, lives: Sequence[Life]) -> Trained:
    """The folds' models again, under the rules of another process.yaml. Nothing is fitted, and the bundle stays."""
    folds = [played(fold, process) for fold in trained.folds]
    return replace(_scored(trained.bundle, process, lives, folds, trained.remarks), bundle=trained.bundle)


def fit_wear(job: tuple[Process, Sequence[Record], Sequence[Record], Params]) -> WearFit:
    """The costly part of a fold, which a worker may do."""
    process, training, _, params = job
    fitted = fit_members(process, training, params)
    return WearFit(served(fitted, params), age_only(fitted))


score_fold = fit_wear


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


def _left_out(lives: Sequence[Life], sound: Sequence[Life], ends: Mapping[str, End]) -> tuple[str, ...]:
    places: dict[str, list[str]] = defaultdict(list)
    for life, kept in zip(lives, sound, strict=True):
        for number in sorted(life.wear_um.keys() - kept.wear_um.keys()):
            places["Readings that the tool's others contradict"].append(f"{life.tool} pass {number}")
        for given, used in zip(life.observations, kept.observations, strict=True):
            if given.pass_.tool_age_s != used.pass_.tool_age_s:
                places["Ages that can't be right"].append(f"{life.tool} pass {given.number}")
            if given.features and not used.features:
                places["Records of a very unusual length"].append(f"{life.tool} pass {given.number}")
        if not (ends[life.tool].known or kept.wear_um):
            places["Edges that nobody measured or judged"].append(life.tool)
    return tuple(f"{what} were left out ({len(where)}): {listing(where)}." for what, where in places.items())


def _scored(
    bundle: Bundle, process: Process, lives: Sequence[Life], folds: Sequence[Outcome], remarks: tuple[str, ...]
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
        remarks,
    )
