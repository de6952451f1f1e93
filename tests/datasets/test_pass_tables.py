"""Pass tables, as people and spreadsheets save them."""

import csv
import io
from datetime import datetime

import numpy as np
import openpyxl
import pytest

from toolwear.datasets.dataset import Row, read_dataset, write_passes
from toolwear.errors import InputError
from toolwear.passes import Pass
from toolwear.process import Process

PROCESS = Process(300, 100, channels=("fx",), settings=("depth_mm", "material"))
CLEAN = """\
tool,pass,file,wear_um,depth_mm,material
T10,1,cuts/c.csv,210,0.75,steel
007,2,cuts/b.csv,,1.5,steel
007,1,cuts/a.csv,52.5,1.5,cast iron
007,0,,20,,
"""
GERMAN = CLEAN.replace(",", ";").replace(".7", ",7").replace(".5", ",5")
IN_MM = CLEAN.replace("210", "0.21").replace("52.5", "0.0525").replace(",20,", ",0.02,")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "cuts").mkdir()
    for name in "abc":
        (tmp_path / "cuts" / f"{name}.csv").touch()
    return tmp_path


def read(folder, table, process=PROCESS, **options):
    (folder / "passes.csv").write_bytes(table if isinstance(table, bytes) else table.encode())
    return read_dataset(folder, process, **options).rows


def expected(folder):
    return (
        Row(Pass("007", 0), None, 20, recorded=False),
        Row(Pass("007", 1, {"depth_mm": 1.5, "material": "cast iron"}), folder / "cuts/a.csv", 52.5, recorded=True),
        Row(Pass("007", 2, {"depth_mm": 1.5, "material": "steel"}), folder / "cuts/b.csv", None, recorded=True),
        Row(Pass("T10", 1, {"depth_mm": 0.75, "material": "steel"}), folder / "cuts/c.csv", 210, recorded=True),
    )


TABLES = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "a byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": GERMAN.replace("wear_um", "Wear (µm)").encode("cp1252"),
    "Unicode text": CLEAN.replace(",", "\t").replace("wear_um", "Flank wear [μm]").encode("utf-16"),
    "a title and empty rows": "sep=;\nTool life, series 3;;;\n;;;\n" + GERMAN.replace("\n", "\n;;;;;\n\n"),
    "VB in mm": IN_MM.replace("wear_um", "VB [mm]"),
    "VBmax": IN_MM.replace("wear_um", "VBmax in mm"),
    "a units row": IN_MM.replace("wear_um,depth_mm,material\n", "Wear,Depth,Material\n,,,mm,[mm],\n"),
    "headings in words": CLEAN.replace("tool,pass,file", "Tool ID,Pass No.,File name").replace("_mm", " (mm)"),
    "not measured": CLEAN.replace("b.csv,,", "b.csv,n/a,").replace("0,,20,,", "0,-,20,-,N/A"),
    "Windows paths": CLEAN.replace("cuts/a", ".\\Cuts\\A").replace("cuts/", "cuts\\"),
    "Steel beside steel": CLEAN.replace("0.75,steel", "0.75,Steel ").replace("T10", " T10"),
    "units in cells": CLEAN.replace("210", "210 µm").replace("0.75", "0.75mm"),
    "totals and a footnote": CLEAN + "Total,4,,282.5,3.75,\nRead by Kim\n",
    "a repeated header": CLEAN.replace("007,1", CLEAN.splitlines()[0] + "\n007,1"),
    "a remark on two lines": CLEAN.replace("material", "material,remark").replace("iron", 'iron,"chip,\nsee photo"'),
    "flutes": CLEAN.replace("material", "material,wear_2_mm")
    .replace("wear_um", "wear_1_um")
    .replace("210,0.75,steel", "190,0.75,steel,0.21"),
}


@pytest.mark.parametrize("kind", TABLES)
def test_every_way_of_saving_gives_the_same_rows(folder, kind):
    assert read(folder, TABLES[kind]) == expected(folder)


