"""Lists for callers and the page. Each reads an index in order, so its cost doesn't grow with the database."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import sqlalchemy as sa

from toolwear.errors import InputError
from toolwear.store.database import Database
from toolwear.store.edges import Edge
from toolwear.store.tables import edges, measurements, of_edge, passes, processes

Filters = Mapping[str, str | int | None]
"""Columns, each with the value that it must have. None allows any."""


@dataclass(frozen=True)
class Page:
    items: list[str]
    """Assessments as JSON."""
    next: str | None


def answers(database: Database, filters: Filters, cursor: str | None, limit: int) -> Page:
    query = sa.select(passes.c.answer).filter_by(**_given(filters))
    if filters.get("process") is None and filters.get("tool") is not None:
        # The index begins with the process, so naming them all lets it find a tool.
        query = query.where(passes.c.process.in_(sa.select(processes.c.name)))
    return _page(database, query, passes.c["process", "tool", "edge", "number"], filters, cursor, limit)


def running(database: Database, filters: Filters, cursor: str | None, limit: int) -> Page:
    query = sa.select(edges.c.assessment).where(edges.c.running).filter_by(**_given(filters))
    return _page(database, query, edges.c["process", "tool"], filters, cursor, limit)


def most_urgent(database: Database, filters: Filters, offset: int, limit: int) -> Sequence[sa.Row]:
    # As expressions the filters can't draw SQLite to their own indexes, after which it would sort every match.
    wanted = [edges.c[name] + "" == value for name, value in _given(filters).items()]
    query = sa.select(edges.c.assessment, edges.c.received_at).where(edges.c.running, *wanted)
    with database.reading() as connection:
        order = edges.c["urgency", "process", "tool"]
        return connection.execute(query.order_by(*order).offset(offset).limit(limit)).all()


def machines(database: Database) -> list[str]:
    """Those that have a running edge."""
    query = sa.select(edges.c.machine).where(edges.c.running, edges.c.machine != "").distinct()
    with database.reading() as connection:
        return list(connection.scalars(query))


def curve(database: Database, edge: Edge, points: int) -> tuple[Sequence[sa.Row], Sequence[sa.Row]]:
    """About `points` of the edge's answers, evenly spaced and with the last, and all its measurements."""
    answered = sa.select(*passes.c["number", "estimate_um", "low_um", "high_um"]).where(of_edge(passes))
    measured = sa.select(measurements.c.number, measurements.c.wear_um).where(of_edge(measurements))
    with database.reading() as connection:
        numbers = connection.scalars(sa.select(passes.c.number).where(of_edge(passes)), edge.name).all()
        shown = sorted(numbers, reverse=True)[:: len(numbers) // points + 1]
        return (
            connection.execute(answered.where(passes.c.number.in_(shown)).order_by(passes.c.number), edge.name).all(),
            connection.execute(measured.order_by(measurements.c.number), edge.name).all(),
        )


def _given(filters: Filters) -> dict[str, Any]:
    return {name: value for name, value in filters.items() if value is not None}


def _page(database: Database, query: sa.Select, key: Any, filters: Filters, cursor: str | None, limit: int) -> Page:
    # A column that the filters fix is left out of the comparison, or the index would not be searched by the rest.
    order = [column for column in key if filters.get(column.name) is None] or list(key)
    if cursor is not None:
        query = query.where(sa.tuple_(*order) > _position(cursor, order))
    with database.reading() as connection:
        rows = connection.execute(query.add_columns(*order).order_by(*order).limit(limit + 1)).all()
    last = base64.urlsafe_b64encode(msgspec.json.encode(rows[limit - 1][1:])).decode() if len(rows) > limit else None
    return Page([row[0] for row in rows[:limit]], last)


def _position(cursor: str, order: list[sa.Column]) -> tuple:
    try:
        position = msgspec.json.decode(base64.urlsafe_b64decode(cursor), type=tuple[str | int, ...])
    except ValueError:
        position = ()
    storable = all("\0" not in part if isinstance(part, str) else 0 <= part < 2**31 for part in position)
    if not storable or [type(part) for part in position] != [column.type.python_type for column in order]:
        raise InputError(
            "The cursor is not one that this list gave. Send `next` as it came, with the same filters.", "cursor"
        )
    return position
