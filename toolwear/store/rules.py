"""The rules of each process."""

import json
from collections.abc import Iterable

import sqlalchemy as sa

from toolwear.process import Process, process_from
from toolwear.store.database import Database
from toolwear.store.errors import UnknownProcessError
from toolwear.store.process_tables import processes


def of_all(database: Database) -> dict[str, Process]:
    """Every process with its rules in force, removed ones too. No bundle is opened."""
    with database.reading() as connection:
        return {row.name: _process(row) for row in connection.execute(sa.select(*processes.c["name", "rules"]))}


def of_process(database: Database, name: str) -> Process:
    with database.reading() as connection:
        if row := connection.execute(sa.select(processes.c.rules).where(processes.c.name == name)).first():
            return _process(row)
    raise UnknownProcessError(f"There is no process called {name}. Choose the tool from the list.", "process")


def simulated(database: Database, names: Iterable[str]) -> set[str]:
    """Those among these processes."""
    query = sa.select(processes.c.name, processes.c.rules).where(processes.c.name.in_(set(names)))
    with database.reading() as connection:
        return {row.name for row in connection.execute(query) if json.loads(row.rules).get("simulated")}


def _process(row: sa.Row) -> Process:
    return process_from(json.loads(row.rules), "the registry")
