"""Which column of a pass table is which."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from toolwear.process import Process
from toolwear.text.names import key, quoted, suggestion
from toolwear.text.units import MICROMETRES, SECONDS, as_suffix, split_heading, unit_key, unit_of

_OTHER_NAMES = {
    "tool": ("toolid", "toolname", "toolno", "toolnumber", "tool#"),
    "pass": ("passno", "passnr", "passnumber", "pass#", "cut", "run"),
    "file": ("filename", "filepath", "signalfile", "path"),
    "machine": ("machineid", "machinename"),
    "ended_at": (),
    "judged": ("judgement", "judgment"),
}
_WEAR = re.compile(
    r"(?:max)?(?:flank|tool)?(?:wear|vbb?)(?:vbb?)?(?:max)?(?:flute|tooth|edge|insert)?\d*(?:in(?=.))?(.*)"
)
_AGE = re.compile(r"toolage(?:in(?=.))?(.*)")


@dataclass(frozen=True)
class Columns:
    named: dict[str, int] = field(default_factory=dict)
    """Where tool, pass, file, machine, ended_at, judged and each setting and indicator stand."""
    wear: dict[int, str] = field(default_factory=dict)
    """The unit of each wear column."""
    age: dict[int, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def is_header(headings: list[str]) -> bool:
    keys = {key(heading) for heading in headings}
    return all(keys & {name, *_OTHER_NAMES[name]} for name in ("tool", "pass"))


def find_columns(headings: Sequence[str], process: Process, *, wear: bool) -> Columns:
    columns = Columns()
    keys = [key(heading) for heading in headings]
    for name in (*process.settings, *process.indicators):
        places = _places(name, headings, keys)
        _take(columns, name, places)
        if not places and not (name == "spindle_rpm" and process.spindle_rpm):
            others = [heading for heading in headings if heading not in (*process.settings, *process.indicators)]
            hint = suggestion(name, others).replace("Did you mean", "Is it")
            columns.problems.append(f"there is no column {name}, which process.yaml lists.{hint} Add or rename it.")
    if "spindle_rpm" not in process.settings and "spindlerpm" in keys and "spindle_rpm" not in columns.named:
        columns.named["spindle_rpm"] = keys.index("spindlerpm")
    taken = set(columns.named.values())
    for name, spellings in _OTHER_NAMES.items():
        for spelling in (key(name), *spellings):
            if places := [i for i, each in enumerate(keys) if each == spelling and i not in taken]:
                _take(columns, name, places)
                break
    if not wear:
        columns.named.pop("judged", None)
    needed = ("tool", "pass", *(["file"] if process.channels else []))
    columns.problems.extend(f"there is no column {name}. Add it." for name in needed if name not in columns.named)

    free = {i: heading for i, heading in enumerate(headings) if i not in taken}
    if wear:
        columns.wear.update(_with_units(columns, free, _WEAR, MICROMETRES, "wear_um or wear_mm"))
    columns.age.update(_with_units(columns, free, _AGE, SECONDS, "tool_age_s"))
    if len(columns.age) > 1:
        columns.problems.append("there are several columns for tool_age_s. Keep one.")
    return columns


def _places(name: str, headings: Sequence[str], keys: Sequence[str]) -> list[int]:
    """By the name itself, else by its key, else as `Feed (mm/rev)` for `feed` or `feed_mm_per_rev`."""
    wanted, unit = key(name), unit_of(name)
    places = [i for i, each in enumerate(headings) if each == name] or [i for i, k in enumerate(keys) if k == wanted]
    if places:
        return places
    for i, (stem, typed) in enumerate(map(split_heading, headings)):
        if typed and unit in (None, unit_key(typed)) and wanted in (key(stem), key(stem + as_suffix(typed))):
            places.append(i)
    return places


def _take(columns: Columns, name: str, places: list[int]) -> None:
    if places:
        columns.named[name] = places[0]
    if len(places) > 1:
        columns.problems.append(f"columns {places[0] + 1} and {places[1] + 1} are both {name}. Keep one.")


def _with_units(
    columns: Columns, headings: dict[int, str], pattern: re.Pattern[str], units: dict[str, float], usual: str
) -> dict[int, str]:
    """The columns that a pattern finds. One that it finds without a known unit is a problem, unless others have one."""
    rests = {
        i: unit_key(match[1].strip("/,")) for i, text in headings.items() if (match := pattern.fullmatch(key(text)))
    }
    found = {i: unit for i, unit in rests.items() if unit in units}
    columns.problems.extend(
        f"the column {quoted(headings[i])} does not state one known unit. Name it {usual}."
        for i, rest in rests.items()
        if i not in found and (not rest or not found)
    )
    return found