def test_a_workbook_with_a_title_merged_cells_and_another_sheet(folder):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Series 3")
    for row in (
        ["Tool life"],
        [],
        [None, "Tool", "Pass", "File", "VB [mm]", "depth_mm", "material"],
        [None, "007", 0, None, 0.02],
        [None, None, 1, "cuts\\a.csv", "0,0525", 1.5, "Cast iron"],
        [None, None, 2.0, "cuts\\b.csv", "#N/A", None, "steel "],
        [None, "T10", "1", "cuts\\c.csv", 0.21, 0.75, "Steel"],
    ):
        sheet.append(row)
    sheet.merge_cells("B4:B6")
    sheet.merge_cells("F5:F6")
    book.save(folder / "Passes.XLSX")
    assert read_dataset(folder, PROCESS).rows == expected(folder)

    sheet["E7"] = datetime(2027, 5, 1)
    book.save(folder / "Passes.XLSX")
    with pytest.raises(InputError, match=r"row 7: VB \[mm\] is a date"):
        read_dataset(folder, PROCESS)
    with pytest.raises(InputError, match=r"both passes\.csv and passes\.xlsx"):
        read(folder, CLEAN)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("", "is empty"),
        (b"PK\x03\x04 cut short", "is damaged"),
        (CLEAN.replace("tool,", "gadget,"), "there is no column tool. The headings are gadget, pass, file"),
        (
            "tool,step,wear_um\nT1,1,40\n",
            "Its headings seem to be tool, step, wear_um, which lack pass",
        ),
        (CLEAN.replace("wear_um", "wear_mm"), "row 2: wear_mm is 210, which is more than a tool can wear"),
        (IN_MM, "row 2: wear_um is 0.21, which looks like mm"),
        (CLEAN.replace("210", "0.21"), "row 2: wear_um is 0.21, which looks like mm"),
        (CLEAN.replace("210", "0.21 mm"), "Write the number alone, in um"),
        (CLEAN.replace("210", "-1"), "never negative"),
        (CLEAN.replace("210", '"1,210"'), "may be 1.21 or 1210"),
        (CLEAN.replace("wear_um", "Wear"), "'Wear' does not state one known unit"),
        (CLEAN.replace("wear_um", "Wear [m]"), "does not state one known unit"),
        (CLEAN.replace("wear_um", "Wear [0.01 mm]"), "not clear whether 'Wear [0.01 mm]' is flank wear"),
        (CLEAN.replace("210", "chipped"), "write good, worn or broken"),
        (CLEAN.replace("210", ">100"), "Write the reading itself, or worn"),
        (CLEAN.replace("depth_mm", "depth (cm)"), "there is no column depth_mm"),
        (CLEAN.replace("007,2", "007,1"), "row 4: pass 1 of tool 007 is listed twice, first in row 3"),
        (CLEAN.replace("cuts/b.csv", "cuts\\C.csv"), "row 3: the file c.csv is used twice, first in row 2"),
        (CLEAN.replace("b.csv", "d.csv"), "row 3: the file cuts/d.csv does not exist"),
        (CLEAN.replace("cuts/b", "../b"), "not within the dataset"),
        (CLEAN.replace("cuts/b", "C:\\cuts\\b"), "not within the dataset"),
        (CLEAN.replace("T10,1", "T10,0"), "pass 0 is the starting wear"),
        (CLEAN.replace("T10,1", "T10,1.5"), "row 2: pass is 1.5"),
        (CLEAN.replace("T10,", ","), "row 2: tool is empty"),
        (CLEAN.replace("0.75", ""), "row 2: The setting depth_mm is empty"),
        (CLEAN.replace("0.75", "0,75"), "row 2: there are more cells than headings"),
        (CLEAN.replace("0.75,steel", '0.75,"steel'), "a quote is not closed"),
    ],
)
def test_a_mistake_names_its_row_and_cause(folder, table, cause):
    with pytest.raises(InputError, match=r"passes\.csv") as error:
        read(folder, table)
    assert cause in str(error.value)


def test_wear_columns_are_not_even_parsed_when_they_are_not_wanted(folder):
    assert [row.wear_um for row in read(folder, CLEAN.replace("210", "high"), wear=False)] == [None] * 4


LOAD = Process(300, 100, indicators=("load",))


