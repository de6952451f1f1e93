"""What every reader gives, and the limits that it keeps."""

from dataclasses import dataclass

import numpy as np

from toolwear.errors import TooLargeError

MOST_COLUMNS = 1024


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
    is_clock: bool = False
    """The values were dates or times of day, and are now seconds. Only those at `probes` are filled in."""
    is_text: bool = False


def probes(samples: int) -> np.ndarray:
    """Evenly spread positions, the first and last among them, at which a time column is read."""
    return np.linspace(0, samples - 1, min(samples, 2048)).round().astype(np.intp)


def require_room(needed_bytes: float, limit_bytes: int, columns: int = 0) -> None:
    if needed_bytes > limit_bytes:
        raise TooLargeError(
            f"it expands past the limit of {limit_bytes // 2**20} MiB. Export one pass a file, or fewer channels."
        )
    if columns > MOST_COLUMNS:
        raise TooLargeError(
            f"it has {columns} columns or variables, and the limit is {MOST_COLUMNS}. "
            "Export a column for each channel and a row for each sample."
        )
