"""The services that do the arithmetic. Each is a function of its request and of the model that the request names."""

import functools
import time
from collections.abc import Callable
from typing import Any

import anyio.to_thread
import bentoml
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from toolwear.errors import ToolwearError
from toolwear.store import Store, open_store, registry
from toolwear.store.registry import Edition
from toolwear_services import logs, settings, stateless, wire
from toolwear_services.http.guard import ServiceGuard
from toolwear_services.http.problems import kind_of, problem
from toolwear_services.loaded import load
from toolwear_services.stateless import Given, ServiceBody

THREADS = 2
"""One works while the other's reply is on its way. More would only contend for the interpreter."""

QUIET: dict[str, Any] = {
    # The gateway keeps the metrics and the log of calls. BentoML's would be labelled by whatever path a caller tries.
    "metrics": {"enabled": False},
    "logging": {"access": {"enabled": False}},
    "tracing": {"excluded_urls": ".*"},
}


def run(step: str, edition: Edition, request: Any) -> Any:
    """One step of the graph, on the model that `edition` names."""
    return getattr(load(edition).graph, step)(request)


def _endpoint(service: str, step: str) -> Starlette:
    """For the gateway. POST takes the step, and GET shows that the key is right.

    It is no `@bentoml.api`, since those take JSON, which is slow for signals.
    """
    threads = anyio.CapacityLimiter(THREADS)

    def work(data: bytes) -> Response:
        started = time.perf_counter()
        try:
            call = wire.decode_call(step, data)
        except ValueError as error:
            return problem("malformed", f"It is no call of {step}: {error}. Run the same toolwear as the gateway.")
        try:
            outcome = wire.encode_reply(run(step, call.edition, call.request))
        except ToolwearError as error:
            outcome = wire.encode_error(error)
        took_ms = round(1000 * (time.perf_counter() - started), 1)
        fields = {"request_id": call.request_id, "service": service, "model": call.edition.version, "ms": took_ms}
        logs.log.info(step, extra={"fields": fields})
        return Response(outcome, media_type=wire.MEDIA_TYPE)

    async def answer(request: Request) -> Response:
        if request.method != "POST":
            return Response()
        return await anyio.to_thread.run_sync(work, await request.body(), limiter=threads)

    return Starlette(routes=[Route(f"/steps/{step}", answer, methods=["GET", "POST"])])


@functools.cache
def _store() -> Store:
    """Only the API needs the database, to find the serving model. A gateway names the model in each call."""
    return open_store(settings.current().workspace)


def _api(call: Callable[[Given], Any]) -> Any:
    """The typed API of a service. No field is a file, since BentoML would fetch any URL that is given for one."""

    def api(self: object, **fields: Any) -> Any:
        body = ServiceBody.model_construct(**fields)
        try:
            loaded = load(registry.serving(_store(), body.process))
            return call(Given(loaded.graph, loaded.model, body))
        except ToolwearError as error:
            return problem(kind_of(error), str(error), getattr(error, "field", None))

    api.__name__, api.__doc__ = call.__name__, call.__doc__
    return bentoml.api(api, input_spec=ServiceBody, output_spec=stateless.CALLS[call])


@bentoml.service(name="featurizer", **QUIET)
@bentoml.asgi_app(_endpoint("featurizer", "featurize"))
class Featurizer:
    """Checks signals, finds the cut and describes it."""

    featurize = _api(stateless.featurize)


@bentoml.service(name="forecast", **QUIET)
@bentoml.asgi_app(_endpoint("forecast", "forecast"))
class Forecast:
    """Forecasts a window of the next pass's signal."""

    forecast = _api(stateless.forecast)


@bentoml.service(name="classify", **QUIET)
@bentoml.asgi_app(_endpoint("classify", "classify"))
class Classify:
    """Runs the members of the model: the recurrent network, the other regressors and the classifiers."""

    classify = _api(stateless.classify)


SERVICES: dict[str, Any] = {"featurize": Featurizer, "forecast": Forecast, "classify": Classify}
"""By the step of the graph that each one takes."""

for _service in SERVICES.values():
    _service.add_asgi_middleware(ServiceGuard)
