"""A day through every source into one collector and a server, each of which is killed ten times on the way."""

import contextlib
import json
import os
import random
import time
from pathlib import Path

import pytest

from tests.collect.shop import Collector, OpcServer, ReferenceAgent, cuts_of, found_in, log_of, plant_with, shift
from tests.service.rig import until
from toolwear import Client
from toolwear.cli.main import main
from toolwear.collect.simulated import SimulatedAgent
from toolwear.process import Process
from toolwear.store import lists
from toolwear.store.edges import Edge
from toolwear.store.measured import passes_of

pytestmark = pytest.mark.slow

KILLS = 10
SHIFT = shift(12, {"3": 5})
INDICATORS = ["Zload_mean", "Zload_max"]


def share(values, step):
    return values[len(values) * step // (KILLS + 1) : len(values) * (step + 1) // (KILLS + 1)]


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    """The passes that reached the store, by machine. The real machines take part where their files are at hand."""
    folder, chance = tmp_path_factory.mktemp("day"), random.Random(0)
    real = Path(os.environ.get("TOOLWEAR_TEST_DATA", folder)) / "machines"
    plant = plant_with(folder / "plant", turning={"life_passes": 50, "indicators": INDICATORS})
    (folder / "drop").mkdir()
    with contextlib.ExitStack() as stack:
        agent = stack.enter_context(SimulatedAgent(["lathe"]))
        opc = stack.enter_context(OpcServer(real / "umati" if real.is_dir() else None, history=OpcServer.PATHS))
        sources = {"agent": {"mtconnect": agent.url}, "opc": {"opcua": opc.url}, "drop": {"folder": "drop"}}
        feeds = [
            lambda step: agent.report("lathe", share(SHIFT, step)),
            lambda step: opc.send(share(SHIFT, step)),
            lambda step: (folder / "drop" / f"{step}.log").write_text(log_of(share(SHIFT, step))),
        ]
        expected = dict.fromkeys(sources, len(cuts_of(found_in(SHIFT))))
        if real.is_dir():
            mazak = stack.enter_context(ReferenceAgent(real, folder / "agent"))
            lines = next((real / "mazak").glob("*.txt")).read_text().splitlines(keepends=True)
            sources["mazak"], expected["mazak"] = {"mtconnect": mazak.url, "assume_new": True}, 245
            feeds.append(lambda step: mazak.send(share(lines, step)))
        options = {"poll_s": 0.1, "settle_s": 0.1, "processes": dict.fromkeys(range(1, 11), "turning")}
        server = stack.enter_context(plant.serve())
        collector = stack.enter_context(
            Collector(folder, {n: each | options for n, each in sources.items()}, server.url)
        )
        # An OPC UA server's history is read only from where the collector has been.
        until(lambda: all(collector.metric("toolwear_machine_up").values()), "every source")
        for step in range(KILLS + 1):
            for feed in feeds:
                feed(step)
            for victim in chance.sample([server, collector], 2) if step < KILLS else ():
                time.sleep(chance.uniform(0, 0.4))
                victim.kill()
            if step < KILLS:
                collector.start(wait=False)
                server.start()
        with Client(server.url) as client:
            until(lambda: len(client.passes("turning")) >= sum(expected.values()), "every pass", 120)
            until(lambda: not any(collector.metric("toolwear_collector_queued").values()), "an empty queue")
            answers = client.passes("turning")
    with plant.store() as store:
        return stored_passes(store, answers)


def stored_passes(store, answers):
    found = {}
    for tool, edge in sorted({(answer["tool"], answer["edge"]) for answer in answers}):
        with store.database.reading() as connection:
            events = passes_of(connection, Edge("turning", tool, edge), Process(indicators=INDICATORS))
        journal = lists.journal(store.database, {"process": "turning", "tool": tool}, None, 1000).items
        assert "gap_reported" not in [entry.journal for entry in journal], tool
        machine, name = tool.split("/")
        found.setdefault(machine, {}).setdefault(name, []).extend(
            (edge, each.pass_.cut_s, [each.pass_.indicators[name] for name in INDICATORS]) for each in events
        )
    return found


@pytest.mark.parametrize("machine", ["agent", "opc", "drop"])
def test_a_simulated_day_arrives_whole_and_once(day, machine):
    expected = {}
    for each in cuts_of(found_in(SHIFT)):
        passes = expected.setdefault(each.name, [])
        edge = 1 + len(passes) // 5 if each.tool == "3" else 1
        passes.append((edge, each.cut_s, [each.indicators[name] for name in INDICATORS]))
    assert day[machine] == expected


def test_the_mazak_day_through_the_reference_agent_gives_the_passes_of_split(public_machines, day, capsys):
    main(["split", str(next((public_machines / "mazak").glob("*.txt"))), "--json"])
    expected = {}
    for each in map(json.loads, capsys.readouterr().out.splitlines()):
        expected.setdefault(each["name"], []).append((1, each["cut_s"], [each["indicators"][n] for n in INDICATORS]))
    assert day["mazak"] == expected
