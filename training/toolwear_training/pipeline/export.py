"""Served edges as a dataset, `data/P.served`.

The store has the last word on every pass that it has had: the rows of those are made anew each time, and so follow
corrections, voided passes, undone changes and renamed tools. Rows from another database, or from after the backup that
this one was restored from, stay as they are. `origins.json` tells the two apart, by when each row's pass was received.

Each file is replaced whole, the signals first and the origins last, so an export can be interrupted anywhere.
"""

import functools
import itertools
import json
import logging
import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from tqdm import tqdm

from toolwear.datasets.dataset import Row, read_dataset, write_passes
from toolwear.errors import InputError
from toolwear.passes import Pass, make_pass
from toolwear.process import Process, write_process
from toolwear.process_file import read_process
from toolwear.store import Store
from toolwear.store.measured import ServedEdge, ServedPass, archived_signals, served_edges, times_received
from toolwear_training.pipeline.files import value_hash, write_whole
from toolwear_training.pipeline.served_signals import read_as_sampled, stated_rate_hz, write_signals
from toolwear_training.pipeline.twins import KnownEdge, KnownEdges, same_edge

_LONGEST_STEM = 185
"""An edge is named TOOL#EDGE, with -2, -3… after it if a database that began anew has used that name again. This leaves
room for that ending in a name of 200 characters."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Export:
    process: Process
    rows: dict[str, dict[int, Row]]
    """By tool and pass."""
    origins: dict[str, dict[int, float]]
    """When each row's pass was received; for a row with no pass, its edge's first. The first layout kept none."""

    def origin(self, row: Row) -> float | None:
        return self.origins.get(row.pass_.tool, {}).get(row.pass_.number)

    def all_rows(self) -> list[Row]:
        return [rows[number] for rows in self.rows.values() for number in sorted(rows)]

    def put(self, row: Row, origin: float | None) -> None:
        self.rows.setdefault(row.pass_.tool, {})[row.pass_.number] = row
        if origin is not None:
            self.origins.setdefault(row.pass_.tool, {})[row.pass_.number] = origin


def export_served(store: Store, name: str, dataset_folder: Path, folder: Path) -> int:
    """Exports each edge that has ended, or was measured or judged. Returns how many rows have changed.

    An edge that the training data already holds, under whatever name, adds only the passes and readings that it lacks.
    """
    dataset = read_dataset(dataset_folder)
    process, before = dataset.process, _read_export(folder, dataset.process)
    export, had_here = _Export(process, {}, {}), times_received(store, name)
    for row in before.all_rows():
        if before.origin(row) not in had_here:
            export.put(row, before.origin(row))
    known = KnownEdges(process)
    known.add([*dataset.rows, *export.all_rows()])
    names_before = {origin: tool for tool, origins in before.origins.items() for origin in origins.values()}

    left_out: Counter[str] = Counter()
    for edge in tqdm(served_edges(store, name, process), desc="Exporting", unit="edge", disable=None, leave=False):
        earlier_names = [names_before[each.received_at] for each in edge.passes if each.received_at in names_before]
        if edge.running and not (edge.wear_um or edge.judged or earlier_names):
            continue
        try:
            served = _record_of(edge, store, process)
        except InputError as error:
            left_out[str(error)] += 1
            continue
        tool, is_own = _tool_for(served, f"{edge.tool[:_LONGEST_STEM]}#{edge.edge}", earlier_names, known, export)
        held = KnownEdge() if is_own else known.records[tool]
        known.add(_put_edge(export, folder, edge, served, tool, held))
    for problem, count in left_out.items():
        logger.warning("%s: %d served edges no longer fit process.yaml, and are left out. %s", name, count, problem)

    _fit_older_rows(export, before.process, had_here, folder)
    return _write_export(export, before, folder)


def _read_export(folder: Path, todays: Process) -> _Export:
    if not any(folder.glob("passes.*")):
        return _Export(todays, {}, {})
    described, noted = folder / "process.yaml", folder / "origins.json"
    try:
        process = read_process(described) if described.exists() else todays
        origins = msgspec.json.decode(noted.read_bytes(), type=dict[str, dict[int, float]]) if noted.exists() else {}
        rows = read_dataset(folder, process).rows
    except (InputError, msgspec.DecodeError) as error:
        remedy = f"Restore it with `dvc checkout --force data/{folder.name}.dvc`."
        raise InputError(f"The last export is damaged. {remedy}\n{error}") from error
    export = _Export(process, {}, origins)
    for row in rows:
        export.put(row, None)
    return export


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
    return make_pass(
        process,
        tool=pass_.tool,
        number=pass_.number,
        settings=settings,
        indicators=indicators,
        tool_age_s=pass_.tool_age_s,
        machine=pass_.machine,
        ended_at=pass_.ended_at,
    )


def _tool_for(
    served: KnownEdge, stem: str, earlier_names: list[str], known: KnownEdges, export: _Export
) -> tuple[str, bool]:
    """The tool that holds this edge, or a free name; and whether the name is the edge's own."""
    for name in dict.fromkeys(earlier_names):
        if name == stem or (name.startswith(f"{stem}-") and name.removeprefix(f"{stem}-").isdecimal()):
            return name, True
    names = itertools.chain([stem], (f"{stem}-{count}" for count in itertools.count(2)))
    while (name := next(names)) in known.records:
        # With no origins to say otherwise, an edge of this name that doesn't differ is this one.
        if same_edge(served, known.records[name], likely=name not in export.origins):
            return name, True
    twin = known.twin_of(served)
    return (name, True) if twin is None else (twin, False)


