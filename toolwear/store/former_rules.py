"""What each process.yaml said before it was changed, so that past edges are valued by the rules of their time."""

import json
import time
from collections import defaultdict
from dataclasses import dataclass

import sqlalchemy as sa

from toolwear.process import Process, process_from
from toolwear.store.database import Database
from toolwear.store.process_tables import former_rules


@dataclass(frozen=True)
class Former:
    process: Process
    until: float
    """Seconds since 1970."""


def keep(connection: sa.Connection, process: str, rules: str) -> None:
    """These rules, as JSON, held until now."""
    connection.execute(former_rules.insert(), {"process": process, "until": time.time(), "rules": rules})


def by_process(database: Database) -> dict[str, list[Former]]:
    """Oldest first."""
    found = defaultdict(list)
    with database.reading() as connection:
        for row in connection.execute(sa.select(former_rules).order_by(former_rules.c.id)):
            found[row.process].append(Former(process_from(json.loads(row.rules), "the registry"), row.until))
    return found