def test_wear_that_rises_from_a_fraction_of_a_micrometre_is_no_mm(folder):
    table = "tool,pass,wear_um,load\n" + "".join(f"T1,{i},{0.4 * i:.1f},1\n" for i in range(1, 200))
    assert read(folder, table, LOAD)[0].wear_um == 0.4


@pytest.mark.parametrize(
    "times",
    [
        ("2027-02-01 06:00", "2027-02-13T07:00:00+01:00"),
        ("01.02.2027 06:00", "13.02.27 06:00:00"),
        ("1/2/2027 6:00", "13/2/2027 6:00"),
        ("2/1/2027 6:00 AM", "2/13/2027 6:00 AM"),
        ("1 Feb 2027 06:00", "Feb 13, 2027 06:00"),
        ("01.02.2027 07:00 GMT+1", "13.02.2027 00:30:00 UTC-05:30"),
        ("1 Feb 2027 7:00 AM CET", "2027-02-13 15:00 JST"),
    ],
)
def test_times_and_ages_in_other_forms(folder, times):
    rows = read(folder, "tool;pass;load;Ended at;Tool age [min]\nT;1;1;{};1,5\nT;2;1;{};3\n".format(*times), LOAD)
    assert [row.pass_.ended_at for row in rows] == ["2027-02-01T06:00:00Z", "2027-02-13T06:00:00Z"]
    assert [row.pass_.tool_age_s for row in rows] == [90, 180]


def test_a_date_that_can_be_read_two_ways_is_refused(folder):
    with pytest.raises(InputError, match="day and month could swap"):
        read(folder, "tool,pass,load,ended_at\nT,1,1,01/02/2027 06:00\n", LOAD)


def test_a_zone_with_several_meanings_is_refused(folder):
    with pytest.raises(InputError, match="zone is unknown or has several meanings"):
        read(folder, "tool,pass,load,ended_at\nT,1,1,13 Feb 2027 06:00 CST\n", LOAD)


def test_only_a_bare_process_may_lack_its_table(tmp_path):
    (tmp_path / "process.yaml").write_text("severe_above_um: 300\nchannels: [fx]\n")
    assert read_dataset(tmp_path).rows == ()
    (tmp_path / "passes (2).csv").touch()
    with pytest.raises(InputError, match=r"neither passes\.csv nor passes\.xlsx"):
        read_dataset(tmp_path)


def test_written_tables_read_back_and_hold_no_formula(tmp_path):
    process = Process(300, 100, indicators=("load",), settings=("material",))
    tools = ["-", "007", "7", "=1+1", "'=1", "NA", "Total", 'a,"b";c', "mill-3/T17#2", "tool", "Ω"]
    rows = {
        tool: Row(
            Pass(tool, 1, {"material": "@home"}, {"load": -1 / 3}, 1.5, "+m", "2027-01-01T00:00:00Z"), None, 9, True
        )
        for tool in tools
    }
    write_passes(tmp_path, process, [*(row for tool, row in rows.items() if tool != "Total"), rows["Total"]])
    assert {row.pass_.tool: row for row in read_dataset(tmp_path, process).rows} == rows
    cells = csv.reader((tmp_path / "passes.csv").read_text(encoding="utf-8").splitlines())
    assert not [cell for row in cells for cell in row if cell.startswith(("=", "+", "@"))]


