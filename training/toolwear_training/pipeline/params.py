"""params.yaml: the defaults, and what each process overrides."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from toolwear.errors import InputError

_PACKAGE = Path(__file__).parents[1]
TEMPLATE = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parents[1]
"""Holds the repository's own dvc.yaml and params.yaml: copied into a wheel, and in place in a checkout."""

_BY_PROCESS = ("processes", "simulated")


def read_params(workspace: Path) -> dict[str, Any]:
    """The whole file, as YAML 1.2, which is how DVC reads it: `1e-4` is a number and `no` is a word."""
    path = workspace / "params.yaml"
    if not path.is_file():
        raise InputError(
            f"{workspace.resolve()} is not a workspace: it has no params.yaml. "
            "Change to one, or make one with `toolwear init DIR`."
        )
    try:
        params = YAML(typ="safe").load(path)
    except YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(params, dict) or not isinstance(params.get("processes"), dict):
        raise InputError(f"{path} needs `processes`, with a line `NAME: {{}}` for each. With none, `processes: {{}}`.")
    return params | {"processes": {str(name): own or {} for name, own in params["processes"].items()}}


def params_for(workspace: Path | None, name: str) -> dict[str, Any]:
    """The params of one process. Mappings are overridden key by key, and anything else as a whole.

    With no workspace, they are the defaults that a new workspace starts from.
    """
    params = read_params(workspace or TEMPLATE)
    shared = {key: value for key, value in params.items() if key not in _BY_PROCESS}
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
    for key in own.keys() - shared.keys():
        closest = difflib.get_close_matches(str(key), shared, n=1, cutoff=0)[0]
        raise InputError(f"params.yaml: processes.{name} has the unknown key {key!r}. Did you mean {closest!r}?")
    return overridden(shared, own)


def overridden(shared: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(shared)
    for key, value in own.items():
        nested = isinstance(value, dict) and isinstance(shared.get(key), dict)
        merged[key] = overridden(shared[key], value) if nested else value
    return merged
