"""NumPy's .npy and .npz."""

import io
import math
import zipfile

import numpy as np

from toolwear.errors import InputError
from toolwear.formats.column import Column, require_within_limits
from toolwear.formats.variables import Variables, columns_of


def read(data: bytes, limit_bytes: int) -> list[Column]:
    if not data.startswith(b"PK"):
        return columns_of({(): _array(data)}, limit_bytes)
    variables: Variables = {}
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        if not members:
            raise InputError("it is a workbook or a ZIP archive. Save the samples as CSV, or unpack it.")
        require_within_limits(sum(member.file_size for member in members), limit_bytes, len(members))
        for member in members:
            with archive.open(member) as file:
                variables[(member.filename.removesuffix(".npy"),)] = _array(file.read(member.file_size))
    return columns_of(variables, limit_bytes)


def _array(data: bytes) -> np.ndarray:
    """A view of the bytes. `np.load` would first reserve whatever size the header claims, and then copy."""
    file = io.BytesIO(data)
    major, _ = np.lib.format.read_magic(file)
    header = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    shape, fortran_order, dtype = header(file)
    if dtype.hasobject:
        raise InputError("it holds pickled Python objects, which are never loaded. Save plain arrays of numbers.")
    if math.prod(shape) * dtype.itemsize > len(data) - file.tell():
        raise InputError(f"it is truncated: its header promises an array of shape {shape}. Save it again.")
    return np.ndarray(shape, dtype, data, file.tell(), order="F" if fortran_order else "C")
