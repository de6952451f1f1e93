"""MATLAB's own containers, versions 4 to 7. Version 7.3 is HDF5."""

import io
import itertools
import math
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.io

from toolwear.errors import InputError
from toolwear.formats.column import MOST_COLUMNS, Column, require_within_limits
from toolwear.formats.variables import Place, columns_of

_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CHAR, _SPARSE, _LAST_NUMERIC = 4, 5, 15
_COMPLEX = 0x800


def read(data: bytes, limit_bytes: int) -> list[Column]:
    loaded = load(data, limit_bytes)
    variables = {path: array for name, value in loaded.items() for path, array in _flat((name,), value)}
    columns = columns_of(variables, limit_bytes)
    if not any(len(column.values) for column in columns) and any(
        isinstance(value, scipy.io.matlab.MatlabOpaque) for value in loaded.values()
    ):
        raise InputError("it holds a table or another MATLAB object. Save plain arrays, or export it with writetable.")
    return columns


def load(data: bytes, limit_bytes: int) -> dict[str, Any]:
    """The variables, as SciPy gives them."""
    if b"\0" not in data[:4]:  # As SciPy tells version 4 from the later ones.
        data = _inflated(data, limit_bytes)
    return {name: value for name, value in scipy.io.loadmat(io.BytesIO(data)).items() if name[:2] != "__"}


def _inflated(data: bytes, limit_bytes: int) -> bytes:
    """The file without compression. SciPy inflates without a limit, and trusts each type and size that it reads."""
    order = "<" if data[126:128] == b"IM" else ">"
    parts: list[bytes | memoryview] = [data[:128]]
    inflated = 0
    for kind, body in _elements(memoryview(data)[128:], order):
        if kind == _COMPRESSED:
            stream = zlib.decompressobj()
            kind, size = struct.unpack(f"{order}II", stream.decompress(body, 8))
            inflated += size
            require_within_limits(inflated, limit_bytes)
            body = memoryview(stream.decompress(stream.unconsumed_tail, size + 8))
            if len(body) != size:
                raise ValueError("a variable is not as long as it says")
        if kind != _MATRIX:
            raise ValueError("a variable is of no known type")
        _require_valid(body, order)
        parts += [struct.pack(f"{order}II", kind, len(body)), body]
        require_within_limits(0, limit_bytes, len(parts) // 16)
    return b"".join(parts) if inflated else data


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at < len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        if kind >> 16:  # Up to four bytes share the eight of their tag.
            yield kind & 0xFFFF, data[at + 4 : at + 4 + min(kind >> 16, 4)]
            at += 8
        else:
            if at + 8 + size > len(data):
                raise ValueError("it ends within a variable")
            yield kind, data[at + 8 : at + 8 + size]
            at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)


def _require_valid(matrix: memoryview, order: str) -> None:
    """Refuses an array with a part of an unknown type, or with fewer parts than its class and shape say."""
    parts = list(itertools.islice(_elements(matrix, order), 2**16))
    if not parts:
        return
    if len(parts) < 3 or len(parts[0][1]) != 8 or any(kind not in {*_PLAIN_TYPES, _MATRIX} for kind, _ in parts):
        raise ValueError("a variable is damaged")
    flags = struct.unpack_from(f"{order}I", parts[0][1])[0]
    array_class, nested = flags & 0xFF, [body for kind, body in parts if kind == _MATRIX]
    if array_class <= _LAST_NUMERIC:
        count = math.prod(np.frombuffer(parts[1][1], f"{order}u4").tolist())
        if array_class >= _CHAR:
            expected = 4 + 2 * (array_class == _SPARSE) + bool(flags & _COMPLEX)
            sound = not nested and len(parts) == expected and (array_class == _SPARSE or count <= len(matrix))
        else:
            sound = count <= max(len(nested), 1)
        if not sound:
            raise ValueError("a variable is damaged")
    for body in nested:
        _require_valid(body, order)


def _flat(path: Place, value: Any) -> Iterator[tuple[Place, np.ndarray]]:
    """The arrays within structs and cells. Where there are several elements, each is numbered from 1."""
    if type(value) is not np.ndarray:
        return
    if not value.dtype.hasobject:
        yield path, value
    elif not value.dtype.names and all(
        np.size(cell) == 1 and np.asarray(cell).dtype.kind == "U" for cell in value.flat
    ):
        yield path, np.array([cell.item() for cell in value.flat])
    else:
        for i, element in enumerate(value.flat[: MOST_COLUMNS + 1], 1):
            inner = path if value.size == 1 else (*path[:-1], f"{path[-1]}_{i}")
            for name in value.dtype.names or ():
                yield from _flat((*inner, name), element[name])
            if not value.dtype.names:
                yield from _flat(inner, element)
