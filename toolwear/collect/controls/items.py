"""Which of a machine's items plays which role, on each of its paths."""

import functools
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from toolwear.collect.controls.makers import CONTROLS, MEANINGS, STANDARD, Control, recognise, with_meanings
from toolwear.errors import InputError
from toolwear.text.names import best_matches, key, listing, quoted, suggestion

NONE = "none"
"""Given for a role, it says that no item is to play it."""

_USUAL_NAMES = {
    "tool": (
        "(active|current|act)?tool(number|num|no|nr)?(inuse)?",
        "TOOL_NUMBER",
        "(act)?t(number|num|no|nr|code|word)|toolid|werkzeug(nummer|nr)?",
        "TOOL_ID",
        "TOOL_ASSET_ID",
    ),
    "execution": (
        "EXECUTION",
        "(execution|exec)(state|status)?|programstatus|channelstate",
        "^(run|machine|cycle|cnc)?(status|state)",
    ),
    "mode": ("CONTROLLER_MODE", "(controller|channel)?mode", "operationmode"),
    "cutting": ("(is|in)?cut(ting)?(signal|flag|active|on)|(is)?cutting|incut|ipogc",),
    "program": ("(main)?program(name|number)?(running)?", "PROGRAM"),
    "parts": ("PART_COUNT", "PART_COUNT/ALL", "(parts?|pieces?)(count|counter)(act)?|parts|pieces"),
    "block": ("BLOCK", "block"),
    "sister": ("(tool)?(suffix|sister|duplo)(number|no)?",),
    "asset": ("TOOL_ASSET_ID", "toolassetid"),
    "life": ("toollife(count|counter|used|left|remaining)?",),
    "timer": ("auto(matic)?time", "cut(ting)?time"),
    "cut_timer": ("cut(ting)?time",),
    "feed": ("fact|(path|actual)?feed(rate)?", "PATH_FEEDRATE"),
    "speed": (r"(s|spi|spindle)\d?(rpm|speed)|rpm|actspeed", "ROTARY_VELOCITY", "SPINDLE_SPEED"),
}
"""For each role, what to look for in turn: an MTConnect type in capitals, or a pattern for the end of `Item.plain`."""
ROLES = tuple(_USUAL_NAMES)
VITAL_ROLES = ("tool", "execution", "cutting")
"""While one of these is unknown, so is whether a tool cuts."""
FEED_ROLES = ("cut_timer", "feed", "speed")
"""These tell a feed from a rapid. Their items may play another role too."""
_MUST_BE_UNAMBIGUOUS = ("tool", "execution", "mode")
"""Where several items fit one of these, a guess would count wrongly. For any other role none is taken."""
_SHARED_ROLES = ("mode", "program", "timer", "speed")
"""One item may play these on several paths."""

_TOOL_TABLE = re.compile("catalog|magazine|tooltable|tooldata")
"""What lies there describes tools that are not in the cut."""
_PATH_MARK = re.compile(r"(?:p|path|cn|nc|ch|chan|channel|turret)(\d)(.+)|(.+?)(?:path|ch|channel|u)?(\d)")
_CONTROL_LOAD = re.compile(r"(?!.*(up|down|un)load).*load(percent|pct|%|[a-z]{0,2}\d+|[xyzabcs])?")
_SENSOR = re.compile(r"(?!.*(ffw|cond$|tool|state|status)).*(power|current|torque|force|vib|accel|moment|sound).*")


class ItemError(InputError):
    """The source answers, but the items to follow can't be chosen."""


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

    @functools.cached_property
    def path_number(self) -> int | None:
        """Of the machine's path: 2 for `p2_tool_id` and `execution2`."""
        mark = _PATH_MARK.fullmatch(key(self.short_name))
        return int(mark[1] or mark[4]) if mark else None

    @functools.cached_property
    def plain(self) -> str:
        """Its name's key, without that number."""
        mark, above = _PATH_MARK.fullmatch(key(self.short_name)), self.name.rpartition("/")[0]
        return f"{key(above)}/{(mark[2] or mark[3]) if mark else key(self.short_name)}".lstrip("/")


@dataclass(frozen=True)
class Choice:
    """What the user has stated. The rest is recognised."""

    roles: Mapping[str, str] = field(default_factory=dict)
    loads: Mapping[str, str | None] | None = None
    """For each load's item, what its indicators' names begin with, or None for the item's own name."""
    paths: Sequence["Choice"] = ()
    """The roles and loads of each path, where they differ."""
    control: str | None = None
    meanings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    tool_word: str | None = None

    @classmethod
    def of(cls, keys: Mapping[str, Any]) -> "Choice":
        """From the keys of a machine's entry."""
        roles, meanings = ({key: keys[key] for key in known if key in keys} for known in (ROLES, MEANINGS))
        paths = [cls.of(path) for path in keys.get("paths", ())]
        return cls(roles, keys.get("loads"), paths, keys.get("control"), meanings, keys.get("tool_word"))

    @property
    def names(self) -> list[str]:
        own = [name for name in (*self.roles.values(), *(self.loads or ())) if name.lower() != NONE]
        return own + [name for path in self.paths for name in path.names]


