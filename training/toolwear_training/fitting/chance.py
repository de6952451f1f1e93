"""Whether any sensor follows wear more closely than the best of so many would by chance.

Held-out errors alone can't tell. With a dozen tools, a member that reads only noise often wins them by luck.
"""

import numpy as np
from scipy.special import betainc

from toolwear.features.extract import BASE_SETS
from toolwear.models.member import Floats
from toolwear_training.fitting.inputs import PASSES_A_TOOL, comparable_runs
from toolwear_training.fitting.table import Table, input_columns

SIGNIFICANCE = 0.05
"""Sensors that are pure noise are still read in at most this share of plants."""
MOST_ROWS = 6000


def sensors_follow_wear(table: Table) -> bool:
    """The best feature's p-value, times the number of features (Bonferroni's correction), is under `SIGNIFICANCE`."""
    at = table.sample(passes_a_tool=PASSES_A_TOOL, most_rows=MOST_ROWS, interpolated=True)
    levels, features = table.select(table.named("level:"))[at], input_columns(table, BASE_SETS, settings=False)
    p_values = within_run_p_values(levels, np.sqrt(table.filled_um[at]), comparable_runs(table.tool[at]))
    return bool((len(features) * p_values < SIGNIFICANCE).any())


def within_run_p_values(features: Floats, root: Floats, run: np.ndarray) -> Floats:
    """Of each feature's slope on the root of the wear, in a regression with an intercept for each run.

    This is the two-sided t test, written in the correlation `r`: `p = I(1 - r ** 2; freedom / 2, 1 / 2)`, where `I` is
    the regularised incomplete beta function. The rows are sorted by run.
    """
    _, starts, index, counts = np.unique(run, return_index=True, return_inverse=True, return_counts=True)
    freedom = len(run) - len(starts) - 1
    if freedom < 1:
        return np.ones(features.shape[1])
    columns = np.column_stack([root, features])
    centred = columns - (np.add.reduceat(columns, starts) / counts[:, None])[index]
    squares = np.square(centred).sum(axis=0)
    explained = (centred[:, 0] @ centred[:, 1:]) ** 2 / (squares[0] * squares[1:] + 1e-24)
    return betainc(freedom / 2, 1 / 2, np.maximum(1 - explained, 0))
