import asyncio
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
from asyncua import ua
from asyncua.client.ua_client import UaClient
from asyncua.crypto.cert_gen import setup_self_signed_certificate
from cryptography.x509.oid import ExtendedKeyUsageOID

from tests.collect.shop import START_US, OpcServer, Reader, at, cuts_of
from tests.service.rig import until
from toolwear.collect.machines_file import machine_from
from toolwear.collect.values import SECOND_US, Missed, ToolChange, moment_of
from toolwear.errors import InputError


def reader(server, **entry):
    lathe = Reader(machine_from("lathe", {"opcua": server.url} | entry, Path()))
    lathe.step()
    return lathe


def heard(lathe, time_us):
    until(lambda: lathe.step() and lathe.state.now_us == time_us, "the last value")


def test_a_break_is_a_gap_only_if_the_tool_or_the_state_changed_in_it():
    with OpcServer() as server:
        load = server.nodes["Monitoring/Spindle/Sload"].nodeid.to_string()
        with pytest.raises(InputError, match="no node ns=2;s=Sload"):
            reader(server, loads=["ns=2;s=Sload"])
        with reader(server, loads={"spindle": load}, tool="Channel 1/ActiveTool", node="Lathe") as lathe:
            server.send(at(0, execution="ACTIVE", Tool_number="3", Sload="10"))
            heard(lathe, START_US)
            lathe.disconnect()
            lathe.step()
            server.send(at(10, Sload="20") + at(20, Tool_number="5"))
            (whole,) = lathe.until_passes(1)
            assert (whole.cut_s, whole.indicators["spindle_mean"]) == (20, 15)

            lathe.disconnect()
            server.send(at(50, Tool_number="3") + at(70, Tool_number="5"))
            assert lathe.catch_up()[1:] == [Missed("3", "T3", START_US + 70 * SECOND_US, 50)]


def test_the_tool_list_shows_the_tool_in_use_its_sisters_and_its_changes(monkeypatch):
    monkeypatch.setattr("toolwear.collect.sources.opcua._LIST_TOOLS_EVERY_S", 0)

    def tool(name, second, **nodes):
        server.write(second, {f"Equipment/Tools/{name}/{path.replace('_', '/')}": each for path, each in nodes.items()})

    def use(name, second):
        tool(name, second, LastUsage=moment_of(START_US + second * SECOND_US))
        server.send(at(second, execution="ACTIVE") + at(second + 10, execution="READY"))

    with OpcServer(items=["execution", "mode"]) as server:
        tool("a", 0, ControlIdentifier1=3, ControlIdentifier2=1, ToolLife_Parts=7, LastUsage=moment_of(0))
        with reader(server) as lathe:
            tool("b", 0, ControlIdentifier1=3, ControlIdentifier2=2, ToolLife_Parts=0, LastUsage=moment_of(0))
            until(lambda: lathe.step() and "3.2" in lathe.state.magazine.assets, "the new tool")
            use("a", 10)
            use("b", 30)
            tool("a", 45, ToolLife_Parts=0)
            use("a", 50)
            findings = lathe.until_passes(3)
    assert [each.name for each in cuts_of(findings)] == ["T3", "T3-3.2", "T3"]
    assert [(each.name, each.reason) for each in findings if isinstance(each, ToolChange)] == [("T3", "scheduled")]


def test_a_break_is_filled_from_the_history_even_after_a_value_was_only_written_again():
    with OpcServer(history=OpcServer.PATHS) as server:
        server.send(at(0, execution="ACTIVE", Tool_number="3", Sload="10") + at(5, Tool_number="3", Sload="10"))
        with reader(server) as lathe:
            lathe.disconnect()
            server.send(at(15, Sload="20") + at(25, Tool_number="5", Sload="90"))
            (whole,) = lathe.catch_up()
    assert (whole.cut_s, whole.indicators["Sload_mean"]) == (20, 15)


def test_a_load_or_a_counter_with_no_history_is_unknown_in_a_break_and_never_taken_from_a_later_tool():
    with OpcServer(history=["execution", "Tool_number"]) as server, reader(server) as lathe:
        for part, life in enumerate(["2", "3"]):
            server.send(at(20 * part, execution="ACTIVE", Tool_number="3", Tool_life=life, Sload="10"))
            server.send(at(20 * part + 10, Tool_number="0"))
        heard(lathe, START_US + 30 * SECOND_US)
        lathe.disconnect()
        server.send(at(40, Tool_number="3", Tool_life="4") + at(50, Tool_number="5", Tool_life="0", Sload="90"))
        findings = lathe.catch_up()
    assert findings == cuts_of(findings)
    assert [each.indicators["Sload_mean"] for each in findings] == [10, 10, None]


