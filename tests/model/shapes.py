"""Simulated processes that break what the demo set-ups assume, and the life curve with them.

Each has indicators and no signals. They show whether training copes with a shape, and nothing about a real process.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from toolwear.datasets.dataset import Row
from toolwear.passes import Pass
from toolwear.process import Process

PROCESS = Process(300, 100, indicators=("load", "vibration", "hum"), settings=("speed", "coolant"), simulated=True)

Shape = Callable[[Generator, float, bool], NDArray[np.float64]]
"""From the speed, over the usual one, and whether coolant is on, to the true wear in µm after each pass."""


def _levelling_off(random: Generator, speed: float, coolant: bool) -> NDArray[np.float64]:
    """Settings set the level that wear settles at. Some records are ten times as long as others."""
    passes = np.arange(1, random.choice([5, 5, 8, 50]) + 1)
    level_um = 200 * speed * (0.7 if coolant else 1) * random.lognormal(0, 0.08)
    return level_um * (1 - 0.6 * np.exp(-passes / 4))


def _starting_worn(random: Generator, speed: float, coolant: bool) -> NDArray[np.float64]:
    return random.uniform(0, 180) + 12 * speed**2 * random.lognormal(0, 0.15) * np.arange(1, 13)


def _with_a_best_speed(random: Generator, speed: float, coolant: bool) -> NDArray[np.float64]:
    """A built-up edge wears a dry tool at low speeds, as heat does at high ones."""
    rate = 1 + (4 if coolant else 12) * np.log(speed) ** 2
    return 40 + 14 * rate * random.lognormal(0, 0.08) * np.arange(1, 11)


def _in_jumps(random: Generator, speed: float, coolant: bool) -> NDArray[np.float64]:
    return 50 + np.cumsum(4 + random.exponential(50, 16) * (random.random(16) < 0.2))


def _unrelated_to_age(random: Generator, speed: float, coolant: bool) -> NDArray[np.float64]:
    """Each pass is measured at a place of its own, and the places differ more than the tool wears."""
    return 150 * random.lognormal(0, 0.1) * random.lognormal(0, 0.2, random.integers(4, 16))


def _one_pass_a_tool(random: Generator, speed: float, coolant: bool) -> NDArray[np.float64]:
    return np.array([150 * speed * random.lognormal(0, 0.4)])


SHAPES: dict[str, Shape] = {
    "levelling-off": _levelling_off,
    "starting-worn": _starting_worn,
    "best-speed": _with_a_best_speed,
    "jumps": _in_jumps,
    "unrelated-to-age": _unrelated_to_age,
    "one-pass-a-tool": _one_pass_a_tool,
}


def shaped_rows(shape: str, tools: int, *, seed: int = 0, telling: float = 1.0) -> list[Row]:
    """Every pass of so many tools of `PROCESS`, measured.

    The load rises by `telling` times 30% for each 300 µm. The vibration follows the wear too, but saturates, and the
    hum is noise. Every tool has a gain of its own.
    """
    random, rows = np.random.default_rng(seed), []
    for tool in range(tools):
        speed, coolant = (0.7, 1.0, 1.4)[tool % 3], tool % 2 == 0
        settings: dict[str, float | str] = {"speed": 100 * speed, "coolant": "on" if coolant else "off"}
        load_gain, vibration_gain = random.lognormal(0, [0.03, 0.1])
        for number, wear_um in enumerate(SHAPES[shape](random, speed, coolant), 1):
            load = load_gain * speed**-0.2 * (1 + telling * wear_um / 1000) * random.lognormal(0, 0.02)
            vibration = vibration_gain * (1 + telling * np.tanh(wear_um / 150)) * random.lognormal(0, 0.08)
            indicators = {"load": float(load), "vibration": float(vibration), "hum": random.lognormal()}
            pass_ = Pass(f"T{tool + 1:02}", number, settings=settings, indicators=indicators)
            rows.append(Row(pass_, None, max(round(wear_um + random.normal(0, 4)), 0.0), recorded=True))
    return rows
