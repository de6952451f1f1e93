"""A trained member of a model, as data."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

Runner = Callable[[Floats, Floats | None], tuple[Floats, Floats | None]]
"""Takes consecutive passes of one edge, shape (passes, the member's columns), and the memory that the previous call
returned (None on a new edge). Returns shape (passes, outputs), where output 0 is the wear in µm, and the new memory."""


@dataclass(frozen=True)
class Member:
    kind: str
    """The module in `toolwear.models.members` whose `runner(member) -> Runner` runs it."""
    columns: tuple[str, ...]
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    blobs: Mapping[str, bytes] = field(default_factory=dict)
    """ONNX or Treelite."""
