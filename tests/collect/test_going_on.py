"""No count begins again in silence: not with a lost state file, an edited file of machines, or an upgrade."""

import contextlib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.collect.shop import at, log_of, plant_with, shift
from tests.service.calls import codes
from tests.service.rig import until
from toolwear import Client
from toolwear.collect.following import collecting
from toolwear.collect.machines_file import machine_from, read_machines
from toolwear.collect.posting.queue import Queue
from toolwear.collect.simulated import SimulatedAgent

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Each test has machines of its own."""
    lives = {"life_passes": 50}
    processes = {"rough": lives, "finish": lives, "loaded": lives | {"indicators": ["Yload_max"]}}
    with plant_with(tmp_path_factory.mktemp("plant"), **processes).serve() as server:
        yield server


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


@pytest.fixture
def collect(server, client, tmp_path):
    """Runs the collector until it has posted a further recording. Returns each running tool's answer."""
    (drop := tmp_path / "drop").mkdir()

    def run(name, log, passes, state="queue.db", **keys):
        for old in drop.iterdir():
            old.unlink()
        (drop / f"{hash(log)}.log").write_text(log)
        machine = machine_from(name, {"folder": "drop", "poll_s": 0.02, "settle_s": 0.02, **keys}, tmp_path)
        with contextlib.closing(Queue(tmp_path / state)) as queue, collecting([machine], queue, server.url) as found:
            until(lambda: found[0].counts["pass"] >= passes and not queue.after(0), "every pass")
        return {(each["process"], each["tool"].partition("/")[2]): each for each in client.tools(machine=name)}

    return run


def parts(first, last, **shown):
    cuts = (
        at(100 * n, tool=3, execution="ACTIVE", **shown) + at(100 * n + 30, execution="READY")
        for n in range(first, last)
    )
    return log_of([value for cut in cuts for value in cut])


def is_flagged(answer):
    return "passes_missing" in codes(answer)


NEW = {"assume_new": True, "processes": {"3": "rough"}}


def test_a_restart_with_nothing_changed_goes_on_counting(collect):
    collect("same", parts(0, 3), 3, **NEW)
    answer = collect("same", parts(3, 5), 2, **NEW)["rough", "T3"]
    assert (answer["pass"], answer["action"]) == (5, "continue")


def test_after_a_lost_state_file_no_tool_is_taken_for_new(collect):
    collect("lost", parts(0, 2, sister="A") + parts(2, 4, sister="B"), 4, **NEW)
    tools = collect("lost", parts(8, 9, sister="B") + parts(9, 10, sister="A"), 2, state="other.db", **NEW)
    assert is_flagged(tools["rough", "T3"]) and is_flagged(tools["rough", "T3-A"])


@pytest.mark.parametrize(("before", "after"), [({"3": "rough"}, "finish"), ({"9": "rough"}, "rough")])
def test_a_tool_that_gets_another_process_in_the_file_is_flagged_there(before, after, collect):
    collect(f"to-{after}", parts(0, 3), 3, assume_new=True, processes=before)
    assert is_flagged(collect(f"to-{after}", parts(3, 4), 1, assume_new=True, processes={"3": after})[after, "T3"])


def test_a_process_that_moves_from_the_file_to_the_tool_list_goes_on_counting(collect, client, tmp_path):
    collect("listed-later", parts(0, 3), 3, assume_new=True, processes={"3": "loaded"})
    (table := tmp_path / "tools.csv").write_text("tool,process\nlisted-later/T3,loaded\n")
    client.upload_tool_list(table)
    answer = collect("listed-later", parts(3, 4, load=2**32 - 1), 1, assume_new=True)["loaded", "T3"]
    assert (answer["pass"], is_flagged(answer)) == (4, False)


def test_another_kind_of_source_for_the_same_machine_begins_with_a_gap(collect, server, client, tmp_path):
    collect("rewired", log_of(shift(1)), 3, assume_new=True)
    with SimulatedAgent(["lathe"]) as agent, contextlib.closing(Queue(tmp_path / "queue.db")) as queue:
        agent.report("lathe", at(5000, Tool_number="3", execution="READY"))
        with collecting([machine_from("rewired", {"mtconnect": agent.url}, tmp_path)], queue, server.url):
            gaps = until(lambda: [each for each in client.journal(tool="rewired/T3") if "gap" in each["kind"]], "a gap")
    assert gaps[-1]["detail"]["missed_s"] == pytest.approx(5000 - 83)


def test_the_tools_of_a_renamed_machine_are_not_taken_for_new(collect):
    collect("old-name", parts(0, 3), 3, **NEW)
    assert is_flagged(collect("new-name", parts(3, 4), 1, **NEW)["rough", "T3"])


def test_tools_that_another_control_names_otherwise_are_not_taken_for_new(collect):
    collect("renumbered", parts(0, 3).replace("tool|3", "tool|303"), 3, assume_new=True)
    later = parts(3, 4).replace("tool|3", "tool|303")
    assert is_flagged(collect("renumbered", later, 1, **NEW, control="fanuc-lathe")["rough", "T3"])


