"""Text and numbers as people and instruments write them."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from toolwear.text.names import quoted
from toolwear.text.units import is_unit, unit_key

EMPTY = frozenset({"", "-", "--", "---", "–", "—", "?", "n/a", "na", "n.a.", "#n/a", "#nv", "nan", "null", "none"})
"""How an empty cell is spelled, in lower case."""

_FASTEST_RPM = 100_000
_NUMBER = re.compile(r"([-+]?)(\d{1,3}(?:([ '’.,])\d{3})(?:\3\d{3})*|\d*)(?:([.,])(\d*))?([eE][-+]?\d+)?")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")


class Notation(NamedTuple):
    """What the other numbers of a table say about one such as 1,234, which can be read two ways."""

    decimal_marks: str = "."
    grouped: bool = False


DECIMAL_POINT = Notation()


@dataclass(frozen=True)
class Decoded:
    utf8: bytes
    """With no byte-order mark."""
    assumed: bool = False
    """It was not Unicode, and no encoding was given that fits it."""

    def note_on(self, names: Iterable[str]) -> str | None:
        """Says that the encoding was assumed, if that shows in any of the names."""
        shown = (name for name in names if not re.fullmatch(r"[\0-\x7f\xa0µ°²³·]*", name))
        if not self.assumed or (name := next(shown, None)) is None:
            return None
        return (
            f"it is not UTF-8, and was read as Windows-1252, which gives {quoted(name)}. If that is garbled, name the "
            "encoding, such as gbk or shift_jis: with --encoding, or as `encoding` in process.yaml."
        )


def decode(data: bytes, encoding: str | None = None) -> Decoded:
    """Text in UTF-8, in UTF-16 or else in `encoding`.

    It is never detected: in a header of a few words, detectors take the µm of Windows-1252 for Chinese.
    """
    if data.isascii():
        return Decoded(data)
    from bs4.dammit import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", encoding or "utf-8", "windows-1252", "latin-1"])
    assumed = text.original_encoding in {"windows-1252", "latin-1"} - {encoding}
    return Decoded((text.unicode_markup or "").encode(), assumed)


def as_utf8(data: bytes, encoding: str | None = None) -> bytes:
    return decode(data, encoding).utf8


def read_encoding(name: str) -> str:
    """The name of an encoding, checked. A ValueError completes the sentence "encoding …"."""
    try:
        b"a".decode(name, "ignore")
    except (LookupError, ValueError):
        raise ValueError(f"is {quoted(name)}, which is no known encoding. Give one such as gbk or cp1251.") from None
    return name


def _match(text: str) -> re.Match[str] | None:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")
    match = _NUMBER.fullmatch(text.strip()) if len(text) < 400 else None
    if not match or not (match[2] or match[5]) or (match[3] and match[3] == match[4]):
        return None
    return match


def is_number(text: str) -> bool:
    return (text.isascii() and text.replace(".", "", 1).isdecimal()) or _match(text) is not None


def notation_of(cells: Iterable[str], separator: str) -> Notation:
    marks, grouped = set(), False
    for cell in cells:
        if "," not in cell and ("." not in cell or ("." in marks and cell.count(".") == 1)):
            continue
        if (match := _match(cell)) and not _EITHER_WAY.fullmatch(match[0]):
            mark, group = _marks(match)
            marks.add(mark or {".": ",", ",": "."}.get(group, ""))
            grouped = grouped or group in (".", ",")
    return Notation("".join(sorted(marks)) or ("." if separator == "," else ",."), grouped)


def _marks(match: re.Match[str]) -> tuple[str, str]:
    """The decimal mark and the mark between thousands. A lone point or comma is taken as decimal."""
    if match[3] in (".", ",") and not match[4] and match[2].count(match[3]) == 1:
        return match[3], ""
    return match[4] or "", match[3] or ""


def parse_number(text: str, notation: Notation = DECIMAL_POINT, unit: str | None = None) -> float:
    """NaN for an empty cell. `unit` may follow the number. A ValueError completes the sentence "the cell …"."""
    if "." in notation.decimal_marks and "_" not in text:
        try:
            return float(text)
        except ValueError:
            pass
    folded = text.strip().lower()
    if folded in EMPTY:
        return math.nan
    if folded.lstrip("+-") in ("inf", "infinity", "∞", "nan"):
        return float(folded.replace("∞", "inf"))
    match = _match(text)
    if not match:
        number, typed = split_quantity(text) or ("", "")
        if typed and unit_key(typed) == unit:
            return parse_number(number, notation)
        if typed:
            in_unit = f", in {unit}" if unit else ""
            raise ValueError(f"is {quoted(text)}, which is not a plain number. Write the number alone{in_unit}.")
        raise ValueError(f"is {quoted(text)}, which is not a number. Write a number, or nothing.")
    mark, group = _marks(match)
    if _EITHER_WAY.fullmatch(match[0]) and mark not in notation.decimal_marks:
        if not notation.grouped:
            small, large = match[0].replace(mark, "."), match[0].replace(mark, "")
            raise ValueError(
                f"is {match[0]}, which may be {float(small)} or {large}. "
                "Use one decimal mark throughout, and no mark between thousands."
            )
        group = mark
    return float((match[0].replace(group, "") if group else match[0]).replace(",", "."))


def refuse_thousands_point(value: object, unit: str | None, largest: float = math.inf) -> None:
    """Refuses 1.200 where 1200, which is at most `largest`, is as likely meant.

    It is so if the digits are round (1.200, or the 2.048 of a sample rate), and for every spindle speed.
    """
    if isinstance(value, str) and (match := re.match(r"\s*([1-9]\d{0,2})\.(\d{3})(?![\d.,eE])", value)):
        small, large = float(match[0]), int(match[1] + match[2])
        is_likely = large < _FASTEST_RPM if unit == "rpm" else large % 10 == 0 or large % 256 == 0
        if is_likely and large <= largest:
            raise ValueError(
                f"is {match[0].strip()}, which may be {small:g} or {large}. Write {large}, or {match[0].strip()}0."
            )


def split_quantity(text: str) -> tuple[str, str] | None:
    """`1.5 mm` as its number and its unit."""
    match = re.fullmatch(r"([-+−–.,\d].{0,40}?(?<=\d))\s*([^\d\s.,].{0,12})", text.strip())
    return (match[1], match[2]) if match and is_number(match[1]) and is_unit(match[2]) else None


def as_number(value: object, notation: Notation = DECIMAL_POINT, unit: str | None = None) -> float:
    """`parse_number` for what a spreadsheet, YAML or JSON holds, which may be a number already."""
    if value is None:
        return math.nan
    if isinstance(value, str):
        return parse_number(value, notation, unit)
    try:
        return float(value)  # type: ignore[arg-type]
    except (TypeError, OverflowError):
        raise ValueError(f"is a {type(value).__name__}, not a number. Write a number, or nothing.") from None


def spreadsheet_text(text: str) -> str:
    """Text for a CSV cell. An apostrophe keeps a spreadsheet from running it as a formula."""
    return "'" + text if re.match(r"'*[-+=@\t\r]", text) else text


def from_spreadsheet_text(text: str) -> str:
    return text[1:] if re.match(r"'+[-+=@\t\r]", text) else text
