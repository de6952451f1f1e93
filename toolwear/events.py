"""What happens to an edge. Its state is a fold over these, so they are all that must be stored."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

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
class Gap:
    """After this pass, the edge may have cut passes that nobody counted."""

    number: int
    missed_s: float | None = None
    """How long nothing was heard from the machine."""


@dataclass(frozen=True)
class Judgement:
    """What somebody saw of the edge after a pass, with no microscope."""

    number: int
    judged: Judged
    posted_after: int | None = None
    """The edge's last recorded pass when this was posted. None in a dataset."""


@dataclass(frozen=True)
class Measurement:
    """Wear as read after a pass. At pass 0 it is the starting wear."""

    number: int
    wear_um: float
    confirmed: bool = False
    """Somebody stands by it, however far below the estimate it lies."""
    posted_after: int | None = None
    """The edge's last recorded pass when this was posted. None in a dataset."""


Event = Observation | Gap | Judgement | Measurement

_AT_ONE_PASS = (Observation, Gap, Judgement, Measurement)


def in_order(events: Iterable[Event]) -> list[Event]:
    """As they are folded: by pass, and each pass before what was seen after it."""
    return sorted(events, key=lambda event: (event.number, _AT_ONE_PASS.index(type(event))))
