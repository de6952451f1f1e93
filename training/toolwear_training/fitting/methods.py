"""Fitting the methods under `explained` in params.yaml. Each stands alone, with no weight in the estimate."""

from collections.abc import Sequence

from toolwear.models.estimator import FORECAST, RNN, Calibration, Estimator, Lookahead, Methods
from toolwear.process import Process
from toolwear_training.fitting.calibration import AGE_ONLY
from toolwear_training.fitting.estimator import Params, fit_forecaster, fit_member, recipe_of, without_unread_features
from toolwear_training.fitting.folds import prepare, table_of
from toolwear_training.fitting.members import age_only
from toolwear_training.fitting.records import Record
from toolwear_training.fitting.table import rising_sets


def explained_members(process: Process, params: Params) -> dict[str, Params]:
    """Their entries in params.yaml, by their names in `Methods`.

    A process with indicators alone has only the network, and only if that is among the members of its mix.
    """
    explained = params.get("explained") or {}
    names = {RNN: explained.get("rnn")}
    if process.channels:
        names |= {name: name for name in explained.get("classifiers") or ()}
        names[FORECAST] = explained.get("forecaster") and explained.get("forecast_classifier")
    elif not (process.indicators and names[RNN] in params["served"]):
        return {}
    return {key: params["members"][name] for key, name in names.items() if name}


def fit_methods(process: Process, records: Sequence[Record], params: Params) -> Methods:
    """The life curve is a member too, as the baseline of their scores."""
    specs = explained_members(process, params)
    prepared = prepare(process, records, rising_sets(specs.values()))
    table = table_of(process, prepared, records)
    members = {name: member for name, spec in specs.items() if (member := fit_member(name, spec, table))}
    members[AGE_ONLY], lookahead = age_only.fit(table), None
    if FORECAST in members:
        lookahead = Lookahead(fit_forecaster(params["explained"]["forecaster"], records, params), members[FORECAST])
    estimator = Estimator(prepared.screen, prepared.inputs, members, lookahead, Calibration({}), prepared.growth_curve)
    estimator = without_unread_features(estimator)
    return Methods(estimator, recipe_of(estimator))
