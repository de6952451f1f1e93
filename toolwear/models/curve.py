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
    """An accelerated-life model: settings stretch time, as in Taylor's equation, and may scale the wear too.

    With `s` the settings, standardised and averaged over the age so far, the wear in µm is `level * wear_um(duty)`:

        duty          = age / typical_age * exp(effects . s + s . pair_effects . s)
        level         = exp(level_effects . s)
        wear_um(duty) = start + run_in * (1 - exp(-duty / run_in_duty)) + steady * duty + runaway * duty ** 2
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
    pair_effects: np.ndarray | None = None
    level_effects: np.ndarray | None = None
    longest_age: float | None = None
    """The highest age that was measured."""

    def expected_um(self, age: Floats, settings: Floats) -> Floats:
        """The best guess at the wear of an edge that is still cutting at this age.

        An edge that outlasts every measured one is more likely slow than far gone, so an age beyond `longest_age`
        counts as `longest_age * (2 - longest_age / age)`. The outlook makes no such allowance, and the interval
        widens there.
        """
        if self.longest_age:
            age = np.minimum(age, self.longest_age * (2 - self.longest_age / np.maximum(age, self.longest_age)))
        return self.level(settings) * self.wear_um(self.duty(age, settings))

    def duty(self, age: Floats, settings: Floats) -> Floats:
        log_speed = (settings * self.effects).sum(axis=1)
        if self.pair_effects is not None:
            log_speed += np.einsum("ri,ij,rj->r", settings, self.pair_effects, settings)
        return age / self.typical_age * np.exp(log_speed)

    def level(self, settings: Floats) -> Floats:
        if self.level_effects is None:
            return np.ones(len(settings))
        return np.exp((settings * self.level_effects).sum(axis=1))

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
