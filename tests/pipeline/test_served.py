"""What a real server was sent, as the dataset that retraining reads."""

import dataclasses
import itertools
import tracemalloc
import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.pipeline.shop import drill, drills, run, set_params, write_drilling
from tests.service.rig import Plant
from toolwear.client import Client
from toolwear.datasets.check import checked_dataset
from toolwear.datasets.dataset import Row, read_dataset, write_passes
from toolwear.datasets.simulator import simulate_tool
from toolwear.events import Observation
from toolwear.formats.signal_files import read_signals
from toolwear.models.bundle import pack, untrained
from toolwear.passes import Pass
from toolwear.process import write_process
from toolwear.process_file import process_from, read_process
from toolwear.store import rules
from toolwear.store.measured import ServedEdge, ServedPass
from toolwear_training.pipeline import duplicates, export
from toolwear_training.pipeline.deployments import reason_to_retrain
from toolwear_training.pipeline.export import export_served
from toolwear_training.pipeline.loading import load_lives
from toolwear_training.pipeline.served_signals import stated_rate_hz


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

    def lives(self):
        """Of the served edges, as training loads them."""
        return {life.tool: life for life in load_lives([self.dataset, self.served], [])[1] if "#" in life.tool}

    def change_process(self, **keys):
        self.process = dataclasses.replace(self.process, **keys)
        write_process(self.dataset / "process.yaml", self.process)
        self.plant.register(self.name, pack(untrained(self.name, self.process)), serve=True)

    def cut(self, tool, passes, reason=None):
        for _ in range(passes):
            self.client.send_pass(self.name, tool, id=str(uuid.uuid4()), cut_s=30)
        if reason:
            self.client.change_tool(self.name, tool, reason)

    def hum(self, tool, hz, number=1):
        """A measured pass whose signal is one second of a tone."""
        rate_hz = self.process.sample_rate_hz
        force = 5 + np.sin(2 * np.pi * hz * np.arange(rate_hz) / rate_hz)
        self.client.send_pass(self.name, tool, number, signals={"force": force})
        self.client.measure(self.name, tool, 50 + number)


@pytest.fixture
def holes(plant, client, tmp_path):
    return Line(plant, client, write_drilling(tmp_path / "holes", drills(2)), tmp_path / "holes.served")


def described(plant, client, folder, **keys):
    (folder / "line").mkdir()
    write_process(folder / "line/process.yaml", process_from(keys, "the test"))
    return Line(plant, client, folder / "line", folder / "line.served")


@pytest.fixture
def lathe(plant, client, tmp_path):
    return described(plant, client, tmp_path, life_passes=5)


@pytest.fixture
def humming(plant, client, tmp_path):
    keys = {"channels": ["force"], "sample_rate_hz": 2000, "bands_hz": [[90, 110], [1, 80]]}
    return described(plant, client, tmp_path, severe_above_um=300, **keys)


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
    holes.client.change_tool(holes.name, "T", "scheduled")
    assert (holes.export(), holes.export()) == (2, 0)
    assert holes.exported() == {("T#1", 1): None, ("T#1", 2): None}


def test_a_replay_under_any_name_adds_nothing_but_a_new_edge_of_a_known_name_does(holes):
    holes.send(drills(2))
    holes.send(drills(1), tool="renamed")
    assert holes.export() == 0
    assert not holes.served.exists()
    holes.client.change_tool(holes.name, "D0", "scheduled")
    holes.send(drill("D0", 3, 11))
    holes.export()
    assert {tool for tool, _ in holes.exported()} == {"D0#2"}


def test_an_edge_that_was_sent_twice_is_exported_once(holes):
    for tool in ("first", "second"):
        holes.send(drill(tool, 6, 11))
    holes.export()
    assert {tool for tool, _ in holes.exported()} == {"first#1"}


def test_each_pass_keeps_its_operation_and_machine(lathe):
    for number, (operation, machine) in enumerate([("O1048", "lathe-1"), ("O1040", "lathe-2")], 1):
        lathe.client.send_pass(lathe.name, "T", number, operation=operation, machine=machine, cut_s=20)
    lathe.client.change_tool(lathe.name, "T", "broken")
    lathe.export()
    passes = [each.pass_ for each in lathe.lives()["T#1"].observations]
    assert [(each.operation, each.machine) for each in passes] == [("O1048", "lathe-1"), ("O1040", "lathe-2")]


