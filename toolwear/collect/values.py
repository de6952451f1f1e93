"""What a source yields, and what is made of it."""

import functools
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from msgspec import Struct

SECOND_US = 1_000_000
STAMPED_APART_US = 2 * SECOND_US
"""The items of one reading may be stamped so far apart, in any order."""
MOST_ASSETS = 4096
"""Of one machine, that are asked for and kept."""

ASSET = "@asset"
"""The item whose values are `Asset`s."""
LOST = "@lost"
"""The item that says that the source has lost values for good."""
ENDED = "@ended"
"""The item that says that a recording ends here, and that the next has a clock of its own."""
TICK = "@tick"
"""The item that only moves the clock on."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class Value(NamedTuple):
    """An item's value from this time on. Times are whole microseconds, so that sums don't depend on their order."""

    time_us: int | None
    """None for what happens between two values."""
    item: str
    value: Any = None
    """Text, a number, or None if unavailable. For a sampled load, its `Spread` until the next time."""


class Asset(Struct, frozen=True):
    """One physical tool, as the control's tool list describes it."""

    id: str
    tool: str | None = None
    """The number by which programs call it. Sister tools share it."""
    place: str | None = None
    life: float | None = None
    """The control's own life counter."""
    counts_up: bool = True
    life_limit_passes: int | None = None
    life_limit_s: float | None = None
    expired: bool = False
    broken: bool = False
    removed: bool = False


@dataclass(frozen=True)
class FoundPass:
    """A pass, before the server has given it a number."""

    tool: str
    """The tool number."""
    name: str
    """`T3`, or for a further sister `T3-B`."""
    time_us: int
    """When it ended."""
    cut_s: float
    program: str | None
    indicators: dict[str, float | None]
    age_unknown: bool = False
    """Nothing shows how much the tool had cut when it was first seen. This is said once for each tool."""


@dataclass(frozen=True)
class ToolChange:
    """The control shows that a tool has a new edge."""

    tool: str
    name: str
    time_us: int
    reason: str


@dataclass(frozen=True)
class Missed:
    """A tool may have cut while nothing was heard."""

    tool: str
    name: str
    time_us: int
    missed_s: float | None
    before_first_pass: bool = False
    """The tool was, or may have been, well used when it was first seen."""


Finding = FoundPass | ToolChange | Missed


def microseconds(moment: datetime) -> int:
    """A time with no zone is taken as UTC, as MTConnect and OPC UA say."""
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND


@functools.lru_cache(maxsize=16)  # The items of one reading share their time.
def parse_time(text: str) -> int | None:
    """An ISO 8601 time in microseconds, or None if it is none."""
    try:
        return microseconds(datetime.fromisoformat(text))
    except ValueError:
        return None


def moment_of(time_us: int) -> datetime:
    return _EPOCH + time_us * _MICROSECOND


def time_text(time_us: int) -> str:
    return moment_of(time_us).isoformat(timespec="microseconds").replace("+00:00", "Z")
