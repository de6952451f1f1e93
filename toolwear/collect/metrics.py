"""The collector's Prometheus metrics."""

import time
from collections.abc import Iterator, Mapping, Sequence
from wsgiref.simple_server import WSGIServer

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from toolwear.collect.following import Follower
from toolwear.collect.posting.queue import Queue

_COUNTERS = {
    "pass": ("toolwear_collector_passes", "Passes that were queued for the server"),
    "unassigned": ("toolwear_collector_unassigned_passes", "Passes of tools with no process in the file"),
    "change": ("toolwear_collector_tool_changes", "Tool changes that the control showed"),
    "gap": ("toolwear_collector_gaps", "Gaps that were reported, one for each edge that they touch"),
    "earlier_use": ("toolwear_collector_uncounted_edges", "Edges that may have been in use when they were first seen"),
    "clock_jump": ("toolwear_collector_clock_jumps", "Times that the machine's clock went back, or leapt in a cut"),
}


class Metrics(Collector):
    def __init__(self, followers: Sequence[Follower], queue: Queue) -> None:
        self._followers, self._queue = {follower.machine.name: follower for follower in followers}, queue

    def collect(self) -> Iterator[Metric]:
        followers, now = self._followers.items(), time.time()
        yield _gauge("toolwear_machine_up", "Whether the source answers", {name: each.up for name, each in followers})
        yield _gauge(
            "toolwear_machine_silent",
            "Whether nothing usable has come for the machine's silent_after_s",
            {name: each.is_silent for name, each in followers},
        )
        yield _gauge(
            "toolwear_machine_last_heard_timestamp_seconds",
            "When something usable last came, or the collector started",
            {name: each.heard_at or each.started_at for name, each in followers},
        )
        backlog = dict.fromkeys(self._followers, (0, now)) | self._queue.backlog()
        yield _gauge(
            "toolwear_collector_queued",
            "Passes, changes and gaps that wait for the server",
            {name: count for name, (count, _) in backlog.items()},
        )
        yield _gauge(
            "toolwear_collector_oldest_queued_seconds",
            "How long the oldest of them has waited",
            {name: max(now - queued_at, 0) for name, (_, queued_at) in backlog.items()},
        )
        for kind, (metric, summary) in _COUNTERS.items():
            family = CounterMetricFamily(metric, summary, labels=["machine"])
            for name, follower in followers:
                family.add_metric([name], follower.counts[kind])
            yield family


def _gauge(name: str, summary: str, by_machine: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(name, summary, labels=["machine"])
    for machine, value in by_machine.items():
        family.add_metric([machine], float(value))
    return family


def serve_metrics(metrics: Metrics, host: str, port: int) -> WSGIServer:
    registry = CollectorRegistry()
    registry.register(metrics)
    return start_http_server(port, host, registry)[0]
