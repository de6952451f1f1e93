"""The first two principal components of the lead channel's wavelet scattering, with J = 6 and Q = 16."""

import copy
from functools import lru_cache
from typing import Any

import numpy as np
from kymatio.scattering1d.backend.numpy_backend import NumpyBackend1D
from kymatio.scattering1d.filter_bank import scattering_filter_factory

# `kymatio.numpy` can't be imported beside SciPy 1.17.
from kymatio.scattering1d.frontend.numpy_frontend import ScatteringNumPy1D
from scipy import fft

from toolwear.datasets.process import Process
from toolwear.features.components import STRETCH_SAMPLES, options_in, principal_scores, stretches_of
from toolwear.signals.cut import Cut

J, Q = 6, 16


class _Backend(NumpyBackend1D):
    """Kymatio's own, less the work that it does on zeros and copies."""

    @classmethod
    def rfft(cls, x: np.ndarray) -> np.ndarray:
        return fft.fft(x)

    @classmethod
    def subsample_fourier(cls, x: np.ndarray, k: int) -> np.ndarray:
        return x if k == 1 else x.reshape(-1, k, x.shape[-1] // k).sum(axis=-2) * np.float32(1 / k)


def features(cut: Cut, process: Process, *, variant: str = "") -> dict[str, float]:
    """Paths of the first and second order, or with `first` of the first alone. Order zero, the level, is left out."""
    options = options_in("scattering", variant, ["first", "whole"])
    if cut.lead not in cut.channels:
        return {}
    stretches = stretches_of(cut.channels[cut.lead], whole="whole" in options)
    # Scattering is proportional to the signal, so it can run in single precision at any scale.
    unit = stretches.std() or 1.0
    transform = _transform(stretches.shape[1], 1 if "first" in options else 2)
    paths = unit * np.hstack(transform((stretches / unit).astype(np.float32))[:, 1:], dtype=np.float64)
    return principal_scores(paths @ paths.T / paths.shape[1], cut.lead)


def _transform(samples: int, order: int) -> ScatteringNumPy1D:
    """Filters depend only on the padded length, a power of two, and take longer to build than to apply."""
    transform = copy.copy(_template())
    transform.shape, transform.max_order, transform.backend = (samples,), order, _Backend
    transform.build()
    transform.phi_f, transform.psi1_f, transform.psi2_f = _filters(transform.pad_left + samples + transform.pad_right)
    return transform


@lru_cache(maxsize=1)
def _template() -> ScatteringNumPy1D:
    return ScatteringNumPy1D(J, STRETCH_SAMPLES, Q)


@lru_cache(maxsize=4)
def _filters(padded: int) -> tuple[Any, Any, Any]:
    like = _template()
    low, first, second = scattering_filter_factory(
        padded, J, like.Q, like.T, r_psi=like.r_psi, sigma0=like.sigma0, alpha=like.alpha
    )
    for each in (low, *first, *second):
        # Far tails would be subnormal in single precision, which is many times slower to multiply.
        each["levels"] = [np.where(abs(level) > 1e-12, level, 0).astype(np.float32) for level in each["levels"]]
    return low, first, second
