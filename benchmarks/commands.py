"""Times each command, start-up included, along a user's road with a dataset that has signal files.

python benchmarks/commands.py DATASET
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.io

import toolwear
from tests.pipeline.shop import run, set_params
from tests.service.rig import Plant
from toolwear.datasets.dataset import read_dataset


def timed(workspace, *words, note=""):
    start_s = time.perf_counter()
    run(workspace, "toolwear", *words)
    print(f"| `toolwear {words[0]}`{note} | {time.perf_counter() - start_s:.2f} |", flush=True)


def as_exports(rows, folder):
    """A subfolder a tool and a file a pass, as `toolwear new` takes them."""
    for row in rows:
        (folder / row.pass_.tool).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(row.file, folder / row.pass_.tool / row.file.name)
    return folder


def simulated_mill_mat(path):
    """Noise in the layout and size of NASA's file."""
    channels = ("smcAC", "smcDC", "vib_table", "vib_spindle", "AE_table", "AE_spindle")
    fields = ("case", "run", "VB", "time", "DOC", "feed", "material", *channels)
    mill, noise = np.empty((1, 167), [(name, object) for name in fields]), np.random.default_rng(0)
    for index in range(mill.size):
        case, number = divmod(index, 11)
        mill[0, index] = (case + 1, number + 1, 0.05 * number, number, 1.5, 0.5, 1, *noise.random((6, 9000, 1)))
    scipy.io.savemat(path, {"mill": mill}, do_compression=True)
    return path


def main(dataset, scratch):
    rows, workspace = read_dataset(dataset).rows, scratch / "plant"
    filed = [row for row in rows if row.file]
    print(f"| {dataset.name}, {len(rows):,} passes | Seconds |\n|---|--:|")
    timed(scratch, "--help")
    timed(scratch, "import", "nasa-mill", simulated_mill_mat(scratch / "mill.mat"), note=", of a simulated mill.mat")
    timed(scratch, "new", as_exports(filed, scratch / "exports"))
    timed(scratch, "inspect", filed[0].file)
    timed(scratch, "check", dataset)
    timed(scratch, "init", workspace)
    timed(workspace, "add", dataset, "--name", "p")
    set_params(workspace, "p", candidates=[])
    timed(workspace, "retrain", note=", from nothing and with no candidates")
    timed(workspace, "models")
    timed(workspace, "assess", dataset, "--process", "p", "--json")
    timed(workspace, "drift", dataset, "--process", "p")
    with Plant(workspace, {}).serve() as server:
        timed(workspace, "replay", dataset, "--process", "p", "--url", server.url, "--use-measurements")
    timed(workspace, "retrain", note=", when every served edge is known already")

    assessor, start_s = toolwear.load(workspace, "p"), time.perf_counter()
    assessor.assess(dataset)
    print(f"| `assess` in Python, once loaded | {time.perf_counter() - start_s:.2f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).resolve(), Path(folder))
