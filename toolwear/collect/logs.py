"""MTConnect adapter logs: `time|item|value|item|value…`, with assets between."""

import contextlib
import gzip
import itertools
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from toolwear.collect.assets import parse_xml, read_asset
from toolwear.collect.items import Item, Items, as_word
from toolwear.collect.loads import as_load
from toolwear.collect.recordings import Recording
from toolwear.collect.values import ASSET, TICK, Asset, Value, parse_time
from toolwear.errors import InputError, TooLargeError
from toolwear.text.values import as_utf8

LARGEST_RECORDING_BYTES = 2 * 2**30
_LOG_LINE = re.compile(rb"(?m)^(\xef\xbb\xbf)?\s*\d{4}-\d\d-\d\d[T ][\d:.,]+(Z|[-+][\d:]+)? *\| *[^\d|\s-][^|\n]*\|")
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


def read_adapter_log(data: bytes) -> Recording:
    lines = as_utf8(data).decode().splitlines()
    is_number: dict[str, bool] = {}
    for _, fields in _entries(lines):
        if not fields[0].startswith("@"):
            for name, value in _pairs(fields):
                if not is_number.get(name):
                    is_number[name] = as_load(value) is not None
    offered = [Item(name, is_number=number) for name, number in is_number.items() if name]
    return Recording(offered, len(lines), lambda items, first: _values(lines[first:], items))


def _entries(lines: list[str]) -> Iterator[tuple[str, list[str]]]:
    """Each line's time and further fields. An asset's lines are joined into its last field."""
    remaining = iter(lines)
    for line in remaining:
        stamp, *fields = line.split("|")
        if len(fields) >= 2 and (not stamp or stamp.lstrip()[:1].isdigit()):
            if fields[-1].startswith("--multiline--"):
                fields[-1] = "\n".join(itertools.takewhile(fields[-1].__ne__, remaining))
            yield stamp, fields


def _pairs(fields: list[str]) -> Iterator[tuple[str, str]]:
    if len(fields) == 6 and fields[1].upper() in _CONDITIONS:  # A condition's five values are no pairs.
        return
    for name, value in zip(fields[::2], fields[1::2], strict=False):
        yield name.strip(), value


def _values(lines: list[str], items: Items) -> Iterator[Value]:
    wanted, last_stamp = items.names, ""
    for stamp, fields in _entries(lines):
        # An asset bears the time of its last change, which may be long past. So it never moves the clock.
        if fields[0] == "@ASSET@" and fields[2:3] == ["CuttingTool"]:
            with contextlib.suppress(InputError):  # The agent drops a malformed asset too.
                yield Value(None, ASSET, read_asset(parse_xml("|".join(fields[3:])), fields[1]))
        elif fields[0] == "@REMOVE_ASSET@":
            yield Value(None, ASSET, Asset(as_word(fields[1]) or "", removed=True))
        elif not fields[0].startswith("@"):
            last_stamp = stamp or last_stamp
            for name, value in _pairs(fields):
                if name in wanted:
                    yield Value(parse_time(stamp.strip()), name, value)
    yield Value(parse_time(last_stamp.strip()), TICK)
