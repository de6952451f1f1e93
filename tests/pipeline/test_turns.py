"""Runs that meet, and runs that are stopped."""

import fcntl
import json
import re
import shutil
import signal
import subprocess
from contextlib import ExitStack

import psutil
import pytest

from tests.pipeline.shop import QUICK, drills, run, set_params, started, write_drilling
from tests.service.rig import until
from toolwear_training.pipeline.turns import turn

pytestmark = pytest.mark.slow


@pytest.fixture
def dead_run():
    """As DVC's rwlock names it, with a PID that another program has now."""
    with subprocess.Popen([shutil.which("cat")], stdin=subprocess.PIPE) as other:
        yield {"pid": other.pid, "cmd": "dvc repro"}


def is_free(workspace):
    with (workspace / ".toolwear/turn").open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def processes_in(workspace):
    return [each for each in psutil.process_iter(["cwd", "cmdline"]) if each.info["cwd"] == str(workspace.resolve())]


def add_slow_stage(workspace):
    """It logs its start, and ends when the file `go` is there."""
    with (workspace / "dvc.yaml").open("a") as stages:
        stages.write("\n  slow:\n    cmd: echo ran >> log; until [ -e go ]; do sleep 0.1; done\n")
        stages.write("    always_changed: true\n    deps: [.toolwear/code.txt]\n")


def keep_shells(workspace):
    """As after a user's edit of each `cmd`: a shell stays between DVC and the stage."""
    path = workspace / "dvc.yaml"
    path.write_text(re.sub(r"cmd: exec (.*)", r"cmd: \1 && true", path.read_text()))


def leave_dvc_locks(workspace, **by_mode):
    (workspace / ".dvc/tmp").mkdir(exist_ok=True)
    (workspace / ".dvc/tmp/lock").touch()
    (workspace / ".dvc/tmp/rwlock").write_text(json.dumps(by_mode))


def dvc_locks(workspace):
    return {mode: held for mode, held in json.loads((workspace / ".dvc/tmp/rwlock").read_text()).items() if held}


@pytest.mark.parametrize("under_shells", [False, True])
def test_a_second_run_waits_even_where_dvc_cannot_see_the_first(workspace, under_shells):
    if under_shells:
        keep_shells(workspace)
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


def test_the_lock_of_a_dead_run_blocks_nothing_though_its_pid_is_in_use_again(workspace, dead_run):
    leave_dvc_locks(workspace, write={str(workspace / ".toolwear/code.txt"): dead_run})
    run(workspace, "dvc", "repro", "prepare")


def test_retrain_clears_what_a_run_left_that_was_killed_in_its_first_stages(workspace, dead_run):
    turn_file = str(workspace / ".toolwear/turn")
    leave_dvc_locks(workspace, write={turn_file: dead_run}, read={turn_file: [dead_run]})
    run(workspace, "toolwear", "retrain")


def test_a_run_that_waits_keeps_its_lock_though_its_pid_is_of_another_container(workspace, dead_run):
    with ExitStack() as later:
        with turn(workspace):
            later.enter_context(started(workspace, "dvc", "repro", "lock"))
            until(lambda: "Waiting until it ends" in (workspace / "dvc.log").read_text(), "the second run", 120)
            # Stopped, it can't take the turn and go on before its lock has been looked at.
            for each in processes_in(workspace):
                each.suspend()
                later.callback(each.kill)
                until(lambda each=each: each.status() == psutil.STATUS_STOPPED, "it to stop")
            elsewhere = {"write": {str(workspace / ".toolwear/turn"): dead_run}}
            leave_dvc_locks(workspace, **elsewhere)
        assert dvc_locks(workspace) == elsewhere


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


@pytest.mark.parametrize("stopped", ["retrain", "dvc", "dvc over shells", "stage"])
def test_sigterm_leaves_no_process_and_no_lock(workspace, stopped):
    def stage_with_children():
        for each in processes_in(workspace):
            # Its children are Prefect's server, a worker and multiprocessing's own.
            if "train_all" in (each.info["cmdline"] or ()) and len(each.children()) >= 3:
                return each
        return None

    set_params(workspace, "holes", **QUICK)
    write_drilling(workspace / "data/holes", drills())
    if stopped == "dvc over shells":
        keep_shells(workspace)
    command = ("toolwear", "retrain") if stopped == "retrain" else ("dvc", "repro")
    with started(workspace, *command, TOOLWEAR_WORKERS="1") as outermost:
        stage = until(stage_with_children, "training", 180)
        (stage if stopped == "stage" else outermost).send_signal(signal.SIGTERM)
        assert outermost.wait(60) != 0
    until(lambda: not processes_in(workspace), "every process to end")
    assert is_free(workspace)
    assert not dvc_locks(workspace)
    assert not (workspace / "models/holes.zip").exists()
