"""A constant: the median of training's readings. It earns weight where tools differ more than they wear."""

import numpy as np

from toolwear.models.member import Member
from toolwear_training.fitting.table import Table


def fit(table: Table) -> Member:
    median_um = np.median(table.filled_um[table.sample(passes_a_tool=30, most_rows=6000, interpolated=False)])
    return Member("trend", ("log_age",), {"slopes": np.zeros(1), "intercept": np.sqrt([median_um])})
