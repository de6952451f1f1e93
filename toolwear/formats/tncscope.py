"""Heidenhain TNCscope files (.sco): delimited text below a section of `%KEY=value` lines for each curve."""

import dataclasses
import re

from toolwear.formats import delimited
from toolwear.formats.column import Column
from toolwear.formats.header import Header
from toolwear.formats.layout import find_layout, head_of
from toolwear.text.units import sample_rate_of


def read(data: bytes, limit_bytes: int) -> list[Column]:
    data, lines = head_of(data)
    layout = find_layout(lines)
    sections = "\n".join(lines[: layout.start]).split("%[CURVE")[1:]
    curves = [dict(re.findall(r"^%(\w+)=(.*\S)", section, re.MULTILINE)) for section in sections]
    # Column 0 is the time, and SAMPLING a curve's step. Both are in µs.
    stated = {0: {"NAME": "time", "DIMENSION": "us"}} | {int(c.get("COLUMN", i)): c for i, c in enumerate(curves, 1)}
    by_column = [stated.get(i, {}) for i in range(len(layout.kinds))]
    names, units, steps = ([curve.get(key, "") for curve in by_column] for key in ("NAME", "DIMENSION", "SAMPLING"))
    header = Header(names, units, [sample_rate_of(float(step or 0), "us") for step in steps])
    return delimited.read_as(data, dataclasses.replace(layout, header=header), limit_bytes)
