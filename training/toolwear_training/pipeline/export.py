"""Served, measured edges as a dataset, `data/P.served`, that only grows."""

import dataclasses
import functools
import hashlib
import itertools
import logging
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from toolwear.datasets.dataset import Row, read_dataset, write_passes
from toolwear.errors import InputError
from toolwear.formats.signal_files import file_bytes, read_signals
from toolwear.passes import Pass, Signals, make_pass
from toolwear.process import Process, write_process
from toolwear.store import Store
from toolwear.store.measured import MeasuredEdge, archived_signals, measured_edges

_EXPORTED = re.compile(r"(.+)#(\d+)(?:-\d+)?", re.DOTALL)
"""An edge is named TOOL#EDGE, with -2, -3… after it if a database that began anew has used that name again."""
_LONGEST_STEM = 185
"""Leaves room for that ending in a name of 200 characters."""
_TELLING_VALUES = 8
"""Two edges don't share this many different indicator values by chance."""

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Record:
    """What is known of one edge, whether it comes from a dataset or from the store."""

    passes: dict[int, Pass] = field(default_factory=dict)
    signals: dict[int, Callable[[], Signals | None]] = field(default_factory=dict)
    wear_um: dict[int, float] = field(default_factory=dict)
    digests: dict[int, bytes | None] = field(default_factory=dict)

    def digest(self, number: int) -> bytes | None:
        """Of the parsed signals, so that a file and the same values sent as JSON agree. Dead signals have none."""
        if number not in self.digests:
            signals = self.signals[number]()
            values = np.zeros(1) if signals is None else np.nan_to_num(signals)
            self.digests[number] = hashlib.sha256(values.tobytes()).digest() if np.diff(values).any() else None
        return self.digests[number]


def export_served(store: Store, name: str, dataset_folder: Path, folder: Path) -> int:
    """Returns how many rows of `folder` were added or corrected.

    An edge that the training data already holds, under whatever name, adds only the passes and readings that it lacks.
    """
    dataset = read_dataset(dataset_folder)
    process = dataset.process
    before = read_dataset(folder, process).rows if any(folder.glob("passes.*")) else ()
    rows = {(row.pass_.tool, row.pass_.number): row for row in before}
    records: dict[str, _Record] = {}
    _remember(records, process, (*dataset.rows, *before))

    exported = {(named[1], int(named[2])) for tool in records if (named := _EXPORTED.fullmatch(tool))}
    edges = measured_edges(store, name, including=exported)
    for edge in tqdm(edges, desc="Exporting", unit="edge", disable=None, leave=False):
        try:
            changed = _changed_rows(_record_of(edge, store, process), edge, records, rows, process, folder)
        except InputError as error:
            logger.warning("%s, edge %d, no longer fits process.yaml and is left out. %s", edge.tool, edge.edge, error)
            continue
        rows |= {(row.pass_.tool, row.pass_.number): row for row in changed}
        _remember(records, process, changed)

    count = sum(old != new for old, new in itertools.zip_longest(before, rows.values()))
    if count:
        folder.mkdir(exist_ok=True)
        write_process(folder / "process.yaml", process)
        write_passes(folder, process, [row for row in rows.values() if row.recorded or row.wear_um is not None])
    return count


def _remember(records: dict[str, _Record], process: Process, rows: Iterable[Row]) -> None:
    for row in rows:
        record, number = records.setdefault(row.pass_.tool, _Record()), row.pass_.number
        if row.recorded:
            record.passes[number] = row.pass_
        if row.file:
            record.signals[number] = functools.partial(_read, row.file, process)
        if row.wear_um is None:
            record.wear_um.pop(number, None)
        else:
            record.wear_um[number] = row.wear_um


def _read(file: Path, process: Process) -> Signals:
    return read_signals(file_bytes(file), str(file), process)


def _record_of(edge: MeasuredEdge, store: Store, process: Process) -> _Record:
    record = _Record(wear_um=dict(edge.wear_um))
    for pass_, key in edge.passes:
        settings = {name: value for name, value in pass_.settings.items() if name in process.settings}
        indicators = {name: value for name, value in pass_.indicators.items() if name in process.indicators}
        fitted = dataclasses.replace(pass_, settings=settings, indicators=indicators)
        record.passes[pass_.number] = make_pass(process, **vars(fitted))
        if key and process.channels:
            record.signals[pass_.number] = functools.partial(archived_signals, store, key, process)
    return record


def _changed_rows(
    served: _Record,
    edge: MeasuredEdge,
    records: Mapping[str, _Record],
    rows: Mapping[tuple[str, int], Row],
    process: Process,
    folder: Path,
) -> list[Row]:
    tool, is_own = _tool_for(served, f"{edge.tool[:_LONGEST_STEM]}#{edge.edge}", records)
    if tool not in records and not served.wear_um:
        return []
    known, changed = records.get(tool, _Record()), []
    for number in sorted({*served.passes, *served.wear_um, *known.wear_um}):
        old = row = rows.get((tool, number), Row(Pass(tool, number), None, None, recorded=False))
        if number in served.passes and number not in known.passes:
            pass_ = dataclasses.replace(served.passes[number], tool=tool)
            signals = served.signals[number]() if number in served.signals else None
            file = None if signals is None else _write_signals(folder, pass_, signals, process)
            if file or pass_.indicators:
                row = Row(pass_, file, row.wear_um, recorded=True)
        # The store has the last word on its own edges, whose readings may have been corrected or withdrawn.
        if is_own or number not in known.wear_um:
            row = dataclasses.replace(row, wear_um=served.wear_um.get(number))
        if row != old:
            changed.append(row)
    return changed


def _tool_for(served: _Record, stem: str, records: Mapping[str, _Record]) -> tuple[str, bool]:
    """The tool that holds this edge, or a free name; and whether the name is the edge's own."""
    names = itertools.chain([stem], (f"{stem}-{count}" for count in itertools.count(2)))
    while (name := next(names)) in records:
        if _same_edge(served, records[name], likely=True):
            return name, True
    twin = next((tool for tool, record in records.items() if _same_edge(served, record, likely=False)), None)
    return (name, True) if twin is None else (twin, False)


def _same_edge(one: _Record, other: _Record, *, likely: bool) -> bool:
    """Nothing may differ in the passes that both hold. Unless it is likely, something must also tell."""
    shared = sorted(one.passes.keys() & other.passes.keys())
    if not shared or any(one.passes[number].indicators != other.passes[number].indicators for number in shared):
        return False
    for number in shared:
        if number in one.signals and number in other.signals and one.digest(number) and other.digest(number):
            return one.digest(number) == other.digest(number)
    values = {value for number in shared for value in one.passes[number].indicators.values()}
    readings = [one.wear_um[number] == other.wear_um[number] for number in one.wear_um.keys() & other.wear_um.keys()]
    return likely or len(values) >= _TELLING_VALUES or (len(readings) > 1 and all(readings))


def _write_signals(folder: Path, pass_: Pass, signals: Signals, process: Process) -> Path:
    # A tool's name is any text, so it is no part of a path.
    file = folder / "signals" / hashlib.sha256(pass_.tool.encode()).hexdigest()[:16] / f"{pass_.number}.parquet"
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(dict(zip(process.channels, signals, strict=True))), file, compression="zstd")
    return file
