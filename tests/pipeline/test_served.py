"""What a real server was sent, as the dataset that retraining reads."""

import dataclasses
import shutil

import numpy as np
import pytest

from tests.pipeline.shop import drill, drills, run, set_params, write_drilling
from tests.service.rig import Plant
from toolwear.client import Client
from toolwear.datasets.check import checked_dataset
from toolwear.datasets.simulator import simulate_tool
from toolwear.formats.signal_files import read_signals
from toolwear.models.bundle import pack, untrained
from toolwear.process import read_process, write_process
from toolwear_training.pipeline.export import export_served
from toolwear_training.pipeline.loading import load_lives


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    return Plant(tmp_path_factory.mktemp("plant"), {})


@pytest.fixture(scope="module")
def client(plant):
    with plant.serve() as server, Client(server.url) as client:
        yield client


class Line:
    """One process on the shared server."""

    def __init__(self, plant, client, dataset, served):
        self.plant, self.client, self.dataset, self.served = plant, client, dataset, served
        self.name, self.process = served.parent.name, read_process(dataset / "process.yaml")
        plant.register(self.name, pack(untrained(self.name, self.process)))

    def send(self, rows, tool=None):
        for row in rows:
            pass_ = dataclasses.replace(row.pass_, tool=tool or row.pass_.tool)
            edge = self.client.send_pass(self.name, file=row.file, **vars(pass_))["edge"]
            if row.wear_um is not None:
                self.client.measure(self.name, pass_.tool, row.wear_um, number=pass_.number, edge=edge)

    def export(self):
        with self.plant.store() as store:
            return export_served(store, self.name, self.dataset, self.served)

    def exported(self):
        return {(row.pass_.tool, row.pass_.number): row.wear_um for row in checked_dataset(self.served).rows}


@pytest.fixture
def holes(plant, client, tmp_path):
    return Line(plant, client, write_drilling(tmp_path / "holes", drills(2)), tmp_path / "holes.served")


@pytest.fixture
def milling(plant, client, tmp_path, simulated_milling):
    return Line(plant, client, simulated_milling, tmp_path / "milling.served")


def test_each_measured_edge_is_exported_once_and_grows(holes):
    first, second = drill("=T/7", 4, 11), drill("=T/7", 6, 12)
    holes.send([*first, *drill("unmeasured", 3, 13, lambda _: None)])
    holes.client.change_tool(holes.name, "=T/7", "worn")
    holes.send(second[:2])
    assert (holes.export(), holes.export()) == (6, 0)
    holes.send(second[2:])
    assert (holes.export(), holes.export()) == (4, 0)
    assert holes.exported() == {
        (f"=T/7#{edge}", row.pass_.number): row.wear_um for edge, rows in ((1, first), (2, second)) for row in rows
    }


def test_corrections_and_withdrawals_follow(holes):
    holes.send(drill("T", 2, 11, lambda _: None))
    holes.client.measure(holes.name, "T", 10, number=0)
    holes.client.measure(holes.name, "T", 800, number=2)
    holes.export()
    holes.client.measure(holes.name, "T", 80, number=2)
    assert holes.export() == 1
    assert holes.exported() == {("T#1", 0): 10, ("T#1", 1): None, ("T#1", 2): 80}
    for number in (0, 2):
        holes.client.measure(holes.name, "T", None, number=number)
    assert (holes.export(), holes.export()) == (2, 0)
    assert holes.exported() == {("T#1", 1): None, ("T#1", 2): None}


def test_a_replay_under_any_name_adds_nothing_but_a_new_edge_of_a_known_name_does(holes):
    holes.send(drills(2))
    holes.send(drills(1), tool="renamed")
    assert holes.export() == 0
    assert not holes.served.exists()
    holes.client.change_tool(holes.name, "D0", "worn")
    holes.send(drill("D0", 3, 11))
    holes.export()
    assert {tool for tool, _ in holes.exported()} == {"D0#2"}


def test_edges_whose_few_indicators_happen_to_be_equal_stay_apart(holes):
    (row,) = drill("T", 1, 11)
    for tool, wear_um in (("A", 50), ("B", 70)):
        holes.send([dataclasses.replace(row, wear_um=wear_um)], tool)
    holes.export()
    assert holes.exported() == {("A#1", 1): 50, ("B#1", 1): 70}


def test_what_a_training_tool_lacked_joins_its_life(holes):
    rows = drill("D9", 8, 9)
    write_drilling(holes.dataset, [dataclasses.replace(row, wear_um=None) for row in rows[:5]])
    holes.send(rows)
    assert (holes.export(), holes.export()) == (8, 0)
    _, (life,) = load_lives([holes.dataset, holes.served], [])
    assert [each.pass_ for each in life.observations] == [row.pass_ for row in rows]
    assert life.wear_um == {row.pass_.number: row.wear_um for row in rows}


def test_a_database_that_began_anew_overwrites_nothing(holes):
    earlier = drill("T#1", 3, 20)
    write_drilling(holes.served, earlier)
    holes.send(drill("T", 2, 11))
    assert (holes.export(), holes.export()) == (2, 0)
    assert list(holes.exported()) == [("T#1", 1), ("T#1", 2), ("T#1", 3), ("T#1-2", 1), ("T#1-2", 2)]
    assert holes.exported()["T#1", 2] == earlier[1].wear_um


def test_training_signals_add_nothing_whether_sent_as_files_or_as_json(milling):
    rows = checked_dataset(milling.dataset).rows
    milling.send([row for row in rows if row.pass_.tool == "T01"][:3])
    row = next(row for row in rows if row.pass_.tool == "T02")
    signals = dict(zip(milling.process.channels, np.load(row.file).T.astype(float), strict=True))
    milling.client.send_pass(milling.name, signals=signals, **vars(row.pass_) | {"tool": "mill-3/T17"})
    milling.client.measure(milling.name, "mill-3/T17", row.wear_um)
    assert milling.export() == 0


def test_signals_come_back_as_they_were_sent(milling):
    each = next(simulate_tool("demo-milling", 50, samples=3000))
    each.signals[0, 5] = np.nan
    signals = {
        name: [None if np.isnan(value) else value for value in samples]
        for name, samples in zip(milling.process.channels, each.signals, strict=True)
    }
    milling.client.send_pass(milling.name, signals=signals, **vars(each.pass_) | {"tool": "../../up"})
    milling.client.measure(milling.name, "../../up", each.wear_um)
    assert (milling.export(), milling.export()) == (1, 0)
    (row,) = checked_dataset(milling.served).rows
    assert row.pass_ == dataclasses.replace(each.pass_, tool="../../up#1")
    np.testing.assert_array_equal(read_signals(row.file.read_bytes(), row.file.name, milling.process), each.signals)


def test_an_edge_that_lacks_a_new_setting_is_left_out(holes):
    holes.send(drill("T", 2, 11))
    shutil.rmtree(holes.dataset)
    holes.dataset.mkdir()
    write_process(holes.dataset / "process.yaml", dataclasses.replace(holes.process, settings=("material", "coolant")))
    assert holes.export() == 0


def test_retrain_does_not_start_over_where_earlier_exports_were_not_pulled(workspace):
    set_params(workspace, "holes")
    (workspace / "data/holes.served.dvc").touch()
    assert "dvc pull" in run(workspace, "toolwear", "retrain", "--process", "holes", status=2).stderr
