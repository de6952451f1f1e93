"""What can be wrong with one channel of one record."""

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float64]

MIN_SAMPLES = 32
LARGEST_VALUE = 1e15
PILE_UP = 10
"""A rail holds this many times the samples of an ordinary value."""
CLIPPED_SHARE = 0.05
LEAST_CLIPPED_SAMPLES = 4
"""A rail holds more than both."""
SPIKE_FACTOR = 300
"""A transmission error is a few samples that widen the range by this much. A burst of emission rings for longer."""
SPIKE_ONE_IN = 200
"""At each end of the range, one sample in so many may be a spike."""
_SORTED_SAMPLES, _COUNTED_SAMPLES = 2048, 4096
"""A long record is thinned to about so many, which bounds the cost of these checks."""

FAULTS = {
    "not_finite": "has empty or infinite samples",
    "dead": "is dead",
    "clipped": "is clipped",
    "absurd_scale": "has values of an absurd scale",
    "too_short": f"has fewer than {MIN_SAMPLES} samples",
    "no_cut": "shows no cut",
    "unusual_length": "is far longer or shorter than usual",
    "missing": "was not recorded",
}


def record_fault(samples: Samples) -> str | None:
    """The fault that makes a whole record useless, if any."""
    if len(samples) < MIN_SAMPLES:
        return "too_short"
    low, high = samples.min(), samples.max()
    if not (np.isfinite(low) and np.isfinite(high)):
        return "not_finite"
    if max(-low, high) > LARGEST_VALUE:
        return "absurd_scale"
    if low == high:
        return "dead"
    few = np.sort(samples[:: len(samples) // _SORTED_SAMPLES + 1])
    spikes = len(few) // SPIKE_ONE_IN
    bottom, top = few[spikes], few[-1 - spikes]
    return "absurd_scale" if 0 < top - bottom < (high - low) / SPIKE_FACTOR else None


def is_clipped(record: Samples, cut: slice) -> bool:
    """Whether the cut's samples pile up at one rail.

    A coarse converter also repeats its extreme, but no more often than the step beside it; and a control that holds
    each value for a while repeats it no more often than any other. Zero is no rail, since rectified signals rest there.
    """
    stride = len(record[cut]) // _COUNTED_SAMPLES + 1
    few = record[cut][::stride]
    for rail in (few.max(), few.min()):
        at_rail = few == rail
        if rail != 0 and at_rail.sum() > max(CLIPPED_SHARE * len(few), LEAST_CLIPPED_SAMPLES):
            rest = np.abs(few[~at_rail] - rail)
            if not len(rest):
                return True
            beside = int(np.count_nonzero(rest <= 1.001 * rest.min()))
            if at_rail.sum() > PILE_UP * max(beside, _usual_hold(record[::stride], rail)):
                return True
    return False


def _usual_hold(samples: Samples, rail: float) -> float:
    """For how many samples in a row a value stays the same, away from the rail."""
    free = samples[samples != rail]
    return len(free) / (1 + int(np.count_nonzero(np.diff(free))))
