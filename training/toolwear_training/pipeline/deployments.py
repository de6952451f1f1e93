"""Retraining as Prefect deployments: one on a schedule, and one that asks the server whether it is called for."""

import logging
import os
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
from prefect import flow, get_client, serve
from prefect.exceptions import ObjectNotFound, PrefectException
from prefect.runtime import flow_run
from prefect.types.entrypoint import EntrypointType

from toolwear.client import Client
from toolwear.errors import InputError, ToolwearError
from toolwear_training.pipeline.flows import PARENT_RUN, require_server
from toolwear_training.pipeline.params import read_params
from toolwear_training.pipeline.retraining import recorded, retrain

_ON_DRIFT = "retrain/on-drift"

logger = logging.getLogger(__name__)


@flow(name="retrain")
def retrain_now(workspace: str, processes: list[str]) -> None:
    """The flows of the stages that DVC runs become its children."""
    os.environ[PARENT_RUN] = str(flow_run.id)
    retrain(Path(workspace), processes)


@flow(name="retrain")
def retrain_processes(workspace: str, processes: list[str], url: str | None = None) -> None:
    """With no processes, all of them. With `url`, only those whose inputs drift or whose error rises on that server."""
    logging.getLogger("toolwear_training").setLevel(logging.INFO)
    failures: list[str] = []
    due = _drifting(url, processes or list(read_params(Path(workspace))["processes"]), failures) if url else processes
    if due or not url:
        with recorded(Path(workspace)):
            retrain_now.fn(workspace, due)
    if failures:
        raise ToolwearError("\n".join(failures))


def reason_to_retrain(drift: dict[str, Any]) -> str | None:
    """From a reply of `/v1/drift`. A dead or clipped sensor is drift too, but training would only learn its fault."""
    kinds = {feature["kind"] for feature in drift["features"]}
    if kinds == {"shift"}:
        return "Its inputs drift"
    return "Its error is rising" if not kinds and (drift.get("error") or {}).get("rising") else None


def _drifting(url: str, names: Sequence[str], failures: list[str]) -> list[str]:
    """A process that the server can't check joins `failures`, and holds up no other."""
    due, read_key = [], os.environ.get("TOOLWEAR_READ_KEYS", "").strip(", ").split(",")[0].strip()
    with Client(url, key=read_key) as client:
        for name in names:
            try:
                if reason := reason_to_retrain(client.drift(name)):
                    logger.info("%s: %s.", name, reason)
                    due.append(name)
            except ToolwearError as error:
                failures.append(f"{name}: {error}")
    logger.info("%d of %d processes call for retraining.", len(due), len(names))
    return due


def serve_retraining(workspace: Path, processes: Sequence[str], *, cron: str, url: str | None, every_s: float) -> None:
    """Runs until it is interrupted, one flow run at a time."""
    parameters = {"workspace": str(workspace.resolve()), "processes": list(processes)}
    options: dict[str, dict[str, Any]] = {"scheduled": {"cron": cron, "parameters": parameters}}
    if url:
        options["on-drift"] = {"parameters": parameters | {"url": url}}
    if not every_s > 0:
        raise InputError(f"--check-every-s is {every_s:g}. Give the seconds between checks, above 0.")
    require_server()
    try:
        deployments: list[Any] = [
            retrain_processes.to_deployment(name, entrypoint_type=EntrypointType.MODULE_PATH, **each)
            for name, each in options.items()
        ]
    except ValueError as error:
        raise InputError("--cron needs five fields, as in '0 2 * * 0'.") from error
    _forget_on_drift()
    if url:
        threading.Thread(target=_ask_for_checks, args=(every_s,), daemon=True).start()
    serve(*deployments, limit=1, print_starting_message=False)


def _forget_on_drift() -> None:
    """An earlier worker's deployment goes, with any schedule and waiting runs."""
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        client.delete_deployment(client.read_deployment_by_name(_ON_DRIFT).id)


def _ask_for_checks(every_s: float) -> None:
    """In place of a schedule, which Prefect would go on filling with runs after this worker was killed."""
    while True:
        time.sleep(every_s)
        # Prefect may be away for a while.
        with suppress(PrefectException, httpx.HTTPError), get_client(sync_client=True) as client:
            deployment = client.read_deployment_by_name(_ON_DRIFT)
            # Behind a long training, one check waits and no more.
            if not client.get_scheduled_flow_runs_for_deployments([deployment.id]):
                client.create_flow_run_from_deployment(deployment.id)
