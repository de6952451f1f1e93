"""The collector's check of itself: whether a machine works while no pass is found."""

from toolwear.collect.controls.items import Items
from toolwear.collect.controls.makers import MEANINGS
from toolwear.collect.cutting.state import MachineState, unknown_words
from toolwear.collect.values import SECOND_US, Unknown
from toolwear.text.names import listing, quoted

MOST_CYCLES = 3
"""A part shows twice, by its end and by its count, after its last pass."""
LONGEST_WITHOUT_TOOL_US = 120 * SECOND_US
LONGEST_FIRST_PASS_US = 1800 * SECOND_US
"""A pass may take so long, or three times as long as the machine's longest so far."""


def counting_problem(machine: MachineState, items: Items) -> str | None:
    """Why the machine's tools may not be counted, and what to do. None if nothing shows that."""
    for state, path in zip([machine, *machine.other_paths], items.paths, strict=False):
        for role, word in (state.unknown | unknown_words(state, path)).items():
            return unknown_values_message(Unknown(role, path.roles[role], word))
        progress, tool = state.progress, path.roles["tool"]
        if progress.without_tool_us > LONGEST_WITHOUT_TOOL_US:
            return f"Programs run, and {tool} shows no tool. Name the item that does as `tool`."
        if progress.cycles >= MOST_CYCLES:
            return "Programs stop or parts are counted, and no pass is found. Check `control`, `execution` and `tool`."
        if progress.running_us > max(LONGEST_FIRST_PASS_US, 3 * state.longest_pass_us):
            return (
                f"It has run for a long time with no change of {tool} and no end of a program. "
                "If the program loops, name the item that counts its parts as `parts`."
            )
    return None


def unknown_values_message(first: Unknown, *others: Unknown) -> str:
    """What to do about values with no known meaning."""
    if first.role == "tool":
        return (
            f"{first.item} is {quoted(first.word)}, which looks like a station and an offset. If it is, set `control` "
            "to fanuc-lathe. If it is a tool's number, set `tool_word` to number."
        )
    shown = listing(f"{each.item} is {quoted(each.word)}" for each in (first, *others))
    keys = listing(f"`{key}`" for key, role in MEANINGS.items() if role in [each.role for each in (first, *others)])
    return (
        f"{shown}, with no known meaning. Name the `control` (fanuc-lathe, fanuc-mill, sinumerik or haas), or list "
        f"each value under one of {keys}. If it is the wrong item, name another as `{first.role}`, or none. These "
        "are keys of machines.yaml, and options such as --control."
    )
