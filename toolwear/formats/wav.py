"""WAV and FLAC. Whole-number samples are scaled to ±1."""

import io
import re

import soundfile

from toolwear.errors import InputError
from toolwear.formats.column import Column, require_room


def read(data: bytes, limit_bytes: int) -> list[Column]:
    try:
        file = soundfile.SoundFile(io.BytesIO(data))
    except soundfile.LibsndfileError as error:
        raise ValueError(error.error_string) from None
    with file:
        # A recorder that streams can't know the length, and writes one of 2 or 4 GiB.
        short = re.search(r"^data : (\d+) \(should be (\d+)\)", file.extra_info, re.MULTILINE)
        if short and int(short[2]) < int(short[1]) < 2**31 - 2**16:
            raise InputError(f"it is truncated: {short[2]} of {short[1]} bytes of samples are there. Copy it again.")
        require_room(8 * file.frames * file.channels, limit_bytes, file.channels)
        samples = file.read(file.frames, dtype="float64", always_2d=True)
        return [Column("", values, "full scale", float(file.samplerate)) for values in samples.T]
