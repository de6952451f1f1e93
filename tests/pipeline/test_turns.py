"""Runs that meet, and runs that are stopped."""

import fcntl
import signal
from contextlib import ExitStack

import psutil
import pytest

from tests.pipeline.shop import QUICK, run, set_params, started
from tests.service.rig import until
from toolwear.datasets.simulator import simulate
from toolwear_training.pipeline.workspace import locked

pytestmark = pytest.mark.slow


def is_free(workspace):
    with (workspace / ".toolwear/turn").open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def processes_in(workspace):
    return [each for each in psutil.process_iter(["cwd", "cmdline"]) if each.info["cwd"] == str(workspace.resolve())]


def test_a_stage_waits_for_its_turn(workspace):
    log = workspace / "dvc.log"
    with ExitStack() as later:
        with locked(workspace):
            second = later.enter_context(started(workspace, "dvc", "repro", "prepare"))
            until(lambda: "Waiting until it ends" in log.read_text(), "the second run", 120)
            assert not (workspace / ".toolwear/stages/prepared").exists()
        assert second.wait(120) == 0, log.read_text()


def test_a_dvc_that_outlives_a_killed_retrain_keeps_the_workspace(workspace):
    with (workspace / "dvc.yaml").open("a") as stages:
        stages.write("\n  slow:\n    cmd: touch begun; until [ -e go ]; do sleep 0.1; done\n")
    with started(workspace, "toolwear", "retrain") as retrain:
        until((workspace / "begun").exists, "the run", 120)
        retrain.kill()
        retrain.wait()
    was_free = is_free(workspace)
    (workspace / "go").touch()
    assert not was_free
    until(lambda: is_free(workspace), "the turn to end")


@pytest.mark.parametrize("command", [("toolwear", "retrain"), ("dvc", "repro")])
def test_sigterm_leaves_no_process_and_blocks_no_later_run(workspace, command):
    def has_begun():
        # The stage's children are Prefect's server, a worker and multiprocessing's own.
        stages = [each for each in processes_in(workspace) if "fit" in (each.info["cmdline"] or ())]
        return any(len(stage.children()) >= 3 for stage in stages)

    set_params(workspace, "shaft", **QUICK)
    simulate("demo-turning", workspace / "data/shaft", tools=1)
    with started(workspace, *command, TOOLWEAR_WORKERS="1") as outermost:
        until(has_begun, "training", 180)
        outermost.send_signal(signal.SIGTERM)
        assert outermost.wait(60) != 0
    until(lambda: not processes_in(workspace), "every process to end")
    assert is_free(workspace)
    assert not (workspace / "models/shaft.zip").exists()
    assert "leaked" not in (workspace / f"{command[0]}.log").read_text()
    assert "train@shaft" in run(workspace, "dvc", "status").stdout
