"""Jobs, and news for people. Every receiver is on loopback."""

import json
import queue
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.service import rig
from tests.service.calls import change, counted, post
from toolwear import Client, __version__
from toolwear.errors import InputError
from toolwear.store import jobs, machines, notifications
from toolwear.store.notifications import News, receiver_name
from toolwear_services import notify
from toolwear_services.settings import Settings


def apprise_url(receiver):
    return receiver.url.replace("http", "json")


def bodies(receiver):
    return [json.loads(body)["message"] for _, body in receiver.taken]


def add(store, urls, *texts):
    with store.database.writing() as connection:
        notifications.forget_old(connection)
        notifications.add(connection, [receiver_name(url) for url in urls], [News(text, text, "/") for text in texts])


@pytest.fixture
def later(monkeypatch):
    """Moves the clock on."""
    real, ahead = time.time, []
    monkeypatch.setattr(time, "time", lambda: real() + sum(ahead))
    return ahead.append


@pytest.fixture
def store(tmp_path, new_plant):
    database = {"TOOLWEAR_DATABASE_URL": new_plant.postgres.new_database()} if new_plant.postgres else {}
    with rig.Plant(tmp_path, {}, **database).store() as opened:
        yield opened


def test_people_hear_once_of_worn_and_broken_edges_and_a_failed_retraining(tmp_path, bundles):
    with rig.Receiver() as receiver:
        settings = {"TOOLWEAR_NOTIFY_URLS": apprise_url(receiver), "TOOLWEAR_PUBLIC_URL": "https://tools.example/"}
        plant = rig.Plant(tmp_path, {"turning": bundles["turning"]}, **settings)
        with plant.store() as store:

            def end_pause(until_s):
                with store.database.writing() as connection:
                    connection.execute(notifications.receivers.update().values(paused_until=time.time() + until_s))

            notifications.pause(store.database, receiver_name(apprise_url(receiver)), 600)
            with plant.serve() as server, Client(server.url) as client:
                for number in range(23):
                    post(server, counted("T1 <!channel>", f"p{number}", machine="lathe-2"))
                for tool in ("sound", "chipped", "snapped"):
                    post(server, counted(tool, "first"))
                client.judge("turning", "chipped", "broken")
                for tool in ("chipped", "snapped"):
                    change(server, tool, "turning", reason="broken")
                with suppress(InputError), jobs.recorded(store.database, "retraining"):
                    raise InputError("passes.csv, row <3> is empty.")
                rig.until(lambda: "row &lt;3&gt; is empty." in server.http.get("/").text, "the page")
                assert f"toolwear {__version__}" in server.http.get("/").text
                assert __version__ in server.log_file.read_text()
                assert 'toolwear_job_status{kind="retraining",status="failed"} 1.0' in server.http.get("/metrics").text
            with plant.serve():
                name = receiver_name(apprise_url(receiver))
                rig.until(lambda: len(notifications.waiting(store.database, name)) == 4, "the news")
                end_pause(0)
                rig.until(lambda: not notifications.waiting(store.database, name), "the message")
            end_pause(0)
            notify.gather(store.database, [apprise_url(receiver)])
            notify.send(store.database, apprise_url(receiver))

    (body,) = bodies(receiver)
    worn, chipped, *others = body.split("\n\n")
    assert worn.startswith("Change T1 ‹!channel> on lathe-2 now. ") and "life" in worn
    assert worn.endswith("\nhttps://tools.example/tool?process=turning&tool=T1+%3C%21channel%3E&edge=1")
    assert chipped.startswith("Change chipped now: it is broken.")
    assert sorted(each.splitlines()[0] for each in others) == [
        "The last retraining failed. passes.csv, row ‹3> is empty.",
        "snapped was taken out broken. Check its last parts.",
    ]


def test_a_burst_is_one_message_from_one_gateway_and_the_next_waits_its_turn(store, later):
    with rig.Receiver() as receiver, ThreadPoolExecutor(4) as gateways:
        url = apprise_url(receiver)
        add(store, [url], *(f"T{number}" for number in range(500)))
        list(gateways.map(lambda _: notify.send(store.database, url), range(4)))
        add(store, [url], "T1", "new")
        notify.send(store.database, url)
        assert len(receiver.taken) == 1 and "And 490 more." in bodies(receiver)[0]
        for wait_s, texts in ((notify.PAUSE_S, []), (3000, ["T1"]), (3000, ["T1", "T2"])):
            later(wait_s)
            add(store, [url], *texts)
            notify.send(store.database, url)
    assert [body.split()[::2] for body in bodies(receiver)[1:]] == [["new"], ["T2"]]


