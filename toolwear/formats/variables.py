"""Named arrays, as NumPy, MATLAB, HDF5 and Parquet files hold them, made into columns."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from toolwear.formats.column import Column, require_room
from toolwear.text.names import key
from toolwear.text.units import split_heading

Path = tuple[str, ...]
Variables = dict[Path, np.ndarray]
"""Arrays by their path in the file. An attribute lies one step below what it describes."""
_Facts = dict[Path, dict[str, np.ndarray]]
"""Single numbers and texts, by where they lie and the key of their name."""

_RATE = re.compile(r"(fs|sr|rate|(sample|sampling|samp)(rate|freq|frequency))(hz)?")
_STEP = re.compile(r"dt|deltat|wfincrement|(sample|sampling)(interval|period)s?")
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
        if path and (array.size == 1 or array.dtype.kind in "OSU"):
            facts[path[:-1]][key(path[-1])] = array
    signals = {path: a for path, a in arrays.items() if a.dtype.kind in "biufMm" and a.ndim in (1, 2) and a.size}
    width = sum(min(array.shape) if array.ndim == 2 else 1 for array in signals.values())
    require_room(8 * sum(array.size for array in signals.values()), limit_bytes, max(width, len(arrays) // 8))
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
        units = _texts(facts, path, _UNITS, len(parts)) or (_texts(facts, path, _UNITS, 1) or [""]) * len(parts)
        rate_hz = _rate_hz(facts, path)
        for i, (heading, unit, values) in enumerate(zip(names, units, parts, strict=True), 1):
            stem, typed = (heading, unit) if unit else split_heading(heading)
            others = (heading, whole if array.ndim == 1 else f"{name}_{i}")
            columns.append(Column(stem, values, typed or None, rate_hz, others))
    return columns


def _without_records(variables: Variables) -> Iterator[tuple[Path, np.ndarray]]:
    for path, array in variables.items():
        if array.dtype.names:
            yield from (((*path, name), array[name]) for name in array.dtype.names)
        else:
            yield path, array


def _near(facts: _Facts, path: Path, pattern: re.Pattern[str], reach: int = 100) -> Iterator[np.ndarray]:
    """What describes an array: its own attributes first, then what lies beside it, then above it."""
    for depth in range(len(path), max(len(path) - reach, -1), -1):
        yield from (array for name, array in facts.get(path[:depth], {}).items() if pattern.fullmatch(name))


def _texts(facts: _Facts, path: Path, pattern: re.Pattern[str], count: int, reach: int = 100) -> list[str] | None:
    for array in _near(facts, path, pattern, reach):
        if array.size == count and all(isinstance(each, str | bytes) for each in array.flat):
            return [(each.decode(errors="replace") if isinstance(each, bytes) else each).strip() for each in array.flat]
    return None


def _rate_hz(facts: _Facts, path: Path) -> float | None:
    for pattern, power in ((_RATE, 1), (_STEP, -1)):
        for array in _near(facts, path, pattern):
            if array.size == 1 and array.dtype.kind in "iuf" and 1e-12 < array.item() < math.inf:
                return float(array.item()) ** power
    return None
