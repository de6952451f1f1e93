"""Where a sheet has its headings, and how several rows of them make one heading a column."""

import re
from collections.abc import Container
from itertools import takewhile

from toolwear.datasets.headings import Heading, is_wear, places_of
from toolwear.datasets.tool_names import ToolNames
from toolwear.formats.cells import ROWS_ABOVE_HEADER, Cells, Line, cell_at, is_numeric
from toolwear.formats.sheets import MERGED
from toolwear.formats.tables import is_unit_cell, padded, with_unit
from toolwear.text.names import fill_right

_MOST_SUBHEADINGS = 2
_ROWS_BELOW_HEADER = 4
"""Within so many the first pass comes: below sub-headings, units and a tool's name."""
_NO_HEADING = re.compile(rf"{MERGED}|Unnamed: \d+")
"""The second is what pandas writes for the rest of a merged heading."""


def is_header(cells: Cells, tools: ToolNames) -> bool:
    """Whether a row heads a column of passes, or one of files beside wear."""
    return pass_column(cells, tools) is not None or (bool(places_of("file", cells)) and _has_wear(cells))


def pass_column(cells: Cells, tools: ToolNames) -> int | None:
    """Where a row of headings has the passes. In a tool's own block, its name may stand above them."""
    filled = [i for i, cell in enumerate(cells) if cell != ""]
    if len(filled) < 2 or (any(map(is_numeric, cells)) and not places_of("tool", cells)):
        return None
    if places := places_of("pass", cells):
        return places[0]
    return filled[0] if tools.fullmatch(str(cells[filled[0]])) and _has_wear(cells[filled[1] :]) else None


def _has_wear(cells: Cells) -> bool:
    return any(is_wear(Heading(str(cell))) for cell in cells)


def find_headers(lines: list[Line], tools: ToolNames) -> list[int]:
    """The positions of the headers that have passes below them. Failing that, of the last with tool and pass."""
    found: list[int] = []
    column, without_passes = None, []
    for at, (number, cells) in enumerate(lines):
        if not found and number > ROWS_ABOVE_HEADER:
            break
        if is_numeric(cell_at(cells, column)) or not is_header(cells, tools):
            continue
        own = pass_column(cells, tools)
        below = [row for _, row in lines[at + 1 : at + 1 + _ROWS_BELOW_HEADER]]
        first = next((row for row in below if is_numeric(cell_at(row, own)) or is_header(row, tools)), [])
        is_repeated = bool(found) and cells == lines[found[-1]][1]
        if own is None or is_numeric(cell_at(first, own)) or is_repeated:
            found.append(at)
            column = own
        elif places_of("tool", cells):
            without_passes.append(at)
    return found or without_passes[-1:]


def read_headings(
    upper: Cells, header: Cells, body: list[Line], column: int | None, merged: Container[int]
) -> tuple[list[Heading], list[Line]]:
    """One heading for each column, and the rows that remain below them. `column` is that of the passes.

    The row above the header may name groups of columns. The rows below it may name flutes, or give units.
    `merged` are the columns in which a workbook has merged the header with the cell to its left.
    """
    lower = list(takewhile(lambda cells: _is_subheading(cells, column), (row for _, row in body[:_MOST_SUBHEADINGS])))
    width = max(len(row) for row in (header, *lower))
    body = padded(body[len(lower) :], width)

    own, over = _texts(header, width), _texts(upper, width)
    is_title = not any(over[(column or 0) + 1 :])
    above = [""] * width if is_title else fill_right(over)
    own = [cell or (higher if places_of("tool", [higher]) else "") for cell, higher in zip(own, over, strict=True)]
    for row in lower:
        groups = fill_right(own)
        for i, cell in enumerate(_texts(row, width)):
            if i == column:
                continue
            if is_unit_cell(cell):
                own[i] = own[i] if places_of("tool", [own[i]]) else with_unit(own[i] or groups[i], cell)
            elif re.search(r"\w", cell):
                own[i], above[i] = cell, groups[i]

    headings = [Heading(text, group) for text, group in zip(own, above, strict=True)]
    for i in range(1, width):
        if not own[i] and not over[i]:
            is_flute = is_wear(headings[i - 1]) and (i in merged or _is_as_full(i, body))
            headings[i] = headings[i - 1] if is_flute else Heading("")
    return headings, body


def _texts(row: Cells, width: int) -> list[str]:
    return ["" if _NO_HEADING.fullmatch(text := str(cell_at(row, i))) else text for i in range(width)]


def _is_as_full(column: int, body: list[Line]) -> bool:
    """Whether a column has about as many numbers as the one to its left. A lone number beside the wear is no flute."""
    own, beside = (sum(is_numeric(cells[i]) for _, cells in body) for i in (column, column - 1))
    return own > 0 and 2 * own >= beside


def _is_subheading(cells: Cells, column: int | None) -> bool:
    """Whether a row continues the headings, with units or with the flutes' names or numbers."""
    filled = [str(cell) for cell in cells if cell not in ("", MERGED)]
    has_numbers = any(map(is_numeric, filled))
    is_units = not has_numbers and (any(map(is_unit_cell, filled)) or set(filled) == {"-"})
    if is_units or cell_at(cells, column) == MERGED:  # The heading of the passes may reach down to here.
        return True
    if column is None or cell_at(cells, column) != "" or cells[0] not in ("", MERGED):
        return False
    counts_flutes = filled == [str(i) for i in range(1, len(filled) + 1)]
    return len(filled) > 1 and (counts_flutes or not has_numbers)
