"""One row of a pass table: its cells as a pass, a file, a reading and a judgement."""

import functools
import math
import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import time, timedelta
from operator import countOf
from pathlib import Path, PureWindowsPath
from typing import Any

from toolwear import passes
from toolwear.datasets.blocks import Block, rises
from toolwear.datasets.headings import Roles, age_unit
from toolwear.datasets.readings import read_judged, read_wear, worst
from toolwear.datasets.tool_names import ToolNames
from toolwear.errors import InputError
from toolwear.formats.cells import Cells, Line
from toolwear.formats.sheets import MERGED
from toolwear.formats.tables import DITTO, row_problem, without_dittos
from toolwear.passes import Pass
from toolwear.process import Process
from toolwear.text.times import clock_seconds, parse_moment
from toolwear.text.units import SECONDS
from toolwear.text.values import EMPTY, Notation, as_number
from toolwear.words import Judged

_Attempt = Callable[..., Any]
"""Calls a cell's reader. An error gives None, and is kept, so that all of a table's problems can be named at once."""
_BLANK_SHARE = 0.25
"""A column with this share of blanks is typed only where it changes. With fewer, each is a forgotten value."""
# Most rows repeat a few values.
_setting = functools.lru_cache(maxsize=256, typed=True)(passes.read_setting)
_pass_number = functools.lru_cache(maxsize=4096, typed=True)(passes.read_pass_number)


@dataclass(frozen=True)
class Row:
    pass_: Pass
    file: Path | None
    wear_um: float | None
    recorded: bool
    """False for pass 0, and for a pass that was only measured or judged."""
    line: int = field(default=0, compare=False)
    """The row's number, as a spreadsheet shows it."""
    judged: Judged | None = None
    sheet: str = field(default="", compare=False)
    """Empty unless the table is spread over several."""

    @property
    def place(self) -> str:
        return place_of(self.sheet, self.line)


@dataclass(frozen=True)
class Joining:
    """For a sheet of readings that is to be joined to exports, and so needs fewer columns than a pass table."""

    tools: ToolNames
    export_of: Callable[[str, str], Row]
    """The export that a cell of the file column means, given the row's tool."""
    is_export: Callable[[str], bool]
    wear_unit: str | None = None


@dataclass(frozen=True)
class Context:
    """What reading a row of one block needs."""

    folder: Path
    process: Process
    block: Block
    roles: Roles
    notation: Notation
    day_first: bool | None
    joining: Joining | None


def place_of(sheet: str, line: int) -> str:
    return f"sheet {sheet}, row {line}" if sheet else f"row {line}"


