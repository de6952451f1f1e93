"""How much an edge has cut in each operation: what its passes add up to, and what counts and gaps add to that."""

from collections.abc import Mapping

from msgspec import Struct, field
from msgspec.structs import replace

from toolwear.events import Count
from toolwear.passes import Pass
from toolwear.process import Process

MUCH_LONGER = 2.0
"""An operation whose cuts are this many times as long as the tool's usual ones counts by its length."""
MOST_OPERATIONS = 64
"""Of a tool's latest operations, so many are remembered from edge to edge."""


class Work(Struct, frozen=True, array_like=True):
    passes: float = 0
    cut_s: float = 0.0
    ordinary_passes: float = 0
    """The passes, with each much longer one counted as several."""

    def __add__(self, other: "Work") -> "Work":
        return Work(self.passes + other.passes, self.cut_s + other.cut_s, self.ordinary_passes + other.ordinary_passes)


NO_WORK = Work()


class Usage(Struct, frozen=True):
    number: int = 0
    """The last pass that has been added, the age after it, and its operation. No operation is the empty text."""
    age_s: float = 0.0
    operation: str = ""
    of_edge: Mapping[str, Work] = field(default_factory=dict)
    """By operation, since the edge began or its count was set."""
    of_tool: Mapping[str, Work] = field(default_factory=dict)
    """By operation, over all the tool's edges."""
    control_life: Mapping[str, float] = field(default_factory=dict)

    extra: Work = NO_WORK
    """What counts and gaps have added to the passes and the age that are on record."""
    extra_share: float = 0.0
    """The share of the fixed life that they stand for."""
    count: Count | None = None
    """One that waits for a first pass to show how long a cut is."""

    def cut_s(self, operation: str) -> float | None:
        """The mean length of a pass of this operation."""
        work = self.of_edge.get(operation) or self.of_tool.get(operation)
        return work.cut_s / work.passes if work and work.cut_s > 0 else None


def after_pass(process: Process, usage: Usage, pass_: Pass, age_s: float | None) -> Usage:
    """Passes that were skipped are taken to be like this one."""
    operation, extra = pass_.operation or "", usage.extra
    passes, cut_s = max(pass_.number - usage.number, 1), (age_s or 0.0) - usage.age_s
    if passes > extra.passes > 0:  # The caller's own count has caught up with what a count or a gap had added.
        passes, cut_s, extra = passes - int(extra.passes), max(cut_s - extra.cut_s, 0.0), NO_WORK
    work = Work(passes, cut_s, passes)
    of_tool = dict(usage.of_tool)
    of_tool[operation] = of_tool.pop(operation, NO_WORK) + work
    if len(of_tool) > MOST_OPERATIONS:
        del of_tool[next(iter(of_tool))]
    if operation:
        work = Work(passes, cut_s, _ordinary_passes(process, of_tool, operation, work))
    return replace(
        usage,
        number=pass_.number,
        age_s=age_s or 0.0,
        operation=operation,
        of_edge={**usage.of_edge, operation: usage.of_edge.get(operation, NO_WORK) + work},
        of_tool=of_tool,
        control_life=pass_.control_life or usage.control_life,
        extra=extra,
    )


def for_next_edge(usage: Usage) -> Usage:
    return Usage(operation=usage.operation, of_tool=usage.of_tool, control_life=usage.control_life)


def _ordinary_passes(process: Process, of_tool: Mapping[str, Work], operation: str, work: Work) -> float:
    """An ordinary pass is one of the operation that the tool has cut most often, among those with no life."""
    without_life = [each for name, each in of_tool.items() if name not in process.operations and each.cut_s > 0]
    usual = max(without_life, key=lambda each: each.passes, default=None)
    if usual is None or usual is of_tool[operation]:
        return work.passes
    by_length = work.cut_s * usual.passes / usual.cut_s
    return by_length if by_length >= MUCH_LONGER * work.passes else work.passes
