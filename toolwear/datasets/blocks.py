"""A sheet as people lay it out, taken apart into blocks that each have one row of headings and a row a pass.

A tool may have its name in a column, or have a block, a group of columns or a sheet to itself.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

from toolwear.datasets.headings import Heading, is_wear, mentions_wear, places_of, without_length_unit
from toolwear.datasets.sheets import MERGED, ROWS_ABOVE_HEADER, Cells, Grid
from toolwear.datasets.tool_names import ToolNames
from toolwear.errors import InputError
from toolwear.text.names import key, listing
from toolwear.text.units import as_suffix, is_unit
from toolwear.text.values import is_number, split_quantity
from toolwear.words import JUDGED

Line = tuple[int, Cells]
"""A row that is not empty, with its number as a spreadsheet shows it."""

_SUMMARIES = {"total", "totals", "grandtotal", "sum", "mean", "average", "max", "summe", "gesamt", "mittelwert"}
_ROWS_BELOW_HEADER = 4
"""Within so many the first pass comes: below sub-headings, units and a tool's name."""


@dataclass(frozen=True)
class Block:
    sheet: str
    headings: list[Heading]
    lines: list[Line]
    """Each at least as wide as the headings."""
    title: str = ""
    """The text above the headings."""
    tool: str | None = None
    """The name that a title, a heading or the sheet gives it."""

    def column(self, index: int | None) -> Iterator[Any]:
        return (cells[index] for _, cells in self.lines) if index is not None else iter(())

    def has_numbers(self, index: int) -> bool:
        """Also with a unit behind them."""
        return any(_is_numeric(cell) or split_quantity(str(cell)) for cell in self.column(index))


def is_header(cells: Cells, tools: ToolNames) -> bool:
    """Whether a row heads a column of passes, or one of files beside wear."""
    return _pass_column(cells, tools) is not None or (bool(places_of("file", cells)) and _has_wear(cells))


def blocks_in(path: Path, sheets: list[Grid], tools: ToolNames, notes: list[str]) -> list[Block]:
    """Of the sheet called passes, or else of all that are not hidden. Each has a tool, if anything names one."""
    found = {sheet.name: blocks for sheet in sheets if (blocks := _blocks_of(sheet, tools))}
    if not found:
        raise InputError(f"{path} has no header with the columns tool and pass. {_what_is_there(sheets)}")
    shown = [sheet.name for sheet in sheets if sheet.name in found and not sheet.hidden]
    used = [name for name in found if key(name) == "passes"] or shown or list(found)
    if others := [sheet.name for sheet in sheets if sheet.rows and sheet.name not in used]:
        notes.append(f"{path}: these sheets are left out: {listing(others)}.")
    blocks = []
    for name in used:
        match = tools.search(name) or (tools.search(path.stem) if len(used) == 1 else None)
        is_tools_own = tools.known_as(name) or (len(used) > 1 and not re.fullmatch(r"(Sheet|Tabelle|Feuil) ?\d+", name))
        only_tool = tools.known[0] if len(tools.known) == 1 else None
        tool = match[0] if match else name if is_tools_own else only_tool
        blocks += [replace(each, sheet=name * (len(used) > 1), tool=each.tool or tool) for each in found[name]]
    return blocks


def _what_is_there(sheets: list[Grid]) -> str:
    """The row that is most like a header, and the layout that is wanted."""
    rows = [
        [cell for cell in row if isinstance(cell, str) and re.match(r"[^\W\d]", cell)]
        for s in sheets
        for row in s.rows[:20]
    ]
    headings = max(rows, key=len, default=[])
    lacking = [role for role in ("tool", "pass") if not places_of(role, headings)]
    found = (
        f"Its headings seem to be {listing(headings)}, which lack {' and '.join(lacking)}. "
        if headings and lacking
        else ""
    )
    return f"{found}Give it a row a pass, below headings such as tool, pass and wear_mm."


def _blocks_of(sheet: Grid, tools: ToolNames) -> list[Block]:
    lines = [(number, cells) for number, cells in enumerate(sheet.rows, 1) if cells.count("") < len(cells)]
    starts = _header_lines(lines, tools)
    blocks: list[Block] = []
    above = lines[: starts[0]] if starts else []
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        body, next_above = _without_next_title(lines[start + 1 : end]) if end < len(lines) else (lines[start + 1 :], [])
        header, upper = lines[start], above[-1][1] if above else []
        column = _pass_column(header[1], tools)
        headings, body = _headings(upper, header[1], body, column)
        named = _tool_in(above, tools, any_text=len(starts) > 1)
        block = Block(sheet.name, headings, body, " ".join(str(cell) for _, cells in above for cell in cells), named)
        if blocks and not above:  # The headings are repeated, as on a new page.
            block = replace(block, title=blocks[-1].title, tool=blocks[-1].tool)
        blocks += [each for part in _by_lines(block, column, tools) for each in _by_columns(part, tools)]
        above = next_above
    return blocks