@pytest.mark.parametrize("seed", range(100))
def test_a_table_in_a_random_dialect_reads_back(tmp_path, seed):
    random = np.random.default_rng(seed)

    def pick(*options):
        return options[random.integers(len(options))]

    wear_um, loads = random.integers(20, 900, 12), random.normal(0, 10.0 ** pick(-3, 0, 4), 12)
    separator, mark, gap = pick(",", ";", "\t"), pick(".", ","), pick("", "n/a", "-")
    heading, scale = pick(("wear_um", 1), ("Wear (µm)", 1), ("VB [mm]", 1000), ("WEAR_MM", 1000))
    body = [
        ["007", i + 1, gap if i % 3 == 1 else f"{wear / scale:g}".replace(".", mark), f"{load:.6g}".replace(".", mark)]
        for i, (wear, load) in enumerate(zip(wear_um, loads, strict=True))
    ]
    order = random.permutation(4)
    rows = [[row[i] for i in order] for row in (["Tool", "Pass", heading, "Load"], *random.permutation(body))]
    text = io.StringIO()
    quoting, newline = pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL), pick("\n", "\r\n")
    csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=newline).writerows(
        pick([], [["Trial"], []]) + rows
    )

    found = read(tmp_path, text.getvalue().encode(pick("utf-8-sig", "cp1252", "utf-16")), LOAD)
    assert [row.wear_um for row in found] == [None if i % 3 == 1 else wear for i, wear in enumerate(wear_um)]
    assert [row.pass_.indicators["load"] for row in found] == [float(f"{load:.6g}") for load in loads]


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("nasa-mill", (16, 167, 146)),
        ("nuaa-holder", (9, 163, 161)),
        ("phm2010", (3, 945, 945)),
        ("mondragon-turning", (9, 1268, 51)),
    ],
)
def test_the_public_sets_have_their_published_counts(public_data, name, counts):
    rows = read_dataset(public_data / name).rows
    assert (len({row.pass_.tool for row in rows}), len(rows), sum(row.wear_um is not None for row in rows)) == counts


def test_judgements_stand_in_their_own_column_or_in_a_wear_column(folder):
    table = (
        "tool,pass,wear_um,judged,load,material\nA,1,Good,,4,steel\nA,2,90,good,5,steel\nA,7,,Worn,,\nB,1,broken,,,\n"
    )
    process = Process(300, 100, indicators=("load",), settings=("material",))
    rows = read(folder, table, process)
    assert [(row.judged, row.wear_um, row.recorded) for row in rows] == [
        ("good", None, True),
        ("good", 90, True),
        ("worn", None, False),
        ("broken", None, False),
    ]
    assert not any(row.judged for row in read(folder, table, process, wear=False))
    write_passes(folder, process, rows)
    assert read_dataset(folder, process).rows == rows
    with pytest.raises(InputError, match="row 3: judged is 'fine'"):
        read(folder, table.replace("90,good", "90,fine"), process)


def test_passes_that_are_only_counted_need_no_limit_until_a_reading_comes(folder):
    process = Process(life_passes=120)
    rows = read(folder, "tool,pass,wear_um\nA,1,\nA,2,worn\n", process)
    assert [(row.recorded, row.judged) for row in rows] == [(True, None), (True, "worn")]
    with pytest.raises(InputError, match=r"row 2: .* Add severe_above_um"):
        read(folder, "tool,pass,wear_um\nA,1,120\n", process)


def test_an_interrupted_write_leaves_the_old_table(folder):
    class Interrupting:
        def __str__(self):
            raise KeyboardInterrupt

    rows = read(folder, CLEAN)
    with pytest.raises(KeyboardInterrupt):
        write_passes(folder, PROCESS, [rows[0], Row(Pass("B", 1), None, Interrupting(), recorded=False)])
    assert read_dataset(folder, PROCESS).rows == rows
    assert sorted(path.name for path in folder.iterdir()) == ["cuts", "passes.csv"]


def test_the_operation_the_machine_and_the_seconds_of_a_cut_are_read_and_written(tmp_path):
    process = Process(life_passes=120)
    rows = read(tmp_path, "Tool;Cuts;Operation no.;Machine;Cut [s]\nA;1;0010;M1;12,5\nA;2;O1048;M2;\n", process)
    assert [row.pass_ for row in rows] == [
        Pass("A", 1, machine="M1", cut_s=12.5, operation="0010"),
        Pass("A", 2, machine="M2", operation="O1048"),
    ]
    write_passes(tmp_path, process, rows)
    assert (tmp_path / "passes.csv").read_text().startswith("tool,pass,cut_s,operation,machine\n")
    assert read_dataset(tmp_path, process).rows == rows
    with pytest.raises(InputError, match="row 2: cut_s is -3"):
        read(tmp_path, "tool,pass,cut_s\nA,1,-3\n", process)


@pytest.mark.parametrize(
    ("headings", "cause"),
    [("Tool age,note", "Tool age does not state one known unit"), ("tool_age_s,tool_age_min", "both tool_age_s")],
)
def test_an_age_needs_one_column_with_a_unit(tmp_path, headings, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, f"tool,pass,load,{headings}\nT,1,1,120,2\n", LOAD)
