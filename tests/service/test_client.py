import contextlib
import http.server
import json
import threading
from dataclasses import replace

import pytest

from tests.service import rig
from tests.service.calls import hole, post
from toolwear import Client
from toolwear.client import ServiceError
from toolwear.models.bundle import pack, unpack
from toolwear.store.measured import served_edges


@contextlib.contextmanager
def losing_first_replies(server, meanwhile):
    """A proxy that passes every call on, but drops the connection in place of the reply to the first POST."""
    lost = []

    class Relay(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = server.http.request(self.command, self.path, content=body, headers=dict(self.headers))
            if self.command == "POST" and not lost:
                lost.append(meanwhile())
                return
            self.send_response_only(reply.status_code)
            self.send_header("Content-Type", reply.headers["content-type"])
            self.end_headers()
            self.wfile.write(reply.content)

        do_POST = do_GET

    with http.server.HTTPServer(("127.0.0.1", 0), Relay) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        with Client(f"127.0.0.1:{proxy.server_port}") as client:
            yield client
        proxy.shutdown()
    assert lost


def test_a_retried_tool_change_does_not_end_the_next_edge(plain_server, tool):
    post(plain_server, hole(tool, 1))
    with losing_first_replies(plain_server, lambda: post(plain_server, hole(tool, 1, seed=1))) as client:
        assert client.change_tool("drilling", tool, "worn")["edge"] == 1
        assert [each["edge"] for each in client.tools(tool=tool)] == [2]


def test_a_retried_measurement_stays_with_its_pass(plain_server, tool):
    post(plain_server, hole(tool, 1))
    with losing_first_replies(plain_server, lambda: post(plain_server, hole(tool, 2))) as client:
        client.measure("drilling", tool, 70)
    with plain_server.plant.store() as store:
        edges = served_edges(store, "drilling", rig.registry.serving_model(store, "drilling").process)
        assert [edge.wear_um for edge in edges if edge.tool == tool] == [{1: 70}]


def test_a_refusal_is_raised_at_once_with_its_problem(plain_server, tool):
    with Client(plain_server.url) as client, pytest.raises(ServiceError, match="finite") as refusal:
        client.measure("drilling", tool, float("nan"), number=1)
    assert (refusal.value.status, refusal.value.problem["field"]) == (422, "wear_um")


def test_no_server_is_said_so():
    with (
        Client(f"http://127.0.0.1:{rig.free_port()}", patience_s=0.2) as client,
        pytest.raises(ServiceError, match="no reply"),
    ):
        client.processes()


@pytest.mark.parametrize("options", [(), ("--use-measurements",)])
def test_replay_prints_what_assess_prints(plain_server, milling_bundle, simulated_milling, options):
    name, plant = f"replayed-{len(options)}", plain_server.plant
    plant.register(name, pack(replace(unpack(milling_bundle), name=name)))
    common = (simulated_milling, "--process", name, "--json", *options)
    replayed, assessed = plant.run("replay", "--url", plain_server.url, *common), plant.run("assess", *common)
    assert len([json.loads(line) for line in replayed.stdout.splitlines()]) > 30, replayed.stderr
    assert replayed.stdout == assessed.stdout
