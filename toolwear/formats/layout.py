"""How a text export is laid out: its separator, where the samples begin, and the names and units above them."""

import csv
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from toolwear.errors import InputError
from toolwear.text.names import key
from toolwear.text.units import SECONDS, is_unit, unit_key
from toolwear.text.values import EMPTY, Notation, is_number, notation_of, parse_number

NUMBER, CLOCK, TEXT, NOTHING = "number", "clock", "text", "nothing"
NO_VALUE = EMPTY | {"inf", "-inf", "+inf", "infinity", "-infinity", "-nan", "#div/0!", "#value!", "#ref!", "#num!"}
TIME_OF_DAY = re.compile(r"(?:(\d{1,2}):)?(\d{1,2}):(\d\d(?:[.,]\d+)?)(?::(\d{3}))?")

_SEPARATORS = "\t;|, "
_STAMP = re.compile(
    r"\d{1,4}([-./])(\d\d?|[A-Za-z]{3})\1\d{2,4}"
    r"|[\w ./-]{0,30}?\d:\d\d(:\d\d)?([.,:]\d+)? ?([A-Z]{1,4}|[-+][\d:]+)?( \d{4})?"
)
_REMARK = re.compile(r'\s*(#(?!N/A|[A-Z/0]+!)|%|//|"?[^\W\d][^,;\t|:]*:"?(\s|[,;|]|$))')
"""A comment, or a line of a preamble such as `Cycle No:,1`."""
_BEGINS_WITH_NUMBER = re.compile(r'[\s,;|"]*[-+−]?[.,]?\d')
_NO_SAMPLES = "it holds a header or text, and no samples. Export columns of numbers, below at most 64 KiB of header."
_PLAIN = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")
_RATE = re.compile(
    r"(?:\bsampl(?:e|ing)[ _]?(?:rate|freq(?:uency)?)|\bscan rate|\babtastrate|^\W*fs)(?:_hz)?\s*(?:[\[(](k?)hz[\])])?"
    r"[\s:=,;\"]+(\d[\d.,]*(?:e[-+]?\d+)?)\s*(k(?=hz|s/s))?",
    re.IGNORECASE,
)
_INTERVAL = re.compile(r"sampl(?:e|ing)[ _]?(?:interval|period)\W*(\w?s)\W+(\d[\d.,]*(?:e[-+]?\d+)?)", re.IGNORECASE)
_VOTERS = 15


@dataclass(frozen=True)
class Layout:
    separator: str
    """A space stands for any run of spaces."""
    start: int
    """The line of the first sample, from 0."""
    kinds: tuple[str, ...]
    """What each column mostly holds."""
    notation: Notation
    names: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    """A second row of names, above the first."""
    sample_rate_hz: float | None = None
    split_decimals: bool = False
    """The comma is both the separator and the decimal mark."""


def split_line(line: str, separator: str) -> list[str]:
    if '"' in line:
        cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), [])
    else:
        cells = re.split(r"[ \t]+", line.strip()) if separator == " " else line.split(separator)
    return [cell.strip() for cell in cells]


def kind_of(cell: str) -> str:
    if _PLAIN.fullmatch(cell):
        return NUMBER
    if cell.lower() in NO_VALUE:
        return NOTHING
    if len(cell) < 60 and _STAMP.fullmatch(cell):
        return CLOCK
    return NUMBER if is_number(cell) else TEXT


