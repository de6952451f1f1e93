"""How a text export is laid out: its separator, where the samples begin, and what each column holds."""

import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from toolwear.errors import InputError
from toolwear.formats.cells import CLOCK, NOTHING, NUMBER, TEXT, find_separator, kind_of, split_line
from toolwear.formats.header import Header, header_rows, is_label, read_header
from toolwear.formats.non_data_rows import MOST_ABOVE, ROWS_COMPARED, count_above, is_part_of_header
from toolwear.formats.split_decimals import has_split_decimals
from toolwear.text.names import listing
from toolwear.text.values import Notation, notation_of, split_quantity

HEAD_BYTES = 2**16
_LONE_RETURN = re.compile(rb"\r[^\n]")
_REMARK = re.compile(r'\s*(#(?!N/A|[A-Z/0]+!)|%|//|"?[^\W\d][^,;\t|:]*:"?(\s|[,;|]|$))')
"""A comment, or a line of a preamble such as `Cycle No:,1`."""
_BEGINS_WITH_NUMBER = re.compile(r'[\s,;|"]*[-+−]?[.,]?\d')
_ONLY_NUMBERS = re.compile(r"[-+.,;|\s\deE]*\d[.,;|\s]*")
_NO_SAMPLES = (
    "it holds a header or text, and no samples. Export a column of numbers a channel, below at most 64 KiB of header."
)
_LAST_ROWS = 15
"""So many of the last lines decide what each column holds."""
_FIRST_ROWS = 5
"""So many of the first lines help to decide how its numbers are written."""


@dataclass(frozen=True)
class Layout:
    separator: str
    """A space stands for any run of spaces."""
    start: int
    """The line of the first sample, from 0."""
    kinds: tuple[str, ...]
    """What each column mostly holds."""
    notation: Notation
    header: Header
    cell_units: Mapping[int, str] = field(default_factory=dict)
    """For a column whose numbers have a unit behind them."""
    padded_width: int = 0
    """The cells of a line, with the empty ones that a spreadsheet adds when something stands beside the table."""
    split_decimals: bool = False
    """The comma is both the separator and the decimal mark."""
    ragged: bool = False
    """Some channels have fewer samples than others, so a line may end early."""
    notes: Sequence[str] = ()
    """On numbers above the samples that are left out."""

    @property
    def least_width(self) -> int:
        """The cells that a line needs, which is up to the last column of numbers or times."""
        return max(i for i, kind in enumerate(self.kinds) if kind in (NUMBER, CLOCK)) + 1


def head_of(data: bytes) -> tuple[bytes, list[str]]:
    """The text with line ends that can be counted, and its first whole lines."""
    if data.find(b"\r", 0, HEAD_BYTES) >= 0 and _LONE_RETURN.search(data, 0, HEAD_BYTES):
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    end = len(data) if len(data) <= HEAD_BYTES else data.rfind(b"\n", 0, HEAD_BYTES)
    if end < 0:
        raise InputError("its first line is longer than 64 KiB. Export a column a channel and a row a sample.")
    return data, data[:end].replace(b"\r", b"").decode().rstrip("\n").split("\n")


def find_layout(lines: Sequence[str]) -> Layout:
    """The layout of a file that begins with these lines. The last are taken for samples, and the rest compared."""
    separator, start, kinds, rows = _find_samples(lines)
    above = [line for line in lines[:start] if line.strip(' \t,;|#-=*"')]
    numbered = enumerate(lines[start : start + MOST_ABOVE + ROWS_COMPARED + 2], start + 1)
    first = [(number, cells) for number, line in numbered if any(cells := split_line(line, separator))]
    if is_part_of_header(first[0][1], [cells for _, cells in first[1:]], is_first=not above):
        start, first = start + 1, first[1:]

    headers = header_rows(above, separator, len(kinds))
    named = len(headers[0])
    split_decimals = separator == "," and has_split_decimals(rows, named)
    if split_decimals:
        kinds = (NUMBER,) * (named or 1)
    elif named == len(kinds) - 1 > 1 and _counts_rows(rows):
        headers[0] = ["", *headers[0]]  # R writes no heading above its row numbers.
    elif 1 < named < len(kinds) and _is_heading_line(lines[start - 1], headers[0]):
        raise InputError(
            f"it has {named} names above {len(kinds)} columns. If its numbers were split at their decimal commas, "
            "export it again. If not, give each column a name."
        )
    header = read_header(above, headers, separator, len(kinds))
    kinds += (NOTHING,) * (len(header.names) - len(kinds))

    notes = []
    if sum(bool(_ONLY_NUMBERS.fullmatch(line)) for line in above) >= _LAST_ROWS:
        notes.append(f"the numbers above line {start + 1} are of another table, and are left out.")
    if split_decimals:
        return Layout(separator, start, kinds, Notation(), header, split_decimals=True, notes=notes)
    first = first[: MOST_ABOVE + ROWS_COMPARED + 1]
    unlike = count_above([cells for _, cells in first], kinds, is_timed=header.is_timed)
    if left_out := [number for number, _ in first[:unlike]]:
        start = left_out[-1]
        notes.append(f"what stands in line {listing(left_out)} is unlike the samples below it, and is left out.")
    notation, units = _notation_and_units(rows + [cells for _, cells in first[unlike:][:_FIRST_ROWS]], kinds, separator)
    return Layout(separator, start, kinds, notation, header, units, statistics.mode(map(len, rows)), notes=notes)


