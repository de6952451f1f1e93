"""The inference graph of a pass. The gateway gives it services; scoring and `assess` give it plain functions."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from msgspec import structs

from toolwear.assessment import fixed_life, fold, load_limits, usage
from toolwear.assessment.lives import LifeState, lived_through
from toolwear.assessment.loads import Loads
from toolwear.assessment.names import names_of
from toolwear.assessment.state import EdgeState
from toolwear.assessment.tracking import Sensed
from toolwear.assessment.usage import Usage
from toolwear.assessment.watch import Watch, watch_passes
from toolwear.events import Count, Event, Gap, Observation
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
        recording = Recording(pass_, signals, model.bundle.recipe)
        graph = _with_forecast_begun(graph, model, recording)
        features = graph.featurize(recording)
    return with_forecast(graph, model, Observation(pass_, features.values, features.faults), features.excerpt)


def _with_forecast_begun(graph: Graph, model: Model, recording: Recording) -> Graph:
    """The CNN takes as long as the scattering, and needs only the cut's end. So it runs beside it, on another core."""
    lookahead = model.bundle.estimator and model.bundle.estimator.lookahead
    if not (lookahead and lookahead.forecaster.arrays):
        return graph
    excerpt = extract(model.process, recording.pass_, recording.signals, ()).excerpt
    if excerpt is None:
        return graph
    thread = ThreadPoolExecutor(1)
    window = thread.submit(copy_context().run, graph.forecast, Tail(excerpt[1]))
    thread.shutdown(wait=False)
    return replace(graph, forecast=lambda _: window.result())


def with_forecast(graph: Graph, model: Model, observation: Observation, excerpt: Floats | None) -> Observation:
    """The observation, with the statistics of the next pass's forecast window among its features."""
    if excerpt is None or not (model.bundle.estimator and model.bundle.estimator.lookahead):
        return observation
    ahead = graph.featurize(graph.forecast(Tail(excerpt[1])))
    return replace(observation, features={**observation.features, **ahead.values})


def next_edge(model: Model, last: EdgeState) -> EdgeState:
    """The state before an edge's first event: what the tool's last edge passes on to it."""
    watch = Watch(
        loads=Loads(predecessor=last.watch.loads.operations), limits=load_limits.for_next_edge(last.watch.limits)
    )
    return EdgeState(watch=watch, usage=usage.for_next_edge(last.usage), load_names=names_of(model).loads)


def fit_to(model: Model, opening: EdgeState) -> EdgeState:
    """A `next_edge` that another model gave, without the last edge's loads if this one watches others."""
    return (
        opening
        if opening.load_names == names_of(model).loads
        else structs.replace(opening, watch=Watch(limits=opening.watch.limits))
    )


def advance(graph: Graph, model: Model, state: EdgeState | None, events: Sequence[Event]) -> EdgeState:
    """Fold events, in order of pass, into an edge's state."""
    return [state or EdgeState(), *states_after(graph, model, state, events)][-1]


def states_after(graph: Graph, model: Model, state: EdgeState | None, events: Sequence[Event]) -> list[EdgeState]:
    """The state after each event. The passes are read in batches, so only the last state can be advanced."""
    states, start = [state or EdgeState()], 0
    # Gaps and counts change the age at which the models read the next passes, so each of them ends a batch.
    for at, event in enumerate(events, 1):
        if at == len(events) or isinstance(event, Gap | Count):
            states += _states_of_batch(graph, model, states[-1], events[start:at])
            start = at
    return states[1:]


def states_without_holds(graph: Graph, model: Model, state: EdgeState, passes: Sequence[Event]) -> list[EdgeState]:
    """As `states_after`, a third quicker: only the last pass is asked whether it calls for a change."""
    if state.is_held or state.trial or not passes:
        return states_after(graph, model, state, passes)
    # The fold asks that of no edge that is due already.
    *earlier, last = states_after(graph, model, structs.replace(state, due_at=0), passes)
    return [*earlier, fold.with_new_holds(model, last)]


def _states_of_batch(graph: Graph, model: Model, state: EdgeState, events: Sequence[Event]) -> list[EdgeState]:
    names = names_of(model)
    matrix = matrix_of([event for event in events if isinstance(event, Observation)], names.every)
    if estimator := model.bundle.estimator:
        matrix = screened(model.process, estimator.screen, matrix)
    watches, matrix = watch_passes(model, state.watch, matrix)
    usages, matrix = _used(model, state.usage, watches, matrix)
    sensed, state = _sensed(graph, model, state, matrix)
    life_values = matrix.select(names.lives)

    states, row, lived = [], 0, deque[LifeState | None]()
    for at, event in enumerate(events):
        if isinstance(event, Observation):
            if state.awaited:
                state = fold.before_pass(model, state, event.number)
            if not lived:  # An inspection tells the model of lives something, so it reads only up to the next.
                rows = slice(row, row + (1 if state.awaited else _passes_in_a_row(events, at)))
                lived.extend(_lived(model, state, matrix.passes[rows], life_values[rows]))
            state = fold.after_pass(model, state, event.pass_, watches[row], usages[row], sensed[row], lived.popleft())
            row += 1
        else:
            state = fold.after_other(model, state, event)
        states.append(state)
    return states


def _used(
    model: Model, used: Usage, watches: Sequence[Watch], matrix: FeatureMatrix
) -> tuple[list[Usage], FeatureMatrix]:
    """The usage after each pass, and the passes as the models read them: aged by the edge's counts and gaps."""
    usages, passes = [], []
    for pass_, watch in zip(matrix.passes, watches, strict=True):
        used = fixed_life.with_pass(model.process, used, pass_, watch.ages.age_s(pass_.number))
        usages.append(used)
        if used.extra != usage.NO_WORK:
            aged_s = pass_.tool_age_s and pass_.tool_age_s + used.extra.cut_s
            pass_ = pass_.replace(number=max(pass_.number + round(used.extra.passes), 1), tool_age_s=aged_s)
        passes.append(pass_)
    return usages, FeatureMatrix(passes, matrix.names, matrix.values, matrix.faults)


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
