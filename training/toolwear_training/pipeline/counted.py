"""The counted processes that were made in the server: their export, and the one stage that trains them all.

The export has a small file for each process, with its rules in force and a line of tallies for each edge. The store
has the last word on it. Their models are in the registry alone.
"""

import csv
import functools
import io
import logging
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

import msgspec

from toolwear.errors import ToolwearError
from toolwear.events import Observation
from toolwear.history.advised import Work
from toolwear.models.bundle import Bundle, pack, unpack
from toolwear.passes import Pass
from toolwear.process import Process
from toolwear.store import Store, open_store, registry, summaries
from toolwear.store.measured import learnable
from toolwear.text.values import spreadsheet_text
from toolwear.words import Judged
from toolwear_training.life import Life
from toolwear_training.pipeline.files import code_hash, value_hash, write_whole
from toolwear_training.pipeline.flows import Run, add_artifact, run_flow
from toolwear_training.pipeline.register import judge
from toolwear_training.pipeline.workspace import COUNTED_EDGES

_BATCH_PROCESSES = 25
_SMALL_PROCESSES = 200
"""No more than these are trained sooner than Prefect and the workers have started."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Edge:
    name: str
    work: Sequence[Work]
    wear_um: dict[int, float]
    judged: dict[int, Judged]


@dataclass(frozen=True)
class _Export:
    process: Process
    edges: list[_Edge]


def export_counted(store: Store, names: Sequence[str], folder: Path) -> None:
    """Writes the files of these processes, and deletes those of processes no longer served. It reads no pass."""
    editions = registry.editions(store)
    files = {name: folder / f"{quote(name, safe='')}.json" for name in editions}
    for file in set(folder.glob("*.json")) - set(files.values()):
        file.unlink()
    edges: dict[str, list[_Edge]] = {name: [] for name in names}
    for edge in summaries.of_edges(store.database):
        if edge.process in edges and (not edge.running or edge.readings or edge.judgements):
            edges[edge.process].append(_Edge(f"{edge.tool}#{edge.edge}", edge.work, *learnable(edge)))
    for name in (name for name in names if edges[name] or files[name].exists()):
        write_whole(files[name], msgspec.json.encode(_Export(editions[name].todays_process, edges[name])))


def train_counted_processes(workspace: Path, names_listed: Iterable[str], report: Path) -> None:
    """Trains those whose file has changed. One that fails holds up no other."""
    failures: list[str] = []
    with closing(open_store(workspace)) as store:
        names = set(registry.names(store)) - set(names_listed)
        files = [file for file in sorted((workspace / COUNTED_EDGES).glob("*.json")) if unquote(file.stem) in names]
        trained_on = {(entry.process, entry.data_hash) for entry in registry.versions(store)}
        due = [file.resolve() for file in files if (unquote(file.stem), _data_hash(file)) not in trained_on]

        def train(run: Run) -> None:
            models = 0
            batches = [due[start : start + _BATCH_PROCESSES] for start in range(0, len(due), _BATCH_PROCESSES)]
            for file, result in zip(due, (each for batch in run(train_batch, batches) for each in batch), strict=True):
                if isinstance(result, str):
                    failures.append(f"{unquote(file.stem)}: {result}")
                    continue
                bundle = unpack(result)
                models += bundle.lives is not None
                verdict = judge(store, bundle, functools.partial(_some_lives, file), tallied=True)
                registry.register(store, unquote(file.stem), result, serve=verdict.serve, verdict=verdict.why)
            said = f"Of {len(files)} counted processes, {len(due)} had changed, and {models} got a model. See {report}."
            logger.info("%s", said)
            add_artifact("gate-verdict", said, "The gate's verdicts on the counted processes")
            if failures:
                raise ToolwearError("\n".join(failures))

        try:
            run_flow("train", train, workspace, run_name="counted processes", small=len(due) <= _SMALL_PROCESSES)
        finally:
            _write_report(store, {unquote(file.stem) for file in files}, report)


def train_batch(files: Sequence[Path]) -> list[bytes | str]:
    """For each, its bundle, or why it has none."""
    from toolwear_training.scoring.counted import train_counted

    results: list[bytes | str] = []
    for file in files:
        try:
            results.append(pack(train_counted(unquote(file.stem), *_read(file), data_hash=_data_hash(file))))
        except Exception as error:  # noqa: BLE001
            results.append(repr(error))
    return results


def _read(file: Path) -> tuple[Process, list[Life]]:
    """Each life has one pass for each tally, with the number and the age at its end."""
    export, lives = msgspec.json.decode(file.read_bytes(), type=_Export), []
    for edge in export.edges:
        number, age_s, passes = 0, 0.0, []
        for work in edge.work:
            number, age_s = number + work.passes, age_s + (work.cut_s or 0)
            passes.append(Pass(edge.name, number, {}, {}, age_s or None, work.machine, operation=work.operation))
        observations = tuple(Observation(each, {}, {}) for each in passes)
        lives.append(Life(edge.name, observations, edge.wear_um, (None,) * len(passes), edge.judged))
    return export.process, lives


def _some_lives(file: Path, tools: set[str], reader: Bundle) -> list[Life]:
    return [life for life in _read(file)[1] if life.tool in tools]


def _data_hash(file: Path) -> str:
    return value_hash(code_hash("toolwear", "toolwear_training"), file.read_bytes())


def _write_report(store: Store, names: set[str], report: Path) -> None:
    """A row for the latest model of each process."""
    latest = {entry.process: entry for entry in registry.versions(store) if entry.process in names}
    rows = [(name, each.tools, each.version, each.serving, each.verdict) for name, each in sorted(latest.items())]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(["process", "edges", "version", "serves", "verdict"])
    writer.writerows([spreadsheet_text(str(cell)) for cell in row] for row in rows)
    write_whole(report, text.getvalue().encode())
