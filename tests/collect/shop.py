"""Machines for the tests and the benchmark: written values, the reference MTConnect agent and an OPC UA server."""

import asyncio
import contextlib
import re
import shutil
import socket
import subprocess
import sys
import threading
from dataclasses import replace
from datetime import UTC, datetime

import httpx
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.service.rig import Plant, counted_bundle, free_port, until
from toolwear.collect.controls.items import Items
from toolwear.collect.cutting.passes import cut
from toolwear.collect.cutting.state import MachineState
from toolwear.collect.simulated import simulated_parts
from toolwear.collect.values import ENDED, SECOND_US, FoundPass, Value, microseconds, moment_of, time_text

START_US = microseconds(datetime(2026, 3, 2, 6, tzinfo=UTC))
LATHE = Items(
    {"tool": "Tool_number", "execution": "execution", "mode": "mode", "program": "program", "life": "Tool_life"},
    {"Sload": "Sload", "Zload": "Zload"},
)
NODESETS = ("*.Di.*", "*.IA.*", "*.Machinery.NodeSet2.*", "*isa95*", "*.Jobs.*", "*.MachineTool.*")


def shift(parts, lives=None):
    return list(simulated_parts(parts, START_US, lives or {}))


def found_in(values, items=LATHE):
    return cut(MachineState(), [*values, Value(None, ENDED)], items)


def cuts_of(findings):
    return [finding for finding in findings if isinstance(finding, FoundPass)]


def log_of(values):
    return "".join(f"{time_text(each.time_us)}|{each.item}|{each.value}\n" for each in values)


def at(second, **values):
    return [Value(START_US + round(second * SECOND_US), item, value) for item, value in values.items()]


class Reader:
    """Reads a source as the collector does, but step by step and with no server."""

    def __init__(self, machine):
        self.machine = replace(machine, poll_s=0.02)
        self.state, self.marks, self.findings, self.batches = MachineState(), {}, [], None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.disconnect()

    def disconnect(self):
        if self.batches:
            self.batches.close()
        self.batches = None

    def step(self):
        self.batches = self.batches or self.machine.batches(self.marks)
        batch = next(self.batches)
        self.marks |= batch.marks
        self.findings += cut(self.state, batch.values, batch.items) if batch.values else []
        return batch

    def catch_up(self):
        until(lambda: self.step().caught_up, "the source's last value")
        return self.findings

    def until_passes(self, count):
        until(lambda: self.step() and len(cuts_of(self.findings)) >= count, f"{count} passes")
        return self.findings


def plant_with(folder, **processes):
    """A workspace that serves these processes, with no model."""
    return Plant(folder, {name: counted_bundle(name, **keys) for name, keys in processes.items()})


class Collector:
    """`toolwear collect`."""

    def __init__(self, folder, machines, url):
        self.folder, self.machines, self.url = folder, machines, url

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()

    def start(self, *, wait=True):
        (self.folder / "machines.yaml").write_text(yaml.safe_dump(self.machines))
        command = [sys.executable, "-m", "toolwear", "collect", self.folder / "machines.yaml", "--url", self.url]
        with (self.folder / "collector.log").open("a") as log:
            self.log_start = log.tell()
            self.process = subprocess.Popen([*command, "--metrics-port", "0"], stderr=log)
        if wait:
            self.metric("toolwear_machine_up")
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self):
        """Since its last start."""
        return (self.folder / "collector.log").read_bytes()[self.log_start :].decode(errors="replace")

    def metric(self, name):
        """By machine."""

        def scrape():
            assert self.process.poll() is None, self.log()
            said = re.search(r"Metrics are at (\S+/metrics)", self.log())
            return _text(said[1]) if said else ""

        samples = (
            each for family in text_string_to_metric_families(until(scrape, "metrics")) for each in family.samples
        )
        return {each.labels["machine"]: each.value for each in samples if each.name == name}


def _text(url):
    with contextlib.suppress(httpx.TransportError), httpx.Client(trust_env=False, verify=False) as http:
        return http.get(url).text
    return ""


class ReferenceAgent:
    """The MTConnect Institute's agent, and an adapter that feeds it lines."""

    def __init__(self, machines, folder, buffer_exponent=17):
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}/Mazak03"
        self.adapter = socket.create_server(("127.0.0.1", 0))
        self.adapter.settimeout(60)
        folder.mkdir()
        shutil.copyfile(machines / "agent" / "agent", folder / "agent")
        shutil.copyfile(machines / "mazak" / "Devices.xml", folder / "Devices.xml")
        (folder / "agent").chmod(0o700)
        (folder / "agent.cfg").write_text(
            f"Devices = Devices.xml\nServerIp = 127.0.0.1\nPort = {self.port}\nBufferSize = {buffer_exponent}\n"
            "ReconnectInterval = 200\nlogger_config {\n logging_level = warn\n output = cerr\n}\n"
            f"Adapters {{\n Mazak03 {{\n  Host = 127.0.0.1\n  Port = {self.adapter.getsockname()[1]}\n }}\n}}\n"
        )
        self.sent = 0

    def __enter__(self):
        self.process = subprocess.Popen(["./agent", "run", "agent.cfg"], cwd=self.folder, stderr=subprocess.DEVNULL)
        try:
            self.connection = self.adapter.accept()[0]
        except BaseException:
            self.process.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        self.adapter.close()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.connection.close()

    def restart(self):
        self.kill()
        self.__enter__()

    def send(self, lines):
        """Returns once the agent has taken them all."""
        self.sent += 1
        self.connection.sendall(f"{''.join(lines)}|pallet_num|SENT {self.sent}\n".encode())
        until(lambda: f">SENT {self.sent}<" in _text(f"{self.url}/current"), "the agent")


