"""Times `toolwear split` on a day, and one `toolwear collect` that follows 100 machines on one core.

python -m benchmarks.machines [RECORDING...] [--only split mtconnect opcua folder] [--seconds 45]

The day and the machines are simulated: each machine reports two loads a second, and ends a pass every 28 s.
"""

import argparse
import contextlib
import itertools
import logging
import os
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path
from statistics import median

import psutil

from tests.collect.shop import Collector, OpcServer, cuts_of, found_in, log_of, plant_with, shift
from tests.service.rig import until
from toolwear import Client
from toolwear.cli.tables import text_table
from toolwear.collect.simulated import CUT_S, PART_S, SimulatedAgent, simulated_parts
from toolwear.collect.values import SECOND_US, time_text

MACHINES = [f"lathe-{number}" for number in range(100)]
PARTS_A_DAY = 86_400 // PART_S


def split_rows(folder, recordings):
    day = shift(PARTS_A_DAY)
    (folder / "day.log").write_text(log_of(day))
    (folder / "day.csv").write_text("time,name,value\n" + log_of(day).replace("|", ","))
    (folder / "week.log").write_text(log_of(shift(7 * PARTS_A_DAY)))
    for path in [*(folder / name for name in ("day.log", "day.csv", "week.log")), *recordings]:
        command, times_s = [sys.executable, "-m", "toolwear", "split", path, "--json"], []
        for _ in range(3):
            started = time.perf_counter()
            passes = subprocess.run(command, capture_output=True, check=True).stdout.count(b"\n")
            times_s.append(time.perf_counter() - started)
        yield path.name, f"{path.stat().st_size / 1e6:.1f}", passes, f"{min(times_s):.2f}"


@contextlib.contextmanager
def mtconnect(_):
    """Each source yields the machines' entries, and a function that reports values for all of them."""
    with SimulatedAgent(MACHINES) as agent:
        entries = {name: {"mtconnect": f"{agent.url}/{name}"} for name in MACHINES}
        yield entries, lambda values: [agent.report(name, values) for name in MACHINES]


@contextlib.contextmanager
def opcua(_):
    """One server stands for all, with a session for each machine."""
    logging.disable(logging.WARNING)  # It would warn that it has no certificate.
    with OpcServer() as server:
        yield {name: {"opcua": server.url} for name in MACHINES}, server.send


@contextlib.contextmanager
def folders(folder):
    """Each machine's recorder drops a log whenever a tool leaves."""
    unwritten = []

    def report(values):
        unwritten.extend(values)
        if ("Tool_number", "0") in [(each.item, each.value) for each in values]:
            for name in MACHINES:
                (folder / name / f"{values[0].time_us}.log").write_text(log_of(unwritten))
            unwritten.clear()

    for name in MACHINES:
        (folder / name).mkdir()
    yield {name: {"folder": name} for name in MACHINES}, report


SOURCES = {"mtconnect": mtconnect, "opcua": opcua, "folder": folders}


def collect_row(folder, source, seconds):
    """All machines end their passes in the same second, which is the worst case for the wait."""
    plant = plant_with(folder / "plant", turning={"life_passes": 100, "indicators": ["Sload_mean", "Zload_max"]})
    with plant.serve() as server, Client(server.url) as client, SOURCES[source](folder) as (entries, report):
        machines = {name: entry | {"processes": dict.fromkeys(CUT_S, "turning")} for name, entry in entries.items()}
        with Collector(folder, machines, server.url) as collector:
            process = psutil.Process(collector.process.pid)
            for thread in process.threads():
                os.sched_setaffinity(thread.id, [max(os.sched_getaffinity(0))])
            until(lambda: all(collector.metric("toolwear_machine_up").values()), "every machine", 120)
            started, used_s = time.time(), sum(process.cpu_times()[:2])
            values = simulated_parts(10**6, round(started * SECOND_US), {})
            played = list(itertools.takewhile(lambda each: each.time_us < (started + seconds) * SECOND_US, values))
            for time_us, together in itertools.groupby(played, lambda each: each.time_us):
                time.sleep(max(time_us / SECOND_US - time.time(), 0))
                report(list(together))
            share = (sum(process.cpu_times()[:2]) - used_s) / (time.time() - started)
            # The last tool is still in the cut.
            expected = len(MACHINES) * sum(each.cut_s == CUT_S[each.tool] for each in cuts_of(found_in(played)))
            until(lambda: len(client.passes("turning")) >= expected, "every pass")
            peak_mb = peak_kib(process.pid) * 1024 / 1e6
        answers = client.passes("turning")
    ends = {each.tool: time_text(each.time_us) for each in cuts_of(found_in(played))}
    waits_s = [seconds_between(ends[each["tool"].rpartition("T")[2]], each["received_at"]) for each in answers]
    return source, f"{len(answers)} of {expected}", f"{share:.0%}", f"{peak_mb:.0f}", f"{median(waits_s):.1f}"


def peak_kib(pid):
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0])


def seconds_between(earlier, later):
    return (datetime.fromisoformat(later) - datetime.fromisoformat(earlier)).total_seconds()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="*", type=Path, metavar="RECORDING", help="further files to split")
    parser.add_argument("--only", nargs="+", choices=["split", *SOURCES], default=["split", *SOURCES])
    parser.add_argument("--seconds", type=int, choices=range(30, PART_S), default=45, metavar="N", help="of cutting")
    arguments, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as work:
        if "split" in arguments.only:
            timed = split_rows(Path(work), arguments.recordings)
            print(text_table(("toolwear split", "MB", "passes", "seconds, with start-up"), timed), flush=True)
        for source in [each for each in SOURCES if each in arguments.only]:
            (folder := Path(work, source)).mkdir()
            rows.append(collect_row(folder, source, arguments.seconds))
    if rows:
        headings = (f"{len(MACHINES)} machines", "passes stored", "of one core", "peak MB", "median wait, s")
        print(f"\n{text_table(headings, rows)}")


if __name__ == "__main__":
    main()
