"""Where a sheet has its headings, and how several rows of them make one heading a column."""

import re
from collections.abc import Container

from toolwear.datasets.headings import Heading, is_wear, places_of, without_length_unit
from toolwear.datasets.tool_names import ToolNames
from toolwear.formats.cells import ROWS_ABOVE_HEADER, Cells, Line, cell_at, is_numeric
from toolwear.formats.sheets import MERGED
from toolwear.text.names import key, spread
from toolwear.text.units import as_suffix, is_unit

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
    column, last_resort = None, []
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
            last_resort.append(at)
    return found or last_resort[-1:]


def read_headings(
    upper: Cells, header: Cells, body: list[Line], column: int | None, merged: Container[int]
) -> tuple[list[Heading], list[Line]]:
    """One heading for each column, and the rows that remain below them. `column` is that of the passes.

    The row above the header may name groups of columns. The rows below it may name flutes, or give units.
    `merged` are the columns in which a workbook has merged the header with the cell to its left.
    """
    lower: list[Cells] = []
    for _, cells in body[:_MOST_SUBHEADINGS]:
        if not _is_subheading(cells, column):
            break
        lower.append(cells)
    width = max(len(row) for row in (header, *lower))
    body = [(n, cells + [""] * (width - len(cells))) for n, cells in body[len(lower) :]]

    own, over = _texts(header, width), _texts(upper, width)
    is_title = not any(over[(column or 0) + 1 :])
    above = [""] * width if is_title else spread(over)
    own = [cell or (higher if places_of("tool", [higher]) else "") for cell, higher in zip(own, over, strict=True)]
    for row in lower:
        groups = spread(own)
        for i, cell in enumerate(_texts(row, width)):
            if _is_unit_cell(cell):
                own[i] = _with_unit(own[i] or groups[i], cell)
            elif re.search(r"\w", cell) and i != column:
                own[i], above[i] = cell, groups[i]

    headings = [Heading(text, group) for text, group in zip(own, above, strict=True)]
    for i in range(1, width):
        if not own[i] and not over[i]:
            is_flute = is_wear(headings[i - 1]) and (i in merged or _is_read_as_often(i, body))
            headings[i] = headings[i - 1] if is_flute else Heading("")
    return headings, body


def _texts(row: Cells, width: int) -> list[str]:
    texts = ["" if _NO_HEADING.fullmatch(str(cell)) else str(cell) for cell in row[:width]]
    return texts + [""] * (width - len(row))


def _is_read_as_often(column: int, body: list[Line]) -> bool:
    """As the column to its left. A CSV file loses merged cells, and a stray number beside the wear is no flute."""
    own, beside = (sum(is_numeric(cells[i]) for _, cells in body) for i in (column, column - 1))
    return own > 0 and 2 * own >= beside


def _is_subheading(cells: Cells, column: int | None) -> bool:
    """Whether a row continues the headings, with units or with the flutes' names or numbers."""
    filled = [cell for cell in cells if cell not in ("", MERGED)]
    has_numbers = any(map(is_numeric, filled))
    if not has_numbers and any(_is_unit_cell(str(cell)) for cell in filled):
        return True
    if cell_at(cells, column) == MERGED:  # The heading of the passes reaches down to here.
        return True
    if column is None or cell_at(cells, column) not in ("", MERGED) or cells[0] not in ("", MERGED):
        return False
    counts_flutes = [str(cell) for cell in filled] == [str(i) for i in range(1, len(filled) + 1)]
    return len(filled) > 1 and (counts_flutes or not has_numbers)


def _is_unit_cell(cell: str) -> bool:
    """A single letter is more often a flute's name."""
    rest, unit = without_length_unit(cell)
    return bool(unit and not rest) or (is_unit(cell) and (len(cell) > 1 or cell in "s°%N"))


def _with_unit(heading: str, unit: str) -> str:
    if key(heading).endswith(as_suffix(unit)) or places_of("tool", [heading]) or places_of("pass", [heading]):
        return heading
    return f"{heading} [{unit.strip('[]()')}]"
