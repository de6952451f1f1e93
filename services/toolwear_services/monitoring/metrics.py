"""What the gateway counts as it works. Every label comes from the code or from a registered process, never a caller."""

import functools
import os
from collections.abc import Callable, Mapping
from typing import TypeVar

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

Request = TypeVar("Request")
Reply = TypeVar("Reply")

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)

REQUESTS = Counter("toolwear_requests", "Calls of the API.", ["method", "route", "status"])
REQUEST_SECONDS = Histogram("toolwear_request_seconds", "Time to answer a call.", ["method", "route"], buckets=SECONDS)
SERVICE_SECONDS = Histogram(
    "toolwear_service_seconds", "Time that the gateway waits for an inner service.", ["service"], buckets=SECONDS
)
SERVICE_FAILURES = Counter("toolwear_service_failures", "Calls of an inner service that failed.", ["service"])
PASSES = Counter("toolwear_passes", "Passes assessed, without repeats.", ["process", "action"])
SIGNAL_FAULTS = Counter("toolwear_signal_faults", "Bad signals in assessed passes.", ["process", "channel", "fault"])


def count_call(method: str, route: str, status: int, seconds: float) -> None:
    calls, times = _series(method if method in ("GET", "POST", "DELETE") else "other", route, status)
    calls.inc()
    times.observe(seconds)


@functools.cache
def _series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    # Prometheus sees no increase in a series' first sample. Where calls are few, that one may be all there is.
    for failure in (500, 503):
        REQUESTS.labels(method, route, failure)
    return REQUESTS.labels(method, route, status), REQUEST_SECONDS.labels(method, route)


def timed(service: str, call: Callable[[Request], Reply]) -> Callable[[Request], Reply]:
    """`call`, with its latency and failures recorded under the name of its service."""
    seconds, failures = SERVICE_SECONDS.labels(service), SERVICE_FAILURES.labels(service)

    def recorded(request: Request) -> Reply:
        with seconds.time(), failures.count_exceptions():
            return call(request)

    return recorded


def count_pass(process: str, action: str, faults: Mapping[str, str]) -> None:
    PASSES.labels(process, action).inc()
    for channel, fault in faults.items():
        SIGNAL_FAULTS.labels(process, channel, fault).inc()


def exposition() -> bytes:
    """These metrics as text, summed over the workers of this replica."""
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(REGISTRY)
    registry = CollectorRegistry()
    MultiProcessCollector(registry)
    return generate_latest(registry)
