"""What the two wavelet sets share: the stretches that they read, and their principal components."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.linalg import eigh

from toolwear.errors import InputError
from toolwear.features.cut import Samples

STRETCHES = 8
STRETCH_SAMPLES = 1024
COMPONENTS = 2


def options_in(name: str, variant: str, known: Sequence[str]) -> set[str]:
    options = set(variant.split("_")) - {""}
    if options - set(known):
        raise InputError(
            f"params.yaml: there is no feature set {name}_{variant}. {name} takes _{' and _'.join(known)}."
        )
    return options


def stretches_of(samples: Samples, *, whole: bool) -> Samples:
    """Shape (stretches, samples), each about its own mean. A cut shorter than one stretch is mirrored to fill it."""
    samples = np.pad(samples, (0, max(0, STRETCH_SAMPLES - len(samples))), "reflect")
    if whole:
        stretches = samples[None]
    else:
        starts = np.linspace(0, len(samples) - STRETCH_SAMPLES, min(STRETCHES, -(-len(samples) // STRETCH_SAMPLES)))
        stretches = sliding_window_view(samples, STRETCH_SAMPLES)[starts.astype(int)]
    return stretches - stretches.mean(axis=1, keepdims=True)


def principal_scores(gram: NDArray[np.float64], channel: str) -> dict[str, float]:
    """Where each row of a coefficient matrix lies along the first two principal components of its rows.

    `gram` is the matrix times its transpose, over its length in time, so scores don't grow with the pass.
    """
    count = len(gram)
    centred = gram - gram.mean(axis=0) - gram.mean(axis=1, keepdims=True) + gram.mean()
    variances, vectors = eigh(centred, subset_by_index=(count - COMPONENTS, count - 1))
    scores = (vectors * np.sqrt(variances.clip(0))).T[::-1]
    # A component's sign is arbitrary. The first large lobe is made positive; the largest flips where two are alike.
    signs = np.sign((scores * abs(scores) / np.arange(1, count + 1)).sum(axis=1, keepdims=True))
    return {
        f"{channel}/pc{component}_{row}": score
        for component, values in enumerate((signs * scores).tolist(), 1)
        for row, score in enumerate(values, 1)
    }
