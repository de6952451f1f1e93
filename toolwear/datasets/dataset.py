"""A dataset folder: `process.yaml`, a pass table and signal files."""

import csv
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from natsort import natsort_key

from toolwear.datasets.passes import Pass, make_pass
from toolwear.datasets.process import Process, read_process


@dataclass(frozen=True)
class Row:
    pass_: Pass
    file: Path | None
    wear_um: float | None
    recorded: bool
    """False for pass 0, and for a pass that was only measured."""


@dataclass(frozen=True)
class Dataset:
    folder: Path
    process: Process
    rows: tuple[Row, ...]
    """By tool, in natural order, and by pass."""


def read_dataset(folder: Path, process: Process | None = None, *, wear: bool = True) -> Dataset:
    folder = Path(folder)
    process = process or read_process(folder / "process.yaml")
    rows = []
    for cells in csv.DictReader((folder / "passes.csv").read_text(encoding="utf-8").splitlines()):
        readings = [
            round(float(cell) * (1000 if name.endswith("mm") else 1), 9)
            for name, cell in cells.items()
            if wear and cell and re.fullmatch(r"wear_(\d+_)?[um]m", name)
        ]
        file = folder / cells["file"] if cells.get("file") else None
        pass_ = Pass(cells["tool"], int(cells["pass"]))
        recorded = pass_.number > 0 and (file is not None or any(cells.get(name) for name in process.indicators))
        if recorded:
            pass_ = make_pass(
                process,
                tool=pass_.tool,
                number=pass_.number,
                settings=cells,
                indicators=cells,
                tool_age_s=float(cells["tool_age_s"]) if cells.get("tool_age_s") else None,
                machine=cells.get("machine") or None,
                ended_at=cells.get("ended_at") or None,
            )
        rows.append(Row(pass_, file, max(readings, default=None), recorded))
    return Dataset(
        folder, process, tuple(sorted(rows, key=lambda row: (natsort_key(row.pass_.tool), row.pass_.number)))
    )


def write_passes(folder: Path, process: Process, rows: Iterable[Row]) -> None:
    with (folder / "passes.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        names = ["tool_age_s", "machine", "ended_at"]
        writer.writerow(["tool", "pass", "file", "wear_um", *names, *process.settings, *process.indicators])
        for row in rows:
            writer.writerow(
                [row.pass_.tool, row.pass_.number, row.file and os.path.relpath(row.file, folder), row.wear_um]
                + [getattr(row.pass_, name) for name in names]
                + [row.pass_.settings.get(name) for name in process.settings]
                + [row.pass_.indicators.get(name) for name in process.indicators]
            )
