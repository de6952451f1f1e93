"""The one function that cuts a machine's values into passes, for a recording and live alike.

A pass is one visit of a tool to the cut while a program runs. It ends when another tool comes, or the program ends.
"""

from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from toolwear.collect.controls.items import VITAL_ROLES, Items, as_word, ends_program, is_automatic, is_on, tool_number
from toolwear.collect.cutting.magazine import (
    Magazine,
    came_used,
    identify,
    is_age_unknown,
    note_pass,
    take_asset,
    take_life,
    touched,
)
from toolwear.collect.cutting.timer import Timer
from toolwear.collect.loads import STATISTICS, Spread, as_load, indicators_of
from toolwear.collect.values import (
    ASSET,
    ENDED,
    LOST,
    SECOND_US,
    STAMPED_APART_US,
    Asset,
    Finding,
    FoundPass,
    Missed,
    Value,
)

SHORTEST_VISIT_US = 2 * SECOND_US
"""A turret that indexes past a tool shows it for less. Controls are read about once a second."""
SHORTEST_CUT_US = SECOND_US // 10
"""With a cutting signal any cut counts, but for a flicker as the tool number changes."""
LONGEST_PAUSE_US = 60 * SECOND_US
"""Where nothing shows a program's end, a tool that stops cutting for longer has finished its pass."""
LONGEST_SILENCE_US = 900 * SECOND_US
"""Loads that change not once in a longer cut were not heard, or the clock has jumped."""
LONGEST_STEP_US = 86_400 * SECOND_US
"""The same where no load is followed, and a long cut is rightly silent."""
LONGEST_TOOL_SWAP_US = 30 * SECOND_US
"""Some controls call the tool number unavailable while they swap tools."""
SAME_PROGRAM_US = 900 * SECOND_US
"""In a longer gap, another program may have been loaded, run and put away."""
LONGEST_GAP_US = 90 * 86_400 * SECOND_US
"""A longer one is the work of a wrong clock, and its length is unknown."""


class Visit(Struct):
    """A tool's stay in the cut, so far."""

    tool: str
    sister: str = ""
    asset: str = ""
    program: str | None = None
    cut_us: int = 0
    ended_us: int = 0
    loads: dict[str, Spread] = {}
    life: Spread = field(default_factory=Spread)
    """Of the control's life counter. Its median is this tool's, even where it changes a moment after the number."""
    stayed_in: bool = False
    """The tool has not left since its last pass ended."""
    last_pass_us: int = 0
    """The length of that pass, if it was of the same program."""


class Outage(Struct):
    """How things stood when the machine was last heard."""

    since_us: int
    tool: str | None
    program: str | None
    timer: str | None
    was_running: bool
    unheard: bool = False
    """More than the tool number was unknown."""
    lost: bool = False
    """The source itself lost values."""


class MachineState(Struct):
    """All that the next values need of the earlier ones. It can be stored, and gone on from."""

    now_us: int | None = None
    stamped_us: dict[str, int] = {}
    """Each item's last time."""
    held: dict[str, str | None] = {}
    """Each role's value. None is unavailable."""
    last_known: dict[str, str] = {}
    loads: dict[str, float | Spread | None] = {}
    visit: Visit | None = None
    remainders: dict[str, Visit] = {}
    """What a tool cut after its pass had ended, and before it left. That joins its next pass."""
    outage: Outage | None = None
    magazine: Magazine = field(default_factory=Magazine)
    clock_jumps: int = 0
    timer: Timer = field(default_factory=Timer)


def cut(state: MachineState, values: Iterable[Value], items: Items) -> list[Finding]:
    """The passes, tool changes and gaps that these values complete, in order. Only `state` is changed."""
    roles_of = {name: [role for role in items.roles if items.roles[role] == name] for name in items.names}
    loads_of = {name: [load for load in items.loads if items.loads[load] == name] for name in items.names}
    # The items may have been chosen otherwise since the state was stored.
    state.held = {role: word for role, word in state.held.items() if role in items.roles}
    state.loads = {load: value for load, value in state.loads.items() if load in items.loads}
    if state.timer.item != items.roles.get("timer"):
        state.timer = Timer(items.roles.get("timer"))
    findings: list[Finding] = []
    for time_us, item, value in values:
        if time_us is not None:
            if time_us != state.now_us and not _is_late(state, item, time_us):
                if state.outage:
                    findings += _end_outage(state, items)
                findings += _advance(state, time_us, items)
            state.stamped_us[item] = time_us
        for load in loads_of.get(item, ()):
            state.loads[load] = value if isinstance(value, Spread) else as_load(value)
        for role in roles_of.get(item, ()):
            findings += _take(state, role, as_word(value), items)
        if item == ASSET:
            findings += _take_asset(state, value, items)
        elif item in (LOST, ENDED):
            findings += _break_off(state, items, lost=item == LOST)
    return [*findings, *_end_outage(state, items)]


