"""A tool's visit to the cut, and when it makes a pass."""

from collections.abc import Iterator
from typing import Literal

from toolwear.collect.controls.items import Items
from toolwear.collect.cutting import magazine
from toolwear.collect.cutting.state import MachineState, Progress, Visit, differ
from toolwear.collect.loads import LEAST_FEEDING_US, Spread, as_load, indicators_of
from toolwear.collect.values import SECOND_US, Finding, FoundPass, Missed

SHORTEST_VISIT_US = 2 * SECOND_US
"""A turret that indexes past a tool shows it for less. Controls are read about once a second."""
SHORTEST_CUT_US = SECOND_US // 10
"""With a cutting signal any cut counts, but for a flicker as the tool number changes."""
LONGEST_RUN_IN_US = 10 * SECOND_US
"""A program may take so long to put away the tool of the part before. The recorded Mazaks take 3 to 10 s."""

EndCause = Literal["tool", "end", "count"]
"""What shows that a pass is over: another tool, the program's end, or the part count."""


def add_cutting(state: MachineState, tool: str, time_us: int, step_us: int, items: Items) -> Iterator[Finding]:
    sister, asset = state.held.get("sister") or "", state.held.get("asset") or ""
    if state.visit and (sister or asset) and (differ(state.visit.sister, sister) or differ(state.visit.asset, asset)):
        yield from end_visit(state, items, "tool")
    visit = state.visit = state.visit or Visit(tool)
    visit.sister, visit.asset, visit.ended_us = sister or visit.sister, asset or visit.asset, time_us
    visit.cut_us += step_us
    if program := state.held.get("program"):
        visit.program_us[program] = visit.program_us.get(program, 0) + step_us
        if visit.program_us[program] >= visit.program_us.get(visit.program or "", 0):
            visit.program = program
    visit.feeding.hold(state.loads, state.held, step_us)
    for load, value in state.loads.items():
        if value is None:
            continue
        spread = visit.loads.get(load) or visit.loads.setdefault(load, Spread())
        if isinstance(value, Spread):
            spread.merge(value)
        else:
            spread.hold(value, step_us)
    if "life" in state.held and (life := as_load(state.held["life"])) is not None:
        visit.life.hold(life, step_us)


def end_visit(state: MachineState, items: Items, cause: EndCause) -> Iterator[Finding]:
    """Finds the pass, if the visit makes one. What makes none joins the tool's next pass, unless it only went by."""
    if not (visit := state.visit):
        return
    is_pass = _is_pass(visit, cause, items, part_has_pass=state.part_has_pass)
    if cause == "tool":
        state.visit = None
        if visit.stayed_in and visit.cut_us and not is_pass:
            state.remainders[visit.tool] = _joined(state.remainders.get(visit.tool), visit)
    elif is_pass:
        state.visit = Visit(visit.tool, visit.sister, visit.asset, ended_us=visit.ended_us, last_pass_us=visit.cut_us)
        state.visit.stayed_in, state.visit.after_count = True, cause == "count"
    elif cause == "end":
        visit.after_count = False
    if is_pass:
        yield from _finish(state, visit, items)


def _is_pass(visit: Visit, cause: EndCause, items: Items, *, part_has_pass: bool) -> bool:
    """Whether a visit that ends for this cause is a pass.

    A program's end and the part count seldom come in the same second, and the time between them is no further pass.
    """
    if visit.cut_us <= (SHORTEST_CUT_US if "cutting" in items.roles else SHORTEST_VISIT_US):
        return False
    if not visit.stayed_in:
        is_count_late = cause == "count" and part_has_pass and visit.cut_us <= LONGEST_RUN_IN_US
        return not is_count_late
    if cause == ("count" if visit.after_count else "end"):
        return True  # A whole cycle, however short.
    if cause == "end":
        return is_like_last_pass(visit)
    if visit.cut_us > LONGEST_RUN_IN_US:
        return True
    shows_feed = "cut_timer" in items.roles or "cutting" in items.roles
    return visit.feeding.fed_us >= LEAST_FEEDING_US if shows_feed else is_like_last_pass(visit)


def is_like_last_pass(visit: Visit) -> bool:
    """Whether a tool has cut for at least half as long as in the pass that it has stayed in from, if there is one."""
    return 2 * visit.cut_us >= visit.last_pass_us


def _finish(state: MachineState, visit: Visit, items: Items) -> Iterator[Finding]:
    number, time_us = visit.tool, visit.ended_us
    life = visit.life.quantile(0.5) if visit.life.duration_us else None
    before_us = time_us - visit.cut_us  # A change that this pass shows was made before it.
    tool, findings = magazine.identify(state.magazine, number, visit.sister, visit.asset, before_us)
    is_first, used = tool.is_newcomer and not tool.has_cut, magazine.earlier_use(tool, life)
    age_unknown = magazine.is_age_unknown(tool, life)
    yield from findings
    yield from magazine.take_life(number, tool, life, before_us)
    magazine.note_pass(tool, visit.program, visit.cut_us)
    visit = _joined(state.remainders.pop(number, None), visit)
    yield FoundPass(
        number,
        tool.name,
        time_us,
        round(visit.cut_us / SECOND_US, 3),
        visit.program,
        indicators_of(visit.loads, items.loads),
        visit.feeding.reduced(),
        tool.asset.life_limit if tool.asset else {},
        used or {},
        is_first,
        age_unknown,
    )
    if used is None:
        yield Missed(number, tool.name, time_us, None, before_first_pass=True)
    if missed_s := state.magazine.missed_s.pop(number, None):
        yield Missed(number, tool.name, time_us + 1, round(missed_s, 3))  # After the pass, and with another id.
    state.progress, state.part_has_pass = Progress(), True
    state.longest_pass_us = max(state.longest_pass_us, visit.cut_us)
    state.unknown = {role: word for role, word in state.unknown.items() if role == "tool"}


def _joined(remainder: Visit | None, visit: Visit) -> Visit:
    if remainder:
        visit.cut_us += remainder.cut_us
        visit.feeding.merge(remainder.feeding)
        for load, spread in remainder.loads.items():
            visit.loads.setdefault(load, Spread()).merge(spread)
    return visit
