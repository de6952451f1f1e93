"""A first `process.yaml` and `passes.csv` for a folder of exports."""

import re
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import yaml
from natsort import natsorted, ns
from tqdm import tqdm

from toolwear.datasets.dataset import TABLE_NAMES, Row, find_file, write_passes
from toolwear.datasets.pass_table import examine_table
from toolwear.errors import InputError
from toolwear.formats.signal_files import read_recording
from toolwear.passes import Pass, read_name
from toolwear.process import Process, process_from, read_process
from toolwear.text.names import key, listing

_OPTIONAL_KEYS = """\
# medium_above_um: 100          # default: a third of the limit
# resultants: {force: [Fx, Fy]} # root sum of squares
# settings: [feed_mm_per_rev]   # what differs between cuts; each is a column of passes.csv
# indicators: [spindle_load]    # one number a pass; each is a column of passes.csv
# spindle_rpm: 1061
# teeth: 2
"""


@dataclass(frozen=True)
class Draft:
    process: Process
    rows: list[Row]
    notes: list[str]


@dataclass(frozen=True)
class _Export:
    units: dict[str, str | None]
    """By channel."""
    sample_rate_hz: float | None


def draft_dataset(folder: Path, *, limit_um: float = 300, readings: Path | None = None) -> Draft:
    """Writes the two files into the folder. A `process.yaml` that is there is kept, and no table is overwritten."""
    for name in TABLE_NAMES:
        if (table := find_file(folder, name)).exists():
            raise InputError(f"{table} is there already, and is left as it is. Move it away to draft a new one.")
    exports, files, notes = _survey(folder, readings)
    described = find_file(folder, "process.yaml")
    process = read_process(described) if described.exists() else _process_of(exports, limit_um, notes)
    rows = [
        Row(Pass(tool, number), file, None, recorded=True)
        for tool, paths in files.items()
        for number, file in enumerate(paths, 1)
    ]
    notes += filter(None, (_gap_note(tool, paths) for tool, paths in files.items()))
    if readings:
        rows = _with_readings(rows, readings, process)
    try:
        write_passes(folder, process, rows)
        if not described.exists():
            described.write_text(_described(process), encoding="utf-8")
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Copy the exports to a folder that can be written.") from None
    return Draft(process, rows, notes)


def _survey(folder: Path, readings: Path | None) -> tuple[list[_Export], dict[str, list[Path]], list[str]]:
    paths = [
        path
        for path in natsorted(folder.rglob("*"), key=lambda path: path.as_posix(), alg=ns.PATH | ns.IGNORECASE)
        if path.is_file()
        and not any(part.startswith((".", "~$", "__MACOSX")) for part in path.relative_to(folder).parts)
        and path.name.lower() != "process.yaml"
        and not (readings and path.resolve() == readings.resolve())
    ]
    exports, failures = {}, {}
    for path in tqdm(paths, desc="Reading signals", unit="file", disable=None, leave=False):
        try:
            recording = read_recording(path)
            exports[path] = _Export({each.name: each.unit for each in recording.channels}, recording.sample_rate_hz)
        except InputError as error:
            failures[path] = str(error)
    if any(path.parent != folder for path in exports):
        failures |= {path: f"{path}: it is in no tool's subfolder." for path in paths if path.parent == folder}
    exports = {path: export for path, export in exports.items() if path not in failures}
    if not exports:
        raise InputError(
            "\n".join([*list(failures.values())[:5], f"{folder} holds no signal files. Make a subfolder a tool."])
        )

    # A damaged export was still a pass. Leaving it out would shift the number of each later one.
    patterns = {_pattern(path) for path in exports}
    kept = [path for path in paths if path in exports or (path.parent != folder and _pattern(path) in patterns)]
    notes = [f"{'Listed, but unreadable' if path in kept else 'Left out'}: {why}" for path, why in failures.items()]
    by_folder = defaultdict(list)
    for path in kept:
        by_folder[path.parent.relative_to(folder).parts or (folder.resolve().name,)].append(path)
    shared = 0
    while all(len(parts) > shared + 1 for parts in by_folder) and len({parts[shared] for parts in by_folder}) == 1:
        shared += 1
    files = {read_name("tool", "/".join(parts[shared:])): each for parts, each in by_folder.items()}
    return list(exports.values()), files, notes


