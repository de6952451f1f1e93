"""From what was served and measured to a new model."""

import logging
from contextlib import closing
from pathlib import Path

from filelock import FileLock

from toolwear.errors import InputError
from toolwear.store import open_store
from toolwear_training.pipeline.export import export_served
from toolwear_training.pipeline.workspace import dataset_folder, dvc, pointer_of, served_folder, state_folder

logger = logging.getLogger(__name__)


def retrain(workspace: Path, name: str) -> None:
    dataset, served = dataset_folder(workspace, name), served_folder(workspace, name)
    with FileLock(state_folder(workspace) / "retrain.lock"):
        # Going on without it would replace the edges of earlier exports by those that the store holds now.
        if pointer_of(served).exists() and not any(served.glob("passes.*")):
            raise InputError(f"{served} is under DVC but not here. Fetch it with `dvc pull` or `dvc checkout`.")
        with closing(open_store(workspace)) as store:
            rows = export_served(store, name, dataset, served)
        logger.info("data/%s: %d rows added or corrected.", served.name, rows)
        if any(served.glob("passes.*")):
            dvc(workspace, "add", "--quiet", f"data/{served.name}")
        dvc(workspace, "repro", f"register@{name}")
