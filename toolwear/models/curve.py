"""The life curve: wear from age and settings alone."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from toolwear.models.member import Floats

Duty = TypeVar("Duty", float, Floats)


@dataclass(frozen=True)
class Curve:
    """An accelerated-life model. Settings stretch time, and one curve holds for all of them.

    `duty = age / typical_age * exp(effects . settings)`, with the settings standardised and averaged over the age, and
    `wear = start + run_in * (1 - exp(-duty / run_in_duty)) + steady * duty + runaway * duty ** 2`, in µm.
    """

    typical_age: float
    effects: np.ndarray
    start_um: float
    run_in_um: float
    run_in_duty: float
    steady_um: float
    runaway_um: float
    longest_duty: float
    """Of training. Beyond it the curve goes straight on, since a square would soon say anything."""

    def duty(self, age: Floats, settings: Floats) -> Floats:
        return age / self.typical_age * np.exp((settings * self.effects).sum(axis=1))

    def wear_um(self, duty: Duty) -> Duty:
        """Written with operators alone: an answer calls it dozens of times on one number, where NumPy is slow."""
        run_in = 1 - math.e ** (-duty / self.run_in_duty)
        beyond = (duty - self.longest_duty) * (duty > self.longest_duty)
        runaway = duty**2 - beyond**2
        return self.start_um + self.run_in_um * run_in + self.steady_um * duty + self.runaway_um * runaway

    def duty_at(self, wear_um: Floats | float) -> Floats:
        """The inverse of `wear_um`."""
        return np.asarray(np.interp(wear_um, *self._table))

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        duty = np.concatenate([[0], np.geomspace(1e-3, 1e3, 400)])
        return self.wear_um(duty), duty
