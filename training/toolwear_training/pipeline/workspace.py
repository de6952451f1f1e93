"""A workspace: the folder that holds dvc.yaml, params.yaml, the datasets and what is trained from them."""

import fcntl
import logging
import os
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from ruamel.yaml import YAML

from toolwear.errors import ToolwearError
from toolwear_training.pipeline.params import editing_yaml, read_params

COUNTED_EDGES = "data/counted.edges"
"""The export of all counted processes. No process has a dot in its folder's name."""

_HELD = "TOOLWEAR_HOLDS_WORKSPACE"
"""Tells the stages that a command runs not to wait for it."""
_STOP_PATIENCE_S = 10  # For a stage to tell Prefect that its flow has ended.

logger = logging.getLogger(__name__)


def dataset_folder(workspace: Path, name: str) -> Path:
    return workspace / "data" / name


def served_folder(workspace: Path, name: str) -> Path:
    return workspace / "data" / f"{name}.served"


def training_folders(workspace: Path, name: str) -> list[Path]:
    served = served_folder(workspace, name)
    return [dataset_folder(workspace, name), *([served] if any(served.glob("passes.*")) else [])]


def bundle_path(workspace: Path, name: str) -> Path:
    return workspace / "models" / f"{name}.zip"


def reports_folder(workspace: Path, name: str) -> Path:
    return workspace / "reports" / name


def state_folder(workspace: Path) -> Path:
    """What neither git nor DVC keeps: the store, the caches and Prefect's own database."""
    folder = workspace.resolve() / ".toolwear"
    folder.mkdir(exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    return folder


def feature_cache(workspace: Path) -> Path:
    return state_folder(workspace) / "features"


def stage_file(workspace: Path, name: str) -> Path:
    """An output that git doesn't carry. dvc.yaml says what each is for."""
    return state_folder(workspace) / "stages" / name


def pointer_of(folder: Path) -> Path:
    """The file by which DVC tracks a dataset."""
    return folder.with_name(f"{folder.name}.dvc")


def init_git(workspace: Path) -> None:
    """DVC needs a git repository, and `toolwear serve` makes none. No `git` program is needed."""
    if not (workspace / ".git").exists():
        from scmrepo.git import Git

        Git.init(str(workspace)).close()


def list_process(workspace: Path, name: str, **own: object) -> None:
    """Gives the process a line in params.yaml if it has none, and these overrides."""
    with editing_yaml(workspace / "params.yaml") as params:
        processes = params["processes"]
        if own or name not in map(str, processes):
            # At the end, it would land below the comment that introduces the next key.
            processes.insert(0, name, own)
            processes.fa.set_block_style()


def unlist_process(workspace: Path, name: str) -> None:
    with editing_yaml(workspace / "params.yaml") as params:
        for entries in (params["processes"], params.get("simulated") or {}):
            for key in [key for key in entries if str(key) == name]:
                del entries[key]


def data_hash(workspace: Path, name: str) -> str:
    """DVC's own hashes of the datasets, joined by `+`, so that `git log -S` finds the commit that a model is from.

    It is empty unless DVC keeps them all.
    """
    hashes = []
    for folder in training_folders(workspace, name):
        if pointer_of(folder).is_file():
            stage = YAML(typ="safe").load(pointer_of(folder))
        elif name in (read_params(workspace).get("simulated") or {}) and (workspace / "dvc.lock").is_file():
            stage = YAML(typ="safe").load(workspace / "dvc.lock")["stages"].get(f"simulate@{folder.name}")
        else:
            stage = None
        hashes.append(stage["outs"][0]["md5"] if stage else "")
    return "+".join(hashes) if all(hashes) else ""


@contextmanager
def locked(workspace: Path) -> Iterator[None]:
    """Waits until no other command or stage uses the workspace. The kernel's lock ends with its holder."""
    if os.environ.get(_HELD) == str(workspace.resolve()):
        yield
        return
    with (state_folder(workspace) / "turn").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            logger.warning("Another run is using this workspace. Waiting until it ends.")
            fcntl.flock(file, fcntl.LOCK_EX)
        # DVC inherits the lock, and so keeps it if this process is killed outright.
        os.set_inheritable(file.fileno(), True)
        os.environ[_HELD] = str(workspace.resolve())
        try:
            yield
        finally:
            del os.environ[_HELD]


def dvc(workspace: Path, *arguments: str) -> None:
    """Runs DVC to its end, or stops it along with this process. What it prints goes to stderr."""
    init_git(workspace)
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    command = [sys.executable, "-m", "dvc", *arguments]
    with subprocess.Popen(command, cwd=workspace, env=os.environ | {"PATH": path}, stdout=2, close_fds=False) as child:
        try:
            child.wait()
        except BaseException:
            _stop_family(child.pid)
            raise
    if child.returncode:
        raise ToolwearError(f"`dvc {' '.join(arguments)}` failed in {workspace.resolve()}, for the reason above.")


def _stop_family(pid: int) -> None:
    """Returns once the process and all that it started have gone, so that the next run finds the workspace quiet."""
    with suppress(psutil.NoSuchProcess):
        child = psutil.Process(pid)
        family = [child, *child.children(recursive=True)]
        child.terminate()
        for survivor in psutil.wait_procs(family, timeout=_STOP_PATIENCE_S)[1]:
            survivor.kill()
