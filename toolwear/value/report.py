"""The figures for each process and machine over a period, which the command, the workbook and the page all show."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from statistics import fmean
from typing import Any, Literal

from natsort import natsorted

from toolwear.assessment.risk import DEFAULT_RISK
from toolwear.assessment.trials import TRIAL_EDGES
from toolwear.errors import InputError
from toolwear.process import Process
from toolwear.store import Store, baselines, rules, summaries, trials
from toolwear.store.summaries import EdgeSummary
from toolwear.text.names import counted, quoted
from toolwear.value.figures import Figures, figures_of
from toolwear.value.in_force import RulesOverTime
from toolwear.value.outcomes import Outcome, outcome_of
from toolwear.value.shares import lives_of, usual_work

NO_MACHINE = "(no machine named)"
MOST_SUGGESTED, LONGEST_TRIAL_WEEKS = 5, 13

Ranking = Literal["cost", "edges"]


@dataclass(frozen=True)
class Period:
    """Whole days in UTC, both ends included. None leaves that end open."""

    since: date | None = None
    until: date | None = None

    def __str__(self) -> str:
        start = f"From {self.since}" if self.since else "From the first record"
        return f"{start} to {self.until or 'now'}"

    @property
    def last_day(self) -> date:
        return min(self.until or date.max, datetime.now(UTC).date())

    def weeks_of(self, edges: Sequence[EdgeSummary]) -> float:
        """The whole days of the period since the first of these edges began."""
        times = [each for edge in edges for each in (edge.started_at, edge.ended_at) if each is not None]
        began = datetime.fromtimestamp(min(times, default=0.0), UTC)
        return max((self.last_day - max(self.since or date.min, began.date())).days + 1, 1) / 7

    def holds(self, edge: EdgeSummary) -> bool:
        """An edge that still runs belongs to today."""
        day = datetime.now(UTC) if edge.ended_at is None else datetime.fromtimestamp(edge.ended_at, UTC)
        return (self.since or date.min) <= day.date() <= (self.until or date.max)


@dataclass(frozen=True)
class ProcessValue:
    name: str
    process: Process
    """Today's."""
    baseline: Process
    """Has the starting life."""
    edges_a_week: float
    figures: Figures
    machines: dict[str, Figures]
    outcomes: list[Outcome]

    @property
    def has_new_life(self) -> bool:
        return lives_of(self.process) != lives_of(self.baseline)

    @property
    def cost(self) -> float:
        return (self.figures["edge_spend"] or 0) + (self.figures["failure_spend"] or 0)

    @property
    def title(self) -> str:
        return title_of(self.name, self.process)

    @property
    def verdict(self) -> str:
        """The figures that matter most in words, or why there are none."""
        return " ".join(filter(None, [_saving_in_words(self.process, self.figures), _shadow_in_words(self.figures)]))


@dataclass(frozen=True)
class Report:
    period: Period
    machine: str | None
    processes: list[ProcessValue]
    """The dearest first, or those that use the most edges."""
    total: Figures
    """Of the real processes alone, if there are any."""
    worth_a_trial: list[str]

    @property
    def scope(self) -> str:
        return f"{self.period}, on {self.machine}" if self.machine else str(self.period)

    @property
    def total_title(self) -> str:
        simulated = [each.process.simulated for each in self.processes]
        if not any(simulated):
            return "All processes"
        return "All processes (simulated)" if all(simulated) else "All processes but the simulated"

    def as_json(self) -> dict[str, Any]:
        processes = [
            {"process": each.name, "simulated": each.process.simulated, "verdict": each.verdict, **each.figures}
            | {"edges_a_week": each.edges_a_week, "worth_a_trial": each.name in self.worth_a_trial}
            | {"machines": [{"machine": name or None, **figures} for name, figures in each.machines.items()]}
            for each in self.processes
        ]
        return {"since": self.period.since, "until": self.period.until, "total": self.total, "processes": processes}


def title_of(name: str, process: Process) -> str:
    return f"{name} (simulated)" if process.simulated else name


def read_period(since: str | None, until: str | None) -> Period:
    period = Period(_read_day("since", since), _read_day("until", until))
    if period.since and period.until and period.since > period.until:
        raise InputError(f"The period ends on {period.until}, before it begins. Swap the two dates.", "until")
    return period


def last_days(days: int) -> Period:
    return Period(datetime.now(UTC).date() - timedelta(days - 1))


