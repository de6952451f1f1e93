"""Sheets of readings in the layouts that people make, and how `toolwear new` joins them to exports."""

import csv
import io
import random
import zipfile
from datetime import time

import openpyxl
import pytest

from toolwear.datasets.dataset import read_dataset
from toolwear.datasets.exports import by_tool
from toolwear.datasets.joining import join, read_readings
from toolwear.datasets.pass_table import examine_table
from toolwear.datasets.simulator import simulate_tool
from toolwear.errors import InputError
from toolwear.process import Process
from toolwear_training.pipeline.loading import load_lives
from toolwear_training.pipeline.params import params_for
from toolwear_training.pipeline.presets import apply_preset
from toolwear_training.scoring.nested import train

PROCESS = Process(300, 100)
TOOLS = ("T01", "T02", "T10")


def save(path, sheets, merged=(), separator=",", encoding="utf-8"):
    if path.suffix == ".csv":
        (rows,) = sheets.values()
        width, text = max(map(len, rows)), io.StringIO()
        mark = "." if separator == "," else ","
        cells = ([str(cell).replace(".", mark) if isinstance(cell, float) else cell for cell in row] for row in rows)
        csv.writer(text, delimiter=separator).writerows(row + [None] * (width - len(row)) for row in cells)
        path.write_bytes(text.getvalue().encode(encoding))
        return path
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(path)
    return path


def joined(folder, names, sheet=None, *, number_by=None, wear_unit=None):
    """Each row as tool, pass, file and wear, and the notes."""
    notes = []
    exports = by_tool(folder, [folder / name for name in names], notes)
    if isinstance(sheet, str):
        (folder / "wear.csv").write_text(sheet, encoding="utf-8")
        sheet = folder / "wear.csv"
    readings = read_readings([sheet] if sheet else [], exports, PROCESS, wear_unit, notes)
    rows = join(exports, readings, number_by, notes).rows
    return [(row.pass_.tool, row.pass_.number, row.file and row.file.stem, row.wear_um) for row in rows], " ".join(
        notes
    )


