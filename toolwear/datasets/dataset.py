"""A dataset folder: `process.yaml`, a pass table and signal files."""

import csv
import os
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress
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
    """Writes `passes.csv`, with the optional columns that some row fills. An interruption leaves the old one whole.

    The rows wait in a temporary file until the columns are known, so that they need not fit in memory.
    """
    optional, listed = ("judged", *OPTIONAL_COLUMNS, "spindle_rpm"), [*process.settings, *process.indicators]
    every = list(dict.fromkeys(["tool", "pass", "file", "wear_um", *(n for n in optional if n not in listed), *listed]))
    wanted = {"tool", "pass", *listed, *(["file"] if process.channels else [])}
    wanted |= {"wear_um"} if process.severe_above_um else set()
    unfinished = Path(folder) / f".passes.csv.{os.getpid()}"
    try:
        with (
            tempfile.TemporaryFile("w+", encoding="utf-8", newline="", dir=folder) as waiting,
            unfinished.open("w", encoding="utf-8", newline="") as file,
        ):
            draft = csv.writer(waiting)
            draft.writerow(map(spreadsheet_text, every))
            for cells in (_cells(row, folder) for row in rows):
                wanted.update(name for name in ("wear_um", *optional) if cells.get(name) is not None)
                draft.writerow(spreadsheet_text(c) if isinstance(c, str) else c for c in map(cells.get, every))
            waiting.seek(0)
            is_wanted = [name in wanted for name in every]
            csv.writer(file, lineterminator="\n").writerows(compress(line, is_wanted) for line in csv.reader(waiting))
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(Path(folder) / "passes.csv")
    finally:
        unfinished.unlink(missing_ok=True)


def _cells(row: Row, folder: Path) -> dict[str, object]:
    return {
        "tool": row.pass_.tool,
        "pass": row.pass_.number,
        "file": row.file and Path(os.path.relpath(row.file, folder)).as_posix(),
        "wear_um": row.wear_um,
        "judged": row.judged,
        **{name: getattr(row.pass_, name) for name in OPTIONAL_COLUMNS},
        **row.pass_.settings,
        **row.pass_.indicators,
    }
