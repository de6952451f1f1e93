"""The one function that cuts a machine's values into passes, for a recording and live alike.

A pass is one visit of a tool to the cut while a program runs. It ends when another tool comes, the program ends, or a
part is counted.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from toolwear.collect.controls.items import VITAL_ROLES, Items
from toolwear.collect.controls.words import as_word, station_of, tool_loaded_by, tool_number
from toolwear.collect.cutting import gaps, magazine
from toolwear.collect.cutting.state import MachineState, differ, is_running, tool_in_cut, unknown_words
from toolwear.collect.cutting.timer import Timer
from toolwear.collect.cutting.visits import SHORTEST_VISIT_US, add_cutting, end_visit
from toolwear.collect.loads import Spread, as_load
from toolwear.collect.values import (
    ASSET,
    ENDED,
    LOST,
    SECOND_US,
    STAMPED_APART_US,
    Asset,
    AssetUpdate,
    Finding,
    Unknown,
    Value,
)

LONGEST_PAUSE_US = 60 * SECOND_US
"""Where nothing shows a program's end, a tool that stops cutting for longer has finished its pass."""
LONGEST_SILENCE_US = 900 * SECOND_US
"""If no load changes for longer during a cut, values were lost or the clock has jumped."""
LONGEST_STEP_US = 86_400 * SECOND_US
"""The same where no load is followed, and a long cut is rightly silent."""


def cut(state: MachineState, values: Iterable[Value], items: Items) -> list[Finding]:
    """The passes, tool changes and gaps that these values complete, in order. Only `state` is changed."""
    if not items.other_paths:
        return _cut_path(state, values, items)
    values, findings = list(values), []
    state.other_paths += [MachineState() for _ in items.other_paths[len(state.other_paths) :]]
    for tools in state.magazine.tools.values():  # They may be from a time when only the first path was followed.
        state.path_of_tool = dict.fromkeys((tool.name for tool in tools), 1) | state.path_of_tool
    for number, (path, its_items) in enumerate(zip([state, *state.other_paths], items.paths, strict=False), 1):
        for finding in _cut_path(path, values, its_items):
            # Two turrets may each have a tool 1.
            if isinstance(finding, Unknown) or state.path_of_tool.setdefault(finding.name, number) == number:
                findings.append(finding)
            else:
                findings.append(replace(finding, name=f"{finding.name}-path{number}"))
    return findings


def _cut_path(state: MachineState, values: Iterable[Value], items: Items) -> list[Finding]:
    roles_of = {name: [role for role in items.roles if items.roles[role] == name] for name in items.names}
    loads_of = {name: [load for load in items.loads if items.loads[load] == name] for name in items.names}
    _forget_former_settings(state, items)
    findings: list[Finding] = []
    for time_us, item, value in values:
        if time_us is not None:
            if time_us != state.now_us and not _is_late(state, item, time_us):
                findings += _take_time(state, time_us, items)
            if not state.set_back:
                state.stamped_us[item] = time_us
        for load in loads_of.get(item, ()):
            state.loads[load] = value if isinstance(value, Spread) else as_load(value)
        for role in roles_of.get(item, ()):
            findings += _take(state, role, as_word(value), items)
        if item == ASSET:
            findings += _take_asset(state, value, items)
        elif item in (LOST, ENDED):
            findings += _forget_values(state, items, lost=item == LOST)
    return [*findings, *gaps.end_outage(state, items)]


def _forget_former_settings(state: MachineState, items: Items) -> None:
    """Drops what no longer applies, since the items and their meanings may have changed after the state was stored."""
    state.held = {role: word for role, word in state.held.items() if role in items.roles}
    state.loads = {load: value for load, value in state.loads.items() if load in items.loads}
    for role, word in list(state.unknown.items()):
        is_known = _is_tool_word_known(items) if role == "tool" else items.control.meaning(role, word)
        if is_known or role not in items.roles:
            del state.unknown[role]
    if state.timer.item != items.roles.get("timer"):
        state.timer = Timer(items.roles.get("timer"))


