"""The features of signal files, kept by content: a pass is computed once, whatever its name or dataset."""

import dataclasses
import functools
import importlib.metadata
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from toolwear.features.extract import Features
from toolwear.passes import Pass
from toolwear.process import RULES, Process
from toolwear_training.pipeline.files import code_hash, file_hash, value_hash, write_whole


@dataclasses.dataclass(frozen=True)
class CachedPass:
    """The feature sets that have been computed for one pass so far."""

    sets: tuple[str, ...] = ()
    values: dict[str, float] = dataclasses.field(default_factory=dict)
    faults: dict[str, str] = dataclasses.field(default_factory=dict)
    excerpt: bytes | None = None

    def lacks(self, sets: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in sets if name not in self.sets)

    def extended(self, sets: Sequence[str], features: Features) -> "CachedPass":
        values = self.values | {name: float(value) for name, value in features.values.items()}
        excerpt = None if features.excerpt is None else features.excerpt.astype("<f8").tobytes()
        return CachedPass((*self.sets, *sets), values, dict(features.faults), excerpt)

    def features(self, sets: Sequence[str]) -> Features:
        """Sorted, so that the order in which sets came into the cache has no effect on training."""
        others = tuple(f"{name}/" for name in self.sets if name not in sets)
        values = {name: value for name, value in sorted(self.values.items()) if not name.startswith(others)}
        excerpt = None if self.excerpt is None else np.frombuffer(self.excerpt, "<f8").reshape(2, -1)
        return Features(values, self.faults, excerpt)


def entry_path(cache: Path, process: Process, pass_: Pass, file: Path) -> Path:
    """Named by all that features depend on. The rules, such as the limit, are not part of that."""
    sensors = {key: value for key, value in vars(process).items() if key not in (*RULES, "simulated")}
    key = value_hash(_code(), sensors, pass_.settings, file.suffixes, file_hash(file))
    return cache / key[:2] / key[2:]


def read_entry(path: Path) -> CachedPass:
    """An entry that is absent or damaged is empty, and so gets computed."""
    try:
        return msgspec.msgpack.decode(path.read_bytes(), type=CachedPass)
    except (FileNotFoundError, msgspec.DecodeError):
        return CachedPass()


def write_entry(path: Path, entry: CachedPass) -> None:
    write_whole(path, msgspec.msgpack.encode(entry))


@functools.cache
def _code() -> list[str]:
    libraries = [importlib.metadata.version(name) for name in ("numpy", "scipy", "pywavelets", "kymatio")]
    return [code_hash("toolwear.text", "toolwear.formats", "toolwear.features"), *libraries]
