"""Simulated tools, for demos and tests. Nothing that is learned from them says how a real process behaves."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from toolwear.datasets.dataset import Row, write_passes
from toolwear.datasets.simulator import milling, turning
from toolwear.datasets.simulator.wear import LIMIT_UM, Chipping, DeadSensor, Fault, HarderMaterial, wear_out
from toolwear.errors import InputError
from toolwear.passes import Pass, Signals
from toolwear.process import Process, write_process

__all__ = [
    "SETUPS",
    "Chipping",
    "DeadSensor",
    "Fault",
    "HarderMaterial",
    "SimulatedPass",
    "simulate",
    "simulate_tool",
    "simulated_process",
]

SETUPS: dict[str, ModuleType] = {"demo-milling": milling, "demo-turning": turning}


@dataclass(frozen=True)
class SimulatedPass:
    pass_: Pass
    signals: Signals
    wear_um: float
    """As a microscope reads it, with its error."""
    true_wear_um: float


def simulated_process(setup: str, *, two_operations: bool = False) -> Process:
    if setup not in SETUPS:
        raise InputError(f"There is no simulated set-up {setup}. Choose {' or '.join(SETUPS)}.")
    process: Process = SETUPS[setup].PROCESS
    return dataclasses.replace(process, settings=(*process.settings, "operation")) if two_operations else process


def simulate_tool(
    setup: str,
    index: int = 0,
    *,
    seed: int = 0,
    passes: float | None = None,
    samples: int | None = None,
    fault: Fault | None = None,
    two_operations: bool = False,
) -> Iterator[SimulatedPass]:
    """The life of one tool. Most are run past the limit; every sixth is retired before it.

    `passes` is a typical life, and `samples` the length of a record at the lowest speed; both default to the
    set-up's own. A pass depends on `seed` and `index` alone, so a fault changes nothing before it strikes.
    """
    process, machine = simulated_process(setup), SETUPS[setup]
    if isinstance(fault, DeadSensor) and fault.channel not in (None, *process.channels):
        raise InputError(f"{setup} has no channel {fault.channel}. Choose one of {', '.join(process.channels)}.")
    passes, settings = passes or machine.PASSES, machine.settings_of(index)
    random = np.random.default_rng([seed, index, 0])
    retired_um = LIMIT_UM * (random.uniform(0.65, 0.85) if index % 6 == 5 else random.uniform(1.1, 1.4))
    life_passes = passes * machine.relative_life(settings)
    for cutting in wear_out(
        random, settings, life_passes=life_passes, flutes=process.teeth or 1, fault=fault, two_operations=two_operations
    ):
        mounting, noise = (np.random.default_rng([seed, index, stream]) for stream in (1, 1 + cutting.number))
        signals = machine.record(cutting, mounting, noise, samples or machine.SAMPLES).astype(np.float32)
        if isinstance(fault, DeadSensor) and cutting.number >= fault.at_pass:
            signals[process.channels.index(fault.channel or process.channels[0])] = 0
        pass_ = Pass(
            tool=f"T{index + 1:02}",
            number=cutting.number,
            settings={**settings, "operation": cutting.operation} if cutting.operation else settings,
            tool_age_s=round(cutting.number * machine.pass_s(settings, passes), 1),
            machine=f"{machine.MACHINE}-{index % 3 + 1}",
            operation=cutting.operation,
        )
        reading_um = max(0.0, float(round(cutting.wear_um * noise.normal(1, 0.025) + noise.normal(0, 3))))
        yield SimulatedPass(pass_, signals.astype(np.float64), reading_um, cutting.wear_um)
        if cutting.wear_um > retired_um:
            return


def simulate(
    setup: str, folder: Path, *, tools: int | None = None, first_tool: int = 0, measure_every: int = 1, **options: Any
) -> Path:
    """Writes a dataset folder. The options are those of `simulate_tool`, and apply to every tool."""
    process, folder = simulated_process(setup, two_operations=options.get("two_operations", False)), Path(folder)
    rows = []
    for index in range(first_tool, first_tool + (tools or SETUPS[setup].TOOLS)):
        for each in simulate_tool(setup, index, **options):
            file = folder / "signals" / each.pass_.tool / f"{each.pass_.number:03}.npy"
            file.parent.mkdir(parents=True, exist_ok=True)
            np.save(file, each.signals.astype(np.float32).T)
            measured = measure_every > 0 and each.pass_.number % measure_every == 0
            rows.append(Row(each.pass_, file, each.wear_um if measured else None, recorded=True))
    write_process(folder / "process.yaml", process)
    write_passes(folder, process, rows)
    return folder
