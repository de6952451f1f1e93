"""What the lines above a text export's samples say: the columns' names and units, and the sample rate."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile, zip_longest

from toolwear.formats.cells import CLOCK, NUMBER, Cells, kind_of, split_line
from toolwear.text.names import fill_right, key
from toolwear.text.units import HERTZ, SECONDS, is_unit, sample_rate_of, unit_key
from toolwear.text.values import Notation, is_number, parse_number

_NAME_LABEL = re.compile(r"(channel|signal)?(name|title|label)s?|channels?|signals?|kanal(name)?")
_UNIT_LABEL = re.compile(r"(channel)?units?|einheit|dimension")
_LABEL = re.compile(
    rf"{_NAME_LABEL.pattern}|{_UNIT_LABEL.pattern}|comments?|description|(data)?type|range|gain|offset|scale(factor)?"
    r"|sensitivity|calibration|bitmask|sampl(e|ing)(rate|time)\w*|rate|serial(no|number)?|min|max|mean"
)
"""The first cell of a row that says one thing of each column, as in `Range,10,10`."""
_DATA_TYPE = re.compile(r"(u?d?int|float|l?real|double|single|bool)\d*", re.IGNORECASE)
_TIME_HEADING = re.compile(r"time|zeit|t[mu]?s?$")
_LONGEST_UNIT = 10
_LONGEST_FACT = 200

_QUANTITY = (
    r"[\s_]*(?:[\[(]?(?P<before>[^\W\d_]+(?:/s)?)[\])]?)?[\s:=,;\"]+"
    r"(?P<number>(?:\d{1,3}(?:[ '’]000)+(?!\d)|\d{1,3}(?:['’]\d{3})+|\d{1,3} \d00(?= ?hz)|\d[\d.,]*)(?:e[-+]?\d+)?)"
    r"\s*(?P<after>[^\W\d_]+(?:/s)?)?"
)
"""A number with its unit before or after it: ` [Hz]: 2500`, `_ms = 2` or `: 10 000 Hz`."""
_RATE = re.compile(
    rf"(?:\bsampl(?:e|ing)[ _]?(?:rate|freq(?:uency)?)|\bscan rate|\babtastrate|^\W*fs(?![a-z])){_QUANTITY}",
    re.IGNORECASE,
)
_STEP = re.compile(
    r"\b(?:sampl(?:e|ing)[ _]?(?:interval|period)|sample ?time|time ?step|increment|delta[ _]?t|dt)(?![a-z])"
    + _QUANTITY,
    re.IGNORECASE,
)
_TIME_UNIT = re.compile(r"\W*(?:time[ _]?units?|zeiteinheit)[\s:=,;\"]+(\w+)", re.IGNORECASE)
_LONGEST_BARE_STEP_S = 0.01
"""A longer step with no unit may as well be in ms."""


@dataclass(frozen=True)
class Header:
    names: Sequence[str] = ()
    units: Sequence[str] = ()
    sample_rates_hz: Sequence[float | None] = ()
    """For each column, as the header states it."""
    other_names: Sequence[Sequence[str]] = ()
    """Further rows that name the columns."""

    @property
    def is_timed(self) -> bool:
        """Whether the first column is headed as the time."""
        return bool(self.names and _TIME_HEADING.match(key(self.names[0])))


def is_label(cell: str) -> bool:
    return bool(_LABEL.fullmatch(key(cell)))


def header_rows(above: Sequence[str], separator: str, width: int) -> list[Cells]:
    """The cells of the lines that may hold names and units, nearest the samples first."""
    rows = []
    for line in reversed(above):
        if not _describes_columns(split_line(line, separator), width):
            rows.append(_header_cells(line, separator, width))
            if not rows[-1]:
                break
        elif width < 3 and not rows and "=" not in line:
            break  # Above two columns, `Gain,2` is more often the end of a preamble.
    return rows or [[]]


def read_header(above: Sequence[str], rows: list[Cells], separator: str, width: int) -> Header:
    """The names, units and rate that the lines `above` the samples give. `rows` are their `header_rows`."""
    rows = list(takewhile(lambda cells: len(cells) >= width, rows))
    units = next((row for i, row in enumerate(rows) if _is_units(row, rows[i + 1 :])), [])
    if not units and len(rows) == 2 and all(map(is_unit, rows[1])):  # They stand above the names.
        units = rows[1]
    names, other_names = _names([row for row in rows if row is not units], width)
    if labelled := _labelled(above, separator, width):
        (names, units), other_names = labelled, []
    # An oscilloscope writes `Increment` beside the names, and its value beside the units.
    beside = [f"{name} {value}" for name, value in zip(names[width:], units[width:], strict=False) if is_number(value)]
    if beside:
        names = names[:width]
    units = [re.sub(r"^[\[(](.*)[\])]$", r"\1", cell) for cell in units]
    units = ["" if _UNIT_LABEL.fullmatch(key(unit)) or key(unit) == "none" else unit for unit in units]
    if names and not units and _TIME_HEADING.fullmatch(key(names[0])):
        units = [match[1] for match in map(_TIME_UNIT.match, above) if match][-1:]
    return Header(names, units, [_stated_rate([*above, *beside])] * max(width, len(names)), other_names)


def _describes_columns(cells: Cells, width: int) -> bool:
    """Whether a row holds a fact for each column, such as its start, range or data type."""

    def is_fact(cell: str) -> bool:
        is_channel_number = cell.isdecimal() and not is_label(cells[0]) and cells.count(cell) == 1
        is_value = kind_of(cell) == CLOCK or (is_number(cell) and not is_channel_number)
        return is_value or "=" in cell or bool(_DATA_TYPE.fullmatch(cell))

    filled = [cell for cell in cells[1:width] if cell.strip("-")]
    return len(cells) >= width and 2 * sum(map(is_fact, filled)) > len(filled)


def _header_cells(line: str, separator: str, width: int) -> Cells:
    """The cells of a line of names or units. Empty for a line of the preamble."""
    bare = re.sub(r"^\s*(#|%|//) *(?=[^\s,;|])", "", line)
    cells = split_line(bare, separator) or [""]
    is_fact = cells[0].endswith(":") or "=" in cells[0] or (len(cells) <= 2 and kind_of(cells[-1]) in (NUMBER, CLOCK))
    is_title = width > 1 and len(cells) > 1 and not any(cells[1:]) and not is_unit(cells[0])
    if (
        is_fact
        or is_title
        or (": " in bare and (bare != line or len(cells) == 1))
        or _RATE.search(line[:_LONGEST_FACT])
    ):
        return []
    if separator == " " and len(cells) != width:
        # Names with spaces in them stand further apart, and a unit in brackets belongs to the name before it.
        ways = (re.split(r"\s{2,}|\t", bare.strip()), re.split(r"\s+(?![\[(])", bare.strip()))
        cells = next((way for way in ways if len(way) == width), cells if '"' in bare else [])
    while len(cells) > width and not cells[-1]:
        cells.pop()
    return cells


def _is_units(row: Cells, above: list[Cells]) -> bool:
    filled = [cell for cell in row if cell.strip("-[]() ") and not is_number(cell)]
    if all(re.fullmatch(r"\[.*\]|\(.*\)", cell) for cell in row if cell) or _UNIT_LABEL.fullmatch(key(row[0])):
        return True
    if not above or max(sum(map(bool, names)) for names in above) < len(filled):
        return False
    # Units that we don't know repeat under names that don't.
    repeats = len(set(filled)) < len(filled) and len(set(above[0])) == len(above[0])
    return 2 * sum(map(is_unit, filled)) >= len(filled) or (repeats and max(map(len, filled)) <= _LONGEST_UNIT)


def _names(rows: list[Cells], width: int) -> tuple[Cells, list[Cells]]:
    """The row that heads a time column, or else the nearest. If it leaves columns alike, its neighbour is added."""
    if len(rows) < 2:
        return (rows[0] if rows else []), []
    at = next((i for i, row in enumerate(rows) if _TIME_HEADING.match(key(row[0]))), 0)
    lower, upper = rows[at - 1 : at + 1] if at else rows[:2]
    groups = fill_right(upper)
    joined = [
        name if name == group else f"{group} {name}".strip() for group, name in zip_longest(groups, lower, fillvalue="")
    ]
    names = rows[at]
    is_distinct = len(set(names[:width])) == width and all(names[1:width])
    return names if is_distinct else joined, [lower, upper, joined]


def _labelled(above: Sequence[str], separator: str, width: int) -> tuple[Cells, Cells] | None:
    """The names and units of a header that is a table of its own, with rows such as `Name,Fx,Fy` and `Unit,N,N`."""
    rows = [cells for line in above if len(cells := split_line(line, separator)) >= width and is_label(cells[0])]
    if len(rows) < 2 or rows[-1] != split_line(above[-1], separator):
        return None

    def last_row(label: re.Pattern[str]) -> Cells:
        row = next((row for row in reversed(rows) if label.fullmatch(key(row[0]))), [])
        return ["" if cell == row[0] else cell for cell in row]

    names = last_row(_NAME_LABEL)
    return (names, last_row(_UNIT_LABEL)) if names else None


def _stated_rate(lines: Sequence[str]) -> float | None:
    for line in (each[:_LONGEST_FACT] for each in lines):
        if rate_hz := _rate_hz(_RATE.search(line), is_step=False) or _rate_hz(_STEP.search(line), is_step=True):
            return rate_hz
    return None


def _rate_hz(match: re.Match[str] | None, *, is_step: bool) -> float | None:
    """The rate that a line states. A unit of time makes it a step, since loggers write `Sampling rate: 2 ms`."""
    if not match or not is_number(text := match["number"].rstrip(".,")):
        return None
    unit = unit_key(match["before"] or match["after"] or "")
    unit = {"k": "khz", "ms/s": "mhz"}.get(unit, unit)  # Elsewhere these are a kelvin and a drift of time.
    is_bare = unit not in SECONDS and unit not in HERTZ
    if is_bare and match["before"]:  # As in `Sampling rate divider: 10`.
        return None
    unit = ("s" if is_step else "hz") if is_bare else unit
    # Nobody samples a cut at 2.500 Hz, so there the mark separates thousands.
    rate_hz = sample_rate_of(parse_number(text, Notation("" if unit == "hz" else ",.", grouped=True)), unit)
    least_hz = 0 if unit in HERTZ else 1 / _LONGEST_BARE_STEP_S if is_bare else 1
    return rate_hz if rate_hz and rate_hz >= least_hz and not (is_step and unit in HERTZ) else None
