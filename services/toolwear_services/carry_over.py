"""Assessing running edges anew after a new model or new rules, the most urgent first."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import NamedTuple

from toolwear.errors import BundleError
from toolwear.store import caches, edges, registry
from toolwear.store.assessing import Assessed, assess, carried_over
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
        """An edge that needs a whole fold waits until all others are done. Its old advice is the more urgent."""
        tried, put_off = set[_Due](), set[_Due]()
        while not self._stopping.is_set():
            behind, until = self._behind(None), time.monotonic() + REPLAN_EVERY_S
            left = self._due(behind) - tried
            if not left:
                return
            is_whole_fold, due = left <= put_off, sorted(left - put_off or left)
            while due and time.monotonic() < until and not self._stopping.is_set():
                batch, due = due[:EDGES_A_COMMIT], due[EDGES_A_COMMIT:]
                put_off |= self._reassess(behind, batch, is_whole_fold)
                tried.update(batch if is_whole_fold else set(batch) - put_off)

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

    def _reassess(self, assessors: dict[str, Assessor], batch: Sequence[_Due], is_whole_fold: bool) -> set[_Due]:
        """Returns those that are left as they were."""
        planned: dict[int | None, _Due] = {each.edge_id: each for each in batch}
        with self._ledger.store.database.reading() as connection:
            found = edges.current_with_ids(connection, [each.edge_id for each in batch])
        # A call may have assessed an edge since the plan was made, and under rules that are newer than the plan's.
        anew = [
            (tool, edge, self._assessed(assessors[edge.process], tool, edge, is_whole_fold))
            for tool, edge in found
            if edge.assessed_by == planned[edge.id].assessed_by and edge.process in assessors
        ]
        with revising(self._ledger.store.database) as connection:
            for tool, read, assessed in anew:
                # The revision is checked before anything is written. A call that got in first has assessed the edge.
                with suppress(OvertakenError):
                    if isinstance(assessed, Assessed):
                        caches.save(connection, assessed, notify.action_changed)
                    elif assessed:
                        caches.save_row(connection, tool, read, assessed, notify.action_changed)
        return {planned[read.id] for _, read, assessed in anew if assessed is None}

    def _assessed(self, by: Assessor, tool: Tool, edge: Edge, is_whole_fold: bool) -> Edge | Assessed | None:
        if not edge.running or self._stopping.is_set():
            return None
        database, give_way = self._ledger.store.database, self._ledger.locks.give_way
        give_way()
        try:
            return (assess if is_whole_fold else carried_over)(database, by, tool, edge, pause=give_way)
        except (UnavailableError, BundleError):  # Every other edge would fail too.
            raise
        except Exception:  # noqa: BLE001
            log.exception("An edge can't be assessed anew. It stays stale.", extra={"fields": edge.key})
            return None
