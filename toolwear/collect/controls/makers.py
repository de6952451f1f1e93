"""What each maker's values mean, as data. A new control is a new entry in `CONTROLS`."""

import functools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

MEANINGS = {
    "running": "execution",
    "held": "execution",
    "ended": "execution",
    "automatic": "mode",
    "manual": "mode",
}
"""What a user may say that a value means, and the role of the item that shows it."""
TOOL_WORDS = ("number", "station", "next")
"""The tool item holds the tool in the cut; its station and offset, as 313 for station 3; or the tool that waits."""


def _words(**by_meaning: str) -> dict[str, str]:
    return {word: meaning for meaning, words in by_meaning.items() for word in words.split()}


_EXECUTION = _words(
    running="ACTIVE RUNNING RUN EXECUTING CUTTING BUSY START STRT MSTR TRUE ON YES",
    held="INTERRUPTED FEED_HOLD FEEDHOLD HOLD PAUSED WAIT WAITING OPTIONAL_STOP PROGRAM_STOPPED PROGRAM_OPTIONAL_STOP "
    "ALARM ALARM_ON",
    ended="READY PROGRAM_COMPLETED COMPLETED RESET IDLE ABORTED",
    # Some controls say this in a hold, and others at the end. It is the end on one that has no other word for that.
    stopped="STOPPED STOP FALSE OFF NO",
)
_MODE = _words(
    automatic="AUTOMATIC AUTOMATIK AUTO AUTO_RUN AUTO_MODE SEMI_AUTOMATIC MEM MEMORY REMOTE RMT TAPE DNC",
    manual="MANUAL MANUAL_DATA_INPUT MDI MDA EDIT JOG HANDLE HND HAND INC REF REFERENCE ZERO ZERO_RET ZERO_RETURN HOME "
    "RAPID TEACH SETUP SERVICE LIST_PROG OTHER",
)


@dataclass(frozen=True)
class Control:
    name: str
    sign: str = ""
    """A pattern for the device's description and its items' names, by which it is recognised."""
    items: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For some roles, patterns of names that are tried before the usual ones."""
    execution: Mapping[str, str] = field(default_factory=_EXECUTION.copy)
    mode: Mapping[str, str] = field(default_factory=_MODE.copy)
    """Each value's meaning, by its `spelling`."""
    tool_word: str = "number"
    """One of `TOOL_WORDS`."""
    may_preselect: bool = False
    """The tool item is the `next` tool from the time that an M6 is seen among the program's blocks."""
    hint: str = ""
    """Where its tool number is to be had, if no item holds it."""

    def meaning(self, role: str, word: str) -> str | None:
        """Of an execution's or a mode's value. None if it is unknown."""
        return (self.execution if role == "execution" else self.mode).get(spelling(word))


STANDARD = Control("standard", execution=_EXECUTION | _words(running="1", stopped="0"))
"""The words of MTConnect and umati, plain English, and a flag that is 1 while the program runs."""

_FANUC = Control(
    "fanuc",
    items={"execution": ("(statinfo)?run",), "mode": ("(statinfo)?aut",)},
    # The numbers are `run` and `aut` of FOCAS's cnc_statinfo. The reference adapter says STOPPED for a run of 0.
    execution=_EXECUTION | _words(running="3 4", held="1 2", ended="0 STOPPED"),
    mode=_MODE | _words(automatic="1 10", manual="0 2 3 4 5 6 7 8 9"),
    hint=" Fanuc's adapter sends it as tool_id. Add that item to the agent's device file.",
)
_IN_ORDER_OF_RECOGNITION = (
    replace(
        _FANUC,
        name="fanuc-mill",
        sign=r"^(?!.*(lathe|turn))(?=.*(fanuc|focas)).* y\d?_?(load|act|pos)",
        may_preselect=True,
    ),
    replace(_FANUC, name="fanuc-lathe", sign="fanuc|focas", tool_word="station"),
    Control(
        "sinumerik",
        sign="sinumerik|progstatus|acttnumber|acttoolident",
        items={
            "tool": ("activetool", "state/acttnumber", "acttnumber", "acttoolident"),
            "sister": ("state/actduplonumber", "actduplonumber"),
            "execution": ("progstatus",),
            "mode": ("opmode",),
            "program": ("workpandprogname", "programinfo/progname", "progname"),
            "parts": ("actparts",),
            "feed": ("actfeedrateipo",),
        },
        execution=_EXECUTION | _words(running="3", held="1 2 4", ended="5"),
        mode=_MODE | _words(automatic="2", manual="0 1"),
    ),
    Control(
        "haas",
        sign="haas|tool.?number.?in.?use",
        items={"parts": ("m30counter",)},
        hint=" A Haas may give it only on its own port, as `?Q600 3026`. Have an adapter or a logger pass that on.",
    ),
    STANDARD,
)
CONTROLS = {each.name: each for each in _IN_ORDER_OF_RECOGNITION}


def recognise(description: str) -> Control:
    return next(each for each in CONTROLS.values() if re.search(each.sign, description, re.IGNORECASE | re.DOTALL))


def with_meanings(control: Control, stated: Mapping[str, Iterable[str]]) -> Control:
    """The control with the user's own values, by meaning."""
    words: dict[str, dict[str, str]] = {"execution": {}, "mode": {}}
    for meaning, values in stated.items():
        words[MEANINGS[meaning]] |= dict.fromkeys(map(spelling, values), meaning)
    # An execution with codes of its own is no flag.
    usual = _EXECUTION if control.name == STANDARD.name and words["execution"] else control.execution
    return replace(control, execution={**usual, **words["execution"]}, mode={**control.mode, **words["mode"]})


@functools.lru_cache(maxsize=4096)
def spelling(word: str) -> str:
    """What `(Feed hold)` and `FEED_HOLD` share, or `3.0` and `3`."""
    return "_".join(re.findall(r"^-\d+|[^\W_]+", re.sub(r"(?<=\d)[.,]0*$", "", word.upper())))
