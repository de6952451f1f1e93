"""Trees in Treelite's format. As a member, they answer in µm."""

from collections.abc import Callable

import numpy as np
import treelite

from toolwear.models.member import Floats, Member, Runner

_LARGEST = float(np.finfo(np.float32).max)


def predictor(blob: bytes) -> Callable[[Floats], Floats]:
    """From `treelite.Model.serialize_bytes()`, a function from shape (rows, columns) to (rows, outputs)."""
    trees = treelite.Model.deserialize_bytes(blob)
    outputs = int(np.sum(trees.get_header_accessor().get_field("num_class")))

    def predict(rows: Floats) -> Floats:
        if not len(rows):
            return np.empty((0, outputs))
        # scikit-learn and XGBoost round their input to single precision before they compare it with a threshold.
        rounded = rows.clip(-_LARGEST, _LARGEST).astype(np.float32, order="C")
        return treelite.gtil.predict(trees, rounded, nthread=1).reshape(-1, outputs).astype(np.float64)

    return predict


def runner(member: Member) -> Runner:
    predict = predictor(member.blobs["trees"])
    return lambda rows, memory: (predict(rows), None)
