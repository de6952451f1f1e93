"""Named arrays, as NumPy, MATLAB, HDF5 and Parquet files hold them, made into columns."""

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from toolwear.formats.column import Column, require_within_limits
from toolwear.text.names import key
from toolwear.text.units import SECONDS, sample_rate_of, split_heading, unit_key

Place = tuple[str, ...]
Variables = dict[Place, np.ndarray]
"""Arrays by their path in the file. An attribute lies one step below what it describes."""
_Facts = dict[Place, dict[str, np.ndarray]]
"""Single numbers and texts, by where they lie and the key of their name."""

_RATE = r"(fs|sr|rate|(sample|sampling|samp)(rate|freq|frequency))"
_RATE_UNIT = re.compile(r"(fs|(sample|sampling)?(rate|freq|frequency))units?")
_STEP = r"(dt|ts|deltat|timestep|tinterval|(wf|x)increment|(sample|sampling)(interval|period)|sampletime)s?"
_STEP_UNIT = re.compile(r"(dt|ts|time|timestep|(wf)?x)unit(s|string)?")
_RATE_NAMES = (
    (re.compile(f"{_RATE}(hz)?"), _RATE_UNIT, "hz"),
    (re.compile(f"{_RATE}khz"), _RATE_UNIT, "khz"),
    (re.compile(_STEP), _STEP_UNIT, "s"),
)
"""What a rate may be called, what its unit may be called, and the unit if none is stated."""
_SCALE_FACTOR, _ADD_OFFSET = re.compile("scalefactor"), re.compile("addoffset")
_FILL_VALUE = re.compile("fillvalue|missingvalue")
_SCALE = re.compile(
    r"scale|scal(e|ing)factor|scaling|gain|slope|sensitivity|multiplier|conversion(factor)?|lsb|factor|offset|y(inc|increment|mult)"
)
"""Names of scales that may or may not have been applied already."""
_UNITS = re.compile(r"units?|unitstring|channelunits")
_NAMES = re.compile(r"(channel|column)?(names|labels)|channels|columns|colheaders|block\d+items")
_VALUES = ("data", "value", "values", "samples")
"""A channel is often a struct with these, its name and its unit."""
_NAME = re.compile(r"(channel)?name|label")
_NO_NAME = re.compile(r"(arr_)?\d*")


