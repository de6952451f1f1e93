"""Each closed form of training against a library, a slow and obvious way, or a known answer."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from tests.model.playing import life_of
from toolwear.assessment.tracking import Sensed
from toolwear.models.clock import count_age
from toolwear.models.curve import Curve
from toolwear.models.estimator import Calibration
from toolwear.passes import Pass
from toolwear.process import Process
from toolwear_training.fitting import calibration, growth
from toolwear_training.fitting.chance import within_run_p_values
from toolwear_training.fitting.clock import cuts_s_of, fit_clock
from toolwear_training.fitting.curve import fit_curve, fit_growth_curve
from toolwear_training.fitting.inputs import unworn_levels, within_run_regression
from toolwear_training.fitting.records import records_of
from toolwear_training.fitting.ridge import likelihood_weights, ridge, ridge_path
from toolwear_training.fitting.screen import quantiles
from toolwear_training.fitting.trials import Trial

STRAIGHT = Curve(1.0, np.empty(0), 0.0, 0.0, 1.0, 100.0, 0.0, longest_duty=10.0)
"""100 µm for each unit of duty."""


@pytest.fixture
def random():
    return np.random.default_rng(0)


def trial_of(labels_um, forecast_um=np.nan, **said_um):
    """Each pass adds a tenth to the duty."""
    sensed = [
        Sensed({name: float(each[at]) for name, each in said_um.items()}, forecast_um, (at + 1) / 10, 0.1, 0.0, 0.0)
        for at in range(len(labels_um))
    ]
    return Trial(STRAIGHT, STRAIGHT, np.arange(1, len(labels_um) + 1), sensed, np.asarray(labels_um, float))


def test_ridge_and_its_errors_on_a_left_out_tool_equal_scikit_learns_refits(random):
    tool = np.repeat(np.arange(4), [3, 9, 5, 7])
    x = random.normal(size=(len(tool), 3))
    y = 2 + x @ [1, -2, 0] + random.normal(size=len(tool))
    (fit,), (held_out,) = ridge_path(x, y, tool, [0.3])
    expected = Ridge(0.3 * len(tool))
    assert held_out == pytest.approx(cross_val_predict(expected, x, y, groups=tool, cv=LeaveOneGroupOut()))
    assert fit == pytest.approx([expected.fit(x, y).intercept_, *expected.coef_])


def test_ridge_keeps_a_slope_that_new_tools_bear_out_and_drops_one_that_only_tells_tools_apart(random):
    tool = np.repeat(np.arange(8), 10)
    real, by_tool = random.normal(size=(80, 1)), random.normal(size=(8, 6))[tool]
    offsets = random.normal(size=8)[tool]
    assert ridge(real, 3 * real[:, 0] + 0.1 * offsets, tool)[1] == pytest.approx(3, rel=0.03)
    unshrunk = LinearRegression().fit(by_tool, offsets).coef_
    assert np.linalg.norm(ridge(by_tool, offsets, tool)[1:]) < 0.4 * np.linalg.norm(unshrunk)


def test_likelihood_weights_are_gaussian_likelihoods_at_their_best_variance(random):
    errors = random.normal(size=(3, 12)) * [[1], [1.1], [1.3]]
    likelihoods = [stats.norm.pdf(each, scale=np.sqrt(np.mean(each**2))).prod() for each in errors]
    weights = likelihood_weights(np.square(errors).sum(axis=1), effective_count=12)
    assert weights == pytest.approx(likelihoods / np.sum(likelihoods))


def test_a_members_weight_is_its_odds_times_a_power_of_its_error():
    weights = calibration.member_weights({"a": 10, "b": 12, "c": 10}, {"a": 1, "b": 1, "c": 0.5})
    assert sum(weights.values()) == pytest.approx(1)
    assert weights["b"] / weights["a"] == pytest.approx(1.2**-calibration.WEIGHT_POWER)
    assert weights["c"] / weights["a"] == pytest.approx(0.5)


def test_a_member_of_next_to_no_weight_is_not_served_unless_all_are_such():
    assert calibration.member_weights({"a": 10, "b": 20}, {"a": 1, "b": 1}) == {"a": 1}
    many = dict.fromkeys(map(str, range(40)), 1.0)
    assert calibration.member_weights(many, many) == pytest.approx(dict.fromkeys(many, 1 / 40))


def test_a_member_that_falls_back_is_charged_for_the_peak_that_the_estimate_would_keep():
    trials = [trial_of([100, 100, 100], steady=[90, 110, 110], wavering=[110, 90, 90])]
    assert calibration.mean_error_um(trials, "steady") == pytest.approx(10)
    assert calibration.mean_error_um(trials, "wavering") == pytest.approx(10 + (0 + 20 + 20) / 3)


def test_a_long_record_counts_no_more_in_a_members_error_than_a_short_one():
    trials = [trial_of([100] * 50, m=[110] * 50), trial_of([100, np.nan], m=[130, 900])]
    assert calibration.mean_error_um(trials, "m") == pytest.approx(20)


def test_the_half_width_of_many_tools_is_the_logistic_distributions(random):
    errors = stats.logistic.rvs(scale=0.1, size=20_000, random_state=random)
    found = calibration.half_width(errors, np.full(len(errors), 1 / len(errors)), tools=1000, usual=0.2)
    assert found == pytest.approx(calibration.FULL_FIT_SHARE * stats.logistic.ppf(0.95, scale=0.1), rel=0.02)


def test_two_tools_that_agree_earn_half_of_a_narrow_interval():
    widths = [calibration.half_width(np.full(4, 0.01), np.full(4, 0.25), tools, usual=0.4) for tools in (2, 10**9)]
    assert widths[0] == pytest.approx(stats.gmean([widths[1], 0.4]))


@pytest.mark.parametrize("shift_um", [20, 200, 2000])
def test_the_shift_that_made_the_errors_is_found(random, shift_um):
    estimates_um = random.uniform(100, 900, 4000)
    labels_um = (estimates_um + shift_um) * np.exp(random.laplace(0, 10 / (300 + shift_um), 4000)) - shift_um
    found = calibration.likeliest_shift_um(
        labels_um, estimates_um, np.full(4000, 1 / 4000), np.array([20, 200, 2000]), 4000
    )
    assert found == pytest.approx(shift_um, rel=0.05)


def test_errors_that_last_get_the_longest_persistence_and_errors_that_do_not_the_shortest(random):
    estimate_um = np.geomspace(50, 50 * np.e, 12)
    for shape, expected in (((200, 1), max), ((200, 12), min)):
        trials = [trial_of(estimate_um * each) for each in random.lognormal(0, 0.2, shape)]
        found = calibration.fit_persistence(trials, [estimate_um] * 200, 0.0)
        assert found == pytest.approx(expected(calibration.PERSISTENCES), rel=0.1)


def test_tools_that_keep_their_own_speed_are_carried_on_at_it(random):
    wear_um = [speed * 10 * np.arange(1, 31) for speed in random.lognormal(0, 0.4, 40)]
    found = growth.with_growth([trial_of(each) for each in wear_um], wear_um, Calibration({}))
    assert (found.speed_exponent, found.growth) == pytest.approx((1, 1), abs=0.03)


def test_tools_that_only_began_at_different_wear_are_carried_on_as_the_curve_goes(random):
    wear_um = [start_um + 13 * np.arange(1, 31) for start_um in random.uniform(-90, 90, 200)]
    found = growth.with_growth([trial_of(each) for each in wear_um], [each / 1.3 for each in wear_um], Calibration({}))
    assert (found.speed_exponent, found.growth) == pytest.approx((0, 1.3), abs=0.03)


@pytest.mark.parametrize(("forecast_um", "weight"), [(30.0, 0.25), (0.0, 0.0)])
def test_the_forecast_gets_the_share_that_brings_the_increment_right(forecast_um, weight):
    wear_um = 15.0 * np.arange(1, 21)  # The curve adds 10 µm a pass.
    assert growth.fit_forecast_weight([trial_of(wear_um, forecast_um)], [wear_um], Calibration({})) == pytest.approx(
        weight, abs=0.01
    )


def test_a_features_slope_is_that_of_a_regression_with_an_intercept_for_each_tool(random):
    tool, root = np.repeat(np.arange(4), 10), random.uniform(5, 20, 40) + np.repeat([0, 5, 10, 15], 10)
    follows, only_by_tool = 0.3 * root + random.normal(0, 3, 4)[tool], 5.0 * tool
    features = np.column_stack([follows, only_by_tool]) + random.normal(0, 0.3, (40, 2))
    correlation, slope = within_run_regression(features, root, tool)
    assert slope == pytest.approx(
        LinearRegression().fit(np.column_stack([root, np.eye(4)[tool]]), features).coef_[:, 0]
    )
    assert correlation[0] > 0.95 and correlation[1] < 0.3 < stats.pearsonr(only_by_tool, root).statistic


def test_a_features_p_value_is_that_of_the_f_test_against_an_intercept_for_each_tool(random):
    tool = np.repeat(np.arange(3), [4, 9, 7])
    root, by_tool = random.normal(size=20) + tool, np.eye(3)[tool]
    features = root[:, None] * [0, 0.3, 1] + random.normal(size=(20, 3)) + 3 * tool[:, None]
    without, with_root = (np.linalg.lstsq(x, features)[1] for x in (by_tool, np.column_stack([by_tool, root])))
    expected = stats.f.sf((without - with_root) / (with_root / 16), 1, 16)
    assert within_run_p_values(features, root, tool) == pytest.approx(expected)


def test_a_cut_is_counted_from_each_age_to_the_next_that_rises():
    ages_s = {1: 0.0, 2: 20.0, 3: None, 4: 50.0, 5: 900.0, 6: 70.0, 7: 70.0, 8: 80.0}
    passes = [Pass("T", number, tool_age_s=age_s) for number, age_s in ages_s.items()]
    assert cuts_s_of(passes).tolist() == [10, 15, 850, 10]


def test_a_settings_effect_is_read_within_tools_where_their_gains_would_mislead():
    tool, setting = np.repeat(np.arange(4), 6), np.tile([-1.0, 1.0], 12) + np.repeat([-1, -1, 1, 1], 6)
    unworn = 7 + 2 * setting + np.array([1.0, 1.0, -1.0, -1.0])[tool]
    unworn[3] = np.nan
    lines, variance = unworn_levels(unworn[:, None], setting[:, None], tool)
    assert (*lines[:, 0], *variance) == pytest.approx((7, 2, 1), abs=0.15)


def test_quantiles_are_numpys_without_the_gaps(random):
    values = np.where(random.random((41, 5)) < 0.3, np.nan, random.normal(size=(41, 5)))
    assert np.array(quantiles(values, 0.1, 0.9)) == pytest.approx(
        np.nanquantile(values, [0.1, 0.9], axis=0, method="nearest")
    )


def curves_of(lives, settings=()):
    records = records_of(lives)
    clock = fit_clock(Process(300, 100, settings=settings), records)
    ages = [count_age(clock, None, record.matrix.passes) for record in records]
    curve = fit_curve(records, ages)
    return curve, fit_growth_curve(curve, records, ages), ages


def test_the_life_curve_recovers_taylors_exponent():
    speeds = [100.0, 130.0, 160.0, 200.0] * 3
    lives = [
        life_of({at: 20 * at * (speed / 100) ** 2 for at in range(1, 11)}, tool=f"T{tool}", settings={"speed": speed})
        for tool, speed in enumerate(speeds)
    ]
    curve, _, ages = curves_of(lives, ("speed",))

    def life(own):
        """The age at which the curve reaches 200 µm, which all these tools do."""
        return optimize.brentq(lambda age: curve.expected_um(np.array([age]), own.settings[:1])[0] - 200, 0, 20)

    assert -np.polyfit(np.log(speeds), np.log([life(own) for own in ages]), 1)[0] == pytest.approx(2, rel=0.03)


def test_the_life_curve_follows_wear_that_settles_at_a_level_that_the_settings_give():
    wear_um = [{at: speed * (1 - np.exp(-at / 2)) for at in range(1, 21)} for speed in [100.0, 150.0, 200.0] * 4]
    lives = [life_of(each, tool=f"T{at}", settings={"speed": round(each[20])}) for at, each in enumerate(wear_um)]
    curve, _, ages = curves_of(lives, ("speed",))
    for each, own in zip(wear_um, ages, strict=True):
        assert curve.expected_um(own.age, own.mean_settings)[4:] == pytest.approx(list(each.values())[4:], rel=0.12)


def test_the_growth_curve_keeps_the_runaway_that_the_life_curve_averages_away():
    wear_um = [{at: 40 + 260 * (at / life) ** 2 for at in range(1, life + 1)} for life in (6, 8, 10, 12, 16, 20)]
    curve, growth_curve, _ = curves_of([life_of(each, tool=f"T{at}") for at, each in enumerate(wear_um)])

    def late_over_early_duty(each):
        each = replace(each, longest_duty=1e9)
        return (each.duty_at(300) - each.duty_at(105)) / each.duty_at(105)

    # Every tool reaches 105 µm at half of its life.
    assert late_over_early_duty(growth_curve) == pytest.approx(1, abs=0.2)
    assert late_over_early_duty(curve) > 2