def _is_numeric(cell: object) -> bool:
    return cell.isdecimal() or is_number(cell) if isinstance(cell, str) else isinstance(cell, int | float)


def _at(cells: Cells, column: int | None) -> object:
    return cells[column] if column is not None and column < len(cells) else ""


def _has_wear(cells: Cells) -> bool:
    return any(is_wear(Heading(str(cell))) for cell in cells)


def _pass_column(cells: Cells, tools: ToolNames) -> int | None:
    """Where a row of headings has the passes. In a tool's own block, its name may stand above them."""
    filled = [i for i, cell in enumerate(cells) if cell != ""]
    if len(filled) < 2 or (any(map(_is_numeric, cells)) and not places_of("tool", cells)):
        return None
    if places := places_of("pass", cells):
        return places[0]
    return filled[0] if tools.fullmatch(str(cells[filled[0]])) and _has_wear(cells[filled[1] :]) else None


def _header_lines(lines: list[Line], tools: ToolNames) -> list[int]:
    """The rows of headings that have passes below them. Failing that, the first with tool and pass."""
    found: list[int] = []
    column, last_resort = None, []
    for at, (number, cells) in enumerate(lines):
        if not found and number > ROWS_ABOVE_HEADER:
            break
        if _is_numeric(_at(cells, column)) or not is_header(cells, tools):
            continue
        own = _pass_column(cells, tools)
        below = [row for _, row in lines[at + 1 : at + 1 + _ROWS_BELOW_HEADER]]
        first = next((row for row in below if _is_numeric(_at(row, own)) or is_header(row, tools)), [])
        if own is None or _is_numeric(_at(first, own)) or (found and cells == lines[found[-1]][1]):
            found.append(at)
            column = own
        elif places_of("tool", cells):
            last_resort.append(at)
    return found or last_resort[-1:]


def _is_fact(cells: Cells) -> bool:
    """Whether a row is like `Tool: | 3` or `Depth: | 1.5`."""
    first = str(next(cell for cell in cells if cell != ""))
    return first.endswith(":") or (bool(places_of("tool", [first])) and len(cells) - cells.count("") == 2)


def _without_next_title(lines: list[Line]) -> tuple[list[Line], list[Line]]:
    """The rows between two headers, as those that end the first block and those that begin the second."""
    end = len(lines)
    while end:
        cells = lines[end - 1][1]
        if not _is_fact(cells) and any(_is_numeric(cell) or str(cell).lower() in JUDGED for cell in cells):
            break
        end -= 1
    return lines[:end], lines[end:]


def _headings(upper: Cells, header: Cells, body: list[Line], column: int | None) -> tuple[list[Heading], list[Line]]:
    """One heading for each column, from up to four rows, and the rows that remain below them."""
    lower: list[Cells] = []
    while len(lower) < min(2, len(body)) and _is_subheading(body[len(lower)][1], column):
        lower.append(body[len(lower)][1])
    width = max(len(row) for row in (header, *lower))

    def texts(row: Cells) -> list[str]:
        return ["" if cell == MERGED else str(cell) for cell in row[:width]] + [""] * (width - len(row))

    def spread(row: list[str]) -> list[str]:
        return list(accumulate(row, lambda left, cell: cell or left))

    own, over = texts(header), texts(upper)
    is_title = not any(over[(column or 0) + 1 :])
    above = [""] * width if is_title else spread(over)
    own = [cell or (higher if places_of("tool", [higher]) else "") for cell, higher in zip(own, over, strict=True)]
    for row in map(texts, lower):
        groups = spread(own)
        for i, cell in enumerate(row):
            if _is_unit_cell(cell):
                own[i] = _with_unit(own[i] or groups[i], cell)
            elif cell.strip("-") and i != column:
                own[i], above[i] = cell, groups[i]
    headings = [Heading(text, group) for text, group in zip(own, above, strict=True)]
    body = [(number, cells + [""] * (width - len(cells))) for number, cells in body[len(lower) :]]
    # A heading that is merged across several flutes leaves all but the first without one.
    for i in (i for i in range(1, width) if not own[i] and not over[i]):
        is_flute = is_wear(headings[i - 1]) and any(_is_numeric(cells[i]) for _, cells in body)
        headings[i] = headings[i - 1] if is_flute else Heading("")
    return headings, body


def _is_subheading(cells: Cells, column: int | None) -> bool:
    """Whether a row continues the headings, with units or with the flutes' names or numbers."""
    filled = [cell for cell in cells if cell not in ("", MERGED)]
    if any(_is_unit_cell(str(cell)) for cell in filled) and not any(map(_is_numeric, filled)):
        return True
    if column is None or _at(cells, column) not in ("", MERGED) or cells[0] not in ("", MERGED):
        return False
    counts_flutes = [str(cell) for cell in filled] == [str(i) for i in range(1, len(filled) + 1)]
    return len(filled) > 1 and (counts_flutes or not any(map(_is_numeric, filled)))


