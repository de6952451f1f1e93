import numpy as np
import pytest
import pywt
from kymatio.scattering1d.frontend.numpy_frontend import ScatteringNumPy1D
from scipy import stats
from sklearn.decomposition import PCA

from toolwear.errors import InputError
from toolwear.features import cwt, scattering, teeth, window
from toolwear.features.components import stretches_of
from toolwear.features.cut import Cut
from toolwear.process import Process

PROCESS = Process(300, 100, sample_rate_hz=2500, channels=("x",), teeth=3)


def cut_of(samples, spindle_rpm=1061):
    return Cut({"x": samples}, "x", 2500, spindle_rpm)


def milling(count, *, seed=0, late_deg=(0, 0, 0), start_deg=0, spindle_rpm=1061, noise=0.02):
    """A bump of load for each of three teeth."""
    angle_deg = start_deg + np.arange(count) / 2500 * spindle_rpm * 6
    apart_deg = (angle_deg[:, None] - 120 * np.arange(3) - late_deg + 180) % 360 - 180
    return 2 + np.exp(-((apart_deg / 20) ** 2)) @ [1, 0.8, 0.9] + np.random.default_rng(seed).normal(0, noise, count)


def assert_stock_components(values, coefficients, time_steps, tolerance):
    expected = PCA(2, svd_solver="full").fit_transform(coefficients).T / np.sqrt(time_steps)
    for ours, stock in zip(np.reshape(list(values.values()), (2, -1)), expected, strict=True):
        assert ours == pytest.approx(stock * np.sign(ours @ stock), abs=tolerance * abs(stock).max())


def stock_cwt(samples):
    return pywt.cwt(samples, np.arange(1, 101), "morl", method="fft", precision=12)[0]


def test_cwt_of_the_whole_pass_is_pywavelets_then_pca():
    samples = milling(20_000)
    values = cwt.features(cut_of(samples), PROCESS, variant="whole")
    assert_stock_components(values, stock_cwt(samples - samples.mean()), 20_000, 0.005)


def test_cwt_of_stretches_is_pywavelets_on_each_with_room_to_ring_out():
    stretches = stretches_of(milling(3000), whole=False)
    coefficients = np.hstack([stock_cwt(np.pad(stretch, 810)) for stretch in stretches])
    assert_stock_components(cwt.features(cut_of(milling(3000)), PROCESS), coefficients, stretches.size, 1e-9)


@pytest.mark.parametrize(
    ("variant", "order", "count"), [("whole", 2, 4352), ("first_whole", 1, 102_400), ("", 2, 2048)]
)
def test_scattering_is_kymatio_then_pca(variant, order, count):
    """At these lengths Kymatio's steps in time begin at the first sample, as ours always do."""
    samples = milling(count) * np.linspace(1, 2, count)
    parts = samples.reshape(1 if variant else 2, -1)
    parts = parts - parts.mean(axis=1, keepdims=True)
    coefficients = np.hstack(ScatteringNumPy1D(6, parts.shape[1], 16, max_order=order)(parts)[:, 1:])
    values = scattering.features(cut_of(samples), PROCESS, variant=variant)
    assert_stock_components(values, coefficients, coefficients.shape[1], 1e-4)


@pytest.mark.parametrize("variant", ["", "whole"])
@pytest.mark.parametrize("module", [cwt, scattering])
def test_the_columns_do_not_depend_on_the_length_of_a_pass(module, variant):
    short, long = (module.features(cut_of(milling(count)), PROCESS, variant=variant) for count in (40, 6000))
    assert list(short) == list(long)
    assert np.isfinite(list(short.values())).all()


@pytest.mark.parametrize("module", [cwt, scattering])
def test_like_passes_give_like_features_with_no_flip_of_sign(module):
    passes = [milling(9000, seed=seed, start_deg=47 * seed) for seed in range(8)]
    first = np.array([list(module.features(cut_of(samples), PROCESS).values()) for samples in passes]).reshape(8, 2, -1)
    assert np.corrcoef(first[:, 0]).min() > 0.95


@pytest.mark.parametrize("start_deg", [0, 100, 231])
@pytest.mark.parametrize("real_rpm", [1061, 1064])
def test_tooth_phases_are_the_distances_from_even_spacing_wherever_the_record_starts(start_deg, real_rpm):
    samples = milling(20_000, late_deg=(-2, 8, -6), start_deg=start_deg, spindle_rpm=real_rpm)
    expected = {"x/phase_1_deg": 8, "x/phase_2_deg": -6, "x/phase_3_deg": -2}
    assert teeth.features(cut_of(samples), PROCESS) == pytest.approx(expected, abs=0.8)


def test_tooth_phases_of_a_window_need_one_whole_turn():
    cut = cut_of(milling(1000, late_deg=(6, -3, -3)))
    assert teeth.features(cut, PROCESS, variant="100") == {}
    assert teeth.features(cut, PROCESS, variant="200")["x/phase_1_deg"] == pytest.approx(6, abs=1)


def test_a_window_is_the_end_of_the_cut():
    samples = milling(1000)
    values = window.features(cut_of(samples), PROCESS, variant="300")
    last = samples[-300:]
    assert (values["x/median"], values["x/kurtosis"]) == pytest.approx((np.median(last), stats.kurtosis(last)))


@pytest.mark.parametrize(("module", "variant"), [(cwt, ""), (scattering, ""), (teeth, ""), (window, "100")])
def test_a_bad_lead_channel_leaves_the_set_empty(module, variant):
    assert module.features(Cut({"y": milling(500)}, "x", 2500, 1061), PROCESS, variant=variant) == {}


@pytest.mark.parametrize(("module", "variant"), [(cwt, "first"), (scattering, "hole"), (teeth, "all"), (window, "")])
def test_a_misspelt_set_is_refused(module, variant):
    with pytest.raises(InputError, match=r"params\.yaml"):
        module.features(cut_of(milling(500)), PROCESS, variant=variant)
