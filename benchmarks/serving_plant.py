"""The rows of benchmarks/serving.py for what a plant has many of: small passes, processes, edges and history."""

import base64
import dataclasses
import io
import itertools
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import sqlalchemy as sa

from benchmarks.serving_load import Caller, calls_a_second, compared, counts, gets, hole, holes, posts, recorded
from tests.service import rig
from toolwear.datasets.simulator import simulate_tool
from toolwear.models.bundle import pack, unpack
from toolwear.store import rebuild, registry, rules, tables

PROCESSES = 200
LONG_EDGE_PASSES = 20_000
RUNNING_EDGES = 5000


def small_passes(folder, bundles):
    served = {"drilling": bundles["drilling"], "turning": rig.counted_bundle("turning", life_passes=60)}
    with rig.Plant(folder, served).serve() as server:
        for what, calls in (("A pass of indicators", holes), ("A counted pass", counts)):
            caller, before_s = Caller(server, calls()), _cpu_s(server)
            took_ms = median(caller.times_ms(500, warm_up=0))
            cpu_ms = 1000 * (_cpu_s(server) - before_s) / 500
            yield what, f"{took_ms:.1f} ms, with {cpu_ms:.1f} ms of the server's CPU", "3 ms", took_ms <= 3
            _await_first_drift_check(server)
            rate = calls_a_second([server], calls, 4)
            yield "the same, 16 clients", f"{rate:.0f} a second", "300", rate >= 300


def processes(folder, bundles):
    names, bundle = [f"drilling-{n:03}" for n in range(PROCESSES)], unpack(bundles["drilling"])
    many = rig.Plant(folder / "many", {name: pack(dataclasses.replace(bundle, name=name)) for name in names})
    with many.serve() as large, rig.Plant(folder / "one", {"drilling": bundles["drilling"]}).serve() as small:
        in_turn = Caller(large, itertools.chain.from_iterable(zip(*(holes(name) for name in names), strict=True)))
        alone = Caller(small, holes(life=5))
        in_turn.times_ms(3 * PROCESSES)
        alone.times_ms(20)
        yield compared(f"A pass among {PROCESSES} processes, against one", in_turn, alone, 1.2, calls=2 * PROCESSES)
        for path in ("/v1/processes?limit=1000", "/v1/tools?limit=1000", "/metrics"):
            yield f"the same, `GET {path}`", f"{median(Caller(large, gets(path)).times_ms(5, 1)):.0f} ms", "", None
        memory_mb = _peak_mb(large)
        yield "the same, peak memory", f"{memory_mb:.0f} MB", "1,000 MB", memory_mb <= 1000


def long_edge(folder, bundles):
    plant = rig.Plant(folder, {"drilling": bundles["drilling"]})
    with plant.serve() as server:
        Caller(server, posts([hole("long", 1, LONG_EDGE_PASSES)])).one_ms()
        _lengthen(plant, LONG_EDGE_PASSES)
        other = Caller(server, holes())
        alone_ms = median(other.times_ms(50))
        # The copies have no states yet, so the first call folds them all, as the first after a new model does.
        whole = Caller(server, posts([hole("long", LONG_EDGE_PASSES + 1, LONG_EDGE_PASSES)]))
        yield _beside(f"Folding all {LONG_EDGE_PASSES:,} passes of an edge", [whole.one_ms], other, alone_ms)

        Caller(server, posts(hole("short", number, 50) for number in range(1, 18))).times_ms(17, warm_up=0)
        edges = {"long": LONG_EDGE_PASSES + 1, "short": 17}
        readings = [Caller(server, _readings(tool, last - 1)) for tool, last in edges.items()]
        yield compared("A reading one pass back on that edge, against a short one", *readings, 3, calls=30)
        late = [_LatePasses(server, tool, last) for tool, last in edges.items()]
        yield compared("A late pass, likewise", *late, 3, calls=16)
        at_once = [Caller(server, _readings("long", LONG_EDGE_PASSES - n)).one_ms for n in range(4)]
        yield _beside("Four readings at once on that edge", at_once, other, alone_ms)


