"""The figures for each process and machine over a period, which the command, the workbook and the page all show."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from natsort import natsorted

from toolwear.errors import InputError
from toolwear.process import Process
from toolwear.store import Store, former_rules, rules, summaries
from toolwear.store.summaries import EdgeSummary
from toolwear.text.names import counted, quoted
from toolwear.value.figures import Figures, figures_of
from toolwear.value.in_force import rules_in_force
from toolwear.value.outcomes import Outcome, outcome_of

NO_MACHINE = "(no machine named)"


@dataclass(frozen=True)
class Period:
    """Whole days in UTC, both ends included. None leaves that end open."""

    since: date | None = None
    until: date | None = None

    def __str__(self) -> str:
        start = f"From {self.since}" if self.since else "From the first record"
        return f"{start} to {self.until or 'now'}"

    def holds(self, edge: EdgeSummary) -> bool:
        """An edge that still runs belongs to today."""
        day = datetime.now(UTC) if edge.ended_at is None else datetime.fromtimestamp(edge.ended_at, UTC)
        return (self.since or date.min) <= day.date() <= (self.until or date.max)


@dataclass(frozen=True)
class ProcessValue:
    name: str
    process: Process
    """Today's."""
    figures: Figures
    machines: dict[str, Figures]
    outcomes: list[Outcome]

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
    processes: list[ProcessValue]
    total: Figures
    """Of the real processes alone, if there are any."""

    @property
    def total_title(self) -> str:
        simulated = [each.process.simulated for each in self.processes]
        if not any(simulated):
            return "All processes"
        return "All processes (simulated)" if all(simulated) else "All processes but the simulated"

    def as_json(self) -> dict[str, Any]:
        processes = [
            {"process": each.name, "simulated": each.process.simulated, "verdict": each.verdict, **each.figures}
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


def value_report(store: Store, period: Period) -> Report:
    """Processes that were removed since are in it too."""
    current, former = rules.of_all(store.database), former_rules.by_process(store.database)
    since_s = datetime.combine(period.since, time(), UTC).timestamp() if period.since else None
    by_process = defaultdict(list)
    for edge in summaries.of_edges(store.database, since=since_s):
        if edge.passes and period.holds(edge):
            in_force = rules_in_force(edge, former.get(edge.process, ()), current[edge.process])
            by_process[edge.process].append(outcome_of(edge, in_force))
    processes = [_process_value(name, current[name], by_process[name]) for name in natsorted(by_process)]
    summed = [each for each in processes if not each.process.simulated] or processes
    return Report(period, processes, figures_of([outcome for each in summed for outcome in each.outcomes]))


def _process_value(name: str, process: Process, outcomes: list[Outcome]) -> ProcessValue:
    by_machine = defaultdict(list)
    for outcome in outcomes:
        by_machine[outcome.edge.machine or ""].append(outcome)
    machines = {machine: figures_of(by_machine[machine]) for machine in natsorted(by_machine)}
    return ProcessValue(name, process, figures_of(outcomes), machines, outcomes)


def _saving_in_words(process: Process, figures: Figures) -> str:
    edges_saved, failures_added, saving = figures["edges_saved"], figures["failures_added"], figures["saving"]
    if edges_saved is None and not process.has_fixed_life:
        return "There is no fixed life to compare with. Give life_passes or life_s in process.yaml."
    if edges_saved is None:
        return "No edge that can be compared with the fixed life was taken out in this period."
    if not edges_saved and not failures_added:
        return "The records show no saving against the fixed life."
    in_edges = f"The advice {'saved' if edges_saved >= 0 else 'cost'} {abs(edges_saved):,.2f} edges"
    if failures_added:
        in_edges += f" and added {counted(int(failures_added), 'failure')}"
    if saving is None:
        return f"{in_edges}. For money, give edge_cost and failure_cost in process.yaml."
    return f"{in_edges}: a {'saving' if saving >= 0 else 'loss'} of {abs(saving):,.2f} against the fixed life."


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
