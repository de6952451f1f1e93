"""A process: one kind of work, with its own sensors, limit and models."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Process:
    """The keys of `process.yaml`. Every field is plain JSON data, since bundles store it."""

    severe_above_um: float
    medium_above_um: float
    sample_rate_hz: float | None = None
    channels: tuple[str, ...] = ()
    resultants: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    indicators: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    spindle_rpm: float | None = None
    teeth: int | None = None
    bands_hz: tuple[tuple[float, float], ...] = ()
    risk: float = 0.2
    horizon_passes: int = 1
    plan_ahead_passes: int = 3
    simulated: bool = False
