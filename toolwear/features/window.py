"""Statistics of the last samples of the lead channel's steady cut: what a forecaster predicts for the next pass."""

from toolwear.errors import InputError
from toolwear.features.cut import Cut, Samples
from toolwear.features.statistics import describe
from toolwear.process import Process


def features(cut: Cut, process: Process, *, variant: str = "") -> dict[str, float]:
    """`variant` is the window's length in samples. A shorter cut is taken whole."""
    samples = samples_in("window", variant)
    return describe_window(cut.channels[cut.lead][-samples:], cut.lead) if cut.lead in cut.channels else {}


def describe_window(samples: Samples, channel: str) -> dict[str, float]:
    return {f"{channel}/{quantity}": value for quantity, value in describe(samples).items()}


def samples_in(name: str, variant: str) -> int:
    if not variant.isdecimal() or not int(variant):
        raise InputError(f"params.yaml: the feature set {name} takes a number of samples, as in {name}_400.")
    return int(variant)
