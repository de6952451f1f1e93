"""Tables with words or dates in them: long ones of time, name and value, and wide ones with a column an item."""

import contextlib
import csv
import functools
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, time
from pathlib import Path
from typing import Any

import numpy as np

from toolwear.collect.items import Choice, Item, Items, as_word, choose_items
from toolwear.collect.recordings import HEAD_BYTES, Recording, is_text
from toolwear.collect.sampled import even_times, is_time_heading, sampled_recording, time_unit, times_of
from toolwear.collect.values import SECOND_US, TICK, Value, microseconds, parse_time
from toolwear.datasets.sheets import Sheet, read_sheet
from toolwear.errors import InputError
from toolwear.formats.column import Column, require_room
from toolwear.text.names import key, quoted
from toolwear.text.units import split_heading
from toolwear.text.values import Notation, as_number, as_utf8, is_number, notation_of

_NAME = re.compile(r"(data)?(item|tag|signal|variable|parameter|metric|node|channel|field|key)(name)?|name")
_ID = re.compile(r"(data)?(item|tag|signal|node)id|id|address")
_VALUE = re.compile(r"value|val|result|reading|wert")
_LOCAL_TIME = re.compile(
    r"(?i)(?:(\d{1,4})([-./])(\d\d?)[-./](\d{1,4})[T, ]*)?(?:(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([AP]M)?)?"
)
_WORKBOOKS = (".xlsx", ".xls", ".ods")
_CELL_BYTES, _LARGEST_CELLS_BYTES = 64, 2**30
"""What a cell takes in memory, and the limit for all of a table's."""
_LONGEST_USUAL_STEP_S = 50
"""Values in a long table come more often. Times with no unit that are further apart are probably not seconds."""
_DAY_US = 86_400 * SECOND_US


def read_table(path: Path, data: bytes, choice: Choice, rate_hz: float | None) -> Recording | None:
    """None for a file that is no table, or holds only numbers, which the signal reader takes far quicker."""
    is_header = functools.partial(_is_header, choice=choice)
    if data.startswith(b"PAR1"):
        sheet = _parquet_with_words(data)
    elif path.suffix.lower() in _WORKBOOKS or (is_text(data) and _needs_cells(data[:HEAD_BYTES], is_header)):
        sheet = _sheet(path, data, is_header)
    else:
        sheet = None
    if sheet is None:
        return None
    if not sheet.rows:
        raise InputError("it has a header and no rows. Export it again.")
    rows = [(number, cells) for number, cells in sheet.rows if cells != sheet.headings]
    sheet = Sheet(sheet.headings, rows, sheet.separator)
    if long := _long_columns(sheet.headings):
        return _long_table(sheet, *long)
    return _wide_table(sheet, rate_hz)


def _sheet(path: Path, data: bytes, is_header: Callable[[list[str]], bool]) -> Sheet:
    """From the bytes at hand, since the file may be packed, or have grown since."""
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder) / "table").write_bytes(data)
        try:
            return read_sheet(copy, is_header)
        except InputError as error:
            if "no header" in str(error):
                raise InputError("it has no header with a tool column, or with time, name and value.") from None
            raise type(error)(str(error).replace(str(copy), str(path))) from None


def _parquet_with_words(data: bytes) -> Sheet | None:
    import pyarrow as pa
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        if not any("string" in str(kind) for kind in file.schema_arrow.types):
            return None
        require_room(file.metadata.num_rows * file.metadata.num_columns * _CELL_BYTES, _LARGEST_CELLS_BYTES)
        table = file.read()
    except (pa.ArrowException, OSError):
        return None  # The signal reader says what is wrong with it.
    columns = (["" if cell is None else cell for cell in column.to_pylist()] for column in table.columns)
    return Sheet(table.column_names, list(enumerate(map(list, zip(*columns, strict=True)), 1)), ",")


def _is_header(headings: list[str], choice: Choice) -> bool:
    if _long_columns(headings):
        return True
    with contextlib.suppress(InputError):
        tool = Choice({role: name for role, name in choice.roles.items() if role == "tool"}, loads={})
        return len(headings) > 1 and bool(choose_items([_item(heading) for heading in headings], tool))
    return False


