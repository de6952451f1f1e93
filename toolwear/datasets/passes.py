"""One cut, as a pass table or a request describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Signals = NDArray[np.float64]
"""Shape (channels, samples), in the order of the process's channels. An empty sample is NaN."""


@dataclass(frozen=True)
class Pass:
    """All that is known of a pass besides its signals and its wear. An empty indicator is left out."""

    tool: str
    number: int
    settings: Mapping[str, float | str] = field(default_factory=dict)
    indicators: Mapping[str, float] = field(default_factory=dict)
    tool_age_s: float | None = None
    machine: str | None = None
    ended_at: str | None = None
