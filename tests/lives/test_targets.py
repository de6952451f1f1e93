"""The figures of docs/lives.md that must hold: on real tools, each held out in turn, and in the simulated plant."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import plant
from benchmarks.lives import PARAMS, as_judged, ended_early, ways_to_measure
from toolwear_training.pipeline.loading import load_lives
from toolwear_training.scoring.metrics import first_passes
from toolwear_training.scoring.nested import rescored, train
from toolwear_training.scoring.report import write_reports


def loaded(folder):
    return load_lives([folder], [])


@pytest.mark.parametrize(
    ("name", "most_error"),
    [("nasa-mill", 0.28), ("nuaa-holder", 0.75), ("phm2010", 0.12), ("drilling", 0.04), ("hannover-milling", 0.06)],
)
def test_judgements_alone_tell_the_passes_left_of_real_tools(public_data, name, most_error):
    process, lives = as_judged(*loaded(public_data / name))
    trained = train(name, process, lives, PARAMS)
    assert ended_early(trained) <= 1
    assert trained.metrics["served"]["remaining_error"] <= most_error
    assert trained.metrics["served"]["remaining_coverage"] >= 0.8
    # At the default risk, the shortest of these lives are rightly changed within the notice of their first pass.
    rows = rescored(trained, replace(process, risk=0.2), lives).predictions
    assert (rows.query("`pass` == 1")["action"] == "plan_change").mean() <= 0.2
    warned, due = first_passes(rows, rows["warned"]), first_passes(rows, rows["action"] == "change_now")
    assert due
    assert all(warned[tool] < number for tool, number in due.items())


@pytest.mark.slow
def test_a_real_plants_few_tool_changes_train_and_the_report_claims_no_proof(public_data, tmp_path):
    trained = train("plant-lathe", *loaded(public_data / "plant-lathe"), PARAMS)
    write_reports(tmp_path, trained)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert trained.predictions["remaining_passes"].notna().all()
    assert "Only 4 tools ended" in page
    assert "by more than chance" not in page


@pytest.mark.slow
@pytest.mark.parametrize("name", ["phm2010", "drilling"])
def test_with_readings_the_passes_left_are_told_and_asked_for_readings_buy_most(public_data, name):
    process, lives = loaded(public_data / name)
    trained = train(name, process, lives, PARAMS)
    assert trained.metrics["served"]["remaining_error"] <= 0.05
    _, asked, even = ways_to_measure(trained, lives)
    assert asked["readings"] <= even["readings"]
    assert asked["life_used"] > even["life_used"]


@pytest.mark.slow
def test_a_simulated_plant_that_follows_the_advice_gains_life_within_the_risk():
    rows = plant.run(plant.Plant())
    assert rows["life_used"].tail(50).mean() > 1.15 * rows["life_used"].head(20).mean()
    assert rows["overran"].mean() <= 0.05
    assert (np.diff(rows["passes"].to_numpy().reshape(4, -1).mean(axis=1)) > -1).all()


@pytest.mark.slow
def test_lives_do_not_spiral_down_where_the_model_advises_and_learns_from_its_own_changes():
    rows = plant.run(replace(plant.Plant(fixed_life=33), judges_good=False, edges=120))
    assert set(rows["basis"].tail(100)) == {"lives"}
    assert rows["passes"].tail(40).mean() > 0.95 * rows["passes"].iloc[20:60].mean()
    # One life in twenty is shorter than 78% of the median.
    assert rows["life_used"].tail(40).mean() == pytest.approx(0.79, abs=0.03)
