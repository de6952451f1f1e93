"""One cut, as a pass table or a request describes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolwear.datasets.process import Process
from toolwear.errors import InputError

Signals = NDArray[np.float64]
"""Shape (channels, samples), in the order of the process's channels. An empty sample is NaN."""


@dataclass(frozen=True)
class Pass:
    """All that is known of a pass besides its signals and its wear. An empty indicator is left out."""

    tool: str
    number: int
    settings: Mapping[str, float | str] = field(default_factory=dict)
    indicators: Mapping[str, float] = field(default_factory=dict)
    tool_age_s: float | None = None
    machine: str | None = None
    ended_at: str | None = None


def make_pass(
    process: Process,
    *,
    tool: str,
    number: int,
    settings: Mapping[str, Any],
    indicators: Mapping[str, Any],
    tool_age_s: float | None = None,
    machine: str | None = None,
    ended_at: str | None = None,
) -> Pass:
    known: dict[str, float | str] = {}
    for name in process.settings:
        if settings.get(name) in (None, ""):
            raise InputError(f"The setting {name} is missing. Give it for every pass.", f"settings.{name}")
        try:
            known[name] = float(settings[name])
        except ValueError:
            known[name] = settings[name].strip().casefold()
    values = {name: float(indicators[name]) for name in process.indicators if indicators.get(name) not in (None, "")}
    return Pass(tool, number, known, values, tool_age_s, machine, ended_at)
