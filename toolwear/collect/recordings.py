"""A recording of a program or a shift, as values. Its kind is told from its bytes."""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from toolwear.collect.items import Choice, Item, Items, choose_items
from toolwear.collect.values import Value
from toolwear.errors import InputError

HEAD_BYTES = 2**16
_RESAVED_LOG = re.compile(rb'(\xef\xbb\xbf)?\s*"?\d{4}-\d\d-\d\d[T ][\d:.]+Z?"?[,;\t|]"?[A-Za-z]\w*"?[,;\t|]')


@dataclass(frozen=True)
class MachineRecording:
    offered: list[Item]
    rows: int
    values: Callable[[Items, int], Iterator[Value]]
    """The values of these items, from that row on."""
    dated: bool = True
    """Whether its times are dates, and not counted from its own beginning."""
    sampled: bool = False

    def choose(self, choice: Choice) -> Items:
        return choose_items(self.offered, choice, sampled=self.sampled)


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file before each message."""
    try:
        yield
    except InputError as error:
        raise type(error)(str(error) if str(error).startswith(str(path)) else f"{path}: {error}") from None


def is_text(data: bytes) -> bool:
    """Zeros alone make no binary file: a power cut leaves them in text, and controllers pad their strings with them."""
    head = data[:HEAD_BYTES]
    return b"\0" not in head or head.startswith((b"\xff\xfe", b"\xfe\xff")) or not re.search(rb"[\x01-\x08]", head)


def read_recording(path: Path, choice: Choice, rate_hz: float | None = None) -> MachineRecording:
    """`choice` helps to find a table's header. `rate_hz` is for a signal file that states none."""
    # Each reader is imported when it is needed: those of signal files take longer to import than a day takes to split.
    from toolwear.collect import logs

    data = logs.unpacked(path)
    head = data[:HEAD_BYTES]
    if is_text(data) and re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', head):
        from toolwear.collect.sinumerik import read_capture

        return read_capture(data)
    if is_text(data) and logs.is_adapter_log(head):
        return logs.read_adapter_log(data)
    if _RESAVED_LOG.match(head):
        raise InputError("it looks like a log that a spreadsheet has saved. Give it the header time, name, value.")
    from toolwear.collect import sampled, tables

    return tables.read_table(path, data, choice, rate_hz) or sampled.read_signal_file(data, str(path), rate_hz)
