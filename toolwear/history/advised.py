"""What an edge was told on its way, and what it cut. The value report and training read this beside its outcome."""

from collections.abc import Mapping

from msgspec import Struct, field
from msgspec.structs import replace

from toolwear.history.entries import Told
from toolwear.history.resolve import Tally
from toolwear.passes import Pass


class Work(Struct, frozen=True, array_like=True):
    """What an edge cut in one operation on one machine."""

    operation: str | None
    machine: str | None
    passes: int
    cut_s: float | None


class Advised(Struct, frozen=True):
    """Each number is the first pass after which it held."""

    last: Told = Told("no_advice")
    """After its last pass, or when it was taken out."""
    first_warning: int | None = None
    """`plan_change` or `change_now` in the answer to a pass."""
    first_change_now: int | None = None
    first_shadow_change_now: int | None = None
    due_since: int | None = None
    """`change_now` in the answer to every pass up to the last."""
    work: Mapping[str, Work] = field(default_factory=dict)


def after_pass(advised: Advised, before: Tally, pass_: Pass, told: Told) -> Advised:
    number, is_due = pass_.number, told.action == "change_now"
    name = f"{pass_.operation or ''}\n{pass_.machine or ''}"
    done = advised.work.get(name) or Work(pass_.operation, pass_.machine, 0, None)
    cut_s = done.cut_s
    if pass_.tool_age_s is not None:  # A timer that has begun anew shows what was cut since.
        step_s = pass_.tool_age_s - (before.age_s or 0.0)
        cut_s = (cut_s or 0.0) + (pass_.tool_age_s if step_s < 0 else step_s)
    return Advised(
        told,
        advised.first_warning or (number if is_due or told.action == "plan_change" else None),
        advised.first_change_now or (number if is_due else None),
        advised.first_shadow_change_now or (number if told.shadow_action == "change_now" else None),
        (advised.due_since or number) if is_due else None,
        {**advised.work, name: Work(done.operation, done.machine, done.passes + number - before.number, cut_s)},
    )


def after_inspection(advised: Advised, before: Tally, told: Told) -> Advised:
    if advised.first_change_now or told.action != "change_now":
        return advised
    return replace(advised, first_change_now=before.number or None)


def seconds_a_pass(tally: Tally) -> float | None:
    """By the clock: the lower quartile of the tool's recent paces. None until it has cut three passes.

    So breaks count for nothing, and the time errs early. Each pace spans two passes, as a tool may come twice a part.
    """
    times = sorted(tally.recent_at)
    paces_s = sorted((later - earlier) / 2 for earlier, later in zip(times, times[2:], strict=False))
    return paces_s[(len(paces_s) - 1) // 4] if paces_s else None
