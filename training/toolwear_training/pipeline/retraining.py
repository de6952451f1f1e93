"""From what was served, judged and measured to new models."""

import logging
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from toolwear.errors import InputError, ToolwearError
from toolwear.store import Store, open_store
from toolwear_training.pipeline.export import export_served
from toolwear_training.pipeline.jobs import Failures, for_each
from toolwear_training.pipeline.params import read_params
from toolwear_training.pipeline.turns import turn
from toolwear_training.pipeline.upgrade import upgrade_workspace
from toolwear_training.pipeline.workspace import dataset_folder, dvc, pointer_of, run_program, served_folder

logger = logging.getLogger(__name__)


def reason_to_retrain(drift: dict[str, Any]) -> str | None:
    """From a reply of `/v1/drift`. A dead or clipped sensor is drift too, but training would only learn its fault."""
    kinds = {feature["kind"] for feature in drift["features"]}
    if kinds == {"shift"}:
        return "Its inputs drift"
    return "Its error is rising" if not kinds and (drift.get("error") or {}).get("rising") else None


def retrain(workspace: Path, names: Sequence[str]) -> None:
    """A process that can't be exported or trained holds up no other, and is reported at the end."""
    failures: Failures = {}
    with turn(workspace):
        upgrade_workspace(workspace)
        with closing(open_store(workspace)) as store:
            exported = for_each(names, lambda name: _export(workspace, store, name), failures)
        if folders := [f"data/{folder.name}" for each in exported.values() for folder in each]:
            dvc(workspace, "add", "--quiet", *folders)
        try:
            _reproduce(workspace, list(exported))
        except ToolwearError as error:
            failures["Training"] = error
    if failures:
        raise ToolwearError("\n".join(f"{name}: {error}" for name, error in failures.items()))


def _export(workspace: Path, store: Store, name: str) -> list[Path]:
    """Returns the folders that DVC is to hash."""
    dataset, served = dataset_folder(workspace, name), served_folder(workspace, name)
    # Going on without it would replace the edges of earlier exports by those that the store holds now.
    if pointer_of(served).exists() and not any(served.glob("passes.*")):
        raise InputError(f"{served} is under DVC but not here. Fetch it with `dvc pull` or `dvc checkout`.")
    if not dataset.exists() and name in (read_params(workspace).get("simulated") or {}):
        return []
    logger.info("data/%s: %d rows added or corrected.", served.name, export_served(store, name, dataset, served))
    return [*([dataset] if pointer_of(dataset).exists() else []), *([served] if any(served.glob("passes.*")) else [])]


def _reproduce(workspace: Path, names: Sequence[str]) -> None:
    if set(names) == set(read_params(workspace)["processes"]):
        dvc(workspace, "repro", "--keep-going")
    elif names:
        # DVC can't run these two for only some processes.
        for stage in ("prepare", "train_all", "report_all"):
            run_program(workspace, "toolwear", "stage", stage, *(names if stage != "prepare" else ()))
        dvc(workspace, "repro", "--keep-going", *(f"register@{name}" for name in names))
