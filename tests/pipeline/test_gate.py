import dataclasses
import shutil
from contextlib import closing

import pytest

from tests.pipeline.shop import (
    QUICK,
    counted,
    drill,
    drills,
    register,
    serving,
    set_params,
    train_and_register,
    write_dataset,
    write_drilling,
)
from toolwear.cli.main import main
from toolwear.errors import InputError
from toolwear.models.bundle import pack, unpack
from toolwear.store import open_store, registry
from toolwear_training.pipeline import stages
from toolwear_training.pipeline.gate import PairedErrors, compare_wear, unless_outweighed
from toolwear_training.pipeline.workspace import bundle_path, dataset_folder


def test_every_tool_counts_once_and_only_shared_passes_count():
    new = [("A", 1, 100, 110), ("A", 2, 100, 90), ("A", 3, 100, 110), ("B", 1, 100, 130), ("C", 1, 100, 900)]
    old = [("A", 1, 100, 120), ("A", 2, 100, 120), ("A", 3, 100, 80), ("B", 1, 100, 104), ("B", 2, 100, 900)]
    comparison = compare_wear(new, old, "")
    assert (comparison.tools, comparison.new_error, comparison.serving_error) == (2, 20, 12)
    assert compare_wear(new, [("D", 1, 100, 100)], "") is None


@pytest.mark.parametrize(("error_um", "passed"), [(50, True), (104.9, True), (105.1, False)])
def test_five_percent_more_error_is_allowed(error_um, passed):
    assert compare_wear([("A", 1, 200, 200 + error_um)], [("A", 1, 200, 100)], "").passed is passed


@pytest.mark.parametrize(
    ("new_tools", "on_old_um", "passed"), [(1, 63, True), (2, 63, True), (3, 63, False), (1, 94, False)]
)
def test_a_loss_on_one_or_two_new_tools_is_no_veto_on_a_greater_gain_on_the_others(new_tools, on_old_um, passed):
    on_new, on_old = PairedErrors(new_tools, "", 53, 47), PairedErrors(5, "", on_old_um, 95)
    assert unless_outweighed(on_new, on_old).passed is passed


@pytest.fixture
def repro(workspace, flows):
    """The train and register stages on these rows."""
    set_params(workspace, "holes", **QUICK)

    def run(rows, **rules):
        write_drilling(dataset_folder(workspace, "holes"), rows, **rules)
        return train_and_register(workspace, "holes")

    return run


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
        assert [entry.verdict in said for entry in registry.versions(store)] == [False, False, True]


def test_spoiled_readings_of_old_tools_are_refused(repro):
    repro(drills())
    rows = drills()
    spoiled = [dataclasses.replace(row, wear_um=row.wear_um + 90 * (row.pass_.number % 2)) for row in rows]
    assert "Refused by the gate, which allows" in repro(spoiled)


def test_a_model_that_is_worse_on_new_tools_alone_is_refused(workspace, repro):
    repro(drills())
    write_drilling(dataset_folder(workspace, "holes"), drills(5))
    bundle = unpack(bundle_path(workspace, "holes").read_bytes())
    missed = tuple(("D4", row.pass_.number, row.wear_um, row.wear_um + 80) for row in drill("D4", 10, 4))
    changed = dataclasses.replace(bundle, tools=(*bundle.tools, "D4"), held_out=bundle.held_out + missed)
    bundle_path(workspace, "holes").write_bytes(pack(changed))
    assert "MAE 80.0 µm against" in register(workspace, "holes")
    assert serving(workspace, "holes").bundle.held_out == bundle.held_out


def test_a_rollback_survives_the_next_run_a_new_limit_and_training_on_the_same(workspace, repro):
    set_params(workspace, "holes", **QUICK | {"served": ["age_only"]})
    repro(drills())
    set_params(workspace, "holes", **QUICK)
    assert "Passed the gate" in repro(drills())
    first = roll_back(workspace)
    register(workspace, "holes")
    assert serving(workspace, "holes").version == first
    assert "only registered" in repro(drills(), severe_above_um=290)
    shutil.rmtree(workspace / ".toolwear/results")
    assert "was rolled back" in repro(drills(), severe_above_um=280)
    model = serving(workspace, "holes")
    assert (model.version, model.process.severe_above_um) == (first, 280)
    assert "Passed the gate" in repro(drills(5))