def test_training_reads_a_rule_from_the_server_until_the_file_changes_it(lathe):
    def trained_under():
        process = load_lives([lathe.dataset, lathe.served], [])[0]
        return process.life_passes, process.edge_cost

    with lathe.plant.store() as store:
        rules.change(store, lathe.name, {"life_passes": 9, "edge_cost": 12})
    lathe.export()
    assert read_process(lathe.served / "process.yaml").life_passes == 9
    assert trained_under() == (9, 12)
    write_process(lathe.dataset / "process.yaml", dataclasses.replace(lathe.process, life_passes=7))
    assert trained_under() == (7, 12)


def test_an_export_holds_one_edge_at_a_time(lathe, monkeypatch):
    def peak_bytes(edges):
        def served_edges(*_):
            for edge in range(edges):
                cuts = (Observation(Pass("T", number), {}, {}) for number in range(1, 201))
                passes = (ServedPass(cut, edge + cut.number / 1000, None, None) for cut in cuts)
                yield ServedEdge("T", edge, False, tuple(passes), {}, {})

        monkeypatch.setattr(export, "served_edges", served_edges)
        monkeypatch.setattr(export, "times_received", lambda *_: {edge + 0.2 for edge in range(edges)})
        lathe.export()
        tracemalloc.start()
        try:
            assert lathe.export() == 0
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    few = peak_bytes(5)
    assert (peak_bytes(45) - few) / (40 * 200) < 100  # A row takes over 500.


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


def test_after_a_new_setting_the_edges_that_carried_it_are_exported_and_no_others(holes):
    holes.send(drill("without", 2, 11))
    for row in drill("with", 2, 12):
        holes.send(
            [dataclasses.replace(row, pass_=dataclasses.replace(row.pass_, settings=row.pass_.settings | {"bar": 7}))]
        )
    assert holes.export() == 4
    (holes.dataset / "passes.csv").unlink()
    holes.change_process(settings=("material", "bar"))
    holes.export()
    (life,) = holes.lives().values()
    assert (life.tool, life.observations[1].pass_.settings) == ("with#1", {"material": "steel", "bar": 7})


def test_a_change_is_a_judgement_unless_it_only_followed_the_advice(lathe):
    lathe.cut("early", 1, "worn")
    lathe.cut("advised", 6, "worn")
    lathe.cut("overdue", 12, "worn")
    lathe.cut("snapped", 5, "broken")
    lathe.cut("retired", 4, "scheduled")
    lathe.cut("running", 2)
    for tool, judged in (("seen-worn", "worn"), ("seen-good", "good")):
        lathe.cut(tool, 5)
        lathe.client.judge(lathe.name, tool, judged)
        lathe.client.change_tool(lathe.name, tool, "worn")
    assert lathe.export() > lathe.export() == 0
    assert {tool: (len(life.observations), life.judged) for tool, life in lathe.lives().items()} == {
        "early#1": (1, {1: "worn"}),
        "advised#1": (6, {}),
        "overdue#1": (12, {12: "worn"}),
        "snapped#1": (5, {5: "broken"}),
        "retired#1": (4, {}),
        "seen-worn#1": (5, {5: "worn"}),
        "seen-good#1": (5, {5: "good"}),
    }
    assert lathe.lives()["retired#1"].observations[-1].pass_.tool_age_s == 120


def test_what_is_taken_back_after_an_export_leaves_it(lathe):
    def lengths():
        lathe.export()
        return {tool: len(life.observations) for tool, life in lathe.lives().items()}

    lathe.cut("T", 3, "scheduled")
    lathe.cut("T", 2, "broken")
    assert lengths() == {"T#1": 3, "T#2": 2}
    lathe.client.void_pass(lathe.name, "T", 3, edge=1)
    assert lengths() == {"T#1": 2, "T#2": 2}
    lathe.client.undo_change(lathe.name, "T", 1)
    assert lengths() == {"T#1": 4}
    lathe.client.rename_tool(lathe.name, "T", "U")
    assert lengths() == {"U#1": 4}


def test_counted_edges_of_a_lost_database_stay(lathe):
    lathe.cut("T", 3, "broken")
    lathe.export()
    lathe.name += "-anew"
    lathe.plant.register(lathe.name, pack(untrained(lathe.name, lathe.process)))
    lathe.cut("T", 2, "broken")
    assert (lathe.export(), lathe.export()) == (2, 0)
    assert {tool: life.judged for tool, life in lathe.lives().items()} == {"T#1": {3: "broken"}, "T#1-2": {2: "broken"}}


