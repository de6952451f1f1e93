"""The signal files of an export. Each states the rate that it came with, which may not be process.yaml's any more."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from toolwear.formats.signal_files import file_bytes, read_signals
from toolwear.passes import Signals
from toolwear.process import Process
from toolwear_training.pipeline.files import write_whole

_MARK = {b"written_by": b"toolwear retrain"}
"""Any other file that states another rate than process.yaml is a mistake, and is refused."""


def write_signals(file: Path, signals: Signals, process: Process) -> None:
    """At the process's rate. Raises InputError, and writes nothing, if training could not read the file."""
    stated = {b"sample_rate_hz": str(process.sample_rate_hz).encode()} if process.sample_rate_hz else {}
    table = pa.table(dict(zip(process.channels, signals, strict=True)), metadata=_MARK | stated)
    pq.write_table(table, stream := pa.BufferOutputStream(), compression="zstd")
    content = stream.getvalue().to_pybytes()
    read_signals(content, "its signals", process)
    write_whole(file, content)


def read_as_sampled(file: Path, process: Process) -> tuple[Signals, Process]:
    """The signals of any dataset's file, and the process at their rate."""
    data = file_bytes(file)
    if rate_hz := stated_rate_hz(file):
        process = replace(process, sample_rate_hz=rate_hz)
    return read_signals(data, str(file), process), process


def stated_rate_hz(file: Path) -> float | None:
    """None unless an export wrote the file, and knew the rate."""
    try:
        stated = (pq.read_schema(file).metadata or {}) if file.suffix == ".parquet" else {}
    except (OSError, pa.ArrowException):  # Reading its signals says what is wrong.
        return None
    return float(stated[b"sample_rate_hz"]) if _MARK.items() <= stated.items() and b"sample_rate_hz" in stated else None
