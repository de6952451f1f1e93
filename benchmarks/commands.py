"""Times the quick commands, start-up included, in a trained workspace and on a dataset of one of its processes.

python benchmarks/commands.py WORKSPACE PROCESS DATASET
"""

import subprocess
import sys
import time
from pathlib import Path

import toolwear
from toolwear.datasets.dataset import read_dataset


def seconds(work):
    """The best of two, so that files are in the page cache."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def main(workspace, process, dataset):
    dataset, program = Path(dataset).resolve(), Path(sys.executable).with_name("toolwear")
    rows = read_dataset(dataset).rows
    commands = [
        ["--help"],
        ["models", "list"],
        *(["inspect", row.file] for row in rows[:1] if row.file),
        ["check", dataset],
        ["assess", dataset, "--process", process, "--json"],
        ["drift", dataset, "--process", process],
    ]
    print(f"| {dataset.name}, {len(rows):,} passes | Seconds |\n|---|--:|")
    for words in commands:
        took = seconds(lambda w=words: subprocess.run([program, *w], cwd=workspace, check=True, capture_output=True))
        print(f"| `toolwear {words[0]}` | {took:.2f} |", flush=True)
    assessor = toolwear.load(workspace, process)
    print(f"| `assess` in Python, once loaded | {seconds(lambda: assessor.assess(dataset)):.2f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
