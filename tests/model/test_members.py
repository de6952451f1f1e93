"""Each member on its own, since in a mix a broken one would merely be weighted away."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.gaussian_process.kernels import RBF
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

from tests.model.playing import DEFAULTS, LOADED, fitted, life_of, loaded_lives
from tests.model.shapes import PROCESS, shaped_rows
from toolwear.models.member import Member, runner_on
from toolwear.models.members.trees import predictor
from toolwear.models.members.trend import gaussian_kernel
from toolwear_training.fitting import members
from toolwear_training.fitting.estimator import fit_member
from toolwear_training.fitting.folds import prepare, table_of
from toolwear_training.fitting.members import kernel, mixed, trees
from toolwear_training.fitting.records import records_of
from toolwear_training.pipeline.loading import lives_from

SENSING = ["linear", "mixed", "kernel", "kernel_free", "inverse_2", "inverse_3", "trees"]


def tables_of(training, unseen, process=LOADED):
    prepared = prepare(process, records_of(training))
    return [table_of(process, prepared, records_of(lives)) for lives in (training, unseen)]


def said_um(name, train, test):
    member = fit_member(name, DEFAULTS["members"][name], train)
    return runner_on(member, test.columns)(test.rows, None)[0][:, 0]


@pytest.fixture(scope="module")
def loaded():
    return tables_of(loaded_lives(12), loaded_lives(20, seed=99))


@pytest.mark.parametrize("name", [name for name in SENSING if name != "mixed"])
def test_a_member_that_reads_a_telling_sensor_errs_under_half_as_much_as_the_curve(loaded, name):
    own, curve = (np.abs(said_um(each, *loaded) - loaded[1].wear_um).mean() for each in (name, "age_only"))
    assert own < curve / 2


def test_the_mixed_model_learns_a_sensor_from_the_jumps_within_lives():
    """It learns from nothing else: tools that differ only in a steady speed teach it no slope."""
    train, test = tables_of(*(lives_from(PROCESS, shaped_rows("jumps", 12, seed=seed), ()) for seed in (0, 1)), PROCESS)
    own, curve = (np.abs(said_um(each, train, test) - test.wear_um).mean() for each in ("mixed", "age_only"))
    assert own < 0.6 * curve


@pytest.mark.parametrize("name", [*SENSING, "age_only", "power_law", "trees_by_age"])
def test_a_member_can_call_a_tool_more_worn_than_any_in_training(name):
    whole = loaded_lives(8, passes=48)
    retired = [replace(life, observations=life.observations[:12], excerpts=life.excerpts[:12]) for life in whole]
    train, test = tables_of([replace(life, wear_um=dict(list(life.wear_um.items())[:12])) for life in retired], whole)
    assert said_um(name, train, test).max() > 1.05 * train.wear_um.max()


def test_the_power_law_recovers_one():
    def lives(speeds, passes):
        return [
            life_of({at: speed * at**0.3 for at in range(1, passes)}, tool=f"T{tool}", settings={"speed": speed})
            for tool, speed in enumerate(speeds)
        ]

    train, test = tables_of(lives([50, 70, 100] * 2, 20), lives([60, 110], 40), replace(LOADED, settings=("speed",)))
    assert said_um("power_law", train, test) == pytest.approx(test.wear_um, rel=0.05)


def test_trees_by_age_follow_a_shape_that_no_curve_has():
    stairs = [life_of({at: 100.0 * (1 + (at > 10) + (at > 20)) for at in range(1, 31)}, tool=tool) for tool in "ABCD"]
    train, test = tables_of(stairs, stairs[:1])
    assert said_um("trees_by_age", train, test) == pytest.approx(test.wear_um, abs=1e-3)


def test_served_trees_answer_as_scikit_learns(loaded):
    train, test = loaded
    forest = trees.extra_trees(train.rows, train.wear_um, train.tool, trees=7, seen_tools=0.8, leaf_rows=2)
    expected = np.mean([tree.predict(test.rows) for tree in forest.estimators_], axis=0)
    assert np.ptp([tree.predict(test.rows) for tree in forest.estimators_], axis=0).mean() > 5
    served = predictor(trees.serialized(forest))
    assert served(test.rows)[:, 0] == pytest.approx(expected)


def test_no_tool_is_in_every_tree():
    tool = np.arange(6)
    rows, wear_um = tool[:, None].astype(float), np.where(tool == 0, 900.0, 100.0)
    forest = trees.extra_trees(rows, wear_um, tool, trees=300, seen_tools=0.6, leaf_rows=1)
    assert np.mean([tree.predict(rows[:1]) == 900 for tree in forest.estimators_]) == pytest.approx(4 / 6, abs=0.07)


def test_the_kernel_and_its_errors_on_a_left_out_tool_equal_scikit_learns():
    random, tool = np.random.default_rng(0), np.repeat(np.arange(4), [3, 9, 5, 7])
    x, y = random.normal(size=(len(tool), 3)), random.normal(size=len(tool))
    assert gaussian_kernel(x, x[:5]) == pytest.approx(RBF(1.0)(x, x[:5]))
    precision = np.linalg.inv(gaussian_kernel(x, x) + 0.3 * np.eye(len(x)))
    found = kernel.held_out_errors(precision, precision @ y, [np.flatnonzero(tool == each) for each in range(4)])
    refits = cross_val_predict(KernelRidge(0.3, kernel="rbf", gamma=0.5), x, y, groups=tool, cv=LeaveOneGroupOut())
    assert found == pytest.approx(y - refits)


def test_the_mixed_models_cost_is_scipys_density_and_its_gradient_the_numeric_one():
    random, usual = np.random.default_rng(0), np.log(list(mixed.USUAL_VARIANCES.values()))
    factors, missed = random.normal(size=(len(usual), 9, 4)), random.normal(size=9)
    terms = factors @ factors.swapaxes(1, 2)

    def expected(logs):
        covariance = np.tensordot(np.exp(logs), terms, 1) + mixed.MEAN_VARIANCE
        prior = stats.norm.logpdf(logs, usual, mixed.LOG_VARIANCE_SPREAD).sum()
        return -stats.multivariate_normal.logpdf(missed, cov=covariance) - prior

    logs = usual + random.normal(size=len(usual))
    (cost, gradient), (base, _) = (mixed.negative_log_posterior(each, terms, missed) for each in (logs, usual))
    assert cost - base == pytest.approx(expected(logs) - expected(usual))
    assert gradient == pytest.approx(optimize.approx_fprime(logs, expected), abs=1e-4)


@pytest.mark.parametrize("median", [True, False])
def test_with_a_straight_sensor_and_normal_noise_the_inverse_member_gives_the_conjugate_posterior(median):
    roots, freedom = np.linspace(0, 40, 2000), 1e7
    arrays = {"roots": roots, "expected": 0.5 * roots[:, None], "centre": np.zeros(1), "whitening": np.eye(1)}
    arrays |= {"cell_ends": roots + roots[1] / 2} if median else {}
    member = Member("inverse", ("prior", "sensor"), arrays | {"shape": np.array([3.0, freedom, freedom / 2])})
    # The prior says 12 ± 3, and the sensor 18 ± 2.
    said = runner_on(member, member.columns)(np.array([[12.0, 9.0]]), None)[0]
    assert said.item() == pytest.approx(np.average([12, 18], weights=[1 / 9, 1 / 4]) ** 2, rel=1e-4)


def test_a_member_is_added_with_one_file(tmp_path, monkeypatch):
    (tmp_path / "constant.py").write_text(
        "import numpy as np\n"
        "from toolwear.models.member import Member\n"
        "def fit(table, *, wear_um: float):\n"
        "    return Member('trend', ('age',), {'slopes': np.zeros(1), 'intercept': np.sqrt([wear_um])})\n"
    )
    monkeypatch.setattr(members, "__path__", [*members.__path__, str(tmp_path)])
    params = DEFAULTS | {"served": ["mine"], "members": {"mine": {"method": "constant", "wear_um": 144}}}
    model = fitted(loaded_lives(3), params)
    assert model.bundle.estimator.calibration.weights == {"mine": 1}
    assert model.runners["mine"](np.ones((1, len(model.bundle.estimator.inputs.columns))), None)[0].item() == 144
