"""From a process's datasets to its bundle, unless the bundle at hand was trained on the same."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolwear.process import RULES
from toolwear_training.pipeline.files import code_hash, file_hash, value_hash, write_whole
from toolwear_training.pipeline.flows import Run
from toolwear_training.pipeline.jobs import Failures, Job, for_each, keep, run_jobs
from toolwear_training.pipeline.loading import lives_from, read_rows
from toolwear_training.pipeline.params import params_for
from toolwear_training.pipeline.provenance import Training, note_provenance, read_provenance, version_in
from toolwear_training.pipeline.workspace import bundle_path, data_hash, feature_cache, training_folders

# Fitting and scoring take seconds to import, and a run that has nothing to train needs neither.
if TYPE_CHECKING:
    from toolwear_training.scoring.nested import Trained


def train_processes(workspace: Path, names: Sequence[str], then: Callable[[str], None] = lambda name: None) -> Failures:
    """`then` is called for each process as soon as its bundle is up to date."""
    failures: Failures = {}
    due = for_each(names, lambda name: _due(workspace, name), failures)
    for_each([name for name, job in due.items() if job is None], then, failures)

    def finish(job: Job, trained: "Trained") -> None:
        _save(workspace, job, trained)
        then(job.name)

    jobs = [job for job in due.values() if job]
    return failures | run_jobs(workspace, "train" if any(job.rows for job in jobs) else None, train_job, jobs, finish)


def job_of(workspace: Path, name: str) -> Job:
    params = params_for(workspace, name)
    process, rows = read_rows(training_folders(workspace.resolve(), name))
    return Job(name, process, rows, params, data_hash(workspace, name), feature_cache(workspace))


def train_job(job: Job, run: Run = map) -> "Trained":
    """The candidates come later, so neither they nor their features are waited for."""
    from toolwear_training.pipeline.presets import apply_preset
    from toolwear_training.scoring.nested import train

    params = apply_preset(job.params | {"candidates": []})
    lives = lives_from(job.process, job.rows, params["features"], job.feature_cache, run)
    return train(job.name, job.process, lives, params, run=run, data_hash=job.data_hash)


def current_training(workspace: Path, name: str) -> Training | None:
    """What the bundle was trained on, if DVC's hashes show that nothing has changed since. No dataset is read."""
    noted = _with_same_recipe(workspace, name)
    return noted if noted and noted.data_hash == data_hash(workspace, name) else None


def _due(workspace: Path, name: str) -> Job | None:
    noted = current_training(workspace, name)
    if noted and noted.data_hash:
        return None
    job, noted = job_of(workspace, name), _with_same_recipe(workspace, name)
    if noted and noted.passes == _passes_hash(job):
        note_provenance(workspace, name, trained=dataclasses.replace(noted, data_hash=job.data_hash))
        return None
    return job


def _with_same_recipe(workspace: Path, name: str) -> Training | None:
    noted = read_provenance(workspace, name).trained
    now = version_in(bundle_path(workspace, name), name), _recipe_hash(params_for(workspace, name))
    return noted if noted and (noted.version, noted.recipe) == now else None


def _save(workspace: Path, job: Job, trained: "Trained") -> None:
    from toolwear.models.bundle import pack

    path = bundle_path(workspace, job.name)
    write_whole(path, pack(trained.bundle))
    version, has_wear_model = version_in(path, job.name), trained.bundle.estimator is not None
    assert version
    training = Training(version, _recipe_hash(job.params), _passes_hash(job), job.data_hash, has_wear_model)
    keep(workspace, job.name, "trained", training.key, trained)
    note_provenance(workspace, job.name, trained=training)


def _recipe_hash(params: dict[str, Any]) -> str:
    return value_hash(code_hash("toolwear", "toolwear_training"), params | {"candidates": []})


def _passes_hash(job: Job) -> str:
    """Of the rules, only whether there is a limit counts: without one, no wear is learned."""
    sensors = {key: value for key, value in vars(job.process).items() if key not in RULES}
    rows = [(row.pass_, row.wear_um, row.judged, row.recorded, row.file and file_hash(row.file)) for row in job.rows]
    return value_hash(sensors, job.process.severe_above_um is None, rows)
