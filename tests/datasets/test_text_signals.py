"""Delimited text, in the dialects of instruments, spreadsheets and scripts."""

import gzip

import numpy as np
import pytest

from toolwear.errors import InputError
from toolwear.formats import delimited
from toolwear.formats.recording import classify_columns
from toolwear.formats.signal_files import read_columns, read_signals
from toolwear.process import Process

X, Y = [1.5, -2.25, 3.125, 4.0], [1200.25, 1300.5, -0.75, 999.5]
TIMES = ["0.000", "0.001", "0.002", "0.003"]
PROCESS = Process(300, 100, sample_rate_hz=1000, channels=("fx", "fy"))


def body(template, *, comma=False):
    rows = [
        template.format(i=i, **{name: str(v).replace(".", "," if comma else ".") for name, v in values.items()})
        for i, values in enumerate({"t": t, "x": x, "y": y} for t, x, y in zip(TIMES, X, Y, strict=True))
    ]
    return "\n".join(rows) + "\n"


def read(text, process=PROCESS):
    return read_signals(text if isinstance(text, bytes) else text.encode(), "pass.csv", process)


def recording(text):
    return classify_columns(read_columns(text.encode(), "pass.csv"))


def lvm(x_columns, names, units, steps, separator="\t"):
    lines = ["LabVIEW Measurement|", "Writer_Version|2", f"X_Columns|{x_columns}", "***End_of_Header***|", "|"]
    return ("\n".join(lines) + "\n").replace("|", separator) + segment(names, units, steps, separator)


def segment(names, units, steps, separator="\t"):
    lines = ["Channels|2|", "Samples|4|4|", f"Y_Unit_Label|{units}|", f"Delta_X|{steps}|", "***End_of_Header***||"]
    return ("\n".join([*lines, f"X_Value|{names}|Comment"]) + "\n").replace("|", separator)