def test_a_doubted_reading_waits_for_its_confirmation(holes):
    rows = drill("T", 10, 11)
    holes.send(rows[:9])
    holes.send([dataclasses.replace(rows[9], wear_um=32)])
    holes.export()
    assert holes.exported()["T#1", 10] is None
    holes.client.measure(holes.name, "T", 32, confirm=True)
    holes.export()
    assert holes.exported()["T#1", 10] == 32


@pytest.mark.parametrize("exported_before", [False, True])
def test_old_edges_keep_the_rate_that_they_came_with(humming, exported_before):
    humming.hum("old", 100)
    if exported_before:
        humming.export()
    humming.change_process(sample_rate_hz=1000)
    humming.hum("new", 100)
    humming.export()
    old, new = (humming.lives()[tool].observations[0].features for tool in ("old#1", "new#1"))
    bands = [name for name in new if name.startswith("bands/") and "90" in name]
    assert bands
    assert [old[name] for name in bands] == pytest.approx([new[name] for name in bands], rel=0.05)


def test_a_pass_with_no_samples_breaks_no_export(humming):
    humming.client.send_pass(humming.name, "empty", 1, signals={"force": []})
    humming.hum("empty", 100, number=2)
    humming.hum("sound", 101)
    assert (humming.export(), humming.export()) == (2, 0)
    assert {tool: [each.number for each in life.observations] for tool, life in humming.lives().items()} == {
        "empty#1": [2],
        "sound#1": [1],
    }


def test_the_first_layouts_export_is_taken_over_with_its_rate_and_without_its_empty_file(humming):
    (humming.served / "signals").mkdir(parents=True)
    tone = 5 + np.sin(2 * np.pi * 100 * np.arange(2000) / 2000)
    rows = []
    for tool, number, force in (("T#1", 1, tone), ("lost#1", 1, np.empty(0)), ("lost#1", 2, 2 * tone)):
        pq.write_table(pa.table({"force": force}), file := humming.served / f"signals/{len(rows)}.parquet")
        rows.append(Row(Pass(tool, number), file, 51, recorded=True))
    write_process(humming.served / "process.yaml", humming.process)
    write_passes(humming.served, humming.process, rows)
    humming.hum("T", 100)
    humming.change_process(sample_rate_hz=1000)
    humming.export()
    assert {tool: len(life.observations) for tool, life in humming.lives().items()} == {"T#1": 1, "lost#1": 1}
    files = [row.file for row in read_dataset(humming.served).rows if row.file]
    assert [stated_rate_hz(file) for file in files] == [2000, 2000]


@pytest.mark.parametrize("steps", range(4))
def test_an_export_that_is_interrupted_at_any_write_loses_nothing(humming, monkeypatch, steps):
    def interrupted(path, target, done=itertools.count(), replace=Path.replace):  # noqa: B008
        if next(done) == steps:
            raise KeyboardInterrupt
        return replace(path, target)

    humming.hum("A", 100)
    humming.export()
    humming.hum("A", 101, number=2)
    humming.hum("B", 102)
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Path, "replace", interrupted)
        humming.export()
    assert humming.exported()["A#1", 1] == 51
    humming.export()
    assert humming.exported() == {("A#1", 1): 51, ("A#1", 2): 52, ("B#1", 1): 51}


def test_a_new_edge_is_compared_with_no_more_tools_in_a_large_dataset_than_in_a_small_one(holes, monkeypatch):
    compared = []
    monkeypatch.setattr(duplicates, "same_edge", lambda *records: compared.append(records))
    write_drilling(holes.dataset, drills(40))
    holes.send([*drill("new", 2, 99), *drill("twin", 10, 0)[:2]])
    holes.export()
    assert len(compared) == 1


@pytest.mark.parametrize(
    ("kinds", "rising", "due"),
    [(["shift"], False, True), ([], True, True), ([], False, False), (["bad_signal", "shift"], True, False)],
)
def test_a_dead_sensor_starts_no_retraining(kinds, rising, due):
    drift = {"features": [{"kind": kind} for kind in kinds], "error": {"rising": rising}}
    assert bool(reason_to_retrain(drift)) is due


def test_retrain_does_not_start_over_where_earlier_exports_were_not_pulled(workspace):
    set_params(workspace, "holes")
    (workspace / "data/holes.served.dvc").touch()
    assert "dvc pull" in run(workspace, "toolwear", "retrain", "--process", "holes", status=2).stderr
