import contextlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import yaml

from tests.collect.shop import Reader, ReferenceAgent, at, cuts_of, found_in, log_of, shift
from toolwear.cli.main import main
from toolwear.collect.machines_file import machine_from
from toolwear.collect.simulated import SimulatedAgent
from toolwear.collect.sources.mtconnect import LARGEST_REPLY_BYTES
from toolwear.collect.values import FoundPass, Missed, ToolChange
from toolwear.errors import InputError

SHIFT = shift(6, {"3": 4})
PART = len(SHIFT) // 6


def reader(url):
    return Reader(machine_from("lathe", {"mtconnect": url}, Path()))


def gaps(findings):
    return {each.name: each.missed_s for each in findings if isinstance(each, Missed)}


@pytest.mark.parametrize("version", ["1.3", "2.4"])
def test_a_reader_that_comes_and_goes_gets_what_split_gets(version):
    with SimulatedAgent(["lathe", "other"], version=version) as agent, reader(f"{agent.url}/lathe/current") as lathe:
        for first in range(0, len(SHIFT), 101):
            agent.report("lathe", SHIFT[first : first + 101])
            agent.report("other", SHIFT[:40])
            lathe.catch_up()
            lathe.disconnect()
    assert lathe.findings == found_in(SHIFT)


@pytest.mark.parametrize("connected", [True, False])
def test_an_overrun_buffer_is_a_gap_and_what_it_still_holds_is_read(connected):
    with SimulatedAgent(["lathe"], buffer_size=256) as agent, reader(agent.url) as lathe:
        agent.report("lathe", SHIFT[: PART + 20])
        lathe.catch_up()
        if not connected:
            lathe.disconnect()
        agent.report("lathe", SHIFT[PART + 20 :])
        lathe.catch_up()
    missed_s = (SHIFT[-256].time_us - SHIFT[PART + 19].time_us) / 1e6
    assert gaps(lathe.findings) == dict.fromkeys(["T1", "T3", "T5"], missed_s)
    assert cuts_of(lathe.findings)[-3:] == cuts_of(found_in(SHIFT))[-3:]


def test_an_agent_that_restarts_is_a_gap_even_if_its_sequence_has_come_as_far_again():
    with SimulatedAgent(["lathe"]) as agent, reader(agent.url) as lathe:
        agent.report("lathe", SHIFT[: PART + 20])
        lathe.catch_up()
        agent.restart()
        agent.report("lathe", SHIFT[3 * PART :])
        lathe.catch_up()
    assert gaps(lathe.findings).keys() == {"T1", "T3", "T5"}
    assert [each.time_us for each in cuts_of(lathe.findings)[-8:]] == [e.time_us for e in cuts_of(found_in(SHIFT))[-8:]]


def test_an_agent_with_several_devices_asks_which():
    with SimulatedAgent(["lathe", "mill"]) as agent, pytest.raises(InputError, match="are lathe, mill"):
        reader(agent.url).step()


@contextlib.contextmanager
def answering(status, body, headers=()):
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            calls.append(self.path)
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", calls
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b'<!DOCTYPE a [<!ENTITY b "c">]><MTConnectDevices>&b;</MTConnectDevices>', "entities"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><MTConnectDevices/>'.encode("utf-16"), "entities"),
        (b" " * (LARGEST_REPLY_BYTES + 1), "16 MiB"),
        (b"<html><p>A router's page</html>", "not XML"),
    ],
    ids=range(4),
)
def test_a_reply_with_entities_or_past_the_limit_is_refused(body, message):
    with answering(200, body) as (url, _), pytest.raises(InputError, match=message):
        reader(url).step()


def test_no_redirect_and_no_proxy_leads_to_another_address(monkeypatch):
    with answering(200, b"") as (elsewhere, calls), answering(302, b"", [("Location", elsewhere)]) as (url, _):
        monkeypatch.setenv("HTTP_PROXY", elsewhere)
        monkeypatch.setenv("NO_PROXY", "")
        monkeypatch.setenv("no_proxy", "")
        with pytest.raises(InputError, match="no redirect"):
            reader(url).step()
    assert calls == []


@pytest.fixture
def mazak_day(public_machines):
    return next((public_machines / "mazak").glob("*.txt")).read_text().splitlines(keepends=True)


@pytest.mark.parametrize("fault", ["overrun", "restart"])
def test_the_reference_agent_overrun_or_restarted_gives_a_gap(fault, mazak_day, public_machines, tmp_path):
    with ReferenceAgent(public_machines, tmp_path / "agent", 13) as agent, reader(agent.url) as mazak:
        agent.send(mazak_day[:6000])
        before = len(mazak.catch_up())
        assert {each.name for each in mazak.findings} == {"T1", "T2", "T3", "T5", "T6", "T9", "T10"}
        if fault == "restart":
            agent.restart()
        agent.send(mazak_day[9000 if fault == "restart" else 6000 : 17_000])
        after = mazak.catch_up()[before:]
    assert len(gaps(after)) == 7
    assert all(60 < missed_s < 3600 for missed_s in gaps(after).values())
    assert len(cuts_of(after)) > 9