PLAIN = "time,Fx,Fy\n" + body("{t},{x},{y}")
ONE_CLOCK = ("Fx|Fy", "N|N", "0.001|0.001")
DYNOWARE = "DynoWare;Version 3.2\nPath:;C:\\Daten\\\nTime:;16:57:15\nSampling rate [Hz]:;1000\nCycle No:;1\n"
DIALECTS = {
    "plain": PLAIN,
    "a word in the first row's other column": "a,Fx,Fy\n" + body("{t},{x},{y}").replace("0.000", "start"),
    "no header": body("{x},{y}"),
    "no header, with times": body("{t},{x},{y}"),
    "no header, with a counter": body("{i};{x};{y}", comma=True),
    "no header, a title": "Cutting test 5\n\n" + body("{x},{y}"),
    "no header, a title padded by a spreadsheet": "Cutting test,,\n,,\n" + body("{t},{x},{y}"),
    "a lone number in the preamble": "1000\n" + PLAIN,
    "no header, a preamble": "Rate,1000\nGain,2\n" + body("{x},{y}"),
    "no header, a comment": "# taken on Monday, by the night shift\n" + body("{t} {x} {y}"),
    "another order and case": "F_Y ,TIME, f x\n" + body("{y},{t},{x}"),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "comma and tab": PLAIN.replace(",", ",\t"),
    "semicolons and decimal commas": "Zeit;Fx;Fy\n" + body("{t};{x};{y}", comma=True),
    "tabs and decimal commas": "t\tFx\tFy\n" + body("{t}\t{x}\t{y}", comma=True),
    "spaces and decimal commas": "t Fx Fy\n" + body("{t} {x} {y}", comma=True),
    "quoted decimal commas": "t,Fx,Fy\n" + body('"{t}","{x}","{y}"', comma=True),
    "comma for both": "t,Fx,Fy\n" + body("{t},{x},{y}", comma=True),
    "aligned": "   time [s]     Fx [N]     Fy [N]\n" + body("{t:>11}{x:>11}{y:>11}  "),
    "aligned names with spaces": "  Time s     F x      F y\n" + body("{t:>8}{x:>8}{y:>9}"),
    "savetxt": "# time Fx Fy\n" + body("{t} {x} {y}"),
    "pandas": ",Fx,Fy\n" + body("{i},{x},{y}"),
    "pandas with no names": "0,1\n" + body("{x},{y}"),
    "pandas with an index and no names": ",0,1\n" + body("{i},{x},{y}"),
    "R": '"Fx" "Fy"\n' + body('"{i}" {x} {y}'),
    "R with commas": '"Fx","Fy"\n' + body('"{i}",{x},{y}'),
    "units in headings": "Time (s),Fx (N),Fy [N]\n" + body("{t},{x},{y}"),
    "a units row": "Time,Fx,Fy\ns,N,N\n" + body("{t},{x},{y}"),
    "a units row with gaps": "No,Fx,Fy\n,N,\n" + body("{i},{x},{y}"),
    "unknown units": "Time,Fx,Fy\ns,daN,kgf\n" + body("{t},{x},{y}"),
    "groups above names": ",Force,\nTime,Fx,Fy\n" + body("{t},{x},{y}"),
    "a rule below the header": "Time,Fx,Fy\n-----,--,--\n" + body("{t},{x},{y}"),
    "milliseconds": "time_ms,Fx,Fy\n" + body("{i},{x},{y}"),
    "dates": "stamp,Fx,Fy\n" + body("2027-01-01 06:00:0{t},{x},{y}"),
    "local dates": "Datum;Uhrzeit;Fx;Fy\n" + body("01.02.2027;06:00:0{t};{x};{y}", comma=True),
    "dates with a month's name": "when,Fx,Fy\n" + body("Fri Jan 1 2027 06:00:0{t},{x},{y}"),
    "a text column": "state,Fx,Fy,note\n" + body("RUN,{x},{y},all is well"),
    "a text column and a preamble": "Logger:,DL-3\nRate:,1000\nstate,Fx,Fy\n" + body("RUN,{x},{y}"),
    "a word in an unused column": "Fx,Fy,Fz\n" + body("{x},{y},{x}").replace(",3.125\n", ",OVER\n"),
    "trailing separators": "time;Fx;Fy;\n" + body("{t};{x};{y};"),
    "a trailing separator in the rows only": "time;Fx;Fy\n" + body("{t};{x};{y};"),
    "a preamble padded by a spreadsheet": "Test 5,,\nOperator,Kim,\n,,\n" + PLAIN + ",,\n,,\n",
    "a footer": PLAIN + "\nMean,1.59375,874.875\nMax,4.0,1300.5\nEnd of data\n",
    "an empty row": PLAIN.replace("\n0.002", "\n,,\n\n  \n# pause\n0.002"),
    "thousands": "Fx;Fy\n1,5;1.200,25\n-2,25;1.300,5\n3,125;-0,75\n4;999,5\n",
    "old Mac line ends": PLAIN.replace("\n", "\r"),
    "doubled returns": PLAIN.replace("\n", "\r\r\n"),
    "a byte-order mark": PLAIN.encode("utf-8-sig"),
    "UTF-16": PLAIN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "a Chinese preamble": ("切削力 测量\n" + PLAIN).encode("gbk"),
    "gzip": gzip.compress(PLAIN.encode()),
    "DynoWare": DYNOWARE + "Time;Fx;Fy\ns;N;N\n" + body("{t};{x};{y}", comma=True),
    "DynoWare with spaces": (DYNOWARE + "Time;Fx;Fy\ns;N;N\n" + body("{t};{x};{y}")).replace(";", " "),
    "DynoWare with no time": DYNOWARE + "Fx;Fy\nN;N\n" + body("{x};{y}"),
    "DynoWare, every tenth sample": DYNOWARE.replace("1000", "10000") + "Time;Fx;Fy\ns;N;N\n" + body("{t};{x};{y}"),
    "LabVIEW": lvm("One", *ONE_CLOCK) + body("{t}\t{x}\t{y}"),
    "LabVIEW with commas": lvm("One", *ONE_CLOCK, ",") + body("{t},{x},{y}"),
    "LabVIEW with no times": lvm("No", *ONE_CLOCK) + body("\t{x}\t{y}", comma=True),
    "LabVIEW with a clock a channel": lvm("Multi", "Fx|X_Value|Fy", "N||N", "0.001||0.001")
    + body("{t}\t{x}\t{t}\t{y}"),
    "LabVIEW with one comment": lvm("One", *ONE_CLOCK) + body("{t}\t{x}\t{y}").replace("\n", "\tstart\n", 1),
    "LabVIEW in segments": lvm("One", *ONE_CLOCK)
    + body("{t}\t{x}\t{y}").replace("0.002", "\t\n" + segment(*ONE_CLOCK) + "0.002"),
    "LabVIEW with no segment header": "LabVIEW Measurement\t\nWriter_Version\t2\n***End_of_Header***\t\n\t\n"
    + body("\t{x}\t{y}"),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_gives_the_same_samples(dialect):
    assert read(DIALECTS[dialect]).tolist() == [X, Y]


def test_a_spike_export_has_its_time_in_the_fifth_column():
    text = "#cal tension: 2,842223\n#lever arm: 48.2\n###\n"
    text += "Tension;Torsion;Bending moment X;Bending moment Y;Time;Temperature\n[N];[Nm];[Nm];[Nm];[s];[°C]\n"
    data = (text + body("10,5;0,25;{x};{y};{t};21,5", comma=True)).encode("cp1252")
    found = classify_columns(read_columns(data, "spike.txt"))
    assert [(each.name, each.unit) for each in found.channels][2:] == [
        ("Bending moment X", "Nm"),
        ("Bending moment Y", "Nm"),
        ("Temperature", "°C"),
    ]
    assert found.sample_rate_hz == 1000
    assert read(data, Process(300, 100, channels=("bending_moment_y",))).tolist() == [Y]


@pytest.mark.parametrize(
    "text", ["sound\n0,5\n-1,25\n2\n", "0,05\n-1,25\n2,5\n", "0.5\n-1.25\n2\n", "Run 3\nsound\n1\n-2\n5\n"]
)
def test_one_column(text):
    expected = [float(line.replace(",", ".")) for line in text.splitlines()[-3:]]
    assert read(text, Process(300, 100, channels=("sound",))).tolist() == [expected]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("time,Fx,Fy\n", "no samples"),
        ("Dear Kim,\nthe 2 files follow.\n", "no samples"),
        (PLAIN[:-8], "line 5 has 2 cells, not 3: the file was cut short"),
        (PLAIN.replace("1.5", "about 1.5"), "in line 2, Fx is 'about 1.5'"),
        ("Fx,Fy\n" + body("{x},{y}") + "Fx,Fy\n" + body("{x},{y}"), "in line 6, Fx is 'Fx'"),
        (PLAIN.replace("3.125", "3,125"), "line 4 has 4 cells"),
        ("Fx,Fy\n1,5,2,5\n12,5,7\n", "line 3 can't be split into 2 numbers in one way"),
        ("0,05,12,3\n0,01,14,5\n", "both separator and decimal mark"),
        ('Fx,Fy\n0.5,"1,234"\n1.5,"2,345"\n', "may be 1.234 or 1234"),
        ("Fx,Fy\n" + body("{t},{x},{y}"), "2 names above 3 columns"),
        ("Fx,Fy\n1.5\n2.5\n", "Fy has a name and no cells"),
        ("Fx,Fx,Fy\n" + body("{x},{x},{y}"), "fx is there 2 times"),
        ("Fx,Fyy\n" + body("{x},{y}"), "the channel fy is missing; there are Fx, Fyy. Is it Fyy?"),
        (body("{x},{y},{x}"), "3 columns of samples with no names"),
        (body("{i},{x}"), "1 columns of samples with no names"),
        (body("{t},{x}"), "1 columns of samples with no names"),
        (PLAIN.replace("0.00", "0.0"), "times show a sample rate of 100 Hz, and process.yaml says 1000 Hz"),
        ("Sampling rate: 2.5 kHz\n" + PLAIN.replace("time", "z"), "states a sample rate of 2500 Hz"),
        (lvm("No", "Fx|Fy", "N|N", "0.001|0.01") + body("\t{x}\t{y}"), "states a sample rate of 100 Hz"),
    ],
)
def test_what_cannot_be_read_names_the_file_and_the_cause(text, cause):
    with pytest.raises(InputError, match=r"^pass\.csv: ") as error:
        read(text)
    assert cause in str(error.value)