def new_rules(folder, bundles):
    plant, bundle = rig.Plant(folder, {"drilling": bundles["drilling"]}), unpack(bundles["drilling"])
    with plant.serve() as server:
        # Ten edges of 50 passes each, from a third of their life to its end.
        for tool, life in enumerate(50 / np.linspace(1 / 3, 1, 10)):
            Caller(server, posts(hole(f"R{tool}", number, life) for number in range(1, 51))).times_ms(50, warm_up=0)
    rig.copy_tools(plant, RUNNING_EDGES // 10 - 1)
    with plant.serve() as server, plant.store() as store:
        _await_first_drift_check(server)
        other = Caller(server, holes())
        alone_ms, what = median(other.times_ms(50)), f"on {RUNNING_EDGES:,} running edges of 50 passes"
        rules.change(store, "drilling", {"severe_above_um": 280})
        yield from _carried_over(f"A new limit {what}", server, store, other, alone_ms)
        registry.register(store, "drilling", pack(dataclasses.replace(bundle, data_hash="new")), serve=True)
        yield from _carried_over(f"A new model {what}", server, store, other, alone_ms)


def large_files(folder, bundles):
    made = next(iter(simulate_tool("demo-milling", 0, seed=1, passes=6)))
    counts_of_adc = (made.signals / np.abs(made.signals).max() * 30_000).astype(np.int16).T
    np.save(stream := io.BytesIO(), np.resize(counts_of_adc, (62 * 2**20 // 4, 2)))
    life = [(made.pass_, stream.getvalue())]
    with rig.Plant(folder, {"milling": bundles["milling"]}).serve() as server, ThreadPoolExecutor(3) as threads:
        callers = [Caller(server, iter([next(recorded("milling", life, "npy"))])) for _ in range(3)]
        took_s, memory_mb = max(threads.map(Caller.one_ms, callers)) / 1000, _peak_mb(server)
    shown = f"{memory_mb:.0f} MB at the peak, {took_s:.1f} s"
    yield "Three 62 MiB files of int16 at once", shown, "1,000 MB", memory_mb <= 1000


def history(folder, bundles):
    small, large = (rig.Plant(folder / name, {"drilling": bundles["drilling"]}) for name in ("small", "large"))
    for plant, ended_edges, copies in ((small, 0, 100), (large, 9, RUNNING_EDGES - 1)):
        with plant.serve() as server:
            for edge in range(1, ended_edges + 2):
                Caller(server, posts(hole("D", number) | {"edge": edge} for number in range(1, 21))).times_ms(20, 0)
        rig.copy_tools(plant, copies)
    with large.serve() as full, small.serve() as empty:
        for server in (full, empty):
            _await_first_drift_check(server)
        yield compared("A million passes, against 2,000: a pass", Caller(full, holes()), Caller(empty, holes()))
        for path in ("/v1/passes?process=drilling", "/v1/tools", "/v1/tools?order=urgency", "/v1/edges", "/"):
            yield compared(f"the same, `GET {path}`", Caller(full, gets(path)), Caller(empty, gets(path)), calls=30)
        for what, call in _CORRECTIONS.items():
            callers = [Caller(server, _for_each_copy(call, edge)) for server, edge in ((full, 10), (empty, 1))]
            yield compared(f"the same, {what}", *callers, calls=30)
        for path in _WHOLE_PLANT:
            took_ms = median(Caller(full, gets(path)).times_ms(3, warm_up=0))
            yield f"{RUNNING_EDGES:,} tools in their tenth edge, `GET {path}`", f"{took_ms:,.0f} ms", "", None


PARTS = (small_passes, processes, long_edge, new_rules, large_files, history)

_CORRECTIONS = {
    "a reading": lambda name: ("POST", "/v1/measurements", name | {"wear_um": 280}),
    "a voided pass": lambda name: ("DELETE", "/v1/passes", name | {"pass": 19}),
    "a change posted late": lambda name: ("POST", "/v1/tool-changes", name | {"reason": "worn", "after_pass": 17}),
    "its undoing": lambda name: ("DELETE", "/v1/tool-changes", name),
    "a tool change": lambda name: ("POST", "/v1/tool-changes", name | {"reason": "worn"}),
}
_WHOLE_PLANT = (
    "/v1/tools?search=D/4999",
    "/v1/tools?action=inspect",
    "/v1/edges?machine=m499",
    "/v1/edges?since=2999-01-01",
    "/v1/journal?process=drilling",
    "/v1/tools?format=csv",
    "/v1/edges?format=csv",
    "/mtconnect/assets",
    "/metrics",
)


def _await_first_drift_check(server):
    """A gateway's first reads every machine. Later ones read only those that have new passes."""
    server.http.get("/v1/drift?process=drilling").raise_for_status()


def _for_each_copy(call, edge):
    for copy in itertools.count(1):
        method, path, fields = call({"process": "drilling", "tool": f"D/{copy}", "edge": edge})
        yield from posts([fields], path, method)


def _readings(tool, number):
    bodies = ({"process": "drilling", "tool": tool, "pass": number, "wear_um": 300 + n} for n in itertools.count())
    return posts(bodies, "/v1/measurements")


class _LatePasses:
    """Sends two passes in the wrong order, and times the second."""

    def __init__(self, server, tool, last):
        numbers = itertools.chain.from_iterable((n + 1, n) for n in itertools.count(last + 1, 2))
        self.caller = Caller(server, posts(hole(tool, number, max(last, 50)) for number in numbers))

    def one_ms(self):
        return self.caller.times_ms(1, warm_up=1)[0]


def _beside(what, calls, other, alone_ms):
    """How long these calls take together, and a pass of another tool meanwhile."""
    with ThreadPoolExecutor(len(calls)) as threads:
        running = [threads.submit(call) for call in calls]
        times_ms = _while(lambda: not all(each.done() for each in running), other)
    took_ms = max(each.result() for each in running)
    shown = f"{took_ms:,.0f} ms; other tools' passes take {median(times_ms):.1f} ms, {max(times_ms):.0f} at most"
    return what, f"{shown}, and {alone_ms:.1f} alone", "none waits", max(times_ms) <= 100


def _carried_over(what, server, store, other, alone_ms):
    edges, label = tables.edges.c, registry.serving(store, "drilling").label
    stale = sa.select(edges.id).where(edges.running, ~edges.assessed_by.startswith(label)).limit(1)
    started, before_s = time.perf_counter(), _cpu_s(server)

    server.http.get("/v1/tools").raise_for_status()
    times_ms = _while(lambda: store.database.rows(stale), other, pause_s=0.25)
    took_s = time.perf_counter() - started
    yield what, f"{took_s:.1f} s, with {_cpu_s(server) - before_s:.1f} s of CPU", "15 s", took_s <= 15
    yield "the same, a pass meanwhile", f"{median(times_ms):.1f} ms against {alone_ms:.1f} ms", "", None


def _while(condition, caller, pause_s=0.05):
    times_ms = [caller.one_ms()]
    while condition():
        times_ms.append(caller.one_ms())
        time.sleep(pause_s)
    return times_ms


def _lengthen(plant, length):
    """Repeats the one stored pass, with the indicators of a life of that length. The edge is left with no state."""
    with plant.store() as store:
        with store.database.writing() as connection:
            first = connection.execute(sa.select(tables.events)).mappings().one()
            cut, rows = json.loads(first["payload"]), []
            for number in range(2, length + 1):
                cut["observation"]["pass_"] |= {"number": number, "indicators": rig.drilled(number, length)[0]}
                cut["digest"] = base64.b64encode(os.urandom(16)).decode()
                changed = dict.fromkeys(("id", "seq", "count", "number"), number) | {
                    "payload": json.dumps(cut).encode()
                }
                rows.append({**first, **changed, "posted_at": first["posted_at"] + 1e-6 * number})
            connection.execute(tables.events.insert(), rows)
            connection.execute(tables.tools.update().values(revision=length))
        rebuild.drop_caches(store)
        rebuild.build_missing_caches(store)
        with store.database.writing() as connection:
            connection.execute(tables.edges.update().values(state=b""))
            connection.execute(tables.checkpoints.delete())


def _cpu_s(server):
    return sum(psutil.Process(server.process.pid).cpu_times()[:2])


def _peak_mb(server):
    """As Linux records it."""
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
