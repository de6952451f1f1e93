"""How much of its fixed life an edge has used, and how many passes that leaves.

Each pass uses a share of the life, by its operation, and the shares add up (Miner's rule). A life in both passes and
seconds is added up both ways, and the one that is further on counts.
"""

import math
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from toolwear.assessment.usage import NO_WORK, Usage, Work, after_pass
from toolwear.events import Count
from toolwear.passes import Pass
from toolwear.process import Process

_ROUNDING = 1e-9


class Left(Struct, frozen=True):
    passes: int
    seconds: float | None = None
    """Where it is a life in seconds that is reached first."""


class _Rate(Struct, frozen=True):
    """The share of the life that a pass uses, or that a second of cutting does."""

    a_pass: float = 0.0
    a_second: float = 0.0

    def of_pass(self, cut_s: float | None) -> float:
        return self.a_pass + self.a_second * (cut_s or 0.0)


def life_used(process: Process, usage: Usage, number: int = 0) -> float | None:
    """The sum of the shares after pass `number`, or after the last on record. None with no fixed life."""
    sums = [_used(process, usage, rate, number) for rate in _default_rates(process, usage)]
    return max(sums, default=None)


def left_of_fixed_life(
    process: Process, usage: Usage, number: int = 0, *, next_cut_s: float | None = None, up_to: float = 1.0
) -> Left | None:
    """Until `life_used` reaches `up_to`, if the edge goes on with its last operation. None if that is unknown."""
    found, cut_s = [], usage.cut_s(usage.operation)
    for default in _default_rates(process, usage):
        rate = _rate_of(process, usage, usage.operation, default)
        left = max(up_to - _used(process, usage, default, number), 0.0)
        if share := rate.of_pass(cut_s):
            after_next = (left - rate.of_pass(next_cut_s or cut_s)) / share
            seconds = round(left / rate.a_second, 6) if rate.a_second else None
            found.append(Left(max(math.floor(1 + after_next + _ROUNDING), 0), seconds))
        elif left < _ROUNDING:
            found.append(Left(0))
    return min(found, key=lambda each: each.passes, default=None)


def counts_seconds(process: Process, usage: Usage) -> bool:
    """Whether the life of the edge's last operation is in seconds."""
    return "life_s" in (process.operations.get(usage.operation) or _default_life(process, usage))


def without_life(process: Process, usage: Usage) -> list[str]:
    """The operations that the edge has cut, and that use no share because nothing gives them a life."""
    return [] if _default_life(process, usage) else [name for name in usage.of_edge if name not in process.operations]


def with_pass(process: Process, usage: Usage, pass_: Pass, age_s: float | None) -> Usage:
    after = after_pass(process, usage, pass_, age_s)
    if usage.count is None:
        return after
    # A count came before the tool's first pass. Only this pass shows how long a cut is, and so what the count means.
    informed = replace(usage, operation=after.operation, of_tool=after.of_tool, control_life=after.control_life)
    counted = replace(with_count(process, informed, usage.count), of_tool=usage.of_tool, count=None)
    return after_pass(process, counted, pass_, age_s)


def can_convert(process: Process, usage: Usage, count: Count) -> bool:
    """Whether the count can be put into passes. Seconds need the length of a cut, and a share needs a fixed life."""
    if count.cut_s:
        return bool(usage.cut_s(usage.operation))
    return not count.life_used or bool(with_count(process, usage, Count(count.number, passes=1)).extra_share)


def with_gap(process: Process, usage: Usage, missed_s: float) -> Usage | None:
    """With so many more seconds of whichever operation uses up the life fastest. None if no cut's length is known."""
    cuts_s = {name: cut_s for name in usage.of_edge or usage.of_tool if (cut_s := usage.cut_s(name))}
    if not cuts_s:
        return None
    shares = [
        _rate_of(process, usage, name, default).of_pass(cut_s) * missed_s / cut_s
        for default in _default_rates(process, usage)
        for name, cut_s in cuts_s.items()
    ]
    missed = Work(missed_s / (cuts_s.get(usage.operation) or min(cuts_s.values())), missed_s)
    return replace(usage, extra=usage.extra + missed, extra_share=usage.extra_share + max(shares, default=0.0))


def with_count(process: Process, usage: Usage, count: Count) -> Usage:
    """The count takes the place of all that the edge had used. It is taken to be of the same mix of operations."""
    cut = sum(usage.of_edge.values(), NO_WORK)
    cut_s = cut.cut_s / cut.passes if cut.cut_s else usage.cut_s(usage.operation)
    rates = [_mean_rate(process, usage, default, cut) for default in _default_rates(process, usage)]
    share_a_pass = max((rate.of_pass(cut_s) for rate in rates), default=0.0)
    if count.passes is not None:
        passes = float(count.passes)
    elif count.cut_s is not None:
        passes = count.cut_s / cut_s if cut_s else 0.0
    else:
        passes = (count.life_used or 0.0) / share_a_pass if share_a_pass else 0.0
    seconds = passes * (cut_s or 0.0) if count.cut_s is None else count.cut_s
    share = max((rate.a_pass * passes + rate.a_second * seconds for rate in rates), default=0.0)
    return replace(
        usage,
        of_edge={},
        extra=Work(passes - usage.number, seconds - usage.age_s),
        extra_share=share if count.life_used is None else count.life_used,
        count=None if cut_s or usage.number else count,
    )


def _default_life(process: Process, usage: Usage) -> Mapping[str, float]:
    """That of an operation with no life of its own: the process's, or else the control's."""
    life = {"life_passes": process.life_passes, "life_s": process.life_s}
    return {name: value for name, value in life.items() if value} or usage.control_life


def _rates(life: Mapping[str, float]) -> list[_Rate]:
    return [_Rate(a_pass=1 / value) if name == "life_passes" else _Rate(0.0, 1 / value) for name, value in life.items()]


def _default_rates(process: Process, usage: Usage) -> list[_Rate]:
    return _rates(_default_life(process, usage)) or ([_Rate()] if process.operations else [])


def _rate_of(process: Process, usage: Usage, operation: str, default: _Rate) -> _Rate:
    if life := process.operations.get(operation):
        return max(_rates(life), key=lambda rate: rate.of_pass(usage.cut_s(operation)))
    work = usage.of_edge.get(operation, NO_WORK)
    return _Rate(default.a_pass * work.ordinary_passes / work.passes, default.a_second) if work.passes else default


def _mean_rate(process: Process, usage: Usage, default: _Rate, cut: Work) -> _Rate:
    """Over all that the edge has cut. Before its first pass, that of the tool's last operation."""
    if not cut.passes:
        return _rate_of(process, usage, usage.operation, default)
    rates = [(_rate_of(process, usage, operation, default), work) for operation, work in usage.of_edge.items()]
    return _Rate(
        sum(rate.a_pass * work.passes for rate, work in rates) / cut.passes,
        sum(rate.a_second * work.cut_s for rate, work in rates) / cut.cut_s if cut.cut_s else default.a_second,
    )


def _used(process: Process, usage: Usage, default: _Rate, number: int) -> float:
    used = usage.extra_share
    for operation, work in usage.of_edge.items():
        rate = _rate_of(process, usage, operation, default)
        used += rate.a_pass * work.passes + rate.a_second * work.cut_s
    if number > usage.number:  # An inspection has shown that more passes were cut than are on record.
        share = _rate_of(process, usage, usage.operation, default).of_pass(usage.cut_s(usage.operation))
        used += (number - usage.number) * share
    return used
