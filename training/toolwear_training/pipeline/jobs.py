"""The work on one process as a job, and many such jobs in one flow."""

import functools
import logging
import pickle
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from toolwear.datasets.dataset import Row
from toolwear.errors import ToolwearError
from toolwear.process import Process
from toolwear_training.pipeline.files import write_whole
from toolwear_training.pipeline.flows import Run, run_flow, run_here
from toolwear_training.pipeline.workspace import state_folder

Result = TypeVar("Result")
Failures = dict[str, Exception]
"""By process. One that fails holds up no other."""

_SMALL_PASSES = 300
"""With no more, and no signal files, a fold takes hardly longer than Prefect takes to record it as a task."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """All that a worker needs, since it may have nothing of the workspace but `data/`."""

    name: str
    process: Process
    rows: Sequence[Row]
    params: dict[str, Any]
    data_hash: str
    feature_cache: Path

    @property
    def is_small(self) -> bool:
        return len(self.rows) <= _SMALL_PASSES and not any(row.file for row in self.rows)


AnyJob = TypeVar("AnyJob", bound=Job)


class _JobsFailedError(Exception):
    """Ends a flow, so that Prefect shows it as failed."""


def for_each(names: Iterable[str], work: Callable[[str], Result], failures: Failures) -> dict[str, Result]:
    """The results of the processes that didn't fail. Those that did join `failures`."""
    results = {name: _attempt(work, name) for name in names if name not in failures}
    failures |= {name: result for name, result in results.items() if isinstance(result, Exception)}
    return {name: result for name, result in results.items() if not isinstance(result, Exception)}


def run_jobs(
    workspace: Path,
    flow: str | None,
    work: Callable[..., Result],
    jobs: Sequence[AnyJob],
    finish: Callable[[AnyJob, Result], None],
) -> Failures:
    """Calls `work(job, run=run)`, and `finish(job, result)` here as soon as each is done.

    Among several jobs, a small one is a single task. Any other spreads its own folds and batches over the workers.
    With no `flow`, all is done in this process.
    """
    if not jobs:
        return {}
    failures: Failures = {}
    whole = [job for job in jobs if job.is_small and len(jobs) > 1]
    spread = [job for job in jobs if not (job.is_small and len(jobs) > 1)]

    def settle(job: AnyJob, result: Result | Exception) -> None:
        outcome = result if isinstance(result, Exception) else _attempt(functools.partial(finish, job), result)
        if isinstance(outcome, Exception):
            failures[job.name] = outcome

    def body(run: Run) -> None:
        for job, result in zip(whole, run(functools.partial(_attempt, work), whole), strict=True):
            settle(job, result)
        for job in spread:
            settle(job, _attempt(functools.partial(work, run=run), job))
        if failures:
            raise _JobsFailedError("; ".join(f"{name}: {error}" for name, error in failures.items()))

    with suppress(_JobsFailedError):
        if flow:
            run_flow(flow, body, workspace, run_name=jobs[0].name if len(jobs) == 1 else f"{len(jobs)} processes")
        else:
            run_here(body)
    return failures


def say_failure(name: str, error: Exception) -> None:
    """A user's mistake needs no traceback."""
    logger.error("%s: %s", name, error, exc_info=None if isinstance(error, ToolwearError) else error)


def keep(workspace: Path, name: str, kind: str, key: str, result: object) -> None:
    """Caches one result of each kind for a process. Only this workspace reads it, so it may be a pickle."""
    write_whole(_kept_path(workspace, name, kind), key.encode() + b"\n" + pickle.dumps(result))


def kept(workspace: Path, name: str, kind: str, key: str) -> Any | None:
    """None unless it was kept under this key, which must name the code too."""
    try:
        with _kept_path(workspace, name, kind).open("rb") as file:
            return pickle.load(file) if file.readline().strip() == key.encode() else None
    except (FileNotFoundError, EOFError, pickle.UnpicklingError, ImportError, AttributeError):
        return None  # The last two follow the upgrade of a library.


def _kept_path(workspace: Path, name: str, kind: str) -> Path:
    return state_folder(workspace) / "results" / f"{name}.{kind}"


def _attempt(work: Callable[[Any], Result], subject: Any) -> Result | Exception:
    try:
        return work(subject)
    except Exception as error:  # noqa: BLE001
        return error
