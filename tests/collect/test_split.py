import gzip
import json
from collections import Counter, defaultdict
from datetime import datetime

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.collect.shop import cuts_of, found_in, log_of, shift
from toolwear.cli.main import main
from toolwear.collect.values import moment_of
from toolwear.datasets.dataset import read_dataset

SHIFT = shift(3)
EXPECTED = [(each.tool, each.cut_s, each.indicators) for each in cuts_of(found_in(SHIFT))]


@pytest.fixture
def split(capsys):
    def run(path, *options, status=0):
        assert main(["split", str(path), "--json", *map(str, options)]) == status
        out, errors = capsys.readouterr()
        return errors if status else [json.loads(line) for line in out.splitlines()]

    return run


def long_table(stamp, separator=",", header=("time", "name", "value"), values=SHIFT, number=str):
    cells = ((stamp(moment_of(v.time_us)), v.item, number(v.value) if "load" in v.item else v.value) for v in values)
    return "".join(separator.join(row) + "\n" for row in (header, *cells))


def wide_table(stamp, *, held):
    names, rows, last = list(dict.fromkeys(each.item for each in SHIFT)), defaultdict(dict), {}
    for each in SHIFT:
        last[each.item] = each.value
        rows[each.time_us] |= last if held else {each.item: each.value}
    lines = ([stamp(moment_of(time_us)), *(row.get(name, "") for name in names)] for time_us, row in rows.items())
    return "".join(",".join(line) + "\n" for line in (["Time", *names], *lines))


def parquet():
    times, items, values = zip(*SHIFT, strict=True)
    table = pa.table({"time": pa.array(times, pa.timestamp("us")), "name": items, "value": values})
    pyarrow.parquet.write_table(table, stream := pa.BufferOutputStream())
    return stream.getvalue().to_pybytes()


def log_with(lines):
    return (log_of(SHIFT[:100]) + lines + log_of(SHIFT[100:])).encode()


