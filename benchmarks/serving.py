"""Prints the serving table of docs/speed.md: calls over HTTP, beside the published recipe on stock library calls.

python -m benchmarks.serving [--only PART ...] [--keep-models FOLDER]

The signals are simulated. Client, server and database share the machine, and every pass is durably stored.
"""

import argparse
import io
import multiprocessing
import os
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import pyarrow.csv
import simdjson

from benchmarks import serving_plant
from benchmarks.serving_load import SEVEN_CHANNELS, Caller, as_csv, as_json, calls_a_second, recorded, seven_channels
from tests.service import rig
from toolwear.datasets.simulator import simulate_tool, simulated_process

CHANNELS = simulated_process("demo-milling").channels
# A new tool at settings that training has seen, or the drift check would have nothing to compare.
LIFE = list(simulate_tool("demo-milling", 0, seed=1, passes=6))
NPY = [(made.pass_, rig.npy(made.signals)) for made in LIFE]


def latency(folder, bundles):
    stock_ms = apart("stock_ms", LIFE[0].signals)
    yield "The stock recipe, one channel of 94,000 samples", f"{stock_ms:,.0f} ms", "", None

    def against_stock(what, times_ms, factor):
        times = stock_ms / median(times_ms)
        return what, f"{median(times_ms):.1f} ms, {times:.0f}× faster", f"{factor}×", times >= factor

    plant = rig.Plant(folder, {name: bundles[name] for name in ("milling", "wide", "drilling")})
    started = time.perf_counter()
    with plant.serve() as server:
        ready_s = time.perf_counter() - started
        yield "`serve` until ready, three models", f"{ready_s:.1f} s", "5 s", ready_s <= 5
        caller = Caller(server, milled())
        caller.times_ms(25)
        # The first drift check imports Evidently, once in a server's life.
        server.http.get("/v1/drift?process=milling").raise_for_status()
        npy_ms = caller.times_ms(400)
        yield against_stock("2 × 94,000 as `.npy`, default model", npy_ms, 150)
        tail = np.percentile(npy_ms, 99) / median(npy_ms)
        yield "the same, p99", f"{np.percentile(npy_ms, 99):.1f} ms, {tail:.1f}× the median", "3×", tail <= 3

        for kind, encode, parse in (("csv", as_csv, parse_csv), ("json", as_json, parse_json)):
            life = [(made.pass_, encode(CHANNELS, made.signals)) for made in LIFE]
            parse_ms = 1000 * median(timeit.repeat(lambda: parse(life[0][1]), number=1, repeat=15))  # noqa: B023
            took_ms = median(Caller(server, recorded("milling", life, kind)).times_ms(100))
            ratio = took_ms / (median(npy_ms) + parse_ms)
            shown = f"{took_ms:.1f} ms, {ratio:.2f}× `.npy` plus a bare parse of {parse_ms:.1f} ms"
            yield f"the same as {kind.upper()}", shown, "1.5×", ratio <= 1.5

        long = simulate_tool("demo-milling", 7, passes=5, samples=250_000)
        life = [(made.pass_, rig.npy(seven_channels(made.signals))) for made in long]
        took_ms = median(Caller(server, recorded("wide", life, "npy")).times_ms(15))
        yield f"{len(SEVEN_CHANNELS)} × 250,000 as `.npy`", f"{took_ms:.0f} ms", "150 ms", took_ms <= 150

        plant.register("published", bundles["published"])
        times_ms = Caller(server, recorded("published", NPY, "npy")).times_ms(10)
        yield against_stock("2 × 94,000, the published models pinned", times_ms, 20)
    with rig.Plant(folder / "split", {"milling": bundles["milling"]}).serve("--split") as server:
        yield against_stock("2 × 94,000 with `--split`", Caller(server, milled()).times_ms(150), 30)


def sustained(folder, bundles):
    with rig.Plant(folder, {"milling": bundles["milling"]}).serve() as server:
        process, memory_mb = psutil.Process(server.process.pid), []

        def meanwhile():
            server.http.get("/v1/drift?process=milling").raise_for_status()
            memory_mb.append(process.memory_info().rss / 1e6)

        calls_a_second([server], milled, 5, meanwhile)
        assert server.http.get("/v1/drift?process=milling").json()["status"] != "too_few_passes"
        memory_mb.clear()
        rate = calls_a_second([server], milled, 20, meanwhile)
    yield "Sustained 2 × 94,000, 16 clients, a drift check a second", f"{rate:.0f} passes a second", "40", rate >= 40
    half = len(memory_mb) // 2
    shown = f"{max(memory_mb[:half]):.0f} MB in the first 10 s, {max(memory_mb[half:]):.0f} MB in the last"
    yield "its memory", shown, "flat, 600 MB", max(memory_mb) <= min(600, 1.1 * max(memory_mb[:half]))


def gateways(folder, bundles):
    if not rig.POSTGRES:
        print("PostgreSQL is not installed, so its rows are left out.", file=sys.stderr)
        return
    with rig.Postgres() as postgres:
        plant = rig.Plant(folder, {"milling": bundles["milling"]}, TOOLWEAR_DATABASE_URL=postgres.new_database())
        with plant.serve() as one, plant.serve() as other:
            took_ms = median(Caller(one, milled()).times_ms(100))
            yield "2 × 94,000 on PostgreSQL", f"{took_ms:.1f} ms", "", None
            for server in (one, other):
                server.http.get("/v1/drift?process=milling").raise_for_status()
            for what, servers in (("one gateway", [one]), ("two gateways", [one, other])):
                rate = calls_a_second(servers, milled, 6)
                yield f"Sustained on PostgreSQL, {what}", f"{rate:.0f} passes a second", "", None


def milled():
    return recorded("milling", NPY, "npy")


def parse_csv(data):
    return pyarrow.csv.read_csv(io.BytesIO(data))


def parse_json(data):
    return [values.as_buffer(of_type="d") for values in map(simdjson.Parser().parse(data).get, CHANNELS)]


def apart(name, *arguments):
    """Calls a function of serving_models in a process that then ends, and takes TensorFlow's threads with it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_called, name, *arguments).result()


def _called(name, *arguments):
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    from benchmarks import serving_models

    return getattr(serving_models, name)(*arguments)


def main():
    parts = {part.__name__: part for part in (latency, sustained, gateways, *serving_plant.PARTS)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--keep-models", type=Path, help="train once, and keep the models in this folder")
    arguments = parser.parse_args()
    kept = (
        {file.stem: file.read_bytes() for file in arguments.keep_models.glob("*.zip")} if arguments.keep_models else {}
    )
    bundles = kept or apart("bundles")
    if arguments.keep_models and not kept:
        arguments.keep_models.mkdir(parents=True, exist_ok=True)
        for name, bundle in bundles.items():
            (arguments.keep_models / f"{name}.zip").write_bytes(bundle)

    print("| Median, unless it says otherwise | Measured | Target | Met |\n|---|---|---|---|")
    for name in arguments.only:
        with tempfile.TemporaryDirectory(prefix="toolwear-benchmark-") as folder:
            for *cells, met in parts[name](Path(folder), bundles):
                print("|", " | ".join([*cells, "" if met is None else "yes" if met else "**no**"]), "|", flush=True)


if __name__ == "__main__":
    main()