def _is_late(state: MachineState, item: str, time_us: int) -> bool:
    """Whether other items' values overtook this one. When the clock is set back, an item's own times go back too."""
    if state.now_us is None or time_us >= state.now_us:
        return False
    return state.now_us - time_us < STAMPED_APART_US or time_us >= state.stamped_us.get(item, time_us)


def _take_time(state: MachineState, time_us: int, items: Items) -> Iterator[Finding]:
    """Takes a new time stamp. One that goes back counts only once the next confirms it, since it may be false."""
    if state.outage:
        yield from gaps.end_outage(state, items)
    goes_back = state.now_us is not None and time_us < state.now_us
    if state.set_back:
        back_us, cut_before = state.set_back
        if time_us == back_us:
            return
        state.set_back = None
        if goes_back:
            yield from _advance(state, back_us, items)
        elif state.now_us and (cuts_now := tool_in_cut(state, items)) != cut_before:
            # Nothing shows when one stopped, or the other began.
            unknown_us, state.now_us = time_us - state.now_us, time_us
            yield from gaps.gaps_on(state, unknown_us, {cut_before, cuts_now})
    elif goes_back and not state.outage:
        state.set_back = time_us, tool_in_cut(state, items)
        return
    yield from _advance(state, time_us, items)


def _advance(state: MachineState, time_us: int, items: Items) -> Iterator[Finding]:
    """Moves the clock on, and gives the time since the last value to the tool that was cutting."""
    tool, runs = state.held.get("tool"), is_running(state, items)
    if state.timer.item:
        state.timer.hear(time_us, tool)
    if state.now_us is None:
        state.now_us = time_us
        if state.visit:  # It was left open by another recording, whose clock can't tell how long it has paused.
            state.visit.ended_us = time_us
        return
    step_us, state.before_us = time_us - state.now_us, state.now_us
    if step_us < 0:
        state.clock_jumps += 1
        state.stamped_us = {item: min(stamped_us, time_us) for item, stamped_us in state.stamped_us.items()}
    elif runs is None:
        yield from _note_unknown(state, items)
    elif runs and tool and tool != "0":
        if step_us > (LONGEST_SILENCE_US if items.loads else LONGEST_STEP_US):
            state.clock_jumps += 1
            gaps.begin_outage(state, items).unheard = True
        elif step_us:
            state.progress.running_us += step_us
            yield from add_cutting(state, tool, time_us, step_us, items)
    else:
        if runs and items.shows_running:
            state.progress.without_tool_us += step_us
        paused_us = time_us - state.visit.ended_us if state.visit else 0
        gone = tool == "" and paused_us > SHORTEST_VISIT_US  # An empty number may flicker within a visit.
        if gone or ("execution" not in items.roles and tool and paused_us > LONGEST_PAUSE_US):
            yield from end_visit(state, items, "tool")
    state.now_us = time_us


def _note_unknown(state: MachineState, items: Items) -> Iterator[Finding]:
    """Time under a value with no known meaning is neither running nor rest. It becomes a gap."""
    outage = gaps.begin_outage(state, items)
    outage.unheard = outage.lost = True
    for role, word in unknown_words(state, items).items():
        if state.unknown.get(role) != word:
            state.unknown[role] = word
            yield Unknown(role, items.roles[role], word)


def _take(state: MachineState, role: str, word: str | None, items: Items) -> Iterator[Finding]:
    if role == "tool":
        yield from _take_tool_word(state, word and tool_number(word), items)
    elif role == "block":
        is_new, state.held[role] = word != state.held.get(role), word
        if word and is_new and (named := tool_loaded_by(word)) is not None:
            loaded, state.next_tool, state.shows_tool_changes = named or state.next_tool, None, True
            yield from _hold(state, "tool", loaded or state.last_known.get("tool"), items)
    else:
        if role in ("execution", "mode"):
            state.timer.hear_run_state()
        yield from _hold(state, role, word or (None if role == "execution" else word), items)


