"""The entries of a tool's log. One is never changed: a correction is a further entry that names it.

Each entry is given its place in the tool's life when it is posted, and keeps it. A place is `(series, count, rank)`.
A series is one run of counting, which ends with a tool change. The count is that of the pass which the entry is, or
follows. The rank orders what belongs to one count. Edge and pass numbers are worked out from the places by `resolve`.
"""

from typing import NamedTuple

from msgspec import Struct

from toolwear.events import Observation
from toolwear.words import ChangeReason, Judged

PASS, AFTER_PASS, CHANGE, AFTER_CHANGE = range(4)
"""The ranks."""
END = 2**40
"""The count of a tool change that ends its series, and so follows every pass that may still arrive for it."""


class Place(NamedTuple):
    series: int
    count: int  # type: ignore[assignment]
    rank: int


NOWHERE = Place(0, 0, 0)
"""For an entry that is kept only for the record."""

Position = tuple[int, int, int, int]
"""A place, and then `seq`. Entries are read in this order."""
BEFORE_ALL: Position = (0, 0, 0, 0)
AFTER_ALL: Position = (END, END, END, END)


class _Content(Struct, frozen=True, omit_defaults=True, tag_field="kind"):
    pass


class Cut(_Content, frozen=True, tag="pass"):
    observation: Observation
    """As it came: pass 0 if the server was to number it."""
    digest: bytes
    """Of all that it came with, by which a retry is known."""
    extras: str | None = None
    """As JSON, the settings and indicators that the process didn't list."""
    signals: str | None = None
    """Their key in the archive."""
    sample_rate_hz: float | None = None


class Inspected(_Content, frozen=True, tag="inspection"):
    """A reading of each flute, or a judgement."""

    flutes_um: tuple[float, ...] = ()
    judged: Judged | None = None
    confirmed: bool = False
    ahead: int = 0
    """By how many passes it named one that had yet to come."""
    of_new_edge: bool = False
    """It named pass 0."""


class Changed(_Content, frozen=True, tag="change"):
    reason: ChangeReason
    is_timed: bool = False
    """The caller said when it happened, by the clock that times its passes."""


class Missed(_Content, frozen=True, tag="gap"):
    missed_s: float | None = None


class Counted(_Content, frozen=True, tag="count"):
    passes: int | None = None
    cut_s: float | None = None
    life_used: float | None = None


class Contradicted(_Content, frozen=True, tag="contradiction"):
    """A call that did not fit the log."""

    code: str
    message: str
    digest: bytes | None = None
    """Of the pass that was refused. If that is taken after all, this is withdrawn."""


class Withdrawn(_Content, frozen=True, tag="withdrawal"):
    """The entry that it corrects counts for nothing."""


class Undone(_Content, frozen=True, tag="undoing"):
    """A tool change never happened, so the passes of `series` continue the edge."""

    series: int
    counted_on: int = 0
    """The number from which the caller's count went on at the change. 0 if it began anew."""
    timer_ran_on: bool = False


class Renamed(_Content, frozen=True, tag="rename"):
    process: str
    tool: str
    moved: bool = False


class Tried(_Content, frozen=True, tag="trial"):
    on: bool = True


class Noted(_Content, frozen=True, tag="note"):
    """A call that changed nothing. It is kept so that its retry changes nothing either."""


Content = Cut | Inspected | Changed | Missed | Counted | Contradicted | Withdrawn | Undone | Renamed | Tried | Noted


class Told(Struct, frozen=True):
    """The advice that a call was answered with."""

    action: str
    basis: str | None = None
    shadow_action: str | None = None


class Entry(Struct, frozen=True):
    """Times are seconds since 1970."""

    seq: int
    """Rises with each entry of the tool. Users know it as `entry`."""
    place: Place
    content: Content
    at: float
    """When it happened."""
    posted_at: float
    call_id: str | None = None
    by: str | None = None
    key: str | None = None
    corrects: int | None = None
    """The `seq` of the entry that it takes back, which has the same place."""
    told: Told | None = None

    @property
    def position(self) -> Position:
        return (*self.place, self.seq)