@pytest.mark.parametrize("source_time", [datetime(1601, 1, 1, tzinfo=UTC), moment_of(START_US - SECOND_US)])
def test_a_source_time_that_is_null_or_stands_still_gives_way_to_the_servers(source_time):
    with OpcServer(source_time=source_time) as server, reader(server) as lathe:
        for n in range(3):
            server.send(at(60 * n + 5, execution="ACTIVE", Tool_number="3") + at(60 * n + 35, execution="READY"))
        assert [(each.name, each.cut_s) for each in lathe.until_passes(3)] == [("T3", 30)] * 3


def test_a_sinumerik_is_recognised_past_its_catalogue_and_past_the_first_page_of_a_browse(monkeypatch):
    nodes = {f"Sinumerik/Channel/State/other{n}": 0 for n in range(5)} | {"Sinumerik/Tool/Catalogue/toolNo": 99}
    state = {"actTNumber": 0, "actToolIdent": "DRILL", "actDuploNumber": 1, "progStatus": 5}
    nodes |= {f"Sinumerik/Channel/State/{name}": value for name, value in state.items()} | {
        "Sinumerik/Bag/State/opMode": 2
    }
    browse, rest = UaClient.browse, {}

    def page(references):
        rest[point := str(len(rest)).encode()] = references[2:]
        return ua.BrowseResult(References=references[:2], ContinuationPoint=point if references[2:] else None)

    async def first_pages(client, parameters):
        """Only one node of a call may have further pages."""
        first, *others = (page(each.References) for each in await browse(client, parameters))
        refused = ua.BrowseResult(ua.StatusCode(ua.StatusCodes.BadNoContinuationPoints))
        return [first, *(refused if each.ContinuationPoint else each for each in others)]

    async def next_pages(_, parameters):
        return [page(rest[point]) for point in parameters.ContinuationPoints]

    with OpcServer(items=()) as server:
        server.write(0, nodes)
        monkeypatch.setattr(UaClient, "browse", first_pages)
        monkeypatch.setattr(UaClient, "browse_next", next_pages)
        with reader(server) as mill:
            server.write(10, {"Sinumerik/Channel/State/actTNumber": 3, "Sinumerik/Channel/State/progStatus": 3})
            server.write(30, {"Sinumerik/Channel/State/progStatus": 5})
            assert [(each.name, each.cut_s) for each in mill.until_passes(1)] == [("T3", 20)]
            items = mill.step().items
    assert (items.control.name, items.roles["sister"]) == ("sinumerik", "Lathe/Sinumerik/Channel/State/actDuploNumber")


def test_a_plants_own_certificate_and_the_standards_name_of_a_policy_are_taken_and_a_stall_is_outlasted(tmp_path):
    files = {name: (tmp_path / f"{name}.der", tmp_path / f"{name}.pem") for name in ("server", "plant")}
    for name, (certificate, private_key) in files.items():
        uses = [ExtendedKeyUsageOID.CLIENT_AUTH, ExtendedKeyUsageOID.SERVER_AUTH]
        asyncio.run(setup_self_signed_certificate(private_key, certificate, f"urn:{name}", "localhost", uses, {}))
    certificate, private_key = files["plant"]
    with OpcServer(certificate=files["server"]) as server:
        with pytest.raises(InputError, match="policy is one of Basic256Sha256"):
            reader(server, security=f"Aes512,Sign,{certificate},{private_key}")
        with reader(server, security=f"Aes128_Sha256_RsaOaep,SignAndEncrypt,{certificate},{private_key}") as lathe:
            server.loop.call_soon_threadsafe(time.sleep, 2.5)
            stalled_until = time.monotonic() + 2.5
            until(lambda: lathe.step() and time.monotonic() > stalled_until, "the end of the stall")
            server.send(at(0, execution="ACTIVE", Tool_number="3") + at(20, execution="READY"))
            assert [each.cut_s for each in lathe.until_passes(1)] == [20]
