"""A sheet as people lay it out, taken apart into blocks that each have one row of headings and a row a pass.

A tool may have its name in a column, or have a block, a group of columns or a sheet to itself.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from toolwear.datasets.header_rows import find_headers, pass_column, read_headings
from toolwear.datasets.headings import Heading, is_cutting_data, is_wear, mentions_wear, places_of, without_length_unit
from toolwear.datasets.tool_names import ToolNames
from toolwear.errors import InputError
from toolwear.formats.cells import Cells, Line, cell_at, filled_texts, is_numeric
from toolwear.formats.sheets import Sheet
from toolwear.formats.tables import is_total, without_totals
from toolwear.text.names import key, listing, quoted
from toolwear.text.values import split_quantity
from toolwear.words import JUDGED

_UNNAMED_SHEET = re.compile(r"(Sheet|Tabelle|Feuil) ?\d+")


@dataclass(frozen=True)
class Block:
    sheet: str
    """Empty unless the table is spread over several."""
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
        """Whether some cell of a column is a number, with or without a unit."""
        return any(is_numeric(cell) or split_quantity(str(cell)) for cell in self.column(index))


def rises(before: object, cell: object) -> bool:
    """Whether both are pass numbers, such as 3 or 3.0, and the second is the higher."""
    first, second = (re.fullmatch(r"(\d{1,9})(?:[.,]0*)?", str(each)) for each in (before, cell))
    return bool(first and second and int(first[1]) < int(second[1]))


def blocks_in(path: Path, sheets: list[Sheet], tools: ToolNames, notes: list[str]) -> list[Block]:
    """The blocks of the sheet called passes, or else of all that are not hidden. Adds notes on what is left out."""
    found = {sheet.name: blocks for sheet in sheets if (blocks := _blocks_of(sheet, tools))}
    if not found:
        raise InputError(f"{path} has no header with the columns tool and pass. {_header_hint(sheets)}")
    with_blocks = [sheet for sheet in sheets if sheet.name in found]
    shown = [sheet for sheet in with_blocks if not sheet.hidden]
    used = [sheet for sheet in with_blocks if key(sheet.name) == "passes"] or shown or with_blocks
    if others := [sheet.name for sheet in sheets if sheet.lines and sheet not in used]:
        notes.append(f"{path}: these sheets are left out: {listing(others)}.")
    blocks = []
    for sheet in used:
        own, shown_name = found[sheet.name], sheet.name if len(used) > 1 else ""
        where = f"{path}, sheet {shown_name}" if shown_name else str(path)
        tool = _tool_of_sheet(path, sheet.name, tools, is_alone=len(used) == 1)
        if shown_name:
            _refuse_copied_title(where, tool, own, tools)
        if remarks := _remarks(sheet, own):
            notes.append(f"{where}: these rows are no passes, and are left out: {listing(remarks, 6)}.")
        blocks += [replace(block, sheet=shown_name, tool=block.tool or tool) for block in own]
    return blocks


def _header_hint(sheets: list[Sheet]) -> str:
    """The row that is most like a header, and the layout that is wanted."""
    wanted = "Give it a row a pass, below headings such as tool, pass and wear_mm."
    rows = (row for sheet in sheets for _, row in sheet.lines[:20])
    words = ([cell for cell in row if isinstance(cell, str) and cell[:1].isalpha()] for row in rows)
    headings = max(words, key=len, default=[])
    lacking = [role for role in ("tool", "pass") if not places_of(role, headings)]
    if not headings or not lacking:
        return wanted
    return f"Its headings seem to be {listing(headings)}, which lack {' and '.join(lacking)}. {wanted}"


def _tool_of_sheet(path: Path, name: str, tools: ToolNames, *, is_alone: bool) -> str | None:
    """The tool in the sheet's name, else in the file's, else the only tool that there is."""
    if tools.known_as(name):
        return name
    if match := tools.search(name) or (tools.search(path.stem) if is_alone else None):
        return match[0]
    if not is_alone and not _UNNAMED_SHEET.fullmatch(name):
        return name
    return tools.known[0] if len(tools.known) == 1 else None


def _refuse_copied_title(where: str, tool: str | None, blocks: list[Block], tools: ToolNames) -> None:
    """Refuses a sheet whose name and title are of different tools, as happens when it is copied for the next one."""
    titled = {block.tool for block in blocks if not places_of("tool", block.headings)}
    if not tool or not tools.fullmatch(tool) or len(titled) != 1:
        return
    if (other := titled.pop()) and not ToolNames([other]).known_as(tool):
        raise InputError(f"{where}: the sheet is named for the tool {tool}, and its title for {other}. Correct one.")


def _remarks(sheet: Sheet, blocks: list[Block]) -> list[str]:
    """The rows outside the blocks that may matter: a remark among the passes, or a setting in a title."""
    read = {number for block in blocks for number, _ in block.lines}
    first, names = min(read, default=0), {block.tool for block in blocks if block.tool}
    remarks = []
    for number, cells in (line for line in sheet.lines if line[0] not in read):
        texts = filled_texts(cells)
        is_remark = number > first and len(texts) == 1 and not any(name in texts[0] for name in names)
        if is_remark or (len(texts) <= 2 and is_cutting_data(re.split("[:=]", texts[0])[0])):
            remarks.append(f"{number} ({quoted(' '.join(texts))})")
    return remarks


def _blocks_of(sheet: Sheet, tools: ToolNames) -> list[Block]:
    """Cuts a sheet at each header, then at each row that names a tool, then between the tools' columns."""
    lines = sheet.lines
    starts = find_headers(lines, tools)
    blocks: list[Block] = []
    title = lines[: starts[0]] if starts else []
    for start, end in pairwise([*starts, len(lines)]):
        header, body = lines[start][1], lines[start + 1 : end]
        passes_end = _start_of_next_title(header, body, tools) if end < len(lines) else len(body)
        column = pass_column(header, tools)
        merged = {i for number, i in sheet.merged_across if number == lines[start][0]}
        headings, rows = read_headings(title[-1][1] if title else [], header, body[:passes_end], column, merged)
        if blocks and not title:  # The headings are repeated, as on a new page.
            block = replace(blocks[-1], headings=headings, lines=rows)
        else:
            text = " ".join(cell for _, cells in title for cell in filled_texts(cells))
            block = Block(sheet.name, headings, rows, text, _tool_in(title, tools, any_text=len(starts) > 1))
        blocks += [each for part in _split_by_rows(block, column, tools) for each in _split_by_columns(part, tools)]
        title = body[passes_end:]
    return blocks


