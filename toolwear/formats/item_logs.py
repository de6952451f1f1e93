"""Logs in which each line names what its value is of, so that one column holds several channels in turn."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from toolwear.formats.column import WORDS_KEPT, Column, text_positions
from toolwear.formats.recording import classify_columns
from toolwear.text.names import key

_ITEM = re.compile(
    r"(?:data)?(?:item|tag|signal|var|variable|channel|ch|sensor|parameter|field|metric|measurement|quantity|node|topic"
    r"|kanal|axis|address|key)(?:id|name|no)?|name|id"
)
_VALUE = re.compile(r"(?:var|tag)?val(?:ue)?|reading|result|(?:mess)?wert")
_CHANGE_SHARE = 0.4
"""In a log of several items, at least this share of the lines names another item than the line before."""
_MOST_NUMBERED_ITEMS = 7
_FLAGS = {"true", "false", "on", "off", "high", "low"}
"""Values of a flag. A heartbeat alternates between them, and must not be taken for a column of item names."""


def is_item_heading(heading: str) -> bool:
    return bool(_ITEM.fullmatch(key(heading)))


def is_value_heading(heading: str) -> bool:
    return bool(_VALUE.fullmatch(key(heading)))


def is_item_log(columns: list[Column]) -> bool:
    return any(_tells_items_apart(each, columns) for each in columns if each.words or is_item_heading(each.name))


def _tells_items_apart(column: Column, columns: list[Column]) -> bool:
    """Whether a column says, line by line, which item the value beside it is of."""
    items = column.words or column.values[text_positions(len(column.values))].tolist()
    if not 1 < len(set(items)) <= len(items) / 2 or {str(item).lower() for item in items} <= _FLAGS:
        return False
    first = items[: min(WORDS_KEPT, len(items) // 2)]
    in_turn = sum(one != other for one, other in pairwise(first)) >= _CHANGE_SHARE * len(first)
    is_named_so = is_item_heading(column.name)
    if is_named_so and any(is_value_heading(each.name) for each in columns):
        return True
    if not column.words:  # Numbers may as well be a coarse signal, or a counter that wraps.
        is_few = len(set(first)) <= _MOST_NUMBERED_ITEMS
        return is_few and _repeat_in_order(first) and key(column.name) not in ("signal", "sensor")
    if _repeat_in_order(first) or (is_named_so and in_turn):
        return True
    recording = classify_columns(columns)
    if len(recording.channels) != 1:
        return False
    return in_turn or (is_named_so and bool(recording.clock_note)) or _times_repeat_at_changes(first, columns[0])


def _times_repeat_at_changes(items: Sequence[object], clock: Column) -> bool:
    """Whether the times repeat just where the item changes. A machine's state would change as time goes on."""
    if len(clock.values) < len(items):
        return False
    changes = np.array([one != other for one, other in pairwise(items)])
    repeats = np.diff(clock.values[: len(items)]) == 0
    return bool(repeats.any() and changes[repeats].all() and 2 * repeats.sum() >= changes.sum() > 1)


def _repeat_in_order(items: Sequence[object]) -> bool:
    """Whether the same few items come in the same order, over and over."""
    period = len(set(items))
    return 1 < period <= len(items) / 4 and items[period:] == items[:-period]
