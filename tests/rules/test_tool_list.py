"""The tool list, to a spreadsheet and back."""

import datetime
import io

import openpyxl
import pytest

from tests.rules.calls import cut, rules_of, upload
from tests.service import rig

NO_CHANGE = {"processes": [], "tools": [], "ignored_columns": []}


def rows_of(shop, name):
    return [(row["tool"], row["process"]) for row in shop.client.tool_list() if name in row["tool"]]


def saved(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_a_preview_shows_what_the_upload_then_does(shop, name, tmp_path):
    (file := tmp_path / "tools.csv").write_text(
        "Tools of hall 2\n\nTool;Process;Operation;Life passes;Life (s);Edge cost;Notes\n"
        f"{name}/T1;{name};;120;;4,5;x\n{name}/T2;{name};;;;;\n{name}/T1;{name};O1048;8;;;\n;{name};O1040;;900 s;;\n"
    )
    rules = {
        "life_passes": 120,
        "edge_cost": 4.5,
        "operations": {"O1048": {"life_passes": 8}, "O1040": {"life_s": 900}},
    }
    preview = shop.client.upload_tool_list(file, preview=True)
    assert preview["processes"] == [{"process": name, "before": None, "after": rules}]
    assert (len(preview["tools"]), preview["ignored_columns"], rows_of(shop, name)) == (2, ["Notes"], [])

    assert shop.client.upload_tool_list(file, by="Ana") == preview
    assert rules_of(shop, name) == rules
    assert set(rows_of(shop, name)) == {(f"{name}/T1", name), (f"{name}/T2", name)}
    assert shop.client.upload_tool_list(file) == NO_CHANGE | {"ignored_columns": ["Notes"]}


def test_an_empty_cell_changes_nothing_but_a_life_replaces_the_old_one(shop, name):
    shop.client.set_rules(name, {"life_passes": 20, "edge_cost": 3, "operations": {"O1": {"life_passes": 8}}})
    upload(shop, f"tool,process,life_s\n{name},{name},600")
    assert rules_of(shop, name)["life_passes"] == 20
    upload(shop, f"tool,process,life_passes,life_s,edge_cost\n{name},{name},,700,")
    assert rules_of(shop, name) == {"life_s": 700, "edge_cost": 3, "operations": {"O1": {"life_passes": 8}}}


def test_a_round_trip_changes_nothing_and_names_stay_text(shop, name):
    names = ["007", "1-2", "=X", "{=X}", "1E3", "-5", "Ø8, «fein»", "https://x.invalid"]
    for each in names:
        shop.client.set_rules(each, {"life_s": 1000 / 3, "edge_cost": 0, "operations": {each: {"life_s": 1.125}}})
        cut(shop, each, each)
    cut(shop, "007", "1-2")  # A caller that names the process may use one name in several.
    cut(shop, name, "unassigned")

    workbook = shop.http.get("/v1/tool-list", params={"format": "xlsx"}).content
    book = openpyxl.load_workbook(io.BytesIO(workbook))
    cells = [cell for row in book.active.iter_rows(min_row=2, max_col=3) for cell in row if cell.value is not None]
    assert {(cell.data_type, cell.number_format) for cell in cells} == {("s", "@")}
    assert {*names, name} <= {cell.value for cell in cells}
    text = shop.http.get("/v1/tool-list").text
    assert "\n'=X,'=X," in text and "\n007,007," in text and "\n007,1-2," in text
    for table in (workbook, saved(book), text):
        assert upload(shop, table) == NO_CHANGE
    assert shop.http.put("/v1/tool-list", files={"file": ("tools.xlsx", workbook)}).json() == NO_CHANGE


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("T2,{p}2,many,", "life_passes"),
        ("T2,{p}2,-4,", "life_passes is -4"),
        ("T2,{p}2,2.5,", "whole number"),
        ("T2,,10,", "process is empty"),
        (",{p}2,10,", "tool is empty"),
        ("T2,{p},11,", "not the same as in line 2"),
        ("T2,{p},,7", "not the same as in line 2"),
        ("{p},{p}2,10,", "A tool is in one process"),
        ("T2,{P},10,", "only in case"),
    ],
)
def test_a_bad_row_names_its_line_and_changes_nothing(shop, name, row, words):
    table = f"tool,process,life_passes,edge_cost\n{name},{name},10,5\n\n{row.format(p=name, P=name.upper())}\n"
    detail = upload(shop, table, 422)["detail"]
    assert "line 4: " in detail and words in detail
    assert shop.http.get(f"/v1/processes/{name}").status_code == 404 and not rows_of(shop, name)


