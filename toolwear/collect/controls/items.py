"""Which of a machine's items plays which role, and what their values mean."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from posixpath import commonpath

from toolwear.collect.loads import as_load
from toolwear.errors import InputError
from toolwear.text.names import best_matches, key, listing, quoted, suggestion

NONE = "none"
"""Given for a role, it says that no item is to play it."""

_GUESSES = {
    "tool": (
        r"(p\d*|path\d*)?(active|current|act)?tool(number|num|no|nr)?\d?",
        "TOOL_NUMBER",
        r"(act)?t(number|num|no|nr|code)|toolid|werkzeug(nummer|nr)?",
        "TOOL_ASSET_ID",
    ),
    "execution": ("EXECUTION", r"(p\d*|path\d*)?(execution|exec)(state|status)?\d?|programstatus|channelstate"),
    "mode": ("CONTROLLER_MODE", r"(p\d*|path\d*|controller|channel)?mode\d?", "operationmode"),
    "cutting": (r"(is|in)?cut(ting)?(signal|flag|active|on)|(is)?cutting|incut|ipogc",),
    "program": (r"(p\d*|path\d*|main)?program(name|number)?(running)?\d?", "PROGRAM"),
    "sister": (r"(p\d*)?(tool)?(suffix|sister|duplo)(number|no)?",),
    "asset": ("TOOL_ASSET_ID", r"(p\d*)?toolassetid"),
    "life": (r"(p\d*)?toollife(count|counter|used|left|remaining)?",),
    "timer": (r"auto(matic)?time", r"p?\d*cut(ting)?time"),
}
"""For each role, what to look for in turn: an MTConnect type in capitals, or a pattern for a name's key."""
ROLES = tuple(_GUESSES)
VITAL_ROLES = ("tool", "execution", "cutting")
"""While one of these is unknown, so is whether a tool cuts."""
_NEVER_GUESSED_AMONG = ("tool", "execution", "mode")
"""Where several items fit one of these, a guess would count wrongly. For any other role none is taken."""

_CONTROL_LOAD = re.compile(r"(?!.*(up|down|un)load).*load(percent|pct|%|[a-z]{0,2}\d+|[xyzabcs])?")
_SENSOR = re.compile(r"(?!.*(ffw|cond$|tool|state|status)).*(power|current|torque|force|vib|accel|moment|sound).*")
_ON = frozenset({"ACTIVE", "RUNNING", "EXECUTING", "CUTTING", "TRUE", "ON", "YES"})
_FEED_MOTION = re.compile(r"G0?[123]|G3[3-5]|G33[12]|CIP|CT|[ABC]SPLINE|POLY")
_PROGRAM_ENDS = frozenset({"READY", "PROGRAM_COMPLETED", "RESET"})


@dataclass(frozen=True)
class Item:
    """Something that a source reports."""

    name: str
    other_names: tuple[str, ...] = ()
    kind: str | None = None
    """Its MTConnect type, where that is known."""
    place: str = ""
    """The path of the component that it belongs to."""
    is_number: bool = True

    @property
    def short_name(self) -> str:
        """Without the device or path before it."""
        return re.split(r"[/:]", self.name)[-1]


@dataclass(frozen=True)
class Choice:
    """What the user has named. The rest is guessed."""

    roles: Mapping[str, str] = field(default_factory=dict)
    loads: Mapping[str, str | None] | None = None
    """For each load's item, what its indicators' names begin with, or None for the item's own name."""

    @property
    def names(self) -> list[str]:
        return [name for name in (*self.roles.values(), *(self.loads or ())) if name.lower() != NONE]


@dataclass(frozen=True)
class Items:
    """The items that are followed."""

    roles: Mapping[str, str]
    loads: Mapping[str, str]
    """Each load's item, by what its indicators' names begin with."""

    @property
    def names(self) -> set[str]:
        return {*self.roles.values(), *self.loads.values()}


def loads_named(names: Iterable[str]) -> dict[str, str | None]:
    return dict.fromkeys(name.strip() for name in names if name.strip() and name.lower() != NONE)


