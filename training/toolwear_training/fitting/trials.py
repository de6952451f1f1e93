"""Out-of-fold predictions, from which all calibration learns. A `Trial` here is not a tool-life trial."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from toolwear.assessment.tracking import Sensed, Track, after_pass
from toolwear.models.curve import Curve
from toolwear.models.estimator import Calibration
from toolwear.models.member import Floats
from toolwear_training.fitting.records import spaced

SPACED_READINGS = 12
"""So many readings of a tool give 66 pairs, from neighbours to its whole life."""


@dataclass(frozen=True)
class Trial:
    """One held-out tool. The sequences have an entry for each recorded pass."""

    curve: Curve
    growth_curve: Curve
    number: np.ndarray
    sensed: Sequence[Sensed]
    labels_um: Floats
    """NaN where the wear is unknown."""

    @cached_property
    def labelled(self) -> np.ndarray:
        return np.flatnonzero(np.isfinite(self.labels_um))

    @cached_property
    def spaced_readings(self) -> np.ndarray:
        return spaced(self.labelled, SPACED_READINGS)

    @cached_property
    def pairs(self) -> np.ndarray:
        """Shape (2, pairs): an earlier and a later measured pass."""
        at = self.spaced_readings
        return at[np.array(np.triu_indices(len(at), 1))]

    @cached_property
    def duty(self) -> Floats:
        return np.array([each.duty for each in self.sensed])

    @cached_property
    def level(self) -> Floats:
        return np.array([each.level for each in self.sensed])

    def said_um(self, member: str) -> Floats:
        return np.array([each.members_um[member] for each in self.sensed])

    def estimates_um(self, calibration: Calibration) -> Floats:
        """As serving would track them."""
        track: Track | None = None
        wear_um = []
        for sensed, passes in zip(self.sensed, np.diff(self.number, prepend=0).tolist(), strict=True):
            track = after_pass(self.curve, calibration, track, sensed, passes)
            wear_um.append(track.wear_um)
        return np.array(wear_um)


def pooled(trials: Sequence[Trial], values: Sequence[Floats]) -> Floats:
    """The values at every measured pass."""
    return np.concatenate([each[trial.labelled] for trial, each in zip(trials, values, strict=True)])


def shares(trials: Sequence[Trial]) -> Floats:
    """A weight for each reading, summing to 1. Passes of one tool err together, so a tool counts by their root."""
    share = np.concatenate([np.full(len(trial.labelled), len(trial.labelled) ** -0.5) for trial in trials])
    return share / share.sum()
