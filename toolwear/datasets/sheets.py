"""A pass table's cells, from a CSV file or a workbook, and the row that heads them."""

import csv
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolwear.errors import InputError
from toolwear.text.names import key, listing
from toolwear.text.values import decode, from_spreadsheet_text

Cells = list[Any]
"""Text without the spaces around it. A workbook also gives numbers, truth values and times."""

LARGEST_TABLE_BYTES = 256 * 2**20
_ROWS_ABOVE_HEADER = 100


@dataclass(frozen=True)
class Sheet:
    headings: list[str]
    rows: list[tuple[int, Cells]]
    """Each row that is not empty, at least as wide as the headings, with its number as a spreadsheet shows it."""
    separator: str = ""


def read_sheet(path: Path, is_header: Callable[[list[str]], bool]) -> Sheet:
    try:
        if path.stat().st_size > LARGEST_TABLE_BYTES:
            raise InputError(f"{path} is larger than 256 MiB, the limit for a pass table. Keep fewer passes in it.")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    if not data.strip():
        raise InputError(f"{path} is empty. It needs a header with tool and pass, then a row a pass.")
    if data.startswith((b"PK", b"\xd0\xcf\x11\xe0")):
        tables = _workbook(path, data)
        found = {name: sheet for name, rows in tables.items() if (sheet := _below_header(iter(rows), is_header))}
        sheets = [sheet for name, sheet in found.items() if key(name) == "passes"] or list(found.values())
        if len(sheets) > 1:
            raise InputError(f"{path} has passes on several sheets: {listing(found)}. Name the right one passes.")
    else:
        text = decode(data).utf8.decode()
        sheets = [sheet for mark in ",;\t|" if (sheet := _below_header(_csv_rows(path, text, mark), is_header, mark))]
    if not sheets:
        raise InputError(f"{path} has no header with the columns tool and pass. Add it above the rows.")
    return sheets[0]


def _below_header(rows: Iterator[Cells], is_header: Callable[[list[str]], bool], separator: str = "") -> Sheet | None:
    numbered = enumerate(rows, 1)
    for number, cells in numbered:
        headings = [str(cell) for cell in cells]
        if is_header(headings):
            filled = [(number, row) for number, row in numbered if any(cell != "" for cell in row)]
            return Sheet(headings, [(n, row + [""] * (len(headings) - len(row))) for n, row in filled], separator)
        if number > _ROWS_ABOVE_HEADER:
            break
    return None


def _csv_rows(path: Path, text: str, separator: str) -> Iterator[Cells]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            # A stray quote takes the following rows into one cell, and they would be lost without a word.
            if any("\n" in cell and cell.count(separator) >= max(len(row) - 1, 2) + 1 for cell in row):
                raise csv.Error("a quote is not closed")
            yield [from_spreadsheet_text(cell.strip()) if "'" in cell else cell.strip() for cell in row]
    except csv.Error as error:
        raise InputError(f"{path}, up to line {reader.line_num}: {error}. Look for a stray quote.") from None


def _workbook(path: Path, data: bytes) -> dict[str, list[Cells]]:
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    def plain(cell: Any) -> Any:
        if isinstance(cell, CellError):
            return cell.value
        if isinstance(cell, float) and cell.is_integer():
            return int(cell)
        return from_spreadsheet_text(cell.strip()) if isinstance(cell, str) else cell

    tables = {}
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
            rows = [list(map(plain, row)) for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
            # A tool's name is often typed once, in a cell merged down over its passes. A reading is of one pass.
            for (top, left), (bottom, _) in sheet.merged_cell_ranges:
                for row in rows[top + 1 : bottom + 1]:
                    if left < len(row) and not any(key(str(r[left])).startswith(("wear", "vb")) for r in rows[:top]):
                        row[left] = rows[top][left]
            tables[name] = rows
    except CalamineError as error:
        raise InputError(f"{path} is damaged, locked or no workbook ({error}). Save it again as .xlsx.") from None
    return tables
