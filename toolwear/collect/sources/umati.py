"""OPC UA for Machine Tools (umati): its states as words, and its tool list as assets."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from toolwear.collect.controls.items import Item
from toolwear.collect.controls.words import as_word, tool_number
from toolwear.collect.loads import as_load
from toolwear.collect.values import ASSET, Asset, Value, microseconds

TOOL_LIST = re.compile(r"(?:.*/)?Equipment/Tools")
LISTED_TOOL = Item("Equipment/Tools", kind="TOOL_ASSET_ID")
"""umati has no node for the tool in the cut. This item stands for the number that the tool list shows in use."""
LISTED_ASSET = "Equipment/Tools#asset"

_IN_TOOL = re.compile(rf"({TOOL_LIST.pattern}/[^/]+)/(.+)")
_FOLLOWED = re.compile(
    r"Identifier|ControlIdentifier[12]|LastUsage|Location/Name|Locked(/ReasonForLocking)?"
    r"|ToolLife/[^/]+(/(IsCountingUp|Indication|LimitValue|StartValue))?"
)
_SHOWS_USE = ("LastUsage", "Location/Name")
_WORDS = {
    "ChannelState": ("ACTIVE", "INTERRUPTED", "RESET"),
    "ChannelMode": ("AUTOMATIC", "MDI", "JOG", "JOG", "HANDLE", "REMOTE", "REFERENCE", "OTHER"),
    "OperationMode": ("MANUAL", "AUTOMATIC", "SETUP", "AUTOMATIC", "SERVICE", "OTHER"),
}
"""The enumerations ChannelState, ChannelMode and MachineOperationMode, by value."""
_LOCKED_FOR_BREAK, _LOCKED_FOR_LIFE = 2, 3
_LIFE_IN_PARTS, _LIFE_IN_USES = 1, 2
_LIFE_AS_SIZE = (5, 6)
"""A length or a diameter is an offset that is turned both ways."""


def item_of(path: str, node_id: str) -> Item:
    kind = "PROGRAM" if path.endswith("ActiveProgram/Name") else None
    return Item(path, (node_id,), kind, place=path.rpartition("/")[0])


def is_in_tool(path: str) -> bool:
    return bool(_IN_TOOL.fullmatch(path))


def describes_tool(path: str) -> bool:
    return bool((match := _IN_TOOL.fullmatch(path)) and _FOLLOWED.fullmatch(match[2]))


def shows_use(path: str) -> bool:
    return is_in_tool(path) and path.endswith(_SHOWS_USE)


def plain(path: str, value: Any) -> Any:
    """A state's number as its word."""
    words = _WORDS.get(path.rpartition("/")[2], ())
    return words[value] if isinstance(value, int) and 0 <= value < len(words) else value


class ToolList:
    """The last value of each node of each tool."""

    def __init__(self) -> None:
        self._tools: dict[str, dict[str, Any]] = {}
        self._assets: dict[str, Asset] = {}
        self._changed: set[str] = set()

    def note(self, path: str, value: Any) -> None:
        if match := _IN_TOOL.fullmatch(path):
            self._tools.setdefault(match[1], {})[match[2]] = value
            self._changed.add(match[1])

    def remove(self, tool_path: str) -> None:
        self._tools.pop(tool_path, None)
        self._changed.add(tool_path)

    def values(self, time_us: int | None) -> Iterator[Value]:
        """What has changed since the last call."""
        if not self._changed:
            return
        for path in sorted(self._changed):
            before = self._assets.pop(path, None)
            asset = _asset(path, self._tools.get(path, {}))
            if asset:
                self._assets[path] = asset
            if asset and asset != before:
                yield Value(time_us, ASSET, asset)
            if before and (not asset or asset.id != before.id):
                yield Value(time_us, ASSET, Asset(before.id, removed=True))
        self._changed.clear()
        in_use = self._assets.get(self._in_use())
        yield Value(time_us, LISTED_TOOL.name, in_use.tool if in_use else "0")
        yield Value(time_us, LISTED_ASSET, in_use.id if in_use else "")

    def number_of(self, tool_path: str) -> str | None:
        return self._assets[tool_path].tool if tool_path in self._assets else None

    def _in_use(self) -> str:
        """The tool whose location is a spindle, or else the one that was used last."""
        for path, nodes in self._tools.items():
            if "spind" in str(nodes.get("Location/Name")).lower():
                return path
        used = {path: nodes.get("LastUsage") for path, nodes in self._tools.items()}
        used_us = {path: microseconds(moment) for path, moment in used.items() if isinstance(moment, datetime)}
        return max((path for path in used_us if used_us[path] > 0), key=used_us.__getitem__, default="")


def _asset(path: str, nodes: Mapping[str, Any]) -> Asset | None:
    number = as_word(nodes.get("ControlIdentifier1"))
    if not number:
        return None
    lives = (name for name in sorted(nodes) if re.fullmatch("ToolLife/[^/]+", name))
    life = next((name for name in lives if nodes.get(f"{name}/Indication") not in _LIFE_AS_SIZE), "")
    start, limit = (as_load(nodes.get(f"{life}/{name}")) or 0 for name in ("StartValue", "LimitValue"))
    counts_passes = nodes.get(f"{life}/Indication") in (_LIFE_IN_PARTS, _LIFE_IN_USES)
    locked_for = nodes.get("Locked/ReasonForLocking") if nodes.get("Locked") else None
    sister = as_word(nodes.get("ControlIdentifier2"))
    return Asset(
        id=as_word(nodes.get("Identifier")) or (f"{number}.{sister}" if sister else path.rpartition("/")[2]),
        tool=tool_number(number),
        place=path,
        life=as_load(nodes.get(life)),
        counts_up=nodes.get(f"{life}/IsCountingUp") is not False,
        life_limit_passes=(round(abs(limit - start)) or None) if counts_passes else None,
        expired=locked_for == _LOCKED_FOR_LIFE,
        broken=locked_for == _LOCKED_FOR_BREAK,
        life_kind="PART_COUNT" if counts_passes else None,
        life_when_new=start,
    )
