"""Captures of a Sinumerik Edge: samples at the control's cycle, with blocks and slow values between them."""

from collections import defaultdict
from typing import Any

import msgspec
import numpy as np

from toolwear.collect.recordings.recording import MachineRecording
from toolwear.collect.recordings.sampled import sampled_recording
from toolwear.collect.values import parse_time
from toolwear.errors import InputError
from toolwear.formats.column import Column


def read_capture(data: bytes) -> MachineRecording:
    try:
        return _read(msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf")))
    except (msgspec.DecodeError, RecursionError, LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"it is JSON, but no whole Sinumerik Edge capture ({cause}). Export it again.") from None


def _read(capture: dict[str, Any]) -> MachineRecording:
    header, payload = capture["Header"], capture["Payload"]
    samples = np.array([row for entry in payload for row in entry.get("HFData", ())], dtype=float)
    signals = dict(zip(map(_name, header["SignalListHFData"]), samples.T, strict=True))
    cycles = signals.pop(("CYCLE", "CYCLE")).astype(np.int64)
    columns = [Column(name, values, other_names=(address,)) for (name, address), values in signals.items()]

    changes = defaultdict(list)
    for entry in payload:
        if block := entry.get("HFBlockEvent"):
            for name in ("ActiveTool", "IpoGC"):
                changes[name].append((block["HFProbeCounter"], block[name]))
        for slow in entry.get("LFData", ()):
            changes[slow["address"]].append((slow["HFProbeCounter"], slow["value"]))
    for name, pairs in changes.items():
        pairs.sort(key=lambda pair: pair[0])
        words = np.array([None, *(str(value) for _, value in pairs)], dtype=object)
        columns.append(Column(name, words[np.searchsorted([cycle for cycle, _ in pairs], cycles, side="right")]))

    initial = header.get("Initial") or {}
    began_us = parse_time(initial.get("Time", ""))
    elapsed_us = np.rint((cycles - initial.get("HFProbeCounter", 0)) * (1000 * header["CycleTimeMs"])).astype(np.int64)
    return sampled_recording(columns, (began_us or 0) + elapsed_us, dated=began_us is not None)


def _name(signal: dict[str, str]) -> tuple[str, str]:
    """`LOAD|6` on the axis SP1 is `LOAD_SP1`, and can be asked for by either."""
    quantity, bar, _ = signal["Name"].partition("|")
    return f"{quantity}_{signal['Axis']}" if bar else quantity, signal["Name"]
