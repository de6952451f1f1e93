"""Parquet."""

import contextlib
import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from toolwear.formats.column import Column, from_arrow, require_within_limits, text_positions
from toolwear.formats.item_logs import is_item_heading
from toolwear.formats.variables import Variables, columns_of


def read(data: bytes, limit_bytes: int) -> list[Column]:
    file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
    schema = file.schema_arrow
    fields = [field for field in schema if _is_number(field.type)]
    require_within_limits(0, limit_bytes, len(schema))
    groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    values = sum(group.num_rows for group in groups) * len(fields)
    require_within_limits(max(8 * values, sum(group.total_byte_size for group in groups)), limit_bytes)
    table = file.read([field.name for field in fields], use_threads=False)

    variables: Variables = {}
    attributes = _attributes((), schema.metadata)
    for field, column in zip(fields, table.columns, strict=True):
        if pa.types.is_timestamp(field.type) or pa.types.is_duration(field.type):
            ticks = from_arrow(column.cast(pa.int64()).cast(pa.float64(), safe=False))
            variables[(field.name,)] = ticks.astype(f"timedelta64[{field.type.unit}]")
        else:
            is_plain = pa.types.is_integer(field.type) or field.type in (pa.float32(), pa.float64())
            variables[(field.name,)] = from_arrow(column if is_plain else column.cast(pa.float64(), safe=False))
        attributes |= _attributes((field.name,), field.metadata)
    others = [_without_samples(file, field.name) for field in schema if not _is_number(field.type)]
    return columns_of(variables, limit_bytes, attributes) + others


def _without_samples(file: pyarrow.parquet.ParquetFile, name: str) -> Column:
    cells = file.read([name], use_threads=False).column(0) if is_item_heading(name) else []
    words = tuple(str(cells[at]) for at in text_positions(len(cells)).tolist())
    return Column(name, np.empty(0), holds="no numbers", words=words)


def _is_number(kind: pa.DataType) -> bool:
    tests = ("floating", "integer", "boolean", "decimal", "timestamp", "duration")
    return any(getattr(pa.types, f"is_{test}")(kind) for test in tests)


def _attributes(path: tuple[str, ...], metadata: dict[bytes, bytes] | None) -> Variables:
    if not metadata:
        return {}
    stated: dict[str, Any] = {name.decode(errors="replace"): value for name, value in metadata.items()}
    stated |= json.loads(stated.pop("PANDAS_ATTRS", b"{}"))
    attributes = {}
    for name, value in stated.items():
        if isinstance(value, bytes | str | int | float):
            with contextlib.suppress(ValueError):
                value = float(value)
            attributes[(*path, name)] = np.array(value)
    return attributes