GROUPED = [each for at in range(0, len(SHIFT), 90) for each in sorted(SHIFT[at : at + 90], key=lambda v: v.item)]
FORMS = {
    "log grouped by item": log_of(GROUPED).encode(),
    "log with a late line": log_of([*SHIFT[:20], *SHIFT[21:40], SHIFT[20], *SHIFT[40:]]).encode(),
    "log that repeats a stretch": log_with(log_of(SHIFT[10:100])),
    "log after a power cut": log_with("\0" * 600),
    "log with an asset cut off": log_with("2026-03-02T06:00:00Z|@ASSET@|a|CuttingTool|--multiline--AB\n<Cutti\n"),
    "log": log_of(SHIFT).encode(),
    "log from Windows": ("* shdrVersion: 2\n\n" + log_of(SHIFT)).replace("\n", "\r\n").encode("utf-16"),
    "packed log": gzip.compress(log_of(SHIFT).encode()),
    "log with devices": log_of([each._replace(item=f"lathe:{each.item}") for each in SHIFT]).encode(),
    "long": long_table(datetime.isoformat).encode(),
    "long by name": long_table(datetime.isoformat, values=sorted(SHIFT, key=lambda each: each.item)).encode(),
    "long, newest first": long_table(datetime.isoformat, values=SHIFT[::-1]).encode(),
    "long in epoch ms": long_table(lambda t: f"{t.timestamp() * 1000:.0f}", "\t", ("ts", "Tag", "Value")).encode(),
    "long, padded with zeros": long_table(datetime.isoformat).replace("ACTIVE", "ACTIVE\0\0").encode(),
    "long from WinCC": long_table(datetime.isoformat, ";", ("TimeString", "VarName", "VarValue")).encode(),
    "long in German": b"Export\n\n"
    + long_table("{:%d.%m.%Y %H:%M:%S}".format, ";", ("Zeit", "Name", "Wert"), number="{},0".format).encode(),
    "long in American": long_table("{:%m/%d/%Y %I:%M:%S %p}".format).encode(),
    "long with a zone": long_table("{:%d %b %Y %H:%M:%S} GMT".format).encode(),
    "long in spreadsheet days": long_table(lambda t: f"{25_569 + t.timestamp() / 86_400:.9f}").encode(),
    "long with units": long_table(lambda t: f"{t.timestamp() * 1000:.0f}").replace("\n", "\nms,,%\n", 1).encode(),
    "packed long": gzip.compress(long_table(datetime.isoformat).encode()),
    "long in Parquet": parquet(),
    "wide": wide_table(datetime.isoformat, held=True).encode(),
    "wide on change": wide_table("{:%H:%M:%S}".format, held=False).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_recording_gives_the_same_passes(form, split, tmp_path):
    (path := tmp_path / "shift.txt").write_bytes(FORMS[form])
    passes = split(path)
    assert [(each["tool"], each["cut_s"], each["indicators"]) for each in passes] == EXPECTED
    assert [each["pass"] for each in passes] == [1, 1, 1, 2, 2, 2, 3, 3, 3]
    assert passes[0]["settings"] == {"program": "SIMULATED"}
    # 03/02/2026 may be in March or in February, and a time of day has no date.
    assert passes[0]["ended_at"] == (None if form.endswith(("American", "change")) else "2026-03-02T06:00:24.000000Z")


def test_a_log_whose_clock_is_set_back_keeps_the_order_of_its_lines(split, tmp_path):
    # By just one part, so that the tool numbers repeat with their times.
    set_back = [each._replace(time_us=each.time_us - 83_000_000) for each in SHIFT[-168:]]
    (path := tmp_path / "shift.log").write_text(log_of(SHIFT[:-168] + set_back))
    assert [(each["tool"], each["cut_s"], each["indicators"]) for each in split(path)] == EXPECTED


def test_a_workbook_gives_the_same_passes(split, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Timestamp", "Item", "Value"])
    for each in SHIFT:
        value = int(each.value) if each.value.isdecimal() else each.value
        book.active.append([moment_of(each.time_us).replace(tzinfo=None), each.item, value])
    book.save(tmp_path / "shift.xlsx")
    assert [(each["tool"], each["cut_s"], each["indicators"]) for each in split(tmp_path / "shift.xlsx")] == EXPECTED


@pytest.mark.parametrize("clock", [None, "time [ms]", "time"])
def test_a_signal_file_gives_the_statistics_of_the_samples_that_cut(clock, split, tmp_path):
    noise = np.random.default_rng(0)
    tool, power = np.repeat([4, 0, 9, 7], 5000), noise.normal(3, 1, 20_000).round(4)
    cutting = (np.arange(20_000) % 5000 >= 1000) & (tool != 7)
    columns = {"T_no": tool, "gate": cutting, "Power [kW]": power, "X": np.arange(20_000) % 7}
    columns |= {clock: np.arange(20_000) * (10 if "ms" in clock else 0.01)} if clock else {}
    np.savetxt(path := tmp_path / "part.csv", np.array([*columns.values()]).T, "%g", ",", header=",".join(columns))
    passes = split(path, "--tool", "t no", "--cutting", "gate", *([] if clock else ["--rate-hz", 100]))
    assert [(each["tool"], each["cut_s"]) for each in passes] == [("4", 40), ("9", 40)]
    cut = power[cutting & (tool == 9)]
    expected = {"mean": cut.mean(), "median": np.median(cut), "rms": np.sqrt(np.mean(cut**2)), "max": cut.max()}
    assert passes[1]["indicators"] == pytest.approx({f"Power_{name}": x for name, x in expected.items()}, rel=1e-3)


def test_out_writes_a_dataset_for_each_tool_number_with_an_edge_for_each_change(split, tmp_path):
    (path := tmp_path / "monday.log").write_text(log_of(shift(5, {"3": 3})))
    passes = [each for each in split(path, "--out", tmp_path / "out") if each["tool"] == "3"]
    assert sorted(each.name for each in (tmp_path / "out").iterdir()) == ["T1", "T3", "T5"]
    rows = [row.pass_ for row in read_dataset(tmp_path / "out" / "T3").rows]
    assert [(each.tool, each.number, each.tool_age_s) for each in rows[2:4]] == [
        ("monday/T3", 3, 45),
        ("monday/T3#2", 1, 15),
    ]
    assert [each.indicators for each in rows] == [each["indicators"] for each in passes]
    assert "exists already" in split(path, "--out", tmp_path / "out", status=2)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (log_of(SHIFT), ["--tool", "Tool_numbr"], "Did you mean Tool_number?"),
        (log_of(SHIFT).replace("Tool_number", "station"), [], "no item looks like a tool number"),
        (log_of(SHIFT).replace("Tool_life", "Tool_number2"), [], "may be Tool_number, Tool_number2"),
        ("tool,load\n" + "1,5\n2,7\n" * 9, [], "--rate-hz"),
        ("tool,load\n" + "1,5.5\n2,7\n" * 9, ["--tool", "load", "--rate-hz", 1], "no tool number"),
        ("time,name,value\n2026-03-02T06:00:00,tool,3\nsoon,tool,4\n", [], "row 3: time is 'soon'"),
        ('{"Header": {}, "Payload": [', [], "no whole Sinumerik Edge capture"),
        ("time,tool,load\n" + "".join(f"{2 * n},1,{n % 3}\n" for n in range(50)), [], "--rate-hz"),
        ("time,name,value\n0,tool,3\n9000,tool,4\n", [], "time [ms]"),
        (log_of(SHIFT).replace("|", ";"), [], "header time, name, value"),
        ("", [], "empty"),
    ],
    ids=range(11),
)
def test_a_recording_that_cannot_be_split_says_why(content, options, message, split, tmp_path):
    (path := tmp_path / "shift.txt").write_text(content)
    said = split(path, *options, status=2)
    assert said.startswith(str(path))
    assert message in said


