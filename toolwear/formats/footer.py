"""Where the samples of a text export end."""

import re

from toolwear.formats.cells import CLOCK, TEXT, kind_of, split_line
from toolwear.formats.layout import Layout
from toolwear.formats.strays import ROWS_COMPARED, is_sum

_FOOTER_LINES = 40
_LONGEST_LINE_BYTES = 2**16
_TAIL_BYTES = 2**13
_BEGINS_WITH_DIGIT = re.compile(rb'[ "]*[-+.]?\d')
_MOST_RESULT_LINES = 5
"""Of means and the like below the samples, with the empty line before them."""


def end_before_footer(data: bytes, begin: int, layout: Layout) -> int:
    """Where the samples end, before blank lines and a footer such as `Mean;1,5;2,5`."""
    end = len(data)
    for _ in range(_FOOTER_LINES):
        last = max(data.rfind(b"\n", begin, end - 1) + 1, begin)
        if last == begin or end - last > _LONGEST_LINE_BYTES:
            break
        cells = split_line(data[last:end].decode().strip("\r\n\x1a"), layout.separator) or [""]
        labelled = layout.kinds[0] != TEXT and kind_of(cells[0]) == TEXT and re.match(r"\W*[^\W\d]{3}|[#`*=]", cells[0])
        if any(cells) and not labelled:
            break
        end = last
    return end


def end_before_results(data: bytes, begin: int, end: int, layout: Layout) -> int:
    """Where the samples end, before means and sums that somebody typed below them.

    Such rows have no time or, in a file with no times, stand apart: below an empty line, or by their size.
    """
    tail = data[max(begin, end - _TAIL_BYTES) : end].splitlines(keepends=True)[1:][-3 * _MOST_RESULT_LINES :]
    if layout.header.begins_with_time or layout.kinds[0] == CLOCK:
        odd = [i for i, line in enumerate(tail) if not _BEGINS_WITH_DIGIT.match(line)]
        are_results = bool(odd) and len(odd) == len(tail) - odd[0]
    else:
        odd = [i for i, line in enumerate(tail) if not line.strip(b' \t\r\n,;|"')]
        if not odd and tail:
            *rows, last = (
                split_line(line.decode().strip("\r\n"), layout.separator) for line in tail[-ROWS_COMPARED - 1 :]
            )
            odd = [len(tail) - 1] if not layout.split_decimals and is_sum(last, rows, layout.kinds) else []
        are_results = len(odd) == 1
    if not are_results or 3 * len(results := tail[odd[0] :]) > len(tail):
        return end
    return end - sum(map(len, results))
