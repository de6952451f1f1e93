"""The life curve as it is: age and settings, no sensors."""

import numpy as np

from toolwear.models.member import Member
from toolwear_training.fitting.table import Table


def fit(table: Table) -> Member:
    return Member("trend", ("prior",), {"slopes": np.ones(1), "intercept": np.zeros(1)})
