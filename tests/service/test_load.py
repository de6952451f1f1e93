"""Many clients at once, with crashes and promotions. TOOLWEAR_TEST_FULL_SIZE=1 runs them at full size."""

import collections
import json
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import httpx
import pytest
import sqlalchemy as sa

from tests.service import rig
from tests.service.calls import CHANNELS, essence, folded, hole, milled
from toolwear import Client
from toolwear.models.bundle import pack, unpack
from toolwear.store import registry, tables

FULL_SIZE = bool(os.environ.get("TOOLWEAR_TEST_FULL_SIZE"))
pytestmark = pytest.mark.slow


def play(url, tool, edges, pause):
    """Several lives of one tool, as an MES sends them. Returns every answer that was acknowledged."""
    answers = []
    with Client(url, patience_s=300) as client:
        for edge in range(1, edges + 1):
            for made in milled(10 + edge)[:6]:
                fields = vars(made.pass_) | {"tool": tool, "signals": dict(zip(CHANNELS, made.signals, strict=True))}
                answers.append(client.send_pass("demo-milling", **fields))
                if made.pass_.number == 3:
                    client.measure("demo-milling", tool, made.wear_um, number=3, edge=edge)
                pause()
            if edge < edges:
                client.change_tool("demo-milling", tool, "worn")
    return answers


def timeless(answers):
    return [each | {"received_at": None} for each in answers]


def test_kill_9_loses_and_doubles_nothing(new_plant, server, tool):
    kills, edges = (20, 12) if FULL_SIZE else (2, 2)
    tools, answered, draw = [f"{tool}/{n}" for n in range(8)], threading.Semaphore(0), random.Random(0)
    with ThreadPoolExecutor(8) as threads:
        undisturbed = list(threads.map(lambda name: play(server.url, name, edges, lambda: None), tools))
        with new_plant().serve() as shaken:
            running = [threads.submit(play, shaken.url, name, edges, answered.release) for name in tools]
            for _ in range(kills):
                for _ in range(draw.randrange(8, 20)):
                    assert answered.acquire(timeout=120)
                time.sleep(draw.uniform(0, 0.02))
                assert not all(each.done() for each in running)
                shaken.kill()
                while answered.acquire(blocking=False):
                    pass
                shaken.start()
            acknowledged = [each.result() for each in running]

            with Client(shaken.url) as after, Client(server.url) as calm, shaken.plant.store() as store:
                for name, given, expected in zip(tools, acknowledged, undisturbed, strict=True):
                    assert after.passes("demo-milling", name) == given
                    assert timeless(given) == timeless(expected)
                    assert timeless(after.tools(tool=name)) == timeless(calm.tools(tool=name))
                with store.database.reading() as connection:
                    keys = connection.scalars(sa.select(tables.passes.c.signals)).all()
                    assert connection.scalar(sa.select(sa.func.count()).select_from(tables.measurements)) == 8 * edges
                assert len(set(keys)) == 8 * edges * 6 == len(list(shaken.plant.folder.glob("**/*-request.json")))
                assert all(store.archive.get(key).endswith(b"]}}") for key in keys)
            repeats = sum(line["message"] == "POST /v1/passes" and line["status"] == 200 for line in shaken.log())
            print(f"{kills} kills, {len(keys)} passes, {repeats} retries found their pass stored")


@pytest.mark.parametrize("options", [(), ("--split",)], ids=["one process", "split"])
def test_sixteen_clients_get_no_failure_while_models_change(new_plant, milling_bundle, options):
    total, statuses, models = 5008 if FULL_SIZE else 160, collections.Counter(), []
    plant = new_plant()
    other = plant.register("demo-milling", pack(replace(unpack(milling_bundle), data_hash="other")))

    def send(client_number):
        with httpx.Client(base_url=server.url, timeout=60) as http:
            for sent in range(total // 16):
                made = milled()[sent % 8]
                form = {"process": "demo-milling", "tool": f"{client_number}/{sent // 8}", "pass": made.pass_.number}
                form |= {"settings": json.dumps(made.pass_.settings), "tool_age_s": made.pass_.tool_age_s}
                reply = http.post("/v1/passes", data=form, files={"file": ("pass.npy", rig.npy(made.signals))})
                statuses[reply.status_code] += 1
                models.append(reply.json().get("model"))

    with plant.serve(*options) as server, plant.store() as store, ThreadPoolExecutor(16) as threads:
        first, clients = registry.serving(store, "demo-milling").version, [threads.submit(send, n) for n in range(16)]
        rig.until(lambda: len(models) >= total // 5, "a fifth of the passes", 600)
        registry.promote(store, other)
        rig.until(lambda: models.count(other) >= total // 5, "another fifth", 600)
        registry.rollback(store, "demo-milling")
        [client.result() for client in clients]
    print(f"{dict(statuses)}; {models.count(other)} by the promoted model")
    assert statuses == {201: total}
    assert (set(models), models[-1]) == ({first, other}, first)


def test_two_gateways_share_one_postgresql(postgres, tmp_path, bundles):
    plant = rig.Plant(tmp_path, bundles, TOOLWEAR_DATABASE_URL=postgres.new_database())
    # Every pass goes to both at once, and neighbouring passes of a tool race each other.
    calls = [(side, f"D{tool}", number) for tool in range(4) for number in range(1, 16) for side in (0, 1)]
    with plant.serve() as left, plant.serve() as right, ThreadPoolExecutor(6) as threads:

        def send(call):
            while (reply := (left, right)[call[0]].http.post("/v1/passes", json=hole(*call[1:]))).status_code == 503:
                pass
            return reply

        replies = list(threads.map(send, calls))
        for one, other in zip(replies[::2], replies[1::2], strict=True):
            assert (sorted([one.status_code, other.status_code]), one.text) == ([200, 201], other.text)
        for gateway in (left, right):
            states = gateway.http.get("/v1/tools").json()["items"]
            assert [essence(state) for state in states] == [folded(bundles["drilling"], range(1, 16))] * 4
