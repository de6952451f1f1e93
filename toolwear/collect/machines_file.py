"""machines.yaml: where each machine is, which of its items to follow, and what their values mean."""

from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, create_model

from toolwear.collect.controls.items import ROLES, Choice, loads_named
from toolwear.collect.controls.makers import CONTROLS, MEANINGS, TOOL_WORDS
from toolwear.collect.controls.words import tool_number
from toolwear.collect.machines import Machine
from toolwear.errors import InputError
from toolwear.passes import read_name
from toolwear.text.keys import Flag, Keys, Names, Text, Where, pairs, read_text, read_yaml, validate, within
from toolwear.text.names import listing, quoted

SCHEMES = {"mtconnect": ("http", "https"), "opcua": ("opc.tcp",), "folder": ()}
_LONGEST_MACHINE_NAME = 80
"""A tool's name, with its number and its sister's, must stay within the 200 characters of any name."""
_DRAFT_ONE = "`toolwear collect --probe ADDRESS` drafts an entry."


def _one_of(*words: str) -> AfterValidator:
    def read(value: str) -> str:
        if value.lower() not in words:
            raise ValueError(f"is {quoted(value)}. Write one of {listing(words)}.")
        return value.lower()

    return AfterValidator(read)


def _loads(value: Any) -> dict[str, str | None]:
    if isinstance(value, dict):
        return {read_text(item): read_text(label) for label, item in value.items()}
    return loads_named(map(read_text, value) if isinstance(value, list) else value.split(","))


def _by_tool_number(processes: dict[str, str]) -> dict[str, str]:
    if len(by_number := {tool_number(tool): name for tool, name in processes.items()}) < len(processes):
        raise ValueError("lists a tool number twice, in two spellings. Keep one.")
    return by_number


_Number = Annotated[float, within(1e-3, 1e6, "a number from 0.001 to 1,000,000")]
_PATH_KEYS: dict[str, Any] = {
    "loads": (Annotated[Any, BeforeValidator(_loads)], None),
    **dict.fromkeys(ROLES, (Text | None, None)),
}
_SETTINGS: dict[str, Any] = {
    "processes": (Annotated[dict[Text, Text], pairs("{3: rough-turn}"), AfterValidator(_by_tool_number)], None),
    "assume_new": (Flag, None),
    **dict.fromkeys(("poll_s", "silent_after_s", "settle_s", "rate_hz"), (_Number, None)),
    **dict.fromkeys(("files", "node", "security"), (Text, None)),
}
"""The keys that are fields of `Machine`, which has their defaults."""
_Path: Any = create_model("Path", __base__=Keys, **_PATH_KEYS)
_CONTROL_KEYS: dict[str, Any] = {
    **dict.fromkeys(SCHEMES, (Text, None)),
    "control": (Annotated[Text, _one_of(*CONTROLS)], None),
    "tool_word": (Annotated[Text, _one_of(*TOOL_WORDS)], None),
    "paths": (list[_Path], None),
    **dict.fromkeys(MEANINGS, (Names, None)),
}
_Entry = create_model("Entry", __base__=Keys, **_CONTROL_KEYS, **_PATH_KEYS, **_SETTINGS)


def read_machines(path: Path) -> list[Machine]:
    file = read_yaml(path, if_missing=_DRAFT_ONE)
    if not file.values:
        raise InputError(f"{path} lists no machine. {_DRAFT_ONE}")

    def place_in(name: str) -> Where:
        return lambda location: f"{file.where((name, *location))}, {name}"

    return [machine_from(name, entry, path.parent, place_in(name)) for name, entry in file.values.items()]


def machine_from(name: str, entry: Any, folder: Path, where: Where = lambda _: "The machine") -> Machine:
    """`folder` is what a relative path begins at."""
    if len(name := read_name(f"{where(())}: its name", name)) > _LONGEST_MACHINE_NAME:
        raise InputError(f"{where(())}: its name is longer than {_LONGEST_MACHINE_NAME} characters. Shorten it.")
    if not isinstance(entry, dict):
        remedy = "Write its name, and below it, indented, a line such as `mtconnect: URL`."
        raise InputError(f"{where(())}: it is no machine. {remedy}")
    given = validate(_Entry, entry, where).model_dump(exclude_none=True)
    sources = [key for key in SCHEMES if key in given]
    if len(sources) != 1:
        raise InputError(f"{where(())}: it needs exactly one of mtconnect, opcua and folder.")
    if given.get("processes") and "control" not in given:
        given.setdefault("tool_word", "number")  # The processes are listed by the numbers as the control shows them.
    source, address = sources[0], given[sources[0]]
    address = str(folder / Path(address).expanduser()) if source == "folder" else _url(source, address, where)
    return Machine(name, source, address, Choice.of(given), **{key: given[key] for key in _SETTINGS if key in given})


def source_of(address: str) -> str:
    scheme = address.partition("://")[0].lower()
    return next((source for source, schemes in SCHEMES.items() if scheme in schemes), "folder")


def _url(source: str, address: str, where: Where) -> str:
    address = address if "://" in address else f"{SCHEMES[source][0]}://{address}"
    try:
        parts = urlsplit(address)
        if parts.scheme in SCHEMES[source] and parts.hostname and parts.port != 0:
            return address
    except ValueError:
        pass
    raise InputError(f"{where((source,))}: {source} is no address. Write it as {SCHEMES[source][0]}://HOST:PORT.")
