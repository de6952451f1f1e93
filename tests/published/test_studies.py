import numpy as np
import pytest

from toolwear.cli.training import NAMES
from toolwear.errors import InputError
from toolwear_training.pipeline.loading import read_rows
from toolwear_training.pipeline.params import params_for
from toolwear_training.pipeline.presets import apply_preset
from toolwear_training.scoring.members import Split
from toolwear_training.studies import STUDIES, budgeted, classifiers, recurrent, save_plot, tabulate
from toolwear_training.studies.study import Subject


@pytest.fixture(scope="module")
def subject(simulated_milling):
    """With the default sizes in place of the published ones."""
    return Subject(*read_rows([simulated_milling]), apply_preset(params_for(None, "any")))


def studied(study, subject, share, folder):
    table = tabulate(study, subject, share, None)
    save_plot(study, table, "simulated", folder / "plot.png")
    assert (folder / "plot.png").read_bytes().startswith(b"\x89PNG")
    return table


def test_the_command_offers_every_study():
    assert set(NAMES) == set(STUDIES)


def test_a_study_that_would_take_hours_says_so_and_shrinks_to_its_budget(subject):
    share, notice = budgeted(STUDIES["accumulate"], Subject(subject.process, subject.rows, published()), 0.5)
    assert share < 0.01
    assert "hours" in notice
    assert "--budget-minutes 0.5" in notice
    assert budgeted(STUDIES["accumulate"], subject, np.inf)[0] == 1


def published():
    return apply_preset(params_for(None, "any") | {"preset": "published"})


def test_a_rate_that_diverges_is_a_gap_in_the_study(subject, tmp_path):
    table = studied(recurrent.study("rate", [1e-6, 0.2, 50]), subject, 0.2, tmp_path)
    unlearned, learned, diverged = table["training_mae_um"]
    assert learned < unlearned / 3
    assert np.isnan(diverged)


def test_a_budget_leaves_out_the_longest_runs_of_the_cycles(subject, tmp_path):
    assert list(studied(STUDIES["rnn-cycles"], subject, 0.02, tmp_path)["cycles"]) == [250, 500, 1000]


def test_each_sampling_interval_gives_its_own_error(subject, tmp_path):
    table = studied(STUDIES["rnn-interval"], subject, 0.1, tmp_path)
    assert table["held_out_mae_um"].nunique() == len(table) == 3


def test_a_random_split_scores_each_pass_once_and_never_one_that_it_learned(make_table):
    splits = classifiers.at_random(Split(make_table(), make_table(1), ()))
    scored = np.isfinite([split.test.wear_um for split in splits])
    assert (scored.sum(axis=0) == 1).all()
    assert (np.isfinite([split.train.filled_um for split in splits]) == ~scored).all()


def test_the_forecasting_study_scores_both_networks_beside_repeating(subject, tmp_path):
    table = studied(STUDIES["accumulate"], subject, 0.01, tmp_path)
    assert set(table["network"]) == {"ann", "cnn", "repeat"}
    assert table["tool"].nunique() == 1
    assert table[["validation_mae", "test_mae", "forecast_mae"]].gt(0).all(axis=None)


def test_an_unknown_tool_lists_the_known_ones(subject):
    with pytest.raises(InputError, match="T01, T02"):
        STUDIES["accumulate"].cost_s(Subject(subject.process, subject.rows, subject.params, "T99"))
