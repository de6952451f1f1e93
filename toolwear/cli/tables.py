"""Tables for the terminal."""

from collections.abc import Iterable, Sequence

from tabulate import tabulate


def text_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Cells stay as they are given, so that a tool named 007 is not shown as 7. None is a dash."""
    return tabulate(rows, headings, tablefmt="plain", disable_numparse=True, missingval="-")
