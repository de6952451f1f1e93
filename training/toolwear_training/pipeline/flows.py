"""Runs work as a Prefect flow, whose tasks go to local processes or to a Dask cluster.

Flows report to the server that PREFECT_API_URL names, or else to a temporary one that Prefect starts on loopback.
"""

import atexit
import functools
import gc
import importlib
import multiprocessing
import os
import signal
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from toolwear.errors import InputError
from toolwear_training.pipeline.workspace import state_folder

Result = TypeVar("Result")
Run = Callable[..., Iterable]
"""A map over picklable jobs: `run(function, jobs)`."""

PARENT_RUN = "TOOLWEAR_PARENT_FLOW_RUN"
"""Carries the id of a `retrain` flow run through DVC to the stages, whose flows become its children."""

_MOST_WORKERS = 8  # Each may come to hold its own TensorFlow.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # At Python's 700, a sixth of the time to start goes on collecting garbage.
_BODY: ContextVar[Callable[[], None]] = ContextVar("body")


def prepare_libraries(workspace: Path) -> None:
    """They read their settings when they are imported, so this comes first. What the user has set stands."""
    defaults = {
        "PREFECT_HOME": str(state_folder(workspace) / "prefect"),
        "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
        "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "300",
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
        "PREFECT_LOGGING_EXTRA_LOGGERS": "toolwear_training",
        "PREFECT_LOGGING_TO_API_WHEN_MISSING_FLOW": "ignore",
        # Whoever calls a flow reports its failure, and a user's mistake needs no traceback.
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
        "KERAS_HOME": str(state_folder(workspace) / "keras"),
        "TF_CPP_MIN_LOG_LEVEL": "2",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    os.environ.update(defaults | dict(os.environ))
    # A plant's proxy can't reach this machine's loopback.
    os.environ["no_proxy"] = f"127.0.0.1,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}".rstrip(",")
    _prepare_process()


def has_shared_server() -> bool:
    return bool(os.environ.get("PREFECT_API_URL"))


def require_server() -> None:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise InputError(f"The Prefect server doesn't answer ({error}). Check PREFECT_API_URL, or unset it.")


def run_flow(
    name: str, work: Callable[[Run], Result], workspace: Path, *, run_name: str, small: bool = False, **parameters: Any
) -> Result:
    """Calls `work(run)` in a flow, where `run(function, jobs)` is a map that makes a task of each job.

    `small` work takes less time than the start of a temporary server. With no shared one, it is done with no flow.
    """
    prepare_libraries(workspace)
    if small and not has_shared_server():
        _import_fitting()
        return _on_one_thread(functools.partial(work, map))
    results = []
    with ExitStack() as workers:
        address = os.environ.get("TOOLWEAR_DASK_ADDRESS")
        runner, call = (_dask_runner(address), _on_one_thread) if address else workers.enter_context(_local_runner())

        from prefect import flow, flow_engine

        def body() -> None:
            # Prefect waits for every task before a flow ends, so the workers of one that has failed go first.
            with workers:
                results.append(_on_one_thread(functools.partial(work, functools.partial(_run_tasks, call))))

        _BODY.set(body)
        _import_fitting()
        require_server()
        the_flow = flow(name=name, task_runner=runner, persist_result=False)(_run_body)
        flow_engine.run_flow(the_flow, _create_run(the_flow, run_name, parameters))
    return results[0]


def add_artifact(key: str, markdown: str, description: str) -> None:
    """To the flow run, if there is one."""
    if _BODY.get(None):
        from prefect.artifacts import create_markdown_artifact

        create_markdown_artifact(markdown, key, description)


def _run_body(process: str = "", data_hash: str = "", params: dict[str, Any] | None = None) -> None:
    """Prefect shows these parameters. It sends a flow's function to Dask with each task, so that holds no work."""
    _BODY.get()()


def _create_run(the_flow: Any, name: str, parameters: dict[str, Any]) -> Any:
    """Prefect links a child to its parent by a task run of the parent."""
    from prefect import get_client, task

    with get_client(sync_client=True) as client:
        link = None
        if parent := os.environ.get(PARENT_RUN):
            stand_in = task(name=the_flow.name)(_run_body)
            link = client.create_task_run(stand_in, uuid.UUID(parent), name, name=f"{the_flow.name} {name}").id
        return client.create_flow_run(the_flow, name, parameters, parent_task_run_id=link)


def _run_tasks(call: Callable[..., Any], function: Callable[[Any], Result], jobs: Iterable[Any]) -> Iterator[Result]:
    from prefect import task
    from prefect.cache_policies import NO_CACHE

    name = getattr(function, "func", function).__name__.strip("_").replace("_", " ")
    as_task, futures = task(name=name, cache_policy=NO_CACHE, persist_result=False)(call), []
    for number, job in enumerate(jobs, 1):
        subject = job[0] if isinstance(job, tuple) and isinstance(job[0], str) else getattr(job, "name", number)
        run_name = f"{name}: {subject}".replace("{", "{{").replace("}", "}}")
        futures.append(as_task.with_options(task_run_name=run_name).submit(functools.partial(function, job)))
    return (future.result() for future in futures)


def _on_one_thread(job: Callable[[], Result]) -> Result:
    # Sums come out differently on different numbers of threads, and metrics must not depend on the machine's size.
    with threadpool_limits(1):
        return job()


def _dask_runner(address: str) -> Any:
    from distributed import Client
    from prefect_dask import DaskTaskRunner

    if not has_shared_server():
        raise InputError("TOOLWEAR_DASK_ADDRESS needs PREFECT_API_URL too: a server that the workers can reach.")
    try:
        Client(address, set_as_default=False).close()
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers ({error}). Check TOOLWEAR_DASK_ADDRESS.") from error
    return DaskTaskRunner(address=address)


@contextmanager
def _local_runner() -> Iterator[tuple[Any, Callable[..., Any]]]:
    """Each task is a thread that hands its job to a worker, which spares every worker the import of Prefect."""
    from joblib import cpu_count

    count = os.environ.get("TOOLWEAR_WORKERS") or str(min(cpu_count(), _MOST_WORKERS))
    if not count.isdecimal() or int(count) < 1:
        raise InputError(f"TOOLWEAR_WORKERS is {count!r}. Give a number of processes, 1 or more.")
    spawning = multiprocessing.get_context("spawn")
    lifeline, held_end = spawning.Pipe(duplex=False)
    with ProcessPoolExecutor(int(count), spawning, _begin_worker, (lifeline,)) as pool, held_end:
        for _ in range(int(count)):
            pool.submit(_import_fitting)

        from prefect.task_runners import ThreadPoolTaskRunner

        # The spare threads have the next jobs ready while Prefect records the last.
        yield ThreadPoolTaskRunner(max_workers=2 * int(count)), lambda job: pool.submit(_on_one_thread, job).result()


def _import_fitting() -> None:
    """`threadpool_limits` reaches only the libraries that are loaded."""
    importlib.import_module("toolwear_training.scoring.nested")


def _prepare_process() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # The last collection would walk every imported library, to free what the exit frees.
    tqdm.set_lock(threading.RLock())  # Its own lock is a semaphore, which a process that is killed would leak.


def _begin_worker(lifeline: Connection) -> None:
    """The worker ends when the parent closes the other end of the pipe, as it does however it dies."""

    def watch() -> None:
        with suppress(EOFError):
            lifeline.recv()
        os.kill(os.getpid(), signal.SIGKILL)

    _prepare_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=watch, daemon=True).start()
