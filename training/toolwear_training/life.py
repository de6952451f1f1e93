"""What training learns from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from toolwear.events import Observation
from toolwear.words import Judged


@dataclass(frozen=True)
class Life:
    """One edge: its recorded passes in order, and its measurements by pass number."""

    tool: str
    observations: tuple[Observation, ...]
    wear_um: Mapping[int, float]
    excerpts: tuple[np.ndarray | None, ...]
    """For each observation, `Features.excerpt`."""
    judged: Mapping[int, Judged] = field(default_factory=dict)
    """By pass number. With no `worn` or `broken` and no reading past the limit, the life is censored."""
