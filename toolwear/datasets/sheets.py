"""The cells of a CSV file or of a workbook's sheets."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from toolwear.errors import InputError
from toolwear.text.values import Decoded, decode, from_spreadsheet_text, is_number

Cells = list[Any]
"""Text without the spaces around it. A workbook also gives numbers, truth values, times and the two marks below."""
Line = tuple[int, Cells]
"""A row that is not empty, with its number as a spreadsheet shows it."""

MERGED = "\0merged"
"""A cell that is merged with the one above it."""
UNCOMPUTED = "\0formula"
"""A formula whose value was never stored, as in a workbook that a script wrote."""

LARGEST_TABLE_BYTES = 256 * 2**20
ROWS_ABOVE_HEADER = 100
_HEAD_CHARACTERS = 2**17

_PASS_NUMBER = re.compile(r"(\d{1,9})(?:[.,]0*)?")
_FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"([^>]*)><f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v ?/>|<v>(0?)</v>)?</c>')
"""A formula cell that stores nothing, or 0."""


@dataclass(frozen=True)
class Grid:
    """All the cells of a CSV file or of one sheet."""

    name: str
    """Empty for a CSV file."""
    rows: list[Cells]
    separator: str = ""
    hidden: bool = False
    merged_across: frozenset[tuple[int, int]] = frozenset()
    """The row's number and the column of each cell that is merged with the one to its left."""


def lines_of(rows: list[Cells], without: Container[int] = ()) -> list[Line]:
    return [(n, cells) for n, cells in enumerate(rows, 1) if n not in without and cells.count("") < len(cells)]


def cell_at(cells: Cells, column: int | None) -> object:
    return cells[column] if column is not None and column < len(cells) else ""


def is_numeric(cell: object) -> bool:
    return cell.isdecimal() or is_number(cell) if isinstance(cell, str) else isinstance(cell, int | float)


def rises(before: object, cell: object) -> bool:
    """Whether both are pass numbers, such as 3 or 3.0, and the second is the higher."""
    first, second = (_PASS_NUMBER.fullmatch(str(each)) for each in (before, cell))
    return bool(first and second and int(first[1]) < int(second[1]))


def table_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(min(path.stat().st_size, LARGEST_TABLE_BYTES) + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def grids_in(
    data: bytes, path: Path, encoding: str | None, is_header: Callable[[Cells], bool]
) -> tuple[list[Grid], Decoded | None]:
    """Also how a text was decoded. Its separator is the one that parts a row which `is_header`."""
    if len(data) > LARGEST_TABLE_BYTES:
        raise InputError(f"{path} is larger than 256 MiB, the limit for a table. Keep fewer rows in it.")
    if not data.strip():
        raise InputError(f"{path} is empty. It needs a header with tool and pass, then a row a pass.")
    if data.startswith((b"PK", b"\xd0\xcf\x11\xe0")):
        return _workbook(path, data), None
    decoded = decode(data, encoding)
    text = decoded.utf8.decode().replace("\0", "").replace("\xa0", " ")

    start = text[:_HEAD_CHARACTERS].splitlines()[:ROWS_ABOVE_HEADER]

    def fitness(separator: str) -> tuple[int, int]:
        """The width of the header that it gives, then how often it occurs."""
        rows = ([cell.strip(' "') for cell in line.split(separator)] for line in start if separator in line)
        return next((len(row) for row in rows if is_header(row)), 0), "".join(start).count(separator)

    separator = max(",;\t|", key=fitness)
    return [Grid("", _csv_rows(path, text, separator), separator)], decoded


def _csv_rows(path: Path, text: str, separator: str) -> list[Cells]:
    ditto_marks = re.findall(rf'(?<![^{separator}\r\n]) ?"(?= ?(?:[{separator}\r\n]|\Z))', text) if '"' in text else []
    if text.count('"') == len(ditto_marks) and "'" not in text:  # Nothing is quoted.
        return [list(map(str.strip, line.split(separator))) for line in re.split(r"\r\n?|\n", text)]
    reader, rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True), []
    try:
        for row in reader:
            # A stray quote takes the following rows into one cell, and they would be lost without a word.
            if any("\n" in cell and cell.count(separator) >= max(len(row) - 1, 2) + 1 for cell in row):
                raise csv.Error("a quote is not closed")
            rows.append([from_spreadsheet_text(cell.strip()) if "'" in cell else cell.strip() for cell in row])
    except csv.Error as error:
        raise InputError(f"{path}, up to line {reader.line_num}: {error}. Look for a stray quote.") from None
    return rows


def _workbook(path: Path, data: bytes) -> list[Grid]:
    from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

    def plain(cell: Any) -> Any:
        if isinstance(cell, CellError):
            return cell.value
        if isinstance(cell, float) and cell.is_integer():
            return int(cell)
        return from_spreadsheet_text(cell.replace("\xa0", " ").strip()) if isinstance(cell, str) else cell

    sheets = []
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        uncomputed = _uncomputed(data)
        for about in workbook.sheets_metadata:
            sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=not _is_open_document(data))
            rows = [list(map(plain, row)) for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
            across: set[tuple[int, int]] = set()
            for (top, left), (bottom, right) in [] if _is_open_document(data) else sheet.merged_cell_ranges:
                across |= {(top + 1, column) for column in range(left + 1, right + 1)}
                for row in rows[top + 1 : bottom + 1]:
                    _put(row, left, MERGED)
            for row_index, column in uncomputed.get(about.name, []):
                if row_index < len(rows):
                    _put(rows[row_index], column, UNCOMPUTED)
            hidden = about.visible != SheetVisibleEnum.Visible
            sheets.append(Grid(about.name, rows, hidden=hidden, merged_across=frozenset(across)))
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
        raise InputError(f"{path} is damaged, locked or no workbook ({error}). Save it again as .xlsx.") from None
    return sheets


def _is_open_document(data: bytes) -> bool:
    """calamine can't tell its merged cells."""
    return b"opendocument" in data[:100]


def _put(row: Cells, column: int, mark: str) -> None:
    row.extend([""] * (column + 1 - len(row)))
    row[column] = mark


def _uncomputed(data: bytes) -> dict[str, list[tuple[int, int]]]:
    """By sheet, the row and column of each formula with no stored value. calamine gives these as empty cells."""
    if not data.startswith(b"PK"):
        return {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        book, links = (
            ElementTree.fromstring(archive.read(f"xl/{n}")) for n in ("workbook.xml", "_rels/workbook.xml.rels")
        )
        parts = {link.get("Id"): "xl/" + link.get("Target", "").removeprefix("/xl/") for link in links}
        # Some libraries store 0 for every formula, and ask the spreadsheet to compute them all on opening.
        zero_is_stand_in = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
        found: dict[str, list[tuple[int, int]]] = {}
        for sheet in book.iterfind("{*}sheets/{*}sheet"):
            link = next((value for name, value in sheet.items() if name.endswith("}id")), None)
            xml = archive.read(parts[link])
            found[sheet.get("name", "")] = [
                (int(row) - 1, _column_index(letters))
                for letters, row, attributes, zero in (_FORMULA.findall(xml) if b"<f" in xml else [])
                if (zero_is_stand_in if zero else b't="str"' not in attributes)
            ]
    return found


def _column_index(letters: bytes) -> int:
    """A is 0, and AA is 26."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters))) - 1
