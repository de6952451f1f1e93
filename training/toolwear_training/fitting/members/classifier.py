"""Condition classifiers: random forest, linear SVM and XGBoost. Search and calibration hold out whole tools."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any

import msgspec
import numpy as np
import sklearn
import treelite
from scipy.optimize import minimize_scalar
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score
from sklearn.model_selection import ParameterGrid
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from toolwear.errors import InputError
from toolwear.models.member import Floats, Member
from toolwear.models.members.condition import probabilities, scorer, with_trend
from toolwear.process import Process
from toolwear.words import CONDITIONS
from toolwear_training.fitting.members.trees import serialized
from toolwear_training.fitting.options import Count, Positive, checked
from toolwear_training.fitting.ridge import ridge
from toolwear_training.fitting.table import Table, input_columns, spread

TEMPERATURE_PULL = 0.1
"""A penalty on the squared log of the temperature, which settles it at 1 where the rows say nothing."""
LOG_TEMPERATURES = (-2, 4)
MOST_SVM_STEPS = 200_000
"""Where the features say nothing, the last digits take millions of steps, and are worth nothing."""
_XGBOOST_BINS = 256

Learned = tuple[dict[str, np.ndarray], dict[str, bytes]]
"""A member's `arrays` and `blobs`."""


def fit(
    table: Table,
    *,
    algorithm: str,
    features: str | Sequence[str],
    settings: bool = True,
    trend: bool = False,
    search: Mapping[str, Annotated[list[Any], msgspec.Meta(min_length=1)]] | None = None,
    folds: Count = 3,
    most_rows: Count = 1500,
    **options: Any,
) -> Member:
    """`options` go to the algorithm. `search` lists values for some, and the best macro F1 over `folds` wins.

    `trend` adds a column in which a line sums up all the others. Trees alone can't add up many weak features.
    """
    if algorithm not in _ALGORITHMS:
        raise InputError(f"params.yaml: there is no algorithm {algorithm!r}. Use one of {', '.join(_ALGORITHMS)}.")
    choices = ParameterGrid(dict(search or {}))
    grid = [checked(_ALGORITHMS[algorithm], options | choice, algorithm) for choice in choices]
    columns = input_columns(table, features, settings=settings)
    known = np.flatnonzero(np.isfinite(table.filled_um))
    known = known[:: math.ceil(len(known) / most_rows)]
    rows, wear_um = table.select(columns)[known], table.filled_um[known]
    group = np.unique(table.tool[known], return_inverse=True)[1] % folds
    slopes = _trend_slopes(rows, np.sqrt(wear_um), table.tool[known], columns) if trend else None
    # Checking the same parameters for every tree takes longer than growing it.
    with sklearn.config_context(skip_parameter_validation=True):
        read = rows if slopes is None else with_trend(rows, slopes)
        member = replace(_fit_one(algorithm, grid, table.process, read, wear_um, group), columns=columns)
    if slopes is None:
        return member
    # The trend's importance goes to the columns that it is made of.
    *own, of_trend = member.arrays["importance"]
    parts = np.abs(slopes) * spread(rows)
    importance = own + of_trend * parts / (parts.sum() + 1e-12)
    return replace(member, arrays={**member.arrays, "trend": slopes, "importance": importance})


def conditions_of(process: Process, wear_um: Floats) -> np.ndarray:
    """Indices into `CONDITIONS`, in the shape of `wear_um`."""
    return np.vectorize(lambda each: CONDITIONS.index(process.condition_of(each)), otypes=[int])(wear_um)[()]


def _trend_slopes(rows: Floats, root: Floats, tool: np.ndarray, columns: Sequence[str]) -> Floats:
    """Of a line for the root of the wear: the prior, and a ridge regression on what each column shows beyond it."""
    if "prior" not in columns:
        raise InputError("params.yaml: a classifier with `trend` needs `prior` among its `features`.")
    is_prior = np.equal(columns, "prior")
    by_root = (root - root.mean()) @ rows / (len(root) * root.var() + 1e-12)
    to_departures = np.eye(len(columns)) - np.outer(is_prior, by_root * ~is_prior)
    to_departures /= spread(rows @ to_departures)
    _, *slopes = ridge((rows - rows.mean(axis=0)) @ to_departures, root - rows @ is_prior, tool)
    return is_prior + to_departures @ slopes


