"""The rows of a pass table, with everything that is wrong in them and everything that was left out."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from natsort import natsort_key

from toolwear import passes
from toolwear.datasets.blocks import Block, blocks_in
from toolwear.datasets.header_rows import is_header
from toolwear.datasets.headings import (
    Heading,
    Roles,
    find_roles,
    is_cutting_data,
    is_wear,
    mentions_wear,
    missing_column_message,
    setting_name,
    without_length_unit,
)
from toolwear.datasets.pass_rows import Context, Joining, Row, place_of, read_rows
from toolwear.datasets.tool_names import ToolNames
from toolwear.formats.cells import is_numeric
from toolwear.formats.sheets import MERGED, read_sheets
from toolwear.process import Process
from toolwear.text.names import key, listing, quoted
from toolwear.text.times import is_day_first
from toolwear.text.values import notation_of

_BlocksWithRoles = list[tuple[Block, Roles]]


@dataclass(frozen=True)
class PassTable:
    rows: list[Row] = field(default_factory=list)
    """By tool and pass. A row with a problem is there as far as it could be read."""
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What was left out, or taken in one of several ways."""


def examine_table(path: Path, process: Process, *, wear: bool = True, joining: Joining | None = None) -> PassTable:
    """Reads a pass table as far as it can be read. With `wear` false, wear and judgements are skipped."""
    table, tools = PassTable(), joining.tools if joining else ToolNames()
    sheets = read_sheets(path, str(path), lambda cells: is_header(cells, tools), process.encoding)
    blocks = blocks_in(path, sheets, tools, table.notes)
    if joining and not process.settings:
        headings = (str(heading) for block in blocks for heading in block.headings)
        process = replace(process, settings=tuple(dict.fromkeys(map(setting_name, filter(is_cutting_data, headings)))))
    usable = _with_roles(path, blocks, process, joining, table, wear=wear)

    notation = notation_of(_numeric_cells(usable), sheets[0].separator)
    day_first = is_day_first(cell for block, roles in usable for cell in block.column(roles.named.get("ended_at")))
    problems: list[tuple[str, int, str]] = []
    for block, roles in usable:
        rows, found = read_rows(Context(path.parent, process, block, roles, notation, day_first, joining))
        table.rows.extend(rows)
        problems += [(block.sheet, line, problem) for line, problem in found]
    problems += [(row.sheet, row.line, problem) for row, problem in _duplicates(table.rows)]
    order = {tool: (natsort_key(tool), tool) for tool in {row.pass_.tool for row in table.rows}}
    table.rows.sort(key=lambda row: (order[row.pass_.tool], row.pass_.number))
    if any("um" in roles.wear.values() for _, roles in usable):
        problems += [(row.sheet, row.line, problem) for row, problem in _readings_in_mm(table.rows, process)]
    table.problems.extend(f"{path}, {place_of(sheet, line)}: {problem}" for sheet, line, problem in sorted(problems))
    if sheets[0].decoded and (note := sheets[0].decoded.note_on(_words(blocks, table.rows))):
        table.notes.append(f"{path}: {note}")
    return PassTable(table.rows, list(dict.fromkeys(table.problems)), list(dict.fromkeys(table.notes)))


def _with_roles(
    path: Path, blocks: list[Block], process: Process, joining: Joining | None, table: PassTable, *, wear: bool
) -> _BlocksWithRoles:
    """The blocks whose rows can be read, with the role of each column. Adds to the table's problems and notes."""
    found = [(block, find_roles(block.headings, process, wear=wear)) for block in blocks]
    usable, has_wear = [], any(roles.wear for _, roles in found)
    for block, roles in found:
        where = f"{path}, sheet {block.sheet}" if block.sheet else path
        if joining and has_wear and not roles.wear and "judged" not in roles.named:
            table.notes.append(f"{where}: the table of {listing(block.headings)} holds no wear, and is left out.")
            continue
        if joining and "file" not in roles.named:
            _find_file_column(block, roles, joining)
        lacking = _missing_columns(block, roles, process, joining)
        problems = [*roles.problems, *(missing_column_message(name, block.headings, process) for name in lacking)]
        problems += _fill_in_wear_units(block, roles, joining) if wear else []
        table.problems.extend(f"{where}: {problem}" for problem in problems)
        table.notes.extend(f"{where}: {note}" for note in _column_notes(block, roles))
        if not {"tool", "pass"} & set(lacking):
            usable.append((block, roles))
    return usable


def _find_file_column(block: Block, roles: Roles, joining: Joining) -> None:
    """Whatever its heading, a column that holds the exports' names says which reading is whose."""
    for i in sorted(set(range(len(block.headings))) - set(roles.columns)):
        cells = [cell for cell in block.column(i) if cell != ""]
        if cells and all(not is_numeric(cell) and joining.is_export(str(cell)) for cell in cells):
            roles.named.setdefault("file", i)


def _missing_columns(block: Block, roles: Roles, process: Process, joining: Joining | None) -> list[str]:
    needed = ["pass"] if block.tool else ["tool", "pass"]
    if joining:
        needed = [] if "file" in roles.named else needed
    else:
        needed += [*(["file"] if process.channels else []), *process.settings, *process.indicators]
    return [name for name in needed if name not in roles.named and not (name == "spindle_rpm" and process.spindle_rpm)]


