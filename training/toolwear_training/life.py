"""What training learns from."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from toolwear.events import Observation


@dataclass(frozen=True)
class Life:
    """One edge: its recorded passes in order, and its measurements by pass number."""

    tool: str
    observations: tuple[Observation, ...]
    wear_um: Mapping[int, float]
    excerpts: tuple[np.ndarray | None, ...]
    """For each observation, `Features.excerpt`."""
