"""What happens to an edge, as the fold reads it. `number` is the pass that an event is, or follows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from toolwear.passes import Pass
from toolwear.words import Judged


@dataclass(frozen=True)
class Observation:
    """A pass, with its signals reduced to features."""

    pass_: Pass
    features: Mapping[str, float] = field(default_factory=dict)
    """Finite values, named `set/channel/quantity`. One that could not be computed is left out."""
    faults: Mapping[str, str] = field(default_factory=dict)
    """The fault of each channel that is bad in itself. What is bad only beside training is found when it is read."""

    @property
    def number(self) -> int:
        return self.pass_.number


@dataclass(frozen=True)
class Judgement:
    """What somebody saw of the edge, with no microscope."""

    number: int
    judged: Judged
    posted_after: int | None = None
    """The edge's last pass when this was posted, if that was before pass `number`."""
    overtaken: bool = False
    """Something that was posted later comes before it. Then it relaxes no advice, as `number` may be mistyped."""


@dataclass(frozen=True)
class Measurement:
    """The wear of the worst flute. At pass 0 it is the starting wear."""

    number: int
    wear_um: float
    confirmed: bool = False
    """Somebody has confirmed it, so it counts however far below the estimate it lies."""
    posted_after: int | None = None
    """The edge's last pass when this was posted, if that was before pass `number`."""
    overtaken: bool = False
    """Something that was posted later comes before it. Then it relaxes no advice, as `number` may be mistyped."""


@dataclass(frozen=True)
class Gap:
    """The edge may have cut passes that nobody counted."""

    number: int
    missed_s: float | None = None
    """The most seconds that it may have cut. None if that is unknown."""


@dataclass(frozen=True)
class Count:
    """Somebody says how much the edge has cut in all, in one of three ways."""

    number: int
    passes: int | None = None
    cut_s: float | None = None
    life_used: float | None = None


@dataclass(frozen=True)
class Doubt:
    """A call contradicted the tool's history, so its count may be wrong."""

    number: int
    code: Literal["count_doubted", "edge_doubted", "passes_missing"]
    message: str


@dataclass(frozen=True)
class Move:
    """The cutter was put into another pocket or machine."""

    number: int


@dataclass(frozen=True)
class Trial:
    """The edge is put on a trial of its life, or taken off it."""

    number: int
    on: bool = True


Inspection = Judgement | Measurement
Event = Observation | Inspection | Gap | Count | Doubt | Move | Trial


def in_order(events: Iterable[Event]) -> list[Event]:
    """By pass, each pass before what followed it. An inspection that was posted early stays where it was posted."""

    def place(event: Event) -> tuple[int, bool]:
        posted_after = event.posted_after if isinstance(event, Inspection) else None
        return event.number if posted_after is None else posted_after, not isinstance(event, Observation)

    return sorted(events, key=place)