class OpcServer:
    """A machine with umati's names. With `nodesets`, it is an instance of the real MachineToolType.

    It keeps the past values of the items in `history`. With `source_time`, only the server's time moves. With the
    files of a `certificate`, it demands encryption and checks each client's.
    """

    CHANNEL = "Monitoring/Channel 1"
    PATHS = {  # noqa: RUF012
        "execution": f"{CHANNEL}/ChannelState",
        "mode": f"{CHANNEL}/ChannelMode",
        "program": "Production/ActiveProgram/Name",
        "Tool_number": f"{CHANNEL}/ActiveTool",
        "Tool_life": f"{CHANNEL}/ToolLife",
        "Sload": "Monitoring/Spindle/Sload",
        "Zload": "Monitoring/Z/Zload",
    }

    def __init__(self, nodesets=None, *, history=(), items=tuple(PATHS), source_time=None, certificate=None):
        self.nodesets, self.history, self.items = nodesets, history, items
        self.source_time, self.certificate = source_time, certificate
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)

    def __enter__(self):
        self.thread.start()
        self.run(self._start())
        return self

    def __exit__(self, *_):
        self.run(self._stop())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()

    def run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self.loop).result(120)

    async def _start(self):
        from asyncua import Server, ua

        self.server, self.nodes, self.types = Server(), {}, {}
        await self.server.init()
        self.server.set_endpoint("opc.tcp://127.0.0.1:0")
        self.server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        if self.certificate:
            from asyncua.crypto.validator import CertificateValidator, CertificateValidatorOptions

            self.server.set_security_policy([ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt])
            self.server.set_certificate_validator(CertificateValidator(CertificateValidatorOptions.URI))
            await self.server.set_application_uri("urn:server")
            await self.server.load_certificate(self.certificate[0])
            await self.server.load_private_key(self.certificate[1])
        if self.nodesets:
            for pattern in NODESETS:
                await self.server.import_xml(str(next(self.nodesets.glob(pattern))), strict_mode=False)
            umati = await self.server.get_namespace_index("http://opcfoundation.org/UA/MachineTool/")
            self.types = {"": ua.NodeId(13, umati), self.CHANNEL: ua.NodeId(16, umati)}
        self.namespace = await self.server.register_namespace("urn:toolwear:simulated")
        self.nodes[""] = await self._object(self.server.nodes.objects, "Lathe", "")
        first = {"execution": "READY", "mode": "AUTOMATIC", "program": "", "Tool_number": "0", "Tool_life": "0"}
        for item in self.items:
            await self._write(START_US - SECOND_US, self.PATHS[item], _typed(item, first.get(item, "0")))
        await self.server.start()
        self.url = f"opc.tcp://127.0.0.1:{self.server.bserver.port}"
        for item in self.history:
            await self.server.historize_node_data_change(self.nodes[self.PATHS[item]], period=None)

    async def _stop(self):
        await self.server.stop()
        sessions = asyncio.all_tasks() - {asyncio.current_task()}  # Those of a client that was killed.
        for task in sessions:
            task.cancel()
        await asyncio.gather(*sessions, return_exceptions=True)

    async def _object(self, parent, name, path):
        if path in self.types:
            return await parent.add_object(self.namespace, name, self.types[path], instantiate_optional=False)
        return await parent.add_object(self.namespace, name)

    async def _node(self, path, value=None):
        """The node at this path, which is made if the type has none."""
        if path not in self.nodes:
            above, _, name = path.rpartition("/")
            parent = await self._node(above)
            children = {(await child.read_browse_name()).Name: child for child in await parent.get_children()}
            if name in children:
                self.nodes[path] = children[name]
            elif value is None:
                self.nodes[path] = await self._object(parent, name, path)
            else:
                self.nodes[path] = await parent.add_variable(self.namespace, name, value)
        return self.nodes[path]

    async def _write(self, time_us, path, value):
        from asyncua import ua

        variant = ua.Variant(value, ua.VariantType.Int32 if type(value) is int else None)
        node = await self._node(path, variant)
        moment = moment_of(time_us)
        times = (
            {"SourceTimestamp": self.source_time, "ServerTimestamp": moment}
            if self.source_time
            else {"SourceTimestamp": moment}
        )
        await self.server.write_attribute_value(node.nodeid, ua.DataValue(variant, **times))

    def write(self, second, nodes):
        for path, value in nodes.items():
            self.run(self._write(START_US + round(second * SECOND_US), path, value))

    def send(self, values):
        async def write_all():
            for each in values:
                if each.item in self.items:
                    await self._write(each.time_us, self.PATHS[each.item], _typed(each.item, each.value))
            await asyncio.sleep(
                0.05 * bool(self.history)
            )  # The server files its history from a subscription of its own.

        self.run(write_all())


def _typed(item, value):
    if item in ("execution", "mode"):
        return {"ACTIVE": 0, "INTERRUPTED": 1, "READY": 2, "AUTOMATIC": 0}[value]
    return value if item == "program" else float(value) if item.endswith("load") else int(value)