def _fit_one(
    algorithm: str, grid: list[dict[str, Any]], process: Process, rows: Floats, wear_um: Floats, group: np.ndarray
) -> Member:
    labels = conditions_of(process, wear_um)
    options, temperature = grid[0], 1.0
    if group.any():
        trials = [(choice, _held_out_scores(algorithm, choice, rows, labels, group)) for choice in grid]
        options, scores = max(trials, key=lambda trial: f1_score(labels, trial[1].argmax(axis=1), average="macro"))
        temperature = _temperature(scores, labels)
    member = _learn(algorithm, options, rows, labels)
    class_um = np.bincount(labels, wear_um, len(CONDITIONS)) / np.bincount(labels, minlength=len(CONDITIONS)).clip(1)
    return replace(member, arrays={**member.arrays, "temperature": np.array([temperature]), "class_um": class_um})


def _held_out_scores(
    algorithm: str, options: dict[str, Any], rows: Floats, labels: np.ndarray, group: np.ndarray
) -> Floats:
    scores = np.empty((len(rows), len(CONDITIONS)))
    for held in (group == value for value in np.unique(group)):
        scores[held] = scorer(_learn(algorithm, options, rows[~held], labels[~held]))(rows[held])
    return scores


def _temperature(scores: Floats, labels: np.ndarray) -> float:
    """The one with the least Brier score, which stays finite where a fold had never seen a row's class."""
    truth = np.eye(len(CONDITIONS))[labels]

    def cost(log_temperature: float) -> float:
        brier_score = np.square(probabilities(scores, np.exp(log_temperature)) - truth).sum()
        return brier_score + TEMPERATURE_PULL * log_temperature**2

    return float(np.exp(minimize_scalar(cost, bounds=LOG_TEMPERATURES, method="bounded", options={"xatol": 0.01}).x))


def _learn(algorithm: str, options: dict[str, Any], rows: Floats, labels: np.ndarray) -> Member:
    classes, dense, counts = np.unique(labels, return_inverse=True, return_counts=True)
    centre, scale = rows.mean(axis=0), spread(rows)
    learned: Learned = {"shares": counts / len(labels), "importance": np.zeros(rows.shape[1])}, {}
    if len(classes) > 1 and rows.shape[1]:
        learned = _ALGORITHMS[algorithm]((rows - centre) / scale, dense, **options)
    return Member("condition", (), {"classes": classes, "centre": centre, "scale": scale, **learned[0]}, learned[1])


def _forest(
    rows: Floats,
    labels: np.ndarray,
    *,
    trees: Count = 30,
    bootstrap: bool = False,
    max_depth: Count | None = None,
    leaf_rows: Count = 1,
    split_share: Annotated[float, msgspec.Meta(gt=0, le=1)] | None = None,
    balanced: bool = False,
) -> Learned:
    shape = {"max_depth": max_depth, "min_samples_leaf": leaf_rows, "max_features": split_share or "sqrt"}
    forest = RandomForestClassifier(trees, bootstrap=bootstrap, random_state=0, **shape)
    forest.fit(rows, labels, _weights(labels, balanced))
    importance = np.mean([tree.tree_.compute_feature_importances() for tree in forest.estimators_], axis=0)
    return {"importance": importance}, {"trees": serialized(forest)}


def _svm(rows: Floats, labels: np.ndarray, *, C: Positive = 1.0, balanced: bool = False) -> Learned:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svm = SVC(kernel="linear", C=C, max_iter=MOST_SVM_STEPS).fit(rows, labels, _weights(labels, balanced))
    # With two classes alone, scikit-learn's margin is positive for the second.
    sign = -1 if len(svm.classes_) == 2 else 1
    return {"planes": sign * svm.coef_, "offsets": sign * svm.intercept_, "importance": abs(svm.coef_).mean(axis=0)}, {}


def _xgboost(
    rows: Floats,
    labels: np.ndarray,
    *,
    trees: Count = 20,
    max_depth: Count = 6,
    rate: Positive = 0.3,
    balanced: bool = False,
) -> Learned:
    import xgboost

    objective = {"objective": "multi:softprob", "num_class": labels.max() + 1, "nthread": 1}
    # With no more rows than bins, both methods try the same splits, and histograms only take longer.
    objective["tree_method"] = "exact" if len(rows) <= _XGBOOST_BINS else "hist"
    matrix = xgboost.DMatrix(rows, labels, weight=_weights(labels, balanced), nthread=1)
    booster = xgboost.train(objective | {"max_depth": max_depth, "eta": rate}, matrix, trees)
    gains = booster.get_score(importance_type="total_gain")
    importance = np.array([gains.get(f"f{column}", 0.0) for column in range(rows.shape[1])])
    return {"importance": importance}, {"trees": treelite.frontend.from_xgboost(booster).serialize_bytes()}


def _weights(labels: np.ndarray, balanced: bool) -> Floats | None:
    """With `balanced`, each condition weighs the same in all, however few passes are severe."""
    return compute_sample_weight("balanced", labels) if balanced else None


_ALGORITHMS: dict[str, Any] = {"forest": _forest, "svm": _svm, "xgboost": _xgboost}
