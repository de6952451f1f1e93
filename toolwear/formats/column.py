"""The column that every reader returns, and the limits on a file's size."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from toolwear.errors import TooLargeError

if TYPE_CHECKING:
    import pyarrow as pa

MOST_COLUMNS = 1024
WORDS_KEPT = 200
"""The first cells that are kept of a column of text. So many show whether it names the number beside it."""


@dataclass(frozen=True)
class Column:
    name: str
    """Empty if the file gives none."""
    values: np.ndarray
    """One dimension, of any real type or of times."""
    unit: str | None = None
    sample_rate_hz: float | None = None
    """As the file states it."""
    other_names: tuple[str, ...] = ()
    """Such as the whole heading, or the path within the file."""
    problem: str | None = None
    """Why the values can't be used. It matters only if the column is wanted."""
    note: str | None = None
    """What had to be assumed in reading it."""
    is_clock: bool = False
    """The values were dates or times of day, and are now seconds. Only some, as at `clock_positions`, are filled in."""
    holds: str | None = None
    """What it holds in place of samples, such as text."""
    words: tuple[str, ...] = ()
    """Of a column of text: its cells at `text_positions`."""

    @property
    def has_time_type(self) -> bool:
        """Whether the file gives its values as times, and not as plain numbers."""
        return self.is_clock or self.values.dtype.kind in "Mm"


@functools.lru_cache(maxsize=8)
def clock_positions(samples: int) -> np.ndarray:
    """Evenly spread positions, the first and last among them, at which a time column is read."""
    return np.linspace(0, samples - 1, min(samples, 2048)).round().astype(np.intp)


def text_positions(samples: int) -> np.ndarray:
    """The positions at which a column of text is read: the first, some from all over it, and the last."""
    return np.union1d(np.arange(min(samples, WORDS_KEPT)), clock_positions(samples)[::-64])


def require_within_limits(needed_bytes: float, limit_bytes: int, columns: int = 0) -> None:
    if needed_bytes > limit_bytes:
        raise TooLargeError(
            f"it expands past the limit of {limit_bytes // 2**20} MiB. Export one pass a file, or fewer channels."
        )
    if columns > MOST_COLUMNS:
        raise TooLargeError(
            f"it has {columns} columns or variables, and the limit is {MOST_COLUMNS}. "
            "Export a column for each channel and a row for each sample."
        )


def from_arrow(column: "pa.ChunkedArray", out: np.ndarray | None = None) -> np.ndarray:
    """A column of floats or integers, with NaN for null. PyArrow's own `to_numpy` would import pandas."""
    dtype = np.dtype({"float": "f4"}.get(str(column.type), str(column.type)))
    parts = [np.empty(0, dtype)]
    for chunk in column.chunks:
        if len(chunk):
            valid, data = chunk.buffers()
            span = slice(chunk.offset, chunk.offset + len(chunk))
            values = np.frombuffer(data, dtype, span.stop)[span]
            if chunk.null_count:
                is_valid = np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")[span]
                values = np.where(is_valid, values, np.nan)
            parts.append(values)
    return parts[1] if len(parts) == 2 and out is None else np.concatenate(parts, out=out)
