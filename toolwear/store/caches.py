"""Saving: new entries go into the log, and what they change goes into the caches, in one transaction."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import sqlalchemy as sa

from toolwear.events import Inspection, Measurement, Observation
from toolwear.history.entries import AFTER_ALL, END, Cut, Inspected, Missed, Position
from toolwear.store import checkpoints, edges, log, prepared, tables
from toolwear.store.assessing import Assessed
from toolwear.store.edges import Edge
from toolwear.store.log import Posting, Tool
from toolwear.store.tables import inspections, passes, position

Announce = Callable[[sa.Connection, str, str | None], None]
"""Is told a running edge's assessment and its previous action, whenever the action changes."""

_INSERTS = {passes: passes.insert(), inspections: inspections.insert()}
_RENAMES = [
    table.update().filter_by(process=sa.bindparam("old_process"), tool=sa.bindparam("old_tool")) for table in _INSERTS
]
_RENAME_EDGE = tables.edges.update().filter_by(id=sa.bindparam("edge_id"))


def save(connection: sa.Connection, assessed: Assessed, announce: Announce, *, rebuilding: bool = False) -> None:
    """Raises OvertakenError, before anything is written, if the tool has been written to since it was read."""
    tool, current = assessed.tool, assessed.current
    moved_on = {"current_edge": current.edge} if current and (current.edge != tool.current_edge or not tool.id) else {}
    tool_id = log.revise(connection, tool, assessed.postings, **moved_on)
    _save_edges(connection, tool_id, assessed, announce)

    after, end = assessed.start.progress.tally.position, assessed.end or AFTER_ALL
    if not assessed.is_appended:
        checkpoints.forget(connection, tool_id, assessed.start.position, end)
    checkpoints.add(connection, tool_id, assessed.label, [one for each in assessed.edges for one in each.checkpoints])
    for ended in (each.row for each in assessed.edges if each.row.ended_at is not None):
        checkpoints.thin_out(connection, tool_id, ended.so_far.opening.position, ended.tally.position)

    contents = [posting.entry.content for posting in assessed.postings]
    # A new model, an inspection or a gap moves no pass.
    moves_passes = rebuilding or not all(isinstance(each, Inspected | Missed) for each in contents)
    # New passes move none of the passes before them, however far back the fold had to begin.
    only_passes = contents and not rebuilding and all(isinstance(each, Cut) for each in contents)
    kept = _just_before(min(posting.entry.position for posting in assessed.postings)) if only_passes else after
    for table in (passes, inspections) if moves_passes else (inspections,) if contents else ():
        since = kept if table is passes else after
        if not assessed.is_appended:
            first, last = assessed.edges[0].row.edge, assessed.edges[-1].row.edge if assessed.end else END
            lies_between = sa.tuple_(table.c.edge, table.c.number) >= (first, assessed.start.progress.tally.number)
            deletion = table.delete().filter_by(process=tool.process, tool=tool.name)
            connection.execute(deletion.where(lies_between, table.c.edge <= last, position(table) > since))
        for row in _rows(tool_id, assessed, table, since):
            prepared.write(connection, _INSERTS[table], row)


def save_row(connection: sa.Connection, tool: Tool, read: Edge, edge: Edge, announce: Announce) -> None:
    """For an edge that is assessed anew from its stored state."""
    edges.save(connection, log.revise(connection, tool, ()), read, edge)
    _announce(connection, read, edge, announce)


def rename(
    connection: sa.Connection, tool: Tool, posting: Posting, process: str, name: str, announce: Announce
) -> None:
    """Give a tool another name or process. The edge that runs is assessed anew later, unless only its name changes."""
    log.revise(connection, tool, [posting], process=process, name=name)
    named = {"process": process, "tool": name}
    for statement in _RENAMES:
        prepared.write(connection, statement, named | {"old_process": tool.process, "old_tool": tool.name})
    keeps_advice = process == tool.process and not posting.entry.place.series
    for edge in edges.of_tool(connection, tool.process, tool.name):
        assessment = msgspec.json.encode(msgspec.json.decode(edge.assessment) | named).decode()
        row = named | {"assessment": assessment, "assessed_by": edge.assessed_by if keeps_advice else ""}
        prepared.write(connection, _RENAME_EDGE, row | {"edge_id": edge.id})
        if edge.running:  # Under a new name it is new to the webhook, whose last word on that name may be calmer.
            announce(connection, assessment, None)


def _save_edges(connection: sa.Connection, tool_id: int, assessed: Assessed, announce: Announce) -> None:
    read = {each.edge: each for each in assessed.replaced}
    rows = [each.row for each in assessed.edges]
    if gone := [each.id for each in assessed.replaced if each.id and each.edge not in {row.edge for row in rows}]:
        connection.execute(tables.edges.delete().where(tables.edges.c.id.in_(gone)))
    for row in sorted(rows, key=lambda each: each.running):  # A tool never has two running edges, even for a moment.
        edges.save(connection, tool_id, read.get(row.edge), row)
        _announce(connection, read.get(row.edge), row, announce)


def _announce(connection: sa.Connection, read: Edge | None, edge: Edge, announce: Announce) -> None:
    previous_action = read.action if read and read.running else None
    if edge.running and edge.action != previous_action:
        announce(connection, edge.assessment, previous_action)


def _just_before(entry: Position) -> Position:
    return (*entry[:3], entry[3] - 1)


def _rows(tool_id: int, assessed: Assessed, table: sa.Table, since: Position) -> Iterator[dict[str, Any]]:
    for each in assessed.edges:
        for entry, event, _ in each.resolved.steps:
            kind = Observation if table is passes else Inspection
            if entry is None or entry.position <= since or not isinstance(event, kind):
                continue
            row = each.row.key | log.columns_of(entry.position)
            row |= {"tool_id": tool_id, "number": event.number, "received_at": entry.posted_at}
            if isinstance(event, Observation):
                assert isinstance(entry.content, Cut)
                cut = event.pass_
                yield row | {
                    "machine": cut.machine or "",
                    "operation": cut.operation,
                    "age_s": cut.tool_age_s,
                    "at": entry.at,
                    "call_id": entry.call_id,
                    "digest": None if entry.call_id else entry.content.digest,
                }
            elif isinstance(event, Inspection):
                wear_um = event.wear_um if isinstance(event, Measurement) else None
                yield row | {"posted_after": event.posted_after, "wear_um": wear_um}
