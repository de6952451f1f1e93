"""How fast signal files and pass tables are read, beside each library's bare call, and oversized files refused.

python benchmarks/reading.py [--megabytes 100] [--repeats 5]
"""

import argparse
import gzip
import io
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import scipy.io

from toolwear.datasets.dataset import read_dataset
from toolwear.formats.signal_files import file_bytes, read_signals
from toolwear.process import Process

CAP_BYTES = 2 * 10**9
BOMB_BYTES = 2**30
CAPPED = f"""
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, ({CAP_BYTES}, {CAP_BYTES}))
from toolwear.cli.main import main
status = main(["inspect", sys.argv[1]])
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1])
sys.exit(status)
"""


def best_ms(repeats: int, *calls: Callable[[], object]) -> list[float]:
    """Each call's shortest time. They take turns, so that a busy moment hits all alike."""
    times = np.empty((repeats, len(calls)))
    for row in times:
        for i, call in enumerate(calls):
            start = time.perf_counter()
            call()
            row[i] = time.perf_counter() - start
    return (1000 * times.min(axis=0)).tolist()


def written(write: Callable[[io.BytesIO], object]) -> bytes:
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def rows_of(samples: np.ndarray) -> bytes:
    return written(lambda file: np.savetxt(file, samples, "%.6g", ","))


def large_files(folder: Path, megabytes: int, repeats: int) -> None:
    names = tuple(f"channel_{i}" for i in range(7))
    process = Process(300, 100, channels=names)
    block = rows_of(np.random.default_rng(0).normal(0, 100, (17_000, 7)))
    print("| CSV of 7 channels | toolwear, ms | PyArrow, ms | Ratio |\n|---|---|---|---|")
    for size, german in ((megabytes / 10, False), (megabytes, False), (megabytes, True)):
        data = ",".join(names).encode() + b"\n" + block * round(size * 1e6 / len(block))
        plain = path = folder / "plain.csv"
        plain.write_bytes(data)
        if german:
            path = folder / "german.csv"
            path.write_bytes("# Prüfstand\n".encode("cp1252") + data.replace(b",", b";").replace(b".", b","))
        ours, bare = best_ms(
            repeats,
            lambda path=path: read_signals(file_bytes(path), path.name, process),
            partial(pyarrow.csv.read_csv, plain),
        )
        label = f"{size:g} MB" + ", Windows-1252, semicolons, decimal commas" * german
        print(f"| {label} | {ours:.0f} | {bare:.0f} | {ours / bare:.2f} |")


def one_pass(repeats: int) -> None:
    process = Process(300, 100, sample_rate_hz=2500, channels=("bending_x", "bending_y"))
    samples = np.random.default_rng(0).normal(0, 10, (94_000, 2)).astype(np.float32)
    table = pa.table(dict(zip(process.channels, samples.T, strict=True)))
    text = b"bending_x,bending_y\n" + rows_of(samples)
    files = {
        ".npy": (written(lambda file: np.save(file, samples)), lambda data: np.load(io.BytesIO(data))),
        "Parquet": (
            written(lambda file: pyarrow.parquet.write_table(table, file)),
            lambda data: pyarrow.parquet.read_table(pa.BufferReader(data)),
        ),
        "CSV": (text, lambda data: pyarrow.csv.read_csv(pa.BufferReader(data))),
        "CSV, gzipped": (
            gzip.compress(text),
            lambda data: pyarrow.csv.read_csv(pa.BufferReader(gzip.decompress(data))),
        ),
    }
    print("\n| A pass of 2 × 94,000 | toolwear, ms | Bare call, ms |\n|---|---|---|")
    for kind, (data, bare_call) in files.items():
        ours, bare = best_ms(10 * repeats, partial(read_signals, data, kind, process), partial(bare_call, data))
        print(f"| {kind} | {ours:.2f} | {bare:.2f} |")


def pass_tables(folder: Path, repeats: int) -> None:
    process = Process(300, 100, indicators=("load", "current"), settings=("feed",))
    header = ["tool", "pass", "wear_um", "feed", "load", "current"]
    print("\n| Pass table | Rows | toolwear, ms |\n|---|---|---|")
    for name, count in (("passes.csv", 200), ("passes.csv", 20_000), ("passes.xlsx", 20_000)):
        rows: list[list[object]] = [[*header]]
        rows += [[f"T{i // 100}", i % 100 + 1, 20 + i % 100, 0.2, i / 7, i / 9] for i in range(count)]
        (dataset := folder / f"{name}-{count}").mkdir()
        if name.endswith(".csv"):
            (dataset / name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
        else:
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append(row)
            book.save(dataset / name)
        (ours,) = best_ms(repeats, partial(read_dataset, dataset, process))
        print(f"| {name} | {count:,} | {ours:.1f} |")


def bombs(folder: Path) -> Iterator[Path]:
    """Small files that expand to a gigabyte or more."""
    zeros = np.broadcast_to(0.0, BOMB_BYTES // 8)
    (path := folder / "3-GB.csv.gz").write_bytes(gzip.compress(b"0.0,0.0\n" * 2**22) * 90)
    yield path
    (path := folder / "short-cells.csv.gz").write_bytes(gzip.compress(b"0,0\n" * 2**22) * 15)
    yield path
    np.savez_compressed(path := folder / "zeros.npz", x=zeros)
    yield path
    scipy.io.savemat(path := folder / "zeros.mat", {"x": zeros}, do_compression=True)
    yield path
    with h5py.File(path := folder / "unwritten.h5", "w") as file:
        file.create_dataset("x", (2**40,), float, chunks=(2**16,))
    yield path
    column = pa.chunked_array([pa.array(np.zeros(2**20))] * (BOMB_BYTES // 2**23))
    pyarrow.parquet.write_table(pa.table({"x": column}), path := folder / "zeros.parquet")
    yield path


def refusals(folder: Path) -> None:
    print(
        "\n| `toolwear inspect` under a 2 GB cap | kB | Refused | s, start included | Peak MB |\n|---|---|---|---|---|"
    )
    for path in bombs(folder):
        start = time.perf_counter()
        done = subprocess.run([sys.executable, "-c", CAPPED, path], capture_output=True, text=True, check=False)
        seconds, refused = time.perf_counter() - start, done.returncode == 2 and "past the limit" in done.stderr
        peak_mb = int(done.stdout.split()[-1]) / 1000 if done.stdout else float("nan")
        print(f"| {path.name} | {path.stat().st_size / 1000:.0f} | {refused} | {seconds:.2f} | {peak_mb:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--no-refusals", action="store_true", help="leave out the oversized files, which need Linux")
    arguments = parser.parse_args()
    print(f"{os.cpu_count()} cores, {platform.machine()}, PyArrow {pa.__version__} on {pa.cpu_count()} threads\n")
    with tempfile.TemporaryDirectory() as folder:
        large_files(Path(folder), arguments.megabytes, arguments.repeats)
        one_pass(arguments.repeats)
        pass_tables(Path(folder), arguments.repeats)
        if not arguments.no_refusals:
            refusals(Path(folder))


if __name__ == "__main__":
    main()
