"""An edge's wear curve, as coordinates for the template's SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from toolwear.store.summaries import Inspection

HEADROOM = 1.15
"""The top of the chart over the highest thing in it, which leaves room for the limit's label."""
MOST_TICKS = 8

Point = tuple[float, float]
Estimate = tuple[int, float, float, float]
"""A pass, and the low end, the median and the high end of its wear in µm."""


@dataclass(frozen=True)
class Box:
    """The picture's size, and the plot's edges within it."""

    width: int = 760
    height: int = 380
    left: int = 92
    right: int = 736
    top: int = 16
    bottom: int = 316


@dataclass(frozen=True)
class DrawnCurve:
    line: list[Point]
    band: list[Point]


@dataclass(frozen=True)
class Chart:
    box: Box
    answered: DrawnCurve
    projected: DrawnCurve
    readings: list[Point]
    doubted: list[Point]
    limit_um: float
    limit_y: float
    pass_ticks: list[tuple[float, str]]
    wear_ticks: list[tuple[float, str]]


def chart_of(
    answered: Sequence[Estimate], projected: Sequence[Estimate], readings: Sequence[Inspection], limit_um: float
) -> Chart:
    """The projection is cut off at the top, since its far end would squeeze all that has happened."""
    box, measured = Box(), [(each.number, each.wear_um) for each in readings]
    last_pass = max([MOST_TICKS, *(number + 1 for number, *_ in (*answered, *projected, *measured))])
    top_um = HEADROOM * max([limit_um, *(highest_um for *_, highest_um in (*answered, *measured))])

    def at(number: float, wear_um: float) -> Point:
        x = box.left + (box.right - box.left) * number / last_pass
        y = box.bottom - (box.bottom - box.top) * min(wear_um / top_um, 1)
        return round(x, 1), round(y, 1)

    def curve(estimates: Sequence[Estimate]) -> DrawnCurve:
        above = [at(number, high_um) for number, _, _, high_um in estimates]
        below = [at(number, low_um) for number, low_um, _, _ in estimates]
        line = [at(number, median_um) for number, _, median_um, _ in estimates if median_um <= top_um]
        return DrawnCurve(line, above + below[::-1])

    return Chart(
        box=box,
        answered=curve(answered),
        projected=curve(projected),
        readings=[at(each.number, each.wear_um) for each in readings if not each.doubted],
        doubted=[at(each.number, each.wear_um) for each in readings if each.doubted],
        limit_um=limit_um,
        limit_y=at(0, limit_um)[1],
        pass_ticks=[(at(tick, 0)[0], f"{tick:g}") for tick in ticks(last_pass)],
        wear_ticks=[(at(0, tick)[1], f"{tick:g}") for tick in ticks(top_um)],
    )


def ticks(end: float) -> list[float]:
    """Round values from 0."""
    least_step = end / MOST_TICKS
    decade = 10 ** math.floor(math.log10(least_step))
    step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= least_step)
    return [step * index for index in range(int(end / step) + 1)]
