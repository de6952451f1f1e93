from dataclasses import replace

import numpy as np
import pytest
import xgboost
from sklearn.ensemble import RandomForestClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from toolwear.errors import InputError
from toolwear.models.members import condition
from toolwear_training.fitting.members import classifier

ALGORITHMS = ["forest", "svm", "xgboost"]


def answers(member, table):
    return condition.runner(member)(table.select(member.columns), None)[0]


def fitted(table, algorithm, **params):
    return classifier.fit(table, algorithm=algorithm, features="statistics", **params)


def labels_of(table):
    return (table.wear_um > 100).astype(int) + (table.wear_um > 300)


@pytest.mark.parametrize(
    ("algorithm", "stock"),
    [
        ("forest", RandomForestClassifier(30, bootstrap=False, random_state=0)),
        ("xgboost", xgboost.XGBClassifier(n_estimators=20, n_jobs=1)),
    ],
)
def test_exported_trees_give_the_stock_probabilities(make_table, algorithm, stock):
    table, other = make_table(), make_table(1)
    member = fitted(table, algorithm)
    rows, unseen = table.select(member.columns), other.select(member.columns)
    standard = (unseen - member.arrays["centre"]) / member.arrays["scale"]
    expected = stock.fit(scale(rows), labels_of(table)).predict_proba(standard)
    assert np.exp(condition.scorer(member)(unseen)) - 0.01 == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("fastest", [0.6, 1.5], ids=["two classes", "three classes"])
def test_the_exported_svm_calls_what_the_stock_one_does(make_table, fastest):
    table = make_table(fastest=fastest)
    member = fitted(table, "svm")
    rows = scale(table.select(member.columns))
    expected = SVC(kernel="linear").fit(rows, labels_of(table)).predict(rows)
    assert (answers(member, table)[:, 1:].argmax(axis=1) == expected).all()


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_it_finds_the_condition_of_unseen_tools_and_answers_with_the_class_means(make_table, algorithm):
    table, other = make_table(), make_table(1)
    answered = answers(fitted(table, algorithm), other)
    assert (answered[:, 1:].argmax(axis=1) == labels_of(other)).mean() > 0.9
    means_um = [table.wear_um[labels_of(table) == label].mean() for label in range(3)]
    assert answered[:, 0] == pytest.approx(answered[:, 1:] @ means_um)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("fastest", "absent"), [(0.1, [1, 2]), (0.6, [2])])
def test_a_class_that_training_lacks_gets_no_probability(make_table, algorithm, fastest, absent):
    chances = answers(fitted(make_table(fastest=fastest), algorithm), make_table(1))[:, 1:]
    assert not chances[:, absent].any()
    assert chances.sum(axis=1) == pytest.approx(1)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_a_class_that_one_tool_alone_reaches_is_still_learned(make_table, algorithm):
    table = make_table()
    table = replace(table, filled_um=np.where((table.tool == 5) | (table.wear_um < 280), table.wear_um, np.nan))
    chances = answers(fitted(table, algorithm), table)[:, 1:]
    assert chances[-1].argmax() == 2


def test_calibration_takes_away_the_confidence_of_a_forest_that_read_noise(make_table):
    random = np.random.default_rng(0)
    table, other = (replace(each, rows=random.random(each.rows.shape)) for each in map(make_table, (0, 1)))
    member = fitted(table, "forest")
    raw = condition.probabilities(condition.scorer(member)(other.select(member.columns)), 1)
    assert raw.max(axis=1).mean() > 0.6
    assert answers(member, other)[:, 1:].max(axis=1).mean() < 0.5


def test_the_search_picks_the_option_that_works_on_held_out_tools(make_table):
    searched = fitted(make_table(), "svm", search={"C": [1e-6, 1.0, 1e-5]}, folds=5)
    assert searched.arrays["planes"] == pytest.approx(fitted(make_table(), "svm", C=1.0).arrays["planes"])


def test_settings_are_optional(make_table):
    assert "setting:feed" in fitted(make_table(), "svm").columns
    assert "setting:feed" not in fitted(make_table(), "svm", settings=False).columns


def test_an_unknown_algorithm_lists_the_known_ones(make_table):
    with pytest.raises(InputError, match="forest, svm, xgboost"):
        fitted(make_table(), "boost")
