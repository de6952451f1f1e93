"""What happens to an edge. Its state is a fold over these, so they are all that must be stored."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from toolwear.passes import Pass


@dataclass(frozen=True)
class Observation:
    """A pass, with its signals reduced to features."""

    pass_: Pass
    features: Mapping[str, float] = field(default_factory=dict)
    """Finite values, named `set/channel/quantity`. One that could not be computed is left out."""
    faults: Mapping[str, str] = field(default_factory=dict)
    """The fault of each bad channel."""

    @property
    def number(self) -> int:
        return self.pass_.number


@dataclass(frozen=True)
class Measurement:
    """Wear as read after a pass. At pass 0 it is the starting wear."""

    number: int
    wear_um: float


Event = Observation | Measurement
