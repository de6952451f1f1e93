"""A process: one kind of work, with its own sensors, limit and models."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import yaml

from toolwear.errors import InputError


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
    columns: Mapping[str, str | int] = field(default_factory=dict)
    """For a channel that the files call otherwise: its name there, or its column number from 1."""
    units: Mapping[str, str] = field(default_factory=dict)
    """For a channel: the unit that its files must state, if they state one."""


def read_process(path: Path) -> Process:
    try:
        return process_from(yaml.safe_load(Path(path).read_bytes()), str(path))
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"{path}: {error}") from None


def process_from(mapping: Mapping[str, Any], where: str) -> Process:
    try:
        return msgspec.convert({"medium_above_um": mapping.get("severe_above_um", 0) / 3, **mapping}, Process)
    except msgspec.ValidationError as error:
        raise InputError(f"{where}: {error}") from None


def write_process(path: Path, process: Process) -> None:
    """Writes the keys that differ from their defaults."""
    defaults = msgspec.to_builtins(Process(0, 0))
    stated = {name: value for name, value in msgspec.to_builtins(process).items() if value != defaults[name]}
    text = yaml.safe_dump(stated, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
    path.write_text(text, encoding="utf-8")