def test_the_mazak_day_gives_the_passes_that_were_counted_independently(public_machines, split):
    passes = split(next((public_machines / "mazak").glob("*.txt")), "--tool", "Tool_number")
    seconds = Counter()
    for each in passes:
        seconds[each["tool"]] += each["cut_s"]
    assert Counter(each["tool"] for each in passes) == {"1": 54, "2": 27, "3": 54, "5": 28, "6": 27, "9": 27, "10": 28}
    assert seconds == pytest.approx({"1": 1117, "2": 500, "3": 857, "5": 1737, "6": 1278, "9": 401, "10": 471}, abs=1)


def test_the_lathes_part_gives_17_passes_by_16_tools(public_machines, split):
    passes = split(public_machines / "lathe-part.mat", "--rate-hz", 1000)
    tools = Counter(each["tool"] for each in passes)
    assert (len(passes), len(tools), tools["15"], tools["8"]) == (17, 16, 2, 1)
    assert [each["cut_s"] for each in passes if each["tool"] == "54"] == [28.176]


def test_the_okuma_log_gives_a_pass_for_each_tool_call_despite_its_flickers_and_its_clock(public_machines, split):
    passes = split(public_machines / "okuma" / "okuma.txt")
    assert [each["name"] for each in passes[3:9]] == ["T2201", "T2202", "T2208", "T2205", "T2204", "T2206"]
    assert [each["cut_s"] for each in passes if each["tool"] == "2207"] == [pytest.approx(287, abs=1)]
    assert len(passes) == 14


@pytest.mark.parametrize("options", [[], ["--tool", "actTNumber", "--loads", "LOAD|6"]])
def test_a_sinumerik_capture_gives_its_feed_blocks(options, public_machines, split):
    (found,) = split(public_machines / "sinumerik-edge.json", *options)
    assert (found["tool"], found["cut_s"]) == ("6", (5557 - 1169) / 500)
    assert found["indicators"]["LOAD_SP1_mean"] > 0
