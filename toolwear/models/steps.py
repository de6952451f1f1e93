"""The three steps of the graph as plain functions: featurize, forecast and classify. A service runs each one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from toolwear.features.cut import lead_of
from toolwear.features.extract import Features, extract
from toolwear.features.window import describe_window
from toolwear.models.estimator import NEXT
from toolwear.models.inputs import Rows
from toolwear.models.matrix import FeatureMatrix
from toolwear.models.member import Floats, Member
from toolwear.models.model import Model
from toolwear.passes import Pass, Signals

Memory = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Recording:
    pass_: Pass
    signals: Signals
    sets: tuple[str, ...]
    """The feature sets to compute."""


@dataclass(frozen=True)
class Tail:
    samples: Floats
    """The end of the lead channel's steady cut."""
    of_methods: bool = False
    """Asks the bundle's `methods`, and not its model of wear."""


@dataclass(frozen=True)
class Question:
    rows: Floats
    memory: Memory
    windows: Floats | None
    """For the forecaster's classifier: each pass's row, then each again with the forecast window for its own."""
    of_methods: bool = False


@dataclass(frozen=True)
class Reply:
    wear_um: Mapping[str, Floats]
    memory: Memory
    increment_um: Floats
    """What the forecast says the next pass adds. NaN without one."""
    probabilities: Mapping[str, Floats] = field(default_factory=dict)
    """Of each member that is a classifier. Shape (passes, conditions)."""


def featurize(model: Model, request: Recording | Floats) -> Features:
    if isinstance(request, Recording):
        return extract(model.process, request.pass_, request.signals, request.sets)
    described = describe_window(request, lead_of(model.process))
    return Features({f"{NEXT}window_{len(request)}/{name}": value for name, value in described.items()})


def forecast(model: Model, tail: Tail) -> Floats:
    lookahead = (model.methods if tail.of_methods else model).lookahead
    assert lookahead
    return lookahead[0](tail.samples)


def classify(model: Model, question: Question) -> Reply:
    model = model.methods if question.of_methods else model
    assert model.bundle.estimator
    wear_um, memory, probabilities = {}, {}, {}
    for name, runner in model.runners.items():
        said, remembered = runner(question.rows, question.memory.get(name))
        wear_um[name] = said[:, 0]
        if remembered is not None:
            memory[name] = remembered
        if model.bundle.estimator.members[name].kind == "condition":
            probabilities[name] = said[:, 1:]
    increment_um = np.full(len(question.rows), np.nan)
    if model.lookahead and question.windows is not None:
        now, ahead = np.split(model.lookahead[1](np.nan_to_num(question.windows), None)[0][:, 0], 2)
        has_forecast = np.isfinite(question.windows[len(now) :]).all(axis=1)
        increment_um[has_forecast] = np.maximum(ahead - now, 0)[has_forecast]
    return Reply(wear_um, memory, increment_um, probabilities)


def forecast_names(classifier: Member) -> tuple[str, ...]:
    """For each column that the forecaster's classifier reads, that feature of the forecast window."""
    return tuple(NEXT + column.removeprefix("raw:") for column in classifier.columns)


def windows_of(classifier: Member, columns: Sequence[str], rows: Rows, matrix: FeatureMatrix) -> Floats:
    now = rows.values[:, [columns.index(column) for column in classifier.columns]]
    raw = np.array([column.startswith("raw:") for column in classifier.columns], bool)
    ahead = matrix.select(forecast_names(classifier))
    return np.concatenate([now, np.where(raw, ahead, now)])
