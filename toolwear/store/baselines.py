"""When an admin chose to measure the value of a process against the life that it had then."""

import time
from collections import defaultdict

import sqlalchemy as sa

from toolwear.store.database import Database
from toolwear.store.process_tables import baseline_resets


def reset(database: Database, process: str, *, by: str | None, key: str | None) -> None:
    with database.writing() as connection:
        row = {"process": process, "changed_at": time.time(), "changed_by": by, "key": key}
        connection.execute(baseline_resets.insert(), row)


def resets(database: Database) -> dict[str, list[float]]:
    """By process, in seconds since 1970, oldest first."""
    found, query = defaultdict(list), sa.select(baseline_resets).order_by(baseline_resets.c.id)
    for row in database.rows(query):
        found[row.process].append(row.changed_at)
    return found
