"""Making a workspace from the repository's own files. `toolwear serve` does it too, so it needs no training library."""

import re
from pathlib import Path

from toolwear.errors import InputError
from toolwear_training.pipeline.files import write_whole

_PACKAGE = Path(__file__).parents[1]
TEMPLATE = _PACKAGE / "template" if (_PACKAGE / "template").is_dir() else _PACKAGE.parents[1]
"""Holds the repository's own dvc.yaml and params.yaml: copied into a wheel, and in place in a checkout."""
DEFAULTS = {"dvc.yaml": ".dvc/defaults/stages.yaml", "params.yaml": ".dvc/defaults/params.yaml"}
"""Where a workspace keeps the defaults that its files came from. DVC would take a second dvc.yaml for a pipeline."""

_FILES = ("dvc.yaml", "params.yaml", ".dvcignore", ".dvc/config", ".dvc/.gitignore", ".dvc/stage.sh")
_IGNORED = (b"/.toolwear/", b"/dvc_plots/")
_PROCESS_LISTS = re.compile(r"^(processes|simulated):\n(?: .*\n)*", re.MULTILINE)


def create_workspace(workspace: Path, *, simulated: bool = False) -> None:
    """The repository's simulated processes are kept only if asked for."""
    for file in _FILES:
        if (workspace / file).exists():
            raise InputError(f"{workspace} already has {file}, which a new workspace would replace. Name a new folder.")
    try:
        (workspace / "data").mkdir(parents=True, exist_ok=True)
        for file in _FILES:
            write_whole(workspace / file, (TEMPLATE / file).read_bytes())
    except OSError as error:
        raise InputError(f"{workspace} can't be made: {error.strerror}. Name a folder that you may write.") from error
    if not simulated:
        path = workspace / "params.yaml"
        path.write_text(_PROCESS_LISTS.sub(r"\1: {}\n", path.read_text(encoding="utf-8")), encoding="utf-8")
    note_defaults(workspace)


def note_defaults(workspace: Path) -> None:
    """Notes the defaults that the workspace now has, and keeps out of git what toolwear and DVC leave there."""
    for name, noted in DEFAULTS.items():
        write_whole(workspace / noted, (TEMPLATE / name).read_bytes())
    ignore = workspace / ".gitignore"
    lines = ignore.read_bytes().splitlines() if ignore.exists() else []
    if lacking := [line for line in _IGNORED if line not in lines]:
        write_whole(ignore, b"\n".join([*lines, *lacking, b""]))
