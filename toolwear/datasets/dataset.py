"""A dataset folder: `process.yaml`, a pass table and signal files."""

import csv
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from natsort import natsorted, ns

from toolwear.datasets.pass_rows import OPTIONAL_COLUMNS, Row
from toolwear.datasets.pass_table import PassTable, examine_table
from toolwear.errors import InputError
from toolwear.process import Process
from toolwear.text.values import spreadsheet_text

__all__ = ["Dataset", "Row", "find_file", "find_table", "read_dataset", "visible_files", "write_passes"]

TABLE_NAMES = ("passes.csv", "passes.xlsx")
_PROBLEMS_SHOWN = 10


@dataclass(frozen=True)
class Dataset:
    folder: Path
    process: Process
    rows: tuple[Row, ...]
    """By tool, in natural order, and by pass."""


def read_dataset(folder: Path, process: Process | None = None, *, wear: bool = True) -> Dataset:
    """With `process` given, `process.yaml` is not read. With `wear` false, neither are wear and judgements."""
    folder = Path(folder)
    if process is None:
        from toolwear.process_file import read_process  # pydantic is slow to import, and `split` only writes.

        process = read_process(find_file(folder, "process.yaml"))
    path = find_table(folder)
    table = examine_table(path, process, wear=wear) if path else PassTable()
    problems = table.problems
    if len(problems) > _PROBLEMS_SHOWN:
        problems[_PROBLEMS_SHOWN:] = [f"There are {len(problems)} problems. `toolwear check {folder}` lists them all."]
    if problems:
        raise InputError("\n".join(problems))
    return Dataset(folder, process, tuple(table.rows))


def find_file(folder: Path, name: str) -> Path:
    """The folder's file of this name in any letter case, or where it should be."""
    try:
        return min((path for path in folder.iterdir() if path.name.lower() == name), default=folder / name)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Name the folder that holds the dataset.") from None


def visible_files(folder: Path) -> list[Path]:
    """All files below a folder in natural order, without those that systems and editors leave behind."""
    paths = natsorted(folder.rglob("*"), key=lambda path: path.as_posix(), alg=ns.PATH | ns.IGNORECASE)
    return [
        path
        for path in paths
        if path.is_file()
        and not any(part.startswith((".", "~$", "__MACOSX")) for part in path.relative_to(folder).parts)
        and path.name.lower() not in ("thumbs.db", "desktop.ini")
    ]


def find_table(folder: Path) -> Path | None:
    """None for a process that is only described so far. Beside other files, a missing table is a mistake."""
    tables = [path for name in TABLE_NAMES if (path := find_file(folder, name)).exists()]
    if not tables:
        names = {path.name.lower() for path in folder.iterdir() if path.name[0] != "." and path.suffix != ".md"}
        if names == {"process.yaml"}:
            return None
        raise InputError(f"{folder} has neither passes.csv nor passes.xlsx. `toolwear new {folder}` drafts one.")
    if len(tables) > 1:
        raise InputError(f"{folder} has both passes.csv and passes.xlsx. Remove the one that is out of date.")
    return tables[0]


def write_passes(folder: Path, process: Process, rows: Iterable[Row]) -> None:
    """Writes `passes.csv`, with the optional columns that some row fills. An interruption leaves the old one whole."""
    table: list[dict[str, object]] = [
        {
            "tool": row.pass_.tool,
            "pass": row.pass_.number,
            "file": row.file and Path(os.path.relpath(row.file, folder)).as_posix(),
            "wear_um": row.wear_um,
            "judged": row.judged,
            **{name: getattr(row.pass_, name) for name in OPTIONAL_COLUMNS},
            **row.pass_.settings,
            **row.pass_.indicators,
        }
        for row in rows
    ]
    optional = ("judged", *OPTIONAL_COLUMNS, "spindle_rpm")
    filled = [name for name in optional if any(cells.get(name) is not None for cells in table)]
    names = ["tool", "pass", *(["file"] if process.channels else [])]
    has_wear = process.severe_above_um or any(cells["wear_um"] is not None for cells in table)
    names += ["wear_um"] if has_wear else []
    listed = [*process.settings, *process.indicators]
    names += [name for name in filled if name not in listed] + listed
    unfinished = Path(folder) / f".passes.csv.{os.getpid()}"
    try:
        with unfinished.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            for cells in (names, *(map(cells.get, names) for cells in table)):
                writer.writerow(spreadsheet_text(each) if isinstance(each, str) else each for each in cells)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(Path(folder) / "passes.csv")
    finally:
        unfinished.unlink(missing_ok=True)