def test_a_damaged_serving_model_is_mended_from_its_copy_or_else_gives_way(workspace, repro):
    repro(drills(3))
    archived = workspace / ".toolwear/archive" / registry.bundle_key(serving(workspace, "holes").version)
    archived.write_bytes(b"PK")
    register(workspace, "holes")
    assert len(serving(workspace, "holes").bundle.tools) == 3
    archived.write_bytes(b"PK")
    (workspace / "models/holes.serving.zip").unlink()
    assert "can't be loaded" in repro(drills())
    assert len(serving(workspace, "holes").bundle.tools) == 4


def new_drills(wear):
    return [row for seed in range(7, 11) for row in drill(f"N{seed}", 14, seed, wear)]


def test_reversed_wear_never_serves_under_any_names_nor_as_the_first_model(workspace, repro):
    reversed_rows = new_drills(lambda um: 350 - um)
    assert "in reverse" in repro(reversed_rows)
    assert serving(workspace, "holes").bundle.estimator is None
    repro(drills())
    good = serving(workspace, "holes").version
    assert "in reverse" in repro(drills(wear=lambda um: 350 - um))
    assert "in reverse" in repro(reversed_rows)
    once_each = [
        row if row.pass_.number == 3 * (int(row.pass_.tool[1:]) - 6) else dataclasses.replace(row, wear_um=None)
        for row in reversed_rows
    ]
    assert "highest where the serving model sees least" in repro(once_each)
    assert serving(workspace, "holes").version == good


def test_with_nothing_to_compare_nothing_is_promoted(workspace, repro):
    def measured_on(parity):
        return [row if row.pass_.number % 2 == parity else dataclasses.replace(row, wear_um=None) for row in drills()]

    repro(measured_on(0))
    first = serving(workspace, "holes").version
    assert "no measured pass on which both" in repro(measured_on(1))
    assert serving(workspace, "holes").version == first


def test_models_of_lives_pass_the_same_gate(workspace, flows):
    def repro(lives):
        rows = [row for index, life in enumerate(lives) for row in counted(f"E{index}", life)]
        write_dataset(dataset_folder(workspace, "turn"), rows, life_passes=10)
        return train_and_register(workspace, "turn")

    set_params(workspace, "turn")
    assert "first trained model" in repro([20, 22, 19, 21])
    assert "Passed the gate: passes left off by" in repro([20, 22, 19, 21, 20, 21])
    good = serving(workspace, "turn").version
    assert "Refused by the gate" in repro([20, 22, 19, 21, 20, 21, 400])  # Many changes were never posted.
    assert serving(workspace, "turn").version == good
    assert "Passed the gate" in repro([20, 22, 19, 21, 20, 21, 10, 11, 9, 10, 11, 9])  # A harder material.


def with_a_new_registry(workspace):
    """As in a fresh clone, where DVC finds nothing to train."""
    shutil.rmtree(workspace / ".toolwear")
    stages.gate(workspace, "holes")
    return serving(workspace, "holes")


def test_what_served_serves_in_a_clone_and_not_what_was_refused(workspace, repro):
    repro(drills())
    first = serving(workspace, "holes").version
    spoiled = drills() + new_drills(lambda um: 2.5 * um)
    said = repro(spoiled, risk=0.1)
    model = with_a_new_registry(workspace)
    assert (model.version, model.process.risk) == (first, 0.1)
    assert register(workspace, "holes") == said

    (workspace / "models/holes.json").unlink()  # It was never committed.
    assert with_a_new_registry(workspace).version == first
    assert register(workspace, "holes") == said

    (workspace / "models/holes.serving.zip").unlink()
    with pytest.raises(InputError, match="dvc pull"):
        with_a_new_registry(workspace)
    assert serving(workspace, "holes").bundle.estimator is None


def test_a_promotion_and_a_rollback_by_hand_travel_too(workspace, repro, monkeypatch):
    monkeypatch.chdir(workspace)
    repro(drills(3))
    first = serving(workspace, "holes").version
    assert "Passed" in repro(drills(4))
    second = serving(workspace, "holes").version
    assert main(["models", "rollback"]) == 0
    assert with_a_new_registry(workspace).version == first
    assert main(["models", "promote", second]) == 0
    assert with_a_new_registry(workspace).version == second
