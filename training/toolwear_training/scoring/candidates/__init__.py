"""Each candidate of params.yaml on its own, beside the baselines on the same held-out groups of tools."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from toolwear.process import Process
from toolwear_training.fitting.folds import Fold, outer_tables
from toolwear_training.fitting.records import records_of
from toolwear_training.fitting.table import rising_sets
from toolwear_training.life import Life
from toolwear_training.pipeline.loading import Run
from toolwear_training.pipeline.presets import window_classifier
from toolwear_training.scoring.candidates.forecasts import ForecastJob, ForecastPass, score_forecaster
from toolwear_training.scoring.members import GROUPS, Scored, has_inputs, score_member, splits_for
from toolwear_training.scoring.metrics import Figures
from toolwear_training.scoring.nested import LEAST_TOOLS

NETWORK_METHODS, NETWORK_READINGS = ("recurrent", "recurrent_published"), 100
"""A process of indicators alone with fewer readings scores no network. That would take most of its training time."""


@dataclass(frozen=True)
class Candidates:
    members: Mapping[str, Scored] = field(default_factory=dict)
    forecasters: Mapping[str, tuple[Figures, ForecastPass]] = field(default_factory=dict)

    @property
    def figures(self) -> dict[str, Figures]:
        return {name: scored.figures for name, scored in self.members.items()} | {
            name: figures for name, (figures, _) in self.forecasters.items()
        }


def score_candidates(process: Process, lives: Sequence[Life], params: Mapping[str, Any], run: Run = map) -> Candidates:
    """A candidate whose inputs the process lacks is left out."""
    names = params["candidates"]
    specs = [params["members"][name] for name in names if name in params["members"]]
    folds = grouped(process, lives, rising_sets(specs)) if names else []
    if not folds:
        return Candidates()
    if not process.channels and sum(len(life.wear_um) for life in lives) < NETWORK_READINGS:
        names = [name for name in names if params["members"].get(name, {}).get("method") not in NETWORK_METHODS]
    members = {"age_only": {"method": "age_only"}} | {
        name: params["members"][name]
        for name in names
        if name in params["members"] and has_inputs(params["members"][name], folds)
    }
    scored = run(score_member, [(name, member, splits_for(member, folds)) for name, member in members.items()])
    jobs = _forecast_jobs(params, folds) if process.channels else {}
    forecast = run(score_forecaster, list(jobs.values()))
    return Candidates(
        dict(zip(members, scored, strict=True)),
        {name: result for name, result in zip(jobs, forecast, strict=True) if result},
    )


def grouped(process: Process, lives: Sequence[Life], further_sets: Sequence[str] = ()) -> list[Fold]:
    """Empty where too few tools are measured."""
    enough = sum(record.measured for record in records_of(lives, ())) >= LEAST_TOOLS
    return outer_tables(process, lives, GROUPS, further_sets) if enough else []


def _forecast_jobs(params: Mapping[str, Any], folds: Sequence[Fold]) -> dict[str, ForecastJob]:
    """With each forecaster goes its baseline, which repeats the last window of the same length."""
    lives = [(_signals_of(fold.training), _signals_of(fold.held_out)) for fold in folds]
    jobs = {}
    for name in (name for name in params["candidates"] if name in params["forecasters"]):
        forecaster, classifier = params["forecasters"][name], window_classifier(params, name)
        parts = [(*both, split) for both, split in zip(lives, splits_for(classifier, folds), strict=True)]
        window = forecaster["window"]
        jobs[f"repeat_{window}"] = ForecastJob(name, {"network": "repeat", "window": window}, classifier, parts)
        jobs[name] = ForecastJob(name, forecaster, classifier, parts)
    return jobs


def _signals_of(lives: Sequence[Life]) -> list[Life]:
    """Without their features, which would be most of what is sent to a worker."""
    return [
        replace(life, observations=tuple(replace(each, features={}) for each in life.observations)) for life in lives
    ]
