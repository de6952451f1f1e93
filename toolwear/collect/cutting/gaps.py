"""Times with no usable values from a machine: how long it may have cut, and with which tools."""

from collections.abc import Collection, Iterator
from itertools import pairwise

from toolwear.collect.controls.items import Items
from toolwear.collect.cutting.state import MachineState, Outage, differ, is_available, is_running
from toolwear.collect.cutting.visits import end_visit, is_like_last_pass
from toolwear.collect.loads import as_load
from toolwear.collect.values import SECOND_US, Finding, Missed

LONGEST_TOOL_SWAP_US = 30 * SECOND_US
"""Some controls call the tool number unavailable while they swap tools."""
SAME_PROGRAM_US = 900 * SECOND_US
"""In a longer gap, another program may have been loaded, run and put away."""
LONGEST_GAP_US = 90 * 86_400 * SECOND_US
"""A longer gap comes from a wrong clock, and its length is unknown."""


def begin_outage(state: MachineState, items: Items) -> Outage:
    if not state.outage:
        tool, program, timer, parts = map(state.last_known.get, ("tool", "program", "timer", "parts"))
        state.outage = Outage(state.now_us or 0, tool, program, timer, bool(is_running(state, items)))
        state.outage.parts, state.outage.last_value_us = parts, state.before_us
    return state.outage


def end_outage(state: MachineState, items: Items) -> Iterator[Finding]:
    """Once the machine is heard and understood again, a gap on each tool that may have cut meanwhile."""
    outage, visit = state.outage, state.visit
    if not outage or state.now_us is None or not is_available(state, items) or is_running(state, items) is None:
        return
    since_us = outage.since_us if state.now_us > outage.since_us else outage.last_value_us or outage.since_us
    state.outage, unheard_us = None, state.now_us - since_us
    if not _may_have_cut(outage, unheard_us, state, items):
        return
    # A pass goes on after a dropout, unless its tool stays in from part to part and it may have ended meanwhile.
    if visit and visit.stayed_in and visit.cut_us + unheard_us > visit.last_pass_us:
        yield from end_visit(state, items, "end")
    worked_us = state.timer.worked_us(as_load(outage.timer), since_us)
    state.timer.forget_silence()
    programs = {outage.program, state.held.get("program")} if 0 <= unheard_us <= SAME_PROGRAM_US else ()
    missed_us = min(unheard_us, worked_us) if worked_us and unheard_us > 0 else worked_us or unheard_us
    yield from gaps(state, missed_us, {outage.tool, state.held.get("tool")}, programs)


def gaps(
    state: MachineState, missed_us: int, in_spindle: Collection[str | None], programs: Collection[str | None] = ()
) -> Iterator[Missed]:
    """A gap on the tools that were in the spindle, and on each other whose shortest pass fits into it.

    Those others are the tools of `programs`, or all if no such tool is known.
    """
    tools = [(number, tool) for number, sisters in state.magazine.tools.items() for tool in sisters]
    of_programs = [(number, tool) for number, tool in tools if not set(programs).isdisjoint(tool.programs)]
    fitting = {number for number, tool in of_programs or tools if not 0 < missed_us < tool.shortest_us}
    return gaps_on(state, missed_us, {*in_spindle, *fitting})


def gaps_on(state: MachineState, missed_us: int, numbers: Collection[str | None]) -> Iterator[Missed]:
    """A gap on each of these tool numbers. That of a tool with no pass, and so no name, waits for its first pass."""
    missed_s = round(missed_us / SECOND_US, 3) if 0 < missed_us <= LONGEST_GAP_US else None
    for number in sorted(number for number in numbers if number and number != "0"):
        for tool in state.magazine.tools.get(number, ()):
            yield Missed(number, tool.name, state.now_us or 0, missed_s)
        if missed_s and number not in state.magazine.tools:
            state.magazine.missed_s[number] = state.magazine.missed_s.get(number, 0) + missed_s


def take_timer(state: MachineState, value: float, items: Items) -> Iterator[Finding]:
    """Takes a timer reading. Lost values that it reveals give a gap on the tools of all programs, as any may run."""
    execution = state.held.get("execution")
    seems_stopped = execution is not None and items.control.meaning("execution", execution) != "running"
    missed_us = state.timer.hole_before(value, seems_stopped=seems_stopped)
    if missed_us is not None and not state.outage:  # An outage reports its own gap.
        yield from gaps(state, missed_us, {state.held.get("tool"), state.timer.tool_before_silence})


def take_part_count(state: MachineState, count: float, items: Items) -> Iterator[Finding]:
    """A part ends the pass that is still open. Parts that the count skips become a gap."""
    earlier, now_us = state.part_counts, state.now_us or 0
    state.part_counts = [*earlier[-3:], (now_us, count)]
    if not earlier or count == earlier[-1][1]:
        return
    last_us, last_count = earlier[-1]
    if count < last_count:
        if _has_wrapped(state):
            yield from _end_part(state, 1, items)
        return
    # One reading may be too low: a control shows 0 while it starts.
    if count in [value for _, value in earlier[-2:] if value > 1]:
        return
    yield from _end_part(state, count - last_count, items)
    usual_step = max((later - before for (_, before), (_, later) in pairwise(earlier)), default=0)
    if 0 < 2 * usual_step <= count - last_count and not state.outage and "timer" not in items.roles:
        yield from gaps(state, now_us - last_us, (), {state.held.get("program")})


def _has_wrapped(state: MachineState) -> bool:
    """Whether a part count that falls has counted a part, as from 99 to 0, and was not just set back.

    It is taken so if a part's work has made no pass yet. A counter that is set back late in a part then adds a pass,
    which does less harm than one too few.
    """
    return bool(state.visit and is_like_last_pass(state.visit)) and not state.part_has_pass and not state.outage


def _end_part(state: MachineState, parts: float, items: Items) -> Iterator[Finding]:
    state.progress.cycles += 1
    state.parts_made += parts
    yield from end_visit(state, items, "count")
    state.part_has_pass = False


def _may_have_cut(outage: Outage, unheard_us: int, state: MachineState, items: Items) -> bool:
    """A machine that is switched off for the night, and comes back as it was left, has cut nothing."""
    if not outage.unheard and unheard_us <= LONGEST_TOOL_SWAP_US:
        return False
    if outage.was_running or is_running(state, items):
        return True
    if outage.timer and state.held.get("timer"):
        return outage.timer != state.held["timer"]
    has_counted = differ(outage.parts, state.held.get("parts")) and state.held["parts"] != "0"
    return outage.lost or has_counted or outage.tool != state.held.get("tool")
