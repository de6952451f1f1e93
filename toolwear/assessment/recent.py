"""Each pass beside the last ones of its operation, laid out so that many passes are judged at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from toolwear.features.baseline import median, runs, settings_of
from toolwear.models.member import Floats
from toolwear.passes import Pass

RECENT_PASSES = 8
"""The trend and the noise are taken from so many."""
MOST_AT_ONCE = 256
"""Bounds the memory that a long edge takes."""


@dataclass(frozen=True)
class Recent:
    """Passes with no value at all are left out, so that what comes after an outage is set against what came before.

    Each array has the shape (`RECENT_PASSES`, passes, values), the latest last, with NaN where there have been fewer.
    """

    before: Floats
    including: Floats

    @property
    def count(self) -> np.ndarray:
        """How many passes each has before it."""
        return np.isfinite(self.before).any(axis=2).sum(axis=0)


def batches(passes: Sequence[Pass]) -> Iterator[slice]:
    """Stretches of passes of one operation, with equal settings."""
    for run in runs([settings_of(pass_) for pass_ in passes]):
        for start in range(run.start, run.stop, MOST_AT_ONCE):
            yield slice(start, min(start + MOST_AT_ONCE, run.stop))


def recent_of(earlier: Floats, values: Floats) -> Recent:
    """`earlier` holds the last `RECENT_PASSES` before these `values`."""
    sensed = np.isfinite(values).any(axis=1)
    rows = np.concatenate([earlier, values[sensed]])
    including = sensed.cumsum() + np.arange(RECENT_PASSES)[:, None]
    return Recent(rows[including - sensed], rows[including])


def median_of(recent: Floats) -> Floats:
    """Along the first axis, NaN aside."""
    return median(recent.reshape(len(recent), -1)).reshape(recent.shape[1:])
