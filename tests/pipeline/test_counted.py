"""Counted processes that were made in the server, with no folder."""

import csv
import json
from contextlib import closing

import pytest

from tests.pipeline.shop import is_up_to_date, run, serving
from tests.service.rig import Plant
from toolwear.client import Client
from toolwear.errors import ToolwearError
from toolwear.store import jobs, open_store, registry, rules
from toolwear_training.pipeline import stages
from toolwear_training.pipeline.counted import export_counted
from toolwear_training.pipeline.retraining import trainable
from toolwear_training.pipeline.template import create_workspace
from toolwear_training.pipeline.workspace import COUNTED_EDGES

NAMES = ["=lathe/T1", "mill T2"]


@pytest.fixture
def shop(tmp_path):
    """A workspace as `toolwear serve` makes it, with no git repository."""
    create_workspace(tmp_path)
    with closing(open_store(tmp_path)) as store:
        for name in NAMES:
            rules.replace(store, name, {"life_passes": 4})
    with Plant(tmp_path, {}).serve() as server, Client(server.url) as client:
        yield client


def cut(client, process, lives, reason="broken", **more):
    for life in lives:
        for number in range(1, life + 1):
            client.send_pass(process, "T", number, **more)
        client.change_tool(process, "T", reason)


def retrain(workspace):
    """In this process. Returns the processes that got a new model."""
    with closing(open_store(workspace)) as store:
        before = registry.versions(store)
        export_counted(store, trainable(workspace), workspace / COUNTED_EDGES)
        stages.counted(workspace)
        return [entry.process for entry in registry.versions(store) if entry.version not in {e.version for e in before}]


def test_one_stage_trains_those_with_new_edges_and_the_gate_decides(shop, tmp_path, flows):
    for name in NAMES:
        cut(shop, name, [7, 8, 7, 9])
    cut(shop, registry.UNASSIGNED, [2, 3, 4])
    assert retrain(tmp_path) == NAMES
    assert serving(tmp_path, NAMES[0]).bundle.tools == ("T#1", "T#2", "T#3", "T#4")

    shop.send_pass(NAMES[0], "still running", 1)
    assert retrain(tmp_path) == []
    cut(shop, NAMES[1], [8])
    assert retrain(tmp_path) == NAMES[1:]
    with (tmp_path / "reports/counted.csv").open() as report:
        first, second = csv.DictReader(report)
    assert (first["process"], first["edges"]) == ("'=lathe/T1", "4")
    assert (second["edges"], second["serves"]) == ("5", "True")
    assert second["verdict"].startswith("Passed the gate")

    with closing(open_store(tmp_path)) as store:
        rolled_back_to = registry.rollback(store, NAMES[1])
        registry.remove(store, NAMES[0])
    assert retrain(tmp_path) == []
    assert serving(tmp_path, NAMES[1]).version == rolled_back_to
    assert len(list(tmp_path.glob(f"{COUNTED_EDGES}/*.json"))) == 1


def test_an_edge_is_exported_as_its_passes_by_operation_and_machine(shop, tmp_path):
    for number, operation in enumerate(["O1", "O2", "O1"], 1):
        shop.send_pass(NAMES[1], "T", number, operation=operation, machine="lathe", cut_s=10 * number)
    shop.change_tool(NAMES[1], "T", "broken")
    with closing(open_store(tmp_path)) as store:
        rules.change(store, NAMES[1], {"life_passes": 6})
        export_counted(store, NAMES, tmp_path / COUNTED_EDGES)
    (exported,) = (json.loads(file.read_text()) for file in tmp_path.glob(f"{COUNTED_EDGES}/*.json"))
    assert exported["process"]["life_passes"] == 6
    work = [["O1", "lathe", 2, 40], ["O2", "lathe", 1, 20]]
    assert exported["edges"] == [{"name": "T#1", "work": work, "wear_um": {}, "judged": {"3": "broken"}}]


def test_a_broken_one_holds_up_no_other(shop, tmp_path, flows):
    for name in NAMES:
        cut(shop, name, [3, 4, 3])
    with closing(open_store(tmp_path)) as store:
        export_counted(store, NAMES, tmp_path / COUNTED_EDGES)
    min(tmp_path.glob(f"{COUNTED_EDGES}/*.json")).write_text("{")
    with pytest.raises(ToolwearError, match=NAMES[0]):
        stages.counted(tmp_path)
    assert serving(tmp_path, NAMES[1]).bundle.lives


@pytest.mark.slow
def test_tool_changes_alone_train_a_model_and_each_retraining_is_recorded(shop, tmp_path):
    def last_run():
        with closing(open_store(tmp_path)) as store:
            return jobs.latest(store.database)["retraining"]

    cut(shop, NAMES[0], [11, 12, 11, 13] * 3)
    assert "1 had changed, and 1 got a model" in run(tmp_path, "toolwear", "retrain").stderr
    assert last_run().status == "ok"
    assert len(serving(tmp_path, NAMES[0]).bundle.tools) == 12
    assert shop.send_pass(NAMES[0], "T", 1)["model"] == serving(tmp_path, NAMES[0]).version
    assert is_up_to_date(tmp_path)

    with (tmp_path / "dvc.yaml").open("a") as file:
        file.write("\n  broken:\n    cmd: exit 1\n")
    assert "Stage 'counted' didn't change" in run(tmp_path, "toolwear", "retrain", status=2).stderr
    assert last_run().status == "failed"
