"""The forecast signal beside the last one, as coordinates for the SVG of forecast.html."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from toolwear_services.page.chart import Box, Point

BOX = Box(height=240, bottom=200)
GAP = 24
"""Between the two signals."""


@dataclass(frozen=True)
class SignalChart:
    box: Box
    last: list[Point]
    forecast: list[Point]
    ticks: list[tuple[float, str]]


def signal_chart(forecast: Mapping[str, Any] | None) -> SignalChart | None:
    """`forecast` is that of `explain.methods`. Both signals are drawn to one scale, so that they can be compared."""
    if not forecast:
        return None
    both = [*forecast["last_signal"], *forecast["signal"]]
    low, high, middle = min(both), max(both), (BOX.left + BOX.right) / 2

    def line(samples: Sequence[float], left: float, right: float) -> list[Point]:
        x, y = np.linspace(left, right, len(samples)), np.interp(samples, (low, high), (BOX.bottom, BOX.top))
        return list(zip(x.round(1).tolist(), y.round(1).tolist(), strict=True))

    return SignalChart(
        BOX,
        last=line(forecast["last_signal"], BOX.left, middle - GAP / 2),
        forecast=line(forecast["signal"], middle + GAP / 2, BOX.right),
        ticks=[(BOX.bottom, f"{low:.4g}"), (BOX.top, f"{high:.4g}")],
    )
