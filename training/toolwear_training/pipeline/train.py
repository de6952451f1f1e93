"""From a process's datasets to its bundle, and to its reports under today's rules."""

import functools
import json
import logging
import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from tqdm import tqdm

from toolwear.datasets.dataset import Row
from toolwear.errors import ToolwearError
from toolwear.models.bundle import pack, unpack
from toolwear.process import RULES, Process
from toolwear_training.pipeline.files import code_hash, file_hash, value_hash, write_whole
from toolwear_training.pipeline.flows import Run, add_artifact, run_flow
from toolwear_training.pipeline.loading import lives_from, read_rows
from toolwear_training.pipeline.params import params_for
from toolwear_training.pipeline.presets import apply_preset
from toolwear_training.pipeline.register import mark_summary, read_registration
from toolwear_training.pipeline.workspace import (
    bundle_path,
    data_hash,
    feature_cache,
    reports_folder,
    state_folder,
    training_folders,
)
from toolwear_training.scoring import nested

Result = TypeVar("Result")

_SMALL_PASSES = 300
"""With no more, and no signal files, training takes less time than the start of Prefect and of the workers."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Inputs:
    workspace: Path
    name: str
    params: dict[str, Any]
    process: Process
    rows: Sequence[Row]

    @functools.cached_property
    def key(self) -> str:
        """Of all that is learned from. Of the rules, only whether there is a limit counts: wear needs one."""
        sensors = {key: value for key, value in vars(self.process).items() if key not in RULES}
        rows = [(r.pass_, r.wear_um, r.judged, r.recorded, r.file and file_hash(r.file)) for r in self.rows]
        code = code_hash("toolwear", "toolwear_training")
        params: dict[str, Any] = self.params | {"candidates": []}
        return value_hash(code, params, sensors, self.process.severe_above_um is None, rows)


def train_process(workspace: Path, name: str) -> None:
    """Writes `models/P.zip`. After a change of the rules alone, it is the same bundle."""
    inputs = _read_inputs(workspace, name)
    trained = _cached(inputs, "trained", inputs.key) or _in_flow("train", inputs, functools.partial(_train, inputs))
    write_whole(bundle_path(workspace, name), pack(trained.bundle))


def report_process(workspace: Path, name: str) -> None:
    """Writes `reports/P/`. It fits only what the cache lacks: the candidates, and in a clone the folds too."""
    from toolwear_training.scoring.report import write_reports

    inputs, bundle = _read_inputs(workspace, name), unpack(bundle_path(workspace, name).read_bytes())
    noted, folder = read_registration(workspace, name), reports_folder(workspace, name)
    named = inputs.params["candidates"] if bundle.estimator else None
    candidates_key = value_hash(inputs.key, named, bundle.process.thresholds_um)
    cached, cached_candidates = _cached(inputs, "trained", inputs.key), _cached(inputs, "candidates", candidates_key)

    def report(run: Run) -> None:
        if noted:
            add_artifact("gate-verdict", noted.outcome, f"The gate's verdict on {noted.version}")
        trained, candidates = replace(cached or _train(inputs, run), bundle=bundle), cached_candidates
        if trained.process != inputs.process:
            lives = lives_from(inputs.process, inputs.rows, bundle.params["features"], feature_cache(workspace), run)
            trained = nested.rescored(trained, inputs.process, lives)
        if named and not candidates:
            candidates = _score_candidates(replace(inputs, process=bundle.process), run)
            _cache(inputs, "candidates", candidates_key, candidates)
        version, verdict, serves = (noted.version, noted.verdict, noted.serves) if noted else (None, None, None)
        write_reports(folder, trained, candidates, version=version, verdict=verdict, serves=serves)
        mark_summary(workspace, name)
        figures = json.loads((folder / "summary.json").read_bytes())
        table = "".join(f"| {key} | {value} |\n" for key, value in figures.items())
        link = f"[report.html]({(folder / 'report.html').resolve().as_uri()})"
        add_artifact("report", f"| Figure | Value |\n|---|---|\n{table}\n{link}", f"The report of {name}")
        logger.info("%s: the report is %s.", name, folder / "report.html")

    _in_flow("report", inputs, report, fits=not cached or bool(named and not cached_candidates))


def _read_inputs(workspace: Path, name: str) -> _Inputs:
    params = params_for(workspace, name)
    return _Inputs(workspace, name, params, *read_rows(training_folders(workspace.resolve(), name)))


def _in_flow(flow: str, inputs: _Inputs, work: Callable[[Run], Result], *, fits: bool = True) -> Result:
    small = not fits or (len(inputs.rows) <= _SMALL_PASSES and not any(row.file for row in inputs.rows))
    shown = {"process": inputs.name, "data_hash": data_hash(inputs.workspace, inputs.name), "params": inputs.params}
    return run_flow(flow, work, inputs.workspace, run_name=inputs.name, small=small, **shown)


def _train(inputs: _Inputs, run: Run) -> nested.Trained:
    """The candidates come later, so neither they nor their features are waited for."""
    params, workspace, name = apply_preset(inputs.params | {"candidates": []}), inputs.workspace, inputs.name
    lives = lives_from(inputs.process, inputs.rows, params["features"], feature_cache(workspace), run)
    logger.info("%s: training on %d tools.", name, len(lives))
    trained = nested.train(name, inputs.process, lives, params, run=run, data_hash=data_hash(workspace, name))
    _cache(inputs, "trained", inputs.key, trained)
    return trained


def _score_candidates(inputs: _Inputs, run: Run) -> Any:
    """None if they fail, which must not cost the model its report."""
    from toolwear_training.scoring.candidates import score_candidates

    def shown(work: object, jobs: Sequence) -> tqdm:
        return tqdm(run(work, jobs), "Scoring candidates", len(jobs), leave=False, disable=None)

    try:
        params = apply_preset(inputs.params)
        lives = lives_from(inputs.process, inputs.rows, params["features"], feature_cache(inputs.workspace), run)
        return score_candidates(inputs.process, lives, params, shown)
    except Exception as error:
        unforeseen = not isinstance(error, ToolwearError)
        logger.error("%s: the candidates are left out of the report. %s", inputs.name, error, exc_info=unforeseen)
        return None


def _cache(inputs: _Inputs, kind: str, key: str, result: object) -> None:
    """Keeps one result of each kind for a process. Only this workspace reads it, so it may be a pickle."""
    write_whole(_cache_path(inputs, kind), key.encode() + b"\n" + pickle.dumps(result))


def _cached(inputs: _Inputs, kind: str, key: str) -> Any:
    """None unless it was kept under this key. ImportError and AttributeError follow the upgrade of a library."""
    unreadable = suppress(FileNotFoundError, EOFError, pickle.UnpicklingError, ImportError, AttributeError)
    with unreadable, _cache_path(inputs, kind).open("rb") as file:
        return pickle.load(file) if file.readline().strip() == key.encode() else None


def _cache_path(inputs: _Inputs, kind: str) -> Path:
    return state_folder(inputs.workspace) / "results" / f"{inputs.name}.{kind}"
