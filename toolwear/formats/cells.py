"""The cells of any table, be it a signal export, a pass table or a list: how they are separated, and what they hold."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from toolwear.text.values import EMPTY, is_number, split_quantity

Cells = list[Any]
"""One row: text without the spaces around it. A workbook also gives numbers, truth values and times."""
Line = tuple[int, Cells]
"""A row that is not empty, with its number as a spreadsheet shows it."""
IsHeader = Callable[[list[str]], bool]

ROWS_ABOVE_HEADER = 100
NUMBER, CLOCK, TEXT, NOTHING = "number", "clock", "text", "nothing"
NO_VALUE = EMPTY | {"inf", "-inf", "+inf", "infinity", "-infinity", "-nan", "unavailable"}
NO_VALUE |= {"#div/0!", "#value!", "#ref!", "#num!"}
NO_VALUE |= {"over", "+over", "-over", "overrange", "burnout", "err", "error", "bad", "invalid"}  # As loggers write.

_PLAIN = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")
_DIGIT = re.compile(r"\d")
_STAMP = re.compile(
    r"\d{1,4}([-./])(\d\d?|[A-Za-z]{3})\1\d{2,4}"
    r"|[\w ./-]{0,30}?\d:\d\d(:\d\d)?([.,:]\d+)? ?([A-Z]{1,4}|[-+][\d:]+)?( \d{4})?"
)
_SEPARATORS = "\t;|,"


def find_separator(lines: Sequence[str], is_header: IsHeader | None = None) -> str:
    """The separator that gives the widest header. With no header, the one that makes the most of the lines numbers."""
    widths: Counter[str] = Counter()
    for separator in _SEPARATORS if is_header else ():
        rows = ([cell.strip(' "') for cell in line.split(separator)] for line in lines if separator in line)
        widths[separator] = len(next(filter(is_header, rows), []))
    candidates = _SEPARATORS if is_header else f"{_SEPARATORS} "
    return (+widths or Counter(_separator_of(line, candidates) for line in lines or [""])).most_common(1)[0][0]


def _separator_of(line: str, candidates: str) -> str:
    """The separator that leaves the least text. Words have spaces too, so a space must leave none."""

    def text_left(separator: str) -> float:
        cells = split_line(line, separator)
        kinds = list(map(kind_of, cells))
        text = sum(len(cell) for cell, kind in zip(cells, kinds, strict=True) if kind == TEXT)
        return math.inf if NUMBER not in kinds else text * (1000 if separator == " " else 1)

    present = [separator for separator in candidates if separator in line.strip(" ")] or [","]
    return present[0] if len(present) == 1 else min(present, key=text_left)


def split_line(line: str, separator: str) -> list[str]:
    """A space as the separator stands for any run of spaces."""
    if '"' in line:
        cells = next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True), [])
    else:
        cells = re.split(r"[ \t]+", line.strip()) if separator == " " else line.split(separator)
    return list(map(str.strip, cells))


def kind_of(cell: str) -> str:
    """A number may have its unit behind it, as `40%` has."""
    if _PLAIN.fullmatch(cell):
        return NUMBER
    if cell.lower() in NO_VALUE:
        return NOTHING
    if not _DIGIT.search(cell):
        return TEXT
    if len(cell) < 60 and _STAMP.fullmatch(cell):
        return CLOCK
    return NUMBER if is_number(cell) or split_quantity(cell) else TEXT


def is_numeric(cell: object) -> bool:
    """Whether a cell holds a plain number, as text or not."""
    return cell.isdecimal() or is_number(cell) if isinstance(cell, str) else isinstance(cell, int | float)


def cell_at(cells: Sequence[Any], column: int | None) -> Any:
    """The cell, or empty text if the row has no such column."""
    return cells[column] if column is not None and column < len(cells) else ""


def filled_texts(cells: Iterable[object]) -> list[str]:
    return [str(cell) for cell in cells if cell != ""]
