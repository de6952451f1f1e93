"""Many clients at once, with crashes and promotions. TOOLWEAR_TEST_FULL_SIZE=1 runs them at full size."""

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
from tests.service.calls import CHANNELS, counted, essence, folded, hole, milled, post
from toolwear import Client
from toolwear.models.bundle import pack, unpack
from toolwear.store import outbox, registry, tables
from toolwear.store.log import content_of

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


def count(url, tool, edges, pause):
    """The same for passes that the server counts, with a mistake of each kind and its undoing."""
    answers = []
    with Client(url, patience_s=300) as client:
        for edge in range(1, edges + 1):
            for number in range(1, 7):
                answers.append(client.send_pass("turning", tool, id=f"{edge}.{number}", cut_s=140))
                pause()
            client.void_pass("turning", tool, 2, edge=edge)
            client.report_gap("turning", tool, id=f"gap {edge}")
            client.judge("turning", tool, "good", edge=edge)
            client.change_tool("turning", tool, "other", after_pass=3, id=f"wrong {edge}")
            client.undo_change("turning", tool, edge)
            pause()
            client.rename_tool("turning", tool, f"{tool} mistyped")
            client.rename_tool("turning", f"{tool} mistyped", tool)
            if edge < edges:
                client.change_tool("turning", tool, "worn", id=f"right {edge}")
    return answers


def timeless(answers):
    return [each | {"received_at": None, "change_at": None} for each in answers]


def done_to(client, tool):
    return [(entry["kind"], entry["edge"], entry["pass"]) for entry in client.journal("turning", tool)]


def announced(receiver, tool):
    changes = [each["data"] for each in receiver.verified() if each["data"]["tool"] == tool]
    return [(each["edge"], each["pass"], each["previous_action"], each["action"]) for each in changes]


def test_kill_9_loses_and_doubles_nothing(new_plant):
    """Eight tools do the same on one server twice: undisturbed, and then, under other names, while it is killed."""
    kills, edges = (20, 12) if FULL_SIZE else (2, 2)
    draw, callers = random.Random(0), [play] * 4 + [count] * 4
    answered, allowed = threading.Semaphore(0), threading.Semaphore(0)

    def paced():
        """So that no caller can finish early, however late a kill comes."""
        answered.release()
        assert allowed.acquire(timeout=300)

    def start(name, pause):
        return [threads.submit(call, server.url, f"{name}/{n}", edges, pause) for n, call in enumerate(callers)]

    def nameless(answers):
        return [each | {"tool": None} for each in timeless(answers)]

    with rig.Receiver() as receiver, new_plant(**receiver.settings).serve() as server, ThreadPoolExecutor(8) as threads:
        undisturbed = [each.result() for each in start("calm", lambda: None)]
        running = start("shaken", paced)
        try:
            for _ in range(kills):
                allowed.release(calls := draw.randrange(16, 32))
                for _ in range(calls):
                    assert answered.acquire(timeout=120)
                time.sleep(draw.uniform(0, 0.02))
                assert not all(each.done() for each in running)
                server.kill()
                server.start()
        finally:
            allowed.release(100 * len(callers) * edges)
        acknowledged = [each.result() for each in running]

        with Client(server.url) as client, server.plant.store() as store:
            rig.until(lambda: outbox.backlog(store.database)[0] == 0, "the outbox to empty")
            for n, (given, expected) in enumerate(zip(acknowledged, undisturbed, strict=True)):
                calm, shaken, process = f"calm/{n}", f"shaken/{n}", given[0]["process"]
                assert nameless(given) == nameless(expected)
                assert nameless(client.passes(process, shaken)) == nameless(client.passes(process, calm))
                assert nameless(client.tools(tool=shaken)) == nameless(client.tools(tool=calm))
                assert done_to(client, shaken) == done_to(client, calm)
                assert announced(receiver, shaken) == announced(receiver, calm) != []
            assert client.passes("demo-milling", "shaken/0") == acknowledged[0]
            with store.database.reading() as connection:
                stored = sa.select(tables.events.c.payload).filter_by(process="demo-milling", kind="pass")
                keys = [content_of(each).signals for each in connection.scalars(stored)]
                assert connection.scalar(sa.select(sa.func.count(tables.inspections.c.wear_um))) == 8 * edges
            assert len(set(keys)) == 8 * edges * 6 == len(list(server.plant.folder.glob("**/*-request.json")))
            assert all(list(json.loads(store.archive.get(key))["signals"]) == list(CHANNELS) for key in keys)
        repeats = sum(line["message"] == "POST /v1/passes" and line["status"] == 200 for line in server.log())
        twice = len(receiver.taken) - len(receiver.verified())
        print(f"{kills} kills; {repeats} retries found their pass stored; {twice} messages came twice, under one id")


@pytest.mark.parametrize("options", [(), ("--split",)], ids=["one process", "split"])
def test_sixteen_clients_get_no_failure_while_models_change(new_plant, milling_bundle, options):
    total, statuses, models, rolled_back = 5008 if FULL_SIZE else 160, [], [], threading.Event()
    plant = new_plant()
    other = plant.register("demo-milling", pack(replace(unpack(milling_bundle), data_hash="other")))

    def send(client_number):
        """Its share of the passes at least. Returns the model of the last, which is sent after the rollback."""
        with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as http:
            sent, is_last = 0, False
            while not is_last:
                is_last = rolled_back.is_set() and sent + 1 >= total // 16
                made = milled()[sent % 8]
                form = {"process": "demo-milling", "tool": f"{client_number}/{sent // 8}", "pass": made.pass_.number}
                form |= {"settings": json.dumps(made.pass_.settings), "tool_age_s": made.pass_.tool_age_s}
                reply = http.post("/v1/passes", data=form, files={"file": ("pass.npy", rig.npy(made.signals))})
                statuses.append(reply.status_code)
                models.append(model := reply.json().get("model"))
                sent += 1
        return model

    with plant.serve(*options) as server, plant.store() as store, ThreadPoolExecutor(16) as threads:
        first, clients = registry.serving(store, "demo-milling").version, [threads.submit(send, n) for n in range(16)]
        try:
            rig.until(lambda: len(models) >= total // 5, "a fifth of the passes", 600)
            registry.promote(store, other)
            rig.until(lambda: models.count(other) >= total // 5, "another fifth", 600)
            registry.rollback(store, "demo-milling")
        finally:
            rolled_back.set()
        last_models = [client.result() for client in clients]
    print(f"{len(statuses)} passes; {models.count(other)} by the promoted model")
    assert set(statuses) == {201} and len(statuses) >= total
    assert (set(models), set(last_models)) == ({first, other}, {first})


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

        # Passes that the server numbers race each other, and the voiding of every third.
        def count_and_void(number):
            with Client((left, right)[number % 2].url) as client:
                client.send_pass("turning", "C", id=str(number), cut_s=10)
                if number % 3 == 0:
                    client.void_pass("turning", "C", id=str(number))

        list(threads.map(count_and_void, range(24)))
        stored = post(left, counted("C", "last", cut_s=10))
        assert (stored["pass"], stored["tool_age_s"]) == (17, 170)
