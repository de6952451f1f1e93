"""Heidenhain TNCscope files (.sco): delimited text below a section of `%KEY=value` lines for each curve."""

import dataclasses
import re

from toolwear.formats import delimited
from toolwear.formats.column import Column
from toolwear.formats.header import Header
from toolwear.formats.layout import find_layout


def read(data: bytes, limit_bytes: int) -> list[Column]:
    data, lines = delimited.head_of(data)
    layout = find_layout(lines)
    sections = "\n".join(lines[: layout.start]).split("%[CURVE")[1:]
    curves = [dict(re.findall(r"^%(\w+)=(.*\S)", section, re.MULTILINE)) for section in sections]
    # Column 0 is the time, and SAMPLING a curve's step. Both are in µs.
    stated = {int(curve.get("COLUMN", i)): curve for i, curve in enumerate(curves, 1)}
    stated.setdefault(0, {"NAME": "time", "DIMENSION": "us"})
    by_column = [stated.get(i, {}) for i in range(len(layout.kinds))]
    header = Header([curve.get("NAME", "") for curve in by_column], [curve.get("DIMENSION", "") for curve in by_column])
    columns = delimited.read_as(data, dataclasses.replace(layout, header=header), limit_bytes)
    steps_us = [float(curve.get("SAMPLING", 0)) for curve in by_column]
    return [
        dataclasses.replace(column, sample_rate_hz=1e6 / step_us if step_us > 0 else None)
        for column, step_us in zip(columns, steps_us, strict=True)
    ]
