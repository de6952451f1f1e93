"""Assessing running edges anew after a new model or new rules, the most urgent first."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import NamedTuple

from toolwear.errors import BundleError
from toolwear.store import caches, edges, registry
from toolwear.store.assessing import Assessed, carried_over
from toolwear.store.edges import Edge
from toolwear.store.errors import OvertakenError, UnavailableError, UnknownProcessError
from toolwear.store.log import Tool, revising
from toolwear_services import notify
from toolwear_services.assessors import Assessor, Assessors
from toolwear_services.ledger import Ledger
from toolwear_services.logs import log

EDGES_A_COMMIT = 20
"""They share one wait for the disk, and hold the database's writer for a few milliseconds."""
PATIENCE_S = 2
"""Lists wait for the work until it has run this long, which is enough for a small plant. Then they mark stale rows."""
REPLAN_EVERY_S = 2
"""Another process may have got a new model meanwhile, and have more urgent edges."""


class _Due(NamedTuple):
    """An edge to assess, in the order of the work."""

    urgency: int
    edge_id: int
    assessed_by: str
    label: str


class CarryOver:
    """The work is done on one thread of its own, whoever asks for it."""

    def __init__(self, ledger: Ledger, assessors: Assessors, stopping: threading.Event) -> None:
        self._ledger, self._assessors, self._stopping = ledger, assessors, stopping
        self._thread, self._starting = ThreadPoolExecutor(1, "carry-over"), threading.Lock()
        self._work: Future | None = None
        self._began_at = 0.0

    def wait_briefly(self, process: str | None) -> None:
        """For a list of this process, or of all."""
        if self._behind(process):
            wait([self._started()], max(self._began_at + PATIENCE_S - time.monotonic(), 0))

    def wait_up_to(self, seconds: float) -> None:
        if self._behind(None):
            wait([self._started()], seconds)

    def finish(self) -> None:
        if self._behind(None):
            self._started().result()

    def _started(self) -> Future:
        with self._starting:
            if self._work is None or self._work.done():
                self._work, self._began_at = self._thread.submit(self._run), time.monotonic()
            return self._work

    def _run(self) -> None:
        tried: set[_Due] = set()
        while not self._stopping.is_set():
            behind, until = self._behind(None), time.monotonic() + REPLAN_EVERY_S
            due = sorted(self._due(behind) - tried)
            if not due:
                return
            while due and time.monotonic() < until and not self._stopping.is_set():
                batch, due = due[:EDGES_A_COMMIT], due[EDGES_A_COMMIT:]
                self._reassess(behind, batch)
                tried.update(batch)

    def _due(self, assessors: dict[str, Assessor]) -> set[_Due]:
        with self._ledger.store.database.reading() as connection:
            return {
                _Due(row.urgency, row.id, row.assessed_by, by.label)
                for name, by in assessors.items()
                for row in edges.outdated(connection, name, by.label)
            }

    def _behind(self, process: str | None) -> dict[str, Assessor]:
        """The assessor of each process that has an outdated edge."""
        store = self._ledger.store
        editions = registry.all_serving(store) if process is None else [registry.serving(store, process)]
        with store.database.reading() as connection:
            labels = edges.assessors_in_use(connection, process)
        behind = {}
        for edition in editions:
            if labels.get(edition.process, set()) - {edition.label}:
                with suppress(BundleError, UnknownProcessError):  # It is in the log, and the other processes go on.
                    behind[edition.process] = self._assessors.of(edition.process)
        return behind

    def _reassess(self, assessors: dict[str, Assessor], batch: Sequence[_Due]) -> None:
        planned: dict[int | None, str] = {each.edge_id: each.assessed_by for each in batch}
        with self._ledger.store.database.reading() as connection:
            found = edges.current_with_ids(connection, [each.edge_id for each in batch])
        # A call may have assessed an edge since the plan was made, and under rules that are newer than the plan's.
        untouched = [
            each for each in found if each[1].assessed_by == planned[each[1].id] and each[1].process in assessors
        ]
        anew = [(tool, edge, self._assessed(assessors[edge.process], tool, edge)) for tool, edge in untouched]
        with revising(self._ledger.store.database) as connection:
            for tool, read, assessed in anew:
                # The revision is checked before anything is written. A call that got in first has assessed the edge.
                with suppress(OvertakenError):
                    if isinstance(assessed, Assessed):
                        caches.save(connection, assessed, notify.action_changed)
                    elif assessed:
                        caches.save_row(connection, tool, read, assessed, notify.action_changed)

    def _assessed(self, by: Assessor, tool: Tool, edge: Edge) -> Edge | Assessed | None:
        if not edge.running or self._stopping.is_set():
            return None
        give_way = self._ledger.locks.give_way
        give_way()
        try:
            return carried_over(self._ledger.store.database, by, tool, edge, give_way)
        except (UnavailableError, BundleError):  # Every other edge would fail too.
            raise
        except Exception:  # noqa: BLE001
            log.exception("An edge can't be assessed anew. It stays stale.", extra={"fields": edge.key})
            return None
