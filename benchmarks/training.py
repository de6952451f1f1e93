"""Times `dvc repro` with the default params: on a dataset of yours, and on simulated ones of growing size.

python benchmarks/training.py [DATASET ...] [--simulated passes tools signals]
"""

import argparse
import contextlib
import re
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from toolwear.datasets.simulator import simulate

PROGRAMS = Path(sys.executable).parent
BASE = {"tools": 8, "passes": 18, "samples": 4000}
GROWN = {
    "passes": ("10× the passes a tool", {"passes": 180}),
    "tools": ("10× the tools", {"tools": 80}),
    "signals": ("100× the samples a pass", {"samples": 400_000}),
}


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float
    """Of all processes together, with shared pages counted once."""
    features: str


def repro(workspace):
    with tempfile.TemporaryFile("w+") as log:
        start_s, start_cpu_s, peak = time.perf_counter(), children_cpu_s(), 0
        dvc = psutil.Popen([PROGRAMS / "dvc", "repro"], cwd=workspace, stdout=log, stderr=log)
        while dvc.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(map(resident_bytes, [dvc, *dvc.children(recursive=True)])))
            with contextlib.suppress(psutil.TimeoutExpired):
                dvc.wait(1)
        wall_s = time.perf_counter() - start_s
        log.seek(0)
        said = log.read()
    if dvc.returncode:
        sys.exit(said)
    counts = re.search(r"Features: (\d+) passes computed, (\d+)", said)
    features = f"{counts[1]} of {int(counts[1]) + int(counts[2])}" if counts else "none"
    return Cost(wall_s, children_cpu_s() - start_cpu_s, peak / 1e6, features)


def resident_bytes(process):
    memory = process.memory_full_info()
    return getattr(memory, "pss", memory.rss)


def children_cpu_s():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def toolwear(folder, *arguments):
    subprocess.run([PROGRAMS / "toolwear", *arguments], cwd=folder, check=True, stderr=subprocess.DEVNULL)


@contextlib.contextmanager
def workspace_of(dataset):
    with tempfile.TemporaryDirectory() as folder:
        toolwear(folder, "init", ".")
        toolwear(folder, "add", dataset)
        yield folder


def show(case, cost, base=None):
    ratio = f"{cost.wall_s / base.wall_s:.1f}×" if base else ""
    cells = [case, f"{cost.wall_s:.1f}", ratio, f"{cost.cpu_s:.1f}", f"{cost.peak_mb:,.0f}", cost.features]
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("datasets", nargs="*", type=Path, metavar="DATASET")
    parser.add_argument("--simulated", nargs="*", choices=GROWN, default=list(GROWN), help="default: all; may be none")
    arguments = parser.parse_args()
    print("| `dvc repro` | Seconds | Against the base | CPU seconds | Peak MB | Passes whose features were computed |")
    print("|---|--:|--:|--:|--:|--:|")
    for dataset in arguments.datasets:
        with workspace_of(dataset.resolve()) as workspace:
            show(dataset.name, repro(workspace))
            show(f"{dataset.name}, nothing changed", repro(workspace))
    if not arguments.simulated:
        return
    with tempfile.TemporaryDirectory() as scratch:
        dataset = simulate("demo-milling", Path(scratch, "base"), **BASE)
        with workspace_of(dataset) as workspace:
            show("Simulated base: {tools} tools, {samples:,} samples a pass".format(**BASE), base := repro(workspace))
            toolwear(workspace, "add", simulate("demo-milling", dataset, **BASE | {"tools": BASE["tools"] + 1}))
            show("One tool added", repro(workspace), base)
        for name in arguments.simulated:
            case, change = GROWN[name]
            with workspace_of(simulate("demo-milling", Path(scratch, name), **BASE | change)) as workspace:
                show(case, repro(workspace), base)


if __name__ == "__main__":
    main()
