"""Extremely randomised trees on the wear itself, which assume no shape.

Trees alone could never call a tool more worn than any in training. So whatever a trend says beyond its own highest
value in training is added: the `linear` member's trend, or without sensors the life curve's.
"""

import numpy as np
import sklearn
import treelite
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier
from sklearn.tree import ExtraTreeRegressor

from toolwear.models.member import Floats, Member, runner_on
from toolwear_training.fitting.members import age_only, linear
from toolwear_training.fitting.options import Count
from toolwear_training.fitting.table import Table

MOST_LEAVES = 256
"""It bounds a model's size in a large plant."""
BLIND_LEAF_ROWS = 3
"""Age and settings can't tell two tools apart, so a leaf averages at least so many rows."""


def fit(table: Table, *, trees: Count = 20, sensors: bool = True) -> Member | None:
    trend = linear.fit(table) if sensors else age_only.fit(table)
    if trend is None:
        return None
    columns = (*trend.columns, "log_age", *table.named("mean_setting:"))
    at = table.sample(passes_a_tool=30, most_rows=3000, interpolated=True)
    rows = table.select(columns)[at]
    # Blind trees are the rival that leans on no curve, so they get no prior to split on.
    split_on = rows if sensors else rows * (np.array(columns) != "prior")
    forest = extra_trees(split_on, table.filled_um[at], trees=trees, leaf_rows=1 if sensors else BLIND_LEAF_ROWS)
    arrays = {
        "slopes": np.pad(trend.arrays["slopes"], (0, len(columns) - len(trend.columns))),
        "intercept": trend.arrays["intercept"],
        "ceiling_um": runner_on(trend, columns)(rows, None)[0].max(axis=0),
    }
    return Member("trees", columns, arrays, {"trees": serialized(forest)})


def extra_trees(rows: Floats, target: Floats, *, trees: int, leaf_rows: int) -> ExtraTreesRegressor:
    """Grown one by one: on a few hundred rows, the forest's own `fit` spends most of its time cloning and checking."""
    forest, random, single = ExtraTreesRegressor(trees), np.random.RandomState(0), rows.astype(np.float32)
    options = {"min_samples_leaf": leaf_rows, "max_leaf_nodes": MOST_LEAVES, "random_state": random}
    with sklearn.config_context(skip_parameter_validation=True):
        forest.estimators_ = [
            ExtraTreeRegressor(**options).fit(single, target, check_input=False) for _ in range(trees)
        ]
    forest.n_features_in_, forest.n_outputs_ = rows.shape[1], 1
    return forest


def serialized(forest: ExtraTreesRegressor | RandomForestClassifier) -> bytes:
    return treelite.sklearn.import_model(forest).serialize_bytes()
