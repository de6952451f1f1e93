"""machines.yaml: where each machine is, which of its items to follow, and which process each tool number is."""

import math
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from toolwear.collect.controls.items import ROLES, Choice, Items, loads_named, tool_number
from toolwear.collect.values import Value
from toolwear.errors import InputError
from toolwear.passes import read_name
from toolwear.text.names import listing, quoted, suggestion
from toolwear.text.values import as_number, as_utf8

_SCHEMES = {"mtconnect": ("http", "https"), "opcua": ("opc.tcp",), "folder": ()}
_NUMBER_KEYS = ("poll_s", "silent_after_s", "settle_s", "rate_hz")
_TEXT_KEYS = ("files", "node", "security")
_KEYS = (*_SCHEMES, "processes", "loads", "assume_new", *ROLES, *_NUMBER_KEYS, *_TEXT_KEYS)
_LARGEST_FILE_BYTES = 2**20
_LONGEST_MACHINE_NAME = 80
"""A tool's name, with its number and its sister's, must stay within the 200 characters of any name."""


@dataclass(frozen=True)
class Machine:
    name: str
    source: str
    """mtconnect, opcua or folder."""
    address: str
    choice: Choice = field(default_factory=Choice)
    processes: Mapping[str, str] = field(default_factory=dict)
    """By tool number."""
    assume_new: bool = False
    """Whether a tool is taken for new when it is first seen, unless the control shows otherwise."""
    poll_s: float = 1.0
    silent_after_s: float | None = None
    settle_s: float = 3.0
    rate_hz: float | None = None
    files: str = "*"
    node: str | None = None
    security: str | None = None

    @property
    def shown_address(self) -> str:
        """Without a user and a password."""
        if self.source == "folder":
            return self.address
        parts = urlsplit(self.address)
        return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()

    def batches(self, marks: Mapping[str, Any]) -> Generator["Batch", None, None]:
        """From where the marks say, until the source fails. A source waits by itself while nothing is new."""
        try:
            module = import_module(f"toolwear.collect.sources.{self.source}")
        except ModuleNotFoundError as error:
            if error.name != "asyncua":
                raise
            raise InputError("OPC UA needs the library asyncua. Install toolwear with its extra `opcua`.") from None
        return module.batches(self, dict(marks))


@dataclass(frozen=True)
class Batch:
    """What a source has read since its last."""

    items: Items | None
    """None while they are unknown, as in an empty folder."""
    values: Sequence[Value] = ()
    marks: Mapping[str, Any] = field(default_factory=dict)
    """Where to go on after these values: the marks that have changed, as plain JSON data."""
    caught_up: bool = True
    label: str = ""
    """Makes the ids of these passes unique where their times may not."""


def read_machines(path: Path) -> list[Machine]:
    try:
        if path.stat().st_size > _LARGEST_FILE_BYTES:
            raise InputError(f"{path} is larger than 1 MiB, so it is no list of machines.")
        # This loader leaves every value as text, so that a machine called `007` or `no` keeps its name.
        entries = yaml.load(as_utf8(path.read_bytes()).decode().replace("\xa0", " ").expandtabs(2), _Loader)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. `toolwear collect --probe ADDRESS` drafts an entry.") from None
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        raise InputError(f"{where}: {getattr(error, 'problem', 'it is not text')}. Mend the YAML there.") from None
    if not isinstance(entries, dict) or not entries:
        raise InputError(f"{path} lists no machine. `toolwear collect --probe ADDRESS` drafts an entry.")
    machines = []
    for name, entry in entries.items():
        try:
            machines.append(machine_from(name, entry, path.parent))
            if not machines[-1].processes:
                raise InputError("it has no processes. Give each tool number's, as in `processes: {3: rough-turn}`.")
        except InputError as error:
            raise InputError(f"{path}, {name}: {error}") from None
    return machines


