"""The fixed life as passes. An answer and a trial on training's edges both count it here."""

import math

from msgspec import Struct

from toolwear.process import Process

_ROUNDING = 1e-9


class Left(Struct, frozen=True):
    passes: int
    seconds: float | None = None
    """Where it is `life_s` that is reached first."""


def left_of_fixed_life(
    process: Process,
    cut_s: float | None,
    *,
    number: int = 0,
    age_s: float = 0.0,
    next_cut_s: float | None = None,
    extended: bool = False,
) -> Left | None:
    """After pass `number` of an edge whose passes take `cut_s`. `extended` adds `extend_percent` to the life.

    None if there is no fixed life, or only one in seconds and `cut_s` is not known.
    """
    factor = 1 + process.extend_percent / 100 if extended else 1
    found = []
    if process.life_passes:
        found.append(Left(max(math.floor(factor * process.life_passes + _ROUNDING) - number, 0)))
    if process.life_s and cut_s:
        left_s = max(factor * process.life_s - age_s, 0.0)
        after_next = (left_s - (next_cut_s or cut_s)) / cut_s
        found.append(Left(max(math.floor(1 + after_next + _ROUNDING), 0), left_s))
    return min(found, key=lambda left: left.passes, default=None)
