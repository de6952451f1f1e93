"""Rows of numbers that adjoin the samples and are none: column numbers, rates, gains, a start time or a sum."""

import math
from collections.abc import Sequence
from itertools import pairwise

from toolwear.formats.cells import CLOCK, NUMBER, TEXT, kind_of

Rows = Sequence[list[str]]

MOST_STRAYS = 3
ROWS_COMPARED = 8
"""With fewer, the samples may lie close together by chance."""
_FEWEST_TIMES = 3
_FAR_RANGES = 10
"""A number is far from some samples if it lies this many times their range outside it."""


def count_strays(rows: Rows, kinds: Sequence[str], *, is_timed: bool) -> int:
    """How many of a table's first rows are no samples. With `is_timed`, its first column is headed as the time."""
    most = min(MOST_STRAYS, len(rows) - _FEWEST_TIMES)
    for at in range(most):
        if not _is_stray(rows[at], rows[at + 1 : most], rows[most:], kinds, is_timed=is_timed):
            return at
    return max(most, 0)


def _is_stray(row: list[str], between: Rows, samples: Rows, kinds: Sequence[str], *, is_timed: bool) -> bool:
    width = max(i for i, kind in enumerate(kinds) if kind == NUMBER) + 1
    if len(row) < width:
        return all(len(each) >= width for each in samples)
    if any(kind == NUMBER and kind_of(cell) == CLOCK for cell, kind in zip(row, kinds, strict=False)):
        return True
    if is_timed and kind_of(row[0]) not in (NUMBER, CLOCK):
        return all(each[0] for each in samples)
    is_whole = all(cell.isdecimal() for cell in row if cell) and has_fractions(samples)
    if is_whole and width > 1 and (counts_columns(row[:width], 0) or counts_columns(row[:width], 1)):
        return True
    if is_timed and kinds[0] == NUMBER:
        times = [_number(each, 0) for each in samples[:_FEWEST_TIMES]]
        if all(one < other for one, other in pairwise(times)):
            return any(_number(row, 0) >= _number(each, 0) for each in (*between, samples[0]))
    far = (_is_far(row, samples, i) for i, kind in enumerate(kinds) if kind == NUMBER)
    return any(far) if is_whole else all(far)


def is_sum(row: list[str], samples: Rows, kinds: Sequence[str]) -> bool:
    """Whether the row below some samples is far from them in every column."""
    return all(_is_far(row, samples, i) for i, kind in enumerate(kinds) if kind != TEXT)


def counts_columns(cells: list[str], first: int) -> bool:
    return cells == [str(first + i) for i in range(len(cells))]


def has_fractions(rows: Rows) -> bool:
    """Whether each row has some cell that is no whole number."""
    return all(any(cell and not cell.lstrip("-").isdecimal() for cell in row) for row in rows)


def _is_far(row: list[str], samples: Rows, column: int) -> bool:
    """A 0 never is, since many recorders begin with it."""
    value, others = _number(row, column), [_number(each, column) for each in samples]
    if not value or len(others) < ROWS_COMPARED or not math.isfinite(value + sum(others)):
        return False
    low, high = min(others), max(others)
    return max(low - value, value - high) > _FAR_RANGES * (high - low) > 0


def _number(row: list[str], column: int) -> float:
    """NaN for anything but a plain number. This is only for comparing rows, so no cell is refused here."""
    try:
        return float(row[column].replace(",", "."))
    except (IndexError, ValueError):
        return math.nan