def is_running(state: MachineState, items: Items) -> bool:
    """Whether a program runs, and the cutting signal, if there is one, is on."""
    for role in ("execution", "cutting"):
        if role in items.roles and not is_on(state.held.get(role) or ""):
            return False
    return is_automatic(state.held.get("mode"))


def is_available(state: MachineState, items: Items) -> bool:
    return all(state.held.get(role) is not None for role in VITAL_ROLES if role in items.roles)


def _is_late(state: MachineState, item: str, time_us: int) -> bool:
    """Whether other items' values overtook this one. When the clock is set back, an item's own times go back too."""
    if state.now_us is None or time_us >= state.now_us:
        return False
    return state.now_us - time_us < STAMPED_APART_US or time_us >= state.stamped_us.get(item, time_us)


def _advance(state: MachineState, time_us: int, items: Items) -> Iterator[Finding]:
    """Moves the clock on, and gives the time since the last value to the tool that was cutting."""
    if state.timer.item:
        state.timer.hear(time_us)
    if state.now_us is None:
        state.now_us = time_us
        if state.visit:  # It was left open by another recording, whose clock can't tell how long it has paused.
            state.visit.ended_us = time_us
        return
    step_us, tool = time_us - state.now_us, state.held.get("tool")
    if step_us < 0:
        state.clock_jumps += 1
        state.stamped_us = {item: min(stamped_us, time_us) for item, stamped_us in state.stamped_us.items()}
    elif tool and tool != "0" and is_running(state, items):
        if step_us > (LONGEST_SILENCE_US if items.loads else LONGEST_STEP_US):
            state.clock_jumps += 1
            _begin_outage(state, items).unheard = True
        else:
            yield from _add_cutting(state, tool, time_us, step_us, items)
    elif state.visit:
        paused_us = time_us - state.visit.ended_us
        gone = tool == "" and paused_us > SHORTEST_VISIT_US  # An empty number may flicker within a visit.
        if gone or ("execution" not in items.roles and tool and paused_us > LONGEST_PAUSE_US):
            yield from _leave(state, items)
    state.now_us = time_us


def _add_cutting(state: MachineState, tool: str, time_us: int, step_us: int, items: Items) -> Iterator[Finding]:
    sister, asset = state.held.get("sister") or "", state.held.get("asset") or ""
    if state.visit and (sister or asset) and (_differ(state.visit.sister, sister) or _differ(state.visit.asset, asset)):
        yield from _leave(state, items)
    visit = state.visit = state.visit or Visit(tool)
    program = state.held.get("program") or visit.program
    visit.sister, visit.asset, visit.program = sister or visit.sister, asset or visit.asset, program
    visit.cut_us += step_us
    visit.ended_us = time_us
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


def _differ(one: str | None, other: str | None) -> bool:
    return bool(one and other and one != other)


def _take(state: MachineState, role: str, word: str | None, items: Items) -> Iterator[Finding]:
    word = tool_number(word) if word and role == "tool" else word
    before = state.held.get(role)
    if role in ("execution", "mode"):
        state.timer.hear_run_state()
    if word == before:
        return
    if word is None and role in VITAL_ROLES:
        outage = _begin_outage(state, items)
        outage.unheard |= role != "tool" or "execution" not in items.roles
        yield from _interrupt(state, items, goes_on=outage.was_running)
    elif role == "tool" and state.visit and _differ(state.visit.tool, word):
        yield from _leave(state, items)
    elif role == "execution" and word and ends_program(word) and is_running(state, items):
        # The last tool's pass is due now, and not when the next part begins, since tools are changed in between.
        yield from _interrupt(state, items, goes_on=True)
    elif role == "program" and state.visit and _differ(state.last_known.get(role), word):
        state.visit.last_pass_us = 0
    elif role == "timer" and (value := as_load(word)) is not None:
        yield from _take_timer(state, value)
    state.held[role] = word
    if word is not None:
        state.last_known[role] = word


def _take_timer(state: MachineState, value: float) -> list[Finding]:
    """A hole is a gap on every tool, since a change of program may have been lost in it too."""
    execution = state.held.get("execution")
    seems_stopped = execution is not None and not is_on(execution)
    hole_us = state.timer.hole_before(value, seems_stopped=seems_stopped)
    if hole_us is None or state.outage:  # An outage reports its own gap.
        return []
    return touched(state.magazine, None, state.now_us or 0, _gap_s(hole_us))


def _take_asset(state: MachineState, asset: Asset, items: Items) -> Iterator[Finding]:
    visit, before = state.visit, state.magazine.assets.get(asset.id)
    stands_in_spindle = visit and visit.tool == asset.tool and not is_running(state, items)
    if stands_in_spindle and before and _has_more_life(asset, before):
        yield from _interrupt(state, items, goes_on=True)  # What it has cut so far, the old edge has.
    yield from take_asset(state.magazine, asset, state.now_us or 0, named_in_cut="asset" in items.roles)


