"""The one reader of signal files, for training, `inspect` and uploads. A file's kind is told from its bytes."""

import contextlib
import gzip
import importlib
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from toolwear.errors import InputError, TooLargeError
from toolwear.formats.channels import choose_channels
from toolwear.formats.column import Column, require_room
from toolwear.formats.recording import Recording, sort_out
from toolwear.passes import Signals
from toolwear.process import Process
from toolwear.text.values import as_utf8

LARGEST_FILE_BYTES = 2 * 2**30
EXPANDED_BYTES = 256 * 2**20
"""What a file may expand to, unpacked or as 8-byte samples, unless twice its own size is more."""

_HDF5 = b"\x89HDF\r\n\x1a\n"
_MATLAB_4 = re.compile(rb"(?s).\0\0\0.{8}[\0\1]\0\0\0.\0\0\0[A-Za-z]|\0\0[\3\4]..{8}\0\0\0[\0\1]\0\0\0.[A-Za-z]")
"""It has no signature, but begins with five small integers and a name, in either byte order."""
_KINDS = {
    b"\x93NUMPY": ("numpy_files", "NumPy"),
    b"PK": ("numpy_files", "NumPy"),
    b"PAR1": ("parquet", "Parquet"),
    b"TDSm": ("tdms", "TDMS"),
    _HDF5: ("hdf5", "HDF5"),
    b"MATLAB 7.3": ("hdf5", "MATLAB"),
    b"MATLAB 5": ("matlab", "MATLAB"),
    **dict.fromkeys((b"RIFF", b"RIFX", b"RF64", b"fLaC"), ("wav", "sound")),
}
_REFUSED = {
    b"TDSh": "the index of a TDMS file. Name the .tdms file beside it",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a Python pickle, which is never loaded. Save it as .npy",
    (b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc", b"Rar!"): "packed in another way than gzip. Unpack it",
    b"\xd0\xcf\x11\xe0": "an Office document. Save the samples as CSV",
    (b"%PDF", b"\x89PNG", b"\xff\xd8\xff", b"GIF8"): "a picture or a PDF. Export the samples themselves",
    b"# Created by Octave": "Octave's text format. Save it with `save -v7`",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the file with `git lfs pull`",
    (b"{", b"<?xml", b"<!DOCTYPE", b"<html"): "JSON, XML or a web page. Export the samples as CSV",
}


def read_signals(data: bytes, name: str, process: Process, sample_rate_hz: float | None = None) -> Signals:
    """The process's channels. `name` is for messages; no file is opened. `sample_rate_hz` is the sender's claim."""
    _require_claimed_rate(sample_rate_hz, process)
    return stack(choose_from(read_columns(data, name), name, process))


def choose_from(columns: list[Column], name: str, process: Process) -> list[Column]:
    with _naming(name):
        return choose_channels(columns, process)


def signals_from(channels: Mapping[str, Any], process: Process, sample_rate_hz: float | None = None) -> Signals:
    """The process's channels, from lists or arrays by name. A null is an empty sample."""
    if not process.channels:
        return np.empty((0, 0))
    _require_claimed_rate(sample_rate_hz, process)
    require_room(0, EXPANDED_BYTES, len(channels))
    columns = [_column_from(name, values) for name, values in channels.items()]
    try:
        return stack(choose_channels(columns, process, from_file=False))
    except InputError as error:
        raise InputError(f"signals: {error}", f"signals.{error.field}" if error.field else "signals") from None


def _require_claimed_rate(sample_rate_hz: float | None, process: Process) -> None:
    if sample_rate_hz and process.sample_rate_hz and abs(sample_rate_hz / process.sample_rate_hz - 1) > 0.01:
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
    signals = np.empty((len(channels), len(channels[0].values) if channels else 0))
    with np.errstate(invalid="ignore", over="ignore"):  # Casting a signalling NaN warns.
        for row, column in zip(signals, channels, strict=True):
            row[:] = column.values
    return signals


def file_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > LARGEST_FILE_BYTES:
            raise TooLargeError(f"{path}: it is larger than the limit of 2 GiB. Export one pass a file.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Name a signal file.") from None


def read_recording(path: Path) -> Recording:
    """Every channel of a file, with no process to choose among them."""
    recording = sort_out(read_columns(file_bytes(path), str(path)))
    with _naming(str(path)):
        if not recording.channels:
            raise InputError("it holds no samples besides times and counters. Export the channels too.")
        for column in recording.channels:
            if column.problem:
                raise InputError(column.problem)
    return recording


def read_columns(data: bytes, name: str) -> list[Column]:
    """Every column of a file, in its own order."""
    limit_bytes, kind = max(EXPANDED_BYTES, 2 * len(data)), "gzip"
    with _naming(name):
        try:
            if data.startswith(b"\x1f\x8b"):
                data = _unpacked(data, limit_bytes)
            module, kind = _kind_of(data)
            if kind == "text":
                data = as_utf8(data)
                module = "labview" if data.startswith(b"LabVIEW Measurement") else "delimited"
            columns: list[Column] = importlib.import_module(f"toolwear.formats.{module}").read(data, limit_bytes)
        except (InputError, ImportError):
            raise
        except Exception as error:
            # Each library has its own errors for a damaged file, and some raise the base class.
            cause = str(error).strip()[:120] or type(error).__name__
            raise InputError(f"it is a truncated or damaged {kind} file ({cause}). Copy or export it again.") from error
        if not any(len(column.values) for column in columns):
            raise InputError("it holds no samples. Export them as real numbers, a vector or a column a channel.")
    return columns


def _unpacked(data: bytes, limit_bytes: int) -> bytes:
    unpacked = io.BytesIO()
    with gzip.open(io.BytesIO(data)) as file:
        while block := file.read(2**20):
            unpacked.write(block)
            require_room(unpacked.tell(), limit_bytes)
    return unpacked.getvalue()


def _kind_of(data: bytes) -> tuple[str, str]:
    if not data or (len(data) < 4096 and not data.removeprefix(b"\xef\xbb\xbf").strip()):
        raise InputError("it is empty. Export it again.")
    for signature, kind in _KINDS.items():
        if data.startswith(signature) and (signature != b"PK" or data[2:4] in (b"\x03\x04", b"\x05\x06")):
            return kind
    if any(data.startswith(_HDF5, offset) for offset in (512, 1024, 2048)):
        return _KINDS[_HDF5]
    for signatures, what in _REFUSED.items():
        if data.startswith(signatures):  # type: ignore[arg-type]
            raise InputError(f"it is {what}.")
    if _MATLAB_4.match(data) or data[124:128] in (b"\0\1IM", b"\1\0MI"):
        return _KINDS[b"MATLAB 5"]
    return "delimited", "text"


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"{name}: {error}", "file") from error.__cause__
