"""`models/P.json`: what a process's bundle and reports were made from, and what the gate said.

Git keeps it, so it travels with the workspace to places that have neither its registry nor its caches.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from toolwear.errors import InputError
from toolwear.models.model import version_of
from toolwear_training.pipeline.files import value_hash, write_whole
from toolwear_training.pipeline.workspace import bundle_path


@dataclass(frozen=True)
class Training:
    version: str
    recipe: str
    """A hash of the code and the params."""
    passes: str
    """A hash of all that is learned from. The rules are not part of it."""
    data_hash: str
    """DVC's hash of the datasets when they last held those passes. While it stands, no file need be read."""
    has_wear_model: bool

    @property
    def key(self) -> str:
        """Of what is cached beside the bundle."""
        return value_hash(self.version, self.recipe)


@dataclass(frozen=True)
class Registration:
    version: str
    verdict: str
    serving: str
    rules: dict[str, Any]
    """process.yaml as it was put into force."""


@dataclass(frozen=True)
class Provenance:
    trained: Training | None = None
    registered: Registration | None = None
    reported: str = ""
    """A hash of all that the reports show."""


def read_provenance(workspace: Path, name: str) -> Provenance:
    path = _path(workspace, name)
    try:
        return msgspec.json.decode(path.read_bytes(), type=Provenance) if path.exists() else Provenance()
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it with `git checkout`, or delete it.") from error


def note_provenance(workspace: Path, name: str, **parts: Any) -> None:
    noted = replace(read_provenance(workspace, name), **parts)
    write_whole(_path(workspace, name), msgspec.json.format(msgspec.json.encode(noted)) + b"\n")


def version_in(path: Path, name: str) -> str | None:
    """The version of the bundle in this file, with no model loaded. None if there is no such file."""
    return version_of(name, path.read_bytes()) if path.is_file() else None


def _path(workspace: Path, name: str) -> Path:
    return bundle_path(workspace, name).with_suffix(".json")
