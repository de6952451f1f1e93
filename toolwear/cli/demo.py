"""`toolwear demo`: the whole workflow on simulated tools and a simulated machine, in a workspace of its own."""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from toolwear.cli.assess import print_assessments
from toolwear.cli.tables import text_table
from toolwear.client import Client
from toolwear.collect.following import collecting
from toolwear.collect.loads import indicator_names
from toolwear.collect.machines_file import read_machines
from toolwear.collect.posting.queue import Queue
from toolwear.collect.simulated import CUT_S, PART_S, SimulatedAgent, simulated_parts
from toolwear.collect.values import SECOND_US
from toolwear.datasets.simulator import simulate_tool, simulated_process
from toolwear.errors import ToolwearError
from toolwear.process import Process, write_process

_FIRST_TOOL = 100
"""Far from the tools that the models trained on."""
_STOP_AT_UM = (90, 200, 265, 330)
"""A tool for each, so that the page shows every stage of life."""

_LATHE = "simulated-lathe"
_LATHE_PROCESSES = {
    "demo-roughing": Process(indicators=tuple(indicator_names(["Sload", "Zload"])), life_passes=12, simulated=True),
    "demo-counted": Process(life_passes=20, simulated=True),
}
_PROCESS_OF_TOOL = {1: "demo-roughing", 3: "demo-counted", 5: "demo-roughing"}
_CHANGED_AFTER_PASSES = {"1": 11, "3": 24, "5": 8}
_PARTS_SO_FAR = 21
"""With those changes, one of the lathe's tools is due, one is nearly due and one is young."""
_PARTS_IN_ALL = 10**6
_COLLECTED_WITHIN_S = 120


def demo_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=3000, help="default: %(default)s; 0 takes a free one")
    parser.add_argument("--once", action="store_true", help="exit once the tools have been played")


def run_demo(arguments: argparse.Namespace) -> None:
    from toolwear_services.server import listen

    # Simulated passes must never reach a plant's own database, archive, webhook or cluster.
    for variable in list(os.environ):
        if variable.startswith(("TOOLWEAR_", "PREFECT_API_")) and variable != "TOOLWEAR_WORKERS":
            del os.environ[variable]
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    # The port is held from now on, so that one that is taken is reported before training and not after.
    with listen("127.0.0.1", arguments.port) as held:
        port = held.getsockname()[1]
        workspace = Path(tempfile.mkdtemp(prefix="toolwear-demo-"))
        print(f"Simulating and training two processes in {workspace}. This takes a minute or two.", file=sys.stderr)
        trained = _train(workspace)
        _add_lathe_processes(workspace)

    url = f"http://127.0.0.1:{port}"
    with _serving(workspace, port) as server, Client(url) as client:
        for name, options in trained.items():
            print(f"\n{name} (simulated), the last answer for each tool:", flush=True)
            answers = _play(client, name, options)
            print_assessments(answers, as_json=False)
            print("\nWhat the published methods say of the same passes, each alone (?explain=true):")
            print(_methods_table(answers), flush=True)
        with _following_lathe(workspace, url):
            print(f"\n{_LATHE}, from its control through the collector. Its tools have a fixed life:", flush=True)
            print_assessments(_lathe_tools(client), as_json=False)
            print(f"\nWorkspace  {workspace}\nReports    {workspace}/reports/*/report.html", flush=True)
            if arguments.once:
                print("For the shop-floor page, run `toolwear serve` in that workspace.")
                return
            print(f"Tools      {url}/\nAPI        {url}/docs\nMetrics    {url}/metrics")
            print(f"The lathe cuts on, a part every {PART_S} s. Ctrl-C stops it all.", flush=True)
            if server.wait():
                raise ToolwearError("The server stopped.")


