"""The Prefect server that flows report to: a shared one if PREFECT_API_URL names it, else the workspace's own."""

import atexit
import os
import socket
import subprocess
import sys
from pathlib import Path

from toolwear.errors import InputError
from toolwear_training.pipeline.workspace import state_folder


def prepare_prefect(workspace: Path) -> None:
    """Prefect reads its settings when it is imported, so this comes first.

    It returns at once: a server takes seconds to start, which the caller can spend on its own imports.
    """
    defaults = {
        "PREFECT_HOME": str(state_folder(workspace) / "prefect"),
        # Whoever calls a flow reports its failure, and a user's mistake needs no traceback.
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
        "KERAS_HOME": str(state_folder(workspace) / "keras"),
        "TF_CPP_MIN_LOG_LEVEL": "2",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    os.environ.update(defaults | dict(os.environ))
    if os.environ.get("PREFECT_API_URL"):
        return
    if os.environ.get("TOOLWEAR_DASK_ADDRESS"):
        raise InputError("TOOLWEAR_DASK_ADDRESS needs PREFECT_API_URL too: a server that the workers can reach.")
    os.environ.update(PREFECT_API_URL=_start_server(), PREFECT_API_REQUEST_TIMEOUT="300")
    # A plant's proxy can't reach this machine's loopback.
    os.environ["no_proxy"] = f"127.0.0.1,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}".rstrip(",")


def require_server() -> None:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise InputError(f"The Prefect server doesn't answer ({error}). Check PREFECT_API_URL, or unset it.")


def _start_server() -> str:
    """Left to Prefect, every worker would start a server of its own. Early calls wait in the socket's queue."""
    settings = {
        "PREFECT__SERVER_EPHEMERAL": "1",
        "PREFECT__SERVER_FINAL": "1",
        "PREFECT_UI_ENABLED": "false",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    }
    with socket.create_server(("127.0.0.1", 0)) as listener:
        application = ["--factory", "prefect.server.api.server:create_app", "--log-level", "error"]
        command = [sys.executable, "-m", "uvicorn", *application, "--fd", str(listener.fileno())]
        server = subprocess.Popen(command, env=os.environ | settings, pass_fds=[listener.fileno()])
        # Registered before Prefect's own exit handlers, so it runs after they have sent the last logs and events.
        atexit.register(_stop, server)
        return f"http://127.0.0.1:{listener.getsockname()[1]}/api"


def _stop(server: subprocess.Popen) -> None:
    server.terminate()
    try:
        server.wait(10)
    except subprocess.TimeoutExpired:
        server.kill()
