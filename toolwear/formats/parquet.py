"""Parquet."""

import contextlib
import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from toolwear.formats.arrow import floats
from toolwear.formats.column import Column, require_room
from toolwear.formats.variables import Variables, columns_of


def read(data: bytes, limit_bytes: int) -> list[Column]:
    file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
    fields = [field for field in file.schema_arrow if _is_number(field.type)]
    require_room(0, limit_bytes, len(file.schema_arrow))
    groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    values = sum(group.num_rows for group in groups) * len(fields)
    require_room(max(8 * values, sum(group.total_byte_size for group in groups)), limit_bytes)
    table = file.read([field.name for field in fields], use_threads=False)

    variables: Variables = {}
    attributes = _attributes((), file.schema_arrow.metadata)
    for field, column in zip(fields, table.columns, strict=True):
        if pa.types.is_timestamp(field.type) or pa.types.is_duration(field.type):
            ticks = floats(column.cast(pa.int64()).cast(pa.float64(), safe=False))
            variables[(field.name,)] = ticks.astype(f"timedelta64[{field.type.unit}]")
        else:
            is_float = field.type in (pa.float32(), pa.float64())
            variables[(field.name,)] = floats(column if is_float else column.cast(pa.float64(), safe=False))
        attributes |= _attributes((field.name,), field.metadata)
    return columns_of(variables, limit_bytes, attributes)


def _is_number(kind: pa.DataType) -> bool:
    tests = ("floating", "integer", "boolean", "decimal", "timestamp", "duration")
    return any(getattr(pa.types, f"is_{test}")(kind) for test in tests)


def _attributes(path: tuple[str, ...], metadata: dict[bytes, bytes] | None) -> Variables:
    stated: dict[str, Any] = {name.decode(errors="replace"): value for name, value in (metadata or {}).items()}
    stated |= json.loads(stated.pop("PANDAS_ATTRS", b"{}"))
    attributes = {}
    for name, value in stated.items():
        if isinstance(value, bytes | str | int | float):
            with contextlib.suppress(ValueError):
                value = float(value)
            attributes[(*path, name)] = np.array(value)
    return attributes
