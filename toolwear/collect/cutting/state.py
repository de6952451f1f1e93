"""What is remembered of a machine between two values. It is stored, so a new field needs a default."""

from msgspec import Struct, field

from toolwear.collect.controls.items import VITAL_ROLES, Items
from toolwear.collect.controls.words import is_cutting
from toolwear.collect.cutting.magazine import Magazine
from toolwear.collect.cutting.timer import Timer
from toolwear.collect.loads import Feeding, Spread


class Visit(Struct):
    """A tool's stay in the cut, so far."""

    tool: str
    sister: str = ""
    asset: str = ""
    program: str | None = None
    """The one in which it has spent most of `cut_us`. A control may also show a subprogram, or the changer's."""
    program_us: dict[str, int] = {}
    cut_us: int = 0
    ended_us: int = 0
    loads: dict[str, Spread] = {}
    feeding: Feeding = field(default_factory=Feeding)
    life: Spread = field(default_factory=Spread)
    """Of the control's life counter. Its median is this tool's, even where it changes a moment after the number."""
    stayed_in: bool = False
    """The tool has not left since its last pass ended."""
    after_count: bool = False
    """That pass was ended by the part count, and no program has ended since."""
    last_pass_us: int = 0
    """The length of that pass."""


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
    """The source lost values, or they had no known meaning."""
    parts: str | None = None
    last_value_us: int | None = None
    """`since_us` may be by the clock of an agent, and later than the values that follow. This is by the machine's."""


class Progress(Struct):
    """The work since the last pass, by which the collector checks itself."""

    running_us: int = 0
    without_tool_us: int = 0
    cycles: int = 0
    """Stops, program ends and steps of the part count."""


class MachineState(Struct):
    """Of a machine's first path. It holds those of the others."""

    now_us: int | None = None
    before_us: int | None = None
    """The time before that."""
    stamped_us: dict[str, int] = {}
    """Each item's last time."""
    set_back: tuple[int, str | None] | None = None
    """A time before `now_us` that the next must confirm, and the tool that was cutting until then."""
    held: dict[str, str | None] = {}
    """Each role's value. None is unavailable."""
    last_known: dict[str, str] = {}
    unknown: dict[str, str] = {}
    """By role, a value with no known meaning that has come since the last pass."""
    shows_end: bool = False
    """The control has a word of its own for a program's end."""
    shows_tool_changes: bool = False
    """An M6 has been among its blocks."""
    next_tool: str | None = None
    """The one that waits in the changer."""
    loads: dict[str, float | Spread | None] = {}
    visit: Visit | None = None
    remainders: dict[str, Visit] = {}
    """What a tool cut after its pass had ended, and before it left. That joins its next pass."""
    outage: Outage | None = None
    magazine: Magazine = field(default_factory=Magazine)
    clock_jumps: int = 0
    timer: Timer = field(default_factory=Timer)
    part_counts: list[tuple[int, float]] = []
    """The last few, with their times."""
    parts_made: float = 0
    part_has_pass: bool = False
    """A pass has been found since the part count last moved."""
    progress: Progress = field(default_factory=Progress)
    longest_pass_us: int = 0
    other_paths: "list[MachineState]" = []
    path_of_tool: dict[str, int] = {}
    """The path on which each tool's name was first used."""


def is_running(state: MachineState, items: Items) -> bool | None:
    """Whether a program runs automatically, with any cutting signal on. None if a value's meaning is unknown."""
    held, meanings = state.held, []
    if "cutting" in items.roles and not is_cutting(held.get("cutting") or ""):
        return False
    if "execution" in items.roles:
        meanings.append(items.control.meaning("execution", word) if (word := held.get("execution")) else "held")
    if word := held.get("mode"):  # One that is unavailable counts: a pass too many does less harm than one too few.
        meanings.append(items.control.meaning("mode", word))
    if not {"running", "automatic", None}.issuperset(meanings):
        return False
    return None if None in meanings else True


def unknown_words(state: MachineState, items: Items) -> dict[str, str]:
    """By role, the present values that leave it open whether a program runs."""
    held = ((role, state.held.get(role)) for role in ("execution", "mode") if is_running(state, items) is None)
    return {role: word for role, word in held if word and not items.control.meaning(role, word)}


def tool_in_cut(state: MachineState, items: Items) -> str | None:
    tool = state.held.get("tool")
    return tool if tool and tool != "0" and is_running(state, items) else None


def is_available(state: MachineState, items: Items) -> bool:
    return all(state.held.get(role) is not None for role in VITAL_ROLES if role in items.roles)


def differ(one: str | None, other: str | None) -> bool:
    return bool(one and other and one != other)