def _start_of_next_title(header: Cells, lines: list[Line], tools: ToolNames) -> int:
    """Where, among the rows between two headers, the title of the second begins."""
    column = pass_column(header, tools)
    last_pass = max((i for i, (_, cells) in enumerate(lines) if is_numeric(cell_at(cells, column))), default=-1)
    end = len(lines)
    if column is not None and not places_of("tool", header):  # Below a tool's name, `Speed | 200` is no pass.
        end = next((i for i in range(last_pass + 1, end) if _tool_in([lines[i]], tools, any_text=False)), end)
    while end and not _may_be_pass(lines[end - 1][1]):
        end -= 1
    return end


def _may_be_pass(cells: Cells) -> bool:
    return not _is_label_and_value(cells) and any(is_numeric(cell) or str(cell).lower() in JUDGED for cell in cells)


def _is_label_and_value(cells: Cells) -> bool:
    """Whether a row is like `Tool | 3` or `Depth: | 1.5`."""
    texts = filled_texts(cells)
    return texts[0].endswith(":") or (len(texts) == 2 and bool(places_of("tool", texts[:1])))


def _tool_in(title: Sequence[Line], tools: ToolNames, *, any_text: bool) -> str | None:
    """The tool that a title names. With `any_text`, a last line of one cell is a name whatever it says."""
    rows = [filled_texts(cells) for _, cells in reversed(title)]
    for cells in rows:
        label, *values = [part.strip() for cell in cells for part in re.split("[:=]", cell) if part.strip()] or [""]
        if values and key(label) != "insert" and places_of("tool", [label]):  # `Insert: CNMG 120408` is its type.
            return match[0] if (match := tools.search(values[0])) else values[0]
    for cells in rows:
        if len(found := {match[0] for cell in cells if (match := tools.search(cell))}) == 1:
            return found.pop()
    lone = (cells[0] for cells in rows if len(cells) == 1 and not mentions_wear(cells[0]))
    return next(lone, None) if any_text else None