def _needs_cells(head: bytes, is_header: Callable[[list[str]], bool]) -> bool:
    lines = as_utf8(head).decode().splitlines()
    for separator in ",;\t|":
        with contextlib.suppress(csv.Error):
            rows = [[cell.strip() for cell in row] for row in csv.reader(lines[:300], delimiter=separator)]
            for at, row in enumerate(rows[:100]):
                if is_header(row):
                    # The row below a header may hold units.
                    cells = (cell for row in rows[at + 2 : -1] or rows[at + 1 :] for cell in row)
                    return bool(_long_columns(row)) or not all(is_number(cell) for cell in cells if cell)
    return False


def _item(heading: str) -> Item:
    return Item(split_heading(heading)[0], (heading,))


def _long_columns(headings: Sequence[str]) -> tuple[int, int] | None:
    keys = [key(heading) for heading in headings]
    names = [at for pattern in (_NAME, _ID) for at, each in enumerate(keys) if pattern.fullmatch(each)]
    values = [at for at, each in enumerate(keys) if _VALUE.fullmatch(each)]
    return (names[0], values[0]) if names and values and any(map(is_time_heading, headings)) else None


def _long_table(sheet: Sheet, name_at: int, value_at: int) -> Recording:
    rows = [(number, cells) for number, cells in sheet.rows if cells[name_at] != ""]
    timed = _times(Sheet(sheet.headings, rows, sheet.separator), rows_are_samples=False)
    if not timed:
        raise InputError("it has no times with a known unit. Put the unit in the heading, as in `time [ms]`.")
    times_us, dated = timed
    names, cells = [str(cells[name_at]) for _, cells in rows], [cells[value_at] for _, cells in rows]
    notation = _notation(cells, sheet)
    numeric = {name for name, cell in zip(names, cells, strict=True) if not isinstance(cell, str) or is_number(cell)}
    # An export is often sorted by name, or newest first. A log whose clock was set back must stay as it is.
    by_name = len(set(names)) == 1 + sum(map(str.__ne__, names, names[1:]))
    newest_first = np.sum(np.diff(times_us) < 0) > np.sum(np.diff(times_us) > 0) / 10
    order = np.argsort(times_us, kind="stable") if by_name or newest_first else np.arange(len(rows))

    def values(items: Items, first: int) -> Iterator[Value]:
        wanted, loads = items.names, {*items.loads.values(), items.roles.get("life"), items.roles.get("cutting")}
        for at in order[first:].tolist():
            if names[at] in wanted:
                cell = cells[at]
                if names[at] in loads and isinstance(cell, str) and is_number(cell):
                    cell = _number(cell, notation, rows[at][0], names[at])
                yield Value(int(times_us[at]), names[at], cell)
        yield Value(int(times_us[order[-1]]), TICK)

    offered = [Item(name, is_number=name in numeric) for name in dict.fromkeys(names)]
    return Recording(offered, len(rows), values, dated)


def _wide_table(sheet: Sheet, rate_hz: float | None) -> Recording:
    columns = []
    for at, heading in enumerate(sheet.headings):
        if heading and not is_time_heading(heading):
            columns.append(Column(split_heading(heading)[0], _column(sheet, at), other_names=(heading,)))
    timed = _times(sheet, rows_are_samples=True)
    if not timed or (rate_hz and not timed[1]):
        timed = even_times(len(sheet.rows), rate_hz), False
    return sampled_recording(columns, timed[0], dated=timed[1])


def _column(sheet: Sheet, at: int) -> np.ndarray:
    """Numbers if every cell is one, else words. An empty cell holds the value above it."""
    cells = [row[at] for _, row in sheet.rows]
    notation = _notation(cells, sheet)
    with contextlib.suppress(ValueError):
        return np.array([np.inf if as_word(cell) is None else as_number(cell, notation) for cell in cells])
    return np.array([None if cell == "" else str(cell) for cell in cells], dtype=object)


