"""Statistics of the first samples of the lead channel's steady cut: what a forecaster predicts for the next pass."""

from toolwear.datasets.process import Process
from toolwear.features.statistics import describe
from toolwear.signals.cut import Cut, Samples


def features(cut: Cut, process: Process, *, variant: str) -> dict[str, float]:
    """`variant` is the window's length in samples. A shorter cut is taken whole."""
    if cut.lead not in cut.channels:
        return {}
    return describe_window(cut.channels[cut.lead][: int(variant)], cut.lead)


def describe_window(samples: Samples, channel: str) -> dict[str, float]:
    return {f"{channel}/{quantity}": value for quantity, value in describe(samples).items()}
