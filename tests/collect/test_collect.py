"""The collector with a real server, its file of machines, and its probe."""

import socket
from pathlib import Path

import pytest

from tests.collect.shop import Collector, log_of, plant_with, shift
from tests.service.rig import until
from toolwear import Client
from toolwear.cli.main import main
from toolwear.collect.machines_file import read_machines
from toolwear.collect.posting.queue import Queue
from toolwear.collect.simulated import SimulatedAgent
from toolwear.errors import InputError
from toolwear.process_file import read_process


@pytest.fixture
def closed_port():
    """It refuses connections, and no other test can take it meanwhile."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def statuses(client):
    return {each["machine"]: each["status"] for each in client.machines()}


def test_dead_machines_and_a_refused_tool_stall_no_other_and_nothing_is_lost(tmp_path, closed_port):
    finish = {"indicators": ["Sload_mean", "Yload_max"]}
    plant = plant_with(tmp_path / "plant", rough={"life_passes": 3}, finish=finish, groove={"life_passes": 6})
    values = shift(6)
    with SimulatedAgent(["lathe"]) as agent, socket.create_server(("127.0.0.1", 0)) as mute, plant.serve() as server:
        processes = {"poll_s": 0.05, "processes": {1: "rough", 3: "finnish", 5: "groove"}}
        dead = processes | {"silent_after_s": 0.1}
        machines = {
            "mute": {"mtconnect": f"http://127.0.0.1:{mute.getsockname()[1]}"} | dead,
            "off": {"mtconnect": f"http://me:secret@127.0.0.1:{closed_port}"} | dead,
            "unmounted": {"folder": "nowhere"} | dead,
            "lathe": {"mtconnect": agent.url} | processes,
        }
        agent.report("lathe", values[: len(values) // 2 + 2])
        with Collector(tmp_path, machines, server.url) as collector, Client(server.url) as client:
            until(lambda: len(client.passes("rough")) == 3, "the tool with a known process")
            assert [(each["tool"], each["machine"], each["action"]) for each in client.tools("rough")] == [
                ("lathe/T1", "lathe", "change_now")
            ]
            until(lambda: collector.metric("toolwear_collector_queued")["lathe"] == 3, "the refused passes")
            silent = {"mute": 1, "off": 1, "unmounted": 1, "lathe": 0}
            until(lambda: collector.metric("toolwear_machine_silent") == silent, "the silence of the dead machines")
            expected = dict.fromkeys(silent, "silent") | {"lathe": "not_counting"}
            until(lambda: statuses(client) == expected, "the reports")
            assert "finnish" in client.machines()[0]["detail"] and "secret" not in str(client.machines())
            assert "finnish" in collector.log() and "secret" not in collector.log()

            collector.kill()
            agent.restart()
            agent.report("lathe", values[-len(values) // 3 :])
            collector.machines = {"lathe": machines["lathe"] | {"processes": {1: "rough", 3: "finish", 5: "groove"}}}
            collector.start()
            until(lambda: len(client.passes("finish")) == 5, "the passes that waited")
            gaps = {each["tool"] for each in client.journal() if each["kind"] == "gap_reported"}
            assert gaps == {"lathe/T1", "lathe/T3", "lathe/T5"}
            collector.process.terminate()
            assert collector.process.wait(30) == 0


def test_a_pass_that_is_read_again_counts_once_and_another_at_the_same_time_is_a_gap(tmp_path):
    (drop := tmp_path / "drop").mkdir()
    first = shift(1)
    set_back = [each._replace(value="99") if each.item == "Sload" else each for each in first]
    machines = {"lathe": {"folder": "drop", "poll_s": 0.05, "settle_s": 0.05, "processes": {1: "rough"}}}
    plant = plant_with(tmp_path / "plant", rough={"life_passes": 9, "indicators": ["Sload_mean"]})
    with plant.serve() as server, Client(server.url) as client:
        for number, values in enumerate([first, first, set_back]):
            (drop / f"{number}.log").write_text(log_of(values))
        with Collector(tmp_path, machines, server.url):
            until(lambda: [each["kind"] for each in client.journal("rough")].count("gap_reported") == 1, "one gap")
        (tool,) = client.tools("rough")
    assert (tool["pass"], tool["action"]) == (1, "inspect")


def test_a_tool_that_may_have_been_in_use_asks_for_one_look_and_is_still_counted(tmp_path):
    (drop := tmp_path / "drop").mkdir()
    (drop / "monday.log").write_text(log_of(shift(3)))
    entry = {"folder": "drop", "poll_s": 0.05, "settle_s": 0.05, "life": "none", "processes": {1: "long", 3: "short"}}
    machines = {"old": entry, "new": entry | {"assume_new": True}}
    plant = plant_with(tmp_path / "plant", long={"life_passes": 90}, short={"life_passes": 3})
    with plant.serve() as server, Client(server.url) as client, Collector(tmp_path, machines, server.url) as collector:
        until(lambda: [each["pass"] for each in client.tools()] == [3] * 6, "every pass")
        actions = {each["tool"]: each["action"] for each in client.tools() if each["process"] != "unassigned"}
        assert actions == {"old/T1": "inspect", "new/T1": "continue", "old/T3": "change_now", "new/T3": "change_now"}
        assert collector.metric("toolwear_collector_gaps_total") == {"old": 0, "new": 0}
        assert client.judge("long", "old/T1", "good")["action"] == "continue"


def test_a_second_collector_is_refused(tmp_path):
    first = Queue(tmp_path / "queue.db")
    with pytest.raises(InputError, match="Another collector"):
        Queue(tmp_path / "queue.db")
    first.close()


@pytest.mark.parametrize("source", ["mtconnect", "folder"])
def test_a_probe_drafts_an_entry_and_processes_that_can_be_used(source, tmp_path, capsys):
    (drop := tmp_path / "Lathe 3").mkdir()
    (drop / "monday.log").write_text(log_of(shift(2)))
    with SimulatedAgent(["Lathe 3"]) as agent:
        agent.report("Lathe 3", shift(2))
        address = f"{agent.url}/Lathe%203" if source == "mtconnect" else str(drop)
        options = ["--out", str(tmp_path / "drafts"), "--assume-new", "--silent-after-s", "90"]
        assert main(["collect", "--probe", address, *options]) == 0
    (tmp_path / "machines.yaml").write_text(capsys.readouterr().out)
    (machine,) = read_machines(tmp_path / "machines.yaml")
    assert (machine.name, machine.source, machine.address) == ("Lathe-3", source, address)
    assert (machine.assume_new, machine.silent_after_s) == (True, 90)
    assert (machine.choice.roles["tool"], list(machine.choice.loads)) == ("Tool_number", ["Sload", "Zload"])
    assert machine.processes == {tool: f"Lathe-3-T{tool}" for tool in "135"}
    process = read_process(tmp_path / "drafts" / "Lathe-3-T5" / "process.yaml")
    assert (process.indicators[0], process.settings) == ("Sload_mean", ("program",))


def test_a_probe_of_nothing_says_so(capsys, closed_port):
    assert main(["collect", "--probe", f"http://127.0.0.1:{closed_port}"]) == 2
    assert "gives no reply" in capsys.readouterr().err
    assert main(["collect", "--probe", f"127.0.0.1:{closed_port}/lathe"]) == 2
    assert "put http:// before it" in capsys.readouterr().err


def test_a_file_as_people_write_it_is_read(tmp_path):
    text = "007: &lathe\n\tfolder: exports\n\tloads: A, B\n\tprocesses: {T03: rough}\nno:\n  <<: *lathe\n  folder: /b\n"
    (path := tmp_path / "machines.yaml").write_text(text, encoding="utf-16")
    first, second = read_machines(path)
    assert (first.name, Path(first.address), list(first.choice.loads)) == ("007", tmp_path / "exports", ["A", "B"])
    assert (second.name, second.address, second.processes) == ("no", "/b", {"3": "rough"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "lists no machine"),
        ("a: {folder: x, control: fanuk}", "line 1, a: control is 'fanuk'. Write one of fanuc-mill"),
        ("a:\n  folder: x\n  paths:\n  - tol: t", "line 3, a: 'tol' is not a known key. Did you mean tool"),
        ("a: {processes: {1: p}}", "exactly one of"),
        ("a: {folder: x, procesess: {1: p}}", "Did you mean processes"),
        ("a: {mtconnect: 'file:///x', processes: {1: p}}", "mtconnect is no address"),
        ("a: {folder: x, assume_new: mostly, processes: {1: p}}", "Write true or false"),
        ("a: {folder: x, poll_s: 0, processes: {1: p}}", "poll_s is 0. Give a number"),
        ("a: {folder: x, processes: {1: p, T01: q}}", "twice"),
        ("a: {folder: x, processes: {1: p}}\na: {folder: y}", "line 2: a is given twice"),
        ("folder: x\nprocesses: {1: p}", "Write its name"),
    ],
)
def test_a_mistake_in_the_file_is_named(text, message, tmp_path):
    (path := tmp_path / "machines.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_machines(path)
