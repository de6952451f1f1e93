import numpy as np
import pytest

from toolwear.errors import InputError
from toolwear.events import Observation
from toolwear.models.forecaster import Forecaster, forecasting
from toolwear.passes import Pass
from toolwear_training.fitting import forecaster as forecasters
from toolwear_training.fitting.networks import forecast
from toolwear_training.life import Life


def sine(amplitude, phase, count=300):
    return 50 + amplitude * np.sin(2 * np.pi * np.arange(count) / 10 + phase)


def growing_life(seed, passes=8):
    """Each pass swings a fifth wider than the last, and starts at any phase."""
    phases = np.random.default_rng(seed).uniform(0, 7, (passes, 2))
    excerpts = tuple(np.stack([sine(1.2**index, phase) for phase in pair]) for index, pair in enumerate(phases))
    return Life(str(seed), tuple(Observation(Pass(str(seed), index + 1)) for index in range(passes)), {}, excerpts)


@pytest.mark.parametrize(
    ("network", "window", "units"),
    [
        ("ann", 20, (8, 4)),
        ("cnn", 20, (4, 6, 5)),
        ("cnn", 100, (4, 6, 5)),
        ("cnn", 102, (4, 6, 5)),
        ("gru", 16, (4,)),
        ("lstm", 16, (4,)),
    ],
)
def test_the_exported_forecaster_continues_as_keras_does_when_fed_its_own_output(network, window, units):
    random = np.random.default_rng(0)
    shape = forecast.ForecasterShape(network, window, units)
    model = forecast.build(shape)
    model.set_weights([random.normal(0.02, 0.3, weight.shape) for weight in model.weights])
    tail = random.normal(40, 3, window)
    samples = list((tail - tail.mean()) / tail.std())
    while len(samples) < 2 * window:
        samples += list(model.predict_on_batch(np.array([samples[-window:]]))[0])
    expected = tail.mean() + tail.std() * np.array(samples[window:])
    assert expected.std() > 0.01
    assert forecasting(forecast.export(shape, model.get_weights()))(tail) == pytest.approx(expected, abs=1e-3)


def test_a_recursive_network_continues_a_sine_at_any_level():
    lives = [growing_life(seed) for seed in range(3)]
    forecaster = forecasters.fit(lives, network="ann", window=20, units=[32], rate=3e-3, epochs=20)
    signal = 100 * sine(3, 1.0, 40)
    assert forecasting(forecaster)(signal[:20]) == pytest.approx(signal[20:], abs=30)


def test_the_window_at_once_learns_how_the_spread_grows_whatever_the_phase():
    forecaster = forecasters.fit([growing_life(seed) for seed in range(4)], network="at_once", window=100)
    window = forecasting(forecaster)(sine(5, 2.0))
    assert (window.mean(), window.std()) == pytest.approx((50, 1.2 * 5 / np.sqrt(2)), rel=1e-4)


def test_with_nothing_to_learn_from_the_last_window_is_repeated():
    forecaster = forecasters.fit([growing_life(0, passes=1)], network="at_once", window=100)
    assert forecasting(forecaster)(sine(5, 2.0)) == pytest.approx(sine(5, 2.0)[-100:])


@pytest.mark.parametrize("tail", [np.arange(7.0), np.full(200, 3.0)], ids=["short", "flat"])
def test_a_short_or_flat_cut_still_gives_a_window(tail):
    window = forecasting(Forecaster("repeat", 100))(tail)
    assert window[-7:] == pytest.approx(tail[-7:], abs=1e-6)
    assert len(window) == 100


def test_the_search_passes_over_a_rate_too_small_to_learn():
    lives = [growing_life(seed) for seed in range(3)]
    search = {"trials": 2, "epochs": 3, "units": [32], "rates": [1e-9, 3e-3]}
    tuned = forecasters.fit(lives, network="ann", window=20, units=[2], epochs=20, search=search)
    expected = forecasters.fit(lives, network="ann", window=20, units=[32], rate=3e-3, epochs=20)
    assert tuned.blobs == expected.blobs


def test_an_unknown_network_lists_the_known_ones():
    with pytest.raises(InputError, match="ann, cnn, gru, lstm, at_once"):
        forecasters.fit([], network="transformer", window=100)