def test_what_a_spreadsheet_or_a_slip_would_lose_is_refused(shop):
    assert "Did you mean life_" in upload(shop, "tool,process,life\nT1,p,20", 422)["detail"]
    book = openpyxl.Workbook()
    for row in (["tool", "process"], [datetime.datetime(2027, 1, 2), "p"]):
        book.active.append(row)
    assert "row 2: tool has become a date" in upload(shop, saved(book), 422)["detail"]


def test_a_pocket_with_another_kind_of_cutter_leaves_its_old_edge_behind(shop, name):
    shop.client.set_rules(name, {"life_passes": 10})
    cut(shop, name, name, 3)
    assert rows_of(shop, name) == [(name, name)]
    plan = upload(shop, f"tool,process,life_passes\n{name},{name}-tap,50")
    assert plan["tools"] == [{"tool": name, "before": name, "after": f"{name}-tap", "keeps_history": False}]
    assert rows_of(shop, name) == [(name, f"{name}-tap")]
    assert [(each["passes"], each["reason"]) for each in shop.client.edges(name)] == [(3, "other")]
    assert cut(shop, name, f"{name}-tap")["change_in_passes"] == 49


def test_an_old_table_takes_no_tool_back_to_unassigned(shop, name):
    upload(shop, f"tool,process,life_passes\n{name},{name},10")
    assert upload(shop, f"tool,process,life_passes\n{name},unassigned,") == NO_CHANGE


def test_a_tool_that_leaves_unassigned_takes_its_history_along(shop, name):
    first, second = f"{name}/T1", f"{name}/T2"
    for tool in (first, second):
        assert cut(shop, tool, None, 2, operation="O1")["process"] == "unassigned"
    upload(shop, f"tool,process,operation,life_passes\n{first},{name},,20\n{first},{name},O1,8\n{second},unassigned,,4")
    assert cut(shop, first, None, operation="O2")["life_used"] == pytest.approx(2 / 8 + 1 / 20)
    answer = cut(shop, second, None, operation="O1")
    assert (answer["process"], answer["pass"], answer["life_used"]) == (second, 3, 0.75)
    assert shop.client.tools("unassigned", search=name) == []


def test_the_same_cutters_keep_their_counts_when_processes_are_merged(shop, name):
    upload(shop, f"tool,process,life_passes\n{name},{name},10")
    cut(shop, name, None, 3)
    shop.http.post("/v1/past-lives", content=f"date,tool,pieces\n2026-05-11,{name},9").raise_for_status()
    upload(shop, f"tool,process,life_passes\n{name},{name}-all,20", same_cutters=True)
    assert cut(shop, name, None)["life_used"] == pytest.approx(4 / 20)
    assert sorted(each["passes"] for each in shop.client.edges(f"{name}-all")) == [4, 9]
    assert rows_of(shop, name) == [(name, f"{name}-all")]


def test_a_move_past_lives_and_the_pages_work_on_postgresql(postgres, tmp_path):
    with rig.Plant(tmp_path, {}, TOOLWEAR_DATABASE_URL=postgres.new_database()).serve() as shop:
        cut(shop, "T1", None, 2)
        upload(shop, "tool,process,life_passes\nT1,drill,10\nT2,tap,")
        assert cut(shop, "T1", None)["life_used"] == pytest.approx(0.3)
        assert shop.http.post("/v1/past-lives", content="date,tool,pieces\n2026-05-11,T1,9").json()["added"] == 1
        assert shop.http.get("/v1/tool-list").text.splitlines()[1:] == ["T1,drill,,10,,,", "T2,tap,,,,,"]
        assert "Put T1 into the process" in shop.http.get("/process?process=drill").text
        assert "1 needs something" in shop.http.get("/processes").text
