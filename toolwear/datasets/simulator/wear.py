"""How a simulated edge wears, and what can go wrong with it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

LIMIT_UM = 300.0
OPERATIONS = {"rough": (1.0, 1.3), "finish": (0.55, 0.7)}
"""For a tool that alternates: each operation's depth of cut and rate of wear, relative to the usual."""


@dataclass(frozen=True)
class Chipping:
    """A piece of the first flute breaks off as this pass begins, and widens its wear land."""

    at_pass: int
    size_um: float = 100.0


@dataclass(frozen=True)
class DeadSensor:
    """From this pass on, a channel (by default the first) reads zero."""

    at_pass: int
    channel: str | None = None


@dataclass(frozen=True)
class HarderMaterial:
    """From this pass on, forces rise by `factor` and the rate of wear by its square."""

    at_pass: int
    factor: float = 1.3


Fault = Chipping | DeadSensor | HarderMaterial


@dataclass(frozen=True)
class Cutting:
    """The physical state during one pass."""

    number: int
    settings: Mapping[str, float]
    operation: str | None
    depth: float
    hardness: float
    """Like `depth`, relative to the usual."""
    flank_um: NDArray[np.float64]
    """The wear land of each flute, chipping aside."""
    chip_um: float

    @property
    def wear_um(self) -> float:
        return float(max(self.flank_um.max(), self.flank_um[0] + self.chip_um))


def wear_out(
    random: np.random.Generator,
    settings: Mapping[str, float],
    *,
    life_passes: float,
    flutes: int,
    fault: Fault | None,
    two_operations: bool,
) -> Iterator[Cutting]:
    """An edge's passes, without end.

    With u the share of its life that a flute has used, wear is a (1 − exp(−u / 0.06)) + b u + c u^p:
    run-in, steady wear and runaway, which add up to the limit at u = 1. Every edge has its own a, b, p and life.
    """
    life_passes *= random.lognormal(0, 0.2)
    run_in_um, steady_um, power = random.uniform(45, 85), random.uniform(110, 170), random.uniform(3.5, 6)
    pace = random.uniform(0.82, 1, flutes)
    pace /= pace.max()
    used, batch = 0.0, random.normal(0, 0.025)
    for number in count(1):
        # Successive workpieces come from one batch, so their hardness wanders.
        batch = 0.8 * batch + random.normal(0, 0.015)
        struck = fault if fault and number >= fault.at_pass else None
        hardness = (1 + batch) * (struck.factor if isinstance(struck, HarderMaterial) else 1)
        operation = list(OPERATIONS)[(number - 1) % 2] if two_operations else None
        depth, rate = OPERATIONS[operation] if operation else (1.0, 1.0)
        used += rate * hardness**2 * random.gamma(16, 1 / 16) / life_passes
        share = used * pace
        runaway_um = (LIMIT_UM - run_in_um - steady_um) * np.minimum(share, 1.5) ** power
        flank_um = run_in_um * (1 - np.exp(-share / 0.06)) + steady_um * share + runaway_um
        chip_um = struck.size_um if isinstance(struck, Chipping) else 0.0
        yield Cutting(number, settings, operation, depth, hardness, flank_um, chip_um)
