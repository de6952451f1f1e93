"""Wear as an operator types it: with either decimal mark, perhaps a unit, and perhaps one value for each flute.

Every way to read the text is tried, and those that no tool could show are dropped. One that is left stands if it
needed no guess. Anything else is for the operator to choose.
"""

import re
import unicodedata
from dataclasses import dataclass

from toolwear.errors import InputError
from toolwear.passes import wear_range_um
from toolwear.process import Process
from toolwear.text.names import quoted
from toolwear.text.units import MICROMETRES, unit_key
from toolwear.text.values import Notation, parse_number

LONGEST_TEXT = 200
UNEVEN_FLUTES = 4
"""Flutes that differ by this factor may be one number with a stray space in it, such as `2 10`."""
SLIPPED_LIMITS = 4
"""A reading of this many times the limit may have lost its decimal mark."""

_UNITS = MICROMETRES | {"u": 1.0}
_VALUE = re.compile(r"([\d.,]*\d[.,]?) ?([^\W\d_]*)(?:[,;/ ]+|$)")
_FLUTES_BY_COMMAS = re.compile(r"(?:[1-9]\d+|\d*\.\d+)(?:,(?:[1-9]\d+|\d*\.\d+))+")
_EITHER_MARK = Notation(",.")

Flutes = tuple[float, ...]
"""In µm."""


@dataclass(frozen=True)
class TypedWear:
    meanings: tuple[Flutes, ...]
    doubt: str | None
    """Why the operator must be asked. None if the one meaning is plain."""


def read_typed_wear(text: str, process: Process) -> TypedWear:
    tidy = " ".join(unicodedata.normalize("NFKC", text).split())
    least_um, most_um = wear_range_um(process)
    as_written = _meanings(tidy, "um") if len(tidy) <= LONGEST_TEXT else []
    if not as_written:
        raise InputError(
            f"{quoted(tidy)} can't be read as wear. Write it as 210, as 0,21 mm or, flute by flute, as 190 210.", "wear"
        )

    def possible(meanings: list[Flutes]) -> list[Flutes]:
        return [each for each in meanings if all(um == 0 or least_um <= um <= most_um for um in each)]

    plain = possible(as_written)
    if any(_uneven(flutes) for flutes in plain):
        plain += possible(_meanings(tidy.replace(" ", ""), "um"))
    guessed = possible(_meanings(tidy, "mm") + _meanings(tidy.replace(" ", ""), "mm"))
    meanings = tuple(dict.fromkeys(plain + guessed))
    if not meanings:
        raise InputError(
            f"{quoted(tidy)} is no wear that a tool can show, which is {least_um:g} to {most_um:g} µm. "
            "Check the number and its unit.",
            "wear",
        )
    if len(meanings) > 1:
        return TypedWear(meanings, f"{quoted(tidy)} can be read in more than one way.")
    if not plain:
        return TypedWear(meanings, f"{quoted(tidy)} looks like mm.")
    if _uneven(plain[0]):
        return TypedWear(meanings, "These flutes differ a great deal.")
    if max(plain[0]) > SLIPPED_LIMITS * process.limit_um:
        return TypedWear(meanings, f"That is far past the limit of {process.limit_um:g} µm.")
    return TypedWear(meanings, None)


def spoken(flutes: Flutes) -> str:
    if len(flutes) == 1:
        return f"{flutes[0]:g} µm"
    return f"{max(flutes):g} µm (the worst of {', '.join(f'{um:g}' for um in flutes)})"


def _uneven(flutes: Flutes) -> bool:
    return max(flutes) > UNEVEN_FLUTES * min(flutes)


def _meanings(text: str, usual_unit: str) -> list[Flutes]:
    """With each comma taken as part of a number, and with those that could be taken as standing between flutes."""
    if _VALUE.sub("", text) or not text:
        return []
    values = [(number.rstrip(".,"), unit_key(unit)) for number, unit in _VALUE.findall(text)]
    # A unit at the end holds for every flute that has none.
    last_unit = values[-1][1] or usual_unit
    values = [(number, unit or last_unit) for number, unit in values]
    apart = [
        (part, unit)
        for number, unit in values
        for part in (number.split(",") if _FLUTES_BY_COMMAS.fullmatch(number) else [number])
    ]
    ungrouped = [(re.sub(r"^([1-9])[.,](\d{3})$", r"\1\2", number), unit) for number, unit in values]
    return [flutes for each in (values, apart, ungrouped) if (flutes := _in_um(each))]


def _in_um(values: list[tuple[str, str]]) -> Flutes:
    """Empty if one of them is no number, or has another unit."""
    try:
        return tuple(round(parse_number(number, _EITHER_MARK) * _UNITS[unit], 6) for number, unit in values)
    except (ValueError, KeyError):
        return ()
