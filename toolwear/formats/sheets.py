"""The cells of a CSV file, or of each sheet of a workbook."""

import csv
import io
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from toolwear.errors import InputError, TooLargeError
from toolwear.formats.cells import ROWS_ABOVE_HEADER, Cells, IsHeader, Line, find_separator
from toolwear.text.values import Decoded, decode, from_spreadsheet_text

MERGED = "\0merged"
"""A cell that is merged with the one above it."""
UNCOMPUTED = "\0formula"
"""A formula whose value was never stored, as in a workbook that a script wrote."""

LARGEST_TABLE_BYTES = 256 * 2**20
_HEAD_CHARACTERS = 2**17
_FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"([^>]*)><f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v ?/>|<v>(0?)</v>)?</c>')
"""A formula cell that stores nothing, or 0."""


@dataclass(frozen=True)
class Sheet:
    name: str
    """Empty for a CSV file."""
    lines: list[Line]
    separator: str = ""
    decoded: Decoded | None = None
    hidden: bool = False
    merged_across: frozenset[tuple[int, int]] = frozenset()
    """The row number and the column of each cell that is merged with the one to its left."""


def read_sheets(source: Path | bytes, name: str, is_header: IsHeader, encoding: str | None = None) -> list[Sheet]:
    """The sheets of a workbook, or the one of a CSV file. `name` is for messages. `is_header` finds the separator."""
    try:
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
            _require_small(file.seek(0, io.SEEK_END), name)
            file.seek(0)
            data = file.read()
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}.") from None
    if not data.strip():
        raise InputError(f"{name} is empty. It needs a row of headings, and rows below it.")
    if data.startswith((b"PK", b"\xd0\xcf\x11\xe0")):
        return _read_workbook(data, name)
    decoded = decode(data, encoding)
    text = decoded.utf8.decode().replace("\0", "").replace("\xa0", " ")
    separator = find_separator(text[:_HEAD_CHARACTERS].splitlines()[:ROWS_ABOVE_HEADER], is_header)
    return [Sheet("", _lines_of(_read_csv(text, name, separator)), separator, decoded)]


def _require_small(size_bytes: int, name: str) -> None:
    if size_bytes > LARGEST_TABLE_BYTES:
        raise TooLargeError(f"{name} holds more than 256 MiB, the limit for a table. Keep fewer rows in it.")


def _lines_of(rows: list[Cells]) -> list[Line]:
    return [(number, cells) for number, cells in enumerate(rows, 1) if cells.count("") < len(cells)]


def _read_csv(text: str, name: str, separator: str) -> list[Cells]:
    ditto_marks = re.findall(rf'(?<![^{separator}\r\n]) ?"(?= ?(?:[{separator}\r\n]|\Z))', text) if '"' in text else []
    quote = None if text.count('"') == len(ditto_marks) else '"'
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, quotechar=quote, skipinitialspace=True)
    rows = []
    try:
        for row in reader:
            # A stray quote takes the following rows into one cell, and they would be lost without a word.
            if quote and any("\n" in cell and cell.count(separator) >= max(len(row), 3) for cell in row):
                raise csv.Error("a quote is not closed")
            rows.append(list(map(str.strip, row)))
    except csv.Error as error:
        raise InputError(f"{name}, up to line {reader.line_num}: {error}. Look for a stray quote.") from None
    return [list(map(from_spreadsheet_text, row)) for row in rows] if "'" in text else rows


def _read_workbook(data: bytes, name: str) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

    def plain(cell: Any) -> Any:
        if isinstance(cell, CellError):
            return cell.value
        if isinstance(cell, float) and cell.is_integer():
            return int(cell)
        return from_spreadsheet_text(cell.replace("\xa0", " ").strip()) if isinstance(cell, str) else cell

    sheets, shows_merges = [], b"opendocument" not in data[:100]  # calamine can't tell those of an .ods file.
    try:
        uncomputed = _uncomputed(data, name) if data.startswith(b"PK") else {}
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for about in workbook.sheets_metadata:
            sheet = workbook.get_sheet_by_name(about.name, load_merged_cells=shows_merges)
            rows = [list(map(plain, row)) for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
            across: set[tuple[int, int]] = set()
            marks = dict.fromkeys(uncomputed.get(about.name, []), UNCOMPUTED)
            for (top, left), (bottom, right) in sheet.merged_cell_ranges if shows_merges else []:
                across |= {(top + 1, column) for column in range(left + 1, right + 1)}
                marks |= {(row, left): MERGED for row in range(top + 1, min(bottom + 1, len(rows)))}
            for (row, column), mark in marks.items():
                if row < len(rows):
                    rows[row] += [""] * (column + 1 - len(rows[row]))
                    rows[row][column] = mark
            hidden = about.visible != SheetVisibleEnum.Visible
            sheets.append(Sheet(about.name, _lines_of(rows), hidden=hidden, merged_across=frozenset(across)))
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
        raise InputError(f"{name} is damaged, locked or no workbook ({error}). Save it again as .xlsx.") from None
    return sheets


def _uncomputed(data: bytes, name: str) -> dict[str, list[tuple[int, int]]]:
    """By sheet, the row and column of each formula with no stored value. calamine gives these as empty cells."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        _require_small(sum(member.file_size for member in archive.infolist()), name)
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
            link = next((value for tag, value in sheet.items() if tag.endswith("}id")), None)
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
