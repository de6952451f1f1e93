"""`toolwear value`."""

import argparse
import json
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from toolwear.errors import InputError

if TYPE_CHECKING:
    from toolwear.value.figures import Figures
    from toolwear.value.report import Report

LINE_WIDTH = 110
MACHINES_PER_TABLE = 5


def value_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--since", metavar="DATE", help="the first day, as 2027-01-31; default: the first record")
    parser.add_argument("--until", metavar="DATE", help="the last day; default: today")
    parser.add_argument("--machine", metavar="NAME", help="only the edges that last cut on it")
    parser.add_argument("--by", choices=["cost", "edges"], default="cost", help="rank by cost, or by edges a week")
    parser.add_argument("--xlsx", type=Path, metavar="FILE", help="also write a workbook, with a row for each edge")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run_value(arguments: argparse.Namespace) -> None:
    from toolwear.store import open_store
    from toolwear.value.report import read_period, value_report

    period = read_period(arguments.since, arguments.until)
    report = value_report(open_store(), period, machine=arguments.machine, by=arguments.by)
    if arguments.xlsx:
        from toolwear.value.workbook import workbook_of

        try:
            arguments.xlsx.write_bytes(workbook_of(report))
        except OSError as error:
            raise InputError(f"{arguments.xlsx} can't be written: {error.strerror}. Choose another place.") from error
    print(json.dumps(report.as_json(), default=str) if arguments.json else _text(report))


def _text(report: "Report") -> str:
    from toolwear.value.figures import METHOD
    from toolwear.value.report import NO_MACHINE

    if not report.processes:
        return f"{report.scope}, no edge was cut."
    blocks = [f"{report.scope}."]
    for each in report.processes:
        columns = [("All", each.figures), *((name or NO_MACHINE, figures) for name, figures in each.machines.items())]
        blocks.append(f"{each.title}\n{each.edges_a_week:g} edges a week. {each.verdict}")
        for start in range(0, len(columns), MACHINES_PER_TABLE):
            blocks.append(_table(each.figures, columns[start : start + MACHINES_PER_TABLE]))
    if len(report.processes) > 1:
        blocks += [report.total_title, _table(report.total, [("All", report.total)])]
    if report.worth_a_trial:
        blocks.append(f"Most worth a trial of a longer life: {', '.join(report.worth_a_trial)}.")
    blocks.append("\n".join(textwrap.fill(f"- {note}", LINE_WIDTH, subsequent_indent="  ") for note in METHOD))
    return "\n\n".join(blocks)


def _table(whole: "Figures", columns: list[tuple[str, "Figures"]]) -> str:
    from tabulate import tabulate

    from toolwear.value.figures import known_sections

    rows = []
    for title, section in known_sections(whole).items():
        rows.append([title, *("" for _ in columns)])
        rows += [[f"  {figure.label}", *(figure.text(figures) for _, figures in columns)] for figure in section]
    headings, sides = ["", *(name for name, _ in columns)], ["left", *("right" for _ in columns)]
    return tabulate(rows, headings, "plain", colalign=sides, disable_numparse=True, preserve_whitespace=True)
