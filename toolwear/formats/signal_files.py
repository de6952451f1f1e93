"""The one reader of signal files, for training, `inspect` and uploads. A file's kind is told from its bytes."""

import contextlib
import dataclasses
import gzip
import importlib
import io
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from toolwear.errors import InputError, TooLargeError
from toolwear.formats.channels import choose_channels
from toolwear.formats.clocks import RATE_TOLERANCE
from toolwear.formats.column import Column, require_within_limits
from toolwear.formats.item_logs import is_item_log
from toolwear.formats.kinds import ITEM_LOG, SIGNATURE_BYTES, kind_of_file
from toolwear.formats.recording import Recording, classify_columns
from toolwear.passes import Signals
from toolwear.process import Process
from toolwear.text.values import decode

LARGEST_FILE_BYTES = 2 * 2**30
EXPANDED_BYTES = 256 * 2**20
"""What a file may expand to, unpacked or as 8-byte samples, unless twice its own size is more."""

_TEXT_KINDS = {b"LabVIEW Measurement": "labview", b"%TNCscope": "tncscope", b"": "delimited"}
_SECTOR_BYTES = 512


def read_signals(
    data: bytes, name: str, process: Process, sample_rate_hz: float | None = None, *, expanded_bytes: int | None = None
) -> Signals:
    """The process's channels. `name` is for messages; no file is opened. `sample_rate_hz` is the sender's claim."""
    _require_claimed_rate(sample_rate_hz, process)
    return stack(choose_from(read_columns(data, name, process.encoding, expanded_bytes=expanded_bytes), name, process))


def choose_from(columns: list[Column], name: str, process: Process) -> list[Column]:
    with _with_file_name(name):
        return choose_channels(columns, process)


def signals_from(channels: Mapping[str, Any], process: Process, sample_rate_hz: float | None = None) -> Signals:
    """The process's channels, from lists or arrays by name. A null is an empty sample."""
    if not process.channels:
        return np.empty((0, 0))
    _require_claimed_rate(sample_rate_hz, process)
    require_within_limits(0, EXPANDED_BYTES, len(channels))
    columns = [_column_from(name, values) for name, values in channels.items()]
    try:
        return stack(choose_channels(columns, process, from_file=False))
    except InputError as error:
        raise InputError(f"signals: {error}", f"signals.{error.field}" if error.field else "signals") from None


def _require_claimed_rate(sample_rate_hz: float | None, process: Process) -> None:
    if sample_rate_hz and process.sample_rate_hz and abs(sample_rate_hz / process.sample_rate_hz - 1) > RATE_TOLERANCE:
        raise InputError(
            f"sample_rate_hz is {sample_rate_hz:g}, and the process is sampled at {process.sample_rate_hz:g} Hz. "
            "Record at that rate, or send the pass to another process.",
            "sample_rate_hz",
        )


def _column_from(name: str, values: Any) -> Column:
    with contextlib.suppress(ValueError, TypeError, OverflowError):
        array = np.asarray(values, dtype=float)
        if array.ndim == 1:
            return Column(name, array)
    return Column(name, np.empty(0), problem=f"{name} is not a list of numbers. Send null for an empty sample.")


def stack(channels: list[Column]) -> Signals:
    if (rows := _adjacent_rows([column.values for column in channels])) is not None:
        return rows
    signals = np.empty((len(channels), len(channels[0].values) if channels else 0))
    with np.errstate(invalid="ignore", over="ignore"):  # Casting a signalling NaN warns.
        for row, column in zip(signals, channels, strict=True):
            row[:] = column.values
    return signals


def _adjacent_rows(channels: list[np.ndarray]) -> Signals | None:
    """The channels without a copy, where a reader has made them as most of the rows of one matrix, in this order."""
    matrix = channels[0].base if channels else None
    if not isinstance(matrix, np.ndarray) or matrix.ndim != 2 or matrix.dtype != float or not matrix.flags.carray:
        return None
    wanted = [values.__array_interface__ for values in channels]
    for first in range(min(len(matrix) - len(channels), len(channels)) + 1):
        rows = matrix[first : first + len(channels)]
        if all(row.__array_interface__ == each for row, each in zip(rows, wanted, strict=True)):
            return rows
    return None


def file_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise TooLargeError(f"{path}: it is larger than the limit of 2 GiB. Export one pass a file.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Name a signal file.") from None


def read_recording(path: Path, encoding: str | None = None) -> Recording:
    """Every channel of a file, with no process to choose among them."""
    recording = classify_columns(read_columns(file_bytes(path), str(path), encoding))
    with _with_file_name(str(path)):
        if not recording.channels:
            raise InputError("it holds no samples besides times and counters. Export the channels too.")
        for column in recording.channels:
            if column.problem:
                raise InputError(column.problem)
    return recording


def read_columns(
    data: bytes, name: str, encoding: str | None = None, *, expanded_bytes: int | None = None
) -> list[Column]:
    """Every column of a file, in its own order.

    `expanded_bytes` replaces the limit on what the file may expand to. Past it, TooLargeError is raised before the
    memory is taken, so a caller with a budget can try a small limit first.
    """
    limit_bytes, kind = expanded_bytes or max(EXPANDED_BYTES, 2 * len(data)), "gzip"
    with _with_file_name(name):
        try:
            if data.startswith(b"\x1f\x8b"):
                data = _unpacked(data, limit_bytes)
            module, kind = kind_of_file(data[:SIGNATURE_BYTES])
            columns = _reader(module)(data, limit_bytes) if module else _read_text(data, encoding, limit_bytes)
        except (InputError, ImportError):
            raise
        except Exception as error:
            # Each library has its own errors for a damaged file, and some raise the base class.
            cause = str(error).strip()[:120] or type(error).__name__
            raise InputError(f"it is a truncated or damaged {kind} file ({cause}). Copy or export it again.") from error
        if not any(len(column.values) for column in columns):
            raise InputError("it holds no samples. Export them as real numbers, a vector or a column a channel.")
        if is_item_log(columns):
            raise InputError(f"it is {ITEM_LOG}.")
    return columns


def _reader(module: str) -> Callable[[bytes, int], list[Column]]:
    """Imported on first use, since each brings a large library."""
    return importlib.import_module(f"toolwear.formats.{module}").read


def _read_text(data: bytes, encoding: str | None, limit_bytes: int) -> list[Column]:
    text = decode(data, encoding)
    # Controllers pad their strings with zeros. A whole sector of them is damage, which has to show.
    if b"\0" in text.utf8[:SIGNATURE_BYTES] and bytes(_SECTOR_BYTES) not in text.utf8:
        text = dataclasses.replace(text, utf8=text.utf8.replace(b"\0", b""))
    module = next(module for signature, module in _TEXT_KINDS.items() if text.utf8.startswith(signature))
    columns = _reader(module)(text.utf8, limit_bytes)
    if note := text.note_on(each for column in columns for each in (column.name, column.unit or "")):
        return [dataclasses.replace(column, note=f"{note} {column.note or ''}".strip()) for column in columns]
    return columns


def _unpacked(data: bytes, limit_bytes: int) -> bytes:
    unpacked = io.BytesIO()
    with gzip.open(io.BytesIO(data)) as file:
        while block := file.read(2**20):
            unpacked.write(block)
            require_within_limits(unpacked.tell(), limit_bytes)
    return unpacked.getvalue()


@contextlib.contextmanager
def _with_file_name(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{name}: {error}", "file") from error.__cause__
