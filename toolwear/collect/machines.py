"""A machine that is followed, and what its source yields."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from toolwear.collect.controls.items import Choice, Items
from toolwear.collect.values import Value
from toolwear.errors import InputError


@dataclass(frozen=True)
class Machine:
    name: str
    source: str
    """mtconnect, opcua or folder."""
    address: str
    choice: Choice = field(default_factory=Choice)
    processes: Mapping[str, str] = field(default_factory=dict)
    """By tool number. Any other tool's is in the server's tool list."""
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
    problem: str | None = None
    """Why something that has come is not counted."""
