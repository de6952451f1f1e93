"""The rows of a pass table, with everything that is wrong in them."""

import contextlib
import math
import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path, PureWindowsPath
from typing import Any

from natsort import natsort_key

from toolwear import passes
from toolwear.datasets.headings import Columns, find_columns, is_header
from toolwear.datasets.sheets import Cells, Sheet, read_sheet
from toolwear.errors import InputError
from toolwear.passes import Pass
from toolwear.process import Process
from toolwear.text.names import key, quoted
from toolwear.text.units import MICROMETRES, SECONDS, as_suffix, is_unit
from toolwear.text.values import EMPTY, Notation, as_number, is_number, notation_of
from toolwear.words import JUDGED, Judged

_SUMMARIES = {"total", "totals", "grandtotal", "sum", "mean", "average", "summe", "gesamt"}
_NOT_MEASURED = EMPTY | {"not measured", "nm", "n.m.", "x"}
_LOCAL_DATE = re.compile(r"(\d\d?)([./-])(\d\d?)\2\d\d")
_SPELLED_DATE = re.compile(r"^\d{4}/\d\d?/\d|\d[ -][A-Za-z]{3,9}[ -]\d{4}|[A-Za-z]{3} \d\d?, \d{4}")


@dataclass(frozen=True)
class Row:
    pass_: Pass
    file: Path | None
    wear_um: float | None
    recorded: bool
    """False for pass 0, and for a pass that was only measured."""
    line: int = field(default=0, compare=False)
    """The row's number, as a spreadsheet shows it."""
    judged: Judged | None = None


@dataclass(frozen=True)
class _Table:
    folder: Path
    process: Process
    headings: list[str]
    columns: Columns
    notation: Notation
    day_first: bool | None


def examine_table(path: Path, process: Process, *, wear: bool = True) -> tuple[list[Row], list[str]]:
    """The rows by tool and pass, and every problem. A row with a problem is there as far as it could be read."""
    sheet = _with_units_row(read_sheet(path, is_header))
    columns = find_columns(sheet.headings, process, wear=wear)
    header_problems = [f"{path}: {problem}" for problem in columns.problems]
    if not {"tool", "pass"} <= columns.named.keys():
        return [], header_problems
    numeric = [
        *columns.wear,
        *columns.age,
        *(i for name, i in columns.named.items() if name not in ("tool", "machine")),
    ]
    texts = (cells[i] for _, cells in sheet.rows for i in numeric if isinstance(cells[i], str))
    notation = notation_of(texts, sheet.separator)
    table = _Table(path.parent, process, sheet.headings, columns, notation, _day_first(sheet, columns))

    rows, problems = [], []
    for line, cells in _without_remarks(sheet, columns):
        row, found = _read_row(table, line, cells)
        rows += [row] if row else []
        problems += [(line, problem) for problem in found]
    rows.sort(key=lambda row: (natsort_key(row.pass_.tool), row.pass_.tool, row.pass_.number))
    problems += [*_repeats(rows), *(_millimetres(rows, process) if "um" in columns.wear.values() else ())]
    return rows, header_problems + [f"{path}, row {line}: {problem}" for line, problem in sorted(problems)]


def _with_units_row(sheet: Sheet) -> Sheet:
    """The sheet with a row of units below its header folded into the headings."""
    cells = sheet.rows[0][1] if sheet.rows else []
    if not any(is_unit(str(cell)) for cell in cells) or not all(isinstance(c, str) and not is_number(c) for c in cells):
        return sheet
    headings = [
        f"{heading} [{unit.strip('[]()')}]" if is_unit(unit) and _takes_unit(heading, unit) else heading
        for heading, unit in zip(sheet.headings, cells, strict=False)
    ]
    return Sheet(headings, sheet.rows[1:], sheet.separator)


def _takes_unit(heading: str, unit: str) -> bool:
    return not key(heading).endswith(as_suffix(unit)) and key(heading) not in ("tool", "pass")


