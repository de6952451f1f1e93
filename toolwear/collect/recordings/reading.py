"""Reads any recording. Its kind is told from its bytes."""

import re
from pathlib import Path

from toolwear.collect.controls.items import Choice
from toolwear.collect.recordings import logs
from toolwear.collect.recordings.recording import HEAD_BYTES, MachineRecording, is_text
from toolwear.errors import InputError

_RESAVED_LOG = re.compile(rb'(\xef\xbb\xbf)?\s*"?\d{4}-\d\d-\d\d[T ][\d:.]+Z?"?[,;\t|]"?[A-Za-z]\w*"?[,;\t|]')


def read_recording(path: Path, choice: Choice, rate_hz: float | None = None) -> MachineRecording:
    """`choice` helps to find a table's header. `rate_hz` is for a signal file that states none."""
    # Readers of signal files are imported when needed: they take longer to import than a day takes to split.
    data = logs.unpacked(path)
    head = data[:HEAD_BYTES]
    if is_text(data) and re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', head):
        from toolwear.collect.recordings.sinumerik import read_capture

        return read_capture(data)
    if is_text(data) and logs.is_adapter_log(head):
        return logs.read_adapter_log(data)
    if _RESAVED_LOG.match(head):
        raise InputError("it looks like a log that a spreadsheet has saved. Give it the header time, name, value.")
    from toolwear.collect.recordings import sampled, tables

    return tables.read_table(path, data, choice, rate_hz) or sampled.read_signal_file(data, str(path), rate_hz)
