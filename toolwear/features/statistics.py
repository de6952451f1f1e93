"""Statistics of the whole steady cut."""

import numpy as np

from toolwear.features.cut import Cut, Samples
from toolwear.process import Process


def describe(samples: Samples) -> dict[str, float]:
    """Population moments, with kurtosis in excess of a normal distribution's. A constant has no skew or excess."""
    count = len(samples)
    mean = float(samples.mean())
    deviation = samples - mean
    # einsum keeps these off the BLAS thread pool, whose size changes the last bits. One copy of the samples serves all.
    third = float(np.einsum("i,i,i", deviation, deviation, deviation)) / count
    deviation.partition(count // 2)
    middle = deviation[count // 2] if count % 2 else (deviation[count // 2] + deviation[: count // 2].max()) / 2
    square = np.square(deviation, out=deviation)
    variance, fourth = float(square.sum()) / count, float(np.einsum("i,i", square, square)) / count
    varies = variance**2 > 0
    return {
        "mean": mean,
        "median": mean + float(middle),
        "max": float(samples.max()),
        "std": variance**0.5,
        "kurtosis": fourth / variance**2 - 3 if varies else 0.0,
        "skewness": third / variance**1.5 if varies else 0.0,
        "rms": float(np.hypot(mean, variance**0.5)),
    }


def features(cut: Cut, process: Process) -> dict[str, float]:
    return {
        f"{channel}/{quantity}": value
        for channel, samples in cut.channels.items()
        for quantity, value in describe(samples).items()
    }
