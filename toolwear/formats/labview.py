"""LabVIEW measurement files (.lvm): delimited text whose headers state each channel's unit and time step."""

import dataclasses
import re

import numpy as np

from toolwear.errors import InputError
from toolwear.formats import delimited
from toolwear.formats.cells import NUMBER, TEXT, split_line
from toolwear.formats.column import Column, require_within_limits
from toolwear.formats.header import Header
from toolwear.formats.layout import HEAD_BYTES, Layout, head_of
from toolwear.text.units import sample_rate_of
from toolwear.text.values import Notation, is_number, parse_number

_NAMES = re.compile(rb"\nX_Value([\t,])[^\n]*")
_KEYS = ("Samples", "Y_Unit_Label", "X_Dimension", "Delta_X")


def read(data: bytes, limit_bytes: int) -> list[Column]:
    data, lines = head_of(data)
    first = _NAMES.search(data, 0, HEAD_BYTES)
    if not first:
        return delimited.read(data, limit_bytes)
    separator, start = first[1].decode(), data.count(b"\n", 0, first.end()) + 1
    stated = (split_line(line, separator) for line in lines[:start] if line.startswith(_KEYS))
    header = {cells[0]: cells for cells in stated}
    names = tuple(split_line(first[0].decode().strip(), separator))
    require_within_limits(0, limit_bytes, len(names))
    kinds = tuple(TEXT if name == "Comment" else NUMBER for name in names)
    units = ("", *header.get("Y_Unit_Label", [""])[1:])
    counts = [int(cell) if cell.isdecimal() else 0 for cell in header.get("Samples", [])]
    shorter = [i for i, count in enumerate(counts) if 0 < count < max(counts)]
    if domains := [domain for domain in header.get("X_Dimension", [])[1:] if domain not in ("", "Time")]:
        raise InputError(f"its samples run over {domains[0]}, not time. Export the waveforms.")
    notation = Notation("." if separator == "," else ",.")  # LabVIEW writes no mark between thousands.
    steps_s = (parse_number(step, notation) if is_number(step) else 0 for step in header.get("Delta_X", []))
    rates_hz = [sample_rate_of(step_s, "s") for step_s in steps_s]
    layout = Layout(separator, start, kinds, notation, Header(names, units, rates_hz), ragged=bool(shorter))
    columns = delimited.read_as(_one_segment(data, first), layout, limit_bytes)
    # A channel with fewer samples has empty cells to the end of each block, and so has a time column of its own.
    for i in (*shorter, *(i - 1 for i in shorter if names.count("X_Value") > 1)):
        columns[i] = dataclasses.replace(columns[i], values=columns[i].values[~np.isnan(columns[i].values)])
    return columns


def _one_segment(data: bytes, first: re.Match[bytes]) -> bytes:
    """The file with the headers of later segments blanked, so that lines keep their numbers."""
    parts, done, at = [], 0, first.end()
    while (at := data.find(b"\nChannels" + first[1], at)) >= 0 and (names := _NAMES.search(data, at)):
        if names[0].strip() != first[0].strip():
            raise InputError("its segments hold different channels. Export one set of channels a file.")
        notes = data.rfind(b"\nNotes" + first[1], max(done, first.end()), at)
        at = notes if notes >= 0 else at
        parts += [data[done:at], b"\n" * data.count(b"\n", at, names.end())]
        done = at = names.end()
    return b"".join([*parts, data[done:]]) if parts else data
