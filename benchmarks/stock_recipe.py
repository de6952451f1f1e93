"""The published recipe's work for one pass, on stock library calls: the yardstick of the speed benchmarks.

It gets every saving that a careful user would find: filters, forest and network are made beforehand, the CWT goes by
FFT, and the CNN is a compiled function. The models are of the published size and fitted to noise, since only their
cost matters here.
"""

import keras
import numpy as np
import pywt
import tensorflow as tf
from kymatio.scattering1d.frontend.numpy_frontend import ScatteringNumPy1D
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier

WINDOW = 400
TRAINING_PASSES = 245


def prepare(samples):
    """A function of no arguments that classifies `samples`, one channel of a pass, and forecasts the next window."""
    scattering = ScatteringNumPy1D(J=6, shape=len(samples), Q=16)
    random = np.random.default_rng(0)
    rows = random.normal(size=(TRAINING_PASSES, 2 * scattering.output_size()))
    labels = np.digitize(rows[:, :50].sum(axis=1), [-3, 3])
    forest = RandomForestClassifier(2000, bootstrap=False, random_state=0).fit(rows, labels)
    cnn = keras.Sequential(
        [
            keras.Input((WINDOW, 1)),
            keras.layers.Conv1D(256, 12, strides=3, activation="relu"),
            keras.layers.Flatten(),
            keras.layers.Dense(480, activation="relu"),
            keras.layers.Dense(448, activation="relu"),
            keras.layers.Dense(1),
        ]
    )
    step = tf.function(cnn, autograph=False)

    def one_pass():
        scattered = PCA(2).fit_transform(scattering(samples)).ravel()
        wavelets = PCA(2).fit_transform(pywt.cwt(samples, np.arange(1, 101), "morl", method="fft")[0]).ravel()
        chances = forest.predict_proba(scattered[None])
        window = samples[-WINDOW:].astype(np.float32)
        for _ in range(WINDOW):
            window = np.append(window[1:], step(window[None, :, None]))
        return wavelets, chances, window

    one_pass()
    return one_pass
