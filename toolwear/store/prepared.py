"""The few statements that every pass runs. On SQLite they go to the driver's own cursor, at a quarter of the cost."""

import functools
import sqlite3
from collections import namedtuple
from collections.abc import Mapping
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

    def first(self, connection: sa.Connection, values: Mapping[str, Any]) -> Any:
        """The first row as a named tuple, or None."""
        if connection.dialect.name != "sqlite":
            return connection.execute(self._statement, values).first()
        found = _on_sqlite(connection, self._statement, values)[0]
        if not found:
            return None
        row = list(found[0])
        for at in self._flags:
            row[at] = bool(row[at])
        return self._row(*row)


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
