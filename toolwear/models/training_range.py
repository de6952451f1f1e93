"""What the passes of training were like, apart from their sensors. Passes far from this are doubted."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrainingRange:
    """Each field is a range, from the 5th to the 95th percentile, or None where training had no such value."""

    cut_s: tuple[float, float] | None = None
    """What a pass adds to the age."""
    samples: tuple[float, float] | None = None
    """The length of a record."""
