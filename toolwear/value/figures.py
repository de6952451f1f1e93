"""The report's figures, each defined once: its name, its label, and how it follows from the edges' outcomes."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from toolwear.store.summaries import Inspection
from toolwear.value.outcomes import AgainstBaseline, Outcome, ShadowEffect

Figures = dict[str, float | None]
"""By name. What the records don't show is None."""


@dataclass(frozen=True)
class Figure:
    name: str
    label: str
    of: Callable[[Sequence[Outcome]], float | None]
    decimals: int = 0

    def text(self, figures: Figures) -> str:
        value = figures[self.name]
        return "–" if value is None else f"{value:,.{self.decimals}f}"


def _total(of: Callable[[Outcome], float | None]) -> Callable[[Sequence[Outcome]], float | None]:
    """Over the edges for which it is known."""

    def total(outcomes: Sequence[Outcome]) -> float | None:
        known = [value for value in map(of, outcomes) if value is not None]
        return sum(known) if known else None

    return total


def _count(of: Callable[[Outcome], int]) -> Callable[[Sequence[Outcome]], int]:
    return lambda outcomes: sum(map(of, outcomes))


def _against_baseline(of: Callable[[AgainstBaseline], float]) -> Callable[[Sequence[Outcome]], float | None]:
    return _total(lambda each: of(each.against) if each.against else None)


def _in_shadow(of: Callable[[ShadowEffect], int]) -> Callable[[Sequence[Outcome]], float | None]:
    return _total(lambda each: of(each.shadow) if each.shadow else None)


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return fmean(listed) if listed else None


def _mean_life_passes(outcomes: Sequence[Outcome]) -> float | None:
    return _mean(each.edge.passes for each in outcomes if each.edge.has_known_life)


def _life_percent(outcomes: Sequence[Outcome]) -> float | None:
    return _mean(100 * each.against.fixed_lives for each in outcomes if each.against)


def _estimated(outcomes: Sequence[Outcome]) -> list[Inspection]:
    """The readings that can be set beside an estimate, which was answered before they came."""
    readings = (reading for each in outcomes for reading in each.edge.readings)
    return [reading for reading in readings if reading.estimate_um is not None and not reading.doubted]


def _errors_um(outcomes: Sequence[Outcome]) -> list[float]:
    return [(each.estimate_um or 0) - each.wear_um for each in _estimated(outcomes)]


def _coverage_percent(outcomes: Sequence[Outcome]) -> float | None:
    return _mean(100 * ((each.low_um or 0) <= each.wear_um <= (each.high_um or 0)) for each in _estimated(outcomes))


def _edge_spend(outcome: Outcome) -> float | None:
    cost = outcome.process.edge_cost
    return None if cost is None else cost * (not outcome.edge.running)


def _failure_spend(outcome: Outcome) -> float | None:
    cost = outcome.process.failure_cost
    return None if cost is None else cost * outcome.failures


def _saving(outcome: Outcome) -> float | None:
    """NaN, which spoils every sum that it is in, where the advice added a failure whose cost is not given."""
    process, against = outcome.process, outcome.against
    if against is None or process.edge_cost is None:
        return None
    gained = against.edges_saved * process.edge_cost
    if not against.failures_added:
        return gained
    return math.nan if process.failure_cost is None else gained - against.failures_added * process.failure_cost


SECTIONS = {
    "Edges": (
        Figure("edges", "Edges used", _count(lambda each: not each.edge.running)),
        Figure("running", "Edges still running", _count(lambda each: each.edge.running)),
        Figure("mean_life_passes", "Mean life, passes", _mean_life_passes, 1),
        Figure("life_percent", "Life, % of the starting life", _life_percent, 1),
    ),
    "Change now": (
        Figure("followed", "Advice followed", _count(lambda each: each.advice == "followed")),
        Figure("overruled", "Advice overruled after a look", _count(lambda each: each.advice == "overruled")),
        Figure("ignored", "Advice ignored", _count(lambda each: each.advice == "ignored")),
        Figure(
            "passes_after_change_now", "Passes cut after the advice", _count(lambda each: each.passes_after_change_now)
        ),
    ),
    "Failures": (
        Figure("breakages", "Breakages", _count(lambda each: each.broken)),
        Figure(
            "passes_past_limit", "Passes seen past the limit", _count(lambda each: max(0, each.failures - each.broken))
        ),
    ),
    "Estimates against later readings": (
        Figure("readings", "Readings", lambda outcomes: len(_estimated(outcomes)) or None),
        Figure("mae_um", "Mean error, µm", lambda outcomes: _mean(map(abs, _errors_um(outcomes))), 1),
        Figure("bias_um", "Mean estimate less reading, µm", lambda outcomes: _mean(_errors_um(outcomes)), 1),
        Figure("coverage_percent", "Within the 90% interval, %", _coverage_percent),
    ),
    "Against the starting life": (
        Figure("edges_saved", "Edges saved by the advice", _against_baseline(lambda each: each.edges_saved), 2),
        Figure("failures_added", "Failures added by the advice", _against_baseline(lambda each: each.failures_added)),
        Figure("unchecked", "Longer lives that nobody checked", _against_baseline(lambda each: each.unchecked)),
    ),
    "Money": (
        Figure("edge_spend", "Spent on edges", _total(_edge_spend), 2),
        Figure("failure_spend", "Spent on failures", _total(_failure_spend), 2),
        Figure("saving", "Money saved by the advice", _total(_saving), 2),
    ),
    "Had the shadow model been followed": (
        Figure("shadow_sooner", "Edges changed sooner", _in_shadow(lambda shadow: shadow.passes_given_up > 0)),
        Figure("shadow_passes_given_up", "Passes given up", _in_shadow(lambda shadow: shadow.passes_given_up)),
        Figure("shadow_failures_avoided", "Failures avoided", _in_shadow(lambda shadow: shadow.failures_avoided)),
        Figure("shadow_later", "Edges run on, for an unknown time", _in_shadow(lambda shadow: shadow.would_cut_on)),
    ),
}
FIGURES = tuple(figure for figures in SECTIONS.values() for figure in figures)

METHOD = (
    "An edge counts in the period in which it was taken out. One that still runs counts only in the advice that it "
    "ignored, its failures and its readings.",
    "A failure is a breakage, or a pass that a reading or a judgement shows to be past the limit. "
    "Failures that nobody recorded are not counted.",
    "The starting life is the first fixed life that a process was given, or the one that it had when an admin last "
    "reset it. The advice is credited with life past that as far as a longer fixed life, a trial or a model allowed "
    "it, and only up to a failure. It is charged for each sound edge that was taken out sooner on its word, and for "
    "each failure that it allowed past the starting life.",
    "Nothing is credited for failures that an early change may have prevented, since no record shows them.",
    "The starting life, the limit and the costs are those that held when the edge was taken out. A cost that was given "
    "only later counts for earlier edges too. Days are in UTC. The example tools of /docs are left out.",
)


def figures_of(outcomes: Sequence[Outcome]) -> Figures:
    def rounded(figure: Figure) -> float | None:
        value = figure.of(outcomes)
        return None if value is None or math.isnan(value) else round(value, figure.decimals or None) + 0

    return {figure.name: rounded(figure) for figure in FIGURES}


def known_sections(figures: Figures) -> dict[str, list[Figure]]:
    """Without the figures, and the sections, of which the records say nothing."""
    known = {title: [each for each in part if figures[each.name] is not None] for title, part in SECTIONS.items()}
    return {title: part for title, part in known.items() if part}
