"""The recursive 1D CNN, with the result of the plain recursion for a fifth of its arithmetic.

The window slides by one sample, so the filters' response at each position is computed once and kept. Over the steps,
the first dense layer is then a convolution of those responses, one for each of the stride's three phases:

    hidden[turn] = sum over lag of by_lag[lag] . response[turn - lag]

A response depends on the forecast so far, so no single FFT can do it. Instead a stretch of turns is halved: the first
half is forecast, its share in the second half is added by FFT, and then the second half is forecast. This is known as
relaxed, or online, convolution.
"""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

STRIDE = 3
_DIRECT_TURNS = 9
"""So few are quicker without an FFT."""


def continuing(weights: Mapping[str, np.ndarray], farthest: float) -> Callable[[np.ndarray], np.ndarray]:
    """`weights` holds `kernel_N` and `bias_N` of the convolution (0) and of the dense layers (1 to 3)."""
    (filters, wide, narrow, last), biases = ([weights[f"{kind}_{n}"] for n in range(4)] for kind in ("kernel", "bias"))
    filters = filters[:, 0]
    size, count = filters.shape
    by_lag = wide.reshape(-1, count, wide.shape[1])[::-1]
    share_ahead, known_turns = _convolving(by_lag), len(by_lag) - 1

    def proceed(known: np.ndarray) -> np.ndarray:
        turns = -(-len(known) // STRIDE)
        samples = np.concatenate([known, np.empty(STRIDE * turns, np.float32)])
        stretches = sliding_window_view(samples, size)
        past = np.maximum(stretches[: STRIDE * known_turns] @ filters + biases[0], 0).reshape(-1, STRIDE, count)
        hidden = biases[1] + share_ahead(past, turns, 2 * max(known_turns, turns))
        responses = np.empty((turns, STRIDE, count), np.float32)

        def step(turn: int, phase: int) -> None:
            """Earlier turns have their share in `hidden` already."""
            at = STRIDE * turn + phase
            responses[turn, phase] = np.maximum(stretches[STRIDE * known_turns + at] @ filters + biases[0], 0)
            first = np.maximum(hidden[turn, phase] + responses[turn, phase] @ by_lag[0], 0)
            second = np.maximum(first @ narrow + biases[2], 0)
            samples[len(known) + at] = min(max((second @ last + biases[3])[0], -farthest), farthest)

        def forecast(begin: int, end: int, length: int) -> None:
            """`length` is that of the longest stretch at this depth, so that all of them share one spectrum."""
            if length <= _DIRECT_TURNS:
                for turn in range(begin, end):
                    for phase in range(STRIDE):
                        step(turn, phase)
                    # A lag's weights serve all three phases while they are in the processor's cache.
                    shares = responses[turn, :, None] @ by_lag[1 : end - turn, None]
                    hidden[turn + 1 :][: len(shares)] += shares[:, :, 0]
                return
            middle, half = (begin + end) // 2, -(-length // 2)
            forecast(begin, middle, half)
            hidden[middle:end] += share_ahead(responses[begin:middle], end - middle, length)
            forecast(middle, end, half)

        forecast(0, turns, turns)
        return samples[len(known) :][: len(known)]

    return proceed


def _convolving(by_lag: np.ndarray) -> Callable[[np.ndarray, int, int], np.ndarray]:
    """A function from responses, shape (turns, phases, filters), to their share in so many turns that follow them.

    Its last argument is the FFT's least length, no less than the two numbers of turns together. The weights' spectra
    are kept for each length: 270 MB at the published size.
    """
    # Most models hold no CNN, and their servers are spared this import.
    from scipy import fft

    @cache
    def spectrum(length: int) -> np.ndarray:
        return fft.rfft(by_lag[:length], length, axis=0)[:, None]

    def share_ahead(responses: np.ndarray, turns: int, length: int) -> np.ndarray:
        length = fft.next_fast_len(length, real=True)
        summed = fft.rfft(responses, length, axis=0)[:, :, None] @ spectrum(length)
        return fft.irfft(summed[:, :, 0], length, axis=0)[len(responses) :][:turns]

    return share_ahead
