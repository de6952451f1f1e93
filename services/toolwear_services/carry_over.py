"""Assessing running edges anew after a new model or new rules, the most urgent first."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

from toolwear.errors import BundleError, ToolwearError
from toolwear.store import edges, registry
from toolwear.store.edges import Edge
from toolwear.store.errors import OvertakenError, UnknownProcessError
from toolwear_services.assessors import Assessor, Assessors
from toolwear_services.books import Books, Folded
from toolwear_services.logs import log

EDGES_A_COMMIT = 20
"""They share one wait for the disk, and hold the database's writer for a few milliseconds."""
PATIENCE_S = 2
"""Lists wait for the work until it has run this long, which is enough for a small plant. Then they mark stale rows."""
REPLAN_EVERY_S = 2
"""Another process may have got a new model meanwhile, and have more urgent edges."""


class CarryOver:
    """The work is done on one thread of its own, whoever asks for it."""

    def __init__(self, books: Books, assessors: Assessors, stopping: threading.Event) -> None:
        self._books, self._assessors, self._stopping = books, assessors, stopping
        self._thread, self._starting = ThreadPoolExecutor(1, "carry-over"), threading.Lock()
        self._work: Future | None = None
        self._began_at = 0.0

    def wait_briefly(self, process: str | None) -> None:
        """For a list of this process, or of all."""
        if self._behind(process):
            wait([self._started()], max(self._began_at + PATIENCE_S - time.monotonic(), 0))

    def finish(self) -> None:
        if self._behind(None):
            self._started().result()

    def _started(self) -> Future:
        with self._starting:
            if self._work is None or self._work.done():
                self._work, self._began_at = self._thread.submit(self._run), time.monotonic()
            return self._work

    def _run(self) -> None:
        tried: set[tuple[int, str]] = set()
        while not self._stopping.is_set():
            behind, until = self._behind(None), time.monotonic() + REPLAN_EVERY_S
            with self._books.store.database.reading() as connection:
                due = sorted(
                    (urgency, edge_id, by.label)
                    for name, by in behind.items()
                    for urgency, edge_id in edges.outdated(connection, name, by.label)
                    if (edge_id, by.label) not in tried
                )
            if not due:
                return
            while due and time.monotonic() < until and not self._stopping.is_set():
                batch, due = due[:EDGES_A_COMMIT], due[EDGES_A_COMMIT:]
                self._reassess(behind, [edge_id for _, edge_id, _ in batch])
                tried.update((edge_id, label) for _, edge_id, label in batch)

    def _behind(self, process: str | None) -> dict[str, Assessor]:
        """The assessor of each process that has an outdated edge."""
        store = self._books.store
        editions = registry.all_serving(store) if process is None else [registry.serving(store, process)]
        with store.database.reading() as connection:
            labels = edges.assessors_in_use(connection, process)
        behind = {}
        for edition in editions:
            if labels.get(edition.process, set()) - {edition.label}:
                with suppress(BundleError, UnknownProcessError):  # It is in the log, and the other processes go on.
                    behind[edition.process] = self._assessors.of(edition.process)
        return behind

    def _reassess(self, assessors: dict[str, Assessor], ids: Sequence[int]) -> None:
        with self._books.store.database.reading() as connection:
            found = edges.with_ids(connection, ids)
        refolded = [self._refolded(assessors[edge.process], edge) for edge in found if edge.process in assessors]
        with edges.revising(self._books.store.database) as connection:
            for folded in filter(None, refolded):
                # The revision is checked before anything is written. A call that got in first has assessed the edge.
                with suppress(OvertakenError):
                    self._books.save(connection, folded)

    def _refolded(self, by: Assessor, edge: Edge) -> Folded | None:
        if edge.assessed_by == by.label or self._stopping.is_set():
            return None
        self._books.turns.give_way()
        try:
            return self._books.refold(by, edge)
        except ToolwearError:
            raise
        except Exception:  # noqa: BLE001
            log.exception("An edge can't be assessed anew. It stays stale.", extra={"fields": edge.key})
            return None
