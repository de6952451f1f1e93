"""Served edges as a dataset, `data/P.served`. One edge is in memory at a time.

The store has the last word on every edge whose latest pass it has had: those are written anew each time, and so follow
corrections. Edges from another database, or from after the backup that this one was restored from, stay as they are.
`origins.json` tells the two apart, by when each edge's latest pass was received.

Each file is replaced whole, so an export can be interrupted anywhere.
"""

import csv
import functools
import itertools
import json
import logging
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
from tqdm import tqdm

from toolwear.datasets.dataset import Row, read_dataset, write_passes
from toolwear.datasets.pass_table import examine_table
from toolwear.errors import InputError
from toolwear.passes import Pass, make_pass
from toolwear.process import Process, write_process
from toolwear.process_file import read_process
from toolwear.store import Store, rules
from toolwear.store.measured import ServedEdge, ServedPass, archived_signals, served_edges, times_received
from toolwear.text.values import spreadsheet_text
from toolwear_training.pipeline.duplicates import KnownEdge, KnownEdges, same_edge
from toolwear_training.pipeline.files import value_hash, write_whole
from toolwear_training.pipeline.loading import FILE_AT_EXPORT
from toolwear_training.pipeline.served_signals import read_as_sampled, stated_rate_hz, write_signals

Origins = dict[str, dict[int, float]]
"""By tool and pass: when it was received. Only an edge's latest counts. The first layout noted none."""

_LONGEST_STEM = 185
"""An edge is named TOOL#EDGE, with -2, -3… after it if a database that began anew has used that name again. This leaves
room for that ending in a name of 200 characters."""

logger = logging.getLogger(__name__)


def export_served(store: Store, name: str, dataset_folder: Path, folder: Path) -> int:
    """Exports each edge that has ended, or was measured or judged. Returns how many rows have changed.

    An edge that the training data already holds, under whatever name, adds only the passes and readings that it lacks.
    """
    dataset = read_dataset(dataset_folder)
    process = replace(dataset.process.under_rules_of(rules.of_process(store.database, name)), encoding=None)
    origins, kept = _read_older(folder, process, times_received(store, name))
    known = KnownEdges(process)
    known.add([*dataset.rows, *kept])
    rows, before = _rows(store, name, process, folder, known, kept, origins), _line_hashes(folder)
    first = list(itertools.islice(rows, 1))
    if not (first or before.size or rules.differences(dataset.process, process)):
        return 0

    def rows_then_origins() -> Iterator[Row]:
        yield from itertools.chain(first, rows)
        # Before the table is replaced, so that it never has an edge of this store with no origin.
        write_whole(folder / "origins.json", json.dumps(origins, sort_keys=True).encode())

    folder.mkdir(exist_ok=True)
    write_passes(folder, process, rows_then_origins())
    with tempfile.TemporaryDirectory() as scratch:
        for file, described in {"process.yaml": process, FILE_AT_EXPORT: dataset.process}.items():
            write_process(Path(scratch, file), described)
            write_whole(folder / file, Path(scratch, file).read_bytes())
    after = _line_hashes(folder)
    return max(len(after[1:]), len(before[1:])) - int(np.isin(after[1:], before[1:], assume_unique=True).sum())


def _rows(
    store: Store, name: str, process: Process, folder: Path, known: KnownEdges, kept: list[Row], origins: Origins
) -> Iterator[Row]:
    """The store's edges, then the tools that `known` holds. It adds to `origins`."""
    joined: dict[str, dict[int, Row]] = defaultdict(dict)
    for row in kept:
        joined[row.pass_.tool][row.pass_.number] = row
    older, taken, replayed = set(joined), set(known.records), set()
    left_out: Counter[str] = Counter()
    for edge in tqdm(served_edges(store, name, process), desc="Exporting", unit="edge", disable=None, leave=False):
        if edge.running and not (edge.wear_um or edge.judged):
            continue
        try:
            served = _record_of(edge, store, process)
        except InputError as error:
            left_out[str(error)] += 1
            continue
        stem = f"{edge.tool[:_LONGEST_STEM]}#{edge.edge}"
        # With no origin to say otherwise, an older edge of this name that doesn't differ is this one.
        is_namesake = stem in older and same_edge(served, known.records[stem], likely=stem not in origins)
        if tool := stem if is_namesake else known.duplicate_of(served):
            known.add(added := _lacking(edge, served, tool, known.records[tool], joined[tool], folder, process))
            joined[tool] |= {row.pass_.number: row for row in added}
        elif (signature := served.signature()) is None or signature not in replayed:
            replayed.add(signature)
            names = itertools.chain([stem], (f"{stem}-{count}" for count in itertools.count(2)))
            taken.add(tool := next(each for each in names if each not in taken))
            yield from _lacking(edge, served, tool, KnownEdge(), {}, folder, process)
        if tool and tool not in older:
            latest = max(edge.passes, key=lambda each: each.received_at)
            origins[tool] = {latest.pass_.number: latest.received_at}
    for problem, count in left_out.items():
        logger.warning("%s: %d served edges no longer fit process.yaml, and are left out. %s", name, count, problem)
    yield from (rows[number] for rows in joined.values() for number in sorted(rows))


