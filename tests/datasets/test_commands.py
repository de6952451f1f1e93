"""`new`, `check`, `inspect` and `import`. The public sets' files are written here, in their published layouts."""

import json

import numpy as np
import pytest
import scipy.io
import scipy.stats

from toolwear.datasets.check import checked_dataset
from toolwear.formats.signal_files import read_signals


def export(path, seed=0, unit="N", step_s=0.001):
    forces = np.random.default_rng(seed).normal(50, 5, (600, 2)) * np.r_[[0.01] * 100, [1] * 400, [0.01] * 100][:, None]
    rows = "".join(f"{i * step_s:.4f};{x:.3f};{y:.3f}\n" for i, (x, y) in enumerate(forces))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"Time;Force X;$y^\ns;{unit};N\n" + rows.replace(".", ","))
    return forces


@pytest.fixture
def exports(tmp_path):
    folder = tmp_path / "exports"
    for seed, name in enumerate(["T2/cut 1", "T2/cut 2", "T2/cut 10", "T10/cut 1", "T10/cut 2", "007/cut 1"]):
        export(folder / "signals" / f"{name}.csv", seed)
    (folder / "signals/T2/notes.txt").write_text("Chatter from cut 2 on.\nTry 3 mm next.\n")
    (folder / ".DS_Store").write_bytes(b"\0")
    return folder


def test_new_drafts_a_dataset_that_passes_the_check(toolwear, exports):
    status, printed = toolwear("new", exports, "--limit-um", 240)
    assert status == 0
    assert "notes.txt" in printed
    assert "T2: 3 files, passes 1 to 10, numbered as in their names" in printed
    dataset = checked_dataset(exports)
    assert (dataset.process.severe_above_um, dataset.process.sample_rate_hz) == (240, 1000)
    assert dataset.process.units == {"Force X": "N", "$y^": "N"}
    assert [(row.pass_.tool, row.pass_.number, row.file.stem, row.wear_um) for row in dataset.rows] == [
        ("007", 1, "cut 1", None),
        ("T2", 1, "cut 1", None),
        ("T2", 2, "cut 2", None),
        ("T2", 10, "cut 10", None),
        ("T10", 1, "cut 1", None),
        ("T10", 2, "cut 2", None),
    ]


def test_new_overwrites_nothing(toolwear, exports):
    (exports / "process.yaml").write_text("severe_above_um: 200\nchannels: [force_x]\n")
    assert toolwear("new", exports)[0] == 0
    assert checked_dataset(exports).process.channels == ("force_x",)
    (exports / "passes.csv").write_text("my work")
    assert toolwear("new", exports)[0] == 2
    assert (exports / "passes.csv").read_text() == "my work"


def test_new_keeps_the_place_of_a_damaged_export(toolwear, exports):
    (exports / "signals/T2/cut 2.csv").write_text("")
    toolwear("new", exports)
    assert "T2,2,signals/T2/cut 2.csv" in (exports / "passes.csv").read_text()
    assert toolwear("check", exports)[0] == 2


def test_new_takes_the_wear_from_a_spreadsheet(toolwear, exports):
    readings = exports / "microscope.csv"
    readings.write_text("Tool;Pass;VB [mm]\nA;2;0,21\n")
    status, printed = toolwear("new", exports, "--wear", readings)
    assert (status, "None of the tools with readings (A) has a subfolder" in printed) == (2, True)
    readings.write_text("Tool;Pass;VB [mm]\nt2;10;0,21\nT10;5;0,3\nT11;1;0,1\n")
    status, printed = toolwear("new", exports, "--wear", readings)
    assert status == 0
    for shown in ("pass 10: 210 µm, cut 10.csv", "pass 5: 300 µm, no file", "T11 has readings and no files"):
        assert shown in printed
    measured = [(row.pass_.tool, row.wear_um, row.recorded) for row in checked_dataset(exports).rows if row.wear_um]
    assert measured == [("T2", 210, True), ("T10", 300, False), ("T11", 100, False)]