def find_layout(lines: Sequence[str]) -> Layout:
    """The last lines given are taken for samples, and the rest is judged by how it resembles them."""
    voters = _voters(lines)
    separator = Counter(map(_separator_of, voters)).most_common(1)[0][0]
    start = _start(lines, separator, _kinds([split_line(line, separator) for line in voters]))
    rows = [split_line(line, separator) for line in _voters(lines[start:])]
    kinds = _kinds(rows)
    is_prose = TEXT in kinds and (len(rows) < 2 or (separator == " " and kinds.count(TEXT) > kinds.count(NUMBER)))
    if NUMBER not in kinds or is_prose:
        raise InputError(_NO_SAMPLES)
    above = [line for line in lines[:start] if line.strip(' \t,;|#-=*"')]
    headers = [_header_cells(line, separator, len(kinds)) for line in above[-3:]] or [[]]
    if _is_column_count(lines[start], separator, rows[1:]) and not above:
        start += 1

    named = len(headers[-1])
    split_decimals = separator == "," and _has_split_decimals(rows, named)
    if split_decimals:
        kinds = (NUMBER,) * (named or 1)
    elif named == len(kinds) - 1 > 1 and _counts_rows(rows):
        headers[-1] = ["", *headers[-1]]  # R writes no heading above its row numbers.
    elif 1 < named < len(kinds) and above[-1] == lines[start - 1] and not re.match(r"\s*[#%/*]", above[-1]):
        raise InputError(f"it has {named} names above {len(kinds)} columns. Give each column a name.")

    names, units, groups = _names_and_units(headers, len(kinds))
    kinds += (NOTHING,) * (len(names) - len(kinds))
    rows += [split_line(line, separator) for line in lines[start : start + 5]]
    cells = [cell for row in rows for cell, kind in zip(row, kinds, strict=False) if kind == NUMBER]
    notation = Notation() if split_decimals else notation_of(cells, separator)
    return Layout(separator, start, kinds, notation, names, units, groups, _stated_rate(above), split_decimals)


def _voters(lines: Sequence[str]) -> list[str]:
    """The last lines with a number in them. If some begin with it, the others are a preamble or a footer."""
    some = [line for line in lines[-4 * _VOTERS :] if re.search(r"\d", line) and not _REMARK.match(line)]
    if not some:
        some = [line for line in lines if _BEGINS_WITH_NUMBER.match(line)]
    if not some:
        raise InputError(_NO_SAMPLES)
    return ([line for line in some if _BEGINS_WITH_NUMBER.match(line)] or some)[-_VOTERS:]


def _separator_of(line: str) -> str:
    """The separator that leaves the least text unexplained. Words have spaces too, so a space must leave none."""
    present = [separator for separator in _SEPARATORS if separator in line.strip(" ")] or [","]
    if len(present) == 1:
        return present[0]

    def unexplained(separator: str) -> float:
        cells = split_line(line, separator)
        text = sum(len(cell) for cell in cells if kind_of(cell) == TEXT)
        return math.inf if not any(map(is_number, cells)) else text * (1000 if separator == " " else 1)

    return min(present, key=unexplained)


def _kinds(rows: list[list[str]]) -> tuple[str, ...]:
    """What each column mostly holds. Numbers that stick out of a few rows make no column."""
    columns: list[list[str]] = [[] for _ in range(max(map(len, rows)))]
    for row in rows:
        for column, cell in zip(columns, row, strict=False):
            column.append(kind_of(cell))
    kinds = [max((NUMBER, CLOCK, TEXT), key=each.count) if set(each) != {NOTHING} else NOTHING for each in columns]
    while kinds and (kinds[-1] == NOTHING or (kinds[-1] == NUMBER and 2 * len(columns[len(kinds) - 1]) < len(rows))):
        kinds.pop()
    return tuple(kinds)


def _start(lines: Sequence[str], separator: str, kinds: Sequence[str]) -> int:
    """The first line that is like the samples, or the damaged ones just above it, which must not pass for a header."""
    numeric = [i for i, kind in enumerate(kinds) if kind != TEXT]
    width = max((i for i, kind in enumerate(kinds) if kind == NUMBER), default=0) + 1

    def found(line: str, needed: int = width) -> list[str]:
        cells = [] if _REMARK.match(line) else split_line(line, separator)
        return [kind_of(cells[i]) for i in numeric if i < len(cells)] if len(cells) >= needed else []

    start = next((i for i, each in enumerate(map(found, lines)) if NUMBER in each and TEXT not in each), len(lines))
    while 0 < start < len(lines) and (above := found(lines[start - 1], 1)) and lines[start - 1].strip(' \t,;|"-'):
        cells = split_line(lines[start - 1], separator)
        # `Rate,2500` is a preamble and `Time,1,2` a header, but `0.1,oops` and `nan,nan` are samples.
        labelled = not re.search(r"\d", cells[0]) and not any("." in cell for cell in cells[2:])
        if TEXT in above and (above.count(NUMBER) < above.count(TEXT) or (labelled and cells[0])):
            break
        start -= 1
    return start


