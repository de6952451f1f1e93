"""How a text export is laid out: its separator, where the samples begin, and what each column holds."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from toolwear.errors import InputError
from toolwear.formats.cells import CLOCK, NOTHING, NUMBER, TEXT, find_separator, kind_of, split_line
from toolwear.formats.header import Header, header_rows, is_label, read_header
from toolwear.formats.split_decimals import has_split_decimals
from toolwear.formats.strays import MOST_STRAYS, ROWS_COMPARED, count_strays, counts_columns, has_fractions
from toolwear.text.names import listing
from toolwear.text.values import Notation, notation_of, split_quantity

_REMARK = re.compile(r'\s*(#(?!N/A|[A-Z/0]+!)|%|//|"?[^\W\d][^,;\t|:]*:"?(\s|[,;|]|$))')
"""A comment, or a line of a preamble such as `Cycle No:,1`."""
_BEGINS_WITH_NUMBER = re.compile(r'[\s,;|"]*[-+−]?[.,]?\d')
_START_TIME = re.compile(r"\s*((19|20)\d\d([ ,;\t]+\d\d?){5}(\.\d+)?|(1\d{9}(\d{3})?(\.\d+)?[ ,;\t]*)+)[\s,;]*")
"""A line that gives the start as mere numbers: `2027 01 31 06 12 09`, or the seconds since 1970."""
_ONLY_NUMBERS = re.compile(r"[-+.,;|\s\deE]*\d[.,;|\s]*")
_NO_SAMPLES = (
    "it holds a header or text, and no samples. Export a column of numbers a channel, below at most 64 KiB of header."
)
_VOTERS = 15
"""The last lines, which decide what a column holds."""
_FIRST_VOTERS = 5
"""The first lines, which also have a say in how its numbers are written."""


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
    notes: tuple[str, ...] = ()
    """On numbers above the samples that are left out."""


def find_layout(lines: Sequence[str]) -> Layout:
    """The last lines given are taken for samples, and the rest is judged by how it resembles them."""
    voters = _voters(lines)
    separator = find_separator(voters)
    rows = [split_line(line, separator) for line in voters]
    kinds = _kinds(rows)
    start = _start(lines, separator, kinds)
    if (below := _voters(lines[start:])) != voters:  # In a short file, lines of the header had a vote.
        rows = [split_line(line, separator) for line in below]
        kinds = _kinds(rows)
    is_prose = TEXT in kinds and (len(rows) < 2 or (separator == " " and kinds.count(TEXT) > kinds.count(NUMBER)))
    if NUMBER not in kinds or is_prose:
        raise InputError(_NO_SAMPLES)
    above = [line for line in lines[:start] if line.strip(' \t,;|#-=*"')]
    headers = header_rows(above, separator, len(kinds))
    if (_is_column_count(lines[start], separator, rows[1:]) and not above) or _is_start_time(lines, start):
        start += 1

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
    if sum(bool(_ONLY_NUMBERS.fullmatch(line)) for line in above) >= _VOTERS:
        notes.append(f"the numbers above line {start + 1} are of another table, and are left out.")
    padded_width = Counter(map(len, rows)).most_common(1)[0][0]
    first = _first_rows(lines, start, separator)
    strays = 0 if split_decimals else count_strays(list(first.values()), kinds, is_timed=header.begins_with_time)
    if left_out := list(first)[:strays]:
        start = left_out[-1]
        notes.append(f"what stands in line {listing(left_out)} is unlike the samples below it, and is left out.")
    rows += list(first.values())[strays : strays + _FIRST_VOTERS]
    cells = [(i, cell) for row in rows for i, cell in enumerate(row[: len(kinds)]) if kinds[i] == NUMBER]
    quantities = {
        i: quantity for i, cell in cells[::-1] if not cell[-1:].isdigit() and (quantity := split_quantity(cell))
    }
    numbers = [*(cell for _, cell in cells), *(number for number, _ in quantities.values())]
    notation = Notation() if split_decimals else notation_of(numbers, separator)
    cell_units = {i: unit for i, (_, unit) in quantities.items()}
    return Layout(separator, start, kinds, notation, header, cell_units, padded_width, split_decimals, notes=(*notes,))


def _first_rows(lines: Sequence[str], start: int, separator: str) -> dict[int, list[str]]:
    """By the number of their line, from 1."""
    numbered = enumerate(lines[start : start + MOST_STRAYS + ROWS_COMPARED + 1], start + 1)
    return {number: cells for number, line in numbered if any(cells := split_line(line, separator))}


def _is_start_time(lines: Sequence[str], start: int) -> bool:
    """In a column of such times, the next line has one too."""
    first, second = (bool(_START_TIME.fullmatch(line)) for line in [*lines[start : start + 2], "", ""][:2])
    return first and not second and start + 1 < len(lines)


def _is_heading_line(line: str, names: list[str]) -> bool:
    """Whether the line just above the samples is that of the names, and no comment."""
    return names[-1] in line and bool(line.strip()) and not re.match(r"\s*[#%/*]", line)


def _voters(lines: Sequence[str]) -> list[str]:
    """The last lines with a number in them. If some begin with it, the others are a preamble or a footer."""
    last = lines[-4 * _VOTERS :]
    numbered = list(islice(filter(_BEGINS_WITH_NUMBER.match, reversed(last)), _VOTERS))[::-1]
    some = (
        numbered
        or [line for line in last if re.search(r"\d", line) and not _REMARK.match(line)]
        or list(filter(_BEGINS_WITH_NUMBER.match, lines))
    )
    if not some:
        raise InputError(_NO_SAMPLES)
    return some[-_VOTERS:]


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

    def is_sound(cells: list[str]) -> bool:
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

    start = next((i for i, line in enumerate(lines) if is_sound(cells_of(line))), len(lines))
    while 0 < start < len(lines) and is_damaged_sample(cells_of(lines[start - 1]), is_first_line=start == 1):
        start -= 1
    return start


def _counts_rows(rows: list[list[str]]) -> bool:
    return all(row[0].isdecimal() and int(row[0]) == int(rows[0][0]) + i for i, row in enumerate(rows))


def _is_column_count(line: str, separator: str, rows: list[list[str]]) -> bool:
    """Whether a line is `0,1,2`, which pandas writes above columns that have no names."""
    cells = split_line(line, separator)
    return bool(rows) and counts_columns(cells[1:] if cells[0] == "" else cells, 0) and has_fractions(rows)
