"""A workspace: the folder that holds dvc.yaml, params.yaml, the datasets and what is trained from them."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.representer import SafeRepresenter

from toolwear.errors import InputError, ToolwearError
from toolwear_training.pipeline.fingerprints import code_hash
from toolwear_training.pipeline.params import TEMPLATE, read_params

_TEMPLATE_FILES = ("dvc.yaml", "params.yaml", ".dvcignore", ".dvc/config", ".dvc/.gitignore", ".dvc/stage.sh")
_OWN_BLOCK = re.compile(r"^(processes|simulated):\n(?: .*\n)*", re.MULTILINE)


def dataset_folder(workspace: Path, name: str) -> Path:
    return workspace / "data" / name


def served_folder(workspace: Path, name: str) -> Path:
    return workspace / "data" / f"{name}.served"


def training_folders(workspace: Path, name: str) -> list[Path]:
    served = served_folder(workspace, name)
    return [dataset_folder(workspace, name), *([served] if any(served.glob("passes.*")) else [])]


def bundle_path(workspace: Path, name: str) -> Path:
    return workspace / "models" / f"{name}.zip"


def state_folder(workspace: Path) -> Path:
    """What neither git nor DVC keeps: the store, the feature cache and Prefect's own database."""
    folder = workspace.resolve() / ".toolwear"
    folder.mkdir(exist_ok=True)
    (folder / ".gitignore").write_text("*\n")
    return folder


def feature_cache(workspace: Path) -> Path:
    return state_folder(workspace) / "features"


def pointer_of(folder: Path) -> Path:
    """The file by which DVC tracks a dataset."""
    return folder.with_name(f"{folder.name}.dvc")


def create_workspace(workspace: Path, *, simulated: bool = False) -> None:
    """From the repository's own files. Its simulated processes are kept only if asked for."""
    from scmrepo.git import Git

    for file in _TEMPLATE_FILES:
        if (workspace / file).exists():
            raise InputError(f"{workspace} already has {file}, which a new workspace would replace. Name a new folder.")
    try:
        (workspace / ".dvc").mkdir(parents=True, exist_ok=True)
        (workspace / "data").mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"{workspace} can't be made: {error.strerror}. Name a folder that you may write.") from error
    if not (workspace / ".git").exists():
        Git.init(str(workspace)).close()
    for file in _TEMPLATE_FILES:
        shutil.copyfile(TEMPLATE / file, workspace / file)
    if not simulated:
        path = workspace / "params.yaml"
        path.write_text(_OWN_BLOCK.sub(r"\1: {}\n", path.read_text(encoding="utf-8")), encoding="utf-8")


def list_process(workspace: Path, name: str, **own: object) -> None:
    """Gives the process a line in params.yaml if it has none, and these overrides. The file's comments stay."""
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 4096, True
    yaml.representer.add_representer(type(None), SafeRepresenter.represent_none)
    params = yaml.load(workspace / "params.yaml")
    processes = params["processes"]
    if own or name not in map(str, processes):
        # At the end, it would land below the comment that introduces the next key.
        processes.insert(0, name, own)
        processes.fa.set_block_style()
        yaml.dump(params, workspace / "params.yaml")


def prepare(workspace: Path) -> None:
    """Makes what every `train` stage depends on besides its dataset and params."""
    for name in read_params(workspace)["processes"]:
        # DVC has no optional dependency, so the folder is there before the first retraining.
        served = served_folder(workspace, name)
        if not pointer_of(served).exists():
            served.mkdir(parents=True, exist_ok=True)
            (served / "README.md").write_text("`toolwear retrain` puts the served, measured edges here.\n")
            (served / ".gitignore").write_text("*\n")
    (state_folder(workspace) / "code.txt").write_text(code_hash("toolwear", "toolwear_training") + "\n")


def data_hash(workspace: Path, name: str) -> str:
    """DVC's own hashes of the datasets, joined by `+`, so that `git log -S` finds the commit that a model is from."""
    hashes = []
    for folder in training_folders(workspace, name):
        if pointer_of(folder).is_file():
            hashes.append(YAML(typ="safe").load(pointer_of(folder))["outs"][0]["md5"])
        elif (workspace / "dvc.lock").is_file():
            stage = YAML(typ="safe").load(workspace / "dvc.lock")["stages"].get(f"simulate@{folder.name}", {})
            hashes += [out["md5"] for out in stage.get("outs", [])]
    return "+".join(hashes)


def dvc(workspace: Path, *arguments: str) -> None:
    """What DVC prints is progress, so it goes to stderr."""
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), sysconfig.get_path("scripts")])
    command = [sys.executable, "-m", "dvc", *arguments]
    if subprocess.run(command, cwd=workspace, env=os.environ | {"PATH": path}, stdout=2, check=False).returncode:
        raise ToolwearError(f"`dvc {' '.join(arguments)}` failed in {workspace.resolve()}, for the reason above.")
