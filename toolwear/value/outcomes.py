"""What became of one edge, beside what the fixed life would have made of it."""

from dataclasses import dataclass
from typing import Literal

from toolwear.process import Process
from toolwear.store.summaries import EdgeSummary

Advice = Literal["followed", "overruled", "ignored"]
LEARNED = ("lives", "wear")


@dataclass(frozen=True)
class FixedLifeTrial:
    """An edge that was taken out, against the fixed life."""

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
    trial: FixedLifeTrial | None
    """None while the edge runs, or with no fixed life."""
    shadow: ShadowEffect | None


def outcome_of(edge: EdgeSummary, process: Process) -> Outcome:
    ending = edge.outcome(process.limit_um)
    failed = range(max(1, edge.passes + 1 if ending.found_at is None else ending.found_at), edge.passes + 1)
    sound_after = _sound_after(edge, process)
    called_at = edge.advised.first_change_now
    passes_after = 0 if called_at is None else max(0, edge.passes - called_at)
    advice: Advice | None = None
    if passes_after:
        advice = "overruled" if called_at in sound_after else "ignored"
    elif called_at is not None and not edge.running and (not ending.ended or edge.was_warned(process.limit_um)):
        advice = "followed"
    return Outcome(
        edge=edge,
        process=process,
        advice=advice,
        passes_after_change_now=passes_after,
        broken=ending.broken,
        failures=len(failed),
        trial=None if edge.running else _trial(edge, process, failed, sound_after),
        shadow=_shadow(edge, failed) if edge.advised.last.shadow_action and not edge.running else None,
    )


def _trial(edge: EdgeSummary, process: Process, failed: range, sound_after: set[int]) -> FixedLifeTrial | None:
    fixed_lives = _fixed_lives(edge, process)
    if fixed_lives is None:
        return None
    per_pass = fixed_lives / edge.passes
    # Only a model's advice gains anything: an edge that ran on against the advice, or with none, owes it nothing.
    allowed = (
        min(edge.passes, edge.advised.first_change_now or edge.passes) if edge.advised.last.basis in LEARNED else 0
    )
    edges_saved = max(0.0, min(allowed, failed.start - 1) * per_pass - 1)
    if not failed and _change_was_advised(edge, process) and _within_fixed_life(edge.passes + 1, per_pass):
        edges_saved = fixed_lives - 1
    return FixedLifeTrial(
        fixed_lives=fixed_lives,
        edges_saved=edges_saved,
        failures_added=sum(number <= allowed and not _within_fixed_life(number, per_pass) for number in failed),
        unchecked=edges_saved > 0 and not failed and max(sound_after, default=0) < allowed,
    )


def _change_was_advised(edge: EdgeSummary, process: Process) -> bool:
    """By anything but the fixed life itself, which may have been changed while the edge ran."""
    if edge.action == "inspect":
        return True
    if edge.advised.last.basis in LEARNED:
        return edge.advised.first_change_now is not None or edge.action == "plan_change"
    return edge.advised.first_change_now is not None and process.rise_limit_percent is not None


def _sound_after(edge: EdgeSummary, process: Process) -> set[int]:
    """The passes after which somebody found the edge within its limit."""
    read = {each.number for each in edge.readings if each.wear_um <= process.limit_um and not each.doubted}
    return read | {each.number for each in edge.judgements if each.judged == "good"}


def _fixed_lives(edge: EdgeSummary, process: Process) -> float | None:
    """By passes or by seconds, whichever is further on."""
    shares = [edge.passes / process.life_passes] if process.life_passes else []
    if process.life_s and edge.tool_age_s:
        shares.append(edge.tool_age_s / process.life_s)
    return max(shares, default=None)


def _within_fixed_life(number: int, fixed_lives_per_pass: float) -> bool:
    return round(number * fixed_lives_per_pass, 9) <= 1


def _shadow(edge: EdgeSummary, failed: range) -> ShadowEffect:
    called_at = edge.advised.first_shadow_change_now
    if called_at is None:
        return ShadowEffect(0, 0, would_cut_on=not failed)
    return ShadowEffect(edge.passes - called_at, sum(number > called_at for number in failed), would_cut_on=False)
