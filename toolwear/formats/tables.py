"""A plain table, as CSV or a workbook: one row of headings, and the rows below it."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from toolwear.errors import InputError
from toolwear.formats.cells import CLOCK, ROWS_ABOVE_HEADER, TEXT, Cells, IsHeader, Line, filled_texts, kind_of
from toolwear.formats.sheets import MERGED, UNCOMPUTED, read_sheets
from toolwear.text.names import key, listing
from toolwear.text.units import MICROMETRES, as_suffix, is_unit, unit_key
from toolwear.text.values import Notation, notation_of

_DITTO_WORDS = ("ditto", "do.", "dto", "dto.", "dito", "idem", "same", "same tool", "as above", "s.o.", "s. o.")
_DITTO_MARKS = ('"', '""', "''", "〃", "″", "“", "”", "„", '-"-', '--"--', "//", "-//-", "-||-", "↓", "↑", "同上")
DITTO = frozenset(
    {*_DITTO_MARKS, MERGED, *(case(word) for word in _DITTO_WORDS for case in (str, str.capitalize, str.upper))}
)
"""Cells that repeat the one above them."""
_TOTALS = {"total", "totals", "grandtotal", "sum", "mean", "average", "max", "summe", "gesamt", "mittelwert"}
_CODE_FENCE = ["```"]
"""The last row of a table that was copied from a chat."""
_LAST_ROWS = 3
"""A table's totals stand within these."""


@dataclass(frozen=True)
class Table:
    name: str
    headings: list[str]
    rows: list[Line]
    """Each with its number, as a spreadsheet shows it, and at least as wide as the headings."""
    separator: str = ""

    @property
    def notation(self) -> Notation:
        """How its numbers are written, for `as_number`."""
        return notation_of({cell for _, cells in self.rows for cell in cells if isinstance(cell, str)}, self.separator)

    def records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each row's number, and its cells by the `key` of their heading. A row that would lose a cell is refused."""
        keys = [key(heading) for heading in self.headings]
        if twice := [text for text, each in zip(self.headings, keys, strict=True) if each and keys.count(each) > 1]:
            raise InputError(f"{self.name} has several columns with one heading ({listing(twice)}). Keep one.")
        for number, cells in self.rows:
            if problem := row_problem(cells, len(keys), range(len(keys))):
                raise InputError(f"{self.name}, row {number}: {problem}")
            composed = (unicodedata.normalize("NFC", cell) if isinstance(cell, str) else cell for cell in cells)
            yield number, dict(zip(keys, composed, strict=False))


def read_table(source: Path | bytes, name: str, is_header: IsHeader, needs: str, encoding: str | None = None) -> Table:
    """The first table in a file, below the first row that `is_header` accepts.

    A title, empty rows, a repeated header and totals are left out. A row of units joins the headings, as in
    `time [ms]`. Merged cells and ditto marks repeat the cell above. `name` and `needs` are for messages: `needs`
    says which headings are wanted, such as "tool and process".
    """
    for sheet in sorted(read_sheets(source, name, is_header, encoding), key=lambda sheet: sheet.hidden):
        for at, (_, header) in enumerate(sheet.lines[:ROWS_ABOVE_HEADER]):
            if is_header(headings := [str(cell) for cell in header]):
                below = [line for line in sheet.lines[at + 1 :] if line[1] not in (header, _CODE_FENCE)]
                rows = padded(below, len(header))
                if rows and _is_units_row(units := rows[0][1]):
                    headings, rows = list(map(with_unit, headings, map(str, units))), rows[1:]
                rows = without_totals(rows, is_data=_has_more_than_a_label)
                for (_, above), (_, cells) in pairwise(rows):
                    cells[:] = without_dittos(cells, above)
                return Table(name, headings, rows, sheet.separator)
    raise InputError(f"{name} has no header with {needs}. Put a row of headings above the others.")


def padded(lines: list[Line], width: int) -> list[Line]:
    return [(number, cells + [""] * (width - len(cells))) for number, cells in lines]


def row_problem(cells: Cells, width: int, used: Iterable[int]) -> str | None:
    """Why a row's cells can't be trusted, if they can't. `used` are the columns that will be read."""
    if len(cells) > width and filled_texts(cells[width:]):
        remedy = "Head each column, or quote a cell that holds the separator, such as 0,15"
        return f"there are more cells than headings. {remedy}."
    if UNCOMPUTED in cells and any(cells[i] == UNCOMPUTED for i in used):
        return "a formula has no stored value. Open the workbook in a spreadsheet, and save it."
    return None


def with_unit(heading: str, unit: str) -> str:
    """`time` and `ms` as `time [ms]`, unless the heading states that unit already."""
    is_new = is_unit_cell(unit) and not key(heading).endswith(as_suffix(unit))
    return f"{heading} [{unit.strip('[]()')}]" if is_new else heading


def without_totals(lines: list[Line], is_data: Callable[[Cells], bool]) -> list[Line]:
    """Leaves out last rows such as `Total | 4`, unless other rows begin with that word too, or `is_data` says so."""
    totals = set()
    for number, cells in lines[-_LAST_ROWS:]:
        if is_total(cells) and not is_data(cells) and sum(filled_texts(cells)[0] in row for _, row in lines) == 1:
            totals.add(number)
    return [line for line in lines if line[0] not in totals] if totals else lines


def is_total(cells: Cells) -> bool:
    """Whether a row begins with a word such as Total or Mean."""
    return key(filled_texts(cells)[0]) in _TOTALS


def _has_more_than_a_label(cells: Cells) -> bool:
    """Whether a row has a word or a date besides its first cell. Totals have only numbers there."""
    return any(kind_of(text) in (TEXT, CLOCK) for text in filled_texts(cells)[1:] if text != UNCOMPUTED)


def _is_units_row(cells: Cells) -> bool:
    """Whether a row holds nothing but dashes, or mostly units and no digit besides."""
    texts = [text for text in filled_texts(cells) if text != "-"]
    others = [text for text in texts if not is_unit_cell(text)]
    return not texts or (2 * len(others) < len(texts) and not re.search(r"\d", "".join(others)))


def is_unit_cell(cell: str) -> bool:
    """A single letter is more often a name, such as that of a flute."""
    return (is_unit(cell) and (len(cell) > 1 or cell in "s°%N")) or unit_key(cell.removeprefix("in ")) in MICROMETRES


def without_dittos(cells: Cells, above: Cells) -> Cells:
    """A row with each ditto mark and merged cell replaced by the cell above it."""
    if DITTO.isdisjoint(cells):
        return cells
    return [above[i] if cell in DITTO and i < len(above) else cell for i, cell in enumerate(cells)]
