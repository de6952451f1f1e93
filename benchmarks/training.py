"""Times `dvc repro` with the default params, and the export of served edges.

python benchmarks/training.py processes DATASET [--counts 1 12]   a plant of that many copies of a small process
python benchmarks/training.py serving DATASET                     until its model serves, and until its report is done
python benchmarks/training.py growth [passes tools signals]       simulated datasets of growing size
python benchmarks/training.py export [--tools 750]                the export of one process with a simulated year
python benchmarks/training.py shop [--tools 750]                  `toolwear retrain` on a simulated year of counts
"""

import argparse
import contextlib
import dataclasses
import math
import os
import re
import resource
import shutil
import sys
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

import psutil
import sqlalchemy as sa

from tests.pipeline.shop import PROGRAMS, run
from tests.service.rig import Plant
from toolwear.client import Client
from toolwear.datasets.simulator import simulate
from toolwear.process import write_process
from toolwear.process_file import read_process
from toolwear.store import open_store, rules, tables
from toolwear_training.pipeline.template import create_workspace
from toolwear_training.pipeline.workspace import list_process

HEADER = "| `dvc repro` | Seconds | Against the first | CPU seconds | Peak MB |\n|---|--:|--:|--:|--:|"
BASE = {"tools": 8, "passes": 18, "samples": 4000}
EDGES_A_YEAR, PASSES_AN_EDGE, WORKING_DAYS = 40, 66, 250
TIMES = ("received_at", "posted_at", "ended_at")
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


def repro(workspace, program="dvc", *arguments):
    with tempfile.TemporaryDirectory() as scratch, (log := Path(scratch, "log")).open("w") as output:
        start_s, start_cpu_s, peak, serves_after_s = time.perf_counter(), children_cpu_s(), 0, None
        command = [PROGRAMS / program, *(arguments or ["repro"])]
        dvc = psutil.Popen(command, cwd=workspace, stdout=output, stderr=output)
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


def cut_edge(client, process, tool, random, began):
    """One simulated edge, in two programs. Half of all edges break, and the others are taken out on schedule."""
    for number in range(1, round(random.lognormvariate(math.log(PASSES_AN_EDGE), 0.15)) + 1):
        operation, cut_s = random.choice([("O1048", 20), ("O1040", 45)])
        at = began + timedelta(minutes=number)
        client.send_pass(process, tool, number, operation=operation, cut_s=cut_s, machine="lathe-1", ended_at=at)
    client.change_tool(process, tool, random.choice(["broken", "scheduled"]), at=at + timedelta(seconds=1))


def fill_store(workspace, names):
    """A year of one simulated tool goes through a server. Its rows are then copied to each (process, tool) named."""
    random, now = Random(0), datetime.now(UTC)
    with Plant(workspace, {}).serve() as server, Client(server.url) as client:
        for edges_ago in range(EDGES_A_YEAR, 0, -1):
            cut_edge(client, *names[0], random, now - timedelta(days=365 * edges_ago / EDGES_A_YEAR))
    with closing(open_store(workspace)) as store, store.database.writing() as connection:
        connection.exec_driver_sql("PRAGMA cache_size=-1000000")
        first = connection.execute(tables.tools.select()).one()._asdict()
        for tool_id, (process, tool) in enumerate(names[1:], first["id"] + 1):
            connection.execute(tables.tools.insert(), first | {"id": tool_id, "process": process, "name": tool})
            own = {"tool_id": tool_id, "process": process, "tool": tool, "digest": None}
            for table in (tables.events, tables.edges, tables.passes, tables.checkpoints):
                columns = [column for column in table.c if column.name != "id"]
                values = [sa.literal(own[each.name]) if each.name in own else each for each in columns]
                # No two passes come at the same instant.
                values = [v - tool_id * 1000 if c.name in TIMES else v for c, v in zip(columns, values, strict=True)]
                rows = sa.select(*values).where(table.c.tool_id == first["id"])
                if table in (tables.edges, tables.passes):  # Their indexes begin with the process and the tool.
                    rows = rows.where(table.c.process == names[0][0], table.c.tool == names[0][1])
                connection.execute(table.insert().from_select(columns, rows))
        print(f"{connection.scalar(sa.select(sa.func.sum(tables.edges.c.last_pass))):,} simulated passes")


@contextlib.contextmanager
def copy_of_year(kept, fill):
    """A workspace whose store `fill` has filled. With the folder `kept`, it is made once and copied from there."""
    with tempfile.TemporaryDirectory() as folder:
        create_workspace(workspace := Path(folder))
        if kept and kept.exists():
            shutil.copytree(kept, workspace, dirs_exist_ok=True)
        else:
            fill(workspace)
            if kept:
                shutil.copytree(workspace, kept)
        os.sync()
        yield workspace


def shop(arguments):
    names, random = [(f"tool-{index}", "T") for index in range(arguments.tools)], Random(1)

    def fill(workspace):
        with closing(open_store(workspace)) as store:
            for name, _ in names:
                rules.replace(store, name, {"life_passes": 100})
        fill_store(workspace, names)

    with copy_of_year(arguments.keep, fill) as workspace:
        print(HEADER.replace("dvc repro", "toolwear retrain"))
        show(f"{len(names)} counted processes", repro(workspace, "toolwear", "retrain"))
        show("… nothing new", repro(workspace, "toolwear", "retrain"))
        changed = random.sample(names, math.ceil(len(names) * EDGES_A_YEAR / WORKING_DAYS))
        with Plant(workspace, {}).serve() as server, Client(server.url) as client:
            for name in changed:
                cut_edge(client, *name, random, datetime.now(UTC) - timedelta(hours=8))
        show(f"… after a day's {len(changed)} edges", repro(workspace, "toolwear", "retrain"))


def export(arguments):
    script = "from pathlib import Path; from toolwear.store import open_store; "
    script += "from toolwear_training.pipeline.export import export_served; "
    script += "export_served(open_store(), 'lathe', Path('data/lathe'), Path('data/lathe.served'))"

    def fill(workspace):
        (workspace / "data/lathe").mkdir()
        (workspace / "data/lathe/process.yaml").write_text("life_passes: 100\n")
        run(workspace, "toolwear", "add", "data/lathe")
        fill_store(workspace, [("lathe", f"T{index}") for index in range(arguments.tools)])

    with copy_of_year(arguments.keep, fill) as workspace:
        print(HEADER.replace("`dvc repro`", "Export"))
        for case in ("The first", "Again"):
            show(case, repro(workspace, "python", "-c", script))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    choices = parser.add_subparsers(required=True)
    cases = {case: choices.add_parser(case.__name__) for case in (processes, serving, growth, shop, export)}
    for case, options in cases.items():
        options.set_defaults(case=case)
    for case in (processes, serving):
        cases[case].add_argument("dataset", type=Path, metavar="DATASET")
    cases[processes].add_argument("--counts", nargs="+", type=int, default=[1, 12])
    cases[growth].add_argument("grown", nargs="*", help=", ".join(GROWN))
    for case in (shop, export):
        cases[case].add_argument("--tools", type=int, default=750)
        cases[case].add_argument("--keep", type=Path, metavar="FOLDER", help="keep the year here, or take it from here")
    arguments = parser.parse_args()
    arguments.case(arguments)


if __name__ == "__main__":
    main()
