"""The tool list with the lives and costs, as one table that goes to a spreadsheet and back."""

import csv
import io
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from natsort import natsorted

from toolwear.errors import InputError
from toolwear.formats.tables import Table, read_table
from toolwear.process import Process
from toolwear.process_file import Rules
from toolwear.store import Store, registry, rules, tool_list
from toolwear.store.registry import UNASSIGNED
from toolwear.text.keys import validate
from toolwear.text.names import key, quoted, suggestion
from toolwear.text.values import spreadsheet_text
from toolwear_services.shop.assigning import NewRules, Plan, assignment
from toolwear_services.shop.cells import Cells, each_row, name_in, number_in

NAMES, LIVES, COSTS = ("tool", "process", "operation"), ("life_passes", "life_s"), ("edge_cost", "failure_cost")
COLUMNS = (*NAMES, *LIVES, *COSTS)
COLUMN_WIDTH = 22


def as_json(store: Store) -> bytes:
    return json.dumps({"items": [dict(zip(COLUMNS, row, strict=True)) for row in _rows(store)]}).encode()


def as_csv(store: Store) -> bytes:
    text = io.StringIO()
    rows = ([spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in _rows(store))
    csv.writer(text).writerows([COLUMNS, *rows])
    return text.getvalue().encode()


def as_workbook(store: Store) -> bytes:
    """The columns of names are formatted as text, so that 007 and 1-2 stay names when they are typed, too."""
    import xlsxwriter

    options = {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(file := io.BytesIO(), options) as book:
        sheet, text, rows = book.add_worksheet("Tool list"), book.add_format({"num_format": "@"}), _rows(store)
        sheet.set_column(0, len(NAMES) - 1, COLUMN_WIDTH, text)
        sheet.set_column(len(NAMES), len(COLUMNS) - 1, COLUMN_WIDTH)
        sheet.write_row(0, 0, COLUMNS, book.add_format({"bold": True}))
        for number, row in enumerate(rows, 1):
            for column, cell in enumerate(row):
                (sheet.write_string if isinstance(cell, str) else sheet.write)(number, column, cell)
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(rows), len(COLUMNS) - 1)
    return file.getvalue()


def _rows(store: Store) -> list[list[Any]]:
    """A row for each tool. Below the first tool of a process come the lives of its operations."""
    rows, done = [], set()
    listed, editions = tool_list.everything(store.database), registry.editions(store)
    pairs = [(tool, name) for tool, names in listed.items() for name in names if name in editions]
    for tool, name in natsorted(pairs):
        process = editions[name].todays_process
        rows.append([tool, name, None, *(getattr(process, column) for column in (*LIVES, *COSTS))])
        for operation in natsorted(process.operations) if name not in done else ():
            rows.append([tool, name, operation, *map(process.operations[operation].get, LIVES), None, None])
        done.add(name)
    return [[int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in row] for row in rows]


@dataclass(frozen=True)
class _Row:
    tool: str | None
    process: str
    operation: str | None
    life: dict[str, float | None]
    """Empty if the row gives no life. A life replaces the old one, so the other column, if empty, has None."""
    costs: dict[str, float]


@dataclass
class _FirstValues:
    """The first value that a row gave for each life, cost or tool, and where. A later row may only repeat it."""

    first: dict[tuple[str, ...], tuple[Any, str]] = field(default_factory=dict)

    def note(self, thing: tuple[str, ...], value: Any, place: str, remedy: str) -> None:
        earlier, where = self.first.setdefault(thing, (value, place))
        if earlier != value:
            raise InputError(f"{' '.join(thing)} is not the same as in {where}. {remedy}")


def plan_of(store: Store, data: bytes, *, same_cutters: bool = False) -> Plan:
    """What an uploaded table would change. A row that is left out, and an empty cell, change nothing."""
    needs = {"tool", "process"}
    table = read_table(data, "The tool list", lambda cells: needs <= set(map(key, cells)), "tool and process")
    ignored = [each for each in table.headings if each and key(each) not in map(key, COLUMNS)]
    for heading in ignored:
        if hint := suggestion(heading, (*LIVES, *COSTS, "operation")):
            raise InputError(f"The tool list has a column {quoted(heading)}, which would be lost.{hint} Rename it.")
    listed, has_cut = tool_list.everything(store.database), tool_list.posted(store.database)
    served = {name: edition.todays_process for name, edition in registry.editions(store).items()}
    rows = _read(table, listed, {name.casefold(): name for name in served})

    plan = Plan(processes=list(_new_rules(served, rows)), ignored_columns=ignored)
    # A row that still says `unassigned` takes no tool out of the process that it was given since the download.
    for tool, name in {row.tool: row.process for row in rows if row.tool and row.process != UNASSIGNED}.items():
        if name not in (now := listed.get(tool, [UNASSIGNED])):
            before = now[-1] if now[-1] in has_cut.get(tool, ()) else None
            plan.tools.append(assignment(tool, before, name, same_cutter=same_cutters))
    return plan


def _read(table: Table, listed: dict[str, list[str]], taken: dict[str, str]) -> list[_Row]:
    notation, first_values = table.notation, _FirstValues()

    def read(place: str, cells: Cells) -> _Row:
        operation = name_in(cells, "operation")
        tool, process = name_in(cells, "tool", required=not operation), name_in(cells, "process", required=True) or ""
        numbers = {each: number_in(cells, each, notation) for each in (*LIVES, *COSTS) if key(each) in cells}
        given = validate(Rules, numbers, lambda _: process).model_dump(exclude_unset=True)
        if process == UNASSIGNED and given:  # The tool gets a process of its own.
            process = name_in(cells, "tool", required=True) or ""
        rules.check_name(process, taken)
        life = {each: given.get(each) for each in LIVES if each in numbers} if given.keys() & LIVES else {}
        costs = {each: given[each] for each in COSTS if each in given}
        if tool and process != UNASSIGNED:
            one = listed[tool][-1] if process in listed.get(tool, ()) else process
            first_values.note(("the process of", tool), one, place, "A tool is in one process.")
        shared = "Its tools share it. Make the rows equal, or give this tool another process."
        if life:
            first_values.note(("the life of", process, *(("in", operation) if operation else ())), life, place, shared)
        for what, cost in costs.items():
            first_values.note((what, "of", process), cost, place, shared)
        return _Row(tool, process, operation, life, costs)

    return each_row(table, read)


def _new_rules(served: dict[str, Process], rows: list[_Row]) -> Iterator[NewRules]:
    wanted: dict[str, Process] = {}
    for row in rows:
        wanted[row.process] = _with_row(wanted.get(row.process) or served.get(row.process) or Process(), row)
    for name, new in wanted.items():
        if name not in served and name != UNASSIGNED:
            yield NewRules(process=name, before=None, after=rules.differences(Process(), new))
        elif changes := rules.differences(old := served.get(name, Process()), new):
            yield NewRules(process=name, before=rules.differences(new, old), after=changes)


def _with_row(process: Process, row: _Row) -> Process:
    def merged(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
        """A spreadsheet keeps 15 digits, which is no change."""
        same = {name for name, value in new.items() if value and math.isclose(value, old.get(name) or 0, rel_tol=1e-14)}
        return old | {name: value for name, value in new.items() if name not in same}

    keys = merged(vars(process), row.costs if row.operation else row.costs | row.life)
    if row.operation and row.life:
        life = merged(dict(process.operations.get(row.operation, {})), row.life)
        keys["operations"] = {**process.operations, row.operation: {name: n for name, n in life.items() if n}}
    return Process(**keys)
