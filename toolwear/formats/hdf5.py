"""HDF5, which is also MATLAB's container from version 7.3."""

import io
import math
import struct

import h5py
import numpy as np

from toolwear.errors import InputError
from toolwear.formats.column import MOST_COLUMNS, Column, require_within_limits
from toolwear.formats.variables import Place, Variables, columns_of

_ELSEWHERE = "keeps its values in another file, which is never opened. Save everything in one file."


def read(data: bytes, limit_bytes: int) -> list[Column]:
    _require_valid_heaps(data)
    with h5py.File(io.BytesIO(data), "r") as file:
        links: dict[str, object] = {}
        file.visititems_links(lambda name, link: links.update({name: link}) or len(links) > 8 * MOST_COLUMNS or None)
        require_within_limits(0, limit_bytes, len(links) // 8)
        for name, link in links.items():
            if isinstance(link, h5py.ExternalLink):
                raise InputError(f"{name} {_ELSEWHERE}")
        nodes = {name: file[name] for name, link in links.items() if isinstance(link, h5py.HardLink)}
        datasets = {name: node for name, node in nodes.items() if isinstance(node, h5py.Dataset)}
        require_within_limits(sum(_size_bytes(name, dataset) for name, dataset in datasets.items()), limit_bytes)

        arrays = {name: _array(dataset) for name, dataset in datasets.items() if _holds_values(dataset)}
        variables: Variables = {}
        for name, array in arrays.items():
            if not name.startswith("#"):  # MATLAB keeps the contents of cells and objects under #refs#.
                variables |= _with_cells(tuple(name.split("/")), array, file, arrays)
        attributes = {
            (*filter(None, name.split("/")), attribute): np.asarray(node.attrs[attribute])
            for name, node in {"": file, **nodes}.items()
            for attribute in node.attrs
            if node.attrs.get_id(attribute).dtype.kind in "iufSO"
        }
    return columns_of(variables, limit_bytes, attributes)


def _require_valid_heaps(data: bytes) -> None:
    """Refuses a damaged heap, where HDF5 keeps text. Its library would loop over it for ever."""
    at = 0
    while (at := data.find(b"GCOL\1\0\0\0", at)) >= 0:
        end, at = at + struct.unpack_from("<Q", data, at + 8)[0], at + 16
        while at + 16 <= end:
            index, size = struct.unpack_from("<H6xQ", data, at)
            step = 16 + size + -size % 8 if index else size  # Object 0 is the free space.
            if not 16 <= step <= end - at:
                raise ValueError("a heap is damaged")
            at += step


def _size_bytes(name: str, dataset: h5py.Dataset) -> int:
    if dataset.is_virtual or dataset.external:
        raise InputError(f"{name} {_ELSEWHERE}")
    return max(dataset.size or 0, math.prod(dataset.chunks or ())) * max(dataset.dtype.itemsize, 8)


def _holds_values(dataset: h5py.Dataset) -> bool:
    if not dataset.size or "MATLAB_empty" in dataset.attrs or "MATLAB_object_decode" in dataset.attrs:
        return False
    # Text and references are wanted only as names, and their true size is not known beforehand.
    return not dataset.dtype.hasobject or dataset.size <= MOST_COLUMNS


def _array(dataset: h5py.Dataset) -> np.ndarray:
    array = np.asarray(dataset[()])
    if dataset.attrs.get("MATLAB_class") in (b"char", "char"):
        return np.array(["".join(map(chr, row[:256])) for row in np.atleast_2d(array).T[:MOST_COLUMNS]])
    return array


def _with_cells(path: Place, array: np.ndarray, file: h5py.File, arrays: dict[str, np.ndarray]) -> Variables:
    """The array itself or, for a MATLAB cell array, what its references point to."""
    if not isinstance(array.flat[0], h5py.Reference):
        return {path: array}
    cells = [arrays.get((file[each].name or "")[1:], np.empty(0)) for each in array.flat if each]
    if all(cell.dtype.kind == "U" and cell.size == 1 for cell in cells):
        return {path: np.array([cell.item() for cell in cells])}
    return {(*path[:-1], f"{path[-1]}_{i}"): cell for i, cell in enumerate(cells, 1)}
