"""Extra trees on what the linear member leaves. Trees alone could never call a tool more worn than any in training."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sklearn
import treelite
from sklearn.ensemble import ExtraTreesRegressor

from toolwear.models.member import Member
from toolwear_training.fitting.members import linear
from toolwear_training.fitting.members.design import design_of
from toolwear_training.fitting.table import Table


def fit(tables: Sequence[Table], *, trees: int = 40) -> list[Member]:
    members = []
    for table, line in zip(tables, linear.fit(tables), strict=True):
        design = design_of(table, passes_a_tool=40, most_rows=3000, between=True)
        left = design.root - np.maximum(design.rows @ line.arrays["slopes"] + line.arrays["intercept"], 0)
        forest = ExtraTreesRegressor(trees, min_samples_leaf=2, max_features=0.5, max_leaf_nodes=256, random_state=0)
        with sklearn.config_context(skip_parameter_validation=True):
            forest.fit(design.rows, left)
        members.append(replace(line, blobs={"trees": treelite.sklearn.import_model(forest).serialize_bytes()}))
    return members
