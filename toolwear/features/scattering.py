"""The first two principal components of the lead channel's wavelet scattering, with J = 6 and Q = 16."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from kymatio.scattering1d.backend.numpy_backend import NumpyBackend1D

# `kymatio.numpy` can't be imported beside SciPy 1.17.
from kymatio.scattering1d.frontend.numpy_frontend import ScatteringNumPy1D
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from toolwear.features.components import STRETCH_SAMPLES, options_in, principal_scores, stretches_of
from toolwear.features.cut import Cut
from toolwear.process import Process

J, Q = 6, 16

# Kymatio pads a block of this length by the margin at each end, which is farther than any filter reaches.
_BLOCK, _MARGIN = 5888, 1152
_BLOCKS_A_CALL = 16
_LEAST_RESPONSE = 1e-6
"""Of a filter whose peak is about 1. Below it lies only the rounding of single precision."""


@dataclass(frozen=True)
class _Piece:
    """A stretch of a filter's pass band."""

    band: slice
    """Where it lies in a real signal's spectrum, which holds no negative frequencies: those mirror the others."""
    mirrored: bool
    folded: slice
    """Where subsampling puts it."""
    response: np.ndarray


class _Filter:
    """A filter's spectrum. Most of it is nothing, and is never multiplied."""

    def __init__(self, spectrum: np.ndarray) -> None:
        self.spectrum = spectrum.astype(np.complex64)
        self.pieces = cache(self._pieces)

    def _pieces(self, k: int) -> list[_Piece]:
        """For subsampling by k."""
        whole, passed = len(self.spectrum), np.flatnonzero(abs(self.spectrum) > _LEAST_RESPONSE)
        length, pieces = whole // k, []
        breaks = (np.diff(passed) > 1) | (np.diff(passed // length) > 0) | np.diff(passed > whole // 2)
        for run in np.split(passed, np.flatnonzero(breaks) + 1):
            begin, end, mirrored = run[0], run[-1] + 1, run[0] > whole // 2
            band = slice(whole - begin, whole - end, -1) if mirrored else slice(begin, end)
            folded = slice(begin % length, begin % length + len(run))
            pieces.append(_Piece(band, mirrored, folded, self.spectrum[run] / k))
        return pieces


class _Backend(NumpyBackend1D):
    """Kymatio's own, less the work that it does on zeros. It subsamples every product, so the two are done as one."""

    @classmethod
    def rfft(cls, x: np.ndarray) -> np.ndarray:
        return fft.rfft(x)

    @classmethod
    def ifft(cls, x: np.ndarray) -> np.ndarray:
        return fft.ifft(x, overwrite_x=True)

    @classmethod
    def irfft(cls, x: np.ndarray) -> np.ndarray:
        return cls.ifft(x).real

    @classmethod
    def cdgmm(cls, x: np.ndarray, filter_: _Filter) -> tuple[np.ndarray, _Filter]:
        return x.reshape(-1, x.shape[-1]), filter_

    @classmethod
    def subsample_fourier(cls, factors: tuple[np.ndarray, _Filter], k: int) -> np.ndarray:
        x, filter_ = factors
        folded = np.zeros((len(x), len(filter_.spectrum) // k), np.complex64)
        for piece in filter_.pieces(k):
            band = x[:, piece.band]
            folded[:, piece.folded] += (band.conj() if piece.mirrored else band) * piece.response
        return folded


def features(cut: Cut, process: Process, *, variant: str = "") -> dict[str, float]:
    """Paths of the first and second order, or with `first` of the first alone. Order zero, the level, is left out."""
    options = options_in("scattering", variant, ["first", "whole"])
    if cut.lead not in cut.channels:
        return {}
    stretches = stretches_of(cut.channels[cut.lead], whole="whole" in options)
    # Scattering is proportional to the signal, so it can run in single precision at any scale.
    unit = stretches.std() or 1.0
    single, order = (stretches / unit).astype(np.float32), 1 if "first" in options else 2
    parts = (
        _in_blocks(single[0], order) if "whole" in options else [np.hstack(_transform(STRETCH_SAMPLES, order)(single))]
    )
    gram, steps = np.zeros(()), 0
    for part in parts:
        paths = unit * part[1:].astype(np.float64)
        gram, steps = gram + paths @ paths.T, steps + paths.shape[1]
    return principal_scores(gram / steps, cut.lead)


def _in_blocks(samples: np.ndarray, order: int) -> Iterator[np.ndarray]:
    """A signal's coefficients, shape (paths, steps), in parts. Blocks share one set of filters, whatever the length."""
    padded = np.pad(samples, (_MARGIN, _MARGIN + -len(samples) % _BLOCK), "reflect")
    blocks = sliding_window_view(padded, _BLOCK + 2 * _MARGIN)[::_BLOCK]
    for first in range(0, len(blocks), _BLOCKS_A_CALL):
        steps_left = -((first * _BLOCK - len(samples)) // 2**J)
        yield np.hstack(_transform(_BLOCK, order)(blocks[first : first + _BLOCKS_A_CALL]))[:, :steps_left]


@cache
def _transform(samples: int, order: int) -> ScatteringNumPy1D:
    transform = ScatteringNumPy1D(J, samples, Q, max_order=order, backend=_Backend)
    if samples == _BLOCK:
        # A block brings its own margins: the samples that really lie around it.
        transform.pad_left = transform.pad_right = 0
    for each in (transform.phi_f, *transform.psi1_f, *transform.psi2_f):
        each["levels"] = [_Filter(level) for level in each["levels"]]
    return transform
