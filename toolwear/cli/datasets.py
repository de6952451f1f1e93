"""The commands that make and check a dataset folder."""

import argparse
import sys
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from toolwear.text.names import counted, listing
from toolwear.text.values import read_encoding

if TYPE_CHECKING:
    from toolwear.datasets.dataset import Row

_READINGS_SHOWN = 3
"""At either end of a tool's life."""


def add_encoding_argument(parser: argparse.ArgumentParser) -> None:
    def encoding(name: str) -> str:
        return read_encoding(name)  # argparse names a wrong value after this function.

    parser.add_argument("--encoding", type=encoding, help="of text that is not UTF-8, such as gbk or shift_jis")


def new_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="the exports: a subfolder a tool, a file a pass")
    parser.add_argument("--limit-um", type=float, default=300, help="the wear limit (default: 300)")
    parser.add_argument(
        "--wear", type=Path, action="append", default=[], metavar="TABLE", help="a sheet of readings; may be repeated"
    )
    parser.add_argument("--wear-unit", choices=["um", "mm", "inch"], help="of readings whose headings state none")
    parser.add_argument(
        "--number-by",
        choices=["names", "order"],
        help="take a file's pass from the number in its name, or count a tool's files from 1",
    )
    add_encoding_argument(parser)


def run_new(arguments: argparse.Namespace) -> None:
    from toolwear.datasets.drafts import draft_dataset

    folder = arguments.folder
    draft = draft_dataset(
        folder,
        limit_um=arguments.limit_um,
        readings=arguments.wear,
        wear_unit=arguments.wear_unit,
        number_by=arguments.number_by,
        encoding=arguments.encoding,
    )
    for note in draft.notes:
        print(f"Note: {note}", file=sys.stderr)
    tools = {tool: list(rows) for tool, rows in groupby(draft.rows, lambda row: row.pass_.tool)}
    for tool, rows in tools.items():
        files = [row for row in rows if row.file]
        span = f", passes {files[0].pass_.number} to {files[-1].pass_.number}, numbered" if files else ""
        print(f"{tool}: {counted(len(files), 'file')}{span} {draft.numbering.get(tool, '')}".rstrip())
        print(*_reading_lines(rows), sep="", end="")
    process = draft.process
    counts = f"{counted(len(tools), 'tool')}, {counted(len(draft.rows), 'pass')}"
    print(f"Drafted {folder}: {counts}, channels {listing(process.channels)}.")
    limit = [f"the limit ({process.severe_above_um:g} µm)"] if process.severe_above_um else []
    rate = f"the rate ({process.sample_rate_hz:g} Hz)" if process.sample_rate_hz else "the rate (not known)"
    settings = [f"the settings ({listing(process.settings)})"] if process.settings else []
    steps = [
        f"In {folder / 'process.yaml'}, confirm {', '.join([*limit, rate, *settings])} and the channels.",
        *([] if arguments.wear else [f"In {folder / 'passes.csv'}, fill in wear_um where it was measured."]),
        f"Run: toolwear check {folder}",
    ]
    for number, step in enumerate(steps, 1):
        print(f"{number}. {step}")


def _reading_lines(rows: list["Row"]) -> list[str]:
    """A line for each reading of a tool, with the file that it was joined to."""
    lines = [
        f"  pass {row.pass_.number}: {row.judged if row.wear_um is None else f'{row.wear_um:g} µm'}, "
        f"{row.file.name if row.file else 'no file'}\n"
        for row in rows
        if row.wear_um is not None or row.judged
    ]
    if len(lines) > 2 * _READINGS_SHOWN + 1:
        lines[_READINGS_SHOWN:-_READINGS_SHOWN] = [f"  and {len(lines) - 2 * _READINGS_SHOWN} more\n"]
    return lines


def import_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("set", choices=["nasa-mill", "phm2010"])
    parser.add_argument("source", type=Path, help="NASA's mill.mat, or the folder of the unpacked PHM data")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="the new dataset (default: the set's name)")
    parser.add_argument("--signals", action="store_true", help="phm2010: keep the signals, not 70 statistics of them")


def run_import(arguments: argparse.Namespace) -> None:
    from toolwear.datasets import public

    folder = arguments.out or Path(arguments.set)
    if arguments.set == "nasa-mill":
        rows = public.import_nasa_mill(arguments.source, folder)
    else:
        if not arguments.out and folder.resolve() == arguments.source.resolve():
            folder = Path("phm2010-dataset")
        rows = public.import_phm2010(arguments.source, folder, signals=arguments.signals)
    print(f"Wrote {folder}: {len({row.pass_.tool for row in rows})} tools, {len(rows)} passes.")
    print(f"In a workspace, run: toolwear add {folder}")


def check_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, help="a folder with process.yaml and a pass table")


def run_check(arguments: argparse.Namespace) -> None:
    from toolwear.datasets.check import check_dataset
    from toolwear.features.cut import steady_cut
    from toolwear.features.quality import FAULTS
    from toolwear.passes import Signals
    from toolwear.process import Process

    def find_faults(signals: Signals, process: Process, row: "Row") -> dict[str, str]:
        return {channel: FAULTS[fault] for channel, fault in steady_cut(signals, process, row.pass_)[1].items()}

    findings = check_dataset(arguments.dataset, find_faults)
    for note in findings.notes:
        print(f"Note: {note}", flush=True)
    dataset = findings.require_valid()
    rows, limit_um = dataset.rows, dataset.process.limit_um
    worn = {row.pass_.tool for row in rows if (row.wear_um or 0) > limit_um or row.judged in ("worn", "broken")}
    print(
        f"{dataset.folder} can be used{' (simulated data)' if dataset.process.simulated else ''}. "
        f"Tools: {len({row.pass_.tool for row in rows})}, past the limit: {len(worn)}. "
        f"Passes recorded: {sum(row.recorded for row in rows)}, "
        f"measured: {sum(row.wear_um is not None for row in rows)}"
        + (f", judged: {judged}." if (judged := sum(row.judged is not None for row in rows)) else ".")
    )
