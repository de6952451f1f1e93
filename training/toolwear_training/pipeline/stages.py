"""The commands of dvc.yaml. Each imports what it needs, since most take less time than the imports of all."""

import logging
import os
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from toolwear.errors import InputError
from toolwear_training.pipeline.files import value_hash, write_whole
from toolwear_training.pipeline.params import read_params
from toolwear_training.pipeline.upgrade import upgrade_workspace
from toolwear_training.pipeline.workspace import COUNTED_EDGES, dataset_folder, pointer_of, served_folder, stage_file

_SIMULATOR_OPTIONS = ("tools", "passes", "samples", "seed", "measure_every", "two_operations")

logger = logging.getLogger(__name__)


def prepare(workspace: Path) -> None:
    names = read_params(workspace)["processes"]
    if ".toolwear/code.txt" in (workspace / "dvc.yaml").read_text(encoding="utf-8"):
        # This run's DVC has read a released dvc.yaml, and expects its outputs.
        for file in ("code.txt", *(f"recipes/{name}" for name in ("README.md", *names))):
            write_whole(workspace / ".toolwear" / file, b"No longer used.\n")
    upgrade_workspace(workspace)
    for folder in (workspace / COUNTED_EDGES, *(served_folder(workspace, name) for name in names)):
        if not pointer_of(folder).exists():
            write_whole(folder / ".gitignore", b"*\n")  # DVC warns of a folder that is empty.
    write_whole(stage_file(workspace, "prepared"), b"yes\n")
    write_whole(stage_file(workspace, "experiment"), b"no\n")


def simulate(workspace: Path, name: str) -> None:
    from toolwear.datasets import simulator

    options = (read_params(workspace).get("simulated") or {}).get(name)
    if not isinstance(options, dict) or not options.keys() <= set(_SIMULATOR_OPTIONS):
        keys = ", ".join(_SIMULATOR_OPTIONS)
        raise InputError(f"params.yaml: simulated.{name} must be a mapping, with keys from {keys}.")
    simulator.simulate(name, dataset_folder(workspace, name), **options)


def fit(workspace: Path, name: str) -> None:
    from toolwear_training.pipeline.train import train_process

    train_process(workspace, name)


def gate(workspace: Path, name: str) -> None:
    from toolwear.datasets.dataset import find_file
    from toolwear.process_file import read_process
    from toolwear.store import open_store, rules
    from toolwear_training.pipeline.register import read_registration, register_process, try_process

    process = read_process(find_file(dataset_folder(workspace, name), "process.yaml"))
    if _note_experiment(workspace):
        logger.info("%s", try_process(workspace, name).outcome)
    else:
        with closing(open_store(workspace)) as store:
            for rule, value in rules.differences(process, rules.apply_file(store, name, process)).items():
                logger.info("%s: %s stays %s, as it was set in the server.", name, rule, value)
            logger.info("%s", register_process(workspace, store, name).outcome)
    # It follows from the commit alone, so that running the stage again leaves dvc.lock as it is.
    receipt = value_hash(read_registration(workspace, name), process)
    write_whole(stage_file(workspace, f"{name}.registered"), f"{receipt}\n".encode())


def counted(workspace: Path) -> None:
    if not (listed := workspace / "reports/counted.csv").exists():
        write_whole(listed, b"process,edges,version,serves,verdict\n")
    if not _note_experiment(workspace) and any(workspace.glob(f"{COUNTED_EDGES}/*.json")):
        from toolwear_training.pipeline.counted import train_counted_processes

        train_counted_processes(workspace, read_params(workspace)["processes"], listed)


def report(workspace: Path, name: str) -> None:
    from toolwear_training.pipeline.train import report_process

    report_process(workspace, name)


COMMANDS: dict[str, list[Callable[..., None]]] = {
    "prepare": [prepare],
    "simulate": [simulate],
    "fit": [fit],
    "gate": [gate],
    "counted": [counted],
    "report": [report],
    # The run that upgrades a workspace has read its released dvc.yaml by then, and goes on with these.
    "lock": [],
    "train_all": [],
    "report_all": [],
    "train": [fit, report],
    "register": [fit, gate, report],
}


def _note_experiment(workspace: Path) -> bool:
    """Whether `dvc exp run` runs this stage, which must then leave the store alone. dvc.yaml explains the note."""
    if is_experiment := "DVC_EXP_BASELINE_REV" in os.environ:
        write_whole(stage_file(workspace, "experiment"), b"yes\n")
    return is_experiment