class _Loader(yaml.BaseLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for name, _ in node.value:
            if str(name.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{name.value} is given twice", problem_mark=name.start_mark)
            seen.add(str(name.value))
        mapping = super().construct_mapping(node, deep)
        merged = mapping.pop("<<", {})
        return (merged if isinstance(merged, dict) else {}) | mapping


def machine_from(name: str, entry: Any, folder: Path) -> Machine:
    """`folder` is what a relative path begins at."""
    if len(name := read_name("The machine's name", name)) > _LONGEST_MACHINE_NAME:
        raise InputError(f"its name is longer than {_LONGEST_MACHINE_NAME} characters. Shorten it.")
    if not isinstance(entry, dict):
        raise InputError("it is no machine. Write its name, and below it, indented, a line such as `mtconnect: URL`.")
    for key in entry:
        if key not in _KEYS:
            hint = suggestion(key, _KEYS) or f" The keys are {listing(_KEYS, 30)}."
            raise InputError(f"{quoted(key)} is not a known key.{hint}")
    given = {key: value for key, value in entry.items() if value not in ("", "~", "null")}
    sources = [key for key in _SCHEMES if key in given]
    if len(sources) != 1:
        raise InputError("it needs exactly one of mtconnect, opcua and folder.")
    options: dict[str, Any] = {key: _text(key, given[key]) for key in _TEXT_KEYS if key in given}
    options |= {key: _positive(key, given[key]) for key in _NUMBER_KEYS if key in given}
    roles = {role: _text(role, given[role]) for role in ROLES if role in given}
    return Machine(
        name,
        sources[0],
        _address(sources[0], _text(sources[0], given[sources[0]]), folder),
        Choice(roles, _loads(given["loads"]) if "loads" in given else None),
        _processes(given.get("processes", {})),
        _truth("assume_new", given.get("assume_new", "false")),
        **options,
    )


def source_of(address: str) -> str:
    scheme = address.partition("://")[0].lower()
    return next((source for source, schemes in _SCHEMES.items() if scheme in schemes), "folder")


def _address(source: str, address: str, folder: Path) -> str:
    if source == "folder":
        return str(folder / Path(address).expanduser())
    address = address if "://" in address else f"{_SCHEMES[source][0]}://{address}"
    try:
        parts = urlsplit(address)
        if parts.scheme in _SCHEMES[source] and parts.hostname and parts.port != 0:
            return address
    except ValueError:
        pass
    raise InputError(f"{source} is no address. Write it as {_SCHEMES[source][0]}://HOST:PORT.")


def _text(key: str, value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{key} holds something other than text. Quote text that has a colon, comma or bracket in it.")
    return value.strip()


def _truth(key: str, value: Any) -> bool:
    if (word := _text(key, value).lower()) not in ("true", "yes", "false", "no"):
        raise InputError(f"{key} is {quoted(value)}. Write true or false.")
    return word in ("true", "yes")


def _positive(key: str, value: Any) -> float:
    try:
        number = as_number(_text(key, value))
    except ValueError:
        number = math.nan
    if not 1e-3 <= number <= 1e6:
        raise InputError(f"{key} is {quoted(value)}. Give a number from 0.001 to 1,000,000.")
    return number


def _loads(value: Any) -> dict[str, str | None]:
    if isinstance(value, dict):
        return {_text("loads", item): _text("loads", label) for label, item in value.items()}
    return loads_named([_text("loads", each) for each in value] if isinstance(value, list) else value.split(","))


def _processes(value: Any) -> dict[str, str]:
    if not isinstance(value, dict):
        raise InputError("processes does not pair tool numbers with names. Write it as {3: rough-turn, 9: groove}.")
    processes = {tool_number(tool.strip()): _text(f"The process of tool {tool}", name) for tool, name in value.items()}
    if len(processes) < len(value):
        raise InputError("processes lists a tool number twice, in two spellings. Keep one.")
    return processes
