"""Trees in Treelite's format. As a member they answer in µm, and a trend carries them past the wear of training."""

from collections.abc import Callable

import numpy as np
import treelite

from toolwear.models.member import Floats, Member, Runner

_LARGEST = float(np.finfo(np.float32).max)


def runner(member: Member) -> Runner:
    predict, arrays = predictor(member.blobs["trees"]), member.arrays

    def run(rows: Floats, memory: Floats | None) -> tuple[Floats, None]:
        trend_um = np.maximum(np.einsum("rc,c->r", rows, arrays["slopes"]) + arrays["intercept"], 0) ** 2
        return predict(rows) + np.maximum(trend_um - arrays["ceiling_um"], 0)[:, None], None

    return run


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
