"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), which assume no shape.

Each tree sees only some of the tools. A tree can learn a tool by heart, and would then give its quirks to every tool
that is like it.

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

SEEN_TOOLS, BLIND_SEEN_TOOLS = 0.66, 0.55
"""The share of the tools that each tree is grown on, rounded up. Without sensors, more of what it sees is luck."""
LEAST_SEEN_TOOLS = 3
"""Or all, where there are fewer: then no tool can be spared."""
MOST_LEAVES = 256
"""It bounds a model's size in a large plant."""
BLIND_LEAF_ROWS = 2
"""Age and settings can't tell two tools apart, so a leaf averages at least so many rows."""


def fit(table: Table, *, trees: Count = 20, sensors: bool = True) -> Member | None:
    trend = linear.fit(table) if sensors else age_only.fit(table)
    if trend is None:
        return None
    columns = (*trend.columns, "log_age", *table.named("mean_setting:"))
    at = table.sample(passes_a_tool=30, most_rows=3000, interpolated=True)
    rows, wear_um, tool = table.select(columns)[at], table.filled_um[at], table.tool[at]
    if sensors:
        forest = extra_trees(rows, wear_um, tool, trees=trees, seen_tools=SEEN_TOOLS, leaf_rows=1)
    else:
        # Here a leaf holds tools that wore unlike. One that ran away pulls the mean of their roots less.
        root = np.sqrt(wear_um)
        forest = extra_trees(rows, root, tool, trees=trees, seen_tools=BLIND_SEEN_TOOLS, leaf_rows=BLIND_LEAF_ROWS)
        for tree in forest.estimators_:
            tree.tree_.value[:] **= 2
    arrays = {
        "slopes": np.pad(trend.arrays["slopes"], (0, len(columns) - len(trend.columns))),
        "intercept": trend.arrays["intercept"],
        "ceiling_um": runner_on(trend, columns)(rows, None)[0].max(axis=0),
    }
    return Member("trees", columns, arrays, {"trees": serialized(forest)})


def extra_trees(
    rows: Floats, target: Floats, tool: np.ndarray, *, trees: int, seen_tools: float, leaf_rows: int
) -> ExtraTreesRegressor:
    """Grown one by one: on a few hundred rows, the forest's own `fit` spends most of its time cloning and checking."""
    forest, random, single = ExtraTreesRegressor(trees), np.random.RandomState(0), rows.astype(np.float32)
    tools, index = np.unique(tool, return_inverse=True)
    forest.estimators_ = []
    with sklearn.config_context(skip_parameter_validation=True):
        for _ in range(trees):
            seen = random.permutation(len(tools))[index] < max(seen_tools * len(tools), LEAST_SEEN_TOOLS)
            tree = ExtraTreeRegressor(min_samples_leaf=leaf_rows, max_leaf_nodes=MOST_LEAVES, random_state=random)
            forest.estimators_.append(tree.fit(single[seen], target[seen], check_input=False))
    forest.n_features_in_, forest.n_outputs_ = rows.shape[1], 1
    return forest


def serialized(forest: ExtraTreesRegressor | RandomForestClassifier) -> bytes:
    return treelite.sklearn.import_model(forest).serialize_bytes()
