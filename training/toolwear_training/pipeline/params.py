"""params.yaml: the defaults, and what each process overrides."""

import copy
import difflib
import functools
import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.representer import SafeRepresenter

from toolwear.errors import InputError
from toolwear_training.pipeline.files import write_whole
from toolwear_training.pipeline.template import TEMPLATE

BY_PROCESS = ("processes", "simulated")


def read_params(workspace: Path) -> dict[str, Any]:
    """The whole file, as YAML 1.2, which is how DVC reads it: `1e-4` is a number and `no` is a word."""
    path = workspace / "params.yaml"
    if not path.is_file():
        raise InputError(
            f"{workspace.resolve()} is not a workspace: it has no params.yaml. "
            "Change to one, or make one with `toolwear init DIR`."
        )
    try:
        params = copy.deepcopy(_parsed(path.read_bytes()))
    except YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(params, dict) or not isinstance(params.get("processes"), dict):
        raise InputError(f"{path} needs `processes`, with a line `NAME: {{}}` for each. With none, `processes: {{}}`.")
    return params | {"processes": {str(name): own or {} for name, own in params["processes"].items()}}


@functools.lru_cache(maxsize=2)
def _parsed(text: bytes) -> Any:
    """Parsing takes longer than checking that a process is up to date, and is asked for once a process."""
    return YAML(typ="safe").load(text)


def shared_of(params: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in params.items() if key not in BY_PROCESS}


def params_for(workspace: Path | None, name: str) -> dict[str, Any]:
    """The params of one process. Mappings are overridden key by key, and anything else as a whole.

    With no workspace, they are the defaults that a new workspace starts from.
    """
    params = read_params(workspace or TEMPLATE)
    shared = shared_of(params)
    if workspace is None:
        return shared
    if name not in params["processes"]:
        raise InputError(
            f"There is no process {name!r} in params.yaml, which lists: {', '.join(params['processes']) or 'none'}. "
            f"Add it with `toolwear add DATASET --name {name}`."
        )
    own = params["processes"][name]
    if not isinstance(own, dict):
        raise InputError(f"params.yaml: processes.{name} must be a mapping of params. For none, write `{name}: {{}}`.")
    if unknown := [key for key in own if key not in shared]:
        key = unknown[0]
        closest = difflib.get_close_matches(str(key), shared, n=1, cutoff=0)[0]
        raise InputError(f"params.yaml: processes.{name} has the unknown key {key!r}. Did you mean {closest!r}?")
    return overridden(shared, own)


def overridden(shared: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(shared)
    for key, value in own.items():
        nested = isinstance(value, dict) and isinstance(shared.get(key), dict)
        merged[key] = overridden(shared[key], value) if nested else value
    return merged


@contextmanager
def editing_yaml(path: Path) -> Iterator[Any]:
    """The file's content, which is written back with its comments if the block changes it."""
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 4096, True
    yaml.indent(sequence=4, offset=2)
    yaml.representer.add_representer(type(None), SafeRepresenter.represent_none)
    content, before, after = yaml.load(path), io.BytesIO(), io.BytesIO()
    yaml.dump(content, before)
    yield content
    yaml.dump(content, after)
    if after.getvalue() != before.getvalue():
        write_whole(path, after.getvalue())
