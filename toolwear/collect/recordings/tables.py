"""Tables with words or dates in them: long ones of time, name and value, and wide ones with a column an item."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, time
from pathlib import Path
from typing import Any

import numpy as np

from toolwear.collect.controls.items import Choice, Item, Items, has_tool
from toolwear.collect.controls.words import as_word
from toolwear.collect.recordings.recording import HEAD_BYTES, MachineRecording, is_text
from toolwear.collect.recordings.sampled import (
    are_spreadsheet_days,
    even_times,
    is_time_heading,
    sampled_recording,
    time_unit,
    times_of,
)
from toolwear.collect.values import SECOND_US, TICK, Value, microseconds, parse_time
from toolwear.errors import InputError
from toolwear.formats import tables
from toolwear.formats.column import Column, require_within_limits
from toolwear.formats.item_logs import is_item_heading, is_value_heading
from toolwear.formats.tables import Table
from toolwear.text.names import key, quoted
from toolwear.text.times import epoch_unit, is_day_first, parse_moment
from toolwear.text.units import split_heading
from toolwear.text.values import Notation, as_number, as_utf8, is_number, notation_of

_TIME_OF_DAY = re.compile(r"(?i)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?(?: ?([AP]M))?")
_WORKBOOKS = (".xlsx", ".xls", ".ods")
_CELL_BYTES, _LARGEST_CELLS_BYTES = 64, 2**30
"""What a cell takes in memory, and the limit for all of a table's."""
_LONGEST_USUAL_STEP_S = 50
"""Values in a long table come more often. Times with no unit that are further apart are probably not seconds."""
_DAY_US = 86_400 * SECOND_US
_MIDNIGHT = "00:00"


def read_table(path: Path, data: bytes, choice: Choice, rate_hz: float | None) -> MachineRecording | None:
    """None for a file that is no table, or holds only numbers, which the signal reader takes far quicker."""
    read = functools.partial(
        tables.read_table,
        name=str(path),
        is_header=functools.partial(_is_header, choice=choice),
        needs="a tool column, or with time, name and value",
    )
    if data.startswith(b"PAR1"):
        table = _parquet_with_words(data)
    elif path.suffix.lower() in _WORKBOOKS or (is_text(data) and _needs_cells(read, data)):
        table = read(data)
    else:
        table = None
    if table is None:
        return None
    if not table.rows:
        raise InputError("it has a header and no rows. Export it again.")
    time_at = next((at for at, heading in enumerate(table.headings) if is_time_heading(heading)), None)
    if time_at is not None and len(table.rows) > 1 and not re.search(r"\d", str(table.rows[0][1][time_at])):
        table = replace(table, rows=table.rows[1:])  # It holds units that we don't know.
    if long := _long_columns(table.headings):
        return _long_table(table, *long)
    return _wide_table(table, rate_hz)


def _parquet_with_words(data: bytes) -> Table | None:
    import pyarrow as pa
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        if not any("string" in str(kind) for kind in file.schema_arrow.types):
            return None
        require_within_limits(file.metadata.num_rows * file.metadata.num_columns * _CELL_BYTES, _LARGEST_CELLS_BYTES)
        stored = file.read()
    except (pa.ArrowException, OSError):
        return None  # The signal reader says what is wrong with it.
    columns = (["" if cell is None else cell for cell in column.to_pylist()] for column in stored.columns)
    return Table("", stored.column_names, list(enumerate(map(list, zip(*columns, strict=True)), 1)), ",")


def _is_header(headings: list[str], choice: Choice) -> bool:
    if _long_columns(headings):
        return True
    return len(headings) > 1 and has_tool([_item(heading) for heading in headings], choice)


def _needs_cells(read: Callable[[bytes], Table], data: bytes) -> bool:
    """Whether a text begins as a long table, or as a table with words or dates."""
    lines = as_utf8(data[:HEAD_BYTES]).splitlines()[:300]
    try:
        start = read(b"\n".join(lines))
    except InputError:
        return False
    # The first row may hold units, and the last may be cut short.
    cells = (cell for _, row in start.rows[1:-1] or start.rows for cell in row)
    return bool(_long_columns(start.headings)) or not all(is_number(cell) for cell in cells if cell)


