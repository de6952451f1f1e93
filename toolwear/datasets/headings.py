"""Which column of a pass table is which."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from toolwear.process import Process
from toolwear.text.names import best_matches, key, listing, suggestion
from toolwear.text.units import MICROMETRES, SECONDS, as_suffix, split_heading, unit_key, unit_of

_SPELLINGS = {
    "tool": "tool werkzeug outil herramienta utensile 刀具 刀具编号 工具 "
    "cutter insert drill endmill case edge cuttingedge",
    "pass": "pass cut run passes cuts schnitt durchgang passe pasada passata 走刀次数 切削次数 "
    "hole holes part parts workpiece cycle layer",
    "file": "file filepath signalfile datafile path datei recording",
    "machine": "machine maschine",
    "operation": "operation",
    "ended_at": "endedat",
    "judged": "judged judgement judgment",
    "flute": "flute tooth",
}
"""The headings of each role, the best first. Each may have `no.`, `ID` or the like with it."""
_NUMBERING = re.compile(
    r"(?:numberof|noof|#of|after|total)?(.*?)(?:id|name|no|nr|num|number|nummer|index|count|made|done|#|n°)?"
)
_BARE_NUMBER = ("no", "nr", "number", "#", "n°")
"""These head the passes in a table of one tool. Beside a tool column they may as well count the rows."""

_WEAR = r"wear|vb[a-cn]?|verschleiss(?:marken?)?|usure|desgaste|usura|磨损量?|摩耗[量幅]?"
_FLUTE = r"flutes?|tooth|teeth|edges?|inserts?|schneide|zahn|blade|lips?"
_FILLER = (
    r"max(?:imum)?|min(?:imum)?|flank|tool|width|land|mark|measure(?:d|ments?)|readings?|values?|of|on|per|avg|"
    r"average|mean|notch|corner|nose|zone|cutting|no|left|right|inner|outer|top|middle|bottom|side|end|main|major|"
    r"minor|primary|secondary|front|rear|after|breite|freiflächen|links|rechts|后刀面|逃げ面|"
    r"(?<=\d)(?:st|nd|rd|th|°)|(?:iii?|iv)$|\.\d$|[\d#,/'-]"
)
_WORDS = rf"(?:{_WEAR}|{_FLUTE}|{_FILLER})*"
_ONLY_WEAR_WORDS = re.compile(rf"{_WORDS}(?:[a-z]{_WORDS})?")
"""One letter may stand among them, as in `VB A`. With any other word, such as rate or limit, it is no reading."""
_MENTIONS_WEAR = re.compile(_WEAR)
_CHANGE_OR_OFFSET = re.compile(r"[dxyz](?:wear|vb)")
"""dVB is a step of the wear, and `X wear` a control's offset."""
_NAMES_A_FLUTE = re.compile(rf"(?:{_FLUTE})(?:no|#)?(?:\d+|[a-rt-z]|iii?|iv)$")
_OTHER_QUANTITY = re.compile(r"crater|^kt|runout|radius|rough|force|diameter|height|length|predict|estimat|limit|rate")
_LENGTH_UNIT = re.compile(
    r'(?:^|[\s_(\[/,])(?:in )?([uμ]m|mm|micro(?:n|met..)s?|millimet..s?|inch(?:es)?|in\.?(?=[\])]|$)|")'
    r"(?![\w/])|([uμm]m)$"
)
_SCALED_UNIT = re.compile(r"[(\[][^)\]]*\d[^)\]]*(?:m|in|inch)[)\]]|\d[.,/^]-?\d+ ?(?:[uμm]m|in)")
"""Such as [0.01 mm]."""
_CUT_S = re.compile(r"cut[ _]+[(\[]?s[)\]]?", re.IGNORECASE)
"""The seconds of one cut. `Cuts` is a column of passes."""
_AGE = re.compile(r"toolage(?:in(?=.))?(.*)")
_CUTTING_DATA = re.compile(
    r"(cutting|spindle|axial|radial|work(piece)?)?"
    r"(feed(rate|pertooth)?|speed|rpm|depth(ofcut)?|widthofcut|doc|ap|ae|vc|vf|fz|fn?|material|coolant|rake(angle)?)"
)


@dataclass(frozen=True)
class Heading:
    own: str
    above: str = ""
    """What a row higher up says of this column, often in a cell merged across several."""

    def __str__(self) -> str:
        return self.own or self.above


@dataclass(frozen=True)
class Roles:
    named: dict[str, int] = field(default_factory=dict)
    """Where each setting, each indicator and each of the pass table's own columns stands."""
    wear: dict[int, str | None] = field(default_factory=dict)
    """The unit of each wear column."""
    problems: list[str] = field(default_factory=list)

    @property
    def columns(self) -> Iterable[int]:
        return chain(self.named.values(), self.wear)


def places_of(role: str, headings: Sequence[object], taken: Iterable[int] = ()) -> list[int]:
    """The columns that bear the best spelling of a role, such as `pass`."""
    texts = {i: str(each) for i, each in enumerate(headings) if i not in taken and not _CUT_S.fullmatch(str(each))}
    if exact := [i for i, text in texts.items() if key(text) == key(role)]:
        return exact
    stems = {i: _stem(text) for i, text in texts.items()}
    for spelling in _SPELLINGS[role].split():
        if places := [i for i, stem in stems.items() if stem == spelling]:
            return sorted(places, key=lambda i: key(texts[i]) != spelling)[: 1 if role != "pass" else None]
    if role == "pass" and not places_of("tool", headings, taken):
        return [i for i, text in texts.items() if key(text) in _BARE_NUMBER]
    return []