def columns_of(variables: Variables, limit_bytes: int, attributes: Variables | None = None) -> list[Column]:
    """Each vector is a column, and a matrix is several: its longer side is taken for time."""
    arrays = {path: array.squeeze() for path, array in _without_records(variables)}
    facts: _Facts = defaultdict(dict)
    for path, array in {**arrays, **(attributes or {})}.items():
        if path and (array.size == 1 or array.dtype.kind in "OSU" or path not in arrays):
            facts[path[:-1]][key(path[-1])] = array
    signals = {path: a for path, a in arrays.items() if a.dtype.kind in "biufMm" and a.ndim in (1, 2) and a.size}
    width = sum(min(array.shape) if array.ndim == 2 else 1 for array in signals.values())
    require_within_limits(8 * sum(array.size for array in signals.values()), limit_bytes, max(width, len(arrays) // 8))
    leaves = Counter(path[-1:] for path in signals)
    matrices = sum(array.ndim == 2 for array in signals.values())
    columns = []
    for path, array in signals.items():
        whole = "/".join(path)
        name = whole if leaves[path[-1:]] > 1 else "".join(path[-1:])
        if len(path) > 1 and array.ndim == 1 and key(path[-1]) in _VALUES:
            name = (_texts(facts, path, _NAME, 1, reach=2) or [path[-2]])[0]
        parts = [array] if array.ndim == 1 else list(array if array.shape[0] < array.shape[1] else array.T)
        unnamed = array.ndim == 2 or _NO_NAME.fullmatch(name)
        names = _texts(facts, path, _NAMES, len(parts)) if unnamed else [name]
        if not names:
            names = [f"{name}_{i + 1}" if array.ndim == 2 and matrices > 1 else "" for i in range(len(parts))]
        units = _units(facts, path, len(parts))
        rate_hz = _rate_hz(facts, path) if facts else None
        for i, (heading, unit, values) in enumerate(zip(names, units, parts, strict=True), 1):
            stem, typed = (heading, unit) if unit else split_heading(heading)
            others = (heading, whole if array.ndim == 1 else f"{name}_{i}")
            column = Column(stem, values, typed or None, rate_hz, others)
            may_be_packed = path in facts or values.dtype.kind in "iu"
            columns.append(_unpacked(column, facts, path, i - 1, len(parts)) if may_be_packed else column)
    for path, array in arrays.items():
        if array.size > 1 and path not in signals and array.dtype.kind in "biufc":
            holds = "complex numbers" if array.dtype.kind == "c" else f"{array.ndim} dimensions"
            columns.append(Column("/".join(path), np.empty(0), holds=holds))
    return columns


def _unpacked(column: Column, facts: _Facts, path: Place, index: int, count: int) -> Column:
    """One of an array's `count` columns, under the CF conventions: value = stored * scale_factor + add_offset.

    Other attributes that sound like a scale follow no convention. With one, whole numbers may be a converter's
    counts, so they lose their unit.
    """

    def stated(pattern: re.Pattern[str], reach: int = 1) -> float | None:
        for array in _facts_about(facts, path, pattern, reach):
            if array.dtype.kind in "iuf" and array.size in (1, count):
                return float(array.flat[index % array.size])
            number, unit = _quantity(array)  # It may be written as text.
            if number and not unit:
                return number
        return None

    values, fill, factor, offset = column.values, stated(_FILL_VALUE), stated(_SCALE_FACTOR), stated(_ADD_OFFSET)
    if values.dtype.kind not in "iuf":
        return column
    if (fill, factor, offset) != (None, None, None):
        values = np.multiply(values, factor or 1, dtype=float)
        values += offset or 0
        values[column.values == fill] = np.nan
        return dataclasses.replace(column, values=values)
    if values.dtype.kind != "f" and stated(_SCALE, reach=2) not in (None, 0, 1):
        note = f"{'/'.join(path)} holds whole numbers and states a scale, which was not applied. They have no unit."
        return dataclasses.replace(column, unit=None, note=note)
    return column


def _without_records(variables: Variables) -> Iterator[tuple[Place, np.ndarray]]:
    for path, array in variables.items():
        if array.dtype.names:
            yield from (((*path, name), array[name]) for name in array.dtype.names)
        else:
            yield path, array


def _facts_about(facts: _Facts, path: Place, pattern: re.Pattern[str], reach: int = 100) -> Iterator[np.ndarray]:
    """What describes an array: its own attributes first, then what lies beside it, then above it."""
    for depth in range(len(path), max(len(path) - reach, -1), -1):
        yield from (array for name, array in facts.get(path[:depth], {}).items() if pattern.fullmatch(name))


def _texts(facts: _Facts, path: Place, pattern: re.Pattern[str], count: int, reach: int = 100) -> list[str] | None:
    for array in _facts_about(facts, path, pattern, reach):
        if array.size == count and all(isinstance(each, str | bytes) for each in array.flat):
            return [(each.decode(errors="replace") if isinstance(each, bytes) else each).strip() for each in array.flat]
    return None


def _units(facts: _Facts, path: Place, count: int) -> list[str]:
    """The unit of each of an array's columns. That of `t` may stand beside it as `t_unit`."""
    own = facts.get(path[:-1], {}).get(key("".join(path[-1:])) + "unit")
    if own is not None and own.size == 1 and own.dtype.kind == "U":
        return [own.item().strip()] * count
    return _texts(facts, path, _UNITS, count) or (_texts(facts, path, _UNITS, 1) or [""]) * count


def _rate_hz(facts: _Facts, path: Place) -> float | None:
    for name, unit_name, usual_unit in _RATE_NAMES:
        for number, own_unit in map(_quantity, _facts_about(facts, path, name)):
            unit = unit_key(own_unit or (_texts(facts, path, unit_name, 1) or [""])[0])
            # A step of 1 or more with no unit may be in ms. One of 100 s or more is a time stamp.
            is_doubtful = usual_unit == "s" and number >= (100 / SECONDS[unit] if unit in SECONDS else 1)
            if not is_doubtful and (rate_hz := sample_rate_of(number, unit or usual_unit)):
                return rate_hz
    return None


def _quantity(array: np.ndarray) -> tuple[float, str]:
    """A number and its unit, also from text such as `9523.81 Hz (prescaler 2)`. The number is 0 if there is none."""
    value = array.item() if array.size == 1 else ""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    match = re.match(r"\s*(\d+(?:\.\d+)?(?:[eE][-+]?\d+)?) ?(\w*)(?: \(|\s*$)", text)
    return (float(match[1]), match[2]) if match else (0, "")
