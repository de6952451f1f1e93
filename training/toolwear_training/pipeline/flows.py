"""Runs work as a Prefect flow, whose tasks go to local processes or to a Dask cluster."""

import functools
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from toolwear.errors import InputError
from toolwear_training.pipeline.loading import Run
from toolwear_training.pipeline.prefect_server import prepare_prefect, require_server

Result = TypeVar("Result")

# Each worker may come to hold its own TensorFlow.
_MOST_WORKERS = 8

logger = logging.getLogger(__name__)


def run_flow(name: str, work: Callable[[Run], Result], workspace: Path, *, run_name: str | None = None) -> Result:
    """Calls `work(run)` in a flow, where `run(function, jobs)` is a map that makes a task of each job."""
    prepare_prefect(workspace)
    from prefect import flow

    require_server()
    results = []

    # The result stays out of Prefect's hands, which would search it for futures and send it along with every task.
    @flow(name=name, flow_run_name=run_name, task_runner=_task_runner(), persist_result=False)
    def body() -> None:
        results.append(work(_run_tasks))

    with threadpool_limits(1):
        body()
    return results[0]


def _run_tasks(function: Callable[[Any], Result], jobs: Iterable[Any]) -> Iterator[Result]:
    from prefect import task
    from prefect.cache_policies import NO_CACHE

    name = getattr(getattr(function, "func", function), "__name__", "job").strip("_").replace("_", " ")
    submit = task(name=name, cache_policy=NO_CACHE, persist_result=False)(_call).submit
    futures = [submit(functools.partial(function, job)) for job in jobs]
    return (future.result() for future in futures)


def _call(job: Callable[[], Result]) -> Result:
    # Sums come out differently on different numbers of threads, and metrics must not depend on the machine's size.
    with threadpool_limits(1):
        return job()


def _task_runner() -> Any:
    if address := os.environ.get("TOOLWEAR_DASK_ADDRESS"):
        from distributed import Client
        from prefect_dask import DaskTaskRunner

        try:
            with Client(address, set_as_default=False) as cluster:
                logger.info("The Dask cluster has %d workers.", len(cluster.nthreads()))
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers ({error}). Check TOOLWEAR_DASK_ADDRESS.") from error
        return DaskTaskRunner(address=address)

    from joblib import cpu_count
    from prefect.task_runners import ProcessPoolTaskRunner

    workers = os.environ.get("TOOLWEAR_WORKERS") or str(min(cpu_count(), _MOST_WORKERS))
    if not workers.isdecimal() or int(workers) < 1:
        raise InputError(f"TOOLWEAR_WORKERS is {workers!r}. Give a number of processes, 1 or more.")
    return ProcessPoolTaskRunner(max_workers=int(workers))
