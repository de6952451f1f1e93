"""Rows of numbers that adjoin the samples of a text export, and are no samples.

Above the samples they are column numbers, rates, gains or a start time. Below them they are means and sums.
"""

import math
import re
from collections.abc import Sequence
from itertools import pairwise

from toolwear.formats.cells import CLOCK, NUMBER, TEXT, cell_at, kind_of

Rows = Sequence[list[str]]

MOST_ABOVE = 3
ROWS_COMPARED = 8
"""With fewer, the samples may lie close together by chance."""
ROWS_SEARCHED_FOR_RESULTS = 15
_FEWEST_TIMES = 3
_FAR_RANGES = 10
"""A number is far from some samples if it lies this many times their range outside it."""
_START_TIME = re.compile(r"(19|20)\d\d( \d\d?){5}(\.\d+)?|(1\d{9}(\d{3})?(\.\d+)? ?)+")
"""As mere numbers: `2027 01 31 06 12 09`, or the seconds since 1970."""


def is_part_of_header(row: list[str], below: Rows, *, is_first: bool) -> bool:
    """Whether a row is a start time, or the `0,1,2` that pandas writes first above columns that have no names."""
    if not below:
        return False
    is_time, next_is_time = (_START_TIME.fullmatch(" ".join(filter(None, cells))) for cells in (row, below[0]))
    is_numbering = is_first and _numbers_columns(row[1:] if row[0] == "" else row, 0) and _have_fractions(below)
    return bool(is_time and not next_is_time) or is_numbering


def count_above(rows: Rows, kinds: Sequence[str], *, is_timed: bool) -> int:
    """How many of a table's first rows are no samples. With `is_timed`, its first column is headed as the time."""
    most = max(min(MOST_ABOVE, len(rows) - _FEWEST_TIMES), 0)
    unlike = [_is_unlike(rows[at], rows[at + 1 : most], rows[most:], kinds, is_timed=is_timed) for at in range(most)]
    return [*unlike, False].index(False)


def _is_unlike(row: list[str], between: Rows, samples: Rows, kinds: Sequence[str], *, is_timed: bool) -> bool:
    width = max(i for i, kind in enumerate(kinds) if kind == NUMBER) + 1
    if len(row) < width:
        return all(len(each) >= width for each in samples)
    if any(kind == NUMBER and kind_of(cell) == CLOCK for cell, kind in zip(row, kinds, strict=False)):
        return True
    if is_timed and kind_of(row[0]) not in (NUMBER, CLOCK):
        return all(each[0] for each in samples)
    is_whole = all(cell.isdecimal() for cell in row if cell) and _have_fractions(samples)
    if is_whole and width > 1 and (_numbers_columns(row[:width], 0) or _numbers_columns(row[:width], 1)):
        return True
    times = [_number(each, 0) for each in samples[:_FEWEST_TIMES]]
    if is_timed and all(one < other for one, other in pairwise(times)):
        return any(_number(row, 0) >= _number(each, 0) for each in (*between, samples[0]))
    far = (_is_far(row, samples, i) for i, kind in enumerate(kinds) if kind == NUMBER)
    return any(far) if is_whole else all(far)


def is_footer(cells: list[str], kinds: Sequence[str]) -> bool:
    """Whether one of the last rows is empty, or begins with a label, as `Mean;1,5;2,5` does."""
    first = cell_at(cells, 0)
    is_labelled = kinds[0] != TEXT and kind_of(first) == TEXT and re.match(r"\W*[^\W\d]{3}|[#`*=]", first)
    return bool(is_labelled) or not any(cells)


def count_results(rows: Rows, kinds: Sequence[str], *, is_timed: bool) -> int:
    """How many of the last rows are means or sums with no label.

    Such rows have no time. In a file with no times, they stand below an empty line, or are far from the samples.
    """
    if is_timed or kinds[0] == CLOCK:
        untimed = [at for at, cells in enumerate(rows) if not re.match(r"[-+.]?\d", cell_at(cells, 0))]
        count = len(untimed) if untimed and untimed[0] == len(rows) - len(untimed) else 0
    elif empty := [at for at, cells in enumerate(rows) if not any(cells)]:
        count = len(rows) - empty[0] if len(empty) == 1 else 0
    else:
        samples, numeric = rows[-ROWS_COMPARED - 1 : -1], (i for i, kind in enumerate(kinds) if kind != TEXT)
        count = int(bool(samples) and all(_is_far(rows[-1], samples, i) for i in numeric))
    return count if 3 * count <= len(rows) else 0


def _numbers_columns(cells: list[str], first: int) -> bool:
    return cells == [str(first + i) for i in range(len(cells))]


def _have_fractions(rows: Rows) -> bool:
    return all(any(cell and not cell.lstrip("-").isdecimal() for cell in row) for row in rows)


def _is_far(row: list[str], samples: Rows, column: int) -> bool:
    """Whether a cell lies far outside the range of the samples. A 0 never does, since many recorders begin with it."""
    value, others = _number(row, column), [_number(each, column) for each in samples]
    if not value or len(others) < ROWS_COMPARED or not math.isfinite(value + sum(others)):
        return False
    low, high = min(others), max(others)
    return max(low - value, value - high) > _FAR_RANGES * (high - low) > 0


def _number(row: list[str], column: int) -> float:
    """NaN for anything but a plain number. This is only for comparing rows, so no cell is refused here."""
    try:
        return float(cell_at(row, column).replace(",", "."))
    except ValueError:
        return math.nan
