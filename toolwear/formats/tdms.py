"""National Instruments' TDMS, with the scales that it stores applied."""

import io
import logging
import struct
from collections import Counter

from nptdms import TdmsFile
from nptdms.log import log_manager

from toolwear.errors import InputError
from toolwear.formats.column import Column, require_room
from toolwear.text.units import SECONDS, split_heading, unit_key

log_manager.set_level(logging.ERROR)


def read(data: bytes, limit_bytes: int) -> list[Column]:
    _require_whole(data)
    with TdmsFile.open(io.BytesIO(data)) as file:
        channels = [channel for group in file.groups() for channel in group.channels()]
        channels = [channel for channel in channels if len(channel) and channel.dtype.kind in "biufM"]
        require_room(8 * sum(map(len, channels)), limit_bytes, len(channels))
        names = Counter(channel.name for channel in channels)
        columns = []
        for channel in channels:
            stated, path = channel.properties, f"{channel.group_name}/{channel.name}"
            name = channel.name if names[channel.name] == 1 else path
            unit = str(stated.get("unit_string") or stated.get("NI_UnitDescription") or "")
            step_s = stated.get("wf_increment", 0) * SECONDS.get(unit_key(stated.get("wf_xunit_string") or "s"), 0)
            stem, typed = (name, unit) if unit else split_heading(name)
            columns.append(Column(stem, channel[:], typed, 1 / step_s if step_s > 0 else None, (name, path)))
        return columns


def _require_whole(data: bytes) -> None:
    """npTDMS reads what there is of a truncated file, and a part of a pass would be taken for the whole."""
    at = 0
    while at + 28 <= len(data) and data[at : at + 4] == b"TDSm":
        big_endian = data[at + 4] & 0x40
        at += 28 + struct.unpack_from(">Q" if big_endian else "<Q", data, at + 12)[0]
    if at != len(data):
        raise InputError("it is truncated, or was not closed: its last segment is incomplete. Copy or export it again.")
