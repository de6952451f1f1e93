"""Which process each tool belongs to.

A tool belongs where an admin last put it. One that nobody has put anywhere belongs to the process of its newest edge,
which lists the tools that callers post with a process of their own. Any other belongs to `unassigned`.
"""

import re
import time
from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from toolwear.store import prepared
from toolwear.store.database import Database
from toolwear.store.process_tables import processes, tool_list
from toolwear.store.registry import UNASSIGNED, raise_revision
from toolwear.store.tables import POSITION, edges, events, tools

_ONLY_HISTORY = re.compile(r" \((past lives|until \d{4}-[-\d, ]+)\)$")
"""Ends the names under which past lives are logged, and the history of a pocket that another cutter has moved into."""


def _served(table: sa.Table) -> sa.ColumnElement[bool]:
    return sa.exists().where(processes.c.name == table.c.process, sa.not_(processes.c.removed))


def _newest(table: sa.Table) -> sa.ScalarSelect:
    found = sa.select(table.c.process).where(table.c.tool == sa.bindparam("tool"), _served(table))
    return found.order_by(table.c.id.desc()).limit(1).scalar_subquery()


_ADD = tool_list.insert()
_PROCESS = prepared.Query(sa.select(sa.func.coalesce(_newest(tool_list), _newest(edges)).label("process")))


def process_of(database: Database, tool: str) -> str:
    with database.reading() as connection:
        return listed_in(connection, tool)


def listed_in(connection: sa.Connection, tool: str) -> str:
    return _PROCESS.first(connection, {"tool": tool}).process or UNASSIGNED


def everything(database: Database) -> dict[str, list[str]]:
    """Every tool with its processes, `process_of` last. A name that callers use in several processes has several."""
    query = sa.select(*tool_list.c["tool", "process"]).where(_served(tool_list)).order_by(tool_list.c.id)
    listed = {tool: [process] for tool, process in database.rows(query)}
    return {tool: names for tool, names in (posted(database) | listed).items() if not _ONLY_HISTORY.search(tool)}


def posted(database: Database) -> dict[str, list[str]]:
    """For every tool, the processes in which it has an edge. That of its newest comes last."""
    named = edges.c["process", "tool"]
    query = sa.select(*named).group_by(*named).having(_served(edges)).order_by(sa.func.max(edges.c.id))
    found: dict[str, list[str]] = {}
    for process, tool in database.rows(query):
        found.setdefault(tool, []).append(process)
    return found


def counted_since(database: Database) -> dict[str, float]:
    """When the log of each tool begins."""
    first = sa.select(events.c.at).where(events.c.tool_id == tools.c.id).order_by(*events.c[POSITION]).limit(1)
    began_at = first.scalar_subquery()
    rows = database.rows(sa.select(tools.c.name, began_at).order_by(began_at.desc()))
    return {name: at for name, at in rows if at is not None}


def put(connection: sa.Connection, listed: Mapping[str, str], *, by: str | None, key: str | None) -> None:
    """List each tool under a process. Its history is not touched."""
    author = {"changed_at": time.time(), "changed_by": by, "key": key}
    raise_revision(connection)  # An edge that has moved with its tool must be assessed anew.
    for tool, process in listed.items():
        prepared.write(connection, _ADD, {"tool": tool, "process": process} | author)


def history(database: Database, process: str, last: int) -> Sequence[sa.Row]:
    """Who put which tool into a process, and when: the `last` so many, the latest first."""
    query = sa.select(tool_list).where(tool_list.c.process == process).order_by(tool_list.c.id.desc()).limit(last)
    return database.rows(query)