def choose_items(offered: Sequence[Item], choice: Choice, *, sampled: bool = False) -> Items:
    """`sampled` says that the items are a signal file's columns, of which any may be a sensor."""
    named = {role: _find(name, offered) for role, name in choice.roles.items() if name.lower() != NONE}
    chosen = dict(named)
    for role in ROLES:
        # A user may call the execution the cutting signal. It is still the execution.
        taken = [item for other, item in chosen.items() if (role, other) != ("execution", "cutting")]
        free = [item for item in offered if item not in taken]
        if role not in choice.roles and (guess := _guess(role, free, chosen.get("tool"))):
            chosen[role] = guess
    if "tool" not in chosen:
        names = listing((item.name for item in offered), 40)
        raise InputError(f"no item looks like a tool number. Name it as the tool. There are {names or 'none'}.")
    if "cutting" in chosen and chosen["cutting"] == chosen.get("execution"):
        del chosen["cutting"]
    if choice.loads is None:
        free = [item for item in offered if item.is_number and item not in chosen.values()]
        loads = dict.fromkeys(_guess_loads(free, sampled))
    else:
        loads = {_find(name, offered): label for name, label in choice.loads.items()}
    short = [item.short_name for item in loads]
    labelled = {
        label or (item.short_name if short.count(item.short_name) == 1 else item.name): item.name
        for item, label in loads.items()
    }
    return Items({role: chosen[role].name for role in ROLES if role in chosen}, labelled)


def called(name: str, offered: Sequence[Item]) -> list[Item]:
    """The items of exactly this name, or else of another spelling of it, or else whose path ends in it."""
    return best_matches(
        offered,
        lambda item: name == item.name or name in item.other_names,
        lambda item: key(name) in map(key, (item.name, *item.other_names)),
        lambda item: key(f"/{item.name}").endswith(key(f"/{name}")) or key(name) == key(item.short_name),
    )


def _find(name: str, offered: Sequence[Item]) -> Item:
    matches, names = called(name, offered), [item.name for item in offered]
    if len(matches) > 1:
        raise InputError(f"{quoted(name)} may be {listing(item.name for item in matches)}. Name one of them.")
    if not matches:
        raise InputError(f"there is no item {quoted(name)}.{suggestion(name, names)} There are {listing(names, 40)}.")
    return matches[0]


def _guess(role: str, offered: Sequence[Item], tool: Item | None) -> Item | None:
    for sign in _GUESSES[role]:
        matches = [item for item in offered if item.kind == sign or re.fullmatch(sign, key(item.short_name))]
        if tool and matches:  # On a machine with two paths, the one that the tool is on.
            shared = [len(commonpath([item.place, tool.place])) for item in matches]
            matches = [item for item, depth in zip(matches, shared, strict=True) if depth == max(shared)]
        if len(matches) == 1:
            return matches[0]
        if matches and role in _NEVER_GUESSED_AMONG:
            names = listing(item.name for item in matches)
            raise InputError(f"the {role} may be {names}. Name one of them as the {role}.")
    return None


def _guess_loads(offered: Sequence[Item], sampled: bool) -> list[Item]:
    loads = [
        item
        for item in offered
        if (item.kind == "LOAD" if item.kind else _CONTROL_LOAD.fullmatch(key(item.short_name)))
        or (sampled and _SENSOR.fullmatch(key(item.short_name)))
    ]
    return loads or [item for item in offered if sampled or _SENSOR.fullmatch(key(item.short_name))]


def as_word(value: object) -> str | None:
    """A value as text, with a whole number in one spelling. None if it is unavailable."""
    if isinstance(value, float):
        return None if as_load(value) is None else f"{value:.15g}"
    word = None if value is None else "".join(filter(str.isprintable, str(value))).strip()[:100]
    return None if word is None or word.upper() == "UNAVAILABLE" else word


@functools.lru_cache(maxsize=4096)
def tool_number(word: str) -> str:
    """`T03`, `3.0` and `3` are one tool. A name stays as it is. Controls show no tool as 0, -1 or 65535."""
    if match := re.fullmatch(r"[Tt]?\s*(-?\d{1,18})(?:[.,]0*)?", word):
        number = int(match[1])
        return "0" if number < 0 or number == 2**16 - 1 else str(number)
    return word


@functools.lru_cache(maxsize=4096)
def is_on(word: str) -> bool:
    """Whether an execution says that the program runs, or a cutting signal that the tool cuts."""
    return word.upper() in _ON or bool(_FEED_MOTION.fullmatch(word.upper())) or bool(as_load(word))


def ends_program(execution: str) -> bool:
    return execution.upper() in _PROGRAM_ENDS


@functools.lru_cache(maxsize=256)
def is_automatic(mode: str | None) -> bool:
    """A mode that is unknown, or a maker's own number, counts: a pass too many does less harm than one too few."""
    return not mode or mode.isdecimal() or mode.upper().startswith(("AUTO", "MEM", "REMOTE", "TAPE", "DNC"))
