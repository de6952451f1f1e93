import dataclasses
import shutil

import numpy as np
import pytest

from tests.pipeline.shop import drill, write_drilling
from toolwear.datasets.simulator import simulate
from toolwear.process import write_process
from toolwear.process_file import read_process
from toolwear_training.pipeline import feature_cache
from toolwear_training.pipeline.files import code_hash
from toolwear_training.pipeline.loading import load_lives


@pytest.fixture
def dataset(tmp_path):
    return simulate("demo-milling", tmp_path / "milling", tools=2, passes=4, samples=4000)


def load(dataset, sets=("teeth",)):
    """The lives, and the tool and sets of each pass that had to be computed."""
    computed = []

    def run(function, jobs):
        computed.extend((row.pass_.tool, sets) for batch in jobs for _, row, sets in batch)
        return map(function, jobs)

    return load_lives([dataset], sets, dataset.parent / "cache", run)[1], computed


def change_process(dataset, **changes):
    path = dataset / "process.yaml"
    write_process(path, dataclasses.replace(read_process(path), **changes))


def test_the_cache_gives_what_computing_gives(dataset):
    load(dataset, ["cwt", "teeth"])
    cached, computed = load(dataset)
    assert computed == []
    for kept, fresh in zip(cached, load_lives([dataset], ["teeth"])[1], strict=True):
        assert kept.observations == fresh.observations
        assert any(name.startswith("teeth/") for name in kept.observations[0].features)
        np.testing.assert_array_equal(kept.excerpts, fresh.excerpts)


def test_a_new_limit_risk_or_place_computes_nothing(dataset):
    load(dataset)
    change_process(dataset, severe_above_um=250, medium_above_um=80, risk=0.05, horizon_passes=2, life_passes=5)
    assert load(dataset.rename(dataset.with_name("moved")))[1] == []


def test_a_new_band_computes_everything(dataset):
    _, first = load(dataset)
    change_process(dataset, bands_hz=((100, 200),))
    assert load(dataset)[1] == first


def test_only_a_new_tool_or_set_is_computed(dataset):
    load(dataset)
    simulate("demo-milling", dataset, tools=3, passes=4, samples=4000)
    assert {tool for tool, _ in load(dataset)[1]} == {"T03"}
    assert {sets for _, sets in load(dataset, ["teeth", "window_100"])[1]} == {("window_100",)}


def test_a_changed_file_or_a_damaged_entry_is_computed_again(dataset):
    before, _ = load(dataset)
    next(path for path in (dataset.parent / "cache").rglob("*") if path.is_file()).write_bytes(b"\x84")
    assert len(load(dataset)[1]) == 1
    file = dataset / "signals/T01/001.npy"
    np.save(file, 2 * np.load(file))
    after, computed = load(dataset)
    rms = "statistics/bending_x/rms"
    assert len(computed) == 1
    assert after[0].observations[0].features[rms] == pytest.approx(2 * before[0].observations[0].features[rms])


def test_changed_feature_code_computes_everything(dataset, tmp_path, monkeypatch):
    import toolwear.features

    _, first = load(dataset)
    edited = shutil.copytree(toolwear.features.__path__[0], tmp_path / "features")
    (edited / "bands.py").write_text((edited / "bands.py").read_text() + "\nGAIN = 2\n")
    monkeypatch.setattr(toolwear.features.__spec__, "origin", str(edited / "__init__.py"))
    monkeypatch.setattr(feature_cache, "code_hash", code_hash.__wrapped__)
    monkeypatch.setattr(feature_cache, "_code", feature_cache._code.__wrapped__)
    assert load(dataset)[1] == first


def test_a_tool_in_two_datasets_is_one_life_and_the_first_reading_counts(tmp_path):
    rows = drill("007", 6, 0)
    first = write_drilling(tmp_path / "first", [rows[0], dataclasses.replace(rows[1], wear_um=None)])
    second = write_drilling(tmp_path / "second", [dataclasses.replace(row, wear_um=99) for row in rows[:3]])
    _, (life,) = load_lives([first, second], [])
    assert [each.number for each in life.observations] == [1, 2, 3]
    assert life.wear_um == {1: rows[0].wear_um, 2: 99, 3: 99}
