"""The report as an Excel workbook: the figures, the edges that they come from, and the method."""

import io
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import xlsxwriter

from toolwear.errors import TooLargeError
from toolwear.value.figures import FIGURES, METHOD, SECTIONS
from toolwear.value.outcomes import Outcome
from toolwear.value.report import NO_MACHINE, Report, title_of

MOST_ROWS = 1_048_575
"""Of a sheet, below its headings."""
COLUMN_WIDTH = 16
TEXT_WIDTH = 120

_OPTIONS = {"default_date_format": "yyyy-mm-dd hh:mm", "remove_timezone": True, "constant_memory": True}
_EDGE_COLUMNS: dict[str, Callable[[Outcome], Any]] = {
    "Process": lambda each: title_of(each.edge.process, each.process),
    "Machine": lambda each: each.edge.machine or None,
    "Tool": lambda each: each.edge.tool,
    "Edge": lambda each: each.edge.edge,
    "Taken out, UTC": lambda each: each.edge.ended_at and datetime.fromtimestamp(each.edge.ended_at, UTC),
    "Reason": lambda each: each.edge.reason or "still running",
    "Passes": lambda each: each.edge.passes,
    "Seconds cut": lambda each: each.edge.tool_age_s,
    "Basis": lambda each: each.edge.advised.last.basis,
    "First change now, pass": lambda each: each.edge.advised.first_change_now,
    "Advice": lambda each: each.advice,
    "Passes after change now": lambda each: each.passes_after_change_now,
    "Failures": lambda each: each.failures,
    "Fixed life, passes": lambda each: each.process.life_passes,
    "Fixed life, seconds": lambda each: each.process.life_s,
    "Starting life, passes": lambda each: each.against and each.against.baseline.life_passes,
    "Starting life, seconds": lambda each: each.against and each.against.baseline.life_s,
    "Edge cost": lambda each: each.process.edge_cost,
    "Failure cost": lambda each: each.process.failure_cost,
    "Fixed lives": lambda each: each.against and each.against.fixed_lives,
    "Edges saved": lambda each: each.against and each.against.edges_saved,
    "Failures added": lambda each: each.against and each.against.failures_added,
    "Shadow's change now, pass": lambda each: each.edge.advised.first_shadow_change_now,
}


def workbook_of(report: Report) -> bytes:
    outcomes = [outcome for each in report.processes for outcome in each.outcomes]
    if len(outcomes) > MOST_ROWS:
        raise TooLargeError(f"{len(outcomes):,} edges are more than a sheet can hold. Choose a shorter period.")
    headings = [f"{title}: {figure.label}" for title, figures in SECTIONS.items() for figure in figures]
    verdicts = [f"{each.title}: {each.verdict}" for each in report.processes]
    with io.BytesIO() as stream:
        with xlsxwriter.Workbook(stream, _OPTIONS) as book:
            _add_sheet(book, "Value", ["Process", "Machine", *headings], _value_rows(report))
            _add_sheet(book, "Edges", list(_EDGE_COLUMNS), map(_edge_row, outcomes))
            _add_sheet(book, "Notes", [report.scope], ([text] for text in (*verdicts, *METHOD)), TEXT_WIDTH)
        return stream.getvalue()


def _value_rows(report: Report) -> list[list[Any]]:
    groups = [(report.total_title, "All machines", report.total)]
    for each in report.processes:
        groups.append((each.title, "All machines", each.figures))
        groups += [(each.title, machine or NO_MACHINE, figures) for machine, figures in each.machines.items()]
    return [[title, machine, *(figures[each.name] for each in FIGURES)] for title, machine, figures in groups]


def _edge_row(outcome: Outcome) -> list[Any]:
    return [cell(outcome) for cell in _EDGE_COLUMNS.values()]


def _add_sheet(
    book: xlsxwriter.Workbook, name: str, headings: Sequence[str], rows: Iterable[list[Any]], width: int = COLUMN_WIDTH
) -> None:
    sheet = book.add_worksheet(name)
    # Names are the users' own, and one such as =A1, {=A1} or http://a stays text.
    sheet.add_write_handler(str, lambda sheet, *arguments: sheet.write_string(*arguments))
    sheet.set_column(0, len(headings) - 1, width, book.add_format({"text_wrap": width == TEXT_WIDTH}))
    sheet.freeze_panes(1, 0)
    sheet.write_row(0, 0, headings, book.add_format({"bold": True, "text_wrap": True, "valign": "top", "bottom": 1}))
    for index, row in enumerate(rows, 1):
        sheet.write_row(index, 0, row)
