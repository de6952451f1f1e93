"""Assessing running edges anew after a new model or new rules, the most urgent first."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from toolwear.errors import BundleError
from toolwear.store import edges, registry
from toolwear.store.errors import OvertakenError, UnknownProcessError
from toolwear_services.assessors import Assessor, Assessors
from toolwear_services.books import Books

EDGES_A_COMMIT = 20
"""They share one wait for the disk, and hold the database's writer for a few milliseconds."""


@dataclass(frozen=True)
class CarryOver:
    books: Books
    assessors: Assessors
    _at_work: threading.Lock = field(default_factory=threading.Lock)

    def run(self, process: str | None, *, for_s: float) -> bool:
        """For one process, or for all, and about so long at most. Returns whether any edge is left."""
        until = time.monotonic() + for_s
        if not (behind := self._behind(process)):
            return False
        if not self._at_work.acquire(timeout=for_s):
            return True
        try:
            with self.books.store.database.reading() as connection:
                due = sorted(each for name, by in behind.items() for each in edges.outdated(connection, name, by.label))
            for first in range(0, len(due), EDGES_A_COMMIT):
                if time.monotonic() > until:
                    return True
                self._reassess(behind, [edge_id for _, edge_id in due[first : first + EDGES_A_COMMIT]])
            return False
        finally:
            self._at_work.release()

    def _behind(self, process: str | None) -> dict[str, Assessor]:
        """The assessor of each process that has an outdated edge."""
        store = self.books.store
        editions = registry.all_serving(store) if process is None else [registry.serving(store, process)]
        with store.database.reading() as connection:
            labels = edges.assessors_in_use(connection, process)
        behind = {}
        for edition in editions:
            if labels.get(edition.process, set()) - {edition.label}:
                with suppress(BundleError, UnknownProcessError):  # It is in the log, and the other processes go on.
                    behind[edition.process] = self.assessors.of(edition.process)
        return behind

    def _reassess(self, assessors: dict[str, Assessor], ids: Sequence[int]) -> None:
        with self.books.store.database.reading() as connection:
            found = edges.with_ids(connection, ids)
        refolded = []
        for edge in found:
            if edge.assessed_by != (by := assessors[edge.process]).label:
                self.books.turns.give_way()
                refolded.append(self.books.refold(by, edge))
        with edges.revising(self.books.store.database) as connection:
            for folded in refolded:
                # The revision is checked before anything is written. A call that got in first has assessed the edge.
                with suppress(OvertakenError):
                    self.books.save(connection, folded)