def _find_samples(lines: Sequence[str]) -> tuple[str, int, tuple[str, ...], list[list[str]]]:
    """The separator, the first line that is like a sample, what each column holds, and the cells of the last lines."""
    last = _last_samples(lines)
    separator = find_separator(last)
    rows = [split_line(line, separator) for line in last]
    start = _start(lines, separator, kinds := _kinds(rows))
    if (below := _last_samples(lines[start:])) != last:  # In a short file, some of the last lines were the header's.
        rows = [split_line(line, separator) for line in below]
        kinds = _kinds(rows)
    is_prose = TEXT in kinds and (len(rows) < 2 or (separator == " " and kinds.count(TEXT) > kinds.count(NUMBER)))
    if NUMBER not in kinds or is_prose:
        raise InputError(_NO_SAMPLES)
    return separator, start, kinds, rows


def _notation_and_units(rows: list[list[str]], kinds: Sequence[str], separator: str) -> tuple[Notation, dict[int, str]]:
    """How the numbers are written, and the unit of each column whose numbers have one behind them."""
    numbers, units = [], dict[int, str]()
    for row in rows:
        for i, cell in enumerate(row[: len(kinds)]):
            if kinds[i] == NUMBER:
                number, unit = (not cell[-1:].isdigit() and split_quantity(cell)) or (cell, "")
                numbers.append(number)
                units = {i: unit} | units if unit else units
    return notation_of(numbers, separator), units


def _is_heading_line(line: str, names: list[str]) -> bool:
    """Whether the line just above the samples is that of the names, and no comment."""
    return names[-1] in line and bool(line.strip()) and not re.match(r"\s*[#%/*]", line)


def _last_samples(lines: Sequence[str]) -> list[str]:
    """The last lines with a number in them. If some begin with it, the others are a preamble or a footer."""
    last = lines[-4 * _LAST_ROWS :]
    numbered = list(islice(filter(_BEGINS_WITH_NUMBER.match, reversed(last)), _LAST_ROWS))[::-1]
    some = (
        numbered
        or [line for line in last if re.search(r"\d", line) and not _REMARK.match(line)]
        or list(filter(_BEGINS_WITH_NUMBER.match, lines))
    )
    if not some:
        raise InputError(_NO_SAMPLES)
    return some[-_LAST_ROWS:]


def _kinds(rows: list[list[str]]) -> tuple[str, ...]:
    """What each column mostly holds. Cells that stick out of a few rows, or stand apart beside them, make no column."""
    columns: list[list[str]] = [[] for _ in range(max(map(len, rows)))]
    for row in rows:
        for column, cell in zip(columns, row, strict=False):
            column.append(kind_of(cell))
    kinds = [max((NUMBER, CLOCK, TEXT), key=each.count) if set(each) != {NOTHING} else NOTHING for each in columns]
    while kinds and (kinds[-1] == NOTHING or (kinds[-1] == NUMBER and 2 * len(columns[len(kinds) - 1]) < len(rows))):
        kinds.pop()
    for gap in (i for i, kind in enumerate(kinds) if kind == NOTHING and NUMBER in kinds[:i]):
        if all(2 * (len(each) - each.count(NOTHING)) < len(rows) for each in columns[gap:]):
            return tuple(kinds[:gap])
    return tuple(kinds)


def _start(lines: Sequence[str], separator: str, kinds: Sequence[str]) -> int:
    """The first line that is like the samples, or the damaged ones just above it, which must not pass for a header."""
    numeric = [i for i, kind in enumerate(kinds) if kind != TEXT]
    width = max((i for i, kind in enumerate(kinds) if kind == NUMBER), default=0) + 1

    def cells_of(line: str) -> list[str]:
        return [] if _REMARK.match(line) else split_line(line, separator)

    def is_sample(cells: list[str]) -> bool:
        found = [kind_of(cells[i]) for i in numeric if i < len(cells)]
        return len(cells) >= width and NUMBER in found and TEXT not in found

    def is_damaged_sample(cells: list[str], is_first_line: bool) -> bool:
        """`Rate,2500` is a preamble and `Time,1,2` a header, but `0.1,oops` and `nan,nan` are samples."""
        found = [kind_of(cells[i]) for i in numeric if i < len(cells)]
        if not found or not "".join(cells).strip("-") or is_label(cells[0]):
            return False
        if found.count(CLOCK) > kinds.count(CLOCK):  # The time at which the recording began.
            return False
        if TEXT not in found or (kind_of(cells[0]) == kinds[0] != TEXT and len(cells) >= width and not is_first_line):
            return True
        begins_with_word = cells[0] and not re.search(r"\d", cells[0]) and not any("." in cell for cell in cells[2:])
        return found.count(NUMBER) >= found.count(TEXT) and not begins_with_word

    start = next((i for i, line in enumerate(lines) if is_sample(cells_of(line))), len(lines))
    while 0 < start < len(lines) and is_damaged_sample(cells_of(lines[start - 1]), is_first_line=start == 1):
        start -= 1
    return start


def _counts_rows(rows: list[list[str]]) -> bool:
    return all(row[0].isdecimal() and int(row[0]) == int(rows[0][0]) + i for i, row in enumerate(rows))
