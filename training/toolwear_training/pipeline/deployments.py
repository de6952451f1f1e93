"""Retraining as Prefect deployments: one on a schedule, and one that asks the server whether it is called for."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from prefect import flow, get_run_logger, serve
from prefect.types.entrypoint import EntrypointType

from toolwear.client import Client
from toolwear.errors import InputError, ToolwearError
from toolwear_training.pipeline.params import read_params
from toolwear_training.pipeline.prefect_server import require_server
from toolwear_training.pipeline.retraining import retrain


@flow(name="retrain")
def retrain_processes(workspace: str, processes: list[str], url: str | None = None) -> None:
    """With no processes, all of them. With `url`, only those whose inputs drift or whose error rises on that server."""
    logger, failed = get_run_logger(), []
    for name in processes or read_params(Path(workspace))["processes"]:
        try:
            reason = "It was asked for" if url is None else _reason(url, name)
            logger.info("%s: %s.", name, reason or "Nothing calls for retraining")
            if reason:
                retrain(Path(workspace), name)
        except ToolwearError as error:
            logger.error("%s: %s", name, error)
            failed.append(name)
    if failed:
        raise ToolwearError(f"Retraining failed for {', '.join(failed)}. The log says why.")


def _reason(url: str, name: str) -> str | None:
    with Client(url) as client:
        drift = client.drift(name)
    # A dead sensor counts as drift too, but training doesn't mend it.
    if any(feature["kind"] == "shift" for feature in drift["features"]):
        return "Its inputs drift"
    return "Its error is rising" if (drift.get("error") or {}).get("rising") else None


def serve_retraining(workspace: Path, processes: Sequence[str], *, cron: str, url: str | None, every_s: float) -> None:
    """Runs until it is interrupted, one flow run at a time."""
    parameters = {"workspace": str(workspace.resolve()), "processes": list(processes)}
    schedules: dict[str, dict[str, Any]] = {"scheduled": {"cron": cron, "parameters": parameters}}
    if url:
        schedules["on-drift"] = {"interval": every_s, "parameters": parameters | {"url": url}}
    require_server()
    try:
        deployments: list[Any] = [
            retrain_processes.to_deployment(name, entrypoint_type=EntrypointType.MODULE_PATH, **schedule)
            for name, schedule in schedules.items()
        ]
    except ValueError as error:
        raise InputError("--cron needs five fields, as in '0 2 * * 0', and --check-every-s must be above 0.") from error
    serve(*deployments, limit=1, print_starting_message=False)
