"""Bringing a process into a workspace, and taking it out."""

import re
import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from tqdm import tqdm

from toolwear.datasets.check import checked_dataset
from toolwear.datasets.dataset import Dataset, find_file, find_table
from toolwear.errors import InputError
from toolwear.store import open_store, registry, rules
from toolwear_training.pipeline.params import read_params
from toolwear_training.pipeline.upgrade import upgrade_workspace
from toolwear_training.pipeline.workspace import (
    dataset_folder,
    dvc,
    list_process,
    locked,
    pointer_of,
    state_folder,
    unlist_process,
)

# The name is part of DVC's stage names, of paths and of a shell command.
_NAME = re.compile(r"\w[\w-]{0,63}")


def add_dataset(workspace: Path, source: Path, name: str) -> Dataset:
    """A dataset with a problem changes nothing. Its rules hold at once, and a new process is served with no model."""
    _check_name(workspace, name)
    dataset = checked_dataset(source)
    target = dataset_folder(workspace, name)
    is_in_place = target.resolve() == source.resolve()
    if target.exists() and not is_in_place and not pointer_of(target).exists():
        raise InputError(f"{target} is not under DVC, and would be lost. Move it away, or choose another --name.")
    with locked(workspace), closing(open_store(workspace)) as store:
        upgrade_workspace(workspace)
        if not is_in_place:
            _copy_over(target, dataset, state_folder(workspace))
        dvc(workspace, "add", "--quiet", f"data/{name}")
        list_process(workspace, name)
        rules.apply_file(store, name, dataset.process)
    return dataset


def remove_process(workspace: Path, name: str) -> None:
    """It is neither trained nor served from now on. Its data, models, reports and served passes stay."""
    listed = read_params(workspace)["processes"]
    with closing(open_store(workspace)) as store:
        if name not in (known := sorted({*listed, *registry.names(store)})):
            raise InputError(f"There is no process {name!r} to remove. There are: {', '.join(known) or 'none'}.")
        with locked(workspace):
            unlist_process(workspace, name)
            registry.remove(store, name)


def _check_name(workspace: Path, name: str) -> None:
    params = read_params(workspace)
    if not _NAME.fullmatch(name):
        usable = "-".join(re.findall(r"\w+", name))[:64] or "NAME"
        raise InputError(
            f"A process's name has up to 64 letters, digits, - and _, unlike {name!r}. Try --name {usable}."
        )
    if name == registry.UNASSIGNED:
        raise InputError(f"{name} is the process of the tools that are not listed. Choose another --name.")
    if name in (params.get("simulated") or {}):
        raise InputError(f"{name} is a simulated process of this workspace. Choose another --name.")
    for other in params["processes"]:
        # On macOS the two would share one folder.
        if other != name and other.casefold() == name.casefold():
            raise InputError(
                f"{name} differs from the process {other} only in case. Use --name {other}, or a new name."
            )


def _copy_over(target: Path, dataset: Dataset, scratch: Path) -> None:
    """Copies what training reads and nothing else. The old folder goes only once the new one is whole."""
    named = (find_file(dataset.folder, "process.yaml"), find_table(dataset.folder), *(row.file for row in dataset.rows))
    with tempfile.TemporaryDirectory(dir=scratch) as staging:
        copy = Path(staging, "new")
        for file in tqdm([file for file in named if file], desc="Copying", unit="file", disable=None, leave=False):
            place = copy / file.relative_to(dataset.folder)
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, place)
        target.parent.mkdir(exist_ok=True)
        if target.exists():
            shutil.move(target, Path(staging, "old"))
        shutil.move(copy, target)
