"""Delimited text. PyArrow parses the samples, and only a block that it refuses is read line by line."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.csv

from toolwear.errors import InputError
from toolwear.formats.cells import CLOCK, NO_VALUE, NOTHING, NUMBER, TEXT, kind_of, split_line
from toolwear.formats.column import WORDS_KEPT, Column, from_arrow, probes, require_room
from toolwear.formats.footer import end_before_footer, end_before_results
from toolwear.formats.layout import Layout, find_layout
from toolwear.formats.split_decimals import join_decimals
from toolwear.text.names import listing
from toolwear.text.units import split_heading, unit_key
from toolwear.text.values import parse_number

_HEAD_BYTES = 2**16
_STRETCH_BYTES = 2**25
"""What PyArrow gets at a time: enough for its threads, and little enough for its memory to be used again."""
_BLOCK_BYTES = 2**18
_LONE_RETURN = re.compile(rb"\r[^\n]")
_BARE_ROW = re.compile(rb"\n[,;\t|\" ]+\r?(?:\n|\Z)")
_NULLS = ["", "NaN", "nan", "NA", "N/A", "n/a", "null", "NULL", "#N/A", "-", "UNAVAILABLE"]
_TIME_OF_DAY = re.compile(r"(?:(\d{1,2}):)?(\d{1,2}):(\d\d(?:[.,]\d+)?)(?::(\d{3}))?")
_MOST_CHANNELS_IN_ROWS = 16
_SPREAD_ROWS = 32


@dataclass
class _Samples:
    """The columns, as they are gathered block by block."""

    numbers: dict[int, np.ndarray]
    stamps: dict[int, list[pa.ChunkedArray | list[str]]]
    problems: dict[int, str] = field(default_factory=dict)
    lines_with_more: list[int] = field(default_factory=list)
    """Something stands beside the table there."""
    doubtful_lines: list[int] = field(default_factory=list)
    has_numbers_below: bool = False
    rows: int = 0
    cells_seen: int = 0


def read(data: bytes, limit_bytes: int) -> list[Column]:
    """`data` is UTF-8."""
    data, lines = head_of(data)
    require_room(0, limit_bytes, max(max(map(line.count, ",;\t")) for line in lines[-2:]))
    layout = find_layout(lines)
    columns = read_as(data, layout, limit_bytes)
    rows = max(len(column.values) for column in columns)
    if _has_channels_in_rows(layout, rows):
        raise InputError(
            f"it has {len(columns)} columns of {rows} rows. Export a column a channel, and a row a sample."
        )
    return columns


def _has_channels_in_rows(layout: Layout, rows: int) -> bool:
    """Whether a table is wider than long, and has names at its left or none of their own above its columns."""
    width, names = len(layout.kinds), layout.header.names
    is_labelled = layout.kinds[0] == TEXT
    if width <= _MOST_CHANNELS_IN_ROWS:
        return is_labelled and not names and width > 2 * rows
    only_numbered = len({re.sub(r"\d+", "", name) for name in names[1:]}) <= 1
    return width > rows and (is_labelled or not names or (only_numbered and rows <= _MOST_CHANNELS_IN_ROWS))


def head_of(data: bytes) -> tuple[bytes, list[str]]:
    """The text with line ends that can be counted, and its first whole lines."""
    if data.find(b"\r", 0, _HEAD_BYTES) >= 0 and _LONE_RETURN.search(data, 0, _HEAD_BYTES):
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    end = len(data) if len(data) <= _HEAD_BYTES else data.rfind(b"\n", 0, _HEAD_BYTES)
    if end < 0:
        raise InputError("its first line is longer than 64 KiB. Export a column a channel and a row a sample.")
    return data, data[:end].replace(b"\r", b"").decode().rstrip("\n").split("\n")


def read_as(data: bytes, layout: Layout, limit_bytes: int) -> list[Column]:
    begin = 0
    for _ in range(layout.start):
        begin = data.find(b"\n", begin) + 1 or len(data)
    footer = end_before_footer(data, begin, layout)
    end = end_before_results(data, begin, footer, layout)
    most_rows, width = _count_lines(memoryview(data)[begin : end - 1]) + 1, len(layout.kinds)
    require_room(8 * most_rows * width, limit_bytes, width)
    numeric = [i for i, kind in enumerate(layout.kinds) if kind in (NUMBER, NOTHING)]
    samples = _Samples(
        numbers=dict(zip(numeric, np.empty((len(numeric), most_rows)), strict=True)),
        stamps={i: [] for i, kind in enumerate(layout.kinds) if kind == CLOCK},
        has_numbers_below=end < footer,
    )
    line, counted = layout.start + 1, begin
    for stretch in _blocks(data, begin, end, _STRETCH_BYTES):
        if not _parse_at_once(memoryview(data)[stretch], layout, samples):
            for block in _blocks(data, stretch.start, stretch.stop, _BLOCK_BYTES):
                if block == stretch or not _parse_at_once(memoryview(data)[block], layout, samples):
                    line, counted = line + _count_lines(memoryview(data)[counted : block.start]), block.start
                    _parse_by_line(data[block], line, layout, samples)
    has_words = any(kind == TEXT and _cell(layout.header.names, i) != "Comment" for i, kind in enumerate(layout.kinds))
    return _columns(layout, samples, _some_rows(data, begin, end, layout) if has_words else [])


def _some_rows(data: bytes, begin: int, end: int, layout: Layout) -> list[list[str]]:
    """The first rows, some from all over the file, and the last."""
    lines = data[begin : min(begin + _HEAD_BYTES, end)].split(b"\n", WORDS_KEPT)[:-1]
    rest = begin + sum(map(len, lines)) + len(lines)
    positions = np.linspace(min(rest, end - 1), end - 1, _SPREAD_ROWS).astype(int).tolist()
    for start in sorted({max(data.rfind(b"\n", begin, at) + 1, begin) for at in positions}):
        lines.append(data[start : data.find(b"\n", start, end) + 1 or end])
    return [split_line(line.decode().strip("\r\n"), layout.separator) for line in lines]


def _count_lines(text: memoryview) -> int:
    parts = (np.frombuffer(text[i : i + _BLOCK_BYTES], np.uint8) for i in range(0, len(text), _BLOCK_BYTES))
    return sum(int(np.count_nonzero(part == ord("\n"))) for part in parts)


def _blocks(data: bytes, begin: int, end: int, size: int) -> Iterator[slice]:
    while begin < end:
        stop = data.find(b"\n", begin + size, end) + 1 or end
        if stop - begin > size + _HEAD_BYTES:
            raise InputError("it has a line longer than 64 KiB among its samples. Export it again.")
        yield slice(begin, stop)
        begin = stop


def _parse_at_once(text: memoryview, layout: Layout, samples: _Samples) -> bool:
    if layout.split_decimals or layout.cell_units:
        return False
    if layout.separator == " ":
        text = _single_spaces(np.frombuffer(text, np.uint8)).data
    first = bytes(text[:_HEAD_BYTES]).lstrip(b"\r\n").split(b"\n", 1)[0].decode(errors="ignore")
    count = len(split_line(first, layout.separator))
    if count <= _last_filled(layout) or count > max(len(layout.kinds) + 1, layout.padded_width):
        return False
    types = {str(i): pa.float64() for i in samples.numbers if i < count} | {str(i): pa.string() for i in samples.stamps}
    types |= {str(i): pa.null() for i in range(len(layout.kinds), count)}  # After a trailing separator.
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)),
            pyarrow.csv.ReadOptions(column_names=[str(i) for i in range(count)], use_threads=len(text) > 2**21),
            pyarrow.csv.ParseOptions(delimiter=layout.separator),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=_NULLS,
                decimal_point="," if _has_decimal_comma(first, layout) else ".",
            ),
        )
    except pa.ArrowInvalid:
        return False
    if all(table[name].null_count for name in types if types[name] == pa.float64()) and re.search(_BARE_ROW, text):
        return False
    if samples.rows + len(table) > len(next(iter(samples.numbers.values()))):
        return False  # PyArrow also ends a row at a stray carriage return.
    span, samples.rows = slice(samples.rows, samples.rows + len(table)), samples.rows + len(table)
    for i, values in samples.numbers.items():
        if i < count:
            from_arrow(table[str(i)], out=values[span])
        else:
            values[span] = np.nan
    for i, stamps in samples.stamps.items():
        stamps.append(table[str(i)])
    samples.cells_seen = max(samples.cells_seen, count)
    return True


def _has_decimal_comma(line: str, layout: Layout) -> bool:
    marks = layout.notation.decimal_marks
    return marks == "," or ("," in marks and layout.separator != "," and "," in line)


def _last_filled(layout: Layout) -> int:
    return max(i for i, kind in enumerate(layout.kinds) if kind in (NUMBER, CLOCK))


def _single_spaces(text: np.ndarray) -> np.ndarray:
    """Aligned columns with one space between them, and none at either end of a line."""
    blank = (text == 32) | (text == 9) | (text == 13)
    text = text[~(blank & np.concatenate(([True], blank[:-1] | (text[:-1] == 10))))]
    blank = (text == 32) | (text == 9) | (text == 13)
    text[blank] = 32
    return text[~(blank & np.concatenate((text[1:] == 10, [True])))]


def _parse_by_line(block: bytes, first_line: int, layout: Layout, samples: _Samples) -> None:
    width, needed = len(layout.kinds), _last_filled(layout) + 1
    lines = {
        number: split_line(line.rstrip("\r"), layout.separator)
        for number, line in enumerate(block.decode().split("\n"), first_line)
        if line.strip(' \t\r,;|"\x1a') and not (line[0] == "#" and kind_of(re.split("[,;\t ]", line)[0]) == TEXT)
    }
    if layout.split_decimals:
        lines, doubtful = join_decimals(lines, width)
        samples.doubtful_lines += doubtful
    for number, cells in list(lines.items()):
        has_more = any(cells[width:]) and layout.kinds[-1] != TEXT
        if has_more and (kind_of(cells[width]) in (NOTHING, TEXT) or len(cells) == layout.padded_width):
            samples.lines_with_more.append(number)
            if not any(cells[:width]):
                del lines[number]
        elif has_more or (len(cells) < needed and not layout.ragged):
            cause = "has a stray separator" if has_more else "was cut short, or holds more than one table"
            raise InputError(f"line {number} has {len(cells)} cells, not {needed}: the file {cause}. Export it again.")
        samples.cells_seen = max(samples.cells_seen, len(cells))
        cells.extend([""] * (width - len(cells)))
    span, samples.rows = slice(samples.rows, samples.rows + len(lines)), samples.rows + len(lines)
    for i, values in samples.numbers.items():
        try:
            values[span] = 0 if i in samples.problems else _numbers(lines, i, layout)
        except InputError as error:
            values[span], samples.problems[i] = 0, str(error)
    for i, stamps in samples.stamps.items():
        stamps.append([cells[i] for cells in lines.values()])


def _numbers(lines: dict[int, list[str]], column: int, layout: Layout) -> list[float]:
    values, unit = [], unit_key(layout.cell_units.get(column, "")) or None
    for number, cells in lines.items():
        try:
            values.append(parse_number(cells[column], layout.notation, unit))
        except ValueError as error:
            if cells[column].lower() not in NO_VALUE and "1.#" not in cells[column]:
                name = _cell(layout.header.names, column) or f"column {column + 1}"
                raise InputError(f"in line {number}, {name} {error}") from None
            values.append(math.nan)
    return values


def _cell(row: Sequence[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def _columns(layout: Layout, samples: _Samples, some_rows: list[list[str]]) -> list[Column]:
    columns, header, note = [], layout.header, " ".join([*layout.notes, *_notes(samples)]) or None
    for i, kind in enumerate(layout.kinds):
        heading, unit = _cell(header.names, i), _cell(header.units, i)
        name, typed = (heading, unit) if unit.strip("-") else split_heading(heading)
        problem = samples.problems.get(i)
        if kind == TEXT:
            values = np.empty(0)
        elif kind == CLOCK:
            values = _seconds(samples.stamps[i], first=len(some_rows))
        else:
            values = samples.numbers[i][: samples.rows]
        if i >= samples.cells_seen:
            problem = f"{heading} has a name and no cells below it. Export the file again."
        is_text = kind == TEXT or (kind == NOTHING and i in samples.problems)
        columns.append(
            Column(
                name,
                values,
                layout.cell_units.get(i) or typed or None,
                header.sample_rate_hz,
                other_names=(heading, *(_cell(row, i) for row in header.other_names)),
                problem=problem,
                note=note,
                is_clock=kind == CLOCK,
                holds="nothing" if i >= samples.cells_seen else "text" if is_text else None,
                words=tuple(_cell(row, i) for row in some_rows) if kind == TEXT else (),
            )
        )
    return columns


def _notes(samples: _Samples) -> Iterator[str]:
    if samples.doubtful_lines:
        yield (
            f"its comma is both separator and decimal mark, and line {listing(samples.doubtful_lines, 5)} splits in "
            "several ways. The way that is nearest to the line before was taken."
        )
    if samples.lines_with_more:
        yield f"what stands beside the table in line {listing(samples.lines_with_more, 5)} is left out."
    if samples.has_numbers_below:
        yield "the last rows stand apart or have no time, as a mean or a sum would, and are left out."


def _seconds(parts: list[pa.ChunkedArray | list[str]], first: int) -> np.ndarray:
    """The time of day in the `first` rows and at the probes. Dates are left aside, as day and month could swap."""
    seconds = np.full(sum(map(len, parts)), np.nan)
    positions, offset = np.union1d(probes(len(seconds)), np.arange(first)), 0
    for part in parts:
        for position in positions[(positions >= offset) & (positions < offset + len(part))].tolist():
            if match := _TIME_OF_DAY.search(str(part[position - offset])):
                hours, minutes, second, thousandths = (float((g or "0").replace(",", ".")) for g in match.groups())
                if not match[1] and len(match[3]) == 2 and match.start() > 0:  # After a date, 06:12 has no seconds.
                    hours, minutes, second = minutes, second, 0
                seconds[position] = 3600 * hours + 60 * minutes + second + thousandths / 1000
        offset += len(part)
    return seconds