def _notation(cells: Sequence[Any], sheet: Sheet) -> Notation:
    return notation_of({cell for cell in cells if isinstance(cell, str)}, sheet.separator)


def _number(cell: Any, notation: Notation, row: int, name: str) -> float:
    try:
        return as_number(cell, notation)
    except ValueError as error:
        raise InputError(f"row {row}: {name} {error}") from None


def _times(sheet: Sheet, *, rows_are_samples: bool) -> tuple[np.ndarray, bool] | None:
    """Each row's time in microseconds, and whether they are dates. None if the table gives none."""
    columns = [at for at, heading in enumerate(sheet.headings) if is_time_heading(heading)]
    if not columns or not sheet.rows:
        return None
    heading, cells = sheet.headings[columns[0]], [row[columns[0]] for _, row in sheet.rows]
    if key(heading) == "date" and len(columns) > 1:
        cells = [f"{row[columns[0]]} {row[columns[1]]}" for _, row in sheet.rows]
    if isinstance(cells[0], int | float) or is_number(str(cells[0])):
        notation = _notation(cells, sheet)
        numbers = np.array([_number(row[columns[0]], notation, number, heading) for number, row in sheet.rows])
        return times_of(numbers, time_unit(heading) or (None if rows_are_samples else _unit_of_long_table(numbers)))
    texts = [cell.isoformat() if isinstance(cell, datetime | time) else str(cell) for cell in cells]
    if None not in (times_us := [parse_time(text) for text in texts]):
        return np.array(times_us), True
    return _local_times(texts, [row for row, _ in sheet.rows], heading)


def _unit_of_long_table(times: np.ndarray) -> str | None:
    steps = np.diff(np.unique(times))
    return "s" if times[0] < 9e8 and (not len(steps) or np.median(steps) < _LONGEST_USUAL_STEP_S) else None


def _local_times(texts: Sequence[str], rows: Sequence[int], heading: str) -> tuple[np.ndarray, bool]:
    """Of day first and month first, the reading that makes the recording shorter. If neither does, no date is kept."""
    matches = []
    for text, row in zip(texts, rows, strict=True):
        if not text or not (match := _LOCAL_TIME.fullmatch(text.removesuffix("Z"))):
            raise InputError(f"row {row}: {heading} is {quoted(text)}. Write times as 2027-01-31T06:12:09.5Z.")
        matches.append(match)
    of_day_us = np.array([_time_of_day_us(*match.groups()[4:]) for match in matches])
    if not all(match[1] for match in matches):
        midnights = np.cumsum(np.diff(of_day_us, prepend=of_day_us[0]) < -_DAY_US // 2)
        return of_day_us + _DAY_US * midnights, False
    readings = []
    for day_first in (True,) if matches[0][2] == "." else (True, False):
        with contextlib.suppress(ValueError):
            readings.append(of_day_us + [_date_us(match[1], match[3], match[4], day_first) for match in matches])
    if not readings:
        raise InputError(f"{heading} holds a date that is none. Write times as 2027-01-31T06:12:09.5Z.")
    best, worst = min(readings, key=np.ptp), max(reversed(readings), key=np.ptp)
    return best, bool(np.ptp(best) < np.ptp(worst) or (best == worst).all())


def _time_of_day_us(hour: str | None, minute: str | None, second: str | None, half: str | None) -> int:
    hours = int(hour or 0) % 12 + 12 * (half.upper() == "PM") if half else int(hour or 0)
    return round((3600 * hours + 60 * int(minute or 0) + float((second or "0").replace(",", "."))) * SECOND_US)


@functools.lru_cache(maxsize=64)
def _date_us(first: str, second: str, third: str, day_first: bool) -> int:
    if len(first) == 4:
        return microseconds(datetime(int(first), int(second), int(third)))
    day, month = (first, second) if day_first else (second, first)
    return microseconds(datetime(int(third) + 2000 * (len(third) <= 2), int(month), int(day)))
