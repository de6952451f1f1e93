"""A folder's exports and a sheet of readings, joined into the rows of a pass table."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath

from natsort import natsorted

from toolwear.datasets.exports import (
    NumberBy,
    Numbered,
    Series,
    continue_across_tools,
    numbered,
    numbered_by_sheet,
    series_of,
)
from toolwear.datasets.pass_rows import Joining, Row
from toolwear.datasets.pass_table import examine_table
from toolwear.datasets.tool_names import ToolNames
from toolwear.errors import InputError
from toolwear.passes import Pass
from toolwear.process import Process
from toolwear.text.names import key, listing

Exports = dict[str, dict[Path, str]]
"""As `exports.by_tool` gives them."""


@dataclass(frozen=True)
class Joined:
    rows: list[Row] = field(default_factory=list)
    numbering: dict[str, str] = field(default_factory=dict)
    """For each tool that has files, how they were numbered."""


def read_readings(
    paths: Sequence[Path], exports: Exports, process: Process, wear_unit: str | None, notes: list[str]
) -> list[Row]:
    """The rows of the sheets, with each tool spelled as its folder is."""
    rows: dict[tuple[str, int], Row] = {}
    joining = _joining(exports, wear_unit)
    for path in paths:
        table = examine_table(path, process, joining=joining)
        notes += table.notes
        if not table.problems and all(row.wear_um is None and row.judged is None for row in table.rows):
            table.problems.extend([*table.notes, f"{path} holds no wear. Head its column wear_um or wear_mm."])
        for row in table.rows:
            tool = joining.tools.known_as(row.pass_.tool) or row.pass_.tool
            if (tool, row.pass_.number) in rows and not table.problems:
                table.problems.append(
                    f"{path}, {row.place}: pass {row.pass_.number} of {tool} has a row already. Keep one."
                )
            rows[tool, row.pass_.number] = replace(row, pass_=replace(row.pass_, tool=tool))
        if table.problems:
            raise InputError("\n".join(table.problems))
    tools = natsorted({tool for tool, _ in rows})
    if rows and not (exports.keys() & tools or any(row.file for row in rows.values())):
        raise InputError(
            f"None of the tools with readings ({listing(tools)}) has a subfolder ({listing(exports)}). "
            "Give each a subfolder of its name, or name each reading's export in a column file."
        )
    return list(rows.values())


def _joining(exports: Exports, wear_unit: str | None) -> Joining:
    """Finds an export by its name, with or without its extension or any path."""
    tools, by_name = ToolNames(list(exports)), defaultdict(list)
    for row in join(exports, [], None, []).rows:
        for name in {key(row.file.name), key(row.file.name.rpartition(".")[0])} if row.file else ():
            by_name[name].append(row)

    def export_of(text: str, tool: str) -> Row:
        *folders, name = [key(part) for part in PureWindowsPath(text).parts] or [""]
        found = by_name.get(name, [])
        if len(found) > 1 and folders:
            found = [row for row in found if row.file and key(row.file.parent.name) == folders[-1]] or found
        if len(found) > 1:
            found = [row for row in found if row.pass_.tool == tools.known_as(tool)] or found
        if len(found) != 1:
            what = "there are several exports" if found else "there is no export"
            raise InputError(f"{what} called {text}. Give its path, or rename the column if it is not of exports.")
        return found[0]

    return Joining(tools, export_of, lambda text: key(PureWindowsPath(text).name) in by_name, wear_unit)


def join(exports: Exports, readings: list[Row], number_by: NumberBy | None, notes: list[str]) -> Joined:
    """A row for each file, with its reading, and one for each reading that has no file."""
    every = {tool: series_of(names, notes) for tool, names in _assign_to_tools(exports, readings, notes).items()}
    running = continue_across_tools(list(every.values()))
    readings_of = defaultdict(list)
    for row in readings:
        readings_of[row.pass_.tool].append(row)
    joined, problems = Joined(), []
    for tool in natsorted({*every, *readings_of}):
        own, files = readings_of[tool], Numbered({}, "")
        if tool not in every:
            notes.append(f"{tool} has readings and no files. It is kept as a tool that was only measured.")
        else:
            try:
                files = _numbered(tool, every[tool], own, number_by, notes, running=running)
            except InputError as error:
                problems.append(f"Tool {tool}: {error}")
            joined.numbering[tool] = files.how
            read_at = {row.pass_.number + files.shift for row in own} - {0}
            if read_at and read_at.isdisjoint(files.files):
                notes.append(f"No reading of {tool} is of a pass that has a file. Check the passes of both.")
        joined.rows.extend(_rows_of(tool, files, own))
    if problems:
        raise InputError("\n".join(problems))
    return joined


def _numbered(
    tool: str, series: Series, readings: list[Row], number_by: NumberBy | None, notes: list[str], *, running: bool
) -> Numbered:
    if named := {row.file: row.pass_.number for row in readings if row.file}:
        files = numbered_by_sheet(series, named)
        if others := natsorted(file.name for file in set(series.files) - set(files.files.values())):
            notes.append(f"Left out, since the sheet does not say which passes of {tool} they are: {listing(others)}.")
        return files
    if series.doubt:
        remedy = "Check the pass column. If they are of several tools, give each a subfolder"
        notes.append(f"The order of the files of {tool} is a guess: {series.doubt}. {remedy}.")
    return numbered(series, {row.pass_.number for row in readings}, number_by, running=running)


def _assign_to_tools(exports: Exports, readings: list[Row], notes: list[str]) -> Exports:
    """Gives each file that the sheet names to the tool of its row. If those agree, the rest of the folder follows."""
    owner_of = {row.file: row.pass_.tool for row in readings if row.file}
    regrouped: Exports = defaultdict(dict)
    for tool, names in exports.items():
        owners = {owner_of[path] for path in names if path in owner_of} or {tool}
        for path, name in names.items():
            if len(owners) == 1 or path in owner_of:
                regrouped[owner_of.get(path, min(owners))][path] = name
            else:
                notes.append(f"Left out: {path}: the sheet does not say which tool it is of.")
    return regrouped


def _rows_of(tool: str, files: Numbered, readings: list[Row]) -> list[Row]:
    """One tool's rows. A setting or a machine that all of its readings share holds for its other passes too."""
    values = defaultdict(set)
    for row in readings:
        for name, value in row.pass_.settings.items():
            values[name].add(value)
    settings = {name: each.pop() for name, each in values.items() if len(each) == 1}
    machines = {row.pass_.machine for row in readings} - {None}
    machine = machines.pop() if len(machines) == 1 else None
    rows = {
        n: Row(Pass(tool, n, settings, machine=machine), file, None, recorded=True) for n, file in files.files.items()
    }
    for row in readings:
        number = row.pass_.number + files.shift
        file = files.files.get(number)
        pass_ = replace(row.pass_, number=number, settings=settings | dict(row.pass_.settings))
        if file or row.wear_um is not None or row.judged:
            rows[number] = replace(
                row, pass_=replace(pass_, machine=pass_.machine or machine), file=file, recorded=bool(file)
            )
    return [rows[number] for number in sorted(rows)]
