"""Runs that meet, and runs that are stopped."""

import fcntl
import json
import signal

import psutil
import pytest

from tests.pipeline.shop import QUICK, drills, run, set_params, started, write_drilling
from tests.service.rig import until

pytestmark = pytest.mark.slow


def is_free(workspace):
    with (workspace / ".toolwear/turn").open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def processes_in(workspace):
    return [each for each in psutil.process_iter(["cwd", "cmdline"]) if each.info["cwd"] == str(workspace)]


def add_slow_stage(workspace):
    """It logs its start, and ends when the file `go` is there."""
    with (workspace / "dvc.yaml").open("a") as stages:
        stages.write("\n  slow:\n    cmd: echo ran >> log; until [ -e go ]; do sleep 0.1; done\n")
        stages.write("    always_changed: true\n    deps: [.toolwear/code.txt]\n")


def test_a_second_run_waits_even_where_dvc_cannot_see_the_first(workspace):
    add_slow_stage(workspace)
    with started(workspace, "dvc", "repro", "slow") as first:
        until((workspace / "log").exists, "the first run", 120)
        with started(workspace, "dvc", "repro", "slow") as second:
            until(lambda: "Waiting until it ends" in (workspace / "dvc.log").read_text(), "the second run", 120)
            assert (workspace / "log").read_text() == "ran\n"
            (workspace / "go").touch()
            assert (first.wait(120), second.wait(120)) == (0, 0), (workspace / "dvc.log").read_text()
    assert (workspace / "log").read_text() == "ran\nran\n"
    until(lambda: is_free(workspace), "the turn to end")


def test_the_lock_of_a_dead_run_blocks_nothing_though_its_pid_is_in_use_again(workspace):
    (workspace / ".dvc/tmp").mkdir()
    stale = {"write": {str(workspace / ".toolwear/code.txt"): {"pid": 1, "cmd": "dvc repro"}}}
    (workspace / ".dvc/tmp/rwlock").write_text(json.dumps(stale))
    run(workspace, "dvc", "repro", "prepare")


def test_a_dvc_that_outlives_a_killed_retrain_keeps_the_workspace(workspace):
    add_slow_stage(workspace)
    with started(workspace, "toolwear", "retrain") as retrain:
        until((workspace / "log").exists, "the run", 120)
        retrain.kill()
        retrain.wait()
    was_free = is_free(workspace)
    (workspace / "go").touch()
    assert not was_free
    until(lambda: is_free(workspace), "the turn to end")


@pytest.mark.parametrize("stopped", ["retrain", "dvc", "stage"])
def test_sigterm_leaves_no_process_and_no_lock(workspace, stopped):
    def stage_with_children():
        for each in processes_in(workspace):
            # Its children are Prefect's server, a worker and multiprocessing's own.
            if "train_all" in (each.info["cmdline"] or ()) and len(each.children()) >= 3:
                return each
        return None

    set_params(workspace, "holes", **QUICK)
    write_drilling(workspace / "data/holes", drills())
    command = ("toolwear", "retrain") if stopped == "retrain" else ("dvc", "repro")
    with started(workspace, *command, TOOLWEAR_WORKERS="1") as outermost:
        stage = until(stage_with_children, "training", 180)
        (stage if stopped == "stage" else outermost).send_signal(signal.SIGTERM)
        assert outermost.wait(60) != 0
    until(lambda: not processes_in(workspace), "every process to end")
    assert is_free(workspace)
    assert not any(json.loads((workspace / ".dvc/tmp/rwlock").read_text()).values())
    assert not (workspace / "models/holes.zip").exists()
