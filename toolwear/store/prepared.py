"""The statements of every pass and fold. On SQLite they go to the driver's own cursor, at a quarter of the cost."""

import functools
import sqlite3
from collections import namedtuple
from collections.abc import Mapping, Sequence
from itertools import starmap
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

_SQLITE = sqlite.dialect(paramstyle="named")


class Query:
    """Its columns must need no conversion, unless they are flags."""

    def __init__(self, statement: sa.Select) -> None:
        self._statement, columns = statement, statement.selected_columns
        self._row = namedtuple("Row", columns.keys())  # type: ignore[misc]
        self._flags = [at for at, column in enumerate(columns) if isinstance(column.type, sa.Boolean)]

    def all(self, connection: sa.Connection, values: Mapping[str, Any]) -> Sequence[Any]:
        """The rows, as named tuples."""
        if connection.dialect.name != "sqlite":
            return connection.execute(self._statement, values).all()
        rows = _on_sqlite(connection, self._statement, values)[0]
        return list(starmap(self._row, map(self._with_flags, rows) if self._flags else rows))

    def first(self, connection: sa.Connection, values: Mapping[str, Any]) -> Any:
        return next(iter(self.all(connection, values)), None)

    def _with_flags(self, row: Sequence[Any]) -> list[Any]:
        values = list(row)
        for at in self._flags:
            values[at] = bool(values[at])
        return values


def write(connection: sa.Connection, statement: sa.Insert | sa.Update | sa.Delete, values: Mapping[str, Any]) -> int:
    """Returns the number of rows that were written."""
    if connection.dialect.name != "sqlite":
        return connection.execute(statement, values).rowcount
    return _on_sqlite(connection, statement, values)[1]


def _on_sqlite(connection: sa.Connection, statement: Any, values: Mapping[str, Any]) -> tuple[list[tuple], int]:
    """All rows and the count of those written. It raises what SQLAlchemy would."""
    text, constants = _compiled(statement, tuple(values))
    try:
        cursor = connection.connection.cursor()
        cursor.execute(text, {**constants, **values})
        return list(cursor.fetchall()), cursor.rowcount
    except sqlite3.Error as error:
        raise sa.exc.DBAPIError.instance(text, None, error, sqlite3.Error) from error


@functools.lru_cache(maxsize=256)
def _compiled(statement: Any, names: tuple[str, ...]) -> tuple[str, dict[str, Any]]:
    """The SQL for values of these names, and the values that the statement holds itself, such as its LIMIT."""
    compiled = statement.compile(dialect=_SQLITE, column_keys=list(names))
    return str(compiled), {name: value for name, value in compiled.params.items() if value is not None}
