"""Times `dvc repro` with the default params, and the export of served edges.

python benchmarks/training.py processes DATASET [--counts 1 12]   a plant of that many copies of a small process
python benchmarks/training.py serving DATASET                     until its model serves, and until its report is done
python benchmarks/training.py growth [passes tools signals]       simulated datasets of growing size
python benchmarks/training.py export [--edges 1000 4000]          simulated edges that a server was sent
python benchmarks/training.py shop [--processes 750]              `toolwear retrain` on a simulated year of counts
"""

import argparse
import contextlib
import dataclasses
import functools
import re
import resource
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from tests.pipeline.shop import PROGRAMS, drill, run, write_drilling
from tests.service.rig import Plant
from toolwear.client import Client
from toolwear.datasets.simulator import simulate
from toolwear.process import write_process
from toolwear.process_file import read_process
from toolwear_training.pipeline.export import export_served
from toolwear_training.pipeline.workspace import list_process

HEADER = "| `dvc repro` | Seconds | Against the first | CPU seconds | Peak MB |\n|---|--:|--:|--:|--:|"
BASE = {"tools": 8, "passes": 18, "samples": 4000}
GROWN = {
    "passes": ("10× the passes a tool", {"passes": 180}),
    "tools": ("10× the tools", {"tools": 80}),
    "signals": ("100× the samples a pass", {"samples": 400_000}),
}


@dataclasses.dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float
    """Of all processes together, with shared pages counted once."""
    serves_after_s: float | None


def repro(workspace):
    with tempfile.TemporaryDirectory() as scratch, (log := Path(scratch, "log")).open("w") as output:
        start_s, start_cpu_s, peak, serves_after_s = time.perf_counter(), children_cpu_s(), 0, None
        dvc = psutil.Popen([PROGRAMS / "dvc", "repro"], cwd=workspace, stdout=output, stderr=output)
        while dvc.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(map(resident_bytes, [dvc, *dvc.children(recursive=True)])))
            if serves_after_s is None and re.search(r":\w+ serves\.", log.read_text()):
                serves_after_s = time.perf_counter() - start_s
            with contextlib.suppress(psutil.TimeoutExpired):
                dvc.wait(1)
        wall_s = time.perf_counter() - start_s
        if dvc.returncode:
            sys.exit(log.read_text())
    return Cost(wall_s, children_cpu_s() - start_cpu_s, peak / 1e6, serves_after_s)


def resident_bytes(process):
    memory = process.memory_full_info()
    return getattr(memory, "pss", memory.rss)


def children_cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@contextlib.contextmanager
def workspace_of(dataset, copies=1):
    """The processes are named p0, p1 and so on."""
    with tempfile.TemporaryDirectory() as folder:
        run(workspace := Path(folder), "toolwear", "init", ".")
        names = [f"p{index}" for index in range(copies)]
        for name in names:
            shutil.copytree(dataset, workspace / "data" / name, copy_function=shutil.copyfile)
            (workspace / "data" / name).chmod(0o755)
            list_process(workspace, name)
        run(workspace, "dvc", "add", *(f"data/{name}" for name in names))
        yield workspace


def show(case, cost, first=None):
    ratio = f"{cost.wall_s / first.wall_s:.2f}×" if first else ""
    print(f"| {case} | {cost.wall_s:.1f} | {ratio} | {cost.cpu_s:.1f} | {cost.peak_mb:,.0f} |", flush=True)


def change_rules(workspace):
    path = workspace / "data/p0/process.yaml"
    process = read_process(path)
    write_process(path, dataclasses.replace(process, severe_above_um=0.9 * process.severe_above_um, risk=0.1))


def processes(arguments):
    print(HEADER)
    first = None
    for count in arguments.counts:
        with workspace_of(arguments.dataset, count) as workspace:
            show(f"{count} × {arguments.dataset.name}", trained := repro(workspace), first)
            first = first or trained
            unchanged = repro(workspace)
            show(f"… nothing changed: {unchanged.wall_s / count:.2f} s a process", unchanged, first)
            change_rules(workspace)
            show("… one has a new limit and risk", repro(workspace), first)


def serving(arguments):
    print(HEADER)
    with workspace_of(arguments.dataset) as workspace:
        first = repro(workspace)
        print(f"| {arguments.dataset.name}, until its model serves | {first.serves_after_s:.0f} | | | |")
        show("… with the candidates and the report", first)
        change_rules(workspace)
        show("… a new limit and risk", repro(workspace), first)


def growth(arguments):
    print(HEADER)
    with tempfile.TemporaryDirectory() as scratch:
        with workspace_of(simulate("demo-milling", Path(scratch, "base"), **BASE)) as workspace:
            show("Simulated: {tools} tools, {samples:,} samples a pass".format(**BASE), first := repro(workspace))
            simulate("demo-milling", workspace / "data/p0", **BASE | {"tools": BASE["tools"] + 1})
            show("… one tool added", repro(workspace), first)
        for name in arguments.grown:
            case, change = GROWN[name]
            with workspace_of(simulate("demo-milling", Path(scratch, name), **BASE | change)) as workspace:
                show(f"… {case}", repro(workspace), first)


def send_edge(client, seed):
    rows = drill(f"T{seed}", 20, seed)[:3]
    for row in rows:
        client.send_pass("holes", **vars(row.pass_))
    client.measure("holes", rows[-1].pass_.tool, rows[-1].wear_um)


def export(arguments):
    print(
        "| Export of simulated edges of 3 passes | Seconds | Against the first | Again, unchanged |\n|---|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as folder:
        run(workspace := Path(folder), "toolwear", "init", ".")
        dataset = write_drilling(workspace / "data/holes", [])
        run(workspace, "toolwear", "add", dataset)
        plant, sent, first_s = Plant(workspace, {}), 0, None
        for count in arguments.edges:
            with plant.serve() as server, Client(server.url) as client, ThreadPoolExecutor(2) as senders:
                sent += len(list(senders.map(functools.partial(send_edge, client), range(sent, count))))
            seconds = []
            with plant.store() as store:
                for _ in range(2):
                    start_s = time.perf_counter()
                    export_served(store, "holes", dataset, workspace / f"data/{count}.served")
                    seconds.append(time.perf_counter() - start_s)
            first_s = first_s or seconds[0]
            print(f"| {count:,} | {seconds[0]:.2f} | {seconds[0] / first_s:.1f}× | {seconds[1]:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    choices = parser.add_subparsers(required=True)
    cases = {case: choices.add_parser(case.__name__) for case in (processes, serving, growth, export)}
    for case, options in cases.items():
        options.set_defaults(case=case)
    for case in (processes, serving):
        cases[case].add_argument("dataset", type=Path, metavar="DATASET")
    cases[processes].add_argument("--counts", nargs="+", type=int, default=[1, 12])
    cases[growth].add_argument("grown", nargs="*", help=", ".join(GROWN))
    cases[export].add_argument("--edges", nargs="+", type=int, default=[1000, 4000])
    arguments = parser.parse_args()
    arguments.case(arguments)


if __name__ == "__main__":
    main()
