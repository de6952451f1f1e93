"""A part stops, hangs or fills up: callers get a quick 503, nothing is half stored, and service resumes by itself."""

import contextlib
import signal
import sqlite3
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.service import rig
from tests.service.calls import cut, hole, kind_of, post
from toolwear import Client
from toolwear_services.background import PROBE_EVERY_S, STALLED_AFTER_S


@contextlib.contextmanager
def refused_until_mended(server, body):
    """The block breaks a part and calls what it is given; leaving the block must mend the part."""

    def refused():
        started = time.monotonic()
        reply = server.http.post("/v1/passes", json=body)
        print(f"503 after {time.monotonic() - started:.2f} s")
        assert (kind_of(reply), reply.headers["retry-after"]) == ("unavailable", "1")
        assert (kind_of(server.http.get("/readyz")), server.http.get("/livez").status_code) == ("unavailable", 200)

    yield refused
    rig.until(server.ready, "service to resume")
    with Client(server.url) as client:
        assert server.http.post("/v1/passes", json=body).status_code in (200, 201)
        assert [each["pass"] for each in client.passes(body["process"], body["tool"])].count(body["pass"]) == 1


@pytest.mark.slow
def test_a_stopped_database(server, new_plant, tool):
    post(server, hole(tool, 1))
    with refused_until_mended(server, hole(tool, 2)) as refused:
        if new_plant.postgres:
            new_plant.postgres.stop()
            refused()
            assert server.http.get("/").status_code == 503
            new_plant.postgres.start()
        else:
            with contextlib.closing(sqlite3.connect(server.plant.folder / ".toolwear/toolwear.db")) as holder:
                holder.execute("BEGIN EXCLUSIVE")
                refused()
    post(server, hole(tool, 1), 200)


@pytest.mark.slow
def test_a_database_that_hangs(postgres, tmp_path, bundles):
    plant = rig.Plant(tmp_path, bundles, TOOLWEAR_DATABASE_URL=postgres.new_database())
    with (
        plant.serve() as server,
        refused_until_mended(server, hole("D1", 1)) as refused,
        rig.frozen(postgres.process.pid),
    ):
        refused()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux limits the files of another process")
def test_a_full_archive(new_plant):
    with new_plant().serve() as server:
        process = psutil.Process(server.process.pid)
        with refused_until_mended(server, cut("T1", 1)) as refused:
            # The kernel then fails a write part of the way through, as it does on a full disk.
            process.rlimit(psutil.RLIMIT_FSIZE, (50_000, psutil.RLIM_INFINITY))
            refused()
            process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
        assert len([file for file in server.plant.folder.glob(".toolwear/archive/signals/**/*") if file.is_file()]) == 1


@pytest.mark.slow
def test_split_services_give_the_same_answers_and_come_back_when_killed(server, new_plant, tool):
    with new_plant().serve("--split") as split:
        same = [post(each, cut(tool, 1)) | {"received_at": None, "change_at": None} for each in (server, split)]
        assert same[0] == same[1]
        request_id = rig.until(lambda: [line for line in split.log() if line.get("status") == 201], "the log")[0][
            "request_id"
        ]
        services = [line.get("service") for line in split.log() if line.get("request_id") == request_id]
        assert services == ["featurizer", "forecast", "featurizer", "classify", None]
        assert not any(child.net_connections("inet") for child in split.children().values())

        with refused_until_mended(split, cut(tool, 2)) as refused:
            (killed := split.children()["classify"]).kill()
            rig.until(lambda: split.children().get("classify", killed) != killed, "the service to start again")
            # It is held while the calls are made, or it might be back before them.
            with rig.frozen(split.children()["classify"].pid):
                refused()
        children = list(split.children().values())
        split.kill()
        rig.until(lambda: all(ended(child) for child in children), "the inner services to follow their parent")


def ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


@pytest.mark.slow
def test_a_service_runs_alone_and_is_wired_by_address(tmp_path, bundles):
    plant = rig.Plant(tmp_path, bundles, TOOLWEAR_SERVICE_KEY="between-services")
    with plant.serve("--service", "classify") as classify, plant.serve(TOOLWEAR_CLASSIFY_URL=classify.url) as gateway:
        post(gateway, hole("D1", 1))
        assert [line["service"] for line in classify.log() if "service" in line] == ["classify"]
        assert kind_of(classify.http.post("/classify", json={})) == "unauthorized"
        with refused_until_mended(gateway, hole("D1", 2)) as refused, rig.frozen(classify.process.pid):
            refused()

        # What doesn't need a stopped service goes on, also once the gateway's probe has found it gone.
        classify.stop()
        time.sleep(PROBE_EVERY_S + STALLED_AFTER_S)
        assert kind_of(gateway.http.post("/v1/passes", json=hole("D1", 3))) == "unavailable"
        post(gateway, hole("D1", 1, process="day-one"))
        assert gateway.http.get("/").status_code == 200


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux lists the libraries of another process")
def test_a_shutdown_answers_the_call_under_way_and_a_restart_carries_on(plain_server, tmp_path, bundles, tool):
    expected = [
        post(plain_server, cut(tool, number)) | {"received_at": None, "change_at": None} for number in (1, 2, 3)
    ]
    with rig.Plant(tmp_path, bundles).serve() as server, ThreadPoolExecutor(1) as thread:
        given = [post(server, cut(tool, 1))]
        with contextlib.closing(sqlite3.connect(tmp_path / ".toolwear/toolwear.db")) as holder:
            holder.execute("BEGIN EXCLUSIVE")
            waiting = thread.submit(post, server, cut(tool, 2))
            rig.until(
                lambda: len(list(tmp_path.glob(".toolwear/archive/signals/*/*/*.json"))) == 2, "the pass to arrive"
            )
            assert not any("tensorflow" in region.path for region in psutil.Process(server.process.pid).memory_maps())
            server.process.send_signal(signal.SIGTERM)
            time.sleep(0.3)
        given.append(waiting.result())
        assert server.process.wait(30) == 0
        assert not [line for line in server.log() if line["level"] != "info"]
        given.append(post(server.start(), cut(tool, 3)))
    assert [each | {"received_at": None, "change_at": None} for each in given] == expected