def test_check_lists_every_problem_at_once(toolwear, exports):
    (exports / "process.yaml").write_text("severe_above_um: 300\nchannels: [force_x]\nteath: 2\nsettings: [feed]\n")
    export(exports / "signals/T10/cut 1.csv", 7, unit="kN")
    export(exports / "signals/T10/cut 2.csv", 8, step_s=0.01)
    (exports / "signals/T2/cut 2.csv").write_text("Time;Force X\n")
    (exports / "passes.csv").write_text(
        "tool,pass,file,wear_um\nT2,1,signals/T2/cut 1.csv,0.2\nT2,2,signals/T2/cut 2.csv,high\nT2,2,,\n"
        "T2,4,signals/T2/cut 4.csv,\nT2,5,signals/T2/cut 10.csv,\n"
        "T10,1,signals/T10/cut 1.csv,\nT10,2,signals/T10/cut 2.csv,\n"
    )
    status, printed = toolwear("check", exports)
    assert status == 2
    for cause in (
        "line 3: 'teath' is not a known key. Did you mean teeth?",
        "there is no column feed",
        "row 2: wear_um is 0.2, which looks like mm",
        "row 3: wear_um is 'high'",
        "row 4: pass 2 of tool T2 is listed twice",
        "row 5: the file signals/T2/cut 4.csv does not exist",
        "cut 2.csv: it holds a header or text, and no samples",
        "cut 1.csv: force_x is in kN, and in N in the other files",
        "cut 2.csv: its sample rate is 100 Hz, and 1000 Hz in the other files",
        "has 9 problems",
    ):
        assert cause in printed


def test_check_notes_what_is_odd_and_still_accepts_it(toolwear, exports):
    (exports / "process.yaml").write_text("severe_above_um: 300\nchannels: [force_x]\n")
    export(exports / "signals/T2/cut 2.csv", 0)
    (exports / "signals/T2/cut 10.csv").write_text("force_x\n" + "0\n" * 100)
    (exports / "passes.csv").write_text(
        "tool,pass,file,wear_um,tool_age_s\nT2,1,signals/T2/cut 1.csv,280,60\nT2,2,signals/T2/cut 2.csv,40,30\n"
        "t2,3,signals/T2/cut 10.csv,,\n"
    )
    status, printed = toolwear("check", exports)
    assert status == 0
    for note in ("is a copy of", "force_x is dead", "wear falls from 280 to 40", "tool_age_s falls", "T2, t2 count as"):
        assert note in printed


def test_inspect_reports_and_draws_what_it_read(toolwear, tmp_path, monkeypatch):
    forces = export(tmp_path / "cut.csv")
    assert json.loads(toolwear("inspect", tmp_path / "cut.csv", "--json")[1]) == {
        "sample_rate_hz": 1000,
        "samples": 600,
        "channels": [
            {"name": name, "unit": "N", "mean": pytest.approx(mean, abs=1e-3)}
            for name, mean in zip(("Force X", "$y^"), forces.mean(axis=0), strict=True)
        ],
    }
    monkeypatch.chdir(tmp_path)
    assert "600 samples at 1000 Hz" in toolwear("inspect", "cut.csv", "--plot")[1]
    assert (tmp_path / "cut.csv.png").read_bytes().startswith(b"\x89PNG")
    toolwear("inspect", "cut.csv", "--plot", "cut.svg")
    assert "the steady cut is shaded" in (tmp_path / "cut.svg").read_text(encoding="utf-8")


def test_inspect_counts_empty_samples(toolwear, tmp_path):
    (tmp_path / "cut.csv").write_text("x,y\n1.5,2\n,inf\n3.5,5\n")
    channels = json.loads(toolwear("inspect", tmp_path / "cut.csv", "--json")[1])["channels"]
    assert [(each["mean"], each["empty_samples"]) for each in channels] == [(2.5, 1), (3.5, 1)]


@pytest.mark.parametrize("words", [["inspect"], ["check"], ["new"], ["import", "nasa-mill"], ["import", "phm2010"]])
@pytest.mark.parametrize("source", ["absent", "folder", "file"])
def test_the_wrong_path_is_a_message(toolwear, tmp_path, monkeypatch, words, source):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").write_text("words")
    status, printed = toolwear(*words, source)
    assert (status, source in printed) == (2, True)
    assert len(list(tmp_path.iterdir())) == 2


