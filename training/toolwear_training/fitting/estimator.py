"""Fitting one estimator to a set of tools, weights and calibration included. It sees no others."""

import importlib.util
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from toolwear.assessment.graph import (
    Question,
    forecast_names,
    local_graph,
    matrix_of,
    sensed_of,
    windows_of,
    with_forecast,
)
from toolwear.errors import InputError
from toolwear.features.extract import BASE_SETS
from toolwear.models.bundle import Bundle
from toolwear.models.estimator import Calibration, Estimator, Lookahead
from toolwear.models.forecaster import Forecaster
from toolwear.models.inputs import rows_of
from toolwear.models.member import Member, places
from toolwear.models.model import Model
from toolwear.models.screen import screened
from toolwear.process import Process
from toolwear_training.fitting.calibration import AGE_ONLY, calibrate
from toolwear_training.fitting.curve import fit_growth_curve
from toolwear_training.fitting.folds import prepare, splits, table_of
from toolwear_training.fitting.members.inputs import sets_in
from toolwear_training.fitting.options import checked
from toolwear_training.fitting.records import Record
from toolwear_training.fitting.table import Table
from toolwear_training.fitting.trials import Trial

INNER_GROUPS = 4

Params = Mapping[str, Any]


@dataclass(frozen=True)
class Fitted:
    estimator: Estimator
    """With every member that was fitted, and no calibration yet."""
    trials: Sequence[Trial]


def fit_members(process: Process, records: Sequence[Record], params: Params) -> Fitted:
    forecaster = None
    if process.channels and params.get("forecaster"):
        from toolwear_training.fitting import forecaster as forecasters

        name = params["forecaster"]
        options = checked(forecasters.fit, _spec(params, "forecasters", name), name)
        (forecaster,) = forecasters.fit([[record.life for record in records]], **options)
    trials = []
    for training, held_out in splits(records, INNER_GROUPS):
        model = model_of(process, _fit(process, training, params, forecaster))
        trials += [_trial(model, record) for record in held_out]
    return Fitted(_fit(process, records, params, forecaster), trials)


def served(fitted: Fitted, params: Params) -> Estimator:
    names = list(dict.fromkeys(params["served"]))
    members = {name: fitted.estimator.members[name] for name in names}
    calibration = calibrate(fitted.trials, names, params.get("forecast_weight"))
    return _pruned(replace(fitted.estimator, members=members, calibration=calibration))


def age_only(fitted: Fitted) -> Estimator:
    return served(replace(fitted, estimator=replace(fitted.estimator, lookahead=None)), {"served": [AGE_ONLY]})


def model_of(process: Process, estimator: Estimator) -> Model:
    return Model("held-out", process, Bundle("", process, estimator=estimator))


def recipe_of(estimator: Estimator) -> tuple[str, ...]:
    """The feature sets that serving must compute."""
    sets = {name.partition("/")[0] for name in estimator.inputs.raw} - {"indicator", *BASE_SETS}
    return (*BASE_SETS, *sorted(sets))


def sets_for(params: Params) -> list[str]:
    """The feature sets that the served members may read."""
    names = filter(None, [*params["served"], params.get("forecast_classifier")])
    return [
        *BASE_SETS,
        *(each for name in names for each in sets_in(_spec(params, "members", name).get("features", []))),
    ]


def fit_member(params: Params, name: str, tables: Sequence[Table]) -> list[Member]:
    spec = dict(_spec(params, "members", name))
    module = f"toolwear_training.fitting.members.{spec.pop('method', None)}"
    fit = importlib.util.find_spec(module) and getattr(importlib.import_module(module), "fit", None)
    if not fit:
        raise InputError(f"params.yaml: member {name!r} needs a `method`, such as linear, recurrent or classifier.")
    return fit(tables, **checked(fit, spec, name))


def _fit(process: Process, records: Sequence[Record], params: Params, forecaster: Forecaster | None) -> Estimator:
    screen, inputs = prepare(process, records)
    table = table_of(process, screen, inputs, records)
    members = {name: fit_member(params, name, [table])[0] for name in dict.fromkeys([AGE_ONLY, *params["served"]])}
    lookahead = None
    if forecaster:
        (classifier,) = fit_member(params, params["forecast_classifier"], [table])
        windows = {column.partition("/")[0] for column in classifier.columns if column.startswith("raw:")}
        if windows - {f"raw:window_{forecaster.window}"}:
            raise InputError(
                f"params.yaml: the forecaster's window has {forecaster.window} samples, so its forecast_classifier "
                f"must read the features window_{forecaster.window} and no others."
            )
        lookahead = Lookahead(forecaster, classifier) if windows else None
    growth_curve = fit_growth_curve(inputs.clock, inputs.curve, records)
    return Estimator(screen, inputs, members, lookahead, Calibration({}), growth_curve)


def _trial(model: Model, record: Record) -> Trial:
    estimator, graph = model.bundle.estimator, local_graph(model)
    assert estimator
    readings, windows = screened(model.process, estimator.screen, record.matrix), None
    rows = rows_of(estimator.inputs, None, readings)[0]
    if estimator.lookahead:
        classifier, life = estimator.lookahead.classifier, record.life
        ahead = [with_forecast(graph, model, *each) for each in zip(life.observations, life.excerpts, strict=True)]
        windows = windows_of(classifier, estimator.inputs.columns, rows, matrix_of(ahead, forecast_names(classifier)))
    sensed = sensed_of(rows, graph.classify(Question(rows.values, {}, windows)))
    return Trial(estimator.inputs.curve, estimator.growth_curve, record.number, sensed, record.labels_um)


def _pruned(estimator: Estimator) -> Estimator:
    """Without the raw features that no member reads."""
    readers = [*estimator.members.values(), *([estimator.lookahead.classifier] if estimator.lookahead else [])]
    read = {column for member in readers for column in member.columns}
    raw = tuple(name for name in estimator.inputs.raw if f"raw:{name}" in read)
    usual = np.asarray(estimator.inputs.raw_usual[places(estimator.inputs.raw, raw)])
    return replace(estimator, inputs=replace(estimator.inputs, raw=raw, raw_usual=usual))


def _spec(params: Params, section: str, name: str) -> Params:
    if name not in params[section]:
        raise InputError(f"params.yaml: {name!r} is not among the {section}: {', '.join(params[section])}.")
    return params[section][name]
