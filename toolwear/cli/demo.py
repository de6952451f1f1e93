"""`toolwear demo`: the whole road on simulated tools, in a workspace of its own."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolwear.errors import ToolwearError

if TYPE_CHECKING:
    from toolwear.client import Client

_FIRST_TOOL = 100
"""Far from the tools that the models trained on."""
_STOP_AT_UM = (90, 200, 265, 330)
"""A tool for each, so that the page shows every stage of life."""


def demo_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=3000, help="default: %(default)s; 0 takes a free one")
    parser.add_argument("--once", action="store_true", help="exit once the tools have been played")


def run_demo(arguments: argparse.Namespace) -> None:
    from toolwear.cli.output import print_assessments
    from toolwear.client import Client
    from toolwear_services.server import listen
    from toolwear_training.pipeline.params import read_params
    from toolwear_training.pipeline.workspace import create_workspace, dvc, list_process

    # Simulated passes must never reach a plant's own database, archive or cluster.
    for variable in list(os.environ):
        if variable.startswith(("TOOLWEAR_", "PREFECT_API_")) and variable != "TOOLWEAR_WORKERS":
            del os.environ[variable]
    # The port is held from now on, so that one that is taken is reported before training and not after.
    with listen("127.0.0.1", arguments.port) as held:
        port = held.getsockname()[1]
        workspace = Path(tempfile.mkdtemp(prefix="toolwear-demo-"))
        print(f"Simulating and training two processes in {workspace}. This takes a minute or two.", file=sys.stderr)
        create_workspace(workspace, simulated=True)
        for name in read_params(workspace)["simulated"]:
            # Scoring the published methods takes longer than all the rest, and has no effect on what is served.
            list_process(workspace, name, candidates=[])
        dvc(workspace, "repro")

    url = f"http://127.0.0.1:{port}"
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with (workspace / ".toolwear" / "server.log").open("w") as log:
        command = [sys.executable, "-m", "toolwear", "serve", "--port", str(port)]
        server = subprocess.Popen(command, cwd=workspace, stderr=log)
    try:
        with Client(url) as client:
            for name, options in read_params(workspace)["simulated"].items():
                print(f"\n{name} (simulated), the last answer for each tool:", flush=True)
                print_assessments(_play(client, name, options), as_json=False)
        print(f"\nWorkspace  {workspace}\nReports    {workspace}/reports/*/report.html", flush=True)
        if arguments.once:
            print("For the shop-floor page, run `toolwear serve` in that workspace.")
            return
        print(f"Tools      {url}/\nAPI        {url}/docs\nMetrics    {url}/metrics\nCtrl-C stops it.", flush=True)
        if server.wait():
            raise ToolwearError("The server stopped.")
    except ToolwearError as error:
        raise ToolwearError(f"{error} The server's log is {log.name}.") from error
    finally:
        server.terminate()
        server.wait()


def _play(client: "Client", name: str, options: dict[str, Any]) -> list[dict[str, Any]]:
    from toolwear.datasets.simulator import simulate_tool, simulated_process

    channels, answers = simulated_process(name).channels, []
    for index, stop_um in enumerate(_STOP_AT_UM, _FIRST_TOOL):
        for each in simulate_tool(name, index, samples=options.get("samples"), passes=options.get("passes")):
            answer = client.send_pass(name, signals=dict(zip(channels, each.signals, strict=True)), **vars(each.pass_))
            if each.true_wear_um > stop_um:
                break
        answers.append(answer)
    return answers
