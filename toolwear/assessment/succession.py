"""A new edge beside the one before it. Loads that go on where those ended show a change that was posted, but not made.

A model reads each load against the edge's own beginning, so by itself it would take that worn edge for a new one.
"""

import numpy as np

from toolwear.assessment.alarms import LASTING_PASSES
from toolwear.assessment.steps import LEAST_RISE, NEARLY_ALL
from toolwear.features.baseline import Operation, median
from toolwear.models.member import Floats

RISE_NOISES = 3.0
"""A load has risen if it has by this many times its usual change from pass to pass."""
LEAST_RISEN_SHARE = 0.2
"""Of the loads. With fewer, a new edge may match the old one's end by chance."""
KEPT_SHARE = 0.5
"""A load goes on if it keeps this share of its rise, and gains no more than that rise again."""


def goes_on(earlier: Operation, level: Floats, is_load: np.ndarray) -> np.ndarray:
    """Which of a new edge's first levels go on from that operation of the last edge. None, unless nearly all do."""
    last = median(earlier.recent[-LASTING_PASSES:])
    risen, noise = last - median(earlier.first), median(np.abs(np.diff(earlier.recent, axis=0)))
    loads = is_load & np.isfinite(level)
    has_risen = loads & (risen > np.maximum(LEAST_RISE, RISE_NOISES * noise))
    stays = has_risen & (level > last - (1 - KEPT_SHARE) * risen) & (level < earlier.recent[-1] + risen)
    shown = has_risen.sum() > LEAST_RISEN_SHARE * loads.sum() and stays.sum() > NEARLY_ALL * has_risen.sum()
    return stays & shown