def _fill_in_wear_units(block: Block, roles: Roles, joining: Joining | None) -> list[str]:
    """Gives a wear column with no unit that of the others, or of the title. Returns the problems that remain."""
    stated = set(filter(None, roles.wear.values()))
    # After a number, the unit may be that of a diameter or of a limit.
    title = re.sub(r"\d ?(mm|[µμu]m|in(ch)?)\b", "", block.title)
    in_title = without_length_unit(title)[1] if mentions_wear(title) else None
    fallback = stated.pop() if len(stated) == 1 else (joining.wear_unit if joining else None) or in_title
    for i in [i for i, unit in roles.wear.items() if not unit]:
        has_other_unit = re.search(r"\[.+\]|\([^\d]+\)", block.headings[i].own)  # Such as [m].
        roles.wear[i] = None if has_other_unit else fallback

    if unknown := [quoted(block.headings[i]) for i, unit in roles.wear.items() if not unit and block.has_numbers(i)]:
        option = "Give --wear-unit um, mm or inch, or end" if joining else "End"
        return [
            f"the wear below {listing(dict.fromkeys(unknown))} does not state one known unit. {option} each heading "
            "with the unit that it is in: [µm], [mm] or [inch]. Convert any other unit first. "
            f"The headings are {listing(filter(str, block.headings))}, and each row below them is taken for a pass."
        ]
    free = (i for i in range(len(block.headings)) if not roles.wear and i not in roles.named.values())
    return [
        f"it is not clear whether {quoted(block.headings[i])} is flank wear, and in which unit. If it is, head it "
        "wear_um, wear_mm or wear_inch, whichever it is in, and convert any other unit. "
        "If not, take the word out of its heading."
        for i in free
        if block.has_numbers(i) and (mentions_wear(block.headings[i].own) or is_wear(Heading(block.headings[i].above)))
    ]


def _column_notes(block: Block, roles: Roles) -> Iterator[str]:
    texts = [str(heading) for heading in block.headings]
    labels = [
        f"{text} (column {i})" if texts.count(text) > 1 and text else text or f"column {i}"
        for i, text in enumerate(texts, 1)
    ]
    unused = [i for i in range(len(texts)) if i not in roles.columns and any(cell != "" for cell in block.column(i))]
    if unused:
        note = f"these columns are left out: {listing(labels[i] for i in unused)}."
        if any(mentions_wear(texts[i]) for i in unused):
            note += " To count one as flank wear, head it as wear_2_mm, with the unit that it is in."
        if "tool_age_s" not in roles.named and any(_may_be_age(block, i) for i in unused):
            note += " If a time is the edge's total so far, head it tool_age_s or tool_age_min, whichever it is in."
        yield note
    flutes = [i for i in roles.wear if block.has_numbers(i)]
    if len(flutes) > 1 and not all(re.fullmatch(r"wear_\d+_[um]m", texts[i]) for i in flutes):
        yield f"the wear is the worst of {len(flutes)} columns: {listing(labels[i] for i in flutes)}."
    for role in ("tool", "pass"):
        if role in roles.named and not re.match(rf"{role}|cut|run", key(texts[roles.named[role]])):
            yield f"the column {quoted(texts[roles.named[role]])} is taken for the {role}."
    if any(MERGED in block.column(i) for i in roles.wear):
        yield "a reading that is merged down over several passes counts for the first of them."


def _may_be_age(block: Block, column: int) -> bool:
    has_digits = any(re.match(r"\d", str(cell)) for cell in block.column(column))
    return has_digits and bool(re.search(r"time|zeit|^age|life", key(str(block.headings[column]))))


def _numeric_cells(usable: _BlocksWithRoles) -> Iterator[str]:
    for block, roles in usable:
        named = (
            i for name, i in roles.named.items() if name not in ("tool", "machine", "operation", "file", "ended_at")
        )
        columns = [*roles.wear, *named]
        yield from (cell for i in columns for cell in set(block.column(i)) if isinstance(cell, str))


def _words(blocks: list[Block], rows: list[Row]) -> Iterator[str]:
    """The names and words of a table, in which a wrong encoding would show."""
    for row in rows:
        yield from (row.pass_.tool, row.pass_.machine or "", *map(str, row.pass_.settings.values()))
    yield from (str(heading) for block in blocks for heading in block.headings)


def _duplicates(rows: list[Row]) -> Iterator[tuple[Row, str]]:
    """Each row that repeats the pass or the file of one above it, with its message."""
    first_of_pass: dict[tuple[str, int], Row] = {}
    first_of_file: dict[Path, Row] = {}
    for row in rows:
        tool, number = row.pass_.tool, row.pass_.number
        if (first := first_of_pass.setdefault((tool, number), row)) is not row:
            remedy = "Give a new edge a name of its own, tell flutes apart in a column flute, or take out a mere copy"
            yield row, f"pass {number} of tool {tool} is listed twice, first in {first.place}. {remedy}."
        elif row.file and (first := first_of_file.setdefault(row.file, row)) is not row:
            yield row, f"the file {row.file.name} is used twice, first in {first.place}. Give each pass its own."


def _readings_in_mm(rows: list[Row], process: Process) -> Iterator[tuple[Row, str]]:
    """Readings of a few µm that make sense as mm: a later reading of the tool is as high, or there is none."""
    small_um, _ = passes.wear_range_um(process)
    later_um: dict[str, float] = defaultdict(lambda: math.inf)
    for row in reversed(rows):
        if row.wear_um and row.wear_um >= small_um:
            later_um[row.pass_.tool] = row.wear_um
        elif row.wear_um and row.wear_um % 1 and 10 <= row.wear_um * 1000 <= 2 * later_um[row.pass_.tool]:
            remedy = "If the column is in mm, name it wear_mm; otherwise write this reading in µm"
            yield row, f"wear_um is {row.wear_um:g}, which looks like mm. {remedy}."
