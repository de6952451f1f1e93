"""Delimited text. PyArrow parses the samples, and only a block that it refuses is read line by line."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.csv

from toolwear.errors import InputError
from toolwear.formats.cells import CLOCK, NO_VALUE, NOTHING, NUMBER, TEXT, cell_at, kind_of, split_line
from toolwear.formats.column import Column, clock_positions, from_arrow, require_within_limits, text_positions
from toolwear.formats.layout import HEAD_BYTES, Layout, find_layout, head_of
from toolwear.formats.non_data_rows import ROWS_SEARCHED_FOR_RESULTS, count_results, is_footer
from toolwear.formats.split_decimals import join_decimals
from toolwear.text.names import listing
from toolwear.text.units import split_heading, unit_key
from toolwear.text.values import parse_number

_STRETCH_BYTES = 2**25
"""What PyArrow gets at a time: enough for its threads, and little enough for its memory to be used again."""
_BLOCK_BYTES = 2**18
_TAIL_LINES = 56
_BARE_ROW = re.compile(rb"\n[,;\t|\" ]+\r?(?:\n|\Z)")
_NULLS = ["", "NaN", "nan", "NA", "N/A", "n/a", "null", "NULL", "#N/A", "-", "UNAVAILABLE"]
_TIME_OF_DAY = re.compile(r"(?:(\d{1,2}):)?(\d{1,2}):(\d\d(?:[.,]\d+)?)(?::(\d{3}))?")
_MOST_CHANNELS_IN_ROWS = 16
_BESIDE = "what stands beside the table in line {} is left out."
_DOUBTFUL = (
    "its comma is both separator and decimal mark, and line {} splits in several ways. "
    "The way that is nearest to the line before was taken."
)


@dataclass
class _Samples:
    """The columns, as they are gathered block by block."""

    numbers: dict[int, np.ndarray]
    texts: dict[int, list[pa.ChunkedArray | list[str]]]
    """Of each column of words or dates, a part for each block."""
    problems: dict[int, str] = field(default_factory=dict)
    noted_lines: dict[str, list[int]] = field(default_factory=lambda: {_DOUBTFUL: [], _BESIDE: []})
    rows: int = 0
    widest_row: int = 0

    def add_rows(self, count: int) -> slice:
        self.rows += count
        return slice(self.rows - count, self.rows)

    def texts_at(self, column: int, positions: np.ndarray) -> Iterator[str]:
        for part in self.texts[column]:
            yield from (str(part[at]) for at in positions[(positions >= 0) & (positions < len(part))].tolist())
            positions = positions - len(part)


def read(data: bytes, limit_bytes: int) -> list[Column]:
    """`data` is UTF-8."""
    data, lines = head_of(data)
    require_within_limits(0, limit_bytes, max(max(map(line.count, ",;\t")) for line in lines[-2:]))
    layout = find_layout(lines)
    columns = read_as(data, layout, limit_bytes)
    if _has_channels_in_rows(layout, rows := max(len(column.values) for column in columns)):
        remedy = "Export a column a channel, and a row a sample"
        raise InputError(f"it has {len(columns)} columns of {rows} rows. {remedy}.")
    return columns


def _has_channels_in_rows(layout: Layout, rows: int) -> bool:
    """Whether a table is wider than long, and has names at its left or none of their own above its columns."""
    width, names = len(layout.kinds), layout.header.names
    is_labelled = layout.kinds[0] == TEXT
    if width <= _MOST_CHANNELS_IN_ROWS:
        return is_labelled and not names and width > 2 * rows
    only_numbered = len({re.sub(r"\d+", "", name) for name in names[1:]}) <= 1
    return width > rows and (is_labelled or not names or (only_numbered and rows <= _MOST_CHANNELS_IN_ROWS))


def read_as(data: bytes, layout: Layout, limit_bytes: int) -> list[Column]:
    begin = 0
    for _ in range(layout.start):
        begin = data.find(b"\n", begin) + 1 or len(data)
    end, notes = _end_of_samples(data, begin, layout)
    most_rows, width = _count_lines(memoryview(data)[begin : end - 1]) + 1, len(layout.kinds)
    require_within_limits(8 * most_rows * width, limit_bytes, width)
    numeric = [i for i, kind in enumerate(layout.kinds) if kind in (NUMBER, NOTHING)]
    numbers = dict(zip(numeric, np.empty((len(numeric), most_rows)), strict=True))
    samples = _Samples(numbers, {i: [] for i in range(width) if i not in numbers})
    line, counted = layout.start + 1, begin
    for stretch in _blocks(data, begin, end, _STRETCH_BYTES):
        if not _parse_at_once(memoryview(data)[stretch], layout, samples):
            for block in _blocks(data, stretch.start, stretch.stop, _BLOCK_BYTES):
                if block == stretch or not _parse_at_once(memoryview(data)[block], layout, samples):
                    line, counted = line + _count_lines(memoryview(data)[counted : block.start]), block.start
                    _parse_by_line(data[block], line, layout, samples)
    notes = [*layout.notes, *(note.format(listing(at, 5)) for note, at in samples.noted_lines.items() if at), *notes]
    return [_column(i, layout, samples, " ".join(notes) or None) for i in range(width)]


def _end_of_samples(data: bytes, begin: int, layout: Layout) -> tuple[int, list[str]]:
    """Where a footer and results begin, and a note if there are results."""

    def cells_of(line: bytes) -> list[str]:
        return split_line(line.decode().strip("\r\x1a"), layout.separator)

    lines = data[max(begin, len(data) - HEAD_BYTES) :].rsplit(b"\n", _TAIL_LINES)[1:]
    kept = len(lines)
    while kept and is_footer(cells_of(lines[kept - 1]), layout.kinds):
        kept -= 1
    rows = [] if layout.split_decimals else list(map(cells_of, lines[:kept][-ROWS_SEARCHED_FOR_RESULTS:]))
    results = count_results(rows, layout.kinds, is_timed=layout.header.is_timed)
    note = "the last rows stand apart or have no time, as a mean or a sum would, and are left out."
    return len(data) - len(b"\n".join(lines[kept - results :])), [note] if results else []


def _count_lines(text: memoryview) -> int:
    parts = (np.frombuffer(text[i : i + _BLOCK_BYTES], np.uint8) for i in range(0, len(text), _BLOCK_BYTES))
    return sum(int(np.count_nonzero(part == ord("\n"))) for part in parts)


def _blocks(data: bytes, begin: int, end: int, size: int) -> Iterator[slice]:
    while begin < end:
        stop = data.find(b"\n", begin + size, end) + 1 or end
        if stop - begin > size + HEAD_BYTES:
            raise InputError("it has a line longer than 64 KiB among its samples. Export it again.")
        yield slice(begin, stop)
        begin = stop


def _parse_at_once(text: memoryview, layout: Layout, samples: _Samples) -> bool:
    """Adds a block to the samples, and says whether PyArrow could read it."""
    if layout.split_decimals or layout.cell_units:
        return False
    if layout.separator == " ":
        text = _single_spaces(np.frombuffer(text, np.uint8)).data
    first = bytes(text[:HEAD_BYTES]).lstrip(b"\r\n").split(b"\n", 1)[0].decode(errors="ignore")
    count, marks = len(split_line(first, layout.separator)), layout.notation.decimal_marks
    if not layout.least_width <= count <= max(len(layout.kinds) + 1, layout.padded_width):
        return False
    # A further column comes of a trailing separator, and must be empty.
    by_column = dict.fromkeys(samples.numbers, pa.float64()) | dict.fromkeys(samples.texts, pa.string())
    types = {str(i): by_column.get(i, pa.null()) for i in range(count)}
    has_decimal_comma = marks == "," or ("," in marks and layout.separator != "," and "," in first)
    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)),
            pyarrow.csv.ReadOptions(column_names=list(types), use_threads=len(text) > 2**21),
            pyarrow.csv.ParseOptions(delimiter=layout.separator),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                null_values=_NULLS,
                decimal_point="," if has_decimal_comma else ".",
            ),
        ).columns
    except pa.ArrowInvalid:
        return False
    rows = len(columns[0])
    if all(columns[i].null_count for i in samples.numbers if i < count) and re.search(_BARE_ROW, text):
        return False
    if samples.rows + rows > len(next(iter(samples.numbers.values()))):
        return False  # PyArrow also ends a row at a stray carriage return.
    span, samples.widest_row = samples.add_rows(rows), max(samples.widest_row, count)
    for i, values in samples.numbers.items():
        if i < count:
            from_arrow(columns[i], out=values[span])
        else:
            values[span] = np.nan
    for i, parts in samples.texts.items():
        parts.append(columns[i] if i < count else [""] * rows)
    return True


def _single_spaces(text: np.ndarray) -> np.ndarray:
    """Aligned columns with one space between them, and none at either end of a line."""
    blank = (text == 32) | (text == 9) | (text == 13)
    text = text[~(blank & np.concatenate(([True], blank[:-1] | (text[:-1] == 10))))]
    blank = (text == 32) | (text == 9) | (text == 13)
    text[blank] = 32
    return text[~(blank & np.concatenate((text[1:] == 10, [True])))]


def _parse_by_line(block: bytes, first_line: int, layout: Layout, samples: _Samples) -> None:
    width, needed = len(layout.kinds), layout.least_width
    lines = {
        number: split_line(line.rstrip("\r"), layout.separator)
        for number, line in enumerate(block.decode().split("\n"), first_line)
        if line.strip(' \t\r,;|"\x1a') and not (line[0] == "#" and kind_of(re.split("[,;\t ]", line)[0]) == TEXT)
    }
    if layout.split_decimals:
        lines, doubtful = join_decimals(lines, width)
        samples.noted_lines[_DOUBTFUL] += doubtful
    for number, cells in list(lines.items()):
        has_more = any(cells[width:]) and layout.kinds[-1] != TEXT
        if has_more and (kind_of(cells[width]) in (NOTHING, TEXT) or len(cells) == layout.padded_width):
            samples.noted_lines[_BESIDE].append(number)
            if not any(cells[:width]):
                del lines[number]
        elif has_more or (len(cells) < needed and not layout.ragged):
            cause = "has a stray separator" if has_more else "was cut short, or holds more than one table"
            raise InputError(f"line {number} has {len(cells)} cells, not {needed}: the file {cause}. Export it again.")
        samples.widest_row = max(samples.widest_row, len(cells))
        cells.extend([""] * (width - len(cells)))
    span = samples.add_rows(len(lines))
    for i, values in samples.numbers.items():
        try:
            values[span] = 0 if i in samples.problems else _numbers(lines, i, layout)
        except InputError as error:
            values[span], samples.problems[i] = 0, str(error)
    for i, parts in samples.texts.items():
        parts.append([cells[i] for cells in lines.values()])


def _numbers(lines: dict[int, list[str]], column: int, layout: Layout) -> list[float]:
    values, unit = [], unit_key(layout.cell_units.get(column, "")) or None
    for number, cells in lines.items():
        try:
            values.append(parse_number(cells[column], layout.notation, unit))
        except ValueError as error:
            if cells[column].lower() not in NO_VALUE and "1.#" not in cells[column]:
                name = cell_at(layout.header.names, column) or f"column {column + 1}"
                raise InputError(f"in line {number}, {name} {error}") from None
            values.append(math.nan)
    return values


def _column(i: int, layout: Layout, samples: _Samples, note: str | None) -> Column:
    header, kind, problem = layout.header, layout.kinds[i], samples.problems.get(i)
    heading, unit = cell_at(header.names, i), cell_at(header.units, i)
    name, unit = (heading, unit) if unit.strip("-") else split_heading(heading)
    values, holds = samples.numbers.get(i, np.empty(0))[: samples.rows], None
    words = tuple(map(str.strip, samples.texts_at(i, text_positions(samples.rows)))) if kind == TEXT else ()
    if i >= samples.widest_row:
        holds, problem = "nothing", f"{heading} has a name and no cells below it. Export the file again."
    elif kind == TEXT or (kind == NOTHING and problem):
        holds = "text"
    elif kind == CLOCK:
        values, positions = np.full(samples.rows, np.nan), clock_positions(samples.rows)
        if TEXT in layout.kinds:  # The words are compared with their times, to tell a log of items.
            positions = np.union1d(positions, text_positions(samples.rows))
        values[positions] = list(map(_seconds_of_day, samples.texts_at(i, positions)))
    unit, rate_hz = layout.cell_units.get(i) or unit or None, cell_at(header.sample_rates_hz, i) or None
    other_names = (heading, *(cell_at(row, i) for row in header.other_names))
    return Column(name, values, unit, rate_hz, other_names, problem, note, kind == CLOCK, holds, words)


def _seconds_of_day(stamp: str) -> float:
    """NaN if there is no time of day. The date is left aside, as day and month could swap."""
    if not (match := _TIME_OF_DAY.search(stamp)):
        return math.nan
    hours, minutes, seconds, thousandths = (float(part.replace(",", ".")) for part in match.groups("0"))
    if not match[1] and len(match[3]) == 2 and match.start() > 0:  # After a date, 06:12 has no seconds.
        hours, minutes, seconds = minutes, seconds, 0
    return 3600 * hours + 60 * minutes + seconds + thousandths / 1000