def _read_older(folder: Path, process: Process, had_here: set[float]) -> tuple[Origins, list[Row]]:
    """The origins of the last export, and its rows that the store can't make anew."""
    table, noted, described = (folder / file for file in ("passes.csv", "origins.json", "process.yaml"))
    if not table.exists():
        return {}, []
    try:
        then = read_process(described) if described.exists() else process
        origins = msgspec.json.decode(noted.read_bytes(), type=Origins) if noted.exists() else {}
        own = {spreadsheet_text(tool) for tool, times in origins.items() if max(times.values()) in had_here}
        with (
            table.open(encoding="utf-8", newline="") as whole,
            tempfile.NamedTemporaryFile("w", dir=folder, suffix=".csv", encoding="utf-8", newline="") as part,
        ):
            csv.writer(part).writerows(cells for cells in csv.reader(whole) if cells and cells[0] not in own)
            part.flush()
            older = examine_table(Path(part.name), then)
        if older.problems:
            raise InputError(older.problems[0])
    except (InputError, msgspec.DecodeError, UnicodeError, csv.Error) as error:
        remedy = f"Restore it with `dvc checkout --force data/{folder.name}.dvc`."
        raise InputError(f"The last export is damaged. {remedy}\n{error}") from error
    if older.rows and (gained := {*process.settings, *process.channels} - {*then.settings, *then.channels}):
        raise InputError(
            f"{older.rows[0].pass_.tool} in {folder} lacks {', '.join(sorted(gained))}, which process.yaml has gained. "
            f"Run `dvc remove --outs data/{folder.name}.dvc`; the next export leaves out the edges that lack it."
        )
    rows = (_with_its_rate(row, then) for row in older.rows)
    return origins, [row for row in rows if row.recorded or row.wear_um is not None or row.judged]


def _with_its_rate(row: Row, then: Process) -> Row:
    """The first layout's signal files state no rate, and it wrote one even for a pass with no samples."""
    if row.file and then.sample_rate_hz and not stated_rate_hz(row.file):
        try:
            write_signals(row.file, read_as_sampled(row.file, then)[0], then)
        except InputError:
            return replace(row, file=None, recorded=bool(row.pass_.indicators))
    return row


def _record_of(edge: ServedEdge, store: Store, process: Process) -> KnownEdge:
    record = KnownEdge(wear_um=dict(edge.wear_um))
    for each in edge.passes:
        record.passes[each.pass_.number] = _fitted(each.pass_, process)
        if each.signals and process.channels:
            record.signals[each.pass_.number] = functools.partial(archived_signals, store, each, process)
    return record


def _fitted(pass_: Pass, process: Process) -> Pass:
    """As a pass table holds it. Raises InputError if it lacks one of today's settings."""
    settings = {name: value for name, value in pass_.settings.items() if name in (*process.settings, "spindle_rpm")}
    indicators = {name: pass_.indicators.get(name) for name in process.indicators}
    fitted = make_pass(process, tool=pass_.tool, number=pass_.number, settings=settings, indicators=indicators)
    return replace(pass_, settings=fitted.settings, indicators=fitted.indicators)


def _lacking(
    edge: ServedEdge,
    served: KnownEdge,
    tool: str,
    held: KnownEdge,
    rows: dict[int, Row],
    folder: Path,
    process: Process,
) -> list[Row]:
    """The rows that give the tool what `held` lacks of the edge. `rows` are those that the export has of it."""
    cuts, added = {each.pass_.number: each for each in edge.passes}, []
    for number in sorted({*cuts, *edge.wear_um, *edge.judged}):
        row = unchanged = rows.get(number) or Row(Pass(tool, number), None, None, recorded=False)
        if number in cuts and number not in held.passes:
            pass_, file = replace(served.passes[number], tool=tool), _signal_file(folder, process, cuts[number], served)
            if file or pass_.indicators or not (process.channels or process.indicators):
                row = replace(row, pass_=pass_, file=file, recorded=True)
        if number in edge.wear_um and number not in held.wear_um:
            row = replace(row, wear_um=edge.wear_um[number])
        if number in edge.judged and number not in held.judged:
            row = replace(row, judged=edge.judged[number])
        if row is not unchanged:
            added.append(row)
    return added


def _signal_file(folder: Path, process: Process, cut: ServedPass, served: KnownEdge) -> Path | None:
    """None for a pass whose signals are gone, empty or lack a channel. It then counts as one that came without."""
    if not process.channels:
        return None
    # Named by the pass itself, so that it is written once, outlasts the archive's copy, and moves with the pass.
    stem = value_hash(cut.received_at, process.channels)
    file = folder / "signals" / stem[:2] / f"{stem[2:]}.parquet"
    if cut.signals and not file.exists():
        with suppress(InputError):
            if (signals := served.signals[cut.pass_.number]()) is not None:
                write_signals(file, signals, replace(process, sample_rate_hz=cut.sample_rate_hz))
    return file if file.exists() else None


def _line_hashes(folder: Path) -> np.ndarray:
    with suppress(FileNotFoundError), (folder / "passes.csv").open("rb") as lines:
        return np.fromiter(map(hash, lines), np.int64)
    return np.empty(0, np.int64)
