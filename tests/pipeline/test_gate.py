import dataclasses
from contextlib import closing

import pytest

from tests.pipeline.shop import QUICK, drill, drills, serving, set_params, write_drilling
from toolwear.models.bundle import pack, unpack
from toolwear.store import open_store, registry
from toolwear_training.pipeline.gate import compare
from toolwear_training.pipeline.register import register_process
from toolwear_training.pipeline.train import train_and_report
from toolwear_training.pipeline.workspace import bundle_path, dataset_folder


def test_every_tool_counts_once_and_only_shared_passes_count():
    new = [("A", 1, 100, 110), ("A", 2, 100, 90), ("A", 3, 100, 110), ("B", 1, 100, 130), ("C", 1, 100, 900)]
    old = [("A", 1, 100, 120), ("A", 2, 100, 120), ("A", 3, 100, 80), ("B", 1, 100, 104), ("B", 2, 100, 900)]
    comparison = compare(new, old, "")
    assert (comparison.tools, comparison.new_mae_um, comparison.serving_mae_um) == (2, 20, 12)
    assert compare(new, [("D", 1, 100, 100)], "") is None


@pytest.mark.parametrize(("error_um", "passed"), [(50, True), (104.9, True), (105.1, False)])
def test_five_percent_more_error_is_allowed(error_um, passed):
    assert compare([("A", 1, 200, 200 + error_um)], [("A", 1, 200, 100)], "").passed is passed


@pytest.fixture
def repro(workspace):
    """The train and register stages on these rows."""
    set_params(workspace, "holes", **QUICK)

    def stages(rows, **rules):
        write_drilling(dataset_folder(workspace, "holes"), rows, **rules)
        train_and_report(workspace, "holes")
        return register_process(workspace, "holes")

    return stages


def roll_back(workspace):
    with closing(open_store(workspace)) as store:
        return registry.rollback(store, "holes")


def test_any_trained_model_replaces_none_and_none_replaces_no_trained_one(workspace, repro):
    assert "needs 3 tools" in repro(drills(2))
    assert serving(workspace, "holes").bundle.estimator is None
    assert "first trained model" in repro(drills(3))
    trained = serving(workspace, "holes").version
    assert "only registered" in repro(drills(3, wear=lambda _: None))
    assert serving(workspace, "holes").version == trained


def test_spoiled_readings_of_new_tools_are_refused_and_a_new_limit_holds_all_the_same(workspace, repro):
    repro(drills())
    first = serving(workspace, "holes").version
    spoiled = [row for seed in (7, 8) for row in drill(f"N{seed}", 14, seed, lambda um: 2.5 * um)]
    said = repro(drills() + spoiled, severe_above_um=280, risk=0.1)
    assert "Refused by the gate" in said
    assert "on 4 tools that the serving model trained on" in said
    assert "on 2 tools that it never saw" in said
    model = serving(workspace, "holes")
    assert (model.version, model.process.severe_above_um, model.process.risk) == (first, 280, 0.1)
    with closing(open_store(workspace)) as store:
        assert [entry.verdict in said for entry in registry.versions(store)] == [False, True]


def test_spoiled_readings_of_old_tools_are_refused(repro):
    repro(drills())
    rows = drills()
    shuffled = [dataclasses.replace(row, wear_um=other.wear_um) for row, other in zip(rows, rows[::-1], strict=True)]
    assert "Refused by the gate" in repro(shuffled)


def test_a_model_that_is_worse_on_new_tools_alone_is_refused(workspace, repro):
    repro(drills())
    write_drilling(dataset_folder(workspace, "holes"), drills(5))
    bundle = unpack(bundle_path(workspace, "holes").read_bytes())
    missed = tuple(("D4", row.pass_.number, row.wear_um, row.wear_um + 80) for row in drill("D4", 10, 4))
    bundle_path(workspace, "holes").write_bytes(pack(dataclasses.replace(bundle, held_out=bundle.held_out + missed)))
    assert "MAE 80.0 µm against" in register_process(workspace, "holes")
    assert serving(workspace, "holes").bundle.held_out == bundle.held_out


def test_a_rollback_survives_the_next_run_and_a_new_limit(workspace, repro):
    set_params(workspace, "holes", **QUICK | {"served": ["age_only"]})
    repro(drills())
    set_params(workspace, "holes", **QUICK)
    assert "Passed the gate" in repro(drills())
    first = roll_back(workspace)
    register_process(workspace, "holes")
    assert serving(workspace, "holes").version == first
    for limit_um in (290, 280):
        assert "was rolled back" in repro(drills(), severe_above_um=limit_um)
        model = serving(workspace, "holes")
        assert (model.version, model.process.severe_above_um) == (first, limit_um)
    assert "Passed the gate" in repro(drills(5))


def test_a_damaged_serving_model_gives_way(workspace, repro):
    repro(drills(3))
    (file,) = (workspace / ".toolwear/archive/models").iterdir()
    file.write_bytes(b"PK")
    assert "can't be loaded" in repro(drills())
    assert len(serving(workspace, "holes").bundle.tools) == 4


def test_a_tool_name_is_no_formula_in_the_predictions(workspace, repro):
    repro(drill("=1+1", 5, 0))
    assert (workspace / "reports/holes/predictions.csv").read_text().splitlines()[1].startswith("'=1+1,1,")
