"""`featurize`, `forecast` and `classify` for callers, on the gateway and on each service. Nothing is stored."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, FiniteFloat, model_validator

from toolwear.assessment.answer import answer
from toolwear.assessment.graph import Graph, advance, observe, with_forecast
from toolwear.assessment.methods import explain_methods
from toolwear.errors import InputError
from toolwear.events import Observation
from toolwear.features.cut import lead_of
from toolwear.formats.signal_files import signals_from
from toolwear.models.forecaster import last_window
from toolwear.models.model import Model
from toolwear.models.steps import Recording, Tail
from toolwear.passes import Pass, Signals, make_pass
from toolwear_services.http.replies import Condition, Interval, NextPass
from toolwear_services.http.schemas import Name, PassBody

MOST_EARLIER = 1000


class Cut(PassBody):
    """A pass as for `/v1/passes`, but it needs no tool, number or id."""

    tool: Name = "unnamed"
    features: dict[str, FiniteFloat] | None = Field(None, description="From `featurize`, in place of `signals`.")

    @model_validator(mode="after")
    def _require_a_name(self) -> Self:
        return self


class ServiceBody(Cut):
    process: Name = Field(description="Its serving model is used.")
    earlier: Annotated[list[Cut], Field(max_length=MOST_EARLIER)] = Field(
        [], description="For `classify`: the edge's earlier passes, in order. The models read the rise over them."
    )


class Featurized(BaseModel):
    model: str
    features: dict[str, float] = Field(description="By `set/channel/quantity`. `next_` marks those of the forecast.")
    faults: dict[str, str] = Field(description="What is wrong with each bad channel.")


class Forecasted(BaseModel):
    model: str
    network: str
    channel: str = Field(description="The process's lead channel, which may be a resultant of several.")
    last_signal: list[float] = Field(description="The end of this pass's steady cut.")
    signal: list[float] = Field(description="The same window of the next pass.")


class Classified(BaseModel):
    model: str
    wear_um: Interval
    condition: Condition
    next_pass: NextPass
    faults: dict[str, str] = Field(description="The pass's bad channels, which the estimate does without.")
    methods: dict[str, Any] = Field(description="As `explain.methods`: the RNN, each classifier and the forecast.")


@dataclass(frozen=True)
class Given:
    graph: Graph
    model: Model
    body: ServiceBody
    uploaded: Signals | None = None

    def signals_of(self, cut: Cut) -> Signals | None:
        if cut.signals:
            return signals_from(cut.signals, self.model.process, cut.sample_rate_hz)
        return self.uploaded if cut is self.body else None

    def pass_of(self, cut: Cut, usual_number: int = 1) -> Pass:
        values = cut.model_dump(include={"tool", "tool_age_s", "cut_s", "next_cut_s", "operation"})
        values |= {"settings": cut.settings or {}, "indicators": cut.indicators or {}}
        return make_pass(self.model.process, number=cut.number or usual_number, **values)

    def recording(self, sets: tuple[str, ...]) -> Recording:
        if not (channels := self.model.process.channels):
            raise InputError(f"The process {self.body.process} has no channels. Name one that has.", "process")
        if (signals := self.signals_of(self.body)) is None:
            raise InputError(f"The call has no signals. Send {', '.join(channels)} as `signals`.", "signals")
        return Recording(self.pass_of(self.body), signals, sets)


def featurize(given: Given) -> Featurized:
    """Check a pass's signals, find its steady cut, and compute every feature that the process's models read."""
    bundle = given.model.bundle
    recording = given.recording(tuple(dict.fromkeys(bundle.recipe + (bundle.methods.recipe if bundle.methods else ()))))
    found = given.graph.featurize(recording)
    seen = with_forecast(given.graph, given.model, Observation(recording.pass_, found.values), found.excerpt)
    return Featurized(model=given.model.version, features=dict(seen.features), faults=dict(found.faults))


def forecast(given: Given) -> Forecasted:
    """Forecast a window of the next pass's signal from the end of this one's."""
    bundle = given.model.bundle
    of_methods = bundle.methods and bundle.methods.estimator.lookahead
    if not (lookahead := of_methods or (bundle.estimator and bundle.estimator.lookahead)):
        raise InputError(f"{given.model.version} has no forecaster. Train it on signals and wear readings.", "process")
    found, channel = given.graph.featurize(given.recording(())), lead_of(given.model.process)
    if found.excerpt is None:
        faults = ", ".join(f"{name} is {fault}" for name, fault in found.faults.items())
        raise InputError(f"{channel} can't be forecast: {faults}. Send a sound record.", "signals")
    window = given.graph.forecast(Tail(found.excerpt[1], of_methods=bool(of_methods)))
    signals = {"last_signal": last_window(found.excerpt[1], len(window)).tolist(), "signal": window.tolist()}
    return Forecasted(model=given.model.version, network=lookahead.forecaster.network, channel=channel, **signals)


def classify(given: Given) -> Classified:
    """Estimate the wear after a pass, with its class. It gives no advice, which needs the edge's whole history."""
    graph, model, signals = given.graph, given.model, {}
    if not model.bundle.estimator:
        raise InputError(f"{model.version} has no model of wear. Train it on wear readings.", "process")
    seen: list[Observation] = []
    for cut in (*given.body.earlier, given.body):
        last = seen[-1].pass_.number if seen else 0
        if (pass_ := given.pass_of(cut, last + 1)).number <= last:
            raise InputError(f"Pass {pass_.number} comes after pass {last}. Send the passes in order.", "earlier")
        signals[pass_.number] = recorded = given.signals_of(cut)
        seen.append(Observation(pass_, cut.features) if cut.features else observe(graph, model, pass_, recorded))
    if model.process.channels and recorded is None and not (given.body.features or given.body.indicators):
        raise InputError("The pass has neither signals nor features. Send one of them.", "signals")
    more = {"faults": seen[-1].faults, "methods": explain_methods(graph, model, seen, signals.get)}
    return Classified.model_validate(answer(model, advance(graph, model, None, seen)) | more)


CALLS: dict[Callable[[Given], BaseModel], type[BaseModel]] = {
    featurize: Featurized,
    forecast: Forecasted,
    classify: Classified,
}
