"""The load of each pass within its taught limits, as coordinates for the template's SVG."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from toolwear_services.page.chart import HEADROOM, MOST_TICKS, Box, ticks

SHOWN_PASSES = 80
"""The edge's last. More would be too narrow to tell apart."""
BOX = Box(height=230, bottom=166)


@dataclass(frozen=True)
class Mark:
    """One pass. Its limits are a bar of its own, since the next pass may be in a place with other limits."""

    x: float
    y: float
    limits_y: tuple[float, float] | None
    is_outside: bool


@dataclass(frozen=True)
class LoadChart:
    name: str
    marks: list[Mark]
    bar_width: float
    pass_ticks: list[tuple[float, str]]
    load_ticks: list[tuple[float, str]]
    box: Box = BOX


def load_charts(loads_by_pass: Mapping[int, Mapping[str, Any]]) -> list[LoadChart]:
    """From the answers' `loads`, a chart for each load that is not always 0."""
    names = {name for loads in loads_by_pass.values() for name, load in loads.items() if load["percent"] or load["low"]}
    return [_chart(name, loads_by_pass) for name in sorted(names)]


def _chart(name: str, loads_by_pass: Mapping[int, Mapping[str, Any]]) -> LoadChart:
    loads = {number: each[name] for number, each in loads_by_pass.items() if name in each}
    start = min(loads_by_pass) - 1
    span = max(max(loads_by_pass) + 1 - start, MOST_TICKS)
    top = HEADROOM * max(1, *(max(load["percent"], load["high"] or 0) for load in loads.values()))

    def x(number: float) -> float:
        return round(BOX.left + (BOX.right - BOX.left) * (number - start) / span, 1)

    def y(percent: float) -> float:
        return round(BOX.bottom - (BOX.bottom - BOX.top) * percent / top, 1)

    def mark(number: int, percent: float, low: float | None, high: float | None) -> Mark:
        if low is None or high is None:
            return Mark(x(number), y(percent), None, is_outside=False)
        return Mark(x(number), y(percent), (y(low), y(high)), is_outside=not low <= percent <= high)

    return LoadChart(
        name,
        marks=[mark(number, **load) for number, load in loads.items()],
        bar_width=x(start + 1) - x(start),
        pass_ticks=[(x(start + tick), f"{start + tick:.0f}") for tick in ticks(span)],
        load_ticks=[(y(tick), f"{tick:g}") for tick in ticks(top)[::2]],
    )