def _take_tool_word(state: MachineState, word: str | None, items: Items) -> Iterator[Finding]:
    before = state.last_known.get("tool")
    if word and items.control.tool_word == "station":
        word = station_of(word)
    elif word and (items.control.tool_word == "next" or (state.shows_tool_changes and "block" in items.roles)):
        # A tool that waited when the next is called has been loaded, though its M6 was not seen.
        loaded = state.next_tool if differ(state.next_tool, word) else before
        state.next_tool, word = None if word == loaded else word, loaded or ""
    elif "tool" not in state.unknown and not _is_tool_word_known(items) and _look_like_t_words(state, before, word):
        yield Unknown("tool", items.roles["tool"], state.unknown.setdefault("tool", str(word)))
    yield from _hold(state, "tool", word, items)


def _is_tool_word_known(items: Items) -> bool:
    return items.tool_word_is_stated or items.control.tool_word == "station"


def _look_like_t_words(state: MachineState, before: str | None, word: str | None) -> bool:
    """Whether the tool numbers look like stations with offsets: 101 and 202; 101, then 100; or 303, then 313."""
    numbers = {each for each in (before, word, *state.magazine.tools) if each and each.isdecimal() and each != "0"}
    paired = {number for number in numbers if number[:-2].zfill(2) == number[-2:]}
    if before and word and before != word and before[:-2] == word[:-2] != "":
        return bool(paired) and (word.endswith("00") or len(paired) > 1 or word[-1] == before[-1] == word[-3])
    return len(paired) > 1 and paired == numbers


def _hold(state: MachineState, role: str, word: str | None, items: Items) -> Iterator[Finding]:
    before = state.held.get(role)
    if word == before:
        return
    if word is None and role in VITAL_ROLES:
        gaps.begin_outage(state, items).unheard |= role != "tool" or "execution" not in items.roles
    elif role == "tool" and state.visit and differ(state.visit.tool, word):
        yield from end_visit(state, items, "tool")
    elif role == "execution" and word:
        yield from _take_execution(state, word, items)
    elif role == "timer" and (value := as_load(word)) is not None:
        yield from gaps.take_timer(state, value, items)
    elif role == "parts" and word != state.last_known.get(role) and (value := as_load(word)) is not None:
        yield from gaps.take_part_count(state, value, items)
    state.held[role] = word
    if word is not None:
        state.last_known[role] = word


def _take_execution(state: MachineState, word: str, items: Items) -> Iterator[Finding]:
    """The last tool's pass is due at the program's end and not when the next begins: tools are changed in between."""
    meaning = items.control.meaning("execution", word)
    state.shows_end |= meaning == "ended"
    if meaning in ("ended", "stopped") and is_running(state, items):
        state.progress.cycles += 1
    if meaning == "ended" or (meaning == "stopped" and not state.shows_end):
        yield from end_visit(state, items, "end")


def _take_asset(state: MachineState, news: Asset | AssetUpdate, items: Items) -> Iterator[Finding]:
    visit, before = state.visit, state.magazine.assets.get(news.id)
    if not (asset := news if isinstance(news, Asset) else before and news.applied_to(before)):
        return
    stands_in_spindle = visit and visit.tool == asset.tool and not is_running(state, items)
    if stands_in_spindle and before and _has_more_life(asset, before):
        yield from end_visit(state, items, "end")  # The cutting so far belongs to the old edge.
    yield from magazine.take_asset(state.magazine, asset, state.now_us or 0, named_in_cut="asset" in items.roles)


def _has_more_life(asset: Asset, before: Asset) -> bool:
    if asset.life is None or before.life is None:
        return False
    return asset.life < before.life if asset.counts_up else asset.life > before.life


def _forget_values(state: MachineState, items: Items, *, lost: bool) -> Iterator[Finding]:
    """Forgets every value, because the source has lost some, or because a recording has ended."""
    yield from gaps.end_outage(state, items)
    if lost and state.last_known:
        outage = gaps.begin_outage(state, items)
        outage.unheard = outage.lost = True
    elif not lost:
        in_cut = is_running(state, items) and items.shows_running
        yield from end_visit(state, items, "end" if in_cut else "tool")
        state.now_us, state.stamped_us = None, {}
    state.held, state.loads, state.set_back = {}, {}, None
