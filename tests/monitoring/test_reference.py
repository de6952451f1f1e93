"""The closed forms of the drift check against libraries, and references of the first bundle format."""

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from tests.monitoring.plant import FACING, fitted, lives, played
from toolwear.drift.check import check
from toolwear.drift.reference import AGE_TERMS, WINDOW_PASSES, reference_of, winsorised
from toolwear.drift.window import Window
from toolwear.events import Observation
from toolwear.models.bundle import Bundle
from toolwear_training.fitting import drift


def test_the_ridge_and_its_held_out_residuals_equal_refits_by_scikit_learn():
    random, tool = np.random.default_rng(0), np.arange(6).repeat(10)
    terms = np.column_stack([np.ones(60), random.normal(size=(60, 4))])
    values = terms @ [1, 2, -1, 0.2, 0] + random.normal(size=6)[tool] + random.normal(size=60)
    ridge, rivals = Ridge(1, fit_intercept=False), []
    for penalty in drift.SETTING_PENALTIES:
        # A penalty for each term is one penalty for all on rescaled terms.
        scale = np.sqrt([*drift.AGE_PENALTIES, *[penalty] * (5 - AGE_TERMS)])
        residuals = values - cross_val_predict(ridge, terms / scale, values, groups=tool, cv=LeaveOneGroupOut())
        rivals.append((residuals @ residuals, residuals, ridge.fit(terms / scale, values).coef_ / scale))
    _, residuals, weights = min(rivals, key=lambda rival: rival[0])
    fit = drift.held_out_ridge(terms, values, values, tool)
    assert fit.residuals == pytest.approx(residuals, abs=1e-6)
    assert fit.weights == pytest.approx(weights, abs=1e-6)


def test_a_wild_value_is_pulled_in_and_the_others_stay():
    stage = np.linspace(-1, 1, 41)
    values = stage + 0.1 * np.sin(40 * stage)
    targets = drift.robust_targets(np.vander(stage, 3, increasing=True), np.where(stage == 0, 1e6, values))
    assert np.flatnonzero(targets != values).tolist() == [20]
    assert targets[20] < 0.5


def test_distances_are_those_of_scipy():
    random = np.random.default_rng(1)
    residuals, usual = random.normal(size=30), np.sort(random.normal(size=drift.QUANTILES))
    windows = [np.roll(residuals, -start)[:WINDOW_PASSES] for start in range(30)]
    expected = [stats.wasserstein_distance(window, usual) for window in windows]
    assert drift.window_distances(residuals, usual) == pytest.approx(expected)

    verdict = check(fitted(lives()), FACING, Window(played(100, 101, gains=(1.2, 1))))
    assert len(verdict.compared) == 5
    for _, each in verdict.compared:
        threshold = each.column.threshold
        samples = winsorised(each.column.usual, threshold), winsorised(each.residuals, threshold)
        assert each.score == pytest.approx(stats.wasserstein_distance(*samples) / threshold)


@pytest.mark.parametrize(
    ("offset", "spread", "tools", "expected"),
    [(0, 0, 8, drift.SMALLEST_SHIFT), (0.5, 0, 8, 0.5 * 2.2281), (0, 0.2, 2, 0.1 * 2.7764)],
    ids=["a steady column", "tools that differ", "two tools that may agree by luck"],
)
def test_the_threshold_is_students_bound(offset, spread, tools, expected):
    """2.2281 and 2.7764 are the 97.5% points of t with 10 and with 4 degrees of freedom."""
    usual = np.zeros(drift.QUANTILES)
    found = drift.threshold_of(np.full(40, offset), usual, spread=spread, tools=tools, chance=0.05)
    assert found == pytest.approx(expected, rel=1e-4)


FORMAT_1 = {
    "conditions": {
        "in_seconds": False,
        "oldest": 12,
        "numbers": {"feed": [0.1, 0.2]},
        "words": {"material": ["steel", "iron"]},
    },
    "columns": [
        {
            "channel": "power",
            "quantity": "value",
            "scale": 1.0,
            "weights": [2, 0.3, 0, 0.2, 0, -0.4, 0, 0, 0],
            "usual": np.linspace(-0.05, 0.05, 40).tolist(),
            "threshold": 0.2,
        }
    ],
    "usual_faults": {"force": {"clipped": 0.7}},
}


def test_a_reference_of_format_1_expects_what_it_did():
    reference = reference_of(Bundle("facing", FACING, drift=FORMAT_1))
    passes = played(100, 101, feed=0.2, material="iron")
    ((_, power),) = check(reference, FACING, Window(passes)).compared
    stage = np.array([2 * (each.number / 12) ** 0.5 - 1 for each in passes[-WINDOW_PASSES:]])
    assert power.expected == pytest.approx(2 + 0.3 * stage + 0.2 - 0.4)


@pytest.mark.parametrize(("count", "reported"), [(14, False), (18, True)])
def test_a_reference_of_format_1_lets_no_channel_clip_nearly_always(count, reported):
    passes = [
        Observation(each.pass_, each.features, {"force": "clipped"} if place < count else {})
        for place, each in enumerate(played(100, 101)[:WINDOW_PASSES])
    ]
    verdict = check(reference_of(Bundle("facing", FACING, drift=FORMAT_1)), FACING, Window(passes))
    assert any(each.kind == "bad_signal" for each in verdict.features) == reported
