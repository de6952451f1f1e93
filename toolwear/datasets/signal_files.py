"""The one reader of signal files."""

import gzip
import io
from collections.abc import Mapping
from typing import Any

import numpy as np

from toolwear.datasets.passes import Signals
from toolwear.datasets.process import Process
from toolwear.errors import InputError


def read_signals(data: bytes, name: str, process: Process) -> Signals:
    if data.startswith(b"\x1f\x8b"):
        data = gzip.decompress(data)
    if data.startswith(b"\x93NUMPY"):
        array = np.load(io.BytesIO(data))
        return np.ascontiguousarray(array if len(array) == len(process.channels) else array.T, dtype=float)
    if data.startswith(b"PK"):
        return signals_from(dict(np.load(io.BytesIO(data))), process)
    import pyarrow.csv
    import pyarrow.parquet

    table = (pyarrow.parquet.read_table if data.startswith(b"PAR1") else pyarrow.csv.read_csv)(io.BytesIO(data))
    return signals_from({name: table[name].to_numpy() for name in table.column_names}, process)


def signals_from(channels: Mapping[str, Any], process: Process, sample_rate_hz: float | None = None) -> Signals:
    for name in process.channels:
        if name not in channels:
            raise InputError(f"The channel {name} is missing. Send it with every pass.", f"signals.{name}")
    return np.array([channels[name] for name in process.channels], dtype=float)
