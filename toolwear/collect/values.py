"""What a source yields, and what is made of it."""

import functools
import math
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

SECOND_US = 1_000_000
STAMPED_APART_US = 2 * SECOND_US
"""The items of one reading may be stamped so far apart, in any order."""
MOST_ASSETS = 4096
"""Of one machine, that are asked for and kept."""

ASSET = "@asset"
"""The item whose values are an `Asset` or an `AssetUpdate`."""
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
    life_kind: str | None = None
    """Of `life`: PART_COUNT or MINUTES, where that is known."""
    life_when_new: float | None = None

    @property
    def life_limit(self) -> dict[str, float]:
        limits = {"life_passes": self.life_limit_passes, "life_s": self.life_limit_s}
        return {name: limit for name, limit in limits.items() if limit}

    @property
    def life_used(self) -> dict[str, float]:
        """As `passes` or `cut_s`. Empty for a new tool, and where the counter doesn't tell."""
        if self.life is None or self.life_when_new is None or not self.life_kind:
            return {}
        used = self.life - self.life_when_new if self.counts_up else self.life_when_new - self.life
        return {} if used <= 0 else {"cut_s": 60 * used} if self.life_kind == "MINUTES" else {"passes": math.ceil(used)}


class AssetUpdate(Struct, frozen=True):
    """Some new values of an asset."""

    id: str
    lives: dict[str, float]
    """By kind. One whose kind is not stated is under ""."""
    states: list[str] | None = None

    def applied_to(self, asset: Asset) -> Asset:
        asset = replace(asset, life=self.lives.get(asset.life_kind or "", self.lives.get("", asset.life)))
        if self.states is None:
            return asset
        return replace(asset, expired="EXPIRED" in self.states, broken="BROKEN" in self.states)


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
    loads: dict[str, float] = field(default_factory=dict)
    """While the machine fed."""
    control_life: dict[str, float] = field(default_factory=dict)
    """The control's own limit, as `life_passes` or `life_s`."""
    used_before: dict[str, float] = field(default_factory=dict)
    """What the control shows that the edge had cut before it was first seen, as `passes` or `cut_s`."""
    is_first: bool = False
    """The tool has not been seen before."""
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
    """The most that it may have cut. None if that is unknown."""
    before_first_pass: bool = False
    """The tool was, or may have been, well used when it was first seen."""


@dataclass(frozen=True)
class Unknown:
    """An item has shown a value whose meaning the user must state."""

    role: str
    item: str
    word: str


Finding = FoundPass | ToolChange | Missed | Unknown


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
