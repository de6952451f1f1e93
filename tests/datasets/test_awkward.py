"""The small made-up files of `awkward/`, each in a layout that people really have, through the commands."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from toolwear.datasets.check import checked_dataset

AWKWARD = Path(__file__).parent / "awkward"
FORCES = [("Fx", None, 100), ("Fy", None, -40)]
NEWTONS = [("Fx", "N", 100), ("Fy", "N", -40)]


@pytest.fixture
def copy(tmp_path):
    return lambda name: shutil.copytree(AWKWARD / name, tmp_path / name)


@pytest.mark.parametrize(
    ("words", "rate_hz", "channels", "note"),
    [
        ("heidenhain-scope.sco", 500, [("v act/X", "mm/min", 100), ("I act/S", "Ampere", -40)], ""),
        ("catman-ascii.asc", 200, [("Fc", "N", 100), ("Ff", "N", -40)], ""),
        ("ms-clock.csv", None, FORCES, "the rate is unknown. It would be 1 Hz in s, 1000 Hz in ms"),
        ("unavailable.csv", 10, [("Sload", None, 100), ("Xload", None, -40.032)], ""),
        ("chinese.csv --encoding gbk", 1000, [("切削力Fx", "N", 100), ("切削力Fy", "N", -40)], ""),
        ("japanese.csv --encoding shift_jis", 1000, [("主軸負荷", "%", 100), ("送り", "mm", -40)], ""),
        ("chinese.csv", 1000, [("ÇÐÏ÷Á¦Fx", "N", 100), ("ÇÐÏ÷Á¦Fy", "N", -40)], "was read as Windows-1252"),
        ("percent.csv", 1000, [("Fx", None, 100), ("load", "%", 40)], ""),
        ("rigol.csv", 2000, [("CH1", "Volt", 100), ("CH2", "Volt", -40)], ""),
        ("pico.mat", 2000, [("A", None, 100), ("B", None, -40)], ""),
        ("start-time-line.txt", None, [("ch1", None, 100), ("ch2", None, -40), ("ch3", None, 60)], ""),
        ("open-last-segment.tdms", 1000, NEWTONS, "did not close it"),
        ("uneven.lvm", 1000, [("Fx", "Newtons", 100), ("Fy", "Newtons", -40)], ""),
        ("side-summary.csv", 1000, FORCES, "beside the table in line 4, 5 is left out"),
    ],
)
def test_signal_files(toolwear, words, rate_hz, channels, note):
    name, *options = words.split()
    status, printed = toolwear("inspect", "--json", AWKWARD / name, *options)
    summary, _, notes = printed.partition("\n")
    found = json.loads(summary)
    assert (status, found["sample_rate_hz"], found["samples"]) == (0, rate_hz, 64)
    assert [(each["name"], each["unit"], round(each["mean"], 3)) for each in found["channels"]] == channels
    assert note in notes
    assert bool(note) == bool(notes)


def test_a_slower_labview_channel_has_its_own_length_and_rate(toolwear):
    slower = json.loads(toolwear("inspect", "--json", AWKWARD / "uneven.lvm")[1])["channels"][1]
    assert (slower["samples"], slower["sample_rate_hz"]) == (32, 500)


@pytest.mark.parametrize(
    ("command", "name", "cause"),
    [
        (
            "inspect",
            "shdr.txt",
            "a log of names and values, not a column a channel. Cut it into passes with `toolwear split`",
        ),
        ("inspect", "rows.csv", "Export a column a channel"),
        ("inspect", "force.uff", "a Universal File (UFF)"),
        ("inspect", "rec.mp3", "Save it as WAV"),
        ("check", "rpm-thousands-point", "spindle_rpm is 1.200, which may be 1.2 or 1200"),
    ],
)
def test_refusals_name_their_cause_and_nothing_else(toolwear, caplog, command, name, cause):
    status, printed = toolwear(command, AWKWARD / name)
    assert (status, caplog.text) == (2, "")
    assert cause in printed.splitlines()[0]


def test_a_console_that_lacks_a_letter_still_shows_the_table():
    code = "import sys; from toolwear.cli.main import main; sys.exit(main())"
    plain = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": ""}
    command = [sys.executable, "-c", code, "inspect", AWKWARD / "accents.csv"]
    assert b"Kraft" in subprocess.run(command, env=plain, capture_output=True, check=True).stdout


@pytest.mark.parametrize(
    ("name", "wear", "note"),
    [
        ("flutes-lettered", {"T1": [150, 300, 450]}, "worst of 3 columns: VB A [mm], VB B [mm], VB C [mm]"),
        ("flutes-iso-zones", {"T1": [150, 300, 450]}, "worst of 3 columns"),
        ("heading-flutes-mm", {"T1": [150, 300, 450]}, "worst of 3 columns"),
        ("two-row-heading", {"T1": [120, 330]}, "worst of 3 columns"),
        ("ditto-marks", {"T1": [80, 150, 320]}, ""),
        ("sheet-per-tool", {"T1": [80, 150], "T2": [80, 150]}, ""),
        ("sheet-name-is-tool", {"T1": [80, 150], "T2": [80, 150]}, ""),
        ("heading-cut-no", {"T1": [80, 150]}, ""),
        ("heading-wear-width", {"T1": [50, 100, 150]}, ""),
        ("wear-in-inches", {"T1": [76.2, 152.4, 330.2]}, ""),
        ("reading-broken", {"T1": [80, 150, "broken"]}, ""),
        ("reading-above", {"T1": [80, 150, "worn"]}, ""),
        ("age-not-cumulative", {"T1": [80, 150, 200]}, "tool_age_s does not rise"),
        ("chinese-gbk-table", {"µ¶¾ß1": [80, 150]}, "was read as Windows-1252"),
    ],
)
def test_pass_tables(toolwear, name, wear, note):
    status, printed = toolwear("check", AWKWARD / name)
    assert (status, note in printed, "Note" in printed) == (0, True, bool(note))
    rows = checked_dataset(AWKWARD / name).rows
    assert [(row.pass_.tool, row.judged or row.wear_um) for row in rows] == [
        (tool, each) for tool, readings in wear.items() for each in readings
    ]


def test_following_the_note_on_the_encoding_gives_the_name(toolwear, copy):
    folder = copy("chinese-gbk-table")
    with (folder / "process.yaml").open("a") as file:
        file.write("encoding: gbk\n")
    assert "Note" not in toolwear("check", folder)[1]
    assert checked_dataset(folder).rows[0].pass_.tool == "刀具1"


def test_ages_as_clock_times():
    assert [row.pass_.tool_age_s for row in checked_dataset(AWKWARD / "age-as-clock-time").rows] == [150, 300]


@pytest.mark.parametrize(
    ("name", "joined"),
    [
        ("new-starts-at-3", [("cut 3", 3, 100), ("cut 4", 4, 150), ("cut 5", 5, None), ("cut 6", 6, 320)]),
        ("new-gaps", [("cut 1", 1, 100), ("cut 2", 2, None), ("cut 4", 4, 150), ("cut 6", 6, 320)]),
        ("new-day-first-names", [("30.01.2026", 1, 100), ("31.01.2026", 2, 150), ("02.02.2026", 3, 320)]),
        ("column-per-tool", [("cut 1", 1, 80), ("cut 2", 2, 150), ("cut 1", 1, 70), ("cut 2", 2, 140)]),
        ("stacked-blocks", [("cut 1", 1, 80), ("cut 2", 2, 150), ("cut 1", 1, 70), ("cut 2", 2, 140)]),
    ],
)
def test_new_joins_each_reading_to_its_file_and_shows_it(toolwear, copy, name, joined):
    folder = copy(name)
    words = ["new", folder / "exports", "--wear", folder / "readings.csv"]
    status, printed = toolwear(*words)
    if name == "stacked-blocks":
        assert (status, "Give --wear-unit" in printed, "The headings are No., Edge-1, Edge-2" in printed) == (
            2,
            True,
            True,
        )
        status, printed = toolwear(*words, "--wear-unit", "mm")
    assert [
        (row.file.stem, row.pass_.number, row.wear_um) for row in checked_dataset(folder / "exports").rows
    ] == joined
    assert all(f"pass {number}: {wear_um} µm, {stem}.csv" in printed for stem, number, wear_um in joined if wear_um)


def test_new_orders_by_the_months_in_the_names(toolwear, copy):
    toolwear("new", folder := copy("new-month-names") / "exports")
    assert [row.file.name[4:12] for row in checked_dataset(folder).rows] == [
        "Feb_2019",
        "Aug_2019",
        "Feb_2020",
        "Aug_2021",
    ]


def test_new_finds_the_tools_of_a_flat_folder(toolwear, copy):
    toolwear("new", folder := copy("new-flat-folder") / "exports")
    rows = checked_dataset(folder).rows
    assert [f"{row.pass_.tool}_cut{row.pass_.number}" for row in rows] == [row.file.stem for row in rows]
    assert len(rows) == 4


def test_new_carries_the_age_the_machine_and_the_settings(toolwear, copy):
    folder = copy("new-drops-columns")
    toolwear("new", folder / "exports", "--wear", folder / "readings.csv")
    passes = [row.pass_ for row in checked_dataset(folder / "exports").rows]
    assert [(each.tool_age_s, each.machine, each.settings) for each in passes] == [
        (120, "m1", {"feed_mm_per_rev": 0.2}),
        (240, "m1", {"feed_mm_per_rev": 0.25}),
    ]


def test_new_leaves_a_short_variable_out_of_the_channels(toolwear, copy):
    assert "not as long as the rest: gain" in toolwear("new", folder := copy("matlab-with-config"))[1]
    assert checked_dataset(folder).process.channels == ("force",)


def test_new_drafts_no_rate_from_times_with_no_unit(toolwear, tmp_path):
    (tmp_path / "T1").mkdir()
    shutil.copy(AWKWARD / "ms-clock.csv", tmp_path / "T1/cut 1.csv")
    assert "the rate is unknown" in toolwear("new", tmp_path)[1]
    assert checked_dataset(tmp_path).process.sample_rate_hz is None