def test_a_tool_with_no_process_takes_the_controls_limit_and_its_count(collect):
    asset = (
        '|@ASSET@|a|CuttingTool|<CuttingTool assetId="a"><CuttingToolLifeCycle><ProgramToolNumber>3</ProgramToolNumber>'
        '<ToolLife type="MINUTES" countDirection="UP" initial="0" limit="10">4</ToolLife>'
        "</CuttingToolLifeCycle></CuttingTool>\n"
    )
    answer = collect("listed", asset + parts(0, 2, program="O1040"), 2)["unassigned", "T3"]
    assert (answer["life_used"], answer["action"]) == (pytest.approx(0.5), "continue")


def test_a_released_file_of_machines_and_its_state_go_on_where_they_were(server, client, tmp_path):
    """It had read 400 values, and its five passes still waited. Tool 5 had no process, and was not counted."""
    shutil.copytree(FIXTURES, tmp_path, dirs_exist_ok=True)
    (tmp_path / "drop").mkdir()
    (tmp_path / "drop" / "1.log").write_text(log_of(shift(4)))
    machines = read_machines(tmp_path / "machines.yaml")
    with contextlib.closing(Queue(tmp_path / "machines.queue.db")) as queue, collecting(machines, queue, server.url):
        until(lambda: len(client.edges(machine="lathe")) == 3 and not queue.after(0), "every pass")
    found = {each["tool"]: (each["process"], each["pass"], is_flagged(each)) for each in client.tools(machine="lathe")}
    assert found == {
        "lathe/T1": ("rough", 4, False),
        "lathe/T3": ("rough", 4, False),
        "lathe/T5": ("unassigned", 2, True),
    }
    assert [each["tool_age_s"] for each in client.edges("rough", machine="lathe")] == [4 * 22, 4 * 15]


def test_a_folder_whose_files_have_no_tool_number_is_not_counting(server, client, tmp_path):
    (tmp_path / "drop").mkdir()
    (tmp_path / "drop" / "1.log").write_text(parts(0, 1).replace("tool|", "station|"))
    machine = machine_from("unread", {"folder": "drop", "poll_s": 0.02, "settle_s": 0.02}, tmp_path)
    with contextlib.closing(Queue(tmp_path / "queue.db")) as queue, collecting([machine], queue, server.url):
        (found,) = until(lambda: [each for each in client.machines() if "station" in str(each["detail"])], "a report")
    assert (found["machine"], found["status"]) == ("unread", "not_counting")


def test_a_collector_that_dies_before_its_first_timed_report_has_named_its_machine(collect, client, monkeypatch):
    monkeypatch.setattr("toolwear.collect.following._report", lambda *_: None)
    collect("short-lived", parts(0, 1), 1, **NEW)
    assert "short-lived" in [each["machine"] for each in client.machines()]


ON_WINDOWS = """
import os, signal, sys
import asyncio, selectors, socket, subprocess, threading, numpy  # These know their own platform.
for name in "fcntl pwd grp resource termios tty pty uvloop tensorflow keras dvc prefect bentoml sklearn".split():
    sys.modules[name] = None
for name in "fork getuid geteuid killpg setsid sched_getaffinity O_NONBLOCK statvfs uname chown".split():
    delattr(os, name)
for name in "SIGHUP SIGKILL SIGUSR1 SIGALRM SIGPIPE alarm pause pthread_sigmask".split():
    delattr(signal, name)
import importlib, pkgutil, toolwear.collect
for module in pkgutil.walk_packages(toolwear.collect.__path__, "toolwear.collect."):
    importlib.import_module(module.name)
from toolwear.cli.main import main
sys.exit(main(sys.argv[1:]))
"""


def test_an_address_needs_no_posix_and_a_dead_collector_is_silent(server, client, tmp_path):
    def status():
        return [each["status"] for each in client.machines() if each["machine"] == "cell 2"]

    with SimulatedAgent(["lathe"]) as agent:
        agent.report("lathe", shift(2))
        options = ["--name", "cell 2", "--url", server.url, "--metrics-port", "0", "--silent-after-s", "1"]
        collector = subprocess.Popen([sys.executable, "-c", ON_WINDOWS, "collect", agent.url, *options], cwd=tmp_path)
        try:
            until(lambda: [each["pass"] for each in client.tools("unassigned", machine="cell 2")] == [2] * 3, "passes")
            until(lambda: status() == ["ok"], "its report")
            agent.report("lathe", at(200, execution="7") + at(210, Sload="3"))
            until(lambda: status() == ["not_counting"], "its doubt")
        finally:
            collector.kill()
            collector.wait()
    until(lambda: status() == ["silent"], "its silence")
    assert (tmp_path / ".toolwear" / "cell%202.queue.db").exists()
