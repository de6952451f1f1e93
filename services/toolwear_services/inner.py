"""The services that do the arithmetic. Each is a function of its request and of the model that the request names."""

import time
from typing import Any

import bentoml

from toolwear.errors import ToolwearError
from toolwear.store.registry import Basis
from toolwear_services import logs
from toolwear_services.http.guard import GatewayOnly
from toolwear_services.loaded import load

QUIET: dict[str, Any] = {
    # The gateway keeps the metrics and the log of calls. BentoML's would be labelled by whatever path a caller tries.
    "metrics": {"enabled": False},
    "logging": {"access": {"enabled": False}},
    "tracing": {"excluded_urls": ".*"},
    "http": {"host": "127.0.0.1"},
}
_CALLED: dict[str, Any] = {
    "threads": 2,
    "traffic": {"timeout": 60},
    # By default BentoML's client renews its connections under running calls, which then fail.
    "runner_connection": {"max_requests": 10**12, "max_age": 1e12},
}


class Parcel:
    """A request or a reply between services. It is no dataclass, since BentoML would take those apart into dicts."""

    def __init__(self, content: Any, basis: Basis, request_id: str | None) -> None:
        self.content, self.basis, self.request_id = content, basis, request_id


@bentoml.service(name="featurizer", **QUIET, **_CALLED)
class Featurizer:
    """Checks signals, finds the cut and describes it."""

    @bentoml.api
    def featurize(self, parcel: Any) -> Any:
        return _work("featurizer", "featurize", parcel)


@bentoml.service(name="forecast", **QUIET, **_CALLED)
class Forecast:
    """Forecasts a window of the next pass's signal."""

    @bentoml.api
    def forecast(self, parcel: Any) -> Any:
        return _work("forecast", "forecast", parcel)


@bentoml.service(name="classify", **QUIET, **_CALLED)
class Classify:
    """Runs the members of the model: the recurrent network, the other regressors and the classifiers."""

    @bentoml.api
    def classify(self, parcel: Any) -> Any:
        return _work("classify", "classify", parcel)


SERVICES: dict[str, Any] = {"featurizer": Featurizer, "forecast": Forecast, "classify": Classify}
for _service in SERVICES.values():
    _service.add_asgi_middleware(GatewayOnly)


def _work(service: str, step: str, parcel: Parcel) -> Parcel:
    started, alone = time.perf_counter(), logs.request_id() != parcel.request_id
    try:
        reply = getattr(load(parcel.basis).graph, step)(parcel.content)
    except ToolwearError as error:
        reply = error  # Raised, it would lose its type on the way to the gateway.
    if alone:
        took_ms = round(1000 * (time.perf_counter() - started), 1)
        fields = {"request_id": parcel.request_id, "service": service, "model": parcel.basis.version, "ms": took_ms}
        logs.log.info(step, extra={"fields": fields})
    return Parcel(reply, parcel.basis, parcel.request_id)