def test_a_machine_that_is_silent_or_flaps_is_told_once_and_not_just_after_a_start(store, later):
    with rig.Receiver() as receiver:
        url, started_at = apprise_url(receiver), time.time()

        def messages_after(wait_s, status=None):
            if status:
                report = machines.MachineStatus("mill 3", status, 0, "Check the cable.")
                machines.report(store.database, [(report, time.time() + 5000)])
            later(wait_s)
            notify.gather(store.database, [url], started_at)
            notify.send(store.database, url)
            return len(receiver.taken)

        assert [messages_after(0, "silent"), messages_after(100)] == [0, 1]
        assert [messages_after(100, status) for status in ("ok", "silent", "not_counting")] == [1, 1, 2]
        # It is well for over an hour, and then its collector dies.
        assert [messages_after(4000, "ok"), *(messages_after(2000) for _ in range(3))] == [2, 3, 3, 3]
    silent, not_counting, gone = bodies(receiver)
    assert silent.startswith("mill 3 is silent") and silent.endswith("cable.\nhttp://localhost:3000/?machine=mill+3")
    assert not_counting.startswith("mill 3 is not counting") and machines.COLLECTOR_GONE in gone


def test_a_receiver_that_was_down_catches_up_and_the_other_gets_no_repeat(store, later, caplog):
    with rig.Receiver() as up, rig.Receiver() as down:
        urls = [apprise_url(up), apprise_url(down).replace("//", "//me:hush-hush@")]
        add(store, urls, "T1")
        for down.status in (500, 204, 204):
            for url in urls:
                notify.send(store.database, url)
            later(600)
    assert (len(up.taken), len(down.refused), len(down.taken)) == (1, 1, 1)
    assert "10\N{NO-BREAK SPACE}min\N{NO-BREAK SPACE}ago" in bodies(down)[0]
    assert "did not take" in caplog.text and "hush-hush" not in caplog.text


@pytest.mark.skipif(not shutil.which("mosquitto"), reason="Mosquitto is not installed")
def test_news_reaches_an_mqtt_broker(tmp_path):
    from paho.mqtt import client as mqtt

    port, heard = rig.free_port(), queue.Queue()
    listener = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    listener.on_connect = lambda *_: listener.subscribe("shop/tools")
    listener.on_subscribe = lambda *_: heard.put("subscribed")
    listener.on_message = lambda _, __, message: heard.put(message.payload.decode())
    # Given only a port, it listens on loopback.
    with subprocess.Popen(["mosquitto", "-p", str(port)], stderr=subprocess.DEVNULL) as broker:
        try:
            listener.connect_async("127.0.0.1", port)
            listener.loop_start()
            heard.get(timeout=30)
            with rig.Plant(tmp_path, {}).store() as store:
                add(store, [url := f"mqtt://127.0.0.1:{port}/shop/tools"], "Change T1 now.")
                notify.send(store.database, url)
            assert "Change T1 now.\nhttp://" in heard.get(timeout=30)
        finally:
            listener.disconnect()
            broker.terminate()


def test_urls_are_split_where_the_next_begins_and_a_wrong_one_is_named_without_its_secret():
    given = Settings(notify_urls="json://127.0.0.1/?to=a,b, mqtt://127.0.0.1/x\nntfy://127.0.0.1/y")
    assert given.notify_urls == ("json://127.0.0.1/?to=a,b", "mqtt://127.0.0.1/x", "ntfy://127.0.0.1/y")
    with pytest.raises(InputError, match="slak://") as refusal:
        notify.open_service("slak://hush-hush")
    assert "hush" not in str(refusal.value)


def test_a_schedule_that_dies_is_overdue_even_after_a_run_by_hand(store, later, monkeypatch):
    def status_after(hours, every_h):
        monkeypatch.setenv("TOOLWEAR_SCHEDULED_EVERY_H", every_h)
        with jobs.recorded(store.database, "backup"):
            assert jobs.latest(store.database)["backup"].status == "running"
        later(hours * 3600)
        return jobs.latest(store.database)["backup"].status

    cases = [(1000, ""), (25, "24"), (40, "24"), (40, ""), (1000, "0")]
    assert [status_after(*case) for case in cases] == ["ok", "ok", "overdue", "overdue", "ok"]
    with pytest.raises(InputError, match="number of hours"):
        status_after(0, "nightly")


def test_a_job_that_is_killed_has_stopped_and_a_long_one_has_not(tmp_path, later, monkeypatch):
    plant = rig.Plant(tmp_path, {})
    code = "import os; from toolwear import store; from toolwear.store import jobs\n"
    code += "with jobs.recorded(store.database_of(), 'retraining'): os._exit(9)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=plant.environment, check=False)
    monkeypatch.setattr(jobs, "HEARTBEAT_S", 0.01)
    with plant.store() as store, jobs.recorded(store.database, "backup"):
        later(2 * jobs.STOPPED_AFTER_S)
        rig.until(lambda: jobs.latest(store.database)["backup"].status == "running", "a heartbeat")
        assert "stopped before it was done" in jobs.latest(store.database)["retraining"].trouble
