"""WAV and FLAC. Whole-number samples are scaled to ±1."""

import io
import re
import struct

import numpy as np
import soundfile

from toolwear.errors import InputError
from toolwear.formats.column import Column, require_within_limits

_BLOCK_FRAMES = 2**16
_LONGEST_TRAILER = 512
"""So many bytes that are no chunk may follow the samples."""
_UNKNOWN_LENGTH = 2**31 - 2**16
"""A recorder that streams can't know the length, and writes one of about 2 or 4 GiB."""


def read(data: bytes, limit_bytes: int) -> list[Column]:
    if not data.startswith(b"fLaC"):
        _require_whole(data)
    try:
        file = soundfile.SoundFile(io.BytesIO(data))
    except soundfile.LibsndfileError as error:
        raise ValueError(error.error_string) from None
    with file:
        require_within_limits(8 * file.frames * file.channels, limit_bytes, file.channels)
        # The file interleaves its channels. Block by block, they are parted without a second copy of the whole.
        samples = np.empty((file.channels, file.frames))
        dtype, scale = ("int16", 2.0**-15) if file.subtype == "PCM_16" else ("float64", 1.0)  # Half the time.
        for start in range(0, file.frames, _BLOCK_FRAMES):
            block = samples[:, start : start + _BLOCK_FRAMES]
            frames = file.read(block.shape[1], dtype, always_2d=True)
            if len(frames) < block.shape[1]:
                raise ValueError("its samples end early")
            np.multiply(frames.T, scale, out=block)
        return [Column("", values, "full scale", float(file.samplerate)) for values in samples]


def _require_whole(data: bytes) -> None:
    """Refuses a truncated file. libsndfile reads what there is, and a part of a pass would be taken for the whole."""
    chunk = struct.Struct(">4sI" if data.startswith(b"RIFX") else "<4sI")
    at, long_size = 12, None
    while at + chunk.size <= len(data):
        name, size = chunk.unpack_from(data, at)
        at += chunk.size
        if name == b"ds64":  # RF64 states its true sizes here.
            long_size = struct.unpack_from("<Q", data, at + 8)[0]
        if name == b"data":
            promised = size if size < _UNKNOWN_LENGTH else long_size or 0
            if promised > len(data) - at:
                raise InputError(
                    f"it is truncated: {len(data) - at} of {promised} bytes of samples are there. Copy it again."
                )
            following = data[at + promised + promised % 2 :][:_LONGEST_TRAILER]
            is_known = size < _UNKNOWN_LENGTH or bool(long_size)
            if is_known and len(following) == _LONGEST_TRAILER and not re.match(rb"\0?[ -~]{3}|\0+$", following):
                raise InputError("it holds more samples than its header says. Repair it in a sound editor.")
            return
        at += size + size % 2
