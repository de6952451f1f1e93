from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from toolwear.assessment.outlook import Outlook, relative_speed
from toolwear.models.curve import Curve
from toolwear.models.estimator import Calibration

STRAIGHT = Curve(1.0, np.empty(0), 0.0, 0.0, 1.0, 100.0, 0.0, longest_duty=3.0)
BENT = Curve(1.0, np.empty(0), 10.0, 50.0, 0.2, 60.0, 20.0, longest_duty=3.0)
SURE = Outlook(STRAIGHT, Calibration({}, shift_um=50), 120.0, 0.0, 0.0, 1.2, 0.1, growth=1.0, nudge_um=0.0)
"""At 120 µm, and adding 10 a pass."""


def log_logistic(median, log_half_width):
    return stats.fisk(stats.logistic.ppf(0.95) / log_half_width, scale=median)


@pytest.mark.parametrize("share", [0.05, 0.2, 0.5, 0.95])
def test_the_wear_now_and_the_growth_are_each_log_logistic(share):
    now, ahead = replace(SURE, scale=0.3), replace(SURE, growth_spread=0.6)
    assert now.quantile_um(share) == pytest.approx(log_logistic(170, 0.3).ppf(share) - 50, abs=0.051)
    assert ahead.quantile_um(share, 8) == pytest.approx(120 + log_logistic(80, 0.6).ppf(share), abs=0.051)
    assert now.chance_within(100 + 50 * share) == pytest.approx(log_logistic(170, 0.3).cdf(150 + 50 * share), abs=2e-3)


def test_the_two_doubts_together_are_close_to_the_sum_of_independent_draws():
    random = np.random.default_rng(0)
    drawn_um = log_logistic(170, 0.3).rvs(50_000, random) - 50 + log_logistic(80, 0.6).rvs(50_000, random)
    found = [replace(SURE, scale=0.3, growth_spread=0.6).quantile_um(share, 8) for share in (0.05, 0.5, 0.95)]
    assert found == pytest.approx(np.quantile(drawn_um, [0.05, 0.5, 0.95]), rel=0.05)


def test_a_short_next_cut_and_a_forecast_change_the_next_pass_alone():
    assert [replace(SURE, next_cut=0.5, nudge_um=4).added_um(n) for n in range(4)] == pytest.approx([0, 7, 17, 27])


@pytest.mark.parametrize("seed", range(10))
def test_the_passes_within_a_limit_are_those_counted_one_by_one(seed):
    random = np.random.default_rng(seed)
    outlook = replace(SURE, curve=BENT, scale=0.2, growth_spread=0.5, duty_a_pass=10 ** random.uniform(-2.5, 0))
    limit_um, share = random.uniform(100, 400), random.uniform(0.05, 0.95)
    counted = next(n for n in range(10**5) if outlook.quantile_um(share, n + 1) > limit_um)
    assert outlook.passes_within(limit_um, share) == counted


def test_an_edge_that_hardly_wears_has_no_count_of_passes_left():
    assert replace(SURE, duty_a_pass=1e-9).passes_within(300, 0.5) is None


def test_the_curve_goes_straight_on_beyond_training_and_has_an_inverse():
    duty = np.array([0.05, 0.5, 2.0, 3.0, 4.0, 5.0])
    assert np.diff(BENT.wear_um(duty))[-2:] == pytest.approx(60 + 2 * 20 * 3)
    assert BENT.duty_at(BENT.wear_um(duty)) == pytest.approx(duty, rel=1e-3)


def test_an_edges_speed_shows_only_as_its_life_goes_on():
    early, late = (relative_speed(STRAIGHT, 150 * duty, duty) for duty in (0.01, 20.0))
    assert (early, late) == pytest.approx((1, 1.5), abs=0.03)
