"""A process: one kind of work, with its own sensors, limit and models. `process_file` reads and checks one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import yaml

from toolwear.words import Condition


@dataclass(frozen=True)
class Process:
    """The keys of `process.yaml`. Every field is plain JSON data, since bundles store it."""

    severe_above_um: float | None = None
    medium_above_um: float | None = None
    sample_rate_hz: float | None = None
    channels: tuple[str, ...] = ()
    resultants: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    indicators: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    spindle_rpm: float | None = None
    teeth: int | None = None
    bands_hz: tuple[tuple[float, float], ...] = ()
    risk: float | None = None
    """As the user wrote it. `toolwear.assessment.risk` decides which holds."""
    horizon_passes: int = 1
    plan_ahead_passes: int | None = None
    """The notice that `plan_change` gives. Left out, it scales with the life."""
    simulated: bool = False
    columns: Mapping[str, str | int] = field(default_factory=dict)
    """For a channel that the files call otherwise: its name there, or its column number from 1."""
    units: Mapping[str, str] = field(default_factory=dict)
    """For a channel: the unit that its files must state, if they state one."""
    encoding: str | None = None
    """Of text files that are not UTF-8."""
    life_passes: int | None = None
    life_s: float | None = None
    """The fixed life: where the plant changes a tool today. With both, the one that is reached first."""
    operations: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """For an operation: `life_passes` or `life_s` of an edge that did nothing else."""
    extend_percent: float = 25.0
    """How far past the fixed life a model that has proved itself may run an edge."""
    shadow: bool = False
    """The fixed life advises, and the model's advice is only recorded."""
    rise_limit_percent: float | None = None
    edge_cost: float | None = None
    failure_cost: float | None = None

    @property
    def limit_um(self) -> float:
        """Infinite where no wear is measured."""
        return self.severe_above_um or math.inf

    @property
    def thresholds_um(self) -> tuple[float, float]:
        """Above these the wear is medium, and severe."""
        return self.medium_above_um or math.inf, self.limit_um

    @property
    def has_fixed_life(self) -> bool:
        return bool(self.life_passes or self.life_s or self.operations)

    def condition_of(self, wear_um: float) -> Condition:
        medium_um, severe_um = self.thresholds_um
        return "severe" if wear_um > severe_um else "medium" if wear_um > medium_um else "minor"

    def under_rules_of(self, other: "Process") -> "Process":
        return replace(self, **{rule: getattr(other, rule) for rule in RULES})


RULES = (
    "severe_above_um",
    "medium_above_um",
    "risk",
    "horizon_passes",
    "plan_ahead_passes",
    "life_passes",
    "life_s",
    "operations",
    "extend_percent",
    "shadow",
    "rise_limit_percent",
    "edge_cost",
    "failure_cost",
)
"""The keys that say what to advise. They hold whatever the model was trained under."""


def write_process(path: Path, process: Process) -> None:
    """Writes the keys that differ from their defaults."""
    defaults = msgspec.to_builtins(Process())
    stated = {name: value for name, value in msgspec.to_builtins(process).items() if value != defaults[name]}
    text = yaml.safe_dump(stated, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
    path.write_text(text, encoding="utf-8")
