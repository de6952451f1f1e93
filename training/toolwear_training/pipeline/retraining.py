"""From what was served, judged and measured to new models."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from toolwear.datasets.dataset import find_file
from toolwear.errors import InputError, ToolwearError
from toolwear.process_file import read_process
from toolwear.store import Store, jobs, open_store, registry, rules
from toolwear_training.pipeline.counted import export_counted
from toolwear_training.pipeline.export import export_served
from toolwear_training.pipeline.params import read_params
from toolwear_training.pipeline.register import follow_registry
from toolwear_training.pipeline.upgrade import upgrade_workspace
from toolwear_training.pipeline.workspace import (
    COUNTED_EDGES,
    dataset_folder,
    dvc,
    locked,
    pointer_of,
    served_folder,
    stage_file,
)

logger = logging.getLogger(__name__)


@contextmanager
def recorded(workspace: Path) -> Iterator[None]:
    """The server reports a retraining that fails or stops."""
    with closing(open_store(workspace)) as store, jobs.recorded(store.database, "retraining"):
        yield


def trainable(workspace: Path) -> list[str]:
    """The processes of params.yaml, then the counted ones that were made in the server."""
    with closing(open_store(workspace)) as store:
        served = {name: edition.todays_process for name, edition in registry.editions(store).items()}
    served.pop(registry.UNASSIGNED, None)  # It mixes all kinds of cutters.
    counted = [name for name, each in served.items() if not (each.channels or each.indicators or each.settings)]
    return list(dict.fromkeys([*read_params(workspace)["processes"], *counted]))


def retrain(workspace: Path, processes: Sequence[str]) -> None:
    """With no processes, all of them. One that fails holds up no other, and is named at the end."""
    failures = []
    with locked(workspace), closing(open_store(workspace)) as store:
        upgrade_workspace(workspace)
        listed = read_params(workspace)["processes"]
        names = [name for name in trainable(workspace) if name in processes or not processes]
        counted, targets = [name for name in names if name not in listed], []
        for name in (name for name in names if name in listed):
            try:
                _export(workspace, store, name)
                targets.append(f"report@{name}")
            except ToolwearError as error:
                failures.append(f"{name}: {error}")
        export_counted(store, counted, workspace / COUNTED_EDGES)

        # Once DVC tracks a folder, `dvc repro` notes its changes.
        files = [*workspace.glob(f"{COUNTED_EDGES}/*.json"), *workspace.glob("data/*.served/passes.csv")]
        if new := sorted({f"data/{file.parent.name}" for file in files if not pointer_of(file.parent).exists()}):
            dvc(workspace, "add", "--quiet", *new)
        try:
            if not (processes or failures):
                dvc(workspace, "repro", "--keep-going")
            elif targets := targets + (["counted"] if counted else []):
                dvc(workspace, "repro", "--keep-going", *targets)
        except ToolwearError as error:
            failures.append(f"Training: {error}")
    if failures:
        raise ToolwearError("\n".join(failures))


def _export(workspace: Path, store: Store, name: str) -> None:
    dataset, served = dataset_folder(workspace, name), served_folder(workspace, name)
    # Going on without it would replace the edges of earlier exports by those that the store holds now.
    if pointer_of(served).exists() and not any(served.glob("passes.*")):
        raise InputError(f"{served} is under DVC but not here. Fetch it with `dvc pull` or `dvc checkout`.")
    if not dataset.exists() and name in (read_params(workspace).get("simulated") or {}):
        return
    rules.apply_file(store, name, read_process(find_file(dataset, "process.yaml")))
    if not follow_registry(workspace, store, name):
        stage_file(workspace, f"{name}.registered").unlink(missing_ok=True)
    logger.info("data/%s: %d rows added or corrected.", served.name, export_served(store, name, dataset, served))
