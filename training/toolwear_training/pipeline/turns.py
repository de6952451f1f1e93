"""One run at a time in a workspace, and nothing left behind by a run that is stopped.

DVC's own lock names a PID, which means nothing in another container or after a restart. This one is the kernel's
`flock`, which holds wherever the folder is shared and ends with its holder.
"""

import fcntl
import json
import logging
import os
import shutil
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from toolwear_training.pipeline.workspace import state_folder

_HELD = "TOOLWEAR_HOLDS_WORKSPACE"
"""Tells a holder's children not to wait for it."""
_POLL_S = 0.1

logger = logging.getLogger(__name__)


@contextmanager
def turn(workspace: Path) -> Iterator[None]:
    """Waits until no other run uses the workspace."""
    if _is_held(workspace):
        yield
        return
    with _turn_file(workspace).open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            logger.warning("Another run is using this workspace. Waiting until it ends.")
            fcntl.flock(file, fcntl.LOCK_EX)
        # DVC inherits the lock, and so keeps it if this process is killed outright.
        os.set_inheritable(file.fileno(), True)
        shutil.rmtree(_marks(workspace), ignore_errors=True)
        _clear_dvc_locks(workspace)
        os.environ[_HELD] = str(workspace.resolve())
        try:
            yield
        finally:
            del os.environ[_HELD]
            _clear_dvc_locks(workspace)


def hold_turn_for_dvc(workspace: Path) -> None:
    """The `lock` stage. It ends once it has the turn, and leaves a child that keeps it for as long as DVC runs."""
    if _is_held(workspace) or "DVC_STAGE" not in os.environ:
        return
    dvc = _callers()[-1]
    with ExitStack() as held:
        with _waiting_file(workspace).open("a") as waiting:
            fcntl.flock(waiting, fcntl.LOCK_SH)
            held.enter_context(turn(workspace))
        if os.fork():
            os._exit(0)
        # Whoever reads DVC's output must not wait for this process too.
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(nowhere, stream)
        _wait_until_one_ends([dvc])


def end_with_caller() -> None:
    """DVC passes no signal on to its stage, so the stage looks for itself."""
    callers = _callers()

    def watch() -> None:
        _wait_until_one_ends(callers)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()


def mark_done(workspace: Path, stage: str, *, done: bool = True) -> None:
    """Under the DVC that runs this stage, .dvc/stage.sh skips a stage whose work is done."""
    mark = _marks(workspace) / f"{stage}.{_callers()[-1].pid}"
    mark.parent.mkdir(exist_ok=True)
    if done:
        mark.touch()
    else:
        mark.unlink(missing_ok=True)


def _callers() -> list[psutil.Process]:
    """The parent, and on up to DVC where shells stay between the two, as they do under a `cmd` with no `exec`.

    DVC names the stage in the environment of its command, so it is the first ancestor whose own doesn't name it.
    """
    stage, callers = os.environ.get("DVC_STAGE"), []
    for ancestor in psutil.Process().parents():
        callers.append(ancestor)
        try:
            if stage is None or ancestor.environ().get("DVC_STAGE") != stage:
                break
        except psutil.Error:
            break
    # The first process of a container has no parent, and so none that could end.
    return callers or [psutil.Process()]


def _wait_until_one_ends(processes: list[psutil.Process]) -> None:
    with suppress(psutil.NoSuchProcess):
        while all(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in processes):
            time.sleep(_POLL_S)


def _is_held(workspace: Path) -> bool:
    """By an ancestor: a toolwear command, or a DVC that is past its `lock` stage."""
    is_later_stage = os.environ.get("DVC_STAGE", "lock") != "lock"
    holders = [os.environ.get(_HELD), os.environ.get("DVC_ROOT") if is_later_stage else None]
    return any(holder and Path(holder).resolve() == workspace.resolve() for holder in holders)


def _turn_file(workspace: Path) -> Path:
    path = state_folder(workspace) / "turn"
    if not path.exists():
        path.write_text("A run holds a lock on this file.\n")  # DVC warns of an output that is empty.
    return path


def _waiting_file(workspace: Path) -> Path:
    """A `lock` stage holds a shared lock on it until it has the turn."""
    return state_folder(workspace) / "waiting"


def _marks(workspace: Path) -> Path:
    return state_folder(workspace) / "done"


def _clear_dvc_locks(workspace: Path) -> None:
    """No stage runs now, so DVC's locks are those of dead runs, except where a run waits in its `lock` stage.

    After a run that ended well it writes nothing, since the user may be copying or deleting the workspace already.
    """
    rwlock = workspace / ".dvc/tmp/rwlock"
    # BlockingIOError: a command such as `dvc push` is at work, and the locks may be its own.
    with suppress(FileNotFoundError, BlockingIOError), rwlock.with_name("lock").open() as command_lock:
        fcntl.flock(command_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        try:
            locks = json.loads(rwlock.read_text())
        except json.JSONDecodeError:  # DVC was killed while it wrote them.
            rwlock.unlink()
            return
        writers = locks.get("write", {}).items()
        waited_for = [path for path, by in writers if path.endswith("/.toolwear/turn") and _is_waiting(workspace, by)]
        live = {mode: {path: held[path] for path in waited_for if path in held} for mode, held in locks.items()}
        if live != locks:
            rwlock.write_text(json.dumps(live))


def _is_waiting(workspace: Path, holder: dict[str, Any]) -> bool:
    """Whether the DVC that has locked the output of `lock` is alive: its PID may be another program's by now."""
    with _waiting_file(workspace).open("a") as waiting:
        try:
            fcntl.flock(waiting, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    # Its stage may be still starting.
    try:
        return any(Path(word).name == "dvc" for word in psutil.Process(holder["pid"]).cmdline())
    except psutil.Error:
        return False