@dataclass(frozen=True)
class Items:
    """The items that are followed on a machine's first path, and what their values mean."""

    roles: Mapping[str, str]
    loads: Mapping[str, str]
    """Each load's item, by what its indicators' names begin with."""
    control: Control = STANDARD
    tool_word_is_stated: bool = False
    other_paths: Sequence["Items"] = ()

    @property
    def paths(self) -> list["Items"]:
        return [self, *self.other_paths]

    @property
    def names(self) -> set[str]:
        """Of all paths."""
        return {name for path in self.paths for name in (*path.roles.values(), *path.loads.values())}

    @property
    def shows_running(self) -> bool:
        """Whether an item says when this path runs."""
        return "execution" in self.roles or "cutting" in self.roles

    def with_roles(self, *roles: str) -> set[str]:
        """The items of all paths that have one of these roles."""
        return {name for path in self.paths for role, name in path.roles.items() if role in roles}


def loads_named(names: Iterable[str]) -> dict[str, str | None]:
    return dict.fromkeys(name.strip() for name in names if name.strip() and name.lower() != NONE)


def choose_items(offered: Sequence[Item], choice: Choice, *, sampled: bool = False, maker: str = "") -> Items:
    """`sampled` says that any item may be a sensor, as in a signal file. `maker` is what a device says of itself."""
    description = " ".join([maker, *(item.name for item in offered)])
    control = CONTROLS[choice.control] if choice.control else recognise(description)
    control = replace(with_meanings(control, choice.meanings), tool_word=choice.tool_word or control.tool_word)
    stated = [{**choice.roles, **path.roles} for path in choice.paths] or [dict(choice.roles)]
    if not choice.paths and "tool" not in choice.roles:
        stated = [{**choice.roles, "tool": tool.name} for tool in _tools(offered, control)]
    paths: list[dict[str, Item]] = []
    for roles in stated:
        taken = [item for path in paths for role, item in path.items() if not role.startswith(_SHARED_ROLES)]
        paths.append(_choose_roles(offered, roles, control, taken))
    if not choice.paths and not _are_paths(paths):
        names = listing(path["tool"].name for path in paths)
        raise ItemError(f"the tool may be {names}. Name one of them as the tool, or list the machine's `paths`.")
    used = [item for path in paths for role, item in path.items() if not role.startswith(FEED_ROLES)]
    free = [item for item in offered if item.is_number and item not in used]
    shared = dict.fromkeys(_guess_loads(free, sampled)) if choice.loads is None else _named(choice.loads, offered)
    found = []
    for at, path in enumerate(paths):
        own = choice.paths[at].loads if choice.paths else None
        loads = _loads_of_path(shared, at + 1, len(paths)) if own is None else _named(own, offered)
        roles = {role: item.name for role, item in path.items()}
        found.append(Items(roles, _labelled(loads), control, bool(choice.control or choice.tool_word)))
    return replace(found[0], other_paths=tuple(found[1:]))


def has_tool(offered: Sequence[Item], choice: Choice) -> bool:
    if name := (choice.paths[0] if choice.paths else choice).roles.get("tool"):
        return bool(items_named(name, offered))
    return any(any(_candidates("tool", offered, control)) for control in CONTROLS.values())


def items_named(name: str, offered: Sequence[Item]) -> list[Item]:
    """The items of exactly this name, or else of another spelling of it, or else whose path ends in it."""
    return best_matches(
        offered,
        lambda item: name == item.name or name in item.other_names,
        lambda item: key(name) in map(key, (item.name, *item.other_names)),
        lambda item: key(f"/{item.name}").endswith(key(f"/{name}")) or key(name) == key(item.short_name),
    )


def _find(name: str, offered: Sequence[Item]) -> Item:
    matches, names = items_named(name, offered), [item.name for item in offered]
    if len(matches) > 1:
        raise ItemError(f"{quoted(name)} may be {listing(item.name for item in matches)}. Name one of them.")
    if not matches:
        raise ItemError(f"there is no item {quoted(name)}.{suggestion(name, names)} There are {listing(names, 40)}.")
    return matches[0]