def _item(heading: str) -> Item:
    return Item(split_heading(heading)[0], (heading,))


def _long_columns(headings: Sequence[str]) -> tuple[int, int] | None:
    names = [at for at, heading in enumerate(headings) if is_item_heading(heading)]
    names.sort(key=lambda at: _is_poor_name(key(headings[at])))
    values = [at for at, heading in enumerate(headings) if is_value_heading(split_heading(heading)[0])]
    return (names[0], values[0]) if names and values and any(map(is_time_heading, headings)) else None


def _is_poor_name(heading: str) -> bool:
    """Whether a column tells items apart only where none names them: an id, or a group of items."""
    return heading.endswith(("id", "no")) or heading in ("address", "axis", "sensor", "measurement", "topic")


def _long_table(table: Table, name_at: int, value_at: int) -> MachineRecording:
    rows = [(number, cells) for number, cells in table.rows if cells[name_at] != ""]
    timed = _times(replace(table, rows=rows), rows_are_samples=False)
    if not timed:
        raise InputError("it has no times with a known unit. Put the unit in the heading, as in `time [ms]`.")
    times_us, dated = timed
    names, cells = [str(cells[name_at]) for _, cells in rows], [cells[value_at] for _, cells in rows]
    notation = _notation(cells, table)
    distinct = set(zip(names, cells, strict=True))
    numeric = {name for name, cell in distinct if not isinstance(cell, str) or is_number(cell)}
    # An export is often sorted by name, or newest first. A log whose clock was set back must stay as it is.
    by_name = len(set(names)) == 1 + sum(map(str.__ne__, names, names[1:]))
    newest_first = np.sum(np.diff(times_us) < 0) > np.sum(np.diff(times_us) > 0) / 10
    order = np.argsort(times_us, kind="stable") if by_name or newest_first else np.arange(len(rows))

    def values(items: Items, first: int) -> Iterator[Value]:
        wanted, loads = items.names, items.with_roles("life", "cutting")
        loads.update(name for path in items.paths for name in path.loads.values())
        numbers: dict[str, float] = {}
        for at, time_us in zip(order[first:].tolist(), times_us[order[first:]].tolist(), strict=True):
            name, cell = names[at], cells[at]
            if name in loads and cell not in numbers and isinstance(cell, str) and is_number(cell):
                numbers[cell] = _number(cell, notation, rows[at][0], name)
            if name in wanted:
                yield Value(time_us, name, numbers.get(cell, cell) if name in loads else cell)
        yield Value(int(times_us[order[-1]]), TICK)

    offered = [Item(name, is_number=name in numeric) for name in dict.fromkeys(names)]
    return MachineRecording(offered, len(rows), values, dated)


def _wide_table(table: Table, rate_hz: float | None) -> MachineRecording:
    columns = []
    for at, heading in enumerate(table.headings):
        if heading and not is_time_heading(heading):
            columns.append(Column(split_heading(heading)[0], _column(table, at), other_names=(heading,)))
    timed = _times(table, rows_are_samples=True)
    if not timed or (rate_hz and not timed[1]):
        timed = even_times(len(table.rows), rate_hz), False
    return sampled_recording(columns, timed[0], dated=timed[1])


def _column(table: Table, at: int) -> np.ndarray:
    """Numbers if every cell is one, else words among any numbers. An empty cell holds the value above it."""
    cells = [row[at] for _, row in table.rows]
    notation = _notation(cells, table)
    with contextlib.suppress(ValueError):
        return np.array([np.inf if as_word(cell) is None else as_number(cell, notation) for cell in cells])
    values: dict[Any, float | str | None] = {"": None}
    for cell in set(cells) - {""}:
        values[cell] = str(cell)
        with contextlib.suppress(ValueError):
            values[cell] = as_number(cell, notation)
    return np.array([values[cell] for cell in cells], dtype=object)


