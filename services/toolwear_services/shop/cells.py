"""The rows of a table that a shop has uploaded."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from toolwear.errors import InputError, TooLargeError
from toolwear.formats.tables import Table
from toolwear.passes import read_name
from toolwear.text.names import key, quoted
from toolwear.text.units import unit_of
from toolwear.text.values import Notation, as_number

LARGEST_FILE_BYTES = 4 * 2**20
MOST_ROWS = 30_000
MOST_PROBLEMS = 10

Cells = Mapping[str, Any]
Row = TypeVar("Row")


def each_row(table: Table, read: Callable[[str, Cells], Row]) -> list[Row]:
    """What `read` makes of each row's place, such as `line 3`, and cells. Bad rows are refused together."""
    if len(table.rows) > MOST_ROWS:
        raise TooLargeError(f"{table.name} has more than {MOST_ROWS:,} rows. Send it in parts.")
    rows, problems = [], []
    for number, cells in table.records():
        place = f"{'line' if table.separator else 'row'} {number}"
        try:
            rows.append(read(place, cells))
        except InputError as error:
            problems.append(f"{table.name}, {place}: {error}")
        if len(problems) == MOST_PROBLEMS:
            break
    if problems:
        raise InputError("\n".join([*problems, "Nothing was changed."]))
    return rows


def name_in(cells: Cells, column: str, *, required: bool = False) -> str | None:
    cell = cells.get(column, "")
    if not isinstance(cell, str | int | float):
        raise InputError(f"{column} has become a date, {quoted(cell)}. Format the column as text, and type it again.")
    return read_name(column, str(cell)) if required or cell != "" else None


def number_in(cells: Cells, column: str, notation: Notation) -> float | None:
    try:
        number = as_number(cells.get(key(column), ""), notation, unit_of(column))
    except ValueError as error:
        raise InputError(f"{column} {error}") from None
    return None if math.isnan(number) else number
