"""A power law, which leans on no life curve: `log(wear + shift) = a + b * log(age) + effects . settings`.

With `b` below 1 wear levels off, and the settings set the level. It is fitted by ridge regression.
"""

import numpy as np

from toolwear.models.member import Member
from toolwear_training.fitting.members.design import stretch_to
from toolwear_training.fitting.ridge import ridge
from toolwear_training.fitting.table import Table

SHIFT_SHARE = 0.1
"""Of the mean wear. It gives a reading of zero a logarithm."""


def fit(table: Table) -> Member:
    columns = ("log_age", *table.named("mean_setting:"))
    at = table.sample(passes_a_tool=30, most_rows=6000, interpolated=False)
    rows, wear_um = table.select(columns)[at], table.filled_um[at]
    shift_um = SHIFT_SHARE * max(wear_um.mean(), 1.0)
    centre, stretch, log_wear = rows.mean(axis=0), stretch_to(rows, np.ones(len(columns))), np.log(wear_um + shift_um)
    fitted = ridge((rows - centre) * stretch, log_wear - log_wear.mean(), table.tool[at])
    slopes = fitted[1:] * stretch
    intercept = log_wear.mean() + fitted[0] - centre @ slopes
    arrays = {"slopes": slopes, "intercept": np.array([intercept]), "shift_um": np.array([shift_um])}
    return Member("power_law", columns, arrays)
