"""Everything that is wrong with a dataset, found in one go."""

import hashlib
import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from toolwear.datasets.dataset import TABLE_NAMES, Dataset, Row, find_file, find_table, visible_files
from toolwear.datasets.pass_table import PassTable, examine_table
from toolwear.datasets.plausibility import plausibility_notes
from toolwear.errors import InputError
from toolwear.formats.recording import classify_columns
from toolwear.formats.signal_files import choose_from, file_bytes, read_columns, stack
from toolwear.passes import Signals
from toolwear.process import Process
from toolwear.process_file import examine_process
from toolwear.text.names import counted, listing
from toolwear.text.units import unit_key

FindFaults = Callable[[Signals, Process, Row], Mapping[str, str]]
"""Says in words what is wrong with each bad channel of a pass."""

_OTHER_RATE_SHARE = 0.2
"""Rates that uneven times show may differ by less, and be the same."""


@dataclass(frozen=True)
class CheckResult:
    dataset: Dataset
    problems: list[str]
    """What has to be mended before the dataset can be used."""
    notes: list[str]
    """What looks odd, but can be trained on."""

    def require_valid(self) -> Dataset:
        if self.problems:
            count = counted(len(self.problems), "problem")
            raise InputError("\n".join([*self.problems, f"{self.dataset.folder} has {count}."]))
        return self.dataset


def checked_dataset(folder: Path) -> Dataset:
    """The dataset, once every one of its files has been read. Otherwise an error that lists every problem."""
    return check_dataset(folder).require_valid()


def check_dataset(folder: Path, find_faults: FindFaults | None = None) -> CheckResult:
    folder = path = Path(folder)
    described, table = find_file(folder, "process.yaml"), PassTable()
    try:
        process, problems = examine_process(described)
    except InputError as error:
        process, problems = Process(300, 100), [str(error)]
    try:
        if found := find_table(folder):
            path = found
            table = examine_table(path, process)
            if not (table.rows or table.problems):
                problems.append(f"{path} has a header and no rows. Add a row a pass, or remove the table.")
    except InputError as error:
        problems.append(str(error))
    findings = CheckResult(Dataset(folder, process, tuple(table.rows)), problems + table.problems, table.notes)
    if not table.problems and (table.rows or not problems):
        findings.notes.extend(f"{path}{note}" for note in plausibility_notes(table.rows, process))
    if any(row.file for row in table.rows) and (unlisted := _unlisted(folder, table.rows)):
        findings.notes.append(f"{path}: no row names these files, so they are left out: {listing(unlisted, 6)}.")
    _check_files(findings, path, find_faults)
    return findings


def _check_files(findings: CheckResult, table: Path, find_faults: FindFaults | None) -> None:
    process = findings.dataset.process
    contents: dict[bytes, Row] = {}
    units: dict[str, dict[Path, str]] = defaultdict(dict)
    rates_hz: dict[Path, float] = {}
    remarks: dict[str, list[Row]] = defaultdict(list)
    files = [(row, row.file) for row in findings.dataset.rows if row.file]
    for row, file in tqdm(files, desc="Reading signals", unit="file", disable=None, leave=False):
        try:
            data = file_bytes(file)
            columns = read_columns(data, str(file), process.encoding)
            channels = choose_from(columns, str(file), process)
        except InputError as error:
            findings.problems.append(f"{table}, {row.place}: {error}")
            continue
        first = contents.setdefault(hashlib.sha1(data, usedforsecurity=False).digest(), row)
        if first.file != file:
            findings.notes.append(f"{table}, {row.place}: {file} is a copy of {first.file}. Is it the right export?")
        for name, column in zip(process.channels, channels, strict=True):
            if column.unit and name not in process.units:
                units[name][file] = column.unit
        recording, chosen = classify_columns(columns), {id(column.values) for column in channels}
        if not process.sample_rate_hz and recording.sample_rate_hz:
            rates_hz[file] = recording.sample_rate_hz
        found = {f"in its file, {column.note}" for column in channels if column.note}
        if recording.clock_note:
            found.add(f"in its file, {recording.clock_note}")
        if others := [column.name for column in recording.channels if id(column.values) not in chosen]:
            found.add(f"process.yaml does not list the channels {listing(others)}, so they are left out.")
        faults = find_faults(stack(channels), process, row) if find_faults else {}
        for remark in (*found, *(f"{channel} {fault}, and is left out there." for channel, fault in faults.items())):
            remarks[remark].append(row)

    findings.notes.extend(f"{table}, {_places(rows)}: {remark}" for remark, rows in remarks.items())
    for name, stated in units.items():
        findings.problems.extend(_other_units(name, stated))
    findings.problems.extend(_other_rates(rates_hz))


def _other_units(channel: str, units: Mapping[Path, str]) -> list[str]:
    usual = statistics.mode(units.values())
    return [
        f"{file}: {channel} is in {unit}, and in {usual} in the other files. Export it in {usual}."
        for file, unit in units.items()
        if unit_key(unit) != unit_key(usual)
    ]


def _other_rates(rates_hz: Mapping[Path, float]) -> list[str]:
    usual_hz = statistics.median_high(rates_hz.values()) if rates_hz else 0
    return [
        f"{file}: its sample rate is {rate_hz:g} Hz, and {usual_hz:g} Hz in the other files. Record all at one rate."
        for file, rate_hz in rates_hz.items()
        if abs(rate_hz / usual_hz - 1) > _OTHER_RATE_SHARE
    ]


def _places(rows: list[Row]) -> str:
    if len(rows) == 1 or rows[0].sheet:
        return listing((row.place for row in rows), 4)
    return f"rows {listing(sorted(row.line for row in rows))}"


def _unlisted(folder: Path, rows: list[Row]) -> list[str]:
    """The files that no row names, among those of a kind that some row does."""
    listed = {row.file for row in rows if row.file}
    suffixes = {file.suffix.lower() for file in listed}
    others = (path for path in visible_files(folder) if path not in listed and path.suffix.lower() in suffixes)
    return [path.relative_to(folder).as_posix() for path in others if path.name.lower() not in TABLE_NAMES]
