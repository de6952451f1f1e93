"""What the monitor last found, as Prometheus gauges. They are built anew for each scrape, so what has ended is gone."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import get_args

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from toolwear.drift.check import BadSignal, Shift, Status
from toolwear_services.http.schemas import Action
from toolwear_services.monitoring.monitor import Health, Monitor, Tools

MOST_MACHINES = 20
"""Callers name machines, so only this many of a process become labels at a time. The rest are `other`."""

GAUGES = {
    "model_info": "The model that serves.",
    "tools": "Running edges, by their action as of now.",
    "tools_cutting_past_limit": "Edges that were past the limit and have cut again within the last hour.",
    "drift_status": "1 for the status that holds.",
    "drift_score": "A channel's largest distance from the training data on any machine, in thresholds.",
    "drifting_channels": "Channels that have moved.",
    "failed_signal_ratio": "The share of recent passes in which a failed channel or indicator is bad.",
    "new_settings_ratio": "The share of recent passes with a setting that training never saw.",
    "wear_error_um": "Mean absolute error of the answers against later measurements.",
    "wear_error_expected_um": "The same on held-out training tools.",
    "wear_error_threshold_um": "The error above which it counts as rising.",
    "coverage_ratio": "The share of measurements within the interval that was answered.",
}

Sample = tuple[str, Mapping[str, str], float]


@dataclass(frozen=True)
class Gauges(Collector):
    monitor: Monitor

    def collect(self) -> Iterator[Metric]:
        families = {name: GaugeMetricFamily(f"toolwear_{name}", meaning) for name, meaning in GAUGES.items()}
        for process, (health, tools) in self.monitor.latest.copy().items():
            for name, labels, value in (*_of_tools(tools), *_of_health(health)):
                families[name].add_sample(families[name].name, {"process": process, **labels}, value)
        yield from families.values()
        meaning = "When the monitor last went through every process."
        yield GaugeMetricFamily("toolwear_drift_check_timestamp_seconds", meaning, self.monitor.checked_at)


def _of_tools(tools: Tools) -> Iterator[Sample]:
    for action in get_args(Action):
        yield "tools", {"action": action}, tools.by_action.get(action, 0)
    for machine, counts in _by_machine(tools.past_limit.items()).items():
        yield "tools_cutting_past_limit", {"machine": machine}, sum(counts)


def _of_health(health: Health) -> Iterator[Sample]:
    verdict, error = health.verdict, health.error
    yield "model_info", {"version": health.model}, 1
    for status in get_args(Status):
        yield "drift_status", {"status": status}, status == verdict.status
    for channel, score in verdict.scores.items():
        yield "drift_score", {"channel": channel}, score
    moved = _by_machine((each.machine, each.channel) for each in verdict.features if isinstance(each, Shift))
    for machine, channels in moved.items():
        yield "drifting_channels", {"machine": machine}, len(set(channels))
    bad = [each for each in verdict.features + verdict.missing if isinstance(each, BadSignal)]
    for machine, found in _by_machine((each.machine, (each.channel, each.share)) for each in bad).items():
        for channel, share in dict(sorted(found)).items():
            yield "failed_signal_ratio", {"machine": machine, "channel": channel}, share
    at_new = dict(sorted((each.machine or "", each.passes) for each in verdict.new_settings))
    yield "new_settings_ratio", {}, sum(at_new.values()) / max(verdict.passes, 1)
    if error:
        yield "wear_error_um", {}, error.mae_um
        yield "wear_error_expected_um", {}, error.expected_mae_um
        yield "coverage_ratio", {}, error.coverage
        if error.threshold_um is not None:
            yield "wear_error_threshold_um", {}, error.threshold_um


def _by_machine(findings: Iterable[tuple[str | None, object]]) -> dict[str, list]:
    groups: dict[str, list] = {}
    for name, finding in sorted(findings, key=lambda pair: pair[0] or ""):
        label = (name or "") if (name or "") in groups or len(groups) < MOST_MACHINES else "other"
        groups.setdefault(label, []).append(finding)
    return groups