def test_import_nasa_mill(toolwear, tmp_path):
    fields = "case run VB time DOC feed material smcAC smcDC vib_table vib_spindle AE_table AE_spindle".split()  # noqa: SIM905
    signals = np.random.default_rng(0).normal(size=(3, 6, 90, 1)).round(4)
    facts = [
        (1, 1, 0, np.uint8(2), 1.5, 0.5, 1),
        (1, 2, np.nan, np.uint8(48), 1.5, 0.5, 1),
        (12, 1, 0.28, 1, 0.75, 0.25, 2),
    ]
    mill = np.array([[(*run, *each) for run, each in zip(facts, signals, strict=True)]], [(n, object) for n in fields])
    scipy.io.savemat(tmp_path / "mill.mat", {"mill": mill}, do_compression=True)
    assert toolwear("import", "nasa-mill", tmp_path / "mill.mat", "--out", tmp_path / "nasa")[0] == 0

    dataset = checked_dataset(tmp_path / "nasa")
    assert [(row.pass_.tool, row.pass_.number, row.wear_um, row.pass_.tool_age_s) for row in dataset.rows] == [
        ("case01", 1, 0, 120),
        ("case01", 2, None, 2880),
        ("case12", 1, 280, 60),
    ]
    assert dataset.rows[2].pass_.settings == {"depth_mm": 0.75, "feed_mm_per_rev": 0.25, "material": "steel"}
    np.testing.assert_array_equal(
        read_signals(dataset.rows[1].file.read_bytes(), "", dataset.process), signals[1, :5, :, 0]
    )
    assert "is not empty" in toolwear("import", "nasa-mill", tmp_path / "mill.mat", "--out", tmp_path / "nasa")[1]


def test_import_phm2010(toolwear, tmp_path):
    cuts = np.random.default_rng(0).gamma(2, size=(2, 300, 7)).round(3)
    (tmp_path / "phm/c1/c1").mkdir(parents=True)
    for number, samples in enumerate(cuts, 1):
        np.savetxt(tmp_path / f"phm/c1/c1/c_1_{number:03}.csv", samples, "%g", ",")
    wear = tmp_path / "phm/c1/c1_wear.csv"
    wear.write_text("cut,flute_1,flute_2,flute_3\n1,32.3,48.9,37.7\n2,57.9,49.6,37.7\n")
    toolwear("import", "phm2010", tmp_path / "phm", "--out", tmp_path / "statistics")
    toolwear("import", "phm2010", tmp_path / "phm", "--out", tmp_path / "whole", "--signals")

    rows = checked_dataset(tmp_path / "statistics").rows
    assert [row.wear_um for row in rows] == [48.9, 57.9]
    indicators, vibration_x = rows[1].pass_.indicators, cuts[1, :, 3]
    assert len(indicators) == 70
    assert indicators["vib_x_kurtosis"] == pytest.approx(scipy.stats.kurtosis(vibration_x))
    assert indicators["vib_x_skewness"] == pytest.approx(scipy.stats.skew(vibration_x))
    assert indicators["vib_x_rms"] == pytest.approx(np.sqrt(np.mean(vibration_x**2)))
    whole = checked_dataset(tmp_path / "whole")
    np.testing.assert_allclose(read_signals(whole.rows[1].file.read_bytes(), "", whole.process), cuts[1].T, rtol=1e-6)

    wear.write_text(wear.read_text() + "3,60,60,60\n")
    assert "lacks c_1_003.csv" in toolwear("import", "phm2010", tmp_path / "phm", "--out", tmp_path / "part")[1]
    assert not (tmp_path / "part").exists()


def test_the_importers_describe_the_processes_that_were_scored(public_data):
    from toolwear.datasets import public
    from toolwear.process_file import read_process

    assert read_process(public_data / "nasa-mill/process.yaml") == public.NASA_MILL
    assert read_process(public_data / "phm2010/process.yaml") == public.PHM_INDICATORS


def test_a_pass_table_with_only_a_header_cannot_be_used(toolwear, tmp_path):
    (tmp_path / "process.yaml").write_text("severe_above_um: 300\n")
    (tmp_path / "passes.csv").write_text("tool,pass,wear_um\n")
    status, printed = toolwear("check", tmp_path)
    assert (status, "has a header and no rows" in printed, "can be used" in printed) == (2, True, False)
    (tmp_path / "passes.csv").unlink()
    assert toolwear("check", tmp_path)[0] == 0
