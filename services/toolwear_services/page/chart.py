"""An edge's wear curve, as coordinates for the template's SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

WIDTH, HEIGHT = 760, 340
LEFT, RIGHT, TOP, BOTTOM = 76, 740, 16, 290


@dataclass(frozen=True)
class Chart:
    estimates: list[tuple[float, float]]
    band: list[tuple[float, float]]
    measurements: list[tuple[float, float]]
    limit_y: float
    pass_ticks: list[tuple[float, str]]
    wear_ticks: list[tuple[float, str]]


def chart_of(answers: Sequence[Any], measurements: Sequence[Any], limit_um: float) -> Chart:
    estimated = [row for row in answers if row.estimate_um is not None]
    last_pass = max([5, *(row.number + 1 for row in (*answers, *measurements))])
    top_um = 1.1 * max([limit_um, *(row.high_um for row in estimated), *(row.wear_um for row in measurements)])

    def at(number: float, wear_um: float) -> tuple[float, float]:
        return round(LEFT + (RIGHT - LEFT) * number / last_pass, 1), round(
            BOTTOM - (BOTTOM - TOP) * wear_um / top_um, 1
        )

    return Chart(
        estimates=[at(row.number, row.estimate_um) for row in estimated],
        band=[at(row.number, row.high_um) for row in estimated]
        + [at(row.number, row.low_um) for row in estimated[::-1]],
        measurements=[at(row.number, row.wear_um) for row in measurements],
        limit_y=at(0, limit_um)[1],
        pass_ticks=[(at(tick, 0)[0], f"{tick:g}") for tick in _ticks(last_pass)],
        wear_ticks=[(at(0, tick)[1], f"{tick:g}") for tick in _ticks(top_um)],
    )


def _ticks(end: float) -> list[float]:
    """Up to nine round values from 0."""
    decade = 10 ** math.floor(math.log10(end / 8))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= end / 8)
    return [step * index for index in range(int(end / step) + 1)]