def _has_split_decimals(rows: list[list[str]], named: int) -> bool:
    """Whether whole numbers between commas are more than their names, or are padded with zeros as fractions are."""
    if not all(re.fullmatch(r"[-+]?\d*([eE][-+]?\d+)?", cell) for row in rows for cell in row):
        return False
    widest = max(len(row) - (not row[-1]) for row in rows)
    if named or not any(re.match(r"0\d", cell) for row in rows for cell in row[1:]):
        return named < widest <= 2 * named <= 128
    if widest > 2:
        raise InputError("its comma is both separator and decimal mark. Export it with semicolons, or with names.")
    return True


def _counts_rows(rows: list[list[str]]) -> bool:
    return all(row[0].isdecimal() and int(row[0]) == int(rows[0][0]) + i for i, row in enumerate(rows))


def _is_column_count(line: str, separator: str, rows: list[list[str]]) -> bool:
    """Whether a line is `0,1,2`, which pandas writes above columns that have no names."""
    cells = split_line(line, separator)
    counted = cells[1:] if cells[0] == "" else cells
    if counted != [str(i) for i in range(len(counted))] or not rows:
        return False
    return all(any(not cell.lstrip("-").isdigit() for cell in row) for row in rows)


def _header_cells(line: str, separator: str, width: int) -> list[str]:
    """No cells for a line of the preamble."""
    bare = re.sub(r"^\s*(#|%|//) *(?=[^\s,;|])", "", line)
    cells = split_line(bare, separator) or [""]
    is_fact = cells[0].endswith(":") or "=" in cells[0] or (len(cells) <= 2 and is_number(cells[-1]))
    is_title = width > 1 and len(cells) > 1 and not any(cells[1:]) and not is_unit(cells[0])
    if is_fact or is_title or (": " in bare and (bare != line or len(cells) == 1)) or _RATE.search(line[:200]):
        return []
    line = bare
    if separator == " " and len(cells) != width:
        # Names with spaces in them stand further apart, and a unit in brackets belongs to the name before it.
        ways = (re.split(r"\s{2,}|\t", line.strip()), re.split(r"\s+(?![\[(])", line.strip()))
        cells = next((way for way in ways if len(way) == width), cells if '"' in line else [])
    while len(cells) > width and not cells[-1]:
        cells.pop()
    return cells


def _names_and_units(headers: list[list[str]], width: int) -> tuple[tuple[str, ...], ...]:
    """The names, the units and a second row of names, from the lines just above the samples."""
    rows: list[tuple[str, ...]] = []
    for cells in reversed(headers):
        if len(cells) < width:
            break
        rows.append(tuple(cells))
    for i, row in enumerate(rows[:2]):
        filled = [cell for cell in row if cell.strip("-[]() ")]
        bracketed = all(re.fullmatch(r"\[.*\]|\(.*\)", cell) for cell in row if cell)
        named_above = i + 1 < len(rows) and sum(map(bool, rows[i + 1])) >= len(filled)
        if bracketed or (named_above and 2 * sum(map(is_unit, filled)) >= len(filled)):
            units = tuple(
                "" if key(cell) in ("unit", "units") else re.sub(r"^[\[(](.*)[\])]$", r"\1", cell) for cell in row
            )
            return (rows[i + 1] if i + 1 < len(rows) else rows[0] if i else ()), units, ()
    if len(rows) > 1 and len(set(rows[0])) < len(rows[0]) and len(set(rows[1])) == len(rows[1]):
        return rows[1], rows[0], ()
    return (rows[0] if rows else ()), (), (rows[1] if len(rows) > 1 else ())


def _stated_rate(preamble: Sequence[str]) -> float | None:
    for line in (each[:200] for each in preamble):
        if (match := _RATE.search(line)) and is_number(text := match[2].rstrip(".,")):
            kilo = match[1] or match[3]
            # Nobody samples a cut at 2.500 Hz, so there the mark separates thousands.
            return parse_number(text, Notation(",." if kilo else "", grouped=True)) * (1000 if kilo else 1) or None
        if (match := _INTERVAL.search(line)) and is_number(text := match[2].rstrip(".,")):
            interval_s = parse_number(text, Notation(",.")) * SECONDS.get(unit_key(match[1]), 0)
            return 1 / interval_s if interval_s else None
    return None
