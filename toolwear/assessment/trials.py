"""A tool-life trial: a few edges run on past the fixed life, and stop for an inspection at short steps."""

import math

TRIAL_EDGES = 9
CHECK_STEP, CHECKS = 0.15, 6
"""An edge on trial is inspected at the fixed life, and after each such share of it, so many times in all."""
CAP = 1 + CHECK_STEP * (CHECKS - 1)
"""In fixed lives. There it is changed, however sound."""


def next_check(survived_share: float) -> float | None:
    """The `life_used` at which an edge is inspected, if it was last seen sound at that one. None after the last check.

    An inspection stands for the check that is nearest to it, since a check seldom falls exactly between two passes.
    """
    done = max(math.floor((survived_share - 1) / CHECK_STEP + 1.5), 0)
    return 1 + done * CHECK_STEP if done < CHECKS else None