def _without_remarks(sheet: Sheet, columns: Columns) -> Iterator[tuple[int, Cells]]:
    """Leaves out a repeated header, a line of text between the passes, and the totals below them."""
    tools = Counter(cells[columns.named["tool"]] for _, cells in sheet.rows)
    for line, cells in sheet.rows:
        first, *others = (cell for cell in cells if cell != "")
        is_text = not others and first == cells[0] and isinstance(first, str) and not is_number(first)
        is_total = key(str(first)) in _SUMMARIES and tools[first] <= 1 and str(cells[columns.named["pass"]]) != "1"
        if not (is_text or cells == sheet.headings or (is_total and line >= sheet.rows[-3:][0][0])):
            yield line, cells


def _read_row(table: _Table, line: int, cells: Cells) -> tuple[Row | None, list[str]]:
    process, notation, problems = table.process, table.notation, []
    if any(cell != "" for cell in cells[len(table.headings) :]):
        return None, ["there are more cells than headings. Quote a cell that holds the separator, such as 0,15."]
    named = {name: cells[i] for name, i in table.columns.named.items()}

    def attempt(read: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return read(*arguments)
        except InputError as error:
            problems.append(str(error))
            return None

    tool = attempt(passes.read_name, "tool", str(named["tool"]))
    number = attempt(passes.read_pass_number, named["pass"], notation)
    file = attempt(_locate, table.folder, str(named["file"])) if process.channels and _filled(named, "file") else None
    judgements = [word for i in table.columns.wear if (word := str(cells[i]).lower()) in JUDGED]
    judgements += [attempt(_judged, named["judged"])] if _filled(named, "judged") else []
    judged = max(filter(None, judgements), key=JUDGED.index, default=None)
    readings = [attempt(_wear_um, table, i, cells[i]) for i in table.columns.wear]
    values = {
        name: attempt(passes.read_indicator, name, named[name], notation)
        for name in process.indicators
        if name in named
    }
    indicators = {name: value for name, value in values.items() if value is not None and math.isfinite(value)}
    recorded = bool(indicators or (process.channels and _filled(named, "file")))
    if not (process.channels or process.indicators):  # Passes are only counted.
        labelled = judged or any(each is not None for each in readings)
        lacks_settings = process.settings and not any(_filled(named, name) for name in process.settings)
        recorded = number != 0 and not (labelled and lacks_settings)
    if recorded and number == 0:
        problems.append("pass 0 is the starting wear, and has no signals or indicators. Count the passes from 1.")
    if named.get("spindle_rpm", "") == "" and (process.spindle_rpm or "spindle_rpm" not in process.settings):
        named["spindle_rpm"] = process.spindle_rpm if "spindle_rpm" in process.settings else None
    settings = {
        name: attempt(passes.read_setting, name, named[name], notation)
        for name in dict.fromkeys((*process.settings, "spindle_rpm"))
        if named.get(name) is not None and (recorded or _filled(named, name))
    }
    age_s = next((attempt(_age_s, cells[i], notation, unit) for i, unit in table.columns.age.items()), None)
    machine = attempt(passes.read_name, "machine", str(named["machine"])) if _filled(named, "machine") else None
    ended_at = attempt(_ended_at, named["ended_at"], table.day_first) if _filled(named, "ended_at") else None
    if tool is None or number is None:
        return None, problems
    pass_ = Pass(tool, number, settings, indicators, age_s, machine, ended_at)
    wear_um = max((each for each in readings if each is not None), default=None)
    return Row(pass_, file, wear_um, recorded, line, judged), problems


def _filled(named: dict[str, Any], name: str) -> bool:
    return str(named.get(name, "")).lower() not in EMPTY


def _judged(cell: Any) -> Judged:
    for word in JUDGED:
        if str(cell).lower() == word:
            return word
    raise InputError(f"judged is {quoted(cell)}. Write good, worn or broken, or nothing.")


def _wear_um(table: _Table, column: int, cell: Any) -> float | None:
    heading, unit = table.headings[column], table.columns.wear[column]
    if str(cell).lower() in _NOT_MEASURED or str(cell).lower() in JUDGED:
        return None
    try:
        value = as_number(cell, table.notation, unit)
    except ValueError as error:
        raise InputError(f"{heading} {error}") from None
    if not table.process.severe_above_um and not math.isnan(value):
        raise InputError(
            f"{heading} is a reading, and process.yaml has no wear limit. Add severe_above_um, such as 300."
        )
    if value < 0:
        raise InputError(f"{heading} is {value:g}, and wear is never negative. Leave it empty if it was not measured.")
    if value * MICROMETRES[unit] > passes.wear_range_um(table.process)[1]:
        remedy = "If it is in µm, name the column wear_um" if unit == "mm" else "Correct it, or leave it empty"
        raise InputError(f"{heading} is {value:g}, which is more than a tool can wear. {remedy}.")
    return None if math.isnan(value) else round(value * MICROMETRES[unit], 9)


def _age_s(cell: Any, notation: Notation, unit: str) -> float | None:
    age = passes.read_age(cell, notation)
    return None if age is None else age * SECONDS[unit]


def _day_first(sheet: Sheet, columns: Columns) -> bool | None:
    """The order of dates such as 01/02/2027, if any in the column gives it away. Dates with dots begin with the day."""
    if "ended_at" in columns.named:
        for _, cells in sheet.rows:
            match = _LOCAL_DATE.match(str(cells[columns.named["ended_at"]]))
            if match and (match[2] == "." or int(match[1]) > 12 or int(match[3]) > 12):
                return int(match[3]) <= 12
    return None


def _ended_at(cell: Any, day_first: bool | None) -> str:
    text = cell.isoformat() if isinstance(cell, date) else str(cell)
    local = _LOCAL_DATE.match(text)
    if local and day_first is None and int(local[1]) != int(local[3]):
        raise InputError(f"ended_at is {quoted(cell)}, where day and month could swap. Write it as 2027-01-31 06:12.")
    if local or _SPELLED_DATE.search(text):
        from dateutil import parser

        with contextlib.suppress(ValueError, OverflowError):
            return passes.read_time(parser.parse(text, dayfirst=bool(local and day_first)))
    return passes.read_time(text.removesuffix(" UTC"))


def _locate(folder: Path, text: str) -> Path:
    """A file as Windows would find it: with either slash, in any letter case."""
    relative = PureWindowsPath(os.path.normpath(text.replace("\\", "/")))
    if relative.anchor or ".." in relative.parts or "\0" in text:
        raise InputError(
            f"the file {text} is not within the dataset. Move it there, and give the path from the folder."
        )
    path = folder.joinpath(*relative.parts)
    if os.path.isfile(path):  # noqa: PTH113  (Path.is_file raises on a name that is too long.)
        return path
    path = folder
    for part in relative.parts:
        alike = [each for each in path.iterdir() if _folded(each.name) == _folded(part)] if path.is_dir() else []
        if len(alike) != 1:
            break
        path = alike[0]
    else:
        if path.is_file():
            return path
    raise InputError(f"the file {text} does not exist. Correct the path, or leave it empty if nothing was recorded.")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _repeats(rows: list[Row]) -> Iterator[tuple[int, str]]:
    first_of_pass: dict[tuple[str, int], int] = {}
    first_of_file: dict[Path, int] = {}
    for row in sorted(rows, key=lambda row: row.line):
        tool, number = row.pass_.tool, row.pass_.number
        if (first := first_of_pass.setdefault((tool, number), row.line)) != row.line:
            remedy = "Keep one row, or give a new edge a name of its own"
            yield row.line, f"pass {number} of tool {tool} is listed twice, first in row {first}. {remedy}."
        elif row.file and (first := first_of_file.setdefault(row.file, row.line)) != row.line:
            yield row.line, f"the file {row.file.name} is used twice, first in row {first}. Give each pass its own."


def _millimetres(rows: list[Row], process: Process) -> Iterator[tuple[int, str]]:
    """Readings of a few µm that make sense as mm: a later reading of the tool is as high, or there is none."""
    small_um, _ = passes.wear_range_um(process)
    later_um: dict[str, float] = defaultdict(lambda: math.inf)
    for row in reversed(rows):
        if row.wear_um and row.wear_um >= small_um:
            later_um[row.pass_.tool] = row.wear_um
        elif row.wear_um and row.wear_um % 1 and 10 <= row.wear_um * 1000 <= 2 * later_um[row.pass_.tool]:
            remedy = "If the column is in mm, name it wear_mm; otherwise write this reading in µm"
            yield row.line, f"wear_um is {row.wear_um:g}, which looks like mm. {remedy}."