def _pattern(path: Path) -> str:
    return re.sub(r"\d+", "0", path.name.lower())


def _process_of(exports: list[_Export], limit_um: float, notes: list[str]) -> Process:
    counts = Counter(key(name) for export in exports for name in export.units)
    spelled = {key(name): (name, unit) for export in reversed(exports) for name, unit in export.units.items()}
    usual = dict(spelled[each] for each, count in counts.items() if 2 * count > len(exports))
    if rare := [spelled[each][0] for each, count in counts.items() if 2 * count <= len(exports)]:
        notes.append(f"Left out, since half the files or more lack them: the channels {listing(rare)}.")
    if not usual:
        raise InputError(f"The files share no channel ({listing(rare)}). Keep one process's exports in a folder.")
    rates_hz = [export.sample_rate_hz for export in exports if export.sample_rate_hz]
    mapping = {
        "severe_above_um": limit_um,
        "sample_rate_hz": statistics.median_low(rates_hz) if rates_hz else None,
        "channels": list(usual),
        "units": {name: unit for name, unit in usual.items() if unit},
    }
    return process_from(mapping, "The draft")


def _described(process: Process) -> str:
    def flow(value: object) -> str:
        return yaml.safe_dump(value, default_flow_style=True, allow_unicode=True, sort_keys=False, width=2**20)

    rate = f"sample_rate_hz: {process.sample_rate_hz:.10g}" if process.sample_rate_hz else "# sample_rate_hz: 2500"
    return (
        f"severe_above_um: {process.severe_above_um:g}  # the wear at which a tool must be changed\n{rate}\n"
        f"channels: {flow(list(process.channels))}"
        + (f"units: {flow(dict(process.units))}" if process.units else "")
        + _OPTIONAL_KEYS
    )


def _gap_note(tool: str, paths: list[Path]) -> str | None:
    """Warns where the one number that varies among a tool's file names is not the pass number given."""
    numbers = [re.findall(r"\d+", path.name) for path in paths]
    varying = [list(map(int, each)) for each in zip(*numbers, strict=False) if len(set(each)) > 1]
    if len(varying) == 1 and varying[0][-1] - varying[0][0] >= len(paths):
        return f"The files of {tool} are numbered with gaps. If passes went unrecorded, correct the pass column."
    return None


def _with_readings(rows: list[Row], readings: Path, process: Process) -> list[Row]:
    """The rows with the wear of another table, matched by tool and pass. A reading with no file gets its own row."""
    measured, problems = examine_table(readings, Process(process.severe_above_um, process.medium_above_um))
    tools = list(dict.fromkeys(row.pass_.tool for row in rows))
    alike = {key(tool): tool for tool in tools}
    merged = {(row.pass_.tool, row.pass_.number): row for row in rows}
    for row in measured:
        tool = row.pass_.tool if row.pass_.tool in tools else alike.get(key(row.pass_.tool))
        if tool is None:
            problems.append(
                f"{readings}, row {row.line}: no subfolder is called {row.pass_.tool}. Use {listing(tools)}."
            )
        elif row.wear_um is not None:
            file = merged[tool, row.pass_.number].file if (tool, row.pass_.number) in merged else None
            merged[tool, row.pass_.number] = Row(Pass(tool, row.pass_.number), file, row.wear_um, file is not None)
    if not problems and all(row.wear_um is None for row in measured):
        problems.append(f"{readings} holds no wear. Name its column wear_um or wear_mm.")
    if problems:
        raise InputError("\n".join(problems))
    return [merged[each] for each in natsorted(merged)]
