"""How every plot looks, in the report and in the studies."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

# Told apart also without colour vision.
BLUE, ORANGE, GREEN, RED, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#6b7280"

_STYLE = {
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, RED], marker=list("os^D")),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "legend.frameon": False,
    "lines.markersize": 4,
    "svg.fonttype": "none",
    "svg.hashsalt": "toolwear",
    # A tool's name may hold dollar signs.
    "text.parse_math": False,
}


@contextmanager
def drawing() -> Iterator[None]:
    """A figure is both made and saved within this."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        # The browser draws the text, with fonts that Matplotlib lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def panels(count: int, *, across: int = 4, height_in: float = 2.3, **shared: bool) -> tuple[Figure, list[Axes]]:
    across = min(across, count)
    down = -(-count // across)
    figure = Figure(figsize=(10.5, 0.5 + height_in * down), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False, **shared).flat)  # type: ignore[call-overload]
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def legend_above(figure: Figure) -> None:
    handles = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(handles.values(), handles.keys(), loc="outside upper left", ncols=len(handles))
