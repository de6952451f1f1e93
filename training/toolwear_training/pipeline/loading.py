"""From dataset folders to the lives that training learns from."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from toolwear.datasets.dataset import Row, read_dataset
from toolwear.events import Observation
from toolwear.features.extract import BASE_SETS, Features, extract
from toolwear.process import Process
from toolwear.process_file import read_process
from toolwear.words import Judged
from toolwear_training.life import Life
from toolwear_training.pipeline.feature_cache import CachedPass, entry_path, read_entry, write_entry
from toolwear_training.pipeline.flows import Run
from toolwear_training.pipeline.served_signals import read_as_sampled

FILE_AT_EXPORT = "process.file.yaml"
"""In an export: the dataset's process.yaml as it was then. The export's own has the rules that were in force."""
_BATCH_PASSES = 16

logger = logging.getLogger(__name__)


def load_lives(
    folders: Sequence[Path], sets: Sequence[str], cache: Path | None = None, run: Run = map
) -> tuple[Process, list[Life]]:
    """The first folder defines the process. A tool that is in several folders is one life."""
    process, rows = read_rows(folders)
    return process, lives_from(process, rows, sets, cache, run)


def read_rows(folders: Sequence[Path]) -> tuple[Process, list[Row]]:
    """Under the rules that were in force at the export, but for those that process.yaml has changed since."""
    first = read_dataset(Path(folders[0]))
    process, rows = first.process, list(first.rows)
    for folder in map(Path, folders[1:]):
        if (folder / FILE_AT_EXPORT).exists():
            from toolwear.store import rules

            edits = rules.differences(read_process(folder / FILE_AT_EXPORT), first.process)
            process = rules.changed(folder.stem, process.under_rules_of(read_process(folder / "process.yaml")), edits)
        # An export is UTF-8, whatever the plant's own files are.
        rows += read_dataset(folder, replace(process, encoding=None)).rows
    return process, rows


def lives_from(
    process: Process, rows: Sequence[Row], sets: Sequence[str], cache: Path | None = None, run: Run = map
) -> list[Life]:
    """Where two rows give the same pass, or what was seen of it, the first counts.

    A tool with no recorded pass is left out.
    """
    recorded: dict[str, dict[int, Row]] = defaultdict(dict)
    wear_um: dict[str, dict[int, float]] = defaultdict(dict)
    judged: dict[str, dict[int, Judged]] = defaultdict(dict)
    for row in rows:
        if row.recorded:
            recorded[row.pass_.tool].setdefault(row.pass_.number, row)
        if row.wear_um is not None:
            wear_um[row.pass_.tool].setdefault(row.pass_.number, row.wear_um)
        if row.judged:
            judged[row.pass_.tool].setdefault(row.pass_.number, row.judged)
    ordered = [passes[number] for passes in recorded.values() for number in sorted(passes)]
    observations, excerpts = defaultdict(list), defaultdict(list)
    for row, features in zip(ordered, _features(process, ordered, sets, cache, run), strict=True):
        observations[row.pass_.tool].append(Observation(row.pass_, features.values, features.faults))
        excerpts[row.pass_.tool].append(features.excerpt)
    return [
        Life(
            tool,
            tuple(observations[tool]),
            dict(sorted(wear_um[tool].items())),
            tuple(excerpts[tool]),
            dict(sorted(judged[tool].items())),
        )
        for tool in recorded
    ]


def _features(
    process: Process, rows: Sequence[Row], sets: Sequence[str], cache: Path | None, run: Run
) -> list[Features]:
    sets = list(dict.fromkeys([*BASE_SETS, *sets]))
    paths = [entry_path(cache, process, row.pass_, row.file) if cache and row.file else None for row in rows]
    entries = [read_entry(path) if path else CachedPass() for path in paths]
    filed = [index for index, row in enumerate(rows) if row.file]
    stale = [index for index in filed if entries[index].lacks(sets)]
    batches = [stale[start : start + _BATCH_PASSES] for start in range(0, len(stale), _BATCH_PASSES)]
    jobs = [[(process, rows[index], entries[index].lacks(sets)) for index in batch] for batch in batches]
    results = tqdm(run(compute_features, jobs), "Features", len(jobs), leave=False, unit="batch", disable=None)
    for batch, computed in zip(batches, results, strict=True):
        for index, features in zip(batch, computed, strict=True):
            entries[index] = entries[index].extended(entries[index].lacks(sets), features)
            if path := paths[index]:
                write_entry(path, entries[index])
    if filed:
        logger.info("Features: %d passes computed, %d from the cache.", len(stale), len(filed) - len(stale))
    return [
        entry.features(sets) if row.file else extract(process, row.pass_, None, sets)
        for row, entry in zip(rows, entries, strict=True)
    ]


def compute_features(batch: Sequence[tuple[Process, Row, tuple[str, ...]]]) -> list[Features]:
    """One pass's signals are in memory at a time."""
    computed = []
    for process, row, sets in batch:
        assert row.file
        signals, as_sampled = read_as_sampled(row.file, process)
        computed.append(extract(as_sampled, row.pass_, signals, sets))
    return computed
