"""What became of one edge, beside what the shop's first fixed life would have made of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from toolwear.assessment.usage import Work
from toolwear.process import Process
from toolwear.store.summaries import EdgeSummary
from toolwear.value.shares import fixed_lives

Advice = Literal["followed", "overruled", "ignored"]
LEARNED = ("lives", "wear")


@dataclass(frozen=True)
class AgainstBaseline:
    """An edge that was taken out, against the fixed life that the shop started with."""

    baseline: Process
    fixed_lives: float
    """The edge's life, in fixed lives."""
    edges_saved: float
    """The fixed lives that the advice gained, or lost."""
    failures_added: int
    """Those past the fixed life that the advice allowed."""
    unchecked: bool
    """It gained life, and nobody looked at it in the end."""


@dataclass(frozen=True)
class ShadowEffect:
    """What following a model that was only recorded would have changed."""

    passes_given_up: int
    """Those that were cut after its `change_now`."""
    failures_avoided: int
    would_cut_on: bool
    """It had not called for a change when a sound edge was taken out. How long that would have lasted is unknown."""


@dataclass(frozen=True)
class Outcome:
    edge: EdgeSummary
    process: Process
    """As it was in force for this edge."""
    advice: Advice | None
    """What was done about the first `change_now`. None if there was none, or if nothing has happened since."""
    passes_after_change_now: int
    broken: bool
    failures: int
    """The passes from the first that is known to be past the limit, or to have broken the edge, to the last."""
    against: AgainstBaseline | None
    """None while the edge runs, if not all that it cut is on record, or with no fixed life."""
    shadow: ShadowEffect | None


def outcome_of(edge: EdgeSummary, process: Process, baseline: Process, usual: Mapping[str, Work]) -> Outcome:
    """`usual` is the `usual_work` of the process."""
    ending = edge.outcome(process.limit_um)
    failed = range(max(1, edge.passes + 1 if ending.found_at is None else ending.found_at), edge.passes + 1)
    called_at = edge.advised.first_change_now
    passes_after = 0 if called_at is None else max(0, edge.passes - called_at)
    advice: Advice | None = None
    if passes_after:
        advice = "overruled" if called_at in _sound_after(edge, process) else "ignored"
    elif called_at is not None and not edge.running and (not ending.ended or edge.was_warned(process.limit_um)):
        advice = "followed"
    return Outcome(
        edge=edge,
        process=process,
        advice=advice,
        passes_after_change_now=passes_after,
        broken=ending.broken,
        failures=len(failed),
        against=_against_baseline(edge, process, baseline, usual, failed) if edge.has_known_life else None,
        shadow=_shadow(edge, failed) if edge.advised.last.shadow_action and not edge.running else None,
    )


def _against_baseline(
    edge: EdgeSummary, process: Process, baseline: Process, usual: Mapping[str, Work], failed: range
) -> AgainstBaseline | None:
    lives, in_force = (fixed_lives(edge.work, each, usual) for each in (baseline, process))
    if lives is None or in_force is None:
        return None
    # Only advice gains anything: an edge that ran on against it, or with none, owes it nothing.
    per_pass, allowed = lives / edge.passes, min(edge.passes, edge.advised.first_change_now or edge.passes)
    if not (edge.on_trial or edge.advised.last.basis in LEARNED):
        allowed = min(allowed, int(round(edge.passes / in_force, 9))) if edge.advised.last.basis else 0
    edges_saved = max(0.0, round(min(allowed, failed.start - 1) * per_pass - 1, 9))
    was_advised = _change_was_advised(edge, process, is_shortened=in_force > lives)
    if not failed and was_advised and _within_fixed_life(edge.passes + 1, per_pass):
        edges_saved = lives - 1
    return AgainstBaseline(
        baseline=baseline,
        fixed_lives=lives,
        edges_saved=edges_saved,
        failures_added=sum(number <= allowed and not _within_fixed_life(number, per_pass) for number in failed),
        unchecked=edges_saved > 0 and not failed and max(_sound_after(edge, process), default=0) < allowed,
    )


def _change_was_advised(edge: EdgeSummary, process: Process, *, is_shortened: bool) -> bool:
    """By anything but the life that the shop started with."""
    if edge.action == "inspect":
        return True
    if is_shortened or edge.advised.last.basis in LEARNED:
        return edge.advised.first_change_now is not None or edge.action == "plan_change"
    return edge.advised.first_change_now is not None and process.rise_limit_percent is not None


def _sound_after(edge: EdgeSummary, process: Process) -> set[int]:
    """The passes after which somebody found the edge within its limit."""
    read = {each.number for each in edge.readings if each.wear_um <= process.limit_um and not each.doubted}
    return read | {each.number for each in edge.judgements if each.judged == "good"}


def _within_fixed_life(number: int, fixed_lives_per_pass: float) -> bool:
    return round(number * fixed_lives_per_pass, 9) <= 1


def _shadow(edge: EdgeSummary, failed: range) -> ShadowEffect:
    called_at = edge.advised.first_shadow_change_now
    if called_at is None:
        return ShadowEffect(0, 0, would_cut_on=not failed)
    return ShadowEffect(edge.passes - called_at, sum(number > called_at for number in failed), would_cut_on=False)