def _train(workspace: Path) -> dict[str, dict[str, Any]]:
    """Gives the simulator's options for each process."""
    from toolwear_training.pipeline.params import read_params
    from toolwear_training.pipeline.template import create_workspace
    from toolwear_training.pipeline.workspace import dvc, list_process

    create_workspace(workspace, simulated=True)
    simulated = read_params(workspace)["simulated"]
    for name in simulated:
        # Scoring the candidates takes longer than all the rest, and has no effect on what is served.
        list_process(workspace, name, candidates=[])
    dvc(workspace, "repro")
    return simulated


def _add_lathe_processes(workspace: Path) -> None:
    from toolwear_training.pipeline.adding import add_dataset
    from toolwear_training.pipeline.workspace import dataset_folder

    for name, process in _LATHE_PROCESSES.items():
        (folder := dataset_folder(workspace, name)).mkdir()
        write_process(folder / "process.yaml", process)
        add_dataset(workspace, folder, name)


@contextlib.contextmanager
def _serving(workspace: Path, port: int) -> Iterator[subprocess.Popen[bytes]]:
    with (workspace / ".toolwear" / "server.log").open("w") as log:
        command = [sys.executable, "-m", "toolwear", "serve", "--port", str(port)]
        server = subprocess.Popen(command, cwd=workspace, stderr=log)
    try:
        yield server
    except ToolwearError as error:
        raise ToolwearError(f"{error} The server's log is {log.name}.") from error
    finally:
        server.terminate()
        server.wait()


def _play(client: Client, name: str, options: dict[str, Any]) -> list[dict[str, Any]]:
    channels, answers = simulated_process(name).channels, []
    for index, stop_um in enumerate(_STOP_AT_UM, _FIRST_TOOL):
        made = list(simulate_tool(name, index, samples=options.get("samples"), passes=options.get("passes")))
        last = next((each for each in made if each.true_wear_um > stop_um), made[-1])
        for each in made[: last.pass_.number]:
            signals = dict(zip(channels, each.signals, strict=True))
            answer = client.send_pass(name, signals=signals, explain=each is last, **vars(each.pass_))
        answers.append(answer | {"true_wear_um": last.true_wear_um})
    return answers


def _methods_table(answers: list[dict[str, Any]]) -> str:
    def label_and_chance(prediction: dict[str, Any]) -> str:
        return f"{prediction['label']} {prediction['probabilities'][prediction['label']]:.0%}"

    rows = []
    for answer in answers:
        methods, true_um = answer["explain"]["methods"], round(answer["true_wear_um"])
        classes = map(label_and_chance, [*methods["classifiers"].values(), methods["forecast"]])
        rows.append((answer["tool"], true_um, round(methods["rnn"]["wear_um"]), *classes))
    return text_table(("tool", "true µm", "RNN µm", *methods["classifiers"], "forecast of the next pass"), rows)


@contextlib.contextmanager
def _following_lathe(workspace: Path, url: str) -> Iterator[None]:
    """Its agent's buffer holds the parts so far. The rest come as the clock goes."""
    began_us = round((time.time() - _PARTS_SO_FAR * PART_S) * SECOND_US)
    with (
        SimulatedAgent([_LATHE]) as agent,
        contextlib.closing(Queue(workspace / ".toolwear" / "demo.queue.db")) as queue,
    ):
        agent.play(_LATHE, simulated_parts(_PARTS_IN_ALL, began_us, _CHANGED_AFTER_PASSES))
        entry = {"mtconnect": f"{agent.url}/{_LATHE}", "processes": _PROCESS_OF_TOOL}
        (path := workspace / "machines.yaml").write_text(yaml.safe_dump({_LATHE: entry}), encoding="utf-8")
        with collecting(read_machines(path), queue, url):
            yield


def _lathe_tools(client: Client) -> list[dict[str, Any]]:
    give_up_at = time.monotonic() + _COLLECTED_WITHIN_S
    while sum(edge["passes"] for edge in client.edges(machine=_LATHE)) < _PARTS_SO_FAR * len(CUT_S):
        if time.monotonic() > give_up_at:
            raise ToolwearError("The lathe's passes have not reached the server.")
        time.sleep(0.2)
    return client.tools(machine=_LATHE, order="urgency")
