"""Everything that is wrong with a dataset, found in one go."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from tqdm import tqdm

from toolwear.datasets.dataset import Dataset, Row, find_file, find_table
from toolwear.datasets.pass_table import examine_table
from toolwear.errors import InputError
from toolwear.formats.recording import sort_out
from toolwear.formats.signal_files import choose_from, file_bytes, read_columns, stack
from toolwear.passes import Signals
from toolwear.process import Process, examine_process
from toolwear.text.names import key, listing
from toolwear.text.units import unit_key

Judge = Callable[[Signals, Process, Row], Mapping[str, str]]
"""Says in words what is wrong with each bad channel of a pass."""


@dataclass(frozen=True)
class Findings:
    dataset: Dataset
    problems: list[str]
    """What has to be mended before the dataset can be used."""
    notes: list[str]
    """What looks odd, but can be trained on."""

    def require_sound(self) -> Dataset:
        if self.problems:
            count = f"{len(self.problems)} problem{'s' * (len(self.problems) > 1)}"
            raise InputError("\n".join([*self.problems, f"{self.dataset.folder} has {count}."]))
        return self.dataset


def checked_dataset(folder: Path) -> Dataset:
    """The dataset, once every one of its files has been read. Otherwise an error that lists every problem."""
    return check_dataset(folder).require_sound()


def check_dataset(folder: Path, judge: Judge | None = None) -> Findings:
    folder = table = Path(folder)
    rows: list[Row] = []
    path = find_file(folder, "process.yaml")
    try:
        process, problems = examine_process(path)
    except InputError as error:
        process, problems = Process(300, 100), [str(error)]
    try:
        if found := find_table(folder):
            table = found
            rows, more = examine_table(table, process)
            problems += more
    except InputError as error:
        problems.append(str(error))
    findings = Findings(Dataset(folder, process, tuple(rows)), problems, [])
    findings.notes.extend(f"{table}{note}" for note in _oddities(rows, process))
    _check_files(findings, table, judge)
    return findings


def _check_files(findings: Findings, table: Path, judge: Judge | None) -> None:
    process = findings.dataset.process
    contents: dict[bytes, Row] = {}
    units: dict[str, dict[Path, str]] = defaultdict(dict)
    rates_hz: dict[Path, float] = {}
    faults: dict[tuple[str, str], list[int]] = defaultdict(list)
    files = [(row, row.file) for row in findings.dataset.rows if row.file]
    for row, file in tqdm(files, desc="Reading signals", unit="file", disable=None, leave=False):
        try:
            data = file_bytes(file)
            columns = read_columns(data, str(file), process.encoding)
            channels = choose_from(columns, str(file), process)
        except InputError as error:
            findings.problems.append(f"{table}, row {row.line}: {error}")
            continue
        first = contents.setdefault(hashlib.sha1(data, usedforsecurity=False).digest(), row)
        if first.file != file:
            findings.notes.append(f"{table}, row {row.line}: {file} is a copy of {first.file}. Is it the right export?")
        for name, column in zip(process.channels, channels, strict=True):
            if column.unit and name not in process.units:
                units[name][file] = column.unit
        if not process.sample_rate_hz and (rate_hz := sort_out(columns).sample_rate_hz):
            rates_hz[file] = rate_hz
        for fault in judge(stack(channels), process, row).items() if judge else ():
            faults[fault].append(row.line)

    findings.notes.extend(
        f"{table}, row{'s' * (len(lines) > 1)} {listing(sorted(lines))}: {channel} {fault}, and is left out there."
        for (channel, fault), lines in faults.items()
    )
    for name, stated in units.items():
        usual = _commonest(stated.values())
        findings.problems.extend(
            f"{file}: {name} is in {unit}, and in {usual} in the other files. Export it in {usual}."
            for file, unit in stated.items()
            if unit_key(unit) != unit_key(usual)
        )
    usual_hz = sorted(rates_hz.values())[len(rates_hz) // 2] if rates_hz else 0
    findings.problems.extend(
        f"{file}: its sample rate is {rate_hz:g} Hz, and {usual_hz:g} Hz in the other files. Record all at one rate."
        for file, rate_hz in rates_hz.items()
        if abs(rate_hz / usual_hz - 1) > 0.2
    )


def _commonest(values: Iterable[str]) -> str:
    return Counter(values).most_common(1)[0][0]


def _oddities(rows: list[Row], process: Process) -> Iterator[str]:
    """Each continues the table's name."""
    if all(row.wear_um is None and row.judged is None for row in rows):
        yield ": no wear and no judgement is given. The process can be served, but no model learns until some are."
    spellings = defaultdict(set)
    for row in rows:
        spellings[key(row.pass_.tool)].add(row.pass_.tool)
    for names in spellings.values():
        if len(names) > 1:
            yield f": {listing(sorted(names))} count as different tools. If they are one, spell it one way."
    for name in process.settings:
        words = [row for row in rows if isinstance(row.pass_.settings.get(name), str)]
        if 0 < len(words) < len(rows) / 2 and any(isinstance(row.pass_.settings.get(name), float) for row in rows):
            yield f", row {words[0].line}: {name} is the word {words[0].pass_.settings[name]} among numbers. A typo?"
    for name in process.indicators:
        if rows and not any(name in row.pass_.indicators for row in rows):
            yield f": the indicator {name} is empty in every row. Fill it in, or take it out of process.yaml."
    aged = [(row, row.pass_.tool_age_s) for row in rows if row.pass_.tool_age_s is not None]
    for (before, before_s), (row, age_s) in pairwise(aged):
        if before.pass_.tool == row.pass_.tool and age_s < before_s:
            yield f", row {row.line}: tool_age_s falls from {before_s:g} to {age_s:g}. It is the edge's total so far."
    measured = [(row, row.wear_um) for row in rows if row.wear_um is not None]
    for (before, before_um), (row, wear_um) in pairwise(measured):
        if before.pass_.tool == row.pass_.tool and before_um - wear_um > max(
            before_um / 2, process.thresholds_um[0] / 2
        ):
            yield f", row {row.line}: wear falls from {before_um:g} to {wear_um:g} µm. A new edge needs a new name."
