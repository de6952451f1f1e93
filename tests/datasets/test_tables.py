"""Plain tables, such as a list of tools, as people and spreadsheets save them."""

import io
import json

import openpyxl
import pytest

from toolwear.errors import InputError, TooLargeError
from toolwear.formats import sheets
from toolwear.formats.tables import read_table
from toolwear.text.names import key
from toolwear.text.values import as_number

CLEAN = "tool,process,life_s\n007,rough,1.5\nT2,rough,\nMax,finish,900\n"
ROWS = [("007", "rough", 1.5), ("T2", "rough", None), ("Max", "finish", 900)]


def read(source):
    table = read_table(source, "list", lambda cells: {"tool", "process"} <= set(map(key, cells)), "tool and process")
    return table, list(table.records())


def values(source):
    table, records = read(source.encode() if isinstance(source, str) else source)
    return [
        (row["tool"], row["process"], None if row["lifes"] == "" else as_number(row["lifes"], table.notation))
        for _, row in records
    ]


def workbook(*rows, merged=None):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Tools")
    for row in rows:
        sheet.append(row)
    if merged:
        sheet.merge_cells(merged)
    book.save(file := io.BytesIO())
    return file.getvalue()


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "a title and empty rows": "Tools, by process\n\n" + CLEAN.replace("\nT2", "\n,,\nT2"),
    "a row of units": CLEAN.replace("tool,process,life_s", "Tool,Process,Life\n,,[s]"),
    "a repeated header": CLEAN.replace("T2", "tool,process,life_s\nT2"),
    "totals": CLEAN + "Total,,901.5\n",
    "totals as formulas": workbook(["tool", "process", "life_s"], *ROWS, ["Sum", "-", "=SUM(C2:C4)"]),
    "a code fence": f"```csv\n{CLEAN}```\n",
    "a ditto mark": CLEAN.replace("T2,rough", 'T2,"'),
    "a short row": CLEAN.replace("rough,\n", "rough\n"),
    "a workbook": workbook(["Tools"], ["tool", "process", "life_s"], *ROWS, merged="B3:B4"),
}


@pytest.mark.parametrize("kind", SAVED)
def test_every_way_of_saving_gives_the_same_rows(kind):
    assert values(SAVED[kind]) == ROWS


def test_an_accent_that_macos_stores_apart_gives_the_same_name():
    assert values("tool,process,life_s\nT1,e\u0301bauche,5\n") == [("T1", "\u00e9bauche", 5)]


def test_rows_keep_the_numbers_that_a_spreadsheet_shows(tmp_path):
    (path := tmp_path / "list.csv").write_text(SAVED["a title and empty rows"])
    assert [number for number, _ in read(path)[1]] == [4, 6, 7]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" ", "list is empty"),
        (b"tool,life_s\nT1,5\n", "list has no header with tool and process"),
        (CLEAN.replace("1.5", "1,5").encode(), "list, row 2: there are more cells than headings"),
        (b"tool,process,Tool\n", "several columns with one heading"),
        (workbook(["tool", "process"], ["T1", "=A2"]), "row 2: a formula has no stored value"),
    ],
    ids=["empty", "no header", "a split cell", "a heading twice", "a formula"],
)
def test_what_cannot_be_read_names_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read(data)


def test_a_workbook_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(sheets, "LARGEST_TABLE_BYTES", 50_000)
    data = workbook(["tool", "process"], *[["T1", "x" * 30_000 + str(i)] for i in range(3)])
    assert len(data) < 50_000
    with pytest.raises(TooLargeError):
        read(data)


@pytest.mark.parametrize(
    ("header", "row", "total"),
    [
        ("time,tool,state,load", "2027-01-04T06:00:{s:02}Z,{tool},ACTIVE,{load}", "Total,{count},,1234"),
        ("time [s],tool,load", "{s},{tool},{load}", "Total,{count},1234"),
        ("time [s],name,value", "{s},tool,{tool}\n{s},Sload,{load}", "Sum,,1234"),
    ],
)
def test_a_totals_row_does_not_stop_split(toolwear, tmp_path, header, row, total):
    lines = [header, *(row.format(s=s, tool=1 + s // 15, load=20 + s % 3) for s in range(60))]
    printed = []
    for ending in ([], [total.format(count=150)]):
        (tmp_path / "log.csv").write_text("\n".join(lines + ending) + "\n")
        printed.append(toolwear("split", tmp_path / "log.csv", "--json"))
    assert printed[0][0] == 0
    assert len(json.loads(printed[0][1].splitlines()[0])) > 0
    assert printed[1] == printed[0]