@pytest.mark.parametrize("cell", ["", "NaN", "n/a", "#DIV/0!", "-1.#IND"])
@pytest.mark.parametrize("row", [0, 2, 3])
def test_an_empty_sample_keeps_its_place(cell, row):
    expected = np.array([X, Y])
    expected[0, row] = np.nan
    np.testing.assert_array_equal(read(PLAIN.replace(f",{X[row]},", f",{cell},")), expected)


def test_a_long_file_with_an_odd_line_keeps_its_order_and_line_numbers(monkeypatch):
    monkeypatch.setattr(delimited, "_STRETCH_BYTES", 300_000)
    lines = ["Fx;Fy", *(f"{i},5;{-i}" for i in range(60_000))]
    lines[40_000:40_000] = ["  "]
    np.testing.assert_array_equal(read("\n".join(lines)), [np.arange(60_000) + 0.5, -np.arange(60_000)])
    lines[50_000] = "1,5;broken"
    with pytest.raises(InputError, match="in line 50001, Fy is 'broken'"):
        read("\n".join(lines))


def test_decimals_that_begin_after_a_long_air_cut():
    assert read("Fx;Fy\n" + "0;0\n" * 30_000 + "1,250;-2,5\n")[:, -1].tolist() == [1.25, -2.5]


def test_process_yaml_maps_names_and_column_numbers():
    mapped = Process(300, 100, channels=("feed", "cutting"), columns={"feed": "Fy", "cutting": 2})
    assert read(PLAIN, mapped).tolist() == [Y, X]
    assert read("cutting,feed\n" + body("{x},{y}"), mapped).tolist() == [Y, X]


