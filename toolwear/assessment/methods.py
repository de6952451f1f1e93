"""What the published methods say of an edge's latest pass, each in its own terms: `explain.methods`.

They keep no state, and an ordinary pass computes nothing for them. So the edge's passes are read again, and the
features that only they need are computed from the signals of the latest pass and of the first few.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from toolwear.assessment.graph import Graph, matrix_of
from toolwear.assessment.names import names_of
from toolwear.assessment.watch import Watch, watch_passes
from toolwear.events import Observation
from toolwear.features.baseline import same_operation
from toolwear.features.cut import lead_of
from toolwear.models.estimator import FORECAST, NEXT, RNN
from toolwear.models.forecaster import last_window
from toolwear.models.inputs import FURTHER_BASELINE_PASSES, rows_of
from toolwear.models.member import Floats
from toolwear.models.model import Model
from toolwear.models.screen import screened
from toolwear.models.steps import Question, Recording, Reply, Tail
from toolwear.passes import Signals
from toolwear.words import CONDITIONS


def explain_methods(
    graph: Graph, model: Model, passes: Sequence[Observation], signals_of: Callable[[int], Signals | None]
) -> dict[str, Any]:
    """`passes` are the edge's so far, as the fold reads them. `signals_of` gives the signals of a pass by its number.

    It is called for at most four passes. A feature of a pass whose signals are gone follows the life curve.
    """
    methods = model.bundle.methods
    if not (methods and passes):
        return {"rnn": None, "classifiers": {}, "forecast": None}
    latest = len(passes) - 1
    passes, tail = _with_own_features(graph, model, passes, signals_of)
    window = graph.forecast(Tail(tail, of_methods=True)) if tail is not None and methods.estimator.lookahead else None
    reply = methods_reply(graph, model, passes if window is None else [*passes, next_pass(graph, passes[-1], window)])

    def condition(name: str, row: int) -> dict[str, Any]:
        chances = reply.probabilities[name][row]
        probabilities = dict(zip(CONDITIONS, chances.round(3).tolist(), strict=True))
        return {"label": CONDITIONS[chances.argmax()], "probabilities": probabilities} | score(name)

    def score(name: str) -> dict[str, Any]:
        return {"held_out": methods.held_out.get(name)}

    rnn = {"wear_um": round(float(reply.wear_um[RNN][latest]), 1)} | score(RNN) if RNN in reply.wear_um else None
    forecast = None
    if tail is not None and window is not None and methods.estimator.lookahead:
        forecast = condition(FORECAST, latest + 1) | {
            "network": methods.estimator.lookahead.forecaster.network,
            "channel": lead_of(model.process),
            "last_signal": _rounded(last_window(tail, len(window))),
            "signal": _rounded(window),
        }
    classifiers = {name: condition(name, latest) for name in reply.probabilities if name != FORECAST}
    return {"rnn": rnn, "classifiers": classifiers, "forecast": forecast}


def methods_reply(graph: Graph, model: Model, passes: Sequence[Observation]) -> Reply:
    """What each method says of each pass of one edge. They read the passes as the model of wear does."""
    methods, estimator = model.methods, model.methods.bundle.estimator
    assert estimator
    matrix = screened(model.process, estimator.screen, matrix_of(passes, names_of(methods).every))
    rows, _ = rows_of(estimator.inputs, None, watch_passes(methods, Watch(), matrix)[1])
    return graph.classify(Question(rows.values, {}, None, of_methods=True))


def next_pass(graph: Graph, latest: Observation, window: Floats) -> Observation:
    """The pass that is forecast: one usual cut older, and with no features but those of this window."""
    pass_ = replace(latest.pass_, number=latest.number + 1, tool_age_s=None, indicators={})
    return Observation(pass_, {name.removeprefix(NEXT): each for name, each in graph.featurize(window).values.items()})


def _with_own_features(
    graph: Graph, model: Model, passes: Sequence[Observation], signals_of: Callable[[int], Signals | None]
) -> tuple[list[Observation], Floats | None]:
    """The passes, and the end of the latest one's steady cut if its lead channel is sound."""
    passes, tail = list(passes), None
    if not model.process.channels:
        return passes, None
    sets = tuple(name for name in model.methods.bundle.recipe if name not in model.bundle.recipe)
    alike = [at for at, each in enumerate(passes) if same_operation(each.pass_.settings, passes[-1].pass_.settings)]
    for at in sorted({*alike[:FURTHER_BASELINE_PASSES], len(passes) - 1}):
        tail = None
        if (signals := signals_of(passes[at].number)) is not None:
            found = graph.featurize(Recording(passes[at].pass_, signals, sets))
            passes[at] = replace(passes[at], features={**found.values, **passes[at].features})
            tail = None if found.excerpt is None else found.excerpt[1]
    return passes, tail


def _rounded(samples: Floats) -> list[float]:
    return [float(f"{sample:.5g}") for sample in samples]
