"""From drift to a new model, on real parts: the gateway, Prometheus, Alertmanager, DVC and Prefect."""

import json
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.monitoring.plant import TOOLS, alertmanager, cuts, prometheus, send, write_dataset
from tests.pipeline.shop import run, set_params
from tests.service import rig
from toolwear import Client

pytestmark = pytest.mark.slow
KEY = "a-key-for-the-test"


@pytest.fixture
def receiver():
    """A webhook's address, and the last status that each of its paths has heard for each alert."""
    heard = {}

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            for alert in json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"]:
                heard[self.path, alert["labels"]["alertname"], alert["labels"].get("machine")] = alert["status"]
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", heard
        server.shutdown()


def plant_with(folder, edges):
    workspace = folder / "workspace"
    run(folder, "toolwear", "init", workspace)
    run(workspace, "toolwear", "add", write_dataset(folder / "facing", edges))
    set_params(workspace, "facing", served=["age_only", "linear"], candidates=[], explained=None)
    return rig.Plant(workspace, {}, TOOLWEAR_API_KEYS=KEY)


def measure(client, edges, reading=float):
    for number, edge in enumerate(edges, 1):
        for pass_, _, wear_um in edge[2::3]:
            client.measure("facing", "lathe", reading(wear_um), number=pass_.number, edge=number)


def test_drift_raises_an_alert_and_retraining_clears_it(tmp_path, receiver, shared):
    materials, (hook, heard) = ("steel", "iron", "brass"), receiver
    plant = plant_with(tmp_path, [cuts(seed, feed=0.1, material=materials[seed % 3]) for seed in range(4)])
    run(plant.folder, "dvc", "repro", **shared)
    # A new amplifier on the force channel, and a batch of inserts that wears faster.
    edges = [list(cuts(seed, feed=0.1, material=materials[seed % 3], gains=(5, 1), pace=1.4)) for seed in range(6, 13)]
    drift, worn = ("/engineering", "InputDrift", "lathe"), ("/shop-floor", "ToolCuttingPastLimit", "lathe")

    def hears(status, alert):
        client.drift("facing")  # Spares the test the monitor's timer.
        rig.until(lambda: heard.get(alert) == status, f"{alert} to be {status}")

    with ExitStack() as stack:
        server = stack.enter_context(plant.serve())
        client = stack.enter_context(Client(server.url, key=KEY))
        stack.enter_context(
            prometheus(tmp_path, [server.port], KEY, [stack.enter_context(alertmanager(tmp_path, hook))])
        )
        first = client.drift("facing")["model"]

        for edge in edges:
            send(client, edge, machine="lathe")
        hears("firing", drift)
        assert {each["channel"] for each in client.drift("facing")["features"]} == {"force"}

        measure(client, edges)
        hears("firing", worn)
        client.change_tool("facing", "lathe", "worn")
        hears("resolved", worn)

        run(plant.folder, "toolwear", "retrain", "--process", "facing", **shared)
        after = client.drift("facing")
        assert (after["model"] != first, after["status"], after["error"]) == (True, "stable", None)
        hears("resolved", drift)


def test_the_gate_turns_down_a_model_that_learned_from_corrupt_measurements(tmp_path, facing_bundle, shared):
    plant = plant_with(tmp_path, [cuts(seed) for seed in range(TOOLS)])
    first = plant.register("facing", facing_bundle, serve=True)
    edges = [list(cuts(seed)) for seed in range(100, 105)]
    with plant.serve() as server, Client(server.url, key=KEY) as client:
        for edge in edges:
            send(client, edge, machine="lathe")
        measure(client, edges, lambda wear_um: 2.5 * wear_um)
        drift = client.drift("facing")
        assert (drift["status"], drift["error"]["rising"]) == ("stable", True)

        run(plant.folder, "toolwear", "retrain", "--process", "facing", **shared)
        assert send(client, cuts(105, passes=1))["model"] == first
    assert "Refused by the gate" in plant.run("models", "list").stdout