def _has_more_life(asset: Asset, before: Asset) -> bool:
    if asset.life is None or before.life is None:
        return False
    return asset.life < before.life if asset.counts_up else asset.life > before.life


def _leave(state: MachineState, items: Items) -> Iterator[Finding]:
    visit, state.visit = state.visit, None
    if visit and visit.stayed_in:
        if visit.cut_us:
            state.remainders[visit.tool] = _joined(state.remainders.get(visit.tool), visit)
    elif visit and _is_long_enough(visit, items):
        yield from _finish(state, visit, items)


def _interrupt(state: MachineState, items: Items, *, goes_on: bool) -> Iterator[Finding]:
    """Ends the pass with the tool still in. With `goes_on`, what it cuts before it leaves makes no second pass.

    If it never leaves, a program has only this tool. Then about as much as the pass before is the next part, and far
    less is the rest of that pass, after a reset.
    """
    visit = state.visit
    if not visit or not goes_on:
        yield from _leave(state, items)
    elif _is_long_enough(visit, items) and 2 * visit.cut_us >= visit.last_pass_us:
        state.visit = Visit(visit.tool, visit.sister, visit.asset, stayed_in=True, last_pass_us=visit.cut_us)
        state.visit.ended_us = visit.ended_us
        yield from _finish(state, visit, items)


def _is_long_enough(visit: Visit, items: Items) -> bool:
    return visit.cut_us > (SHORTEST_CUT_US if "cutting" in items.roles else SHORTEST_VISIT_US)


def _finish(state: MachineState, visit: Visit, items: Items) -> Iterator[Finding]:
    life = visit.life.statistics()[STATISTICS.index("median")] if visit.life.duration_us else None
    tool, findings = identify(state.magazine, visit.tool, visit.sister, visit.asset, visit.ended_us)
    was_used, age_unknown = came_used(tool, life), is_age_unknown(tool, life)
    yield from findings
    yield from take_life(visit.tool, tool, life, visit.ended_us)
    note_pass(tool, visit.program)
    visit = _joined(state.remainders.pop(visit.tool, None), visit)
    cut_s = round(visit.cut_us / SECOND_US, 3)
    indicators = indicators_of(visit.loads, items.loads)
    yield FoundPass(visit.tool, tool.name, visit.ended_us, cut_s, visit.program, indicators, age_unknown)
    if was_used:
        yield Missed(visit.tool, tool.name, visit.ended_us, None, before_first_pass=True)


def _joined(remainder: Visit | None, visit: Visit) -> Visit:
    if remainder:
        visit.cut_us += remainder.cut_us
        for load, spread in remainder.loads.items():
            visit.loads.setdefault(load, Spread()).merge(spread)
    return visit


def _break_off(state: MachineState, items: Items, *, lost: bool) -> Iterator[Finding]:
    """Forgets every value, because the source has lost some, or because a recording has ended."""
    yield from _end_outage(state, items)
    in_cut = is_running(state, items) and bool({"execution", "cutting"} & items.roles.keys())
    if lost and state.last_known:
        outage = _begin_outage(state, items)
        outage.unheard = outage.lost = True
        in_cut = outage.was_running
    yield from _interrupt(state, items, goes_on=in_cut)
    state.held, state.loads = {}, {}
    if not lost:
        state.now_us, state.stamped_us = None, {}


def _begin_outage(state: MachineState, items: Items) -> Outage:
    known = state.last_known
    state.outage = state.outage or Outage(
        state.now_us or 0, known.get("tool"), known.get("program"), known.get("timer"), is_running(state, items)
    )
    return state.outage


def _end_outage(state: MachineState, items: Items) -> list[Finding]:
    """Once the machine is heard again, a gap on each tool that may have cut meanwhile."""
    outage = state.outage
    if not outage or state.now_us is None or not is_available(state, items):
        return []
    state.outage = None
    missed_us = state.now_us - outage.since_us
    if not _may_have_cut(outage, missed_us, state, items):
        return []
    one_program = 0 <= missed_us <= SAME_PROGRAM_US and not _differ(outage.program, state.held.get("program"))
    state.timer.forget_silence()
    return touched(state.magazine, outage.program if one_program else None, state.now_us, _gap_s(missed_us))


def _gap_s(missed_us: int) -> float | None:
    return round(missed_us / SECOND_US, 3) if 0 < missed_us <= LONGEST_GAP_US else None


def _may_have_cut(outage: Outage, missed_us: int, state: MachineState, items: Items) -> bool:
    """A machine that is switched off for the night, and comes back as it was left, has cut nothing."""
    if not outage.unheard and missed_us <= LONGEST_TOOL_SWAP_US:
        return False
    if outage.was_running or is_running(state, items):
        return True
    if outage.timer and state.held.get("timer"):
        return outage.timer != state.held["timer"]
    return outage.lost or outage.tool != state.held.get("tool")