def read_rows(context: Context) -> tuple[list[Row], list[tuple[int, str]]]:
    """The rows of a block as far as they can be read, and each problem with its line."""
    rows, problems = [], list[tuple[int, str]]()

    def attempt(read: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return read(*arguments)
        except InputError as error:
            problems.append((line, str(error)))
            return None

    for line, cells in _filled_down(context.block, context.roles, context.process):
        if row := attempt(_read_row, context, line, cells, attempt):
            rows.append(row)
    return _worst_flutes(rows) if "flute" in context.roles.named else rows, problems


def _filled_down(block: Block, roles: Roles, process: Process) -> Iterator[Line]:
    """The rows, with ditto marks, merged cells and a tool that is typed only once filled in from above.

    The settings and the machine beside a tool that is typed once hold for its passes too, until they are typed anew.
    """
    tool, number = roles.named.get("tool"), roles.named.get("pass")
    readings = {*roles.wear, roles.named.get("judged")}

    def is_often_blank(column: int | None) -> bool:
        return countOf(block.column(column), "") >= _BLANK_SHARE * len(block.lines)

    beside = map(roles.named.get, ("machine", "operation", "spindle_rpm", *process.settings))
    carried_down = {tool, number, *filter(is_often_blank, beside)}
    names = [cell for cell in block.column(tool) if cell != "" and cell not in DITTO]
    is_typed_once = len(set(names)) == len(names) or is_often_blank(tool)
    before: Cells = []
    for line, cells in block.lines:
        has_own_tool = tool is not None and cells[tool] != "" and cells[tool] not in DITTO
        if MERGED in cells:  # A reading that is merged down was taken only once.
            cells = ["" if cell == MERGED and i in readings else cell for i, cell in enumerate(cells)]
        cells = without_dittos(cells, before)
        if before and number is not None and is_typed_once and not has_own_tool:
            is_next_flute = "flute" in roles.named and cells[number] in ("", before[number])
            if is_next_flute or rises(before[number], cells[number]):
                cells = [before[i] if cell == "" and i in carried_down else cell for i, cell in enumerate(cells)]
        if not before and tool is not None and cells[tool] == "" and block.tool:
            cells = [block.tool if i == tool else cell for i, cell in enumerate(cells)]
        yield line, cells
        before = cells


def _read_row(context: Context, line: int, cells: Cells, attempt: _Attempt) -> Row | None:
    process, roles, notation, headings = context.process, context.roles, context.notation, context.block.headings
    if problem := row_problem(cells, len(headings), roles.columns):
        raise InputError(problem)
    named = {"tool": context.block.tool or ""} | {name: cells[i] for name, i in roles.named.items()}

    file, has_file = None, _is_filled(named.get("file"))
    if has_file and context.joining:
        export = context.joining.export_of(str(named["file"]), str(named["tool"]))
        file, named["tool"] = export.file, named["tool"] or export.pass_.tool
        named.setdefault("pass", export.pass_.number)
    elif has_file and process.channels:
        file = attempt(_locate, context.folder, str(named["file"]))
    tool = attempt(_tool, str(named["tool"]))
    number = attempt(_pass_number, named.get("pass"), notation)

    readings = [attempt(read_wear, headings[i], cells[i], unit, process, notation) for i, unit in roles.wear.items()]
    wear_um, judged = worst([*readings, attempt(read_judged, named["judged"])] if "judged" in named else readings)
    if wear_um == 0 and number and None in readings:
        wear_um = None  # A formula for the worst flute gives 0 where none was measured.

    indicators = _indicators(context, named, attempt)
    if context.joining:
        recorded = False
    elif process.channels or process.indicators:
        recorded = bool(indicators or (process.channels and has_file))
    else:  # Passes are only counted.
        lacks_settings = process.settings and not any(_is_filled(named.get(name)) for name in process.settings)
        recorded = number != 0 and not (lacks_settings and (judged or wear_um is not None))
    settings = _settings(context, named, attempt, required=recorded)
    facts = {
        name: attempt(read, context, name, named[name])
        for name, read in OPTIONAL_COLUMNS.items()
        if name in named and _is_filled(named[name])
    }
    if recorded and number == 0:
        raise InputError("pass 0 is the starting wear, and has no signals or indicators. Count passes from 1.")
    if tool is None or number is None:
        return None
    pass_ = Pass(tool, number, settings, indicators, **facts)
    return Row(pass_, file, wear_um, recorded, line, judged, context.block.sheet)


def _indicators(context: Context, named: dict[str, Any], attempt: _Attempt) -> dict[str, float]:
    indicators = {}
    for name in context.process.indicators:
        try:
            value = as_number(named.get(name), context.notation)
        except ValueError:  # It may have its unit behind it, and else gets its message.
            value = attempt(passes.read_indicator, name, named[name], context.notation)
        if value is not None and math.isfinite(value):
            indicators[name] = value
    return indicators


def _settings(context: Context, named: dict[str, Any], attempt: _Attempt, *, required: bool) -> dict[str, Any]:
    process, settings = context.process, {}
    for name in (*process.settings, "spindle_rpm"):
        cell = named.get(name)
        if name == "spindle_rpm" and cell in (None, "") and (process.spindle_rpm or name not in process.settings):
            cell = process.spindle_rpm if name in process.settings else None
        if cell is not None and name not in settings and (required or _is_filled(cell)):
            settings[name] = attempt(_setting, name, cell, context.notation)
    return settings


def _is_filled(cell: object) -> bool:
    return cell is not None and str(cell).lower() not in EMPTY


@functools.lru_cache(maxsize=64)
def _tool(text: str) -> str:
    if text in DITTO:
        raise InputError("tool is a ditto mark, with no tool above it. Write its name.")
    return passes.read_name("tool", text)


def _worst_flutes(rows: list[Row]) -> list[Row]:
    """One row a pass, from a table that has one for each flute."""
    by_pass = defaultdict(list)
    for row in rows:
        by_pass[row.pass_.tool, row.pass_.number].append(row)
    joined = []
    for flutes in by_pass.values():
        wear_um, judged = worst([each for row in flutes for each in (row.wear_um, row.judged)])
        joined.append(replace(max(flutes, key=lambda row: row.recorded), wear_um=wear_um, judged=judged))
    return joined


def _age_s(context: Context, name: str, cell: Any) -> float | None:
    column = context.roles.named[name]
    heading = str(context.block.headings[column])
    try:
        clock_s = clock_seconds(cell, unit := age_unit(heading))
    except ValueError as error:
        raise InputError(f"{heading} {error}") from None
    if clock_s is None:
        if not unit:
            raise InputError(f"{heading} does not state one known unit. Name it tool_age_s or tool_age_min, as it is.")
        return (age := passes.read_age(cell, context.notation)) and age * SECONDS[unit]
    # A spreadsheet takes a typed 2:30 for two hours and a half.
    times = (each for each in context.block.column(column) if isinstance(each, time | timedelta))
    may_be_minutes = unit in ("min", "s") and clock_s >= 3600 and not isinstance(cell, str)
    if may_be_minutes and not any((clock_seconds(each, unit) or 0) % 60 for each in times):
        raise InputError(
            f"{heading} holds {clock_s / 3600:g} hours, and no age has seconds. Was it typed as minutes:seconds? "
            "Write the ages as numbers. If they are hours, head the column Tool age [h]."
        )
    return clock_s


def _cut_s(context: Context, name: str, cell: Any) -> float:
    if not 0 <= (cut_s := passes.read_indicator(name, cell, context.notation)) < math.inf:
        raise InputError(f"cut_s is {cut_s:g}. Give the seconds of this one cut, or nothing.")
    return cut_s


def _ended_at(context: Context, name: str, cell: Any) -> str:
    try:
        return passes.read_time(parse_moment(cell, context.day_first))
    except ValueError as error:
        raise InputError(f"ended_at {error}") from None


def _name(context: Context, name: str, cell: Any) -> str:
    return passes.read_name(name, str(cell))


OPTIONAL_COLUMNS = {"tool_age_s": _age_s, "cut_s": _cut_s, "operation": _name, "machine": _name, "ended_at": _ended_at}
"""The reader of each column that fills the field of that name in a `Pass`."""


def _locate(folder: Path, text: str) -> Path:
    """A file as Windows would find it: with either slash, in any letter case."""
    relative = PureWindowsPath(os.path.normpath(text.replace("\\", "/")))
    if relative.anchor or ".." in relative.parts or "\0" in text:
        raise InputError(f"the file {text} is not within the dataset. Move it in, and give its path from the folder.")
    paths = [folder.joinpath(*relative.parts)]
    if not os.path.isfile(paths[0]):  # noqa: PTH113  (Path.is_file raises on a name that is too long.)
        paths = [folder]
        for part in map(_folded, relative.parts):
            paths = [each for path in paths if path.is_dir() for each in path.iterdir() if _folded(each.name) == part]
        if len(paths) != 1 or not paths[0].is_file():
            raise InputError(f"the file {text} does not exist. Correct the path, or leave it empty if there is none.")
    return paths[0]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
