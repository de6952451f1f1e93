"""The survival analysis, against SciPy and known answers."""

import numpy as np
import pytest
from scipy import optimize, stats

from toolwear.models.lives import LOGITS, Regression
from toolwear_training.fitting.survival import Spans, count_ages, fit_regression, interval_log_likelihood

CHANCES = stats.logistic.cdf(LOGITS)
NO_SETTINGS = np.empty((1, 0))


def censored(lives, retired_at):
    """Each life is known to a pass."""
    ended = lives < retired_at
    return Spans(np.where(ended, np.floor(lives), retired_at), np.where(ended, np.floor(lives) + 1, np.inf))


def test_with_many_censored_lives_the_fit_is_scipys_maximum_likelihood():
    spans = censored(stats.fisk.rvs(8, scale=100, size=400, random_state=0), 95)
    assert np.isinf(spans.high).mean() > 0.5
    shape, _, median = stats.fisk.fit(stats.CensoredData.interval_censored(spans.low, spans.high), floc=0)
    regression = fit_regression(spans, np.empty((400, 0)))
    assert np.exp(regression.coefficients) == pytest.approx([median], rel=0.005)
    assert regression.scale == pytest.approx(1 / shape, rel=0.02)


def test_the_effects_of_settings_are_those_that_maximise_the_likelihood():
    random = np.random.default_rng(1)
    settings = random.normal(size=(300, 2))
    spans = censored(100 * np.exp(settings @ [-0.5, 0.2] + 0.1 * random.logistic(size=300)), 130)

    def misfit(guess):
        lives = stats.fisk(1 / guess[3], scale=np.exp(guess[0] + settings @ guess[1:3]))
        return -np.log(lives.sf(spans.low) - lives.sf(spans.high)).sum()

    best = optimize.minimize(misfit, [4.6, -0.4, 0.1, 0.2], method="Nelder-Mead").x
    regression = fit_regression(spans, settings)
    assert [*regression.coefficients, regression.scale] == pytest.approx(best, abs=0.005)


def test_intervals_from_six_lives_cover_a_seventh_about_nine_times_in_ten():
    random, covered = np.random.default_rng(2), []
    for _ in range(150):
        truth = stats.lognorm(random.choice([0.1, 0.2, 0.4]), scale=200)
        regression = fit_regression(censored(truth.rvs(6, random_state=random), np.inf), np.empty((6, 0)))
        covered.append(np.diff(truth.cdf(np.interp([0.05, 0.95], CHANCES, regression.lives(NO_SETTINGS)[0]))))
    assert 0.86 < np.mean(covered) < 0.95


def test_settings_that_could_explain_a_few_lives_wholly_leave_the_model_unsure():
    settings = np.random.default_rng(3).normal(size=(4, 3))
    regression = fit_regression(censored(np.array([70.0, 90, 110, 140]), np.inf), settings)
    low, high = np.interp([0.05, 0.95], CHANCES, regression.lives(np.zeros((1, 3)))[0])
    assert high / low > 1.8


def test_having_survived_an_age_truncates_the_distribution_there():
    regression, truth = Regression(np.log([100]), np.zeros((1, 1)), 0.125, 1e-6), stats.fisk(8, scale=100)
    assert regression.lives(NO_SETTINGS)[0] == pytest.approx(truth.ppf(CHANCES))
    assert regression.lives(NO_SETTINGS, 120)[0] == pytest.approx(truth.isf((1 - CHANCES) * truth.sf(120)))


def test_the_likelihood_of_an_interval_holds_far_out_in_the_tails():
    low, high = np.array([-np.inf, -1, 0.5, 700]), np.array([0.3, 2, np.inf, 701])
    expected = np.log(stats.logistic.cdf(high[:3]) - stats.logistic.cdf(low[:3]))
    assert interval_log_likelihood(low, high) == pytest.approx([*expected, -700 + np.log(1 - np.exp(-1))])


def test_the_count_puts_the_kth_of_n_lives_at_the_risk_k_over_n_plus_one():
    lives = np.array([50.0, 80, 60, 70])
    assert count_ages(Spans(lives, lives), np.array([0.2, 0.4, 0.6, 0.8])) == pytest.approx([50, 60, 70, 80])


def test_a_risk_below_that_of_the_shortest_life_gets_a_safety_factor():
    lives = np.array([50.0, 80, 60, 70])
    weibull = stats.weibull_min(5)
    assert count_ages(Spans(lives, lives), np.array([0.05])) == pytest.approx(50 * weibull.ppf(0.05) / weibull.ppf(0.2))


def test_with_many_censored_lives_the_count_is_scipys_kaplan_meier_estimate():
    random = np.random.default_rng(4)
    lives, retired_at = random.lognormal(5, 0.3, 1000), random.uniform(80, 250, 1000)
    ages, ended, risks = np.minimum(lives, retired_at), lives < retired_at, np.array([0.05, 0.2, 0.5])
    estimate = stats.ecdf(stats.CensoredData.right_censored(ages, ~ended)).cdf
    counts = count_ages(Spans(ages, np.where(ended, ages, np.inf)), risks)
    assert estimate.evaluate(counts) == pytest.approx(risks, abs=0.003)


def test_doubt_of_the_scatter_fattens_only_the_short_side_and_survival_truncates_either():
    sure, unsure = (Regression(np.log([100]), np.zeros((1, 1)), 0.125, tail) for tail in (1e-6, 0.4))
    lives = unsure.lives(NO_SETTINGS)[0]
    assert (lives < sure.lives(NO_SETTINGS)[0])[LOGITS < 0].all()
    assert lives[LOGITS > 0] == pytest.approx(sure.lives(NO_SETTINGS)[0, LOGITS > 0])
    for passed in (-2, 2):
        left = stats.logistic.sf(passed)
        median = np.interp(stats.logistic.isf(left / 2), LOGITS, lives)
        survived = np.interp(passed, LOGITS, lives)
        assert unsure.lives(NO_SETTINGS, survived)[0, LOGITS == 0] == pytest.approx(median, rel=1e-3)


def test_of_two_settings_that_explain_the_lives_alike_the_one_that_shortens_them_is_believed():
    speed = np.linspace(-1.5, 1.5, 6)
    settings, spans = np.column_stack([speed, -speed]), censored(100 * np.exp(-0.5 * speed), np.inf)
    _, shortens, lengthens = fit_regression(spans, settings, amounts=[0, 1]).coefficients
    assert shortens - lengthens == pytest.approx(-0.5, abs=0.03)
    assert abs(lengthens) < abs(shortens) / 2


@pytest.mark.parametrize("truth", [stats.weibull_min(2.5, scale=200), stats.lognorm(0.4, scale=200)])
def test_one_life_in_twenty_falls_short_of_the_fitted_quantile_whether_or_not_lives_are_skewed(truth):
    regression = fit_regression(censored(truth.ppf((np.arange(128) + 0.5) / 128), np.inf), np.empty((128, 0)))
    assert truth.cdf(np.interp(0.05, CHANCES, regression.lives(NO_SETTINGS)[0])) == pytest.approx(0.05, abs=0.015)
