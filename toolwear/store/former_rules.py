"""What each process.yaml said before it was changed, so that past edges are valued by the rules of their time."""

from dataclasses import dataclass

from toolwear.process import Process
from toolwear.store import rules
from toolwear.store.database import Database


@dataclass(frozen=True)
class Former:
    process: Process
    until: float
    """Seconds since 1970."""


def by_process(database: Database) -> dict[str, list[Former]]:
    """Oldest first."""
    return {
        name: [Former(each.before, each.at) for each in changes if each.before and not each.model]
        for name, changes in rules.histories(database).items()
    }
