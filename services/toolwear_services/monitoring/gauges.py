"""The plant's state as Prometheus gauges. They are built anew for each scrape, so what has ended is gone."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar, get_args

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from toolwear.drift.verdict import BadSignal, Shift, Status
from toolwear.store import Store, jobs, machines, outbox, recent, registry
from toolwear.words import ACTIONS
from toolwear_services.monitoring.monitor import Health, Monitor

Finding = TypeVar("Finding")

MOST_MACHINES = 20
"""Callers name machines, so only this many of a process become labels at a time. The rest are `other`."""

GAUGES = {
    "tools": "Running edges, by their action as of now.",
    "tools_cutting_past_limit": "Edges that were worn out or past their life, and have cut again within the last hour.",
    "next_change_passes": "The fewest passes that any running edge can still cut before change_now.",
    "next_change_seconds": "The same in seconds of cutting.",
    "edges_ended": "Edges that ended within the last day.",
    "edges_ended_unwarned": "Of those, the ones that came out worn or broken with no warning before.",
    "model_info": "The model that serves.",
    "basis_info": "What the advice rests on.",
    "drift_status": "1 for the status that holds.",
    "drift_score": "A channel's largest distance from the training data on any machine, in thresholds.",
    "drifting_channels": "Channels that have moved.",
    "failed_signal_ratio": "The share of recent passes in which a failed channel or indicator is bad.",
    "new_settings_ratio": "The share of recent passes with a setting that training never saw.",
    "wear_error_um": "Mean absolute error of the answers against later measurements.",
    "wear_error_expected_um": "The same on held-out training tools.",
    "wear_error_threshold_um": "The error above which it counts as rising.",
    "coverage_ratio": "The share of measurements within the interval that was answered.",
    "drift_check_timestamp_seconds": "When the monitor last went through every process.",
    "webhook_waiting": "Messages that the webhook's receiver has yet to take.",
    "webhook_oldest_waiting_seconds": "How long the oldest of them has waited.",
    "machine_status": "1, with the status that holds: ok, silent or not_counting.",
    "job_status": "1 for the status of the last retraining or backup: ok, running, failed, stopped or overdue.",
}

Sample = tuple[str, Mapping[str, str], float]


@dataclass(frozen=True)
class Gauges(Collector):
    samples: Sequence[Sample]

    def collect(self) -> Iterator[Metric]:
        families = {name: GaugeMetricFamily(f"toolwear_{name}", meaning) for name, meaning in GAUGES.items()}
        for name, labels, value in self.samples:
            families[name].add_sample(families[name].name, dict(labels), value)
        yield from families.values()


def of_store(store: Store) -> list[Sample]:
    """Read for each scrape, so that no gauge is calmer than the last reply."""
    rules = {name: edition.todays_process for name, edition in registry.editions(store).items()}
    running, past_limit = _by_process(recent.running(store.database)), recent.cutting_past_limit(store.database, rules)
    ended = {each.process: each for each in recent.ended(store.database, rules)}
    waiting, oldest_at = outbox.backlog(store.database)
    samples: list[Sample] = [("webhook_waiting", {}, waiting)]
    samples.append(("webhook_oldest_waiting_seconds", {}, time.time() - oldest_at if oldest_at else 0))
    for name, machine in machines.statuses(store.database).items():
        samples.append(("machine_status", {"machine": name, "status": machine.status}, 1))
    for job, run in jobs.latest(store.database).items():
        samples += [("job_status", {"kind": job, "status": each}, each == run.status) for each in get_args(jobs.Status)]
    for process in registry.names(store):
        overrun = [machine for name, machine in past_limit if name == process]
        samples += _labelled(process, _of_edges(running.get(process, []), overrun, ended.get(process)))
    return samples


def of_monitor(monitor: Monitor) -> list[Sample]:
    """As of its last check."""
    samples: list[Sample] = [("drift_check_timestamp_seconds", {}, monitor.checked_at)]
    for process, health in monitor.latest.copy().items():
        samples += _labelled(process, _of_health(health))
    return samples


def _of_edges(running: list[recent.Running], past_limit: list[str], ended: recent.Ended | None) -> Iterator[Sample]:
    for action in ACTIONS:
        yield "tools", {"action": action}, sum(each.edges for each in running if each.action == action)
    for machine, found in _by_machine((machine, 1) for machine in past_limit).items():
        yield "tools_cutting_past_limit", {"machine": machine}, len(found)
    for machine, groups in _by_machine((each.machine, each) for each in running).items():
        if passes := [each.change_in_passes for each in groups if each.change_in_passes is not None]:
            yield "next_change_passes", {"machine": machine}, min(passes)
        if seconds := [each.change_in_s for each in groups if each.change_in_s is not None]:
            yield "next_change_seconds", {"machine": machine}, min(seconds)
    yield "edges_ended", {}, ended.edges if ended else 0
    yield "edges_ended_unwarned", {}, ended.unwarned if ended else 0


def _of_health(health: Health) -> Iterator[Sample]:
    verdict, error = health.verdict, health.error
    yield "model_info", {"version": health.model}, 1
    yield "basis_info", {"basis": health.basis or "none"}, 1
    for status in get_args(Status) if health.sensed else ():
        yield "drift_status", {"status": status}, status == verdict.status
    for channel, score in verdict.scores.items():
        yield "drift_score", {"channel": channel}, score
    moved = _by_machine((each.machine, each.channel) for each in verdict.features if isinstance(each, Shift))
    for machine, channels in moved.items():
        yield "drifting_channels", {"machine": machine}, len(set(channels))
    bad = [each for each in verdict.features + verdict.missing if isinstance(each, BadSignal)]
    for machine, found in _by_machine((each.machine, each) for each in bad).items():
        for channel in {each.channel for each in found}:
            share = max(each.share for each in found if each.channel == channel)
            yield "failed_signal_ratio", {"machine": machine, "channel": channel}, share
    by_machine = _by_machine((each.machine, each.passes) for each in verdict.new_settings)
    yield "new_settings_ratio", {}, sum(map(max, by_machine.values())) / max(verdict.passes, 1)
    if error:
        yield "wear_error_um", {}, error.mae_um
        yield "wear_error_expected_um", {}, error.expected_mae_um
        yield "coverage_ratio", {}, error.coverage
        if error.threshold_um is not None:
            yield "wear_error_threshold_um", {}, error.threshold_um


def _labelled(process: str, samples: Iterable[Sample]) -> list[Sample]:
    return [(name, {"process": process, **labels}, value) for name, labels, value in samples]


def _by_process(running: Iterable[recent.Running]) -> dict[str, list[recent.Running]]:
    groups: dict[str, list[recent.Running]] = {}
    for each in running:
        groups.setdefault(each.process, []).append(each)
    return groups


def _by_machine(findings: Iterable[tuple[str | None, Finding]]) -> dict[str, list[Finding]]:
    groups: dict[str, list[Finding]] = {}
    for name, finding in sorted(findings, key=lambda pair: pair[0] or ""):
        label = (name or "") if (name or "") in groups or len(groups) < MOST_MACHINES else "other"
        groups.setdefault(label, []).append(finding)
    return groups