def _split_by_rows(block: Block, column: int | None, tools: ToolNames) -> Iterator[Block]:
    """Leaves out remarks and totals. Remarks start a block if they are a tool's name, or the passes begin anew."""
    first_column = next((i for i, heading in enumerate(block.headings) if heading.own), 0)
    kept: list[Line] = []
    remarks: list[Line] = []
    # A tool that is called Total has a pass 1.
    for line in without_totals(block.lines, is_data=lambda cells: str(cell_at(cells, column)) == "1"):
        cells = line[1]
        if not is_numeric(cell_at(cells, column)):
            if is_total(cells):
                continue
            if _is_lone_text(cells, first_column) or _is_label_and_value(cells):
                remarks.append(line)
                continue
        if remarks:
            if kept and rises(cell_at(kept[-1][1], column), cell_at(cells, column)):
                # The passes go on, so `as dull as T2` is a remark.
                names = [
                    each for each in remarks if _is_label_and_value(each[1]) or tools.match(filled_texts(each[1])[0])
                ]
                tool = _tool_in(names, tools, any_text=False)
            else:
                tool = _tool_in(remarks, tools, any_text=bool(kept) or not block.tool)
            if tool and kept:
                yield replace(block, lines=kept)
                kept = []
            block, remarks = replace(block, tool=tool or block.tool), []
        kept.append(line)
    yield replace(block, lines=kept)


def _is_lone_text(cells: Cells, first_column: int) -> bool:
    return cells.count("") == len(cells) - 1 and any(cells[: first_column + 1]) and not any(map(is_numeric, cells))


def _split_by_columns(block: Block, tools: ToolNames) -> Iterator[Block]:
    """A block for each tool that the headings name, with its own columns and those that belong to no tool."""
    if places_of("tool", block.headings):
        yield from _tables_side_by_side(block)
        return
    owners, headings = _tools_of_columns(block, tools)
    names = list(dict.fromkeys(owners.values()))
    if len(names) < 2:
        yield replace(block, headings=headings, tool=names[0] if names else block.tool)
        return
    shared = [i for i, heading in enumerate(headings) if i not in owners and not is_wear(heading)]
    for name in names:
        own = [i for i, owner in owners.items() if owner == name]
        yield _with_columns(replace(block, headings=headings, tool=name), own, shared)


def _tables_side_by_side(block: Block) -> list[Block]:
    """Whole tables, each with its own columns for the tool and the pass."""
    first = next(heading.own for heading in block.headings if heading.own)
    starts = [i for i, heading in enumerate(block.headings) if heading.own == first]
    groups = [range(start, end) for start, end in pairwise([*starts, len(block.headings)])]
    if len(groups) < 2 or not all(places_of("pass", [block.headings[i] for i in group]) for group in groups):
        return [block]
    return [_with_columns(block, group) for group in groups]


def _with_columns(block: Block, own: Sequence[int], shared: Sequence[int] = ()) -> Block:
    """Only these columns, and only the rows that fill one of its `own`."""
    kept = sorted([*own, *shared])
    lines = [(n, [cells[i] for i in kept]) for n, cells in block.lines if any(cells[i] != "" for i in own)]
    return replace(block, headings=[block.headings[i] for i in kept], lines=lines)


def _tools_of_columns(block: Block, tools: ToolNames) -> tuple[dict[int, str], list[Heading]]:
    """The tool that each column's heading names, and the headings without those names."""
    owners, headings = {}, list(block.headings)
    for i, heading in enumerate(block.headings):
        if match := tools.search(heading.own):
            rest = heading.own.replace(match[0], " ", 1).strip()
            if i == pass_column([each.own for each in block.headings], tools):
                headings[i] = Heading("pass")
            elif not without_length_unit(rest)[0]:  # Nothing but the name: it heads the wear, or just labels the block.
                headings[i] = Heading(f"Wear {rest}".strip(), heading.above) if block.has_numbers(i) else Heading("")
            elif is_wear(Heading(rest, heading.above)):
                headings[i] = Heading(rest, heading.above)
            else:
                continue
            owners[i] = match[0]
        elif match := tools.search(heading.above):
            owners[i], headings[i] = match[0], Heading(heading.own, heading.above.replace(match[0], " ", 1).strip())
    return owners, headings
