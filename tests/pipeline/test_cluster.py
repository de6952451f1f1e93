"""A shared Prefect server, a Dask cluster and the retraining deployments, all on loopback."""

import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.pipeline.shop import (
    QUICK,
    ask,
    drill,
    drills,
    metrics,
    repro,
    run,
    serving,
    set_params,
    started,
    write_drilling,
)
from tests.service.rig import Plant, free_port, until
from toolwear.client import Client
from toolwear_training.pipeline import stages

pytestmark = pytest.mark.slow

DYING_WORKER = """
import os, signal
from distributed import WorkerPlugin

class Dying(WorkerPlugin):
    begun = 0

    def transition(self, key, start, finish, **_):
        self.begun += finish == "executing"
        if self.begun == 2:
            os.kill(os.getpid(), signal.SIGKILL)

async def dask_setup(worker):
    await worker.plugin_add(plugin=Dying())
"""


def test_dask_gives_the_same_model_though_a_worker_is_killed(workspace, tmp_path, prefect, shared, flows):
    import distributed

    run(workspace, "toolwear", "add", write_drilling(tmp_path / "bores", drills(8)))
    set_params(workspace, "bores", served=["age_only", "linear", "trees"], candidates=["svm_statistics"])
    alone = shutil.copytree(workspace, tmp_path / "alone")
    for stage in (stages.fit, stages.gate, stages.report):
        stage(alone, "bores")

    port = free_port()
    address, quiet = f"tcp://127.0.0.1:{port}", ("--host", "127.0.0.1", "--no-dashboard")
    quiet += ("--dashboard-address", "127.0.0.1:0")
    (tmp_path / "dying.py").write_text(DYING_WORKER)
    with ThreadPoolExecutor() as threads, ExitStack() as stack:
        stack.enter_context(started(tmp_path, "dask", "scheduler", "--port", str(port), *quiet))
        worker = ("dask", "worker", address, "--nthreads", "1", "--no-nanny", *quiet)
        doomed = stack.enter_context(started(tmp_path, *worker, "--preload", tmp_path / "dying.py"))
        with distributed.Client(address, timeout=120) as cluster:
            cluster.wait_for_workers(1, timeout=120)
        training = threads.submit(repro, workspace, TOOLWEAR_DASK_ADDRESS=address, **shared)
        # It dies with one result that it alone holds, and one job under way. Only then does another come.
        until(lambda: training.done() or doomed.poll() is not None, "its death", 600)
        assert doomed.poll() == -signal.SIGKILL, training.result()
        stack.enter_context(started(tmp_path, *worker))
        training.result()

    assert metrics(workspace, "bores") == metrics(alone, "bores")
    assert (workspace / "models/bores.zip").read_bytes() == (alone / "models/bores.zip").read_bytes()

    (flow_run,) = flow_runs(prefect, "train", "bores")
    assert flow_run["state_type"] == "COMPLETED"
    until(lambda: len(its(prefect, flow_run, "task_runs")) >= 9, "a task run for each fold")


def flow_runs(prefect, flow, name):
    named = {"flows": {"name": {"any_": [flow]}}, "flow_runs": {"name": {"any_": [name]}}}
    return ask(prefect, "POST", "/flow_runs/filter", json=named)


def its(prefect, flow_run, kind):
    own = {"flow_run_id": {"any_": [flow_run["id"]]}}
    return ask(prefect, "POST", f"/{kind}/filter", json={kind: own})


def test_prefect_shows_a_retraining_with_its_children_and_what_each_did(workspace, tmp_path, prefect, shared):
    run(workspace, "toolwear", "add", write_drilling(tmp_path / "shown", drills(3)))
    set_params(workspace, "shown", **QUICK | {"candidates": ["kernel"]})
    run(workspace, "toolwear", "retrain", **shared)

    (train,), (report,) = (flow_runs(prefect, flow, "shown") for flow in ("train", "report"))
    links = [ask(prefect, "GET", f"/task_runs/{child['parent_task_run_id']}") for child in (train, report)]
    assert {link["state_type"] for link in links} == {"COMPLETED"}
    (parent,) = {link["flow_run_id"] for link in links}
    parent = ask(prefect, "GET", f"/flow_runs/{parent}")
    assert ask(prefect, "GET", f"/flows/{parent['flow_id']}")["name"] == "retrain"
    assert parent["parameters"]["workspace"] == str(workspace)
    assert train["parameters"]["process"] == "shown"
    assert train["parameters"]["params"]["served"] == QUICK["served"]
    until(lambda: "fit wear: 4" in [each["name"] for each in its(prefect, train, "task_runs")], "the folds")
    until(lambda: "score member: kernel" in [each["name"] for each in its(prefect, report, "task_runs")], "a candidate")
    for flow_run, said in ((parent, "0 rows added"), (train, "training on 3 tools")):
        assert any(said in log["message"] for log in its(prefect, flow_run, "logs"))
    artifacts = {each["key"]: each["data"] for each in its(prefect, report, "artifacts")}
    assert "serves. It is the first trained model." in artifacts["gate-verdict"]
    assert "| mae_um |" in artifacts["report"] and "reports/shown/report.html" in artifacts["report"]