def _is_unit_cell(cell: str) -> bool:
    rest, unit = without_length_unit(cell)
    return bool(unit and not rest) or (is_unit(cell) and (len(cell) > 1 or cell in "s°%N"))


def _with_unit(heading: str, unit: str) -> str:
    if key(heading).endswith(as_suffix(unit)) or places_of("tool", [heading]) or places_of("pass", [heading]):
        return heading
    return f"{heading} [{unit.strip('[]()')}]"


def _tool_in(title: Sequence[Line], tools: ToolNames, *, any_text: bool) -> str | None:
    """The tool that a title names. With `any_text`, a last line of one cell is a name whatever it says."""
    rows = [[str(cell) for cell in cells if cell != ""] for _, cells in reversed(title)]
    for cells in rows:
        if len(found := {match[0] for cell in cells if (match := tools.search(cell))}) == 1:
            return found.pop()
    for cells in rows:
        label, *values = [part.strip() for cell in cells for part in re.split("[:=]", cell) if part.strip()] or [""]
        if values and key(label) != "insert" and places_of("tool", [label]):  # `Insert: CNMG 120408` is its type.
            return values[0]
    lone = (cells[0] for cells in rows if len(cells) == 1 and not mentions_wear(cells[0]))
    return next(lone, None) if any_text else None


def _by_lines(block: Block, column: int | None, tools: ToolNames) -> Iterator[Block]:
    """Leaves out remarks and totals. A remark starts a block if it names a tool, or the passes begin anew."""
    first_column = next((i for i, heading in enumerate(block.headings) if heading.own), 0)
    lines = _without_totals(block.lines, column)
    kept: list[Line] = []
    remarks: list[Line] = []
    for line in lines:
        cells = line[1]
        if not _is_numeric(_at(cells, column)) and (_is_lone_text(cells, first_column) or _is_fact(cells)):
            remarks.append(line)
            continue
        if remarks:
            begins_anew = not kept or not rises(_at(kept[-1][1], column), _at(cells, column))
            if tool := _tool_in(remarks, tools, any_text=begins_anew and not (block.tool and not kept)):
                if kept:
                    yield replace(block, lines=kept)
                block, kept = replace(block, tool=tool), []
            remarks = []
        kept.append(line)
    yield replace(block, lines=kept)


def rises(before: object, cell: object) -> bool:
    """Whether both are pass numbers, and the second is the higher."""
    return str(before).isdecimal() and str(cell).isdecimal() and int(str(before)[:18]) < int(str(cell)[:18])


def _is_lone_text(cells: Cells, first_column: int) -> bool:
    return cells.count("") == len(cells) - 1 and any(cells[: first_column + 1]) and not any(map(_is_numeric, cells))


def _without_totals(lines: list[Line], column: int | None) -> list[Line]:
    """Leaves out `Mean | 0.2` anywhere, and `Total | 4` at the end. A tool of that name has a pass 1, or more rows."""

    def summary(cells: Cells) -> str | None:
        first = next(str(cell) for cell in cells if cell != "")
        return first if key(first) in _SUMMARIES else None

    totals = {number for number, cells in lines if not _is_numeric(_at(cells, column)) and summary(cells)}
    for number, cells in lines[-3:]:
        if (word := summary(cells)) and str(_at(cells, column)) != "1" and sum(word in row for _, row in lines) == 1:
            totals.add(number)
    return [line for line in lines if line[0] not in totals]


def _by_columns(block: Block, tools: ToolNames) -> Iterator[Block]:
    """A block for each tool that the headings name, with its own columns and those that belong to no tool."""
    if places_of("tool", block.headings):
        yield block
        return
    owners, headings = {}, list(block.headings)
    for i, heading in enumerate(block.headings):
        if match := tools.search(heading.own):
            own = heading.own.replace(match[0], " ", 1).strip()
            if i == _pass_column([each.own for each in block.headings], tools):
                owners[i], headings[i] = match[0], Heading("pass")
            elif not without_length_unit(own)[0]:  # Nothing but the name: it heads the wear, or just labels the block.
                owners[i] = match[0]
                headings[i] = Heading(f"Wear {own}".strip(), heading.above) if block.has_numbers(i) else Heading("")
            elif is_wear(Heading(own, heading.above)):
                owners[i], headings[i] = match[0], Heading(own, heading.above)
        elif match := tools.search(heading.above):
            owners[i], headings[i] = match[0], Heading(heading.own, heading.above.replace(match[0], " ", 1).strip())
    names = list(dict.fromkeys(owners.values()))
    if len(names) < 2:
        yield replace(block, headings=headings, tool=names[0] if names else block.tool)
        return
    for name in names:
        kept = [i for i, each in enumerate(headings) if owners.get(i, "" if is_wear(each) else name) == name]
        own_columns = [i for i in kept if i in owners]
        lines = [(n, [cells[i] for i in kept]) for n, cells in block.lines if any(cells[i] != "" for i in own_columns)]
        yield replace(block, headings=[headings[i] for i in kept], lines=lines, tool=name)
