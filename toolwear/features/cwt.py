"""The first two principal components of the lead channel's Morlet transform, at scales 1 to 100.

They need only the Gram matrix of the coefficients, which is the power spectrum weighted by pairs of filters. So the
coefficients themselves are never computed.
"""

from functools import cache

import numpy as np
import pywt
from scipy import fft

from toolwear.features.components import options_in, principal_scores, stretches_of
from toolwear.features.cut import Cut, Samples
from toolwear.process import Process

SCALES = np.arange(1, 101)
PRECISION = 12
# The Morlet wavelet spans 16 times its scale, and two samples of a signal interact only within one span.
_SPAN = 1620


def features(cut: Cut, process: Process, *, variant: str = "") -> dict[str, float]:
    whole = "whole" in options_in("cwt", variant, ["whole"])
    if cut.lead not in cut.channels:
        return {}
    return principal_scores(_gram(stretches_of(cut.channels[cut.lead], whole=whole)), cut.lead)


def _gram(stretches: Samples) -> Samples:
    size = fft.next_fast_len(stretches.shape[1] + _SPAN, real=True)
    spectra = fft.rfft(stretches, size)
    correlation = fft.irfft((spectra.real**2 + spectra.imag**2).sum(axis=0), size)[: _SPAN + 1]
    # The correlation is even, so the cosine transform of its near lags is the spectrum at the filters' resolution.
    power = fft.dct(correlation, type=1) / (_SPAN * stretches.size)
    power[[0, -1]] /= 2
    return (_filters() * np.repeat(power, 2)) @ _filters().T


@cache
def _filters() -> Samples:
    """The spectrum of PyWavelets' response to an impulse, a row a scale, as pairs of real and imaginary parts."""
    impulse = np.eye(1, 2 * _SPAN, _SPAN)[0]
    return fft.rfft(pywt.cwt(impulse, SCALES, "morl", method="fft", precision=PRECISION)[0]).view(np.float64)
