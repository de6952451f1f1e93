"""Retraining as Prefect deployments: one on a schedule, and one that asks the server whether it is called for."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
from prefect import flow, get_client, get_run_logger, serve
from prefect.exceptions import ObjectNotFound, PrefectException
from prefect.types.entrypoint import EntrypointType

from toolwear.client import Client
from toolwear.errors import InputError, ToolwearError
from toolwear_training.pipeline.flows import require_server
from toolwear_training.pipeline.jobs import Failures, for_each
from toolwear_training.pipeline.params import read_params
from toolwear_training.pipeline.retraining import reason_to_retrain, retrain

_ON_DRIFT = "retrain/on-drift"


@flow(name="retrain")
def retrain_processes(workspace: str, processes: list[str], url: str | None = None) -> None:
    """With no processes, all of them. With `url`, only those whose inputs drift or whose error rises on that server."""
    logger, listed = get_run_logger(), read_params(Path(workspace))["processes"]
    names = [name for name in processes or listed if name in listed]
    failures: Failures = {}
    reasons = for_each(names, lambda name: _reason(url, name) if url else "It was asked for", failures)
    for name, reason in reasons.items():
        logger.info("%s: %s.", name, reason or "Nothing calls for retraining")
    if due := [name for name, reason in reasons.items() if reason]:
        retrain(Path(workspace), due)
    if failures:
        raise ToolwearError("\n".join(f"{name}: {error}" for name, error in failures.items()))


def _reason(url: str, name: str) -> str | None:
    with Client(url) as client:
        return reason_to_retrain(client.drift(name))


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