@functools.lru_cache(maxsize=4096)
def _stem(heading: str) -> str:
    match = _NUMBERING.fullmatch(key(heading).removesuffix("-"))
    return match[1] if match else ""


def without_length_unit(text: str) -> tuple[str, str | None]:
    """The key of a heading without its unit of length, and that unit."""
    folded = unicodedata.normalize("NFKC", text[:256]).casefold()
    match = None if _SCALED_UNIT.search(folded) else _LENGTH_UNIT.search(folded)
    if not match:
        return key(text), None
    unit = unit_key(match[1] or match[2])
    return key(f"{folded[: match.start()]} {folded[match.end() :]}"), unit if unit in MICROMETRES else None


def mentions_wear(text: str) -> bool:
    return bool(_MENTIONS_WEAR.search(key(text)))


@functools.lru_cache(maxsize=4096)
def is_wear(heading: Heading) -> bool:
    """Whether a column holds flank wear: `VB max`, `Flute 2`, or a mere `2` below `Flank wear`."""
    own, above = without_length_unit(heading.own)[0], without_length_unit(heading.above)[0]
    if not _ONLY_WEAR_WORDS.fullmatch(own) or _CHANGE_OR_OFFSET.match(own) or _OTHER_QUANTITY.match(above):
        return False
    below_wear = mentions_wear(above) and bool(_ONLY_WEAR_WORDS.fullmatch(above))
    is_part = not re.fullmatch("[f-z]", own)  # Flutes are lettered from A, and f is the feed.
    return (below_wear and is_part) or mentions_wear(own) or bool(_NAMES_A_FLUTE.search(own))


@functools.lru_cache(maxsize=4096)
def setting_name(heading: str) -> str:
    """`Feed (mm/rev)` as `feed_mm_per_rev`, and `Speed (1/min)` as `speed_rpm`."""
    stem, unit = split_heading(heading)
    text = f"{stem} rpm" if unit and unit_key(unit) == "rpm" else heading
    spelled = text.casefold().replace("μ", "u").replace("°", "deg").replace("/", " per ")
    return re.sub(r"\W+", "_", spelled).strip("_")


def is_cutting_data(heading: str) -> bool:
    """Whether a heading is that of a usual setting, such as the feed."""
    name = key(split_heading(heading)[0]).removesuffix(as_suffix(unit_of(heading) or ""))
    return bool(_CUTTING_DATA.fullmatch(name)) or unit_of(setting_name(heading)) == "rpm"


def find_roles(headings: Sequence[Heading], process: Process, *, wear: bool) -> Roles:
    """The role of each column. A wear column that states no unit has None for it."""
    roles = Roles()
    texts = [str(heading) for heading in headings]
    for name in dict.fromkeys((*process.settings, *process.indicators, "spindle_rpm")):
        _assign(roles, name, _columns_named(name, texts))
    _assign(roles, "cut_s", [i for i, text in enumerate(texts) if _CUT_S.fullmatch(text)])
    _assign(roles, "tool_age_s", [i for i, text in enumerate(texts) if _AGE.fullmatch(key(text))])
    for role in _SPELLINGS:
        _assign(roles, role, places_of(role, texts, set(roles.named.values())))
    if not wear:
        roles.named.pop("judged", None)
    for i, heading in enumerate(headings):
        if wear and is_wear(heading) and i not in roles.named.values():
            stated = without_length_unit(heading.own)[1]
            roles.wear[i] = stated or without_length_unit(heading.above if mentions_wear(heading.above) else "")[1]
    return roles


@functools.lru_cache(maxsize=64)
def age_unit(heading: str) -> str | None:
    """The unit of a heading such as `Tool age [min]`. That of `mm:ss` is its first part."""
    stated = _AGE.sub(r"\1", key(heading))
    unit = {"mmss": "min", "hmm": "h", "hhmm": "h"}.get(stated, unit_key(stated.strip("/,")))
    return unit if unit in SECONDS else None


def missing_column_message(name: str, headings: Sequence[Heading], process: Process) -> str:
    """The message for a column that a table lacks."""
    found = [text for heading in headings if (text := str(heading))]
    if name not in (*process.settings, *process.indicators):
        return f"there is no column {name}. The headings are {listing(found)}. Add it, or head the right one {name}."
    others = [text for text in found if text not in (*process.settings, *process.indicators)]
    hint = suggestion(name, others, "Is it")
    return f"there is no column {name}, which process.yaml lists.{hint} Add or rename it."


def _columns_named(name: str, headings: Sequence[str]) -> list[int]:
    """By the name itself, else by its key, else as `Feed (mm/rev)` for `feed` or `feed_mm_per_rev`."""
    wanted, unit = key(name), unit_of(name)

    def has_unit_apart(heading: str) -> bool:
        stem, typed = split_heading(heading)
        if not typed or unit not in (None, unit_key(typed)):
            return False
        return wanted in (key(stem), key(stem + as_suffix(typed)))

    return best_matches(
        range(len(headings)),
        lambda i: headings[i] == name,
        lambda i: key(headings[i]) == wanted,
        lambda i: has_unit_apart(headings[i]) or setting_name(headings[i]) == name,
    )


def _assign(roles: Roles, name: str, places: list[int]) -> None:
    if places:
        roles.named[name] = places[0]
    if len(places) > 1:
        roles.problems.append(f"columns {places[0] + 1} and {places[1] + 1} are both {name}. Keep one.")