def _notation(cells: Sequence[Any], table: Table) -> Notation:
    return notation_of({cell for cell in cells if isinstance(cell, str)}, table.separator)


def _number(cell: Any, notation: Notation, row: int, name: str) -> float:
    try:
        return as_number(cell, notation)
    except ValueError as error:
        raise InputError(f"row {row}: {name} {error}") from None


def _times(table: Table, *, rows_are_samples: bool) -> tuple[np.ndarray, bool] | None:
    """Each row's time in microseconds, and whether they are dates. None if the table gives none."""
    columns = [at for at, heading in enumerate(table.headings) if is_time_heading(heading)]
    if not columns or not table.rows:
        return None
    heading, cells = table.headings[columns[0]], [row[columns[0]] for _, row in table.rows]
    if key(heading) == "date" and len(columns) > 1:
        cells = [f"{row[columns[0]]} {row[columns[1]]}" for _, row in table.rows]
    if isinstance(cells[0], int | float) or is_number(str(cells[0])):
        notation = _notation(cells, table)
        numbers = np.array([_number(row[columns[0]], notation, number, heading) for number, row in table.rows])
        is_seconds = not rows_are_samples and _look_like_seconds(numbers) and not are_spreadsheet_days(numbers)
        return times_of(numbers, time_unit(heading) or ("s" if is_seconds else None))
    texts = [cell.isoformat() if isinstance(cell, datetime | time) else str(cell) for cell in cells]
    if None not in (times_us := [parse_time(text) for text in texts]):
        return np.array(times_us), True
    return _local_times(texts, [row for row, _ in table.rows], heading)


def _look_like_seconds(times: np.ndarray) -> bool:
    steps = np.diff(np.unique(times))
    return not epoch_unit(times[0]) and bool(not len(steps) or np.median(steps) < _LONGEST_USUAL_STEP_S)


def _local_times(texts: Sequence[str], rows: Sequence[int], heading: str) -> tuple[np.ndarray, bool]:
    """Of day first and month first, the reading that makes the recording shorter. If neither does, no date is kept."""

    def refusal(at: int) -> InputError:
        return InputError(f"row {rows[at]}: {heading} is {quoted(texts[at])}. Write times as 2027-01-31T06:12:09.5Z.")

    # Parsing a date is slow, so each is parsed once, at its midnight.
    midnights, of_day_us = [], np.empty(len(texts), np.int64)
    for at, text in enumerate(texts):
        if not (clock := _TIME_OF_DAY.search(text)):
            raise refusal(at)
        midnights.append(f"{text[: clock.start()]}{_MIDNIGHT}{text[clock.end() :]}".removesuffix("Z"))
        of_day_us[at] = _time_of_day_us(*clock.groups())
    if set(midnights) == {_MIDNIGHT}:
        days = np.cumsum(np.diff(of_day_us, prepend=of_day_us[0]) < -_DAY_US // 2)
        return of_day_us + _DAY_US * days, False

    def read(day_first: bool) -> np.ndarray:
        midnights_us = {}
        for midnight in dict.fromkeys(midnights):
            try:
                midnights_us[midnight] = microseconds(parse_moment(midnight, day_first))
            except ValueError:
                raise refusal(midnights.index(midnight)) from None
        return of_day_us + [midnights_us[midnight] for midnight in midnights]

    if (day_first := is_day_first(dict.fromkeys(midnights))) is not None:
        return read(day_first), True
    best, worst = sorted([read(True), read(False)], key=np.ptp)
    return best, bool(np.ptp(best) < np.ptp(worst) or (best == worst).all())


def _time_of_day_us(hour: str, minute: str, second: str | None, half: str | None) -> int:
    hours = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
    return round((3600 * hours + 60 * int(minute) + float((second or "0").replace(",", "."))) * SECOND_US)
