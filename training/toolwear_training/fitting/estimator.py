"""Fitting one estimator to a set of tools, weights and calibration included. It sees no others.

`fit_members` fits every member to all the tools, and again without each group of them, for the trials. `served` and
`age_only` then each choose members, and calibrate their mix on those trials.
"""

import importlib.util
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from toolwear.assessment.graph import local_graph, matrix_of, sensed_of, with_forecast
from toolwear.errors import InputError
from toolwear.features.extract import BASE_SETS
from toolwear.models.bundle import Bundle
from toolwear.models.estimator import Calibration, Estimator, Lookahead
from toolwear.models.forecaster import Forecaster
from toolwear.models.inputs import FURTHER_RISE, rows_of
from toolwear.models.member import Member, places
from toolwear.models.model import Model
from toolwear.models.screen import screened
from toolwear.models.steps import Question, forecast_names, windows_of
from toolwear.process import Process
from toolwear_training.fitting import forecaster as forecasters
from toolwear_training.fitting.calibration import AGE_ONLY, calibrate, mean_error_um
from toolwear_training.fitting.chance import sensors_follow_wear
from toolwear_training.fitting.folds import Prepared, prepare, splits, table_of
from toolwear_training.fitting.options import checked
from toolwear_training.fitting.records import Record
from toolwear_training.fitting.table import Table, rising_sets, sets_read_by
from toolwear_training.fitting.trials import Trial

Params = Mapping[str, Any]

INNER_GROUPS = 4
"""Each costs a fit of every member. With four, a trial's members have seen three quarters of the tools."""
BLIND_MEMBERS: Params = {
    AGE_ONLY: {"method": "age_only"},
    "median": {"method": "median"},
    "power_law": {"method": "power_law"},
    "trees_by_age": {"method": "trees", "sensors": False},
}
"""They read no sensor. They are always fitted, since their mix is the baseline that sensors have to beat."""
_EVEN_BLIND_ODDS = dict.fromkeys(BLIND_MEMBERS, 1.0)
EARNED_ERROR = 0.97
"""A member that `also_reads` a set makes every served pass compute it. It stays only if it errs under this share of the
best other member's error."""


@dataclass(frozen=True)
class Fitted:
    estimator: Estimator
    """With every member that was fitted, and no calibration yet."""
    trials: Sequence[Trial]


def fit_members(process: Process, records: Sequence[Record], params: Params) -> Fitted:
    """Where no sensor follows wear, only the blind members are fitted, unless `served` names none of them."""
    name = params.get("forecaster")
    forecaster = fit_forecaster(name, records, params) if process.channels and name else None
    prepared = prepare(process, records, _rising_sets(params))
    table = table_of(process, prepared, records)
    blind = [name for name in params["served"] if name in BLIND_MEMBERS]
    if blind and not sensors_follow_wear(table):
        params = {**params, "served": blind}
    trials = []
    for training, held_out in splits(records, INNER_GROUPS):
        model = model_of(process, fit_estimator(process, training, params, forecaster))
        trials += [trial_of(model, record) for record in held_out]
    return Fitted(_estimator_of(prepared, table, params, forecaster), trials)


def served(fitted: Fitted, params: Params) -> Estimator:
    """The mix of the members under `served`. If the process has nothing that any of them reads, that of the blind."""
    tried = set(fitted.estimator.members).intersection(*(trial.sensed[0].members_um for trial in fitted.trials))
    errors_um = {name: mean_error_um(fitted.trials, name) for name in params["served"] if name in tried}
    costly = [name for name in errors_um if _spec(params, "members", name).get("also_reads")]
    to_beat_um = min((error_um for name, error_um in errors_um.items() if name not in costly), default=np.inf)
    names = [name for name in errors_um if name not in costly or errors_um[name] < EARNED_ERROR * to_beat_um]
    odds = {name: _spec(params, "members", name).get("odds", 1.0) for name in names}
    return _calibrated(fitted, odds or _EVEN_BLIND_ODDS, params.get("forecast_weight"))


def age_only(fitted: Fitted) -> Estimator:
    """The best that can be done without sensors."""
    return _calibrated(replace(fitted, estimator=replace(fitted.estimator, lookahead=None)), _EVEN_BLIND_ODDS, 0.0)


def model_of(process: Process, estimator: Estimator) -> Model:
    return Model("held-out", process, Bundle("", process, estimator=estimator))


def recipe_of(estimator: Estimator) -> tuple[str, ...]:
    """The feature sets that serving must compute."""
    sets = {name.partition("/")[0] for name in estimator.inputs.raw} - {"indicator", *BASE_SETS}
    return (*BASE_SETS, *sorted(sets))