def _candidates(role: str, offered: Sequence[Item], control: Control) -> Iterable[list[Item]]:
    """The items that fit each of the role's patterns in turn."""
    for sign in (*control.items.get(role, ()), *_USUAL_NAMES[role]):
        ending = re.compile(f"(^|/)(p|path)?({sign})$")
        fits = (item for item in offered if item.kind == sign or ending.search(item.plain))
        yield [item for item in fits if not _TOOL_TABLE.search(item.plain)]


def _tools(offered: Sequence[Item], control: Control) -> list[Item]:
    """One for each path, in their order."""
    tools = next(filter(None, _candidates("tool", offered, control)), [])
    return sorted(tools, key=lambda tool: (tool.path_number or 1, tool.place)) or [Item(NONE)]


def _are_paths(paths: Sequence[Mapping[str, Item]]) -> bool:
    """Whether each tool number comes with an execution or a place of its own."""
    own = {path.get("execution") or path["tool"].place for path in paths}
    return len(paths) == 1 or (len(own) == len(paths) and "" not in own)


def _choose_roles(
    offered: Sequence[Item], stated: Mapping[str, str], control: Control, taken: Sequence[Item]
) -> dict[str, Item]:
    """For one path. `taken` are the items of other paths."""
    chosen = {role: _find(name, offered) for role, name in stated.items() if name.lower() != NONE}
    if "tool" not in chosen:
        names = listing((item.name for item in offered), 40) or "none"
        raise ItemError(f"no item looks like a tool number. Name it as the tool. There are {names}.{control.hint}")
    for role in ROLES:
        if role in stated or (role == "block" and not control.may_preselect and control.tool_word != "next"):
            continue
        # A user may call the execution the cutting signal. It is still the execution.
        own = [item for other, item in chosen.items() if (role, other) != ("execution", "cutting")]
        busy = {*taken, *([] if role in FEED_ROLES else own)}
        guessed = _guess(role, [item for item in offered if item not in busy], chosen["tool"], control)
        chosen |= {f"{role}{number if number > 1 else ''}": item for number, item in enumerate(guessed, 1)}
    if "cutting" in chosen and chosen["cutting"] == chosen.get("execution"):
        del chosen["cutting"]
    return dict(sorted(chosen.items(), key=lambda pair: ROLES.index(pair[0].rstrip("0123456789"))))


def _guess(role: str, offered: Sequence[Item], tool: Item, control: Control) -> list[Item]:
    """At most one item on the tool's path. Only speeds are several: one for each spindle."""
    for matches in filter(None, _candidates(role, offered, control)):
        if role == "speed":
            return matches
        depths = [_shared_depth(item.place, tool.place) for item in matches]
        matches = best_matches(
            [item for item, depth in zip(matches, depths, strict=True) if depth == max(depths)],
            lambda item: (item.path_number or 1) == (tool.path_number or 1),
            lambda item: item.path_number is None,
        )
        if len(matches) == 1:
            return matches
        if matches and role in _MUST_BE_UNAMBIGUOUS:
            names = listing(item.name for item in matches)
            raise ItemError(f"the {role} may be {names}. Name one of them as the {role}.")
    return []


def _shared_depth(place: str, other: str) -> int:
    return len(list(itertools.takewhile(bool, map(str.__eq__, place.split("/"), other.split("/")))))


def _guess_loads(offered: Sequence[Item], sampled: bool) -> list[Item]:
    loads = [
        item
        for item in offered
        if (item.kind == "LOAD" if item.kind else _CONTROL_LOAD.fullmatch(key(item.short_name)))
        or (sampled and _SENSOR.fullmatch(key(item.short_name)))
    ]
    return loads or [item for item in offered if sampled or _SENSOR.fullmatch(key(item.short_name))]


def _named(loads: Mapping[str, str | None], offered: Sequence[Item]) -> dict[Item, str | None]:
    return {_find(name, offered): label for name, label in loads.items()}


def _loads_of_path(loads: Mapping[Item, str | None], number: int, paths: int) -> dict[Item, str | None]:
    """`S1load` and `S2load` go to a path each. A load with no numbered counterpart goes to every path."""
    numbers = {item: int("".join(re.findall(r"\d", item.name)[-1:]) or 1) for item in loads}
    stems = {item: re.sub(r"\d", "", item.name) for item in loads if numbers[item] <= paths}
    per_path = {item for item, stem in stems.items() if paths > 1 and list(stems.values()).count(stem) > 1}
    return {item: label for item, label in loads.items() if item not in per_path or numbers[item] == number}


def _labelled(loads: Mapping[Item, str | None]) -> dict[str, str]:
    short = [item.short_name for item in loads]
    return {
        label or (item.short_name if short.count(item.short_name) == 1 else item.name): item.name
        for item, label in loads.items()
    }
