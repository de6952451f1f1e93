"""A first `process.yaml` and `passes.csv` for a folder of exports."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tqdm import tqdm

from toolwear.datasets.dataset import TABLE_NAMES, Row, find_file, visible_files, write_passes
from toolwear.datasets.exports import NumberBy, by_tool
from toolwear.datasets.joining import join, read_readings
from toolwear.errors import InputError
from toolwear.formats.signal_files import read_recording
from toolwear.process import Process, write_process
from toolwear.process_file import process_from, read_process
from toolwear.text.names import key, listing

_HINTS = {
    "sample_rate_hz": "2500",
    "life_passes": "120  # where you change a tool today",
    "medium_above_um": "100  # default: a third of the limit",
    "resultants": "{force: [Fx, Fy]}  # root sum of squares",
    "settings": "[feed_mm_per_rev]  # what differs between cuts; each is a column of passes.csv",
    "indicators": "[spindle_load]  # one number a pass; each is a column of passes.csv",
    "spindle_rpm": "1061",
    "teeth": "2",
}


@dataclass(frozen=True)
class Draft:
    process: Process
    rows: list[Row]
    numbering: dict[str, str]
    """For each tool that has files, how they were numbered."""
    notes: list[str]


@dataclass(frozen=True)
class _Export:
    units: dict[str, str | None]
    """By channel."""
    sample_rate_hz: float | None


def draft_dataset(
    folder: Path,
    *,
    limit_um: float = 300,
    readings: Sequence[Path] = (),
    wear_unit: str | None = None,
    number_by: NumberBy | None = None,
    encoding: str | None = None,
) -> Draft:
    """Writes the two files into the folder. A `process.yaml` that is there is kept, and no table is overwritten."""
    for name in TABLE_NAMES:
        if (table := find_file(folder, name)).exists():
            raise InputError(f"{table} is there already, and is left as it is. Move it away to draft a new one.")
    described, notes = find_file(folder, "process.yaml"), list[str]()
    kept = read_process(described) if described.exists() else None
    encoding = encoding or (kept.encoding if kept else None)
    exports, paths = _read_exports(folder, readings, encoding, notes)
    process = replace(kept or _process_of(exports, limit_um, notes), encoding=encoding)
    files = by_tool(folder, paths, notes)
    joined = join(files, read_readings(readings, files, process, wear_unit, notes), number_by, notes)
    carried = tuple(dict.fromkeys([*process.settings, *(name for row in joined.rows for name in row.pass_.settings)]))
    if not kept:
        process = replace(process, settings=_usable_settings(carried, joined.rows, notes))
    elif unlisted := [name for name in carried if name not in process.settings]:
        notes.append(f"{listing(unlisted)} went into passes.csv. To use them, list them as settings in process.yaml.")
    try:
        write_passes(folder, replace(process, settings=carried), joined.rows)
        if not kept:
            _write_draft(described, process)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Copy the exports to a folder that can be written.") from None
    return Draft(process, joined.rows, joined.numbering, notes)


def _read_exports(
    folder: Path, readings: Sequence[Path], encoding: str | None, notes: list[str]
) -> tuple[list[_Export], list[Path]]:
    """What the signal files hold, and the files that are passes."""
    sheets = {path.resolve() for path in readings}
    paths = [p for p in visible_files(folder) if p.name.lower() != "process.yaml" and p.resolve() not in sheets]
    exports, failures, remarks = {}, {}, defaultdict(list)
    for path in tqdm(paths, desc="Reading signals", unit="file", disable=None, leave=False):
        try:
            recording = read_recording(path, encoding)
        except InputError as error:
            failures[path] = str(error)
            continue
        units = {each.name: each.unit for each in recording.full_channels}
        exports[path] = _Export(units, recording.sample_rate_hz)
        if others := [each.name for each in recording.channels if each.name not in units]:
            remarks[f"left out, as not as long as the rest: {listing(others)}."].append(path)
        for remark in recording.notes:
            remarks[remark].append(path)
    loose = [path for path in paths if path.parent == folder] if any(p.parent != folder for p in exports) else []
    failures |= {path: f"{path}: it is in no tool's subfolder." for path in loose}
    exports = {path: export for path, export in exports.items() if path not in failures}
    if not exports:
        raise InputError(
            "\n".join([*list(failures.values())[:5], f"{folder} holds no signal files. Make a subfolder a tool."])
        )

    # A damaged export was still a pass. Leaving it out could shift the number of each later one.
    patterns = {_pattern(path) for path in exports}
    kept = {path for path in paths if path in exports or (path not in loose and _pattern(path) in patterns)}
    notes += [f"{'Listed, but unreadable' if path in kept else 'Left out'}: {why}" for path, why in failures.items()]
    for remark, (first, *more) in remarks.items():
        notes.append(f"{first}{f' and {len(more)} more' if more else ''}: {remark}")
    return list(exports.values()), [path for path in paths if path in kept]


def _usable_settings(settings: Sequence[str], rows: list[Row], notes: list[str]) -> tuple[str, ...]:
    """The settings that every file has, and that differ between files. Each posted pass will have to state them."""
    usable = []
    for name in settings:
        values = {row.pass_.settings.get(name) for row in rows if row.recorded}
        if None in values:
            notes.append(f"{name} went into passes.csv. Fill it in for every file, then list it in settings.")
        elif len(values) == 1:
            notes.append(f"{name} went into passes.csv. It never differs, so it is not listed in settings.")
        else:
            usable.append(name)
    return tuple(usable)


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


def _write_draft(path: Path, process: Process) -> None:
    """Writes process.yaml, with the usual keys that it lacks as comments."""
    process = replace(process, medium_above_um=None)  # Left out, it follows the limit when that is corrected.
    write_process(path, process)
    with path.open("a", encoding="utf-8") as file:
        file.writelines(f"# {name}: {hint}\n" for name, hint in _HINTS.items() if not getattr(process, name))
