"""Writing files safely, and hashes that tell whether files, values or the installed code have changed."""

import functools
import hashlib
import importlib.util
import uuid
from pathlib import Path

import msgspec


def write_whole(path: Path, content: bytes) -> None:
    """An interruption leaves the old file, and a file that has this content already is not touched."""
    if path.is_file() and path.read_bytes() == content:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4()}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def value_hash(*values: object) -> str:
    """Of plain data and dataclasses, whatever the order of their keys."""
    return hashlib.sha256(msgspec.json.encode(values, order="deterministic")).hexdigest()[:32]


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.cache
def code_hash(*packages: str) -> str:
    """Of the source of these packages, wherever they are installed."""
    digest = hashlib.sha256()
    for package in packages:
        spec = importlib.util.find_spec(package)
        assert spec and spec.origin
        for path in sorted(Path(spec.origin).parent.rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()