def test_another_unit_is_named_and_another_spelling_is_not():
    process = Process(300, 100, channels=("fx", "fy"), units={"fx": "N", "fy": "Nm"})
    assert read("Fx,Fy\nNewtons,N·m\n" + body("{x},{y}"), process).tolist() == [X, Y]
    with pytest.raises(InputError, match=r"fx is in kN, and process\.yaml says N"):
        read("Fx [kN],Fy\n" + body("{x},{y}"), process)


@pytest.mark.parametrize(
    ("heading", "times", "rate_hz"),
    [
        ("Time", np.round(8 + np.arange(5000) / 25_600, 4), 25_600),
        ("Data1_time_Fx", np.arange(500) / 2000, 2000),
        ("t [ms]", np.arange(500) * 0.4, 2500),
        ("timestamp", 1_798_000_000_000 + 4 * np.arange(500), 250),
        ("Time", np.r_[np.arange(300), 90_000 + np.arange(300)] / 1000, 1000),
        ("Time", np.array([0, 0.3, 1.2, 1.5, 7.9, 9.7]), None),
    ],
    ids=["rounded", "in a longer name", "milliseconds", "since 1970", "with a pause", "too uneven"],
)
def test_the_rate_of_a_time_column(heading, times, rate_hz):
    found = recording(f"{heading},Fx\n" + "".join(f"{time},{i % 7}.5\n" for i, time in enumerate(times)))
    assert [each.name for each in found.channels] == ["Fx"]
    assert found.sample_rate_hz == (rate_hz and pytest.approx(rate_hz, rel=1e-3))


def test_names_that_only_resemble_a_clock_are_channels():
    found = recording("Sample,T,N,temp,Force (left)\n" + body("{i},{x},{y},{t},{y}"))
    assert [each.name for each in found.channels] == ["T", "N", "temp", "Force (left)"]


@pytest.mark.parametrize("seed", range(250))
def test_a_table_in_a_random_dialect_reads_back(seed):
    random = np.random.default_rng(seed)

    def pick(*options):
        return options[random.integers(len(options))]

    width, length = pick(1, 2, 3, 7), pick(5, 40, 300)
    values = random.normal(pick(0, 50), pick(0.01, 1, 3000), (length, width))
    separator, style = pick(",", ";", "\t", " ", "|", ", ", "; ", "   "), pick("%.6g", "%.3f", "%.5e", "%+.2E", "%.0f")
    mark = "." if "," in separator else pick(".", ",")
    quote, timed, named = pick("", "", '"'), pick(True, False), pick(True, True, False) or (width == 1 and mark == ",")
    quote *= width + timed > 1  # With no separator in sight, a quoted "50,001" is rightly refused as ambiguous.
    names = [f"force_{i}" for i in range(width)]
    order = random.permutation(width) if named else np.arange(width)
    rows = [[f"{i / 2500:.4f}"] * timed + [style % value for value in row[order]] for i, row in enumerate(values)]
    rows = [[cell.replace(".", mark) for cell in row] for row in rows]
    if named:
        header = [["Time"] * timed + [pick(str.upper, str.title, str)(names[i]) for i in order]]
        rows = header + [["s"] * timed + [pick("N", "[µm]", "m/s²")] * width] * pick(0, 1) + rows
    end = pick("", separator.strip(" ")) if width + timed > 1 else ""
    lines = [separator.join(f"{quote}{cell}{quote}" for cell in row) + end for row in rows]
    preamble = pick([], ["# Prüfstand 3", "# gain: 1,5"], ["Date: 01.02.2027", "Sampling rate [Hz]: 2500", ""])
    newline = pick("\n", "\r\n", "\r")
    text = newline.join(preamble + lines) + newline * pick(0, 1, 3)
    encoded = pick(bytes, gzip.compress)(text.encode(pick("utf-8", "utf-8-sig", "cp1252", "utf-16")))

    expected = [[float(style % value) for value in column] for column in values.T]
    assert read(encoded, Process(300, 100, sample_rate_hz=2500, channels=tuple(names))).tolist() == expected, text[:300]


def test_a_line_whose_commas_split_in_two_ways_is_read_like_the_one_before_and_named():
    found = recording("Fx,Fy\n" + "12,5,7,25\n" * 20 + "12,5,7\n")
    assert [each.values[-1] for each in found.channels] == [12.5, 7]
    assert "line 22 splits in several ways" in found.notes[0]


def test_a_labview_spectrum_is_refused():
    spectrum = lvm("One", *ONE_CLOCK).replace("Delta_X", "X_Dimension\tFrequency\tFrequency\nDelta_X")
    with pytest.raises(InputError, match="its samples run over Frequency, not time"):
        read(spectrum + body("{t}\t{x}\t{y}"))
