"""What a cell says of an edge's wear: a reading in µm, or a judgement."""

import math
from collections.abc import Sequence

from toolwear import passes
from toolwear.errors import InputError
from toolwear.process import Process
from toolwear.text.names import quoted
from toolwear.text.units import MICROMETRES
from toolwear.text.values import EMPTY, Notation, as_number
from toolwear.words import JUDGED, Judged

Reading = float | Judged | None

_NOT_MEASURED = EMPTY | {"not measured", "nm", "n.m.", "#div/0!"}


def read_judged(cell: object) -> Judged | None:
    if (text := str(cell).lower()) in JUDGED or text in EMPTY:
        return next((word for word in JUDGED if word == text), None)
    raise InputError(f"judged is {quoted(cell)}. Write good, worn or broken, or nothing.")


def read_wear(heading: object, cell: object, unit: str | None, process: Process, notation: Notation) -> Reading:
    """The wear in µm, a judgement or None. A bound such as >0.3, at or past the limit, is the judgement worn."""
    text = str(cell).lower()
    if text in JUDGED:
        return read_judged(text)
    if text in _NOT_MEASURED:
        return None
    is_bound = text.startswith((">", "≥"))
    try:
        value = as_number(text.lstrip(">≥= ") if is_bound or isinstance(cell, bool) else cell, notation, unit)
    except ValueError as error:
        words = " For an edge that was only looked at, write good, worn or broken."
        raise InputError(f"{heading} {error}{words if 'not a number' in str(error) else ''}") from None
    if unit is None or math.isnan(value):  # The heading has its own problem.
        return None
    wear_um = round(value * MICROMETRES[unit], 9)
    if is_bound and wear_um >= process.limit_um:
        return "worn"
    if is_bound:
        problem = f"{quoted(cell)}. Write the reading itself, or worn if the edge was past its limit"
    elif not process.severe_above_um:
        problem = "a reading, and process.yaml has no wear limit. Add severe_above_um, such as 300"
    elif value < 0:
        problem = f"{value:g}, and wear is never negative. Leave it empty if it was not measured"
    elif wear_um > passes.wear_range_um(process)[1]:
        remedy = "Correct it, or leave it empty" if unit == "um" else "If the whole column is in µm, name it wear_um"
        problem = f"{value:g}, which is more than a tool can wear. {remedy}"
    else:
        return wear_um
    raise InputError(f"{heading} is {problem}.")


def worst(readings: Sequence[Reading]) -> tuple[float | None, Judged | None]:
    """The highest wear of several flutes, and the gravest judgement."""
    wear_um, judged = None, None
    for reading in readings:
        if isinstance(reading, str):
            judged = max(judged or reading, reading, key=JUDGED.index)
        elif reading is not None:
            wear_um = max(wear_um or 0.0, reading)
    return wear_um, judged