def test_a_network_that_diverges_gives_one_error_and_one_run(workspace, tmp_path, prefect, shared):
    write_drilling(workspace / "data/diverging", drills(3))
    set_params(workspace, "diverging", served=["rnn"], candidates=[], members={"rnn": {"rate": 1e30}})
    said = run(workspace, "dvc", "repro", status=255, **shared).stderr
    assert said.count("diverges") == 1, said
    assert [each["state_type"] for each in flow_runs(prefect, "train", "diverging")] == ["FAILED"]


def test_a_wrong_address_or_schedule_is_said_plainly(workspace, shared):
    set_params(workspace, "holes")
    write_drilling(workspace / "data/holes", drills())
    train, nowhere = (workspace, "toolwear", "stage", "fit", "holes"), f"127.0.0.1:{free_port()}"
    said = run(*train, status=2, PREFECT_API_URL=f"http://{nowhere}/api").stderr
    assert "Check PREFECT_API_URL" in said
    settings = shared | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"}
    assert "Check TOOLWEAR_DASK_ADDRESS" in run(*train, status=2, TOOLWEAR_DASK_ADDRESS=nowhere, **settings).stderr
    assert "--cron" in run(workspace, "toolwear", "retrain", "--watch", "--cron", "daily", status=2, **settings).stderr


def test_the_deployments_retrain_on_schedule_and_when_the_error_rises(workspace, tmp_path, prefect, shared):
    run(workspace, "toolwear", "add", write_drilling(tmp_path / "holes", drills()))
    set_params(workspace, "holes", **QUICK)
    repro(workspace)
    exported = workspace / "data/holes.served/passes.csv"

    def run_now(name):
        deployment = ask(prefect, "GET", f"/deployments/name/retrain/{name}")
        flow_run = ask(prefect, "POST", f"/deployments/{deployment['id']}/create_flow_run", json={})

        def ended():
            time.sleep(0.5)
            state = ask(prefect, "GET", f"/flow_runs/{flow_run['id']}")["state_type"]
            return state not in ("SCHEDULED", "PENDING", "RUNNING") and state

        assert until(ended, "the flow run", 600) == "COMPLETED", (workspace / "toolwear.log").read_text()

    def send(rows):
        for row in rows:
            client.send_pass("holes", **vars(row.pass_))
        for row in rows:
            client.measure("holes", row.pass_.tool, row.wear_um, number=row.pass_.number)

    keys = {"TOOLWEAR_API_KEYS": "a-key-that-may-write", "TOOLWEAR_READ_KEYS": "a-key-that-only-reads"}
    with Plant(workspace, {}, **keys).serve() as server, Client(server.url, key=keys["TOOLWEAR_API_KEYS"]) as client:
        watch = ("retrain", "--watch", "--url", server.url, "--cron", "0 3 29 2 *", "--check-every-s", "86400")
        settings = shared | {"PREFECT_RUNNER_POLL_FREQUENCY": "1", "TOOLWEAR_READ_KEYS": keys["TOOLWEAR_READ_KEYS"]}
        with started(workspace, "toolwear", *watch, **settings):
            scheduled = ask(prefect, "GET", "/deployments/name/retrain/scheduled")
            assert scheduled["schedules"][0]["schedule"]["cron"] == "0 3 29 2 *"
            # Its runs are asked for by the worker, so that none is made once the worker is gone.
            assert ask(prefect, "GET", "/deployments/name/retrain/on-drift")["schedules"] == []
            send(drill("sound", 13, 20))
            run_now("on-drift")
            assert not exported.exists()
            send([row for seed in range(21, 26) for row in drill(f"N{seed}", 13, seed, lambda um: 2 * um)])
            assert client.drift("holes")["error"]["rising"]
            run_now("on-drift")
            assert "N25#1" in exported.read_text()
            run_now("scheduled")
    assert ask(prefect, "GET", "/deployments/name/retrain/scheduled")["paused"]
    assert "Refused by the gate" in run(workspace, "toolwear", "models", "list").stdout
    assert len(serving(workspace, "holes").bundle.tools) == 4


def test_drift_is_checked_for_as_long_as_a_worker_asks_and_no_longer(workspace, prefect, shared):
    def runs():
        return ask(prefect, "POST", "/flow_runs/count", json={"deployments": {"id": {"any_": [on_drift["id"]]}}})

    def its_own():
        found = ask(prefect, "GET", "/deployments/name/retrain/on-drift")
        return found["parameters"]["url"] == url and found

    url = f"http://127.0.0.1:{free_port()}"
    watch = ("toolwear", "retrain", "--watch", "--cron", "0 3 29 2 *")
    # This worker takes no run, as if it were busy.
    with started(
        workspace, *watch, "--url", url, "--check-every-s", "2", PREFECT_RUNNER_POLL_FREQUENCY="900", **shared
    ) as worker:
        on_drift = until(its_own, "the deployment", 180)
        until(runs, "a check")
        time.sleep(5)
        worker.kill()
    assert runs() <= 2
    with started(workspace, *watch, **shared):
        until(lambda: prefect.get("/deployments/name/retrain/on-drift").status_code == 404, "it to be deleted", 180)
