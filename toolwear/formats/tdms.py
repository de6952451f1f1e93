"""National Instruments' TDMS, with the scales that it stores applied."""

import io
import logging
import struct
from collections import Counter

from nptdms import TdmsChannel, TdmsFile
from nptdms.log import log_manager
from nptdms.scaling import get_scaling

from toolwear.errors import InputError
from toolwear.formats.column import Column, require_within_limits
from toolwear.text.units import SECONDS, split_heading, unit_key

log_manager.set_level(logging.ERROR)  # It only warns of a truncated file and an unknown scale. Both are refused here.

_LEAD_IN_BYTES = 28
_LEFT_OPEN = 2**64 - 1
"""The length of a segment until its writer closes the file."""


def read(data: bytes, limit_bytes: int) -> list[Column]:
    note = None if _is_closed(data) else "its writer did not close it, so it may end before the pass did."
    with TdmsFile.open(io.BytesIO(data)) as file:
        channels = [channel for group in file.groups() for channel in group.channels()]
        channels = [channel for channel in channels if len(channel) and channel.dtype.kind in "biufM"]
        require_within_limits(8 * sum(map(len, channels)), limit_bytes, len(channels))
        names = Counter(channel.name for channel in channels)
        columns = []
        for channel in channels:
            stated, path = channel.properties, f"{channel.group_name}/{channel.name}"
            name = channel.name if names[channel.name] == 1 else path
            unit = str(stated.get("unit_string") or stated.get("NI_UnitDescription") or "")
            step_s = stated.get("wf_increment", 0) * SECONDS.get(unit_key(stated.get("wf_xunit_string") or "s"), 0)
            stem, typed = (name, unit) if unit else split_heading(name)
            rate_hz = 1 / step_s if step_s > 0 else None
            columns.append(Column(stem, channel[:], typed, rate_hz, (name, path), _scale_problem(channel, file), note))
        return columns


def _scale_problem(channel: TdmsChannel, file: TdmsFile) -> str | None:
    """npTDMS gives the raw counts of a channel whose scale it does not know, under the unit of the scaled values."""
    for stated in (channel.properties, file[channel.group_name].properties, file.properties):
        scales = [str(value) for name, value in stated.items() if name.endswith("]_Scale_Type")]
        if scales and stated.get("NI_Scaling_Status") != "scaled" and stated.get("NI_Number_Of_Scales") != 0:
            if get_scaling(stated, {}, {}) is not None:
                return None
            return f"{channel.name} has a scale that can't be applied ({', '.join(scales)}). Export scaled values."
    return None


def _is_closed(data: bytes) -> bool:
    """Refuses a truncated file. npTDMS reads what there is, and a part of a pass would be taken for the whole."""
    at = 0
    while at + _LEAD_IN_BYTES <= len(data) and data[at : at + 4] == b"TDSm":
        big_endian = data[at + 4] & 0x40
        length = struct.unpack_from(">Q" if big_endian else "<Q", data, at + 12)[0]
        if length == _LEFT_OPEN:
            return False
        at += _LEAD_IN_BYTES + length
    if at != len(data):
        raise InputError("it is truncated: its last segment is incomplete. Copy or export it again.")
    return True