class Typist:
    """Lays readings out in one of many ways. `wear` has, for each tool and pass, a value for each flute."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        pick = self.pick = lambda *options: self.random.choice(options)
        self.flutes = pick(1, 2, 4)
        self.wear_um = {
            tool: {
                n: [self.random.randrange(20, 400) for _ in range(self.flutes)]
                for n in sorted({1, *self.random.sample(range(1, 7), 4)})
            }
            for tool in TOOLS
        }
        self.unit, self.scale = pick(("[mm]", 1000), ("(µm)", 1), ("in mm", 1000), ("[inch]", 25_400))
        self.pass_heading = pick("Pass", "Cut no.", "Run", "PASS #")

    def wear(self, tool, number):
        return [each / self.scale if self.scale > 1 else each for each in self.wear_um[tool][number]]

    def header(self, *first):
        """One or two rows of headings, in one style."""
        count, blank, style = self.flutes, [None] * len(first), self.style
        named = [self.flute.format(n=i + 1, letter="ABCD"[i]) for i in range(count)]
        across = [f"Flank wear {self.unit}", *[None] * (count - 1)]
        if style == "merged" or count == 1:
            return [[*first, *across]]
        return {
            "one row": [[*first, *(f"{name} {self.unit}" for name in named)]],
            "repeated": [[*first, *[f"VB {self.unit}"] * count]],
            "units row": [[*first, *named], [*blank, *[self.unit.removeprefix("in ")] * count]],
            "names below": [[*first, *across], [*blank, *named]],
            "numbers below": [[*first, *across], [*blank, *range(1, count + 1)]],
            "group above": [[*blank, *across], [*first, *named]],
        }[style]

    def sheets(self):
        self.style = self.pick(
            "one row", "repeated", "merged", "units row", "names below", "numbers below", "group above"
        )
        self.flute = self.pick("Flute {n}", "VB {letter}", "Edge-{n}", "VB{n}", "Tooth #{n}")
        layout = self.pick(
            self.long, self.blocks, self.titled_runs, self.sheet_each, self.side_by_side, self.flute_rows
        )
        self.described = f"{layout.__name__}, {self.style}"
        return layout()

    def title(self):
        return self.pick([], [["Tool life trial, 42CrMo4"], []], [["Operator:", "Kim"], ["Depth:", 1.5], []])

    def body(self, tool):
        return [[number, *self.wear(tool, number)] for number in self.wear_um[tool]]

    def long(self):
        again = self.pick("same", None, '"')
        rows = self.title() + self.header(self.pick("Tool", "Insert", "Tool ID", "Cutter"), self.pass_heading)
        for tool in TOOLS:
            rows += [[tool if again == "same" or not i else again, *row] for i, row in enumerate(self.body(tool))]
            rows += self.pick([], [[]])
        return {"Wear": rows}

    def blocks(self):
        rows, place = self.title(), self.pick("title", "label", "corner", "beside")
        for tool in TOOLS:
            header = self.header(tool if place == "corner" and self.style == "one row" else self.pass_heading)
            if place == "beside" and len(header) == 1:
                header[0].append(tool)
            elif header[0][0] != tool:
                rows.append(["Tool:", tool] if place == "label" else [f"Results of {tool}"])
            rows += header + self.body(tool) + self.pick([], [[]], [["Mean", 0.1], []])
        return {"Wear": rows}

    def titled_runs(self):
        rows = self.title() + self.header(self.pass_heading)
        return {"Wear": rows + [row for tool in TOOLS for row in ([tool], *self.body(tool))]}

    def sheet_each(self):
        sheets = {tool: self.title() + self.header(self.pass_heading) + self.body(tool) for tool in TOOLS}
        return sheets | {"Notes": [["Measured at 50x"]]}

    def side_by_side(self):
        count, empty = self.flutes, [None] * self.flutes
        if count == 1:
            header = [[f"VB {self.unit}"], [self.pass_heading, *TOOLS]]
        else:
            flutes = [f"Flute {i + 1} {self.unit}" for i in range(count)]
            header = [
                [None, *(cell for tool in TOOLS for cell in (tool, *empty[1:]))],
                [self.pass_heading, *flutes * 3],
            ]
        cells = {n: [self.wear(tool, n) if n in self.wear_um[tool] else empty for tool in TOOLS] for n in range(1, 7)}
        return {"Wear": header + [[n, *(value for each in tools for value in each)] for n, tools in cells.items()]}

    def flute_rows(self):
        rows = [["Tool", self.pass_heading, "Flute", f"VB {self.unit}"]]
        for tool in TOOLS:
            rows += [[tool, n, i, value] for n, *values in self.body(tool) for i, value in enumerate(values, 1)]
        return {"Wear": self.title() + rows}


def test_one_table_in_many_layouts_gives_one_dataset(tmp_path):
    names = [f"{tool}/cut {number}.csv" for tool in TOOLS for number in range(1, 7)]
    for seed in range(200):
        typist = Typist(seed)
        sheets = typist.sheets()
        suffix = ".xlsx" if len(sheets) > 1 else typist.pick(".csv", ".csv", ".csv", ".xlsx")
        saving = {"separator": typist.pick(",", ";", "\t"), "encoding": typist.pick("utf-8-sig", "cp1252", "utf-16")}
        rows, _ = joined(tmp_path, names, save(tmp_path / f"wear{suffix}", sheets, **saving))
        assert [(tool, n, file, wear_um and round(wear_um, 6)) for tool, n, file, wear_um in rows] == [
            (tool, n, f"cut {n}", max(typist.wear_um[tool].get(n, [None]))) for tool in TOOLS for n in range(1, 7)
        ], (seed, typist.described, sheets)


def examined(folder, text, process=PROCESS):
    (folder / "passes.csv").write_text(text, encoding="utf-8")
    return examine_table(folder / "passes.csv", process)


@pytest.mark.parametrize(
    ("headings", "left_out"),
    [
        ("VB min [mm],Wear rate [mm/min],Wear limit [mm]", "Wear rate [mm/min], Wear limit [mm]"),
        ("VB [mm],Crater wear [mm],Edge radius [mm]", "Crater wear [mm], Edge radius [mm]"),
        ("Verschleiß in mm,f [mm],Flutes", "f [mm], Flutes"),
    ],
)
def test_what_only_resembles_flank_wear_is_named_as_left_out(tmp_path, headings, left_out):
    table = examined(tmp_path, f"Tool wear\nTool,Pass,{headings}\nT1,1,0.1,0.2,0.3\n")
    assert [row.wear_um for row in table.rows] == [100]
    assert f"these columns are left out: {left_out}." in table.notes[0]


def test_flutes_below_another_quantity_are_no_wear(tmp_path):
    table = examined(
        tmp_path, "Tool,Pass,VB [mm],,Crater depth [mm],\n,,Flute 1,Flute 2,Flute 1,Flute 2\nT1,1,0.1,0.2,0.3,0.4\n"
    )
    assert [row.wear_um for row in table.rows] == [200]


def test_the_zero_of_a_formula_over_empty_flutes_is_no_reading(tmp_path):
    table = examined(
        tmp_path, "Tool,Pass,Flute 1,Flute 2,VBmax [mm],VB mean\nT1,1,0.1,0.2,0.2,0.15\nT1,2,,,0,#DIV/0!\n"
    )
    assert ([row.wear_um for row in table.rows], table.problems) == ([200, None], [])


def test_settings_are_typed_once_like_their_tool_but_a_forgotten_one_is_refused(tmp_path):
    process = Process(300, 100, indicators=("load",), settings=("feed",))
    table = examined(tmp_path, "tool,pass,load,feed\nA,1,4,0.1\n,2,5,\n,3,6,0.2\n,4,7,\nB,1,4,0.3\n", process)
    assert [(row.pass_.tool, row.pass_.settings["feed"]) for row in table.rows] == list(
        zip("AAAAB", (0.1, 0.1, 0.2, 0.2, 0.3), strict=True)
    )
    table = examined(tmp_path, "tool,pass,load,feed\nA,1,4,0.1\n,2,5,\n,3,6,0.2\n,4,7,0.1\n,1,4,0.3\n", process)
    assert ["row 3: The setting feed is empty" in table.problems[0], "row 6: tool is empty" in table.problems[1]] == [
        True
    ] * 2


def test_a_reading_merged_down_three_passes_is_one_reading(tmp_path):
    rows = [["Tool", "Pass", "Flank wear [mm]", None], ["T1", 1, 0.1, 0.2], [None, 2], [None, 3], [None, 4, 0.3, 0.25]]
    save(tmp_path / "passes.xlsx", {"Sheet1": rows}, merged=["C1:D1", "A2:A5", "C2:C4", "D2:D4"])
    table = examine_table(tmp_path / "passes.xlsx", PROCESS)
    assert [row.wear_um for row in table.rows] == [200, None, None, 300]
    assert "merged down over several passes counts for the first" in " ".join(table.notes)


def test_a_flute_below_a_merged_heading_counts_however_seldom_it_is_read(tmp_path):
    rows = [["Tool", "Pass", "VB [mm]", None], ["T1", 1, 0.1], ["T1", 2, 0.15], ["T1", 3, 0.2, 0.3]]
    save(tmp_path / "passes.xlsx", {"Sheet1": rows}, merged=["C1:D1"])
    assert [row.wear_um for row in examine_table(tmp_path / "passes.xlsx", PROCESS).rows] == [100, 150, 300]


def test_headings_reach_as_far_down_as_that_of_the_passes_is_merged(tmp_path):
    rows = [["Tool", "Pass", "Flank wear", None, "Ra"], [None, None, "front", "rear", 1], [None, None, *["µm"] * 3]]
    save(tmp_path / "passes.xlsx", {"Sheet1": [*rows, ["T1", 1, 100, 120, 500]]}, merged=["A1:A3", "B1:B3", "C1:D1"])
    table = examine_table(tmp_path / "passes.xlsx", PROCESS)
    assert ([row.wear_um for row in table.rows], table.problems) == ([120], [])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([["Tool", "Pass", "VB [mm]"], ["T1", 1, True]], "not a number"),
        ([["Tool", "Pass", "Wear [µm]", None], [None, None, "x", "y"], ["T1", 1, 90, 80]], "whether 'x' is flank wear"),
        ([["Tool", "Pass", "Ended at"], ["T1", 1, "26-01-05 10:00"]], "day and year could swap"),
    ],
)
def test_a_cell_that_may_mean_something_else_is_refused(tmp_path, rows, cause):
    assert cause in examine_table(save(tmp_path / "passes.xlsx", {"Sheet1": rows}), PROCESS).problems[0]


@pytest.mark.parametrize(("stored", "wear_um"), [("<v />", None), ("<v>0</v>", None), ("<v>0.2</v>", 200)])
def test_a_formula_with_no_stored_value_is_refused(tmp_path, stored, wear_um):
    first = save(tmp_path / "first.xlsx", {"a": [], "Sheet1": [["Tool", "Pass", "VB [mm]"], ["T1", 1, "=0.1*2"]]})
    with zipfile.ZipFile(first) as source, zipfile.ZipFile(tmp_path / "passes.xlsx", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"<v></v>", b"<v />").replace(b"<v />", stored.encode()))
    table = examine_table(tmp_path / "passes.xlsx", PROCESS)
    assert [row.wear_um for row in table.rows] == [wear_um] * bool(wear_um)
    assert ("row 2: a formula has no stored value" in "".join(table.problems)) == (wear_um is None)


def test_a_problem_names_its_sheet(tmp_path):
    save(
        tmp_path / "passes.xlsx", {name: [["pass", "wear_um"], [1, wear]] for name, wear in (("A", 50), ("B", "high"))}
    )
    with pytest.raises(InputError, match=r"passes\.xlsx, sheet B, row 2: wear_um is 'high'"):
        read_dataset(tmp_path, PROCESS)


def test_ages_as_clock_times_are_read_unless_their_parts_are_in_doubt(tmp_path):
    table = examined(tmp_path, "tool,pass,Tool age [min]\nA,1,2:30\nA,2,1:02:03\nA,3,90\n")
    assert [row.pass_.tool_age_s for row in table.rows] == [150, 3723, 5400]
    assert "may begin with hours or with minutes" in examined(tmp_path, "tool,pass,Tool age\nA,1,2:30\n").problems[0]
    save(tmp_path / "typed.xlsx", {"Sheet1": [["tool", "pass", "Tool age [min]"], ["A", 1, time(2, 30)]]})
    assert "Was it typed as minutes:seconds?" in examine_table(tmp_path / "typed.xlsx", PROCESS).problems[0]


@pytest.mark.parametrize(
    ("names", "numbers"),
    [
        (["Pass_007_v200", "Pass_009_v150", "Pass_010_v180"], [7, 9, 10]),
        (["run1_cut2", "run1_cut10"], [2, 10]),
        (["0001", "0002", "0004"], [1, 2, 4]),
        (["rec_000", "rec_001", "rec_003"], [1, 2, 4]),
        (["rec_10234", "rec_10240"], [1, 2]),
        (["cut 2025-12-31 2300", "cut 2026-01-01 0100"], [1, 2]),
        (["31-12-2025", "01-02-2026", "13-02-2026"], [1, 2, 3]),
        (["12-31-2025", "01-02-2026"], [1, 2]),
        (["31122025", "02012026"], [1, 2]),
        (["20251231235900", "20260101000100"], [1, 2]),
        (["9 Dec 2025", "10 Dec 2025", "1 Feb 2026"], [1, 2, 3]),
        (["31.12.25 09-30", "01.01.26 08-00", "01.01.26 10-00"], [1, 2, 3]),
    ],
)
def test_files_are_numbered_by_their_names_or_dates(tmp_path, names, numbers):
    rows, notes = joined(tmp_path, [f"T1/{name}.csv" for name in sorted(names)])
    assert ([(number, name) for _, number, name, _ in rows], notes) == (list(zip(numbers, names, strict=True)), "")


@pytest.mark.parametrize(
    ("names", "passes", "cause"),
    [
        (["01-02-2026", "02-01-2026"], [1, 2], "day and month could swap"),
        (["first", "second", "fourth"], [1], "no date, and no one number"),
        (["cut 1", "cut 2", "cut 2 (again)"], [1, 2], "several have the same pass"),
        (["cut 3", "cut 4", "cut 5"], [1, 2, 3], "the readings are of passes 1, 2, 3"),
        (["rec 2", "rec 3", "rec 4"], [2, 3], "--number-by names"),
        (["cut 0", "cut 1", "cut 2"], [1, 2], "--number-by order"),
        (["2026-01-01", "2026-01-02"], [1, 5], "a column file"),
        (["300126", "020226"], [1, 2], "year, day and month could swap"),
        (["3001", "3101", "0102"], [1, 3], "may be a day and a month"),
        (["rec 101", "rec 102", "rec 104"], [1, 2], "the readings are of passes 1, 2"),
    ],
)
def test_a_join_that_could_be_made_in_two_ways_is_refused_until_an_option_settles_it(tmp_path, names, passes, cause):
    files, sheet = (
        [f"T1/{name}.csv" for name in names],
        "tool,pass,wear_um\n" + "".join(f"T1,{n},{n}0\n" for n in passes),
    )
    with pytest.raises(InputError, match=f"Tool T1: it is not clear which .*{cause}"):
        joined(tmp_path, files, sheet)
    rows, _ = joined(tmp_path, files, sheet, number_by="order")
    assert [number for _, number, name, _ in rows if name] == list(range(1, len(names) + 1))


def test_files_and_readings_that_both_count_from_zero_move_up_together(tmp_path):
    rows, _ = joined(
        tmp_path, ["T1/cut 0.csv", "T1/cut 1.csv"], "tool,pass,wear_um\nT1,0,40\nT1,1,90\n", number_by="names"
    )
    assert rows == [("T1", 1, "cut 0", 40), ("T1", 2, "cut 1", 90)]


def test_a_recorders_running_numbers_are_no_passes(tmp_path):
    names = ["A/run 1.csv", "A/run 2.csv", "B/run 3.csv", "B/run 4.csv"]
    rows, _ = joined(tmp_path, names, "tool,pass,wear_um\nA,2,40\nB,1,50\nB,2,90\n")
    assert rows[1:] == [("A", 2, "run 2", 40), ("B", 1, "run 3", 50), ("B", 2, "run 4", 90)]


@pytest.mark.parametrize(
    ("names", "tools"),
    [
        (["c_1_001.csv", "c_1_002.csv", "c_4_001.csv", "c_4_002.csv"], ["c_1", "c_1", "c_4", "c_4"]),
        (["sharp_cut1.csv", "sharp_cut2.csv", "coated_cut1.csv"], ["coated", "sharp", "sharp"]),
        (["A/cut1/forces.csv", "A/cut2/forces.csv", "B/cut1/forces.csv"], ["A", "A", "B"]),
        (["A/t1.csv", "A/t2.csv", "B/t1.csv"], ["A", "A", "B"]),
        (["T1_cut1.csv", "T2_cut1.csv"], ["T1", "T2"]),
        (["T1_cut1.csv", "t01_cut2.csv", "T2_cut1.csv", "air.csv"], ["T1", "T1", "T2"]),
        (["monday/T1_cut1.csv", "monday/T2_cut1.csv", "tuesday/T1_cut2.csv"], ["T1", "T1", "T2"]),
        (["monday/T1/cut 1.csv", "monday/T1/cut 2.csv", "tuesday/T1/cut 3.csv"], ["T1", "T1", "T1"]),
        (["a/T1/cut 1.csv", "a/T1/cut 5.csv", "b/T1/cut 3.csv"], ["a/T1", "a/T1", "b/T1"]),
        (["A/part1_pass1.csv", "A/part1_pass2.csv", "A/part2_pass1.csv"], ["A", "A", "A"]),
    ],
)
def test_tools_are_found_in_names_and_folders(tmp_path, names, tools):
    assert [tool for tool, *_ in joined(tmp_path, names)[0]] == tools


def test_a_file_that_is_named_unlike_the_passes_takes_no_number(tmp_path):
    rows, notes = joined(tmp_path, ["T1/air.csv", "T1/cut 1.csv", "T1/cut 2.csv"])
    assert [(number, name) for _, number, name, _ in rows] == [(1, "cut 1"), (2, "cut 2")]
    assert "air.csv: it has no cut number" in notes


def test_the_sheets_own_file_column_decides(tmp_path):
    sheet = "Tool,Pass,File,VB [mm]\nA,5,C:\\Data\\zebra.CSV,0.1\nA,9,apple,0.2\nB,1,mango.csv,0.3\n"
    rows, notes = joined(tmp_path, ["apple.csv", "mango.csv", "spare.csv", "zebra.csv"], sheet)
    assert rows == [("A", 5, "zebra", 100), ("A", 9, "apple", 200), ("B", 1, "mango", 300)]
    assert "spare.csv: the sheet does not say which tool" in notes

    names = [f"{tool}/rec {n}.csv" for tool in "AB" for n in (11, 12, 13)]
    rows, _ = joined(tmp_path, names, "Tool,Pass,File,VB [mm]\nB,3,rec 12.csv,0.1\n")
    assert rows[3:] == [("B", 2, "rec 11", None), ("B", 3, "rec 12", 100), ("B", 4, "rec 13", None)]
    assert ("B", 2, "rec 12", 100) in joined(tmp_path, names, "File,VB [mm]\nB/rec 12.csv,0.1\n")[0]
    with pytest.raises(InputError, match=r"row 2: there are several exports called rec 12\.csv"):
        joined(tmp_path, names, "File,VB [mm]\nrec 12.csv,0.1\n")


def test_a_table_takes_its_tool_from_its_files_name(tmp_path):
    (sheet := tmp_path / "c4_wear.csv").write_text("cut,flute_1,flute_2\n1,31.4,48.9\n")
    rows, _ = joined(tmp_path, ["c1/c_1_001.csv", "c4/c_4_001.csv"], sheet, wear_unit="um")
    assert rows == [("c1", 1, "c_1_001", None), ("c4", 1, "c_4_001", 48.9)]


EXPORTS = [f"{tool}/cut {number}.csv" for tool in ("T1", "T2") for number in (1, 2)]
SHEETS = {
    "whole tables side by side": "Tool,Pass,VB [mm],,Tool,Pass,VB [mm]\nT1,1,0.1,,T2,1,0.3\nT1,2,0.2,,,,",
    "facts with no colon": "Tool,T1\nCut,VB [mm]\n1,0.1\n2,0.2\nTool,T2\nSpeed,250\nCut,VB [mm]\n1,0.3",
    "an alloy in the title": "T1\nCut,VB [mm]\n1,0.1\n2,0.2\nT2\nMaterial: 6061-T6\nCut,VB [mm]\n1,0.3",
    "a remark that names another tool": "Cut,VB [mm]\nT1\n1,0.1\nas dull as T2\n2,0.2\nT2\n1,0.3",
    "ditto marks with no quoting": 'Tool,Cut,VB [mm]\nT1,1,0.1\n",2,0.2\nT2,1,0.3',
    "a word for a ditto mark": "Tool,Cut,VB [mm]\nT1,1,0.1\nsame,2,0.2\nT2,1,0.3",
    "passes with a decimal point": "Tool,Cut,VB [mm]\nT1,1.0,0.1\n,2.0,0.2\nT2,1.0,0.3",
    "Roman flutes": "Tool,Cut,VB I [mm],VB II [mm]\nT1,1,0.1,0.05\nT1,2,0.1,0.2\nT2,1,0.1,0.3",
    "repeated headings through pandas": "Tool,Cut,VB [mm],VB [mm].1,Unnamed: 4\nT1,1,.1,0,0\nT1,2,0,.2,0\nT2,1,0,0,.3",
    "a stray number beside the wear": "Tool,Cut,VB [mm],\nT1,1,0.1,\nT1,2,0.2,0.9\nT2,1,0.3,",
    "files below any heading": "Force data,Tool,Cut,VB [mm]\ncut 1.csv,T1,1,0.1\ncut 2.csv,T1,2,0.2\ncut 1,T2,1,0.3",
    "a drill's lips": "Tool,Cut,VB lip 1 [mm],VB lip 2 [mm]\nT1,1,0.1,0.05\nT1,2,0.1,0.2\nT2,1,0.1,0.3",
    "an offset beside the wear": "Tool,Cut,VB [mm],X wear [mm]\nT1,1,0.1,0.5\nT1,2,0.2,0.5\nT2,1,0.3,0.5",
    "readings that are numbered": "No.,Tool,After cut,VB [mm]\n7,T1,1,0.1\n8,T1,2,0.2\n9,T2,1,0.3",
    "a ditto in capitals": "Tool,Cut,VB [mm]\nT1,1,0.1\nDITTO,2,0.2\nT2,1,0.3",
    "in French": "Outil;Passe;Usure (mm)\nT1;1;0,1\nT1;2;0,2\nT2;1;0,3",
}


@pytest.mark.parametrize("name", SHEETS)
def test_further_sheets_give_the_same_readings(tmp_path, name):
    rows, _ = joined(tmp_path, EXPORTS, SHEETS[name])
    assert [(tool, wear_um) for tool, _, _, wear_um in rows] == [("T1", 100), ("T1", 200), ("T2", 300), ("T2", None)]


def test_a_remark_among_the_passes_and_a_setting_in_a_title_are_named_as_left_out(tmp_path):
    _, notes = joined(tmp_path, EXPORTS, "T1\nFeed:,0.2\nCut,VB [mm]\n1,0.1\ninsert turned\n2,0.02\n")
    assert "are left out: 2 ('Feed: 0.2'), 5 ('insert turned')." in notes


@pytest.mark.parametrize("heading", ["VB x0.01 mm", "VB (0.001 in)", "VB [1/100 mm]", "VB [thou]", "VB [cm]"])
def test_wear_in_another_unit_is_refused_even_with_the_option(tmp_path, heading):
    with pytest.raises(InputError, match=r"onvert any other unit"):
        joined(tmp_path, EXPORTS, f"Tool,Pass,{heading}\nT1,1,4\n", wear_unit="mm")


def test_a_sheet_whose_title_names_another_tool_is_refused(tmp_path):
    sheets = {name: [["Tool T1"], ["Cut", "VB [mm]"], [number, 0.1]] for number, name in enumerate(("T1", "T2"), 1)}
    with pytest.raises(InputError, match="named for the tool T2, and its title for T1"):
        joined(tmp_path, EXPORTS, save(tmp_path / "wear.xlsx", sheets))


def test_a_tool_that_has_no_folder_is_kept_and_named(tmp_path):
    rows, notes = joined(tmp_path, EXPORTS, "Tool,Pass,VB [mm]\nT1,1,0.1\nT3,1,0.2\n")
    assert (rows[-1], "T3 has readings and no files" in notes) == (("T3", 1, None, 200), True)


@pytest.mark.slow
def test_exports_and_a_sheet_of_stacked_blocks_with_four_flutes_get_to_a_trained_model(tmp_path, toolwear):
    sheet, worst_um = [["Tool life trial"], []], {}
    for index, tool in enumerate(TOOLS):
        (folder := tmp_path / "exports" / tool).mkdir(parents=True)
        sheet += [[f"Tool {int(tool[1:])}"], ["Cut no.", "Flank wear [mm]"], [None, 1, 2, 3, 4]]
        for each in simulate_tool("demo-milling", index, passes=7, samples=3000):
            number, wear_um = each.pass_.number, round(each.wear_um)
            if number != 2:  # It was measured, and not recorded.
                rows = [f"{at / 2500:.4f};{x:.3f};{y:.3f}" for at, (x, y) in enumerate(each.signals.T)]
                (folder / f"cut {number}.txt").write_text("\n".join(["Time;Mx;My", "s;Nm;Nm", *rows]).replace(".", ","))
            sheet.append([number, *(wear_um / (1000 if flute == number % 4 else 2000) for flute in range(4))])
            worst_um[tool, number] = wear_um
        sheet.append([])
    save(tmp_path / "wear.xlsx", {"Wear": sheet})

    assert toolwear("new", tmp_path / "exports", "--wear", tmp_path / "wear.xlsx")[0] == 0
    assert toolwear("check", tmp_path / "exports")[0] == 0
    rows = read_dataset(tmp_path / "exports").rows
    assert {(row.pass_.tool, row.pass_.number): row.wear_um for row in rows} == pytest.approx(worst_um)
    assert all(row.file.stem == f"cut {row.pass_.number}" for row in rows if row.pass_.number != 2)

    params = apply_preset(params_for(None, "pocket") | {"candidates": []})
    trained = train("pocket", *load_lives([tmp_path / "exports"], params["features"]), params)
    assert trained.metrics["tools"] == 3
    assert 0 < trained.metrics["served"]["mae_um"] < 150
