"""A model on disk: a zip of a JSON manifest, NumPy arrays, ONNX networks and Treelite trees. Nothing is pickled."""

import dataclasses
import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from toolwear.errors import BundleError
from toolwear.features.extract import BASE_SETS
from toolwear.models.estimator import Estimator, Methods, with_current_names
from toolwear.models.lives import Evidence, LifeModel
from toolwear.models.training_range import TrainingRange
from toolwear.process import Process

FORMAT_VERSION = 3
_MANIFEST, _FILE = "manifest.json", "$file"


@dataclass(frozen=True)
class Bundle:
    name: str
    process: Process
    recipe: tuple[str, ...] = BASE_SETS
    """The feature sets that serving computes."""
    tools: tuple[str, ...] = ()
    data_hash: str = ""
    params: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, Any] = field(default_factory=dict)
    held_out: tuple[tuple[str, int, float, float], ...] = ()
    """Tool, pass, measured and estimated µm, each from a model that never saw the tool."""
    needs: tuple[str, ...] = ()
    """What is still needed to train, when there is no estimator."""
    drift: Mapping[str, Any] | None = None
    estimator: Estimator | None = None
    """The model of wear."""
    lives: LifeModel | None = None
    evidence: Evidence = field(default_factory=Evidence)
    usual: TrainingRange | None = None
    methods: Methods | None = None


def untrained(name: str, process: Process) -> Bundle:
    need = "Nothing has been learned yet. Judge each edge when you change it, then run `toolwear retrain`."
    return Bundle(name, process, needs=(need,))


def pack(bundle: Bundle) -> bytes:
    """Equal bundles give equal bytes."""
    files: dict[str, bytes] = {}

    def plain(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray | bytes):
            name = f"{len(files):03}-{path}"
            if isinstance(value, np.ndarray):
                np.save(stream := io.BytesIO(), value, allow_pickle=False)
                name, value = f"{name}.npy", stream.getvalue()
            files[name] = value
            return {_FILE: name}
        if dataclasses.is_dataclass(value):
            value = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
        if isinstance(value, Mapping):
            return {key: plain(each, str(key)) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [plain(each, path) for each in value]
        return value.item() if isinstance(value, np.generic) else value

    manifest = json.dumps({"format_version": FORMAT_VERSION, **plain(bundle, "")}, ensure_ascii=False)
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in {_MANIFEST: manifest.encode(), **files}.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 1)
    return stream.getvalue()


def unpack(data: bytes) -> Bundle:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:

            def resolved(entry: dict[str, Any]) -> Any:
                if entry.keys() != {_FILE}:
                    return entry
                content = archive.read(entry[_FILE])
                return np.load(io.BytesIO(content), allow_pickle=False) if entry[_FILE].endswith(".npy") else content

            manifest = json.loads(archive.read(_MANIFEST), object_hook=resolved)
        if manifest["format_version"] > FORMAT_VERSION:
            raise BundleError(
                f"The bundle has format version {manifest['format_version']}, and this toolwear reads up to "
                f"{FORMAT_VERSION}. Upgrade toolwear."
            )
        if manifest["format_version"] == 1 and manifest["estimator"]:
            with_current_names(manifest["estimator"])
        return msgspec.convert(manifest, Bundle, builtin_types=(bytes,))
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise BundleError(f"The bundle is damaged ({error}).") from error
