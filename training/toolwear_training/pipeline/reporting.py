"""`reports/P/`: the held-out score under today's rules, with the candidates if they have been scored."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from toolwear.datasets.dataset import find_file
from toolwear.process_file import read_process
from toolwear_training.pipeline.files import value_hash, write_whole
from toolwear_training.pipeline.flows import Run
from toolwear_training.pipeline.jobs import Failures, Job, for_each, keep, kept, run_jobs, say_failure
from toolwear_training.pipeline.loading import lives_from
from toolwear_training.pipeline.params import params_for
from toolwear_training.pipeline.provenance import note_provenance, read_provenance
from toolwear_training.pipeline.train import current_training, job_of, train_job
from toolwear_training.pipeline.workspace import bundle_path, dataset_folder, reports_folder

if TYPE_CHECKING:
    from toolwear_training.scoring.candidates import Candidates
    from toolwear_training.scoring.nested import Trained

FILES = ("report.html", "metrics.json", "predictions.csv", "summary.json", "held_out.svg")
_MOST_DRAWN_IN_TURN = 8
"""More reports than this are worth the start of a flow."""
_MOST_PASSES_FITTED_IN_TURN = 100
"""And so is fitting on more passes than this, or on signal files."""


@dataclass(frozen=True)
class ReportHeading:
    version: str
    verdict: str | None = None
    serves: bool | None = None
    """None until the gate has judged this version."""


@dataclass(frozen=True)
class ReportJob(Job):
    heading: ReportHeading
    bundle: bytes
    trained: "Trained | None"
    """None where the cache lacks it, as in a clone."""
    candidates: "Candidates | None"
    scores_candidates: bool
    trained_key: str
    candidates_key: str


@dataclass(frozen=True)
class ReportFiles:
    files: dict[str, bytes]
    trained: "Trained | None"
    candidates: "Candidates | None"
    """These two are None unless they were computed for this report."""


def report_processes(workspace: Path, names: Sequence[str], *, score_candidates: bool) -> Failures:
    """Each process's bundle must be up to date."""
    failures: Failures = {}
    due = for_each(names, lambda name: _due(workspace, name, score_candidates), failures)
    jobs = [job for job in due.values() if job]
    flow = "report" if _is_worth_a_flow(jobs) else None
    return failures | run_jobs(workspace, flow, _report, jobs, lambda job, report: _save(workspace, job, report))


def _is_worth_a_flow(jobs: Sequence[ReportJob]) -> bool:
    to_fit = [row for job in jobs if job.scores_candidates or job.trained is None for row in job.rows]
    return (
        len(jobs) > _MOST_DRAWN_IN_TURN or len(to_fit) > _MOST_PASSES_FITTED_IN_TURN or any(row.file for row in to_fit)
    )


def _due(workspace: Path, name: str, score_candidates: bool) -> ReportJob | None:
    training, noted = current_training(workspace, name), read_provenance(workspace, name)
    assert training
    heading = ReportHeading(training.version)
    if (judged := noted.registered) and judged.version == training.version:
        heading = ReportHeading(training.version, judged.verdict, judged.serving == training.version)
    named = params_for(workspace, name)["candidates"] if training.has_wear_model else None
    candidates_key = value_hash(training.key, named) if named else ""

    process = read_process(find_file(dataset_folder(workspace, name), "process.yaml"))
    enough = [candidates_key] if score_candidates else [candidates_key, ""]
    is_current = noted.reported in (value_hash(process, heading, training.key, each) for each in enough)
    if is_current and all((reports_folder(workspace, name) / file).is_file() for file in FILES):
        return None
    candidates = kept(workspace, name, "candidates", candidates_key)
    return ReportJob(
        **vars(job_of(workspace, name)),
        heading=heading,
        bundle=bundle_path(workspace, name).read_bytes(),
        trained=kept(workspace, name, "trained", training.key),
        candidates=candidates,
        scores_candidates=bool(score_candidates and named and not candidates),
        trained_key=training.key,
        candidates_key=candidates_key,
    )


def _report(job: ReportJob, run: Run = map) -> ReportFiles:
    from toolwear.models.bundle import unpack
    from toolwear_training.scoring.nested import rescored

    bundle = job.trained.bundle if job.trained else unpack(job.bundle)
    as_trained = replace(job, process=bundle.process)
    trained = job.trained or replace(train_job(as_trained, run), bundle=bundle)
    candidates = _scored_candidates(as_trained, run) if job.scores_candidates else None
    today = trained
    if job.process != bundle.process:
        lives = lives_from(job.process, job.rows, bundle.params["features"], job.feature_cache, run)
        today = rescored(trained, job.process, lives)
    return ReportFiles(_files(job, today, candidates or job.candidates), None if job.trained else trained, candidates)


def _scored_candidates(job: Job, run: Run) -> "Candidates | None":
    """None if they fail, which must not cost the model its report."""
    from tqdm import tqdm

    from toolwear_training.pipeline.presets import apply_preset
    from toolwear_training.scoring.candidates import score_candidates

    def shown(work: object, jobs: Sequence) -> tqdm:
        return tqdm(run(work, jobs), "Scoring candidates", len(jobs), leave=False, disable=None)

    try:
        params = apply_preset(job.params)
        lives = lives_from(job.process, job.rows, params["features"], job.feature_cache, run)
        return score_candidates(job.process, lives, params, shown)
    except Exception as error:  # noqa: BLE001
        say_failure(f"{job.name}'s candidates are left out of its report", error)
        return None


def _files(job: ReportJob, trained: "Trained", candidates: "Candidates | None") -> dict[str, bytes]:
    from toolwear_training.scoring.report import write_reports

    with tempfile.TemporaryDirectory() as folder:
        write_reports(Path(folder), trained, candidates, **vars(job.heading))
        return {file: Path(folder, file).read_bytes() for file in FILES}


def _save(workspace: Path, job: ReportJob, report: ReportFiles) -> None:
    if report.trained:
        keep(workspace, job.name, "trained", job.trained_key, report.trained)
    if report.candidates:
        keep(workspace, job.name, "candidates", job.candidates_key, report.candidates)
    for file, content in report.files.items():
        write_whole(reports_folder(workspace, job.name) / file, content)
    candidates_key = job.candidates_key if report.candidates or job.candidates else ""
    note_provenance(workspace, job.name, reported=value_hash(job.process, job.heading, job.trained_key, candidates_key))
