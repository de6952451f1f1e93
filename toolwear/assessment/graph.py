"""The way of one pass, written once. The gateway hands it services; scoring and `assess` hand it plain functions."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from msgspec import structs

from toolwear.assessment import fold
from toolwear.assessment.lives import LifeState, lived_through
from toolwear.assessment.loads import Loads, watch_loads
from toolwear.assessment.names import names_of
from toolwear.assessment.state import EdgeState
from toolwear.assessment.tracking import Sensed
from toolwear.assessment.watch import Watch, watch_passes
from toolwear.events import Event, Gap, Judgement, Measurement, Observation
from toolwear.features.extract import Features, extract
from toolwear.models.inputs import Inputs, Rows, rows_of
from toolwear.models.matrix import FeatureMatrix, values_of
from toolwear.models.member import Floats
from toolwear.models.model import Model
from toolwear.models.screen import screened
from toolwear.models.steps import Question, Recording, Reply, Tail, classify, featurize, forecast, windows_of
from toolwear.passes import Pass, Signals


@dataclass(frozen=True)
class Graph:
    featurize: Callable[[Recording | Floats], Features]
    """Takes a pass with its signals, or a forecast window."""
    forecast: Callable[[Tail], Floats]
    classify: Callable[[Question], Reply]


def local_graph(model: Model) -> Graph:
    return Graph(partial(featurize, model), partial(forecast, model), partial(classify, model))


def observe(graph: Graph, model: Model, pass_: Pass, signals: Signals | None) -> Observation:
    """Reduce a pass to what is stored. It depends on no other pass."""
    if signals is None or not model.process.channels:
        features = extract(model.process, pass_, None, ())
    else:
        features = graph.featurize(Recording(pass_, signals, model.bundle.recipe))
    return with_forecast(graph, model, Observation(pass_, features.values, features.faults), features.excerpt)


def with_forecast(graph: Graph, model: Model, observation: Observation, excerpt: Floats | None) -> Observation:
    """The observation, with the statistics of the next pass's forecast window among its features."""
    if excerpt is None or not (model.bundle.estimator and model.bundle.estimator.lookahead):
        return observation
    ahead = graph.featurize(graph.forecast(Tail(excerpt[1])))
    return replace(observation, features={**observation.features, **ahead.values})


def new_edge(model: Model, earlier: Sequence[Observation]) -> EdgeState:
    """The state before an edge's first event. `earlier` are the first and last `RECENT_PASSES` of the one before."""
    names = names_of(model).loads
    matrix = matrix_of(earlier, names)
    watched = watch_loads(Loads(), names, matrix.passes, matrix.values)
    return EdgeState(watch=Watch(loads=Loads(predecessor=watched[-1].operations if watched else ())))


def advance(graph: Graph, model: Model, state: EdgeState | None, events: Sequence[Event]) -> EdgeState:
    """Fold events, in order of pass, into an edge's state."""
    return [state or EdgeState(), *states_after(graph, model, state, events)][-1]


def states_after(graph: Graph, model: Model, state: EdgeState | None, events: Sequence[Event]) -> list[EdgeState]:
    """The state after each event. The passes are read in batches, so only the last state can be advanced."""
    state, names = state or EdgeState(), names_of(model)
    matrix = matrix_of([event for event in events if isinstance(event, Observation)], names.every)
    if estimator := model.bundle.estimator:
        matrix = screened(model.process, estimator.screen, matrix)
    watches, matrix = watch_passes(model, state.watch, matrix)
    sensed, state = _sensed(graph, model, state, matrix)
    life_values = matrix.select(names.lives)

    states, row, lived = [], 0, deque[LifeState | None]()
    for at, event in enumerate(events):
        match event:
            case Observation():
                if not lived:  # A look tells the model of lives something, so it reads only up to the next.
                    rows = slice(row, row + _passes_in_a_row(events, at))
                    lived.extend(_lived(model, state, matrix.passes[rows], life_values[rows]))
                state = fold.after_pass(model, state, event.pass_, watches[row], sensed[row], lived.popleft())
                row += 1
            case Gap():
                state = fold.after_gap(state, event)
            case Judgement():
                state = fold.after_judgement(model, state, event)
            case Measurement():
                state = fold.after_reading(model, state, event)
        states.append(state)
    return states


def _sensed(
    graph: Graph, model: Model, state: EdgeState, matrix: FeatureMatrix
) -> tuple[Sequence[Sensed | None], EdgeState]:
    """What the wear model makes of each pass, and the state with what its members remember of them."""
    estimator = model.bundle.estimator
    if not (estimator and matrix.passes):
        return [None] * len(matrix.passes), state
    rows, history = rows_of(estimator.inputs, state.history, matrix)
    ahead = estimator.lookahead
    windows = windows_of(ahead.classifier, estimator.inputs.columns, rows, matrix) if ahead else None
    reply = graph.classify(Question(rows.values, state.memory, windows))
    sensed = sensed_of(rows, reply, _by_sensors_um(estimator.inputs, rows))
    return sensed, structs.replace(state, history=history, memory=reply.memory)


def _lived(model: Model, state: EdgeState, passes: Sequence[Pass], values: Floats) -> Sequence[LifeState | None]:
    lives = model.bundle.lives
    return lived_through(lives, state.life, passes, values) if lives else [None] * len(passes)


def _passes_in_a_row(events: Sequence[Event], start: int) -> int:
    others = (at for at in range(start, len(events)) if not isinstance(events[at], Observation))
    return next(others, len(events)) - start


def matrix_of(observations: Sequence[Observation], names: tuple[str, ...]) -> FeatureMatrix:
    values = np.empty((len(observations), len(names)))
    for row, observation in zip(values, observations, strict=True):
        known = values_of(observation.pass_, observation.features)
        row[:] = [known.get(name, math.nan) for name in names]
    return FeatureMatrix([each.pass_ for each in observations], names, values, [each.faults for each in observations])


def sensed_of(rows: Rows, reply: Reply, *checks: Floats) -> list[Sensed]:
    """`checks` fill the last fields, which only the doubts read, and calibration does without."""
    said = np.column_stack(list(reply.wear_um.values())).tolist()
    columns = (rows.duty, rows.duty_a_pass, rows.lost, rows.strange, rows.unsupported_um, rows.level)
    rest = np.column_stack([reply.increment_um, *columns, *checks]).tolist()
    return [Sensed(dict(zip(reply.wear_um, each, strict=True)), *more) for each, more in zip(said, rest, strict=True)]


def _by_sensors_um(inputs: Inputs, rows: Rows) -> Floats:
    """The wear that the rises of the followed features imply, with no regard to age."""
    followed = inputs.followed
    if not followed.names:
        return np.zeros(len(rows.values))
    first = inputs.columns.index(f"rise:{followed.names[0]}")
    return followed.implied_root(rows.values[:, first : first + len(followed.names)]) ** 2
