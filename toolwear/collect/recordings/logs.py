"""MTConnect adapter logs: `time|item|value|item|value…`, with assets between."""

import contextlib
import functools
import gzip
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from toolwear.collect.controls.items import Item, Items
from toolwear.collect.controls.words import as_word
from toolwear.collect.loads import as_load
from toolwear.collect.recordings.assets import parse_xml, read_asset, read_update
from toolwear.collect.recordings.recording import MachineRecording
from toolwear.collect.values import ASSET, SECOND_US, STAMPED_APART_US, TICK, Asset, Value, parse_time
from toolwear.errors import InputError, TooLargeError
from toolwear.text.values import as_utf8

LARGEST_RECORDING_BYTES = 2 * 2**30
_LOG_LINE = re.compile(rb"(?m)^(\xef\xbb\xbf)?\s*\d{4}-\d\d-\d\d[T ][\d:.,]+(Z|[-+][\d:]+)? *\| *[^\d|\s-][^|\n]*\|")
_REMEMBERED_LINES = 4096
"""The size of a cache of parsed lines. Apart from their times, most lines repeat."""
_MOST_LATE_VALUES = 16
"""So many values in a row may be late. More show that the clock was set back."""
_LONGEST_DELAY_US = 900 * SECOND_US
"""A value that lies further behind its item's last has a false time stamp, and keeps its place."""
_STAMPED = re.compile(r"\d{4}-\d\d-\d\dT[^|<]*\|")
_CONDITIONS = frozenset({"NORMAL", "WARNING", "FAULT"})


def unpacked(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            is_packed = file.read(2) == b"\x1f\x8b"
        if path.stat().st_size <= LARGEST_RECORDING_BYTES:
            with gzip.open(path) if is_packed else path.open("rb") as file:
                data = file.read(LARGEST_RECORDING_BYTES + 1 if is_packed else -1)
            if len(data) <= LARGEST_RECORDING_BYTES:
                return data
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{getattr(error, 'strerror', None) or error}. Name a whole recording.") from None
    raise TooLargeError("it is larger than the limit of 2 GiB. Record a shift or a part a file.")


def is_adapter_log(head: bytes) -> bool:
    return bool(_LOG_LINE.search(head.replace(b"\0", b"").replace(b"\r", b"\n")))


def read_adapter_log(data: bytes) -> MachineRecording:
    text = as_utf8(data).decode().replace("\0", "")
    lines = list(_entries(text.splitlines()))
    is_number: dict[str, bool] = {}
    for fields in dict.fromkeys(line.partition("|")[2] for line in lines):
        for name, value in _pairs(fields):
            is_number[name] = is_number.get(name) or as_load(value) is not None
    offered = [Item(name, is_number=number) for name, number in is_number.items() if name]
    return MachineRecording(offered, len(lines), lambda items, first: _in_order(list(_values(lines[first:], items))))


def _entries(lines: list[str]) -> Iterator[str]:
    """The lines that begin with a time, or with none. An asset's lines are joined into its last field."""
    asset: list[str] = []
    head = last_line = ""
    for line in lines:
        if head and line != last_line and not _STAMPED.match(line):
            asset.append(line)
            continue
        if head:  # An asset that was cut off ends at the next line with a time.
            yield f"{head}|" + "\n".join(asset)
            head, asset = "", []
        if "|--multiline--" in line:
            head, _, last_line = line.rpartition("|")
        elif line.lstrip()[:1] in "|0123456789" and line.count("|") >= 2:
            yield line


def _pairs(fields: str) -> list[tuple[str, str]]:
    """The items and values after a line's time. An asset has none, and a condition's five values are no pairs."""
    parts = fields.split("|")
    if fields.startswith("@") or (len(parts) == 6 and parts[1].upper() in _CONDITIONS):
        return []
    return [(name.strip(), value) for name, value in zip(parts[::2], parts[1::2], strict=False)]


def _values(lines: list[str], items: Items) -> Iterator[Value]:
    wanted, last_stamp = items.names, ""

    @functools.lru_cache(maxsize=_REMEMBERED_LINES)
    def wanted_pairs(fields: str) -> list[tuple[str, str]]:
        return [(name, value) for name, value in _pairs(fields) if name in wanted]

    for line in lines:
        stamp, _, fields = line.partition("|")
        if fields.startswith("@"):
            yield from _assets(fields.split("|", 3))
            continue
        last_stamp = stamp or last_stamp
        if pairs := wanted_pairs(fields):
            time_us = parse_time(stamp.strip())
            for name, value in pairs:
                yield Value(time_us, name, value)
    yield Value(parse_time(last_stamp.strip()), TICK)


def _in_order(values: list[Value]) -> Iterator[Value]:
    """By time, and without what a logger wrote again when it reconnected. What has no time keeps its place.

    A log that was copied from an agent is grouped by component. But where the clock was set back, only the order of
    the lines is true.
    """
    seen: set[Value] = set()
    timed: list[tuple[int, Value]] = []
    time_us = latest_us = 0
    for value in values:
        time_us = time_us if value.time_us is None else value.time_us
        if value.time_us is None or time_us >= latest_us or value not in seen:
            timed.append((time_us, value))
        if value.time_us is not None:
            seen.add(value)
        latest_us = max(latest_us, time_us)
    if _was_set_back(timed):
        return iter(values)
    return (value for _, value in sorted(_with_true_times(timed), key=lambda each: each[0]))


def _with_true_times(timed: list[tuple[int, Value]]) -> list[tuple[int, Value]]:
    """An agent stamps UNAVAILABLE by its own clock, which may be ahead of the values that follow."""
    last: dict[str, int] = {}
    for at, (time_us, value) in enumerate(timed):
        before_at = last.get(value.item, at)
        before_us, before = timed[before_at]
        if time_us < before_us and as_word(before.value) is None:
            timed[before_at] = time_us, before._replace(time_us=time_us)
        elif before_us - time_us > _LONGEST_DELAY_US:
            timed[at] = timed[at - 1][0], value
        last[value.item] = at
    return timed


def _was_set_back(timed: list[tuple[int, Value]]) -> bool:
    """Whether some item's own time goes back, and the values after it stay behind too."""
    stamped_us: dict[str, int] = {}
    for at, (time_us, value) in enumerate(timed):
        before_us = stamped_us.get(value.item, time_us)
        if value.value != "UNAVAILABLE":
            stamped_us[value.item] = time_us
        if before_us - time_us >= STAMPED_APART_US:
            following = timed[at : at + _MOST_LATE_VALUES]
            if all(later_us < before_us for later_us, _ in following):
                return True
    return False


def _assets(fields: list[str]) -> Iterator[Value]:
    """An asset bears the time of its last change, which may be long past. So it never moves the clock."""
    match fields:
        case ["@ASSET@", asset_id, "CuttingTool", xml]:
            with contextlib.suppress(InputError):  # The agent drops a malformed asset too.
                yield Value(None, ASSET, read_asset(parse_xml(xml), asset_id))
        case ["@UPDATE_ASSET@", asset_id, *pairs]:
            yield Value(None, ASSET, read_update(as_word(asset_id) or "", "|".join(pairs).split("|")))
        case ["@REMOVE_ASSET@", asset_id, *_]:
            yield Value(None, ASSET, Asset(as_word(asset_id) or "", removed=True))
