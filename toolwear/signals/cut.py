"""The cut within a record."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float64]


@dataclass(frozen=True)
class Cut:
    """The steady part of a pass. Feature code trusts it: every sample is finite, and all channels are equally long."""

    channels: Mapping[str, Samples]
    """Every channel and resultant that passed its checks."""
    lead: str
    """What one-channel methods read: the first resultant, else the first channel. It may be absent from `channels`."""
    sample_rate_hz: float | None
    spindle_rpm: float | None
