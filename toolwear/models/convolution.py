"""The recursive 1D CNN, arranged so that its one large matrix is read once for a block of steps, not once a step.

The window slides by one sample, so the filters' response at each position is computed once and kept. When a block
begins, most positions of its windows are already known: their share of the first dense layer is one matrix product.
Each step then adds only the positions that appeared within the block. The result is that of the plain recursion.
"""

from collections.abc import Callable, Mapping

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

STRIDE = 3
_BLOCK = 48


def continuing(weights: Mapping[str, np.ndarray], farthest: float) -> Callable[[np.ndarray], np.ndarray]:
    """`weights` holds `kernel_N` and `bias_N` of the convolution (0) and of the dense layers (1 to 3)."""
    (filters, wide, narrow, last), biases = ([weights[f"{kind}_{n}"] for n in range(4)] for kind in ("kernel", "bias"))
    filters = filters[:, 0]
    size, count = filters.shape
    positions = len(wide) // count

    def proceed(known: np.ndarray) -> np.ndarray:
        window = len(known)
        samples = np.concatenate([known, np.empty_like(known)])
        ready = window - size + 1
        responses = np.zeros((2 * window, count), np.float32)
        responses[:ready] = np.maximum(sliding_window_view(known, size) @ filters + biases[0], 0)
        for begin in range(0, window, _BLOCK):
            steps = np.arange(begin, min(begin + _BLOCK, window))
            settled = responses[steps[:, None] + STRIDE * np.arange(positions)].reshape(len(steps), -1) @ wide
            for step, early in zip(steps, settled + biases[1], strict=True):
                fresh = min(max(0, -((step - begin - ready) // STRIDE)), positions)
                recent = responses[step + STRIDE * fresh : step + STRIDE * positions : STRIDE].ravel()
                hidden = np.maximum(np.maximum(early + recent @ wide[fresh * count :], 0) @ narrow + biases[2], 0)
                end = window + step + 1
                samples[end - 1 : end] = (hidden @ last + biases[3]).clip(-farthest, farthest)
                responses[end - size] = np.maximum(samples[end - size : end] @ filters + biases[0], 0)
        return samples[window:]

    return proceed