def value_report(
    store: Store, period: Period, *, machine: str | None = None, process: str | None = None, by: Ranking = "cost"
) -> Report:
    """Processes that were removed since are in it too."""
    database = store.database
    current, histories, resets = rules.of_all(database), rules.histories(database), baselines.resets(database)
    since_s = _seconds(period.since) if period.since else None
    by_process = defaultdict(list)
    for edge in summaries.of_edges(database, since=since_s, machine=machine, process=process):
        if period.holds(edge) and not edge.is_example:
            by_process[edge.process].append(edge)
    processes = [
        _process_value(name, RulesOverTime(histories.get(name, ()), current[name], resets[name]), edges, period)
        for name, edges in natsorted(by_process.items(), key=lambda item: item[0])
    ]
    processes.sort(key=lambda each: (each.cost * (by == "cost"), each.edges_a_week), reverse=True)
    summed = [each for each in processes if not each.process.simulated] or processes
    total = figures_of([outcome for each in summed for outcome in each.outcomes])
    return Report(period, machine, processes, total, _worth_a_trial(processes, trials.ever_tried(database)))


def _process_value(name: str, over_time: RulesOverTime, edges: list[EdgeSummary], period: Period) -> ProcessValue:
    usual, by_machine, outcomes = usual_work(edges), defaultdict(list), []
    for edge in edges:
        at = edge.ended_at or math.inf
        outcomes.append(outcome_of(edge, over_time.in_force(at), over_time.baseline(at), usual))
        by_machine[edge.machine or ""].append(outcomes[-1])
    machines = {machine: figures_of(by_machine[machine]) for machine in natsorted(by_machine)}
    edges_a_week = round(sum(not edge.running for edge in edges) / period.weeks_of(edges), 1)
    return ProcessValue(
        name, over_time.today, over_time.baseline(), edges_a_week, figures_of(outcomes), machines, outcomes
    )


def _worth_a_trial(processes: Sequence[ProcessValue], tried: Collection[str]) -> list[str]:
    """The dearest of those that have had none, whose edges seldom fail, and that would finish one in good time."""
    fit = [
        each
        for each in processes
        if each.process.has_fixed_life
        and each.name not in tried
        and each.edges_a_week * LONGEST_TRIAL_WEEKS >= TRIAL_EDGES
        and fmean(outcome.failures > 0 for outcome in each.outcomes) <= DEFAULT_RISK
    ]
    fit.sort(key=lambda each: (each.figures["edge_spend"] or 0, each.edges_a_week), reverse=True)
    return [each.name for each in fit[:MOST_SUGGESTED]]


def _seconds(day: date) -> float:
    return datetime.combine(day, time(), UTC).timestamp()


def _saving_in_words(process: Process, figures: Figures) -> str:
    edges_saved, failures_added, saving = figures["edges_saved"], figures["failures_added"], figures["saving"]
    if edges_saved is None and not process.has_fixed_life:
        return "There is no fixed life to compare with. Give the process a life."
    if edges_saved is None:
        return "No edge that can be compared with the starting life was taken out in this period."
    if not edges_saved and not failures_added:
        return "The records show no saving against the starting life."
    in_edges = f"The advice {'saved' if edges_saved >= 0 else 'cost'} {abs(edges_saved):,.2f} edges"
    if failures_added:
        in_edges += f" and added {counted(int(failures_added), 'failure')}"
    if saving is None:
        return f"{in_edges}. For money, give the process an edge_cost and a failure_cost."
    return f"{in_edges}: a {'saving' if saving >= 0 else 'loss'} of {abs(saving):,.2f} against the starting life."


def _shadow_in_words(figures: Figures) -> str | None:
    if figures["shadow_sooner"] is None:
        return None
    sooner, avoided, later = (int(figures[f"shadow_{name}"] or 0) for name in ("sooner", "failures_avoided", "later"))
    return (
        f"The model in shadow would have changed {counted(sooner, 'edge')} sooner, avoiding "
        f"{counted(avoided, 'known failure')}, and run {later} on for a time that no record shows."
    )


def _read_day(field: str, text: str | None) -> date | None:
    try:
        return date.fromisoformat(text.strip()) if text else None
    except ValueError:
        raise InputError(
            f"{field} is {quoted(text)}. Write the day as year, month and day: 2027-01-31.", field
        ) from None
