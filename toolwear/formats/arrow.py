"""PyArrow's columns as NumPy's, without the import of pandas that `to_numpy` makes."""

import numpy as np
import pyarrow as pa


def floats(column: pa.ChunkedArray, out: np.ndarray | None = None) -> np.ndarray:
    """A column of float32 or float64, with NaN for null."""
    dtype = np.dtype(f"f{column.type.bit_width // 8}")
    parts = [np.empty(0, dtype)]
    for chunk in column.chunks:
        if len(chunk):
            valid, data = chunk.buffers()
            span = slice(chunk.offset, chunk.offset + len(chunk))
            values = np.frombuffer(data, dtype, span.stop)[span]
            if chunk.null_count:
                values = np.where(
                    np.unpackbits(np.frombuffer(valid, np.uint8), bitorder="little")[span], values, np.nan
                )
            parts.append(values)
    return parts[1] if len(parts) == 2 and out is None else np.concatenate(parts, out=out)