def _put_edge(
    export: _Export, folder: Path, edge: ServedEdge, served: KnownEdge, tool: str, held: KnownEdge
) -> list[Row]:
    """Puts in what `held` lacks of the edge, and returns those rows."""
    older = {}
    if not held.passes:  # The first layout's rows of this edge give way.
        older = {n: row for n, row in export.rows.get(tool, {}).items() if export.origin(row) is None}
        for number in older:
            del export.rows[tool][number]
    cuts, added = {each.pass_.number: each for each in edge.passes}, []
    for number in sorted({*cuts, *edge.wear_um, *edge.judged}):
        row = export.rows.get(tool, {}).get(number) or Row(Pass(tool, number), None, None, recorded=False)
        unchanged = row
        if number in cuts and number not in held.passes:
            pass_ = replace(served.passes[number], tool=tool)
            file = _signal_file(folder, export.process, cuts[number], served, older.get(number))
            if file or pass_.indicators or not (export.process.channels or export.process.indicators):
                row = replace(row, pass_=pass_, file=file, recorded=True)
        if number not in held.wear_um:
            row = replace(row, wear_um=edge.wear_um.get(number))
        if number not in held.judged:
            row = replace(row, judged=edge.judged.get(number))
        if row != unchanged:
            export.put(row, cuts.get(number, edge.passes[0]).received_at)
            added.append(row)
    return added


def _signal_file(folder: Path, process: Process, cut: ServedPass, served: KnownEdge, older: Row | None) -> Path | None:
    """None for a pass whose signals are gone, empty or lack a channel. It then counts as one that came without."""
    if not process.channels:
        return None
    # Named by the pass itself, so that it is written once, outlasts the archive's copy, and moves with the pass.
    stem = value_hash(cut.received_at, process.channels)
    file = folder / "signals" / stem[:2] / f"{stem[2:]}.parquet"
    if not file.exists():
        with suppress(InputError):
            signals = served.signals[cut.pass_.number]() if cut.signals else None
            if signals is None and older and older.file:
                signals = read_as_sampled(older.file, process)[0]
            if signals is not None:
                write_signals(file, signals, replace(process, sample_rate_hz=cut.sample_rate_hz))
    return file if file.exists() else None


def _fit_older_rows(export: _Export, then: Process, had_here: set[float], folder: Path) -> None:
    """The rows that the store can't make anew must suit today's process.yaml as they are."""
    older = [row for row in export.all_rows() if row.recorded and export.origin(row) not in had_here]
    gained = {*export.process.settings, *export.process.channels} - {*then.settings, *then.channels}
    if older and gained:
        raise InputError(
            f"{older[0].pass_.tool} in {folder} lacks {', '.join(sorted(gained))}, which process.yaml has gained. Run "
            f"`dvc remove --outs data/{folder.name}.dvc`; the next export leaves out the edges that lack it."
        )
    for row in older:
        if row.file and export.origin(row) is None and not stated_rate_hz(row.file):
            try:
                write_signals(row.file, read_as_sampled(row.file, then)[0], then)
            except InputError:  # The first layout wrote a file even for a pass with no samples.
                export.put(replace(row, file=None, recorded=bool(row.pass_.indicators)), None)


def _write_export(export: _Export, before: _Export, folder: Path) -> int:
    rows = [row for row in export.all_rows() if row.recorded or row.wear_um is not None or row.judged]
    rows.sort(key=lambda row: row.pass_.tool)
    old, new = ({(row.pass_.tool, row.pass_.number): row for row in each} for each in (before.all_rows(), rows))
    count = sum(old.get(key) != new.get(key) for key in old.keys() | new.keys())
    if not old and not new:
        return 0
    folder.mkdir(exist_ok=True)
    write_passes(folder, export.process, rows)
    with tempfile.TemporaryDirectory() as scratch:
        write_process(described := Path(scratch, "process.yaml"), replace(export.process, encoding=None))
        write_whole(folder / "process.yaml", described.read_bytes())
    write_whole(folder / "origins.json", json.dumps(export.origins, sort_keys=True).encode())
    kept = {row.file for row in rows}
    for row in old.values():
        if row.file and row.file not in kept and before.origin(row) is None:
            row.file.unlink(missing_ok=True)
    return count
