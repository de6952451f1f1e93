"""A recording of a program or a shift, as values."""

import contextlib
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from toolwear.collect.controls.items import FEED_ROLES, NONE, Choice, Item, Items, choose_items
from toolwear.collect.values import Value
from toolwear.errors import InputError

HEAD_BYTES = 2**16


@dataclass(frozen=True)
class MachineRecording:
    offered: list[Item]
    rows: int
    values: Callable[[Items, int], Iterator[Value]]
    """The values of these items, from that row on."""
    dated: bool = True
    """Whether its times are dates, and not counted from its own beginning."""
    sampled: bool = False
    is_fast: bool = False
    """It is sampled too often to follow every change of a feed rate or a speed."""

    def choose(self, choice: Choice) -> Items:
        if self.is_fast:
            choice = replace(choice, roles={**dict.fromkeys(FEED_ROLES, NONE), **choice.roles})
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
