"""The stages of dvc.yaml, under their names there. The `lock` stage is in turns.py."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from toolwear.errors import InputError
from toolwear.store import open_store
from toolwear_training.pipeline.files import code_hash, value_hash, write_whole
from toolwear_training.pipeline.jobs import Failures, for_each, say_failure
from toolwear_training.pipeline.params import read_params, shared_of
from toolwear_training.pipeline.register import bring_in_step, register_process
from toolwear_training.pipeline.reporting import report_processes
from toolwear_training.pipeline.train import current_training, train_processes
from toolwear_training.pipeline.turns import mark_done
from toolwear_training.pipeline.upgrade import has_first_layout, upgrade_workspace
from toolwear_training.pipeline.workspace import dataset_folder, pointer_of, served_folder, state_folder, tracked_hash

_SIMULATOR_OPTIONS = ("tools", "passes", "samples", "seed", "measure_every", "two_operations")

logger = logging.getLogger(__name__)


def prepare(workspace: Path) -> None:
    """Makes what the later stages depend on besides the datasets."""
    is_first_run_since_upgrade = has_first_layout(workspace)
    upgrade_workspace(workspace)
    params, state, code = read_params(workspace), state_folder(workspace), code_hash("toolwear", "toolwear_training")
    (state / "code.txt").write_text(code + "\n")
    _write_recipes(workspace, code, params)
    (workspace / "data").mkdir(exist_ok=True)
    if is_first_run_since_upgrade:
        _make_served_folders(workspace, params["processes"])
    failures: Failures = {}
    with closing(open_store(workspace)) as store:
        for_each(params["processes"], lambda name: bring_in_step(workspace, store, name), failures)
    _say(failures)


def simulate(workspace: Path, name: str) -> None:
    from toolwear.datasets import simulator

    options = (read_params(workspace).get("simulated") or {}).get(name)
    if not isinstance(options, dict) or not options.keys() <= set(_SIMULATOR_OPTIONS):
        keys = ", ".join(_SIMULATOR_OPTIONS)
        raise InputError(f"params.yaml: simulated.{name} must be a mapping, with keys from {keys}.")
    simulator.simulate(name, dataset_folder(workspace, name), **options)
    for stage in ("train", "register"):
        mark_done(workspace, f"{stage}@{name}", done=False)


def train_all(workspace: Path, names: Sequence[str] = ()) -> None:
    """A process that fails here holds up no other. It fails the run in its own `train` or `register` stage."""
    with closing(open_store(workspace)) as store:

        def serve(name: str) -> None:
            mark_done(workspace, f"train@{name}")
            logger.info("%s", register_process(workspace, store, name))

        _say(train_processes(workspace, names or list(read_params(workspace)["processes"]), then=serve))


def report_all(workspace: Path, names: Sequence[str] = ()) -> None:
    names = names or list(read_params(workspace)["processes"])
    # What is wrong with the others has been said by `train_all`, and is said again by their own stages.
    trained = [name for name, found in for_each(names, partial(current_training, workspace), {}).items() if found]
    failures: Failures = {}
    with closing(open_store(workspace)) as store:
        registered = for_each(trained, lambda name: register_process(workspace, store, name), failures)
    failures |= report_processes(workspace, list(registered), score_candidates=True)
    _say(failures)
    for name in set(registered) - set(failures):
        mark_done(workspace, f"register@{name}")


def train(workspace: Path, name: str) -> None:
    """Nothing is served, so its report has no verdict yet."""
    _raise(train_processes(workspace, [name]))
    _raise(report_processes(workspace, [name], score_candidates=False))


def register(workspace: Path, name: str) -> None:
    _raise(train_processes(workspace, [name]))  # Only where models/P.json is lost is there anything left to train.
    with closing(open_store(workspace)) as store:
        logger.info("%s", register_process(workspace, store, name))
    _raise(report_processes(workspace, [name], score_candidates=True))


def _write_recipes(workspace: Path, code: str, params: dict[str, Any]) -> None:
    """One file for each process, which changes with the code, its params and its served edges.

    DVC rewrites all of dvc.lock after each stage, and parses params.yaml four times for a stage that names a param.
    With many processes, that takes longer than training them. So `train@P` depends on this file in place of the three.
    """
    folder = state_folder(workspace) / "recipes"
    write_whole(folder / "README.md", b"A hash for each process.\n")  # DVC warns of an output that is empty.
    shared = value_hash(code, shared_of(params))
    for name, own in params["processes"].items():
        # `repr` takes any entry, so that a wrong one fails only its own process.
        recipe = value_hash(shared, repr(own), tracked_hash(served_folder(workspace, name)))
        write_whole(folder / name, f"{recipe}\n".encode())


def _make_served_folders(workspace: Path, names: Iterable[str]) -> None:
    """This run's DVC has read the first layout's dvc.yaml, in which training depends on them."""
    for served in (served_folder(workspace, name) for name in names):
        if not pointer_of(served).exists():
            served.mkdir(exist_ok=True)


def _say(failures: Failures) -> None:
    for name, error in failures.items():
        say_failure(name, error)


def _raise(failures: Failures) -> None:
    for error in failures.values():
        raise error
