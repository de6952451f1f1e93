"""The life curve as it is: age and settings, no sensors."""

from collections.abc import Sequence

import numpy as np

from toolwear.models.member import Member
from toolwear_training.fitting.table import Table


def fit(tables: Sequence[Table]) -> list[Member]:
    return [Member("trend", ("prior",), {"slopes": np.ones(1), "intercept": np.zeros(1)}) for _ in tables]
