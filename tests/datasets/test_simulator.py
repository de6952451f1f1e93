import numpy as np
import pytest

from toolwear.datasets.check import checked_dataset
from toolwear.datasets.simulator import Chipping, DeadSensor, HarderMaterial, simulate, simulate_tool
from toolwear.datasets.simulator.__main__ import main
from toolwear.formats.signal_files import read_signals


def life(index=0, setup="demo-milling", **options):
    return list(simulate_tool(setup, index, **{"samples": 5000} | options))


def load(each):
    """The resultant in mid-cut."""
    return np.hypot(*each.signals)[1000:-1000]


@pytest.mark.parametrize("setup", ["demo-milling", "demo-turning"])
def test_the_folder_holds_what_is_simulated_in_memory(tmp_path, setup):
    main([setup, str(tmp_path), "--tools", "1", "--first-tool", "1", "--samples", "5000", "--two-operations"])
    dataset, passes = checked_dataset(tmp_path), life(1, setup, two_operations=True)
    assert dataset.process.simulated
    assert [(row.pass_, row.wear_um) for row in dataset.rows] == [(each.pass_, each.wear_um) for each in passes]
    np.testing.assert_array_equal(
        read_signals(dataset.rows[2].file.read_bytes(), "", dataset.process), passes[2].signals
    )


def test_a_seed_fixes_every_byte(tmp_path):
    def contents(name, seed):
        folder = simulate("demo-turning", tmp_path / name, tools=2, seed=seed)
        return [path.read_bytes() for path in sorted(folder.rglob("*.*"))]

    assert contents("a", 1) == contents("b", 1) != contents("c", 2)


def test_a_real_dataset_is_not_overwritten(tmp_path):
    (tmp_path / "process.yaml").write_text("severe_above_um: 300\nchannels: [fx]\n")
    with pytest.raises(SystemExit):
        main(["demo-turning", str(tmp_path)])
    assert len(list(tmp_path.iterdir())) == 1


def test_the_load_beats_with_the_teeth_and_runout_with_the_spindle():
    resultant = load(life(samples=27_000)[3])
    spectrum = np.abs(np.fft.rfft((resultant - resultant.mean()) * np.hanning(len(resultant))))
    per_turn = np.fft.rfftfreq(len(resultant), 1 / 2500) / (1061 / 60)
    assert per_turn[spectrum.argmax()] == pytest.approx(2, abs=0.02)
    assert spectrum[abs(per_turn - 1) < 0.02].max() > 5 * np.median(spectrum[abs(per_turn - 1.5) < 0.2])


def test_a_record_begins_and_ends_in_air():
    resultant = np.hypot(*life()[0].signals)
    assert max(resultant[:150].max(), resultant[-150:].max()) < resultant.max() / 10


def test_wear_runs_in_then_steadies_then_runs_away_and_the_load_follows():
    passes = life(passes=60)
    rates = np.diff([0, *(each.true_wear_um for each in passes)])
    assert rates.min() > 0
    assert min(rates[:3].mean(), rates[-5:].mean()) > 2 * rates[len(rates) // 4 : len(rates) // 2].mean()
    assert np.corrcoef([load(each).mean() for each in passes], [each.wear_um for each in passes])[0, 1] > 0.95
    assert 1 < np.std([each.wear_um - each.true_wear_um for each in passes]) < 15


def test_lives_and_gains_differ_at_equal_settings():
    lives = [life(index, "demo-turning", passes=30, samples=512) for index in range(12)]
    assert np.std([len(each) for each in lives]) > 3
    assert np.std(np.log([each[0].signals[3].std() for each in lives])) > 0.07
    assert [each[-1].true_wear_um < 300 for each in lives] == [index % 6 == 5 for index in range(12)]


@pytest.mark.parametrize("fault", [Chipping(5, 150), DeadSensor(5, "bending_y"), HarderMaterial(5)])
def test_a_fault_changes_nothing_before_it_strikes(fault):
    same = [np.array_equal(a.signals, b.signals) for a, b in zip(life(), life(fault=fault), strict=False)]
    assert same[:6] == [True] * 4 + [False] * 2


def test_each_fault_shows_as_it_should():
    sound = life()[4]
    small, large = (life(fault=Chipping(5, size_um))[4] for size_um in (50, 200))
    assert load(sound).mean() < load(small).mean() < load(large).mean()
    assert large.true_wear_um - small.true_wear_um == pytest.approx(150)
    assert np.ptp(life(fault=DeadSensor(5, "bending_y"))[4].signals, axis=1).astype(bool).tolist() == [True, False]
    harder = life(fault=HarderMaterial(5, 1.3))
    assert load(harder[4]).mean() / load(sound).mean() == pytest.approx(1.3, abs=0.08)
    assert len(harder) < len(life())


def test_two_operations_alternate_at_different_loads():
    passes = life(two_operations=True)
    assert [each.pass_.settings["operation"] for each in passes[:3]] == ["rough", "finish", "rough"]
    assert load(passes[3]).mean() < 0.7 * load(passes[2]).mean()
