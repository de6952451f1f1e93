"""What a study is given, and what it is made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from toolwear.datasets.dataset import Row
from toolwear.process import Process
from toolwear_training.fitting.folds import Fold
from toolwear_training.pipeline.flows import Run


@dataclass(frozen=True)
class Subject:
    process: Process
    rows: Sequence[Row]
    params: Mapping[str, Any]
    """With the `published` preset applied."""
    tool: str | None = None
    """For a study of one tool."""


@dataclass(frozen=True)
class Study:
    sets: tuple[str, ...]
    """The feature sets that it reads, beyond those that are always computed."""
    cost_s: Callable[[Subject], float]
    """Roughly, on one core, at the published size."""
    tabulate: Callable[[Subject, Sequence[Fold], float, Run], pd.DataFrame]
    """Its third argument is the share of the published size that the budget allows."""
    plot: Callable[[pd.DataFrame], Figure]
