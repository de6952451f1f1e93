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


def panels(
    count: int, *, across: int = 4, height_in: float = 2.3, fitted: bool = True, **shared: bool
) -> tuple[Figure, list[Axes]]:
    """Margins that are `fitted` to the labels take three times as long to draw as fixed ones."""
    across = min(across, count)
    down = -(-count // across)
    high_in = 0.5 + height_in * down
    figure = Figure(figsize=(10.5, high_in), layout="constrained" if fitted else None)
    if not fitted:
        top, bottom = 1 - 0.65 / high_in, 0.55 / high_in
        figure.subplots_adjust(left=0.075, right=0.985, top=top, bottom=bottom, wspace=0.22, hspace=0.8 / height_in)
    axes = list(figure.subplots(down, across, squeeze=False, **shared).flat)  # type: ignore[call-overload]
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def label_edges(figure: Figure, below: str, left: str) -> None:
    figure.supxlabel(below, fontsize=10, y=0.05 / figure.get_figheight())
    figure.supylabel(left, fontsize=10, x=0.005)


def legend_above(figure: Figure) -> None:
    handles = {
        label: handle for axes in figure.axes for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    is_fitted = figure.get_layout_engine() is not None
    figure.legend(
        handles.values(), handles, loc="outside upper left" if is_fitted else "upper left", ncols=len(handles)
    )
