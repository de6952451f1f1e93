"""A workspace: the folder that holds dvc.yaml, params.yaml, the datasets and what is trained from them."""

import os
import subprocess
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil
from ruamel.yaml import YAML

from toolwear.errors import ToolwearError
from toolwear_training.pipeline.params import editing_yaml

_STOP_PATIENCE_S = 5  # For a stage to tell Prefect that its flow has ended.


def dataset_folder(workspace: Path, name: str) -> Path:
    return workspace / "data" / name


def served_folder(workspace: Path, name: str) -> Path:
    return workspace / "data" / f"{name}.served"


def training_folders(workspace: Path, name: str) -> list[Path]:
    served = served_folder(workspace, name)
    return [dataset_folder(workspace, name), *([served] if any(served.glob("passes.*")) else [])]


def bundle_path(workspace: Path, name: str) -> Path:
    return workspace / "models" / f"{name}.zip"


def serving_path(workspace: Path, name: str) -> Path:
    """A copy of the bundle that serves, for a clone whose registry is empty."""
    return workspace / "models" / f"{name}.serving.zip"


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
    hashes = [tracked_hash(each) or _simulated_hash(workspace, each) for each in training_folders(workspace, name)]
    return "+".join(hashes) if all(hashes) else ""


def tracked_hash(folder: Path) -> str:
    """DVC's hash of a folder that was added to it. Empty for any other."""
    pointer = pointer_of(folder)
    return _output_hash(YAML(typ="safe").load(pointer)) if pointer.is_file() else ""


def _simulated_hash(workspace: Path, folder: Path) -> str:
    lock = workspace / "dvc.lock"
    stages = YAML(typ="safe").load(lock)["stages"] if lock.is_file() else {}
    return _output_hash(stages.get(f"simulate@{folder.name}"))


def _output_hash(stage: dict[str, Any] | None) -> str:
    return stage["outs"][0]["md5"] if stage else ""


def dvc(workspace: Path, *arguments: str) -> None:
    init_git(workspace)
    run_program(workspace, "dvc", *arguments)


def run_program(workspace: Path, program: str, *arguments: str) -> None:
    """Runs `dvc` or `toolwear` to its end, or stops it along with this process. What it prints goes to stderr."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    command = [sys.executable, "-m", program, *arguments]
    # The workspace's lock is the one file that can be inherited.
    with subprocess.Popen(command, cwd=workspace, env=os.environ | {"PATH": path}, stdout=2, close_fds=False) as child:
        try:
            child.wait()
        except BaseException:
            _stop_family(child.pid)
            raise
    if child.returncode:
        raise ToolwearError(f"`{program} {' '.join(arguments)}` failed in {workspace.resolve()}, for the reason above.")


def _stop_family(pid: int) -> None:
    """Returns once the process and all that it started have gone, so that the next run finds the workspace quiet."""
    with suppress(psutil.NoSuchProcess):
        child = psutil.Process(pid)
        family = [child, *child.children(recursive=True)]
        child.terminate()
        for survivor in psutil.wait_procs(family, timeout=_STOP_PATIENCE_S)[1]:
            survivor.kill()
