import numpy as np
import pytest
from scipy import stats

from toolwear.features.bands import band_power, power_spectrum
from toolwear.features.baseline import carried_forward, running_baseline
from toolwear.features.cut import find_cut
from toolwear.features.extract import BASE_SETS, extract
from toolwear.features.statistics import describe
from toolwear.passes import Pass
from toolwear.process import Process

PROCESS = Process(300, 100, 2000, ("x", "y"), {"both": ("x", "y")}, spindle_rpm=1200, teeth=2)
TIME_S = np.arange(20_000) / 2000
NOISE = np.random.default_rng(0).normal(size=len(TIME_S))


def features_of(x, y=NOISE):
    return extract(PROCESS, Pass("T", 1), np.array([x, y[: len(x)]]), BASE_SETS)


@pytest.mark.parametrize("count", [999, 1000])
def test_statistics_equal_scipys(count):
    samples = np.random.default_rng(1).gamma(2, size=count)
    assert describe(samples) == pytest.approx(
        {
            "mean": samples.mean(),
            "median": np.median(samples),
            "max": samples.max(),
            "std": samples.std(),
            "kurtosis": stats.kurtosis(samples),
            "skewness": stats.skew(samples),
            "rms": np.sqrt(np.mean(samples**2)),
        }
    )


def test_a_sine_has_half_its_squared_amplitude_in_its_band_and_none_elsewhere():
    power = power_spectrum(7 + 3 * np.sin(2 * np.pi * 310 * TIME_S))
    assert band_power(power, sample_rate_hz=2000, band_hz=(300, 320)) == pytest.approx(4.5, rel=0.01)
    assert band_power(power, sample_rate_hz=2000, band_hz=(0, 290)) < 1e-4


def test_power_at_the_tooth_frequency_is_told_from_power_between_teeth():
    values = features_of(4 * np.sin(2 * np.pi * 40 * TIME_S) + 2 * np.sin(2 * np.pi * 20 * TIME_S)).values
    assert values["bands/x/per_tooth"] == pytest.approx(8, rel=0.01)
    assert values["bands/x/between_teeth"] == pytest.approx(2, rel=0.01)


def test_the_resultant_of_a_circle_is_its_radius():
    values = features_of(5 * np.cos(100 * TIME_S), 5 * np.sin(100 * TIME_S)).values
    assert values["statistics/both/mean"] == pytest.approx(5)


@pytest.mark.parametrize(("start", "stop"), [(3000, 17_000), (0, 12_000), (9000, 20_000), (8000, 11_000)])
def test_the_cut_is_found_without_the_air(start, stop):
    record = 0.1 * NOISE
    record[start:stop] += 5 + NOISE[start:stop]
    cut = find_cut(record[None])
    assert start <= cut.start < cut.stop <= stop
    assert cut.stop - cut.start > 0.7 * (stop - start)


def test_a_record_without_air_is_kept_whole_though_an_axis_current_swings():
    assert find_cut(np.array([NOISE, np.sin(3 * TIME_S) ** 3])) == slice(0, len(NOISE))


@pytest.mark.parametrize(
    ("samples", "fault"),
    [
        (np.where(TIME_S == 1, np.nan, NOISE), "not_finite"),
        (np.where(TIME_S == 1, np.inf, NOISE), "not_finite"),
        (np.full(len(NOISE), 2.5), "dead"),
        (NOISE.clip(max=1), "clipped"),
        (NOISE * 1e30, "absurd_scale"),
        (np.where(TIME_S == 1, 1e5, NOISE), "absurd_scale"),
        (NOISE[:5], "too_short"),
    ],
)
def test_a_bad_channel_is_named_and_left_out_with_its_resultant(samples, fault):
    features = features_of(samples)
    assert features.faults["x"] == fault
    assert {name.split("/")[1] for name in features.values if not name.startswith("record/")} <= {"y"}


@pytest.mark.parametrize("samples", [np.rint(NOISE / 2), NOISE.clip(min=0), np.sin(np.arange(20_000) * np.pi / 4)])
def test_coarse_rectified_and_periodic_signals_are_not_clipped(samples):
    assert features_of(samples).faults == {}


def test_the_baseline_is_the_median_of_the_first_values_seen_so_far():
    values = np.array([[1, np.nan], [9, 4], [2, np.nan], [50, 6], [60, 8], [70, 90]])
    baseline, _ = running_baseline(np.full((3, 2), np.nan), values)
    np.testing.assert_array_equal(baseline, [[1, np.nan], [5, 4], [2, 4], [2, 5], [2, 6], [2, 6]])
    np.testing.assert_array_equal(carried_forward(np.array([[0.0, 3.0]]), values)[:, 1], [3, 4, 4, 6, 8, 90])
