"""Delimited text. PyArrow parses the samples, and only a block that it refuses is read line by line."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.csv

from toolwear.errors import InputError
from toolwear.formats.arrow import floats
from toolwear.formats.column import Column, probes, require_room
from toolwear.formats.layout import (
    CLOCK,
    NO_VALUE,
    NOTHING,
    NUMBER,
    TEXT,
    TIME_OF_DAY,
    Layout,
    find_layout,
    kind_of,
    split_line,
)
from toolwear.text.units import split_heading
from toolwear.text.values import parse_number

_HEAD_BYTES = 2**16
_STRETCH_BYTES = 2**25
"""What PyArrow gets at a time: enough for its threads, and little enough for its memory to be used again."""
_BLOCK_BYTES = 2**18
_FOOTER_LINES = 40
_BARE_ROW = re.compile(rb"\n[,;\t|\" ]+\r?(?:\n|\Z)")
_NULLS = ["", "NaN", "nan", "NA", "N/A", "n/a", "null", "NULL", "#N/A", "-"]


@dataclass
class _Samples:
    """The columns, as they are gathered block by block."""

    numbers: dict[int, np.ndarray]
    stamps: dict[int, list[pa.ChunkedArray | list[str]]]
    problems: dict[int, str] = field(default_factory=dict)
    rows: int = 0
    cells_seen: int = 0


def read(data: bytes, limit_bytes: int) -> list[Column]:
    """`data` is UTF-8."""
    data, lines = head_of(data)
    require_room(0, limit_bytes, max(max(map(line.count, ",;\t")) for line in lines[-2:]))
    return read_as(data, find_layout(lines), limit_bytes)


def head_of(data: bytes) -> tuple[bytes, list[str]]:
    """The text with line ends that can be counted, and its first whole lines."""
    if b"\0" in data[:1024]:
        raise InputError("it is no signal file of a known kind. Export it as CSV, TDMS, WAV, MATLAB, HDF5 or Parquet.")
    if data.count(b"\r", 0, _HEAD_BYTES) > data.count(b"\r\n", 0, _HEAD_BYTES + 1):
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    end = len(data) if len(data) <= _HEAD_BYTES else data.rfind(b"\n", 0, _HEAD_BYTES)
    if end < 0:
        raise InputError("its first line is longer than 64 KiB. Export a column a channel and a row a sample.")
    return data, data[:end].decode().replace("\r", "").rstrip("\n").split("\n")


def read_as(data: bytes, layout: Layout, limit_bytes: int) -> list[Column]:
    begin = 0
    for _ in range(layout.start):
        begin = data.find(b"\n", begin) + 1 or len(data)
    end = _end_of_samples(data, begin, layout)
    most_rows, width = _count_lines(memoryview(data)[begin:end]) + 1, len(layout.kinds)
    require_room(8 * most_rows * width, limit_bytes, width)
    samples = _Samples(
        numbers={i: np.empty(most_rows) for i, kind in enumerate(layout.kinds) if kind in (NUMBER, NOTHING)},
        stamps={i: [] for i, kind in enumerate(layout.kinds) if kind == CLOCK},
    )
    line, counted = layout.start + 1, begin
    for stretch in _blocks(data, begin, end, _STRETCH_BYTES):
        if not _parse_at_once(memoryview(data)[stretch], layout, samples):
            for block in _blocks(data, stretch.start, stretch.stop, _BLOCK_BYTES):
                if block == stretch or not _parse_at_once(memoryview(data)[block], layout, samples):
                    line, counted = line + _count_lines(memoryview(data)[counted : block.start]), block.start
                    _parse_by_line(data[block], line, layout, samples)
    return _columns(layout, samples)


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


def _end_of_samples(data: bytes, begin: int, layout: Layout) -> int:
    """Where the samples end, before blank lines and a footer such as `Mean;1,5;2,5`."""
    end = len(data)
    for _ in range(_FOOTER_LINES):
        last = max(data.rfind(b"\n", begin, end - 1) + 1, begin)
        if last == begin or end - last > _HEAD_BYTES:
            break
        cells = split_line(data[last:end].decode().strip("\r\n\x1a"), layout.separator) or [""]
        labelled = layout.kinds[0] != TEXT and kind_of(cells[0]) == TEXT and re.match(r"\W*[^\W\d]{3}|[#`*=]", cells[0])
        if any(cells) and not labelled:
            break
        end = last
    return end


def _parse_at_once(text: memoryview, layout: Layout, samples: _Samples) -> bool:
    if layout.split_decimals:
        return False
    if layout.separator == " ":
        text = _single_spaces(np.frombuffer(text, np.uint8)).data
    first = bytes(text[:_HEAD_BYTES]).lstrip(b"\r\n").split(b"\n", 1)[0].decode(errors="ignore")
    count = len(split_line(first, layout.separator))
    if count <= _last_filled(layout) or count > len(layout.kinds) + 1:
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
            floats(table[str(i)], out=values[span])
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
    numbers: dict[int, list[float]] = {i: [] for i in samples.numbers}
    stamps: dict[int, list[str]] = {i: [] for i in samples.stamps}
    width, needed = len(layout.kinds), _last_filled(layout) + 1
    for number, line in enumerate(block.decode().split("\n"), first_line):
        if not line.strip(' \t\r,;|"\x1a') or (line[0] == "#" and kind_of(re.split("[,;\t ]", line)[0]) == TEXT):
            continue
        cells = split_line(line.rstrip("\r"), layout.separator)
        if layout.split_decimals:
            cells = _join_decimals(cells, width, number)
        if len(cells) < needed or (any(cells[width:]) and layout.kinds[-1] != TEXT):
            cause = "was cut short, or holds more than one table" if len(cells) < needed else "has a stray separator"
            raise InputError(f"line {number} has {len(cells)} cells, not {needed}: the file {cause}. Export it again.")
        samples.cells_seen = max(samples.cells_seen, len(cells))
        cells += [""] * (width - len(cells))
        for i, values in numbers.items():
            try:
                values.append(0.0 if i in samples.problems else parse_number(cells[i], layout.notation))
            except ValueError as error:
                values.append(math.nan)
                if cells[i].lower() not in NO_VALUE and "1.#" not in cells[i]:
                    name = layout.names[i] if i < len(layout.names) and layout.names[i] else f"column {i + 1}"
                    samples.problems.setdefault(i, f"in line {number}, {name} {error}")
        for i, texts in stamps.items():
            texts.append(cells[i])
    start = samples.rows
    for i, values in numbers.items():
        samples.rows = start + len(values)
        samples.numbers[i][start : samples.rows] = values
    for i, texts in stamps.items():
        samples.stamps[i].append(texts)


def _join_decimals(cells: list[str], width: int, line: int) -> list[str]:
    """The numbers of a line whose commas are both separators and decimal marks, if only one reading fits.

    A fraction has no sign, and a whole part no leading zero. Where some fractions are left out, none is a bare 0.
    """
    cells = cells[:-1] if not cells[-1] else cells
    readings: dict[tuple[int, int], list[list[str]]] = {(0, 0): [[]]}
    for at in range(min(len(cells), 2 * width)):
        fraction = cells[at + 1] if at + 1 < len(cells) else ""
        has_fraction = fraction[:1].isdigit() and (fraction != "0" or len(cells) == 2 * width)
        if not re.match(r"-?0\d", cells[at]):
            for count in range((at + 1) // 2, min(at + 1, width)):
                for done in readings.get((at, count), [])[:2]:
                    readings.setdefault((at + 1, count + 1), []).append([*done, cells[at]])
                    if has_fraction:
                        readings.setdefault((at + 2, count + 1), []).append([*done, f"{cells[at]}.{fraction}"])
    found = readings.get((len(cells), width), [])
    if len(found) != 1:
        raise InputError(
            f"line {line} can't be split into {width} numbers in one way, as its comma is both separator and "
            "decimal mark. Export it with semicolons, or with decimal points."
        )
    return found[0]


def _columns(layout: Layout, samples: _Samples) -> list[Column]:
    columns = []
    for i, kind in enumerate(layout.kinds):
        heading, unit, group = (row[i] if i < len(row) else "" for row in (layout.names, layout.units, layout.groups))
        name, typed = (heading, unit) if unit.strip("-") else split_heading(heading)
        problem = samples.problems.get(i)
        if kind == TEXT:
            values, problem = np.empty(0), f"{heading or f'column {i + 1}'} holds text, not numbers. Choose another."
        elif kind == CLOCK:
            values = _seconds(samples.stamps[i])
        else:
            values = samples.numbers[i][: samples.rows]
        if i >= samples.cells_seen:
            problem = f"{heading} has a name and no cells below it. Export the file again."
        columns.append(
            Column(
                name,
                values,
                typed or None,
                layout.sample_rate_hz,
                other_names=(heading, f"{group} {heading}", group) if group else (heading,),
                problem=problem,
                is_clock=kind == CLOCK,
                is_text=kind == TEXT or (kind == NOTHING and problem is not None),
            )
        )
    return columns


def _seconds(parts: list[pa.ChunkedArray | list[str]]) -> np.ndarray:
    """The time of day at the probes. Dates are left aside, so their order of day and month can't mislead."""
    seconds = np.full(sum(map(len, parts)), np.nan)
    positions, offset = probes(len(seconds)), 0
    for part in parts:
        for position in positions[(positions >= offset) & (positions < offset + len(part))].tolist():
            if match := TIME_OF_DAY.search(str(part[position - offset])):
                hours, minutes, second, thousandths = (float((g or "0").replace(",", ".")) for g in match.groups())
                seconds[position] = 3600 * hours + 60 * minutes + second + thousandths / 1000
        offset += len(part)
    return seconds
