"""Runs work as a Prefect flow, whose tasks go to local processes or to a Dask cluster.

Flows report to the server that PREFECT_API_URL names, or else to one on loopback that lives as long as this process.
"""

import atexit
import functools
import gc
import importlib
import logging
import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from toolwear.errors import InputError
from toolwear_training.pipeline.workspace import state_folder

Result = TypeVar("Result")
Run = Callable[..., Iterable]
"""A map over picklable jobs: `run(function, jobs)`."""

_MOST_WORKERS = 8  # Each may come to hold its own TensorFlow.
_SERVER_PATIENCE_S = 10  # To store the last events, once it is told to stop.
_OBJECTS_BETWEEN_COLLECTIONS = 100_000  # At Python's 700, a sixth of the time to start goes on collecting garbage.
_BODY: ContextVar[Callable[[], None]] = ContextVar("body")
_SPAWNING = multiprocessing.get_context("spawn")

logger = logging.getLogger(__name__)


def run_flow(name: str, work: Callable[[Run], Result], workspace: Path, *, run_name: str | None = None) -> Result:
    """Calls `work(run)` in a flow, where `run(function, jobs)` is a map that makes a task of each job."""
    prepare_prefect(workspace)
    results = []
    with ExitStack() as workers:
        if address := os.environ.get("TOOLWEAR_DASK_ADDRESS"):
            runner, call = _dask_runner(address), _call
        else:
            runner, call = workers.enter_context(_local_runner())

        from prefect import flow

        def body() -> None:
            # Prefect waits for every task before a flow ends, so the workers of one that is stopped go first.
            with workers:
                results.append(work(functools.partial(_run_tasks, call)))

        in_a_flow = flow(name=name, flow_run_name=run_name, task_runner=runner, persist_result=False)(_run_body)
        _warm_up()
        require_server()
        _BODY.set(body)
        with threadpool_limits(1):
            in_a_flow()
    return results[0]


def run_here(work: Callable[[Run], Result]) -> Result:
    """As `run_flow`, for work that takes less time than the start of a flow."""
    _warm_up()
    return _call(functools.partial(work, map))


def _run_body() -> None:
    """Prefect sends a flow's function to Dask with each task, so it must hold neither the work nor its result."""
    _BODY.get()()


def prepare_libraries(workspace: Path) -> None:
    """They read their settings when they are imported, so this comes first. What the user has set stands."""
    defaults = {
        "PREFECT_HOME": str(state_folder(workspace) / "prefect"),
        # Whoever calls a flow reports its failure, and a user's mistake needs no traceback.
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
        "KERAS_HOME": str(state_folder(workspace) / "keras"),
        "TF_CPP_MIN_LOG_LEVEL": "2",
        "OMP_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
    }
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    os.environ.update(defaults | dict(os.environ))


def prepare_prefect(workspace: Path) -> None:
    """It returns at once: a server takes seconds to start, which the caller can spend on its own imports."""
    prepare_libraries(workspace)
    if os.environ.get("PREFECT_API_URL"):
        return
    if os.environ.get("TOOLWEAR_DASK_ADDRESS"):
        raise InputError("TOOLWEAR_DASK_ADDRESS needs PREFECT_API_URL too: a server that the workers can reach.")
    os.environ.update(PREFECT_API_URL=_start_server(), PREFECT_API_REQUEST_TIMEOUT="300")
    # A plant's proxy can't reach this machine's loopback.
    os.environ["no_proxy"] = f"127.0.0.1,{os.environ.get('no_proxy') or os.environ.get('NO_PROXY', '')}".rstrip(",")


def require_server() -> None:
    from prefect import get_client

    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise InputError(f"The Prefect server doesn't answer ({error}). Check PREFECT_API_URL, or unset it.")


def _run_tasks(call: Callable[..., Any], function: Callable[[Any], Result], jobs: Iterable[Any]) -> Iterator[Result]:
    from prefect import task
    from prefect.cache_policies import NO_CACHE

    name = getattr(getattr(function, "func", function), "__name__", "job").strip("_").replace("_", " ")
    submit = task(name=name, cache_policy=NO_CACHE, persist_result=False)(call).submit
    futures = [submit(functools.partial(function, job)) for job in jobs]
    return (future.result() for future in futures)


def _call(job: Callable[[], Result]) -> Result:
    # Sums come out differently on different numbers of threads, and metrics must not depend on the machine's size.
    with threadpool_limits(1):
        return job()


def _dask_runner(address: str) -> Any:
    from distributed import Client
    from prefect_dask import DaskTaskRunner

    try:
        with Client(address, set_as_default=False) as cluster:
            logger.info("The Dask cluster has %d workers.", len(cluster.nthreads()))
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers ({error}). Check TOOLWEAR_DASK_ADDRESS.") from error
    return DaskTaskRunner(address=address)


@contextmanager
def _local_runner() -> Iterator[tuple[Any, Callable[..., Any]]]:
    """Each task is a thread that hands its job to a worker, which spares every worker the import of Prefect."""
    count = _worker_count()
    lifeline, held_end = _SPAWNING.Pipe(duplex=False)
    with ProcessPoolExecutor(count, _SPAWNING, _begin_child, (lifeline, signal.SIGKILL)) as pool, held_end:
        for _ in range(count):
            pool.submit(_warm_up)

        def call(job: Callable[[], Result]) -> Result:
            return pool.submit(_call, job).result()

        from prefect.task_runners import ThreadPoolTaskRunner

        # The spare threads have the next jobs ready while Prefect records the last.
        yield ThreadPoolTaskRunner(max_workers=2 * count), call


def _worker_count() -> int:
    from joblib import cpu_count

    count = os.environ.get("TOOLWEAR_WORKERS") or str(min(cpu_count(), _MOST_WORKERS))
    if not count.isdecimal() or int(count) < 1:
        raise InputError(f"TOOLWEAR_WORKERS is {count!r}. Give a number of processes, 1 or more.")
    return int(count)


def _warm_up() -> None:
    """Imports the fitting code while Prefect's server starts. Only the libraries that are loaded can be limited."""
    importlib.import_module("toolwear_training.scoring.nested")


def _begin_child(lifeline: Connection, ending: signal.Signals) -> None:
    """The child gets this signal when the parent closes the other end of the pipe, as it does however it dies."""

    def watch() -> None:
        with suppress(EOFError):
            lifeline.recv()
        os.kill(os.getpid(), ending)

    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=watch, daemon=True).start()


def _start_server() -> str:
    """Unlike Prefect's own temporary server, it starts in the background and never outlives this process."""
    lifeline, held_end = _SPAWNING.Pipe(duplex=False)
    # Early calls wait in the socket's queue.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = _SPAWNING.Process(target=_serve, args=(listener, lifeline))
        server.start()
        # Registered before Prefect's own exit handlers, so it runs after they have sent the last logs and events.
        atexit.register(_stop, server, held_end)
        return f"http://127.0.0.1:{listener.getsockname()[1]}/api"


def _serve(listener: socket.socket, lifeline: Connection) -> None:
    _begin_child(lifeline, signal.SIGTERM)
    os.environ.update(PREFECT_UI_ENABLED="false", PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false")

    import uvicorn
    from prefect.server.api.server import create_app

    application = create_app(ephemeral=True, final=True)
    uvicorn.Server(uvicorn.Config(application, log_level="error")).run([listener])


def _stop(server: multiprocessing.process.BaseProcess, held_end: Connection) -> None:
    held_end.close()
    server.join(_SERVER_PATIENCE_S)
    server.kill()