def test_the_reference_agents_assets_show_tool_changes(public_machines, tmp_path):
    def asset(minute, serial, life):
        return (
            f'2026-03-02T06:{minute:02}:00Z|@ASSET@|{serial}|CuttingTool|<CuttingTool assetId="{serial}" toolId="x" '
            f'serialNumber="{serial}"><CuttingToolLifeCycle><CutterStatus><Status>USED</Status></CutterStatus>'
            f'<ToolLife type="PART_COUNT" countDirection="DOWN" initial="50" limit="0">{life}</ToolLife>'
            "<ProgramToolNumber>3</ProgramToolNumber></CuttingToolLifeCycle></CuttingTool>\n"
        )

    def visit(minute):
        stamp = f"2026-03-02T06:{minute:02}"
        return f"{stamp}:10Z|Tool_number|3|Tool_suffix|C|execution|ACTIVE\n{stamp}:30Z|Tool_number|0\n"

    with ReferenceAgent(public_machines, tmp_path / "agent") as agent, reader(agent.url) as mazak:
        for minute, (serial, life) in enumerate([("a", 2), ("a", 1), ("a", 50), ("a", 49), ("b", 50)]):
            agent.send([asset(minute, serial, life), visit(minute)])
            mazak.catch_up()
    assert [type(each) for each in mazak.findings] == [
        FoundPass,
        FoundPass,
        ToolChange,
        FoundPass,
        FoundPass,
        ToolChange,
        FoundPass,
    ]
    assert {each.name for each in mazak.findings} == {"T3"}
    assert [each.used_before for each in cuts_of(mazak.findings)] == [{"passes": 48}, {}, {}, {}, {}]


def test_an_okumas_counter_that_an_update_resets_is_a_change_before_the_next_pass(public_machines, tmp_path):
    listed = (
        '2026-03-02T06:00:00Z|@ASSET@|a|CuttingTool|<CuttingTool assetId="a" toolId="x" serialNumber="a">'
        "<CuttingToolLifeCycle><CutterStatus><Status>USED</Status></CutterStatus>"
        '<ToolLife type="PART_COUNT" countDirection="UP" initial="20" limit="0">17</ToolLife>'
        "<ProgramToolNumber>3</ProgramToolNumber></CuttingToolLifeCycle></CuttingTool>\n"
    )
    with ReferenceAgent(public_machines, tmp_path / "agent") as agent, reader(agent.url) as okuma:
        for minute, news in enumerate(
            [listed, "2026-03-02T06:01:00Z|@UPDATE_ASSET@|a|ToolLife@type=PART_COUNT|0\n", ""]
        ):
            agent.send([news])
            okuma.catch_up()
            agent.send(
                [log_of(at(60 * minute + 10, Tool_number=3, execution="ACTIVE") + at(60 * minute + 30, Tool_number=0))]
            )
            okuma.catch_up()
    assert [type(each) for each in okuma.findings] == [FoundPass, ToolChange, FoundPass, FoundPass]
    assert (okuma.findings[0].control_life, okuma.findings[0].used_before) == ({"life_passes": 20}, {"passes": 17})


def test_a_bar_feeders_loop_and_a_false_time_stamp_lose_no_pass_through_the_reference_agent(public_machines, tmp_path):
    values = at(0, Tool_number=4, execution="ACTIVE", mode="AUTOMATIC", PartCountAct=0)
    for second in range(1, 151):
        values += at(second - 10_800 * (second == 70), S1load=second) + at(second, PartCountAct=second // 30)
    with ReferenceAgent(public_machines, tmp_path / "agent") as agent, reader(agent.url) as lathe:
        agent.send([log_of(values)])
        assert [(each.name, each.cut_s) for each in lathe.catch_up()] == [("T4", 30)] * 5


@pytest.mark.parametrize("status", [200, 400])
def test_an_agent_that_calls_nothing_new_out_of_range_is_read_without_a_break(status):
    class Haas(SimulatedAgent):
        def answer(self, path):
            found, document = super().answer(path)
            if found != 200 or ("/sample" in path and "<Observation" not in document):
                return status, '<MTConnectError><Error errorCode="OUT_OF_RANGE">Out of range</Error></MTConnectError>'
            return found, document

    with Haas(["mill"]) as agent, reader(agent.url) as mill:
        for first in range(0, len(SHIFT), 400):
            agent.report("mill", SHIFT[first : first + 400])
            mill.catch_up()
            assert mill.step().caught_up
    assert mill.findings == found_in(SHIFT)


@pytest.mark.parametrize(
    ("file", "device", "expected"),
    [
        ("adapter-fanuc.xml", "device", {"control": "fanuc-mill", "tool": "tool_id", "parts": "part_count"}),
        ("cppagent-demo-okuma-mazak.xml", "OKUMA", {"tool": "p1CurrentTool", "execution": "pexecution"}),
        ("cppagent-demo-okuma-mazak.xml", "Mazak", {"tool": "Tool_number", "sister": "Tool_suffix", "feed": "Fact"}),
        ("cppagent-fanuc.xml", "Fanuc-4Axis", "Add that item to the agent's device file"),
        ("cppagent-haas.xml", "Haas_1", "?Q600 3026"),
        ("mtcnet-okuma-lathe.xml", "OKUMA-Lathe", None),
    ],
)
def test_real_device_files_are_probed_rightly(file, device, expected, public_machines, capsys):
    class Described(SimulatedAgent):
        def answer(self, path):
            is_probe = path.endswith("/probe")
            return (200, (public_machines / "devices" / file).read_text()) if is_probe else super().answer(path)

    with Described([device]) as agent:
        status = main(["collect", "--probe", f"{agent.url}/{device}"])
    said = capsys.readouterr()
    if isinstance(expected, str):
        assert (status, expected in said.err) == (2, True)
        return
    entry = yaml.safe_load(said.out)[device]
    assert machine_from(device, yaml.load(said.out, yaml.BaseLoader)[device], Path())
    if expected:
        assert expected.items() <= entry.items()
        return
    for n, path in zip("12", entry["paths"], strict=True):
        assert all(name.startswith(f"p{n}") for role, name in path.items() if role != "loads")
        assert {"tool", "execution", "mode", "program", "parts"} < path.keys()
        assert path["loads"] == [f"S{n}load", f"X{n}load", f"Z{n}load"]