def sets_for(params: Params) -> list[str]:
    """The feature sets that the served members may read."""
    names = filter(None, [*params["served"], params.get("forecast_classifier")])
    return [*BASE_SETS, *(each for name in names for each in sets_read_by(_spec(params, "members", name)))]


def fit_member(name: str, spec: Params, table: Table) -> Member | None:
    """`spec` is the member's entry in params.yaml. None where the process has nothing for it to read."""
    options = {key: value for key, value in spec.items() if key != "odds"}
    module = f"toolwear_training.fitting.members.{options.pop('method', None)}"
    fit = importlib.util.find_spec(module) and getattr(importlib.import_module(module), "fit", None)
    if not fit:
        raise InputError(f"params.yaml: member {name!r} needs a `method`, such as linear, recurrent or classifier.")
    return fit(table, **checked(fit, options, name))


def fit_estimator(
    process: Process, records: Sequence[Record], params: Params, forecaster: Forecaster | None
) -> Estimator:
    prepared = prepare(process, records, _rising_sets(params))
    return _estimator_of(prepared, table_of(process, prepared, records), params, forecaster)


def _estimator_of(prepared: Prepared, table: Table, params: Params, forecaster: Forecaster | None) -> Estimator:
    specs = {**BLIND_MEMBERS, **{name: _spec(params, "members", name) for name in params["served"]}}
    members = {name: member for name, spec in specs.items() if (member := fit_member(name, spec, table))}
    lookahead = _lookahead(forecaster, params, table) if forecaster else None
    return Estimator(prepared.screen, prepared.inputs, members, lookahead, Calibration({}), prepared.growth_curve)


def fit_forecaster(name: str, records: Sequence[Record], params: Params) -> Forecaster:
    fit = forecasters.fit
    return fit([record.life for record in records], **checked(fit, _spec(params, "forecasters", name), name))


def _lookahead(forecaster: Forecaster, params: Params, table: Table) -> Lookahead | None:
    """None where no training pass has a sound lead channel."""
    name = params["forecast_classifier"]
    classifier = fit_member(name, _spec(params, "members", name), table)
    sets = {column.partition("/")[0] for column in (classifier.columns if classifier else ()) if "raw:" in column}
    if sets - {f"raw:window_{forecaster.window}"}:
        raise InputError(
            f"params.yaml: the forecaster's window has {forecaster.window} samples, so its forecast_classifier "
            f"must read the features window_{forecaster.window} and no others."
        )
    return Lookahead(forecaster, classifier) if classifier and sets else None


def trial_of(model: Model, record: Record) -> Trial:
    estimator, graph = model.bundle.estimator, local_graph(model)
    assert estimator
    rows, windows = rows_of(estimator.inputs, None, screened(model.process, estimator.screen, record.matrix))[0], None
    if estimator.lookahead:
        classifier, life = estimator.lookahead.classifier, record.life
        ahead = [with_forecast(graph, model, *each) for each in zip(life.observations, life.excerpts, strict=True)]
        windows = windows_of(classifier, estimator.inputs.columns, rows, matrix_of(ahead, forecast_names(classifier)))
    sensed = sensed_of(rows, graph.classify(Question(rows.values, {}, windows)))
    return Trial(estimator.inputs.curve, estimator.growth_curve, record.number, sensed, record.labels_um)


def _calibrated(fitted: Fitted, odds: Mapping[str, float], forecast_weight: float | None) -> Estimator:
    sensing = [name for name in odds if name not in BLIND_MEMBERS]
    calibration = calibrate(fitted.trials, odds, sensing, forecast_weight)
    members = {name: fitted.estimator.members[name] for name in calibration.weights}
    return without_unread_features(replace(fitted.estimator, members=members, calibration=calibration))


def without_unread_features(estimator: Estimator) -> Estimator:
    readers = [*estimator.members.values(), *([estimator.lookahead.classifier] if estimator.lookahead else [])]
    read, inputs = {column for member in readers for column in member.columns}, estimator.inputs
    further = inputs.further if any(column.startswith(FURTHER_RISE) for column in read) else None
    raw = tuple(name for name in inputs.raw if f"raw:{name}" in read or (further and name in further.names))
    usual = np.asarray(inputs.raw_usual[places(inputs.raw, raw)])
    return replace(estimator, inputs=replace(inputs, raw=raw, raw_usual=usual, further=further))


def _rising_sets(params: Params) -> list[str]:
    return rising_sets(_spec(params, "members", name) for name in params["served"])


def _spec(params: Params, section: str, name: str) -> Params:
    if name not in params[section]:
        raise InputError(f"params.yaml: {name!r} is not among the {section}: {', '.join(params[section])}.")
    return params[section][name]
