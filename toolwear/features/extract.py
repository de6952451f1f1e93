"""The one way from signals to features, for training and serving alike."""

import importlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from toolwear.errors import InputError
from toolwear.features.cut import Cut, steady_cut
from toolwear.features.profile import describe_record
from toolwear.passes import Pass, Signals
from toolwear.process import Process

BASE_SETS = ("statistics", "bands")
"""Always computed: checks, steps and drift read them."""
SETS = (*BASE_SETS, "teeth", "window", "cwt", "scattering")
EXCERPT_SAMPLES = 1024


@dataclass(frozen=True)
class Features:
    values: Mapping[str, float] = field(default_factory=dict)
    faults: Mapping[str, str] = field(default_factory=dict)
    excerpt: np.ndarray | None = None
    """Shape (2, samples): the first and the last samples of the lead channel's steady cut."""


def extract(process: Process, pass_: Pass, signals: Signals | None, sets: Sequence[str]) -> Features:
    if signals is None or not process.channels:
        return Features(faults=dict.fromkeys(process.channels, "missing"))
    cut, faults = steady_cut(signals, process, pass_)
    values = {
        f"{name}/{key}": float(value)
        for name in sets
        for key, value in _compute(name, cut, process).items()
        if math.isfinite(value)
    }
    lead = cut.channels.get(cut.lead)
    excerpt = None if lead is None else np.stack([lead[:EXCERPT_SAMPLES], lead[-EXCERPT_SAMPLES:]])
    return Features(values | describe_record(signals, cut, process), faults, excerpt)


def channel_of(feature: str) -> str:
    """The channel of `set/channel/quantity`, or the name of `indicator/name`. Either may hold slashes itself."""
    kind, _, rest = feature.partition("/")
    return rest if kind == "indicator" else rest.rpartition("/")[0]


def _compute(name: str, cut: Cut, process: Process) -> dict[str, float]:
    module, _, variant = name.partition("_")
    if module not in SETS:
        raise InputError(f"params.yaml: there is no feature set {name!r}. Choose from {', '.join(SETS)}.")
    features = importlib.import_module(f"toolwear.features.{module}").features
    return features(cut, process, variant=variant) if variant else features(cut, process)
