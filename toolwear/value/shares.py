"""How much of a fixed life an edge has cut, under any rules. Value and proposals both measure edges by it."""

from collections.abc import Iterable, Mapping

from toolwear.assessment.fixed_life import life_used, with_pass, without_life
from toolwear.assessment.usage import NO_WORK, Usage, Work
from toolwear.history.advised import Work as OperationWork
from toolwear.passes import Pass
from toolwear.process import Process
from toolwear.store.summaries import EdgeSummary


def lives_of(process: Process) -> tuple[object, ...]:
    """Equal for rules that give the same fixed life."""
    return process.life_passes, process.life_s, dict(process.operations)


def usual_work(edges: Iterable[EdgeSummary]) -> dict[str, Work]:
    """By operation. It tells which cuts are much longer than the usual one."""
    total: dict[str, Work] = {}
    for work in (work for edge in edges for work in edge.work):
        name = work.operation or ""
        total[name] = total.get(name, NO_WORK) + Work(work.passes, work.cut_s or 0.0, work.passes)
    return total


def fixed_lives(by_operation: Iterable[OperationWork], process: Process, usual: Mapping[str, Work]) -> float | None:
    """`life_used` by an edge's `work`. None if these rules give some of its work no life, or it lacks the seconds."""
    usage = Usage(of_tool=usual)
    for work in by_operation:
        pass_ = Pass("", usage.number + work.passes, operation=work.operation)
        usage = with_pass(process, usage, pass_, usage.age_s + (work.cut_s or 0.0))
    return None if without_life(process, usage) else life_used(process, usage) or None
