"""A control's values as text, and tool numbers in one spelling."""

import functools
import re

from toolwear.collect.loads import as_load

_CUTTING = re.compile(r"ACTIVE|RUNNING|EXECUTING|CUTTING|TRUE|ON|YES|G0?[123]|G3[3-5]|G33[12]|CIP|CT|[ABC]SPLINE|POLY")
_NO_VALUE = re.compile(r"(?i)UNAVAILABLE|#([\w/]+[!?]|N/A|NV)")
"""An agent's word for it, or a spreadsheet's error."""
_TOOL_CHANGE = re.compile(r"M0*6(?!\d)")


def as_word(value: object) -> str | None:
    """A value as text, with a whole number in one spelling. None if it is unavailable."""
    if isinstance(value, float):
        return None if as_load(value) is None else f"{value:.15g}"
    word = None if value is None else str(value)
    if word and not word.isprintable():
        word = "".join(filter(str.isprintable, word))
    return None if word is None or _NO_VALUE.fullmatch(word := word.strip()[:100]) else word


@functools.lru_cache(maxsize=4096)
def tool_number(word: str) -> str:
    """`T03`, `3.0`, `3E+00` and `3` are one tool. A name stays as it is. Controls show no tool as 0, -1 or 65535."""
    plain = as_word(as_load(word)) if re.fullmatch(r"(?i)\d([.,]\d*)?E\+\d\d?", word) else word
    if match := re.fullmatch(r"[Tt]?\s*(-?\d{1,18})(?:[.,]0*)?", plain or word):
        number = int(match[1])
        return "0" if number < 0 or number == 2**16 - 1 else str(number)
    return word


def station_of(number: str) -> str:
    """A lathe's T word without its offset, which is its last two digits."""
    return number[:-2] if number.isdecimal() and len(number) > 2 else number


def tool_loaded_by(block: str) -> str | None:
    """For a program's block with an M6, the tool that it names, or else "". None for any other block."""
    code = re.sub(r"\(.*?\)|\s", "", block.upper())
    if not _TOOL_CHANGE.search(code):
        return None
    return tool_number(named[0]) if (named := re.search(r"T\d+", code)) else ""


@functools.lru_cache(maxsize=4096)
def is_cutting(word: str) -> bool:
    """Whether a cutting signal is on. It may also be the G code of the motion."""
    return bool(_CUTTING.fullmatch(word.upper()) or as_load(word))
