"""Checks each process on a timer and on request. It reads only the database, so that all replicas agree."""

import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from toolwear.drift.check import Verdict, check, combined
from toolwear.drift.real_error import RealError, real_error
from toolwear.drift.reference import reference_from
from toolwear.errors import BundleError
from toolwear.models.model import Model
from toolwear.store import Store, recent, registry

CHECK_EVERY_S = 30


@dataclass(frozen=True)
class Health:
    """Of one process, or of one of its machines."""

    model: str
    verdict: Verdict
    error: RealError | None


@dataclass(frozen=True)
class Tools:
    by_action: Mapping[str, int]
    past_limit: Mapping[str, int]
    """By machine, those that are past the limit and still cutting."""


class Monitor:
    def __init__(self, store: Store, serving: Callable[[str], Model]) -> None:
        self.store, self.serving = store, serving
        self.latest: dict[str, tuple[Health, Tools]] = {}
        self.checked_at = time.time()
        self._verdicts: dict[str, dict[str | None, tuple[tuple[str, int], Verdict]]] = {}
        # Checks take turns, so that however many callers ask, they compete with passes as one thread.
        self._turn = threading.Lock()

    def health(self, process: str, machine: str | None = None) -> Health:
        """Covers every pass stored before the call. A machine is checked again only after a new pass or model."""
        database = self.store.database
        with self._turn:
            model = self.serving(process)
            stamps = recent.machines(database, process)
            if machine is None:
                verdict = self._of_process(process, model, stamps)
            else:
                verdict = self._verdict(process, model, machine, stamps.get(machine))
            error = real_error(recent.checked_answers(database, process, model.version, machine), model.bundle.held_out)
            health = Health(model.version, verdict, error)
            if machine is None:
                past_limit = recent.cutting_past_limit(database, process, model.process.limit_um)
                self.latest[process] = health, Tools(recent.tools_by_action(database, process), past_limit)
        return health

    def _of_process(self, process: str, model: Model, stamps: Mapping[str, int]) -> Verdict:
        known = self._verdicts.get(process, {})
        self._verdicts[process] = {name: found for name, found in known.items() if name is None or name in stamps}
        verdict = combined([self._verdict(process, model, name, stamp) for name, stamp in sorted(stamps.items())])
        if verdict.status == "too_few_passes" and len(stamps) > 1:
            # No machine has enough passes yet, but together they may.
            return self._verdict(process, model, None, sum(stamps.values()))
        return verdict

    def _verdict(self, process: str, model: Model, machine: str | None, stamp: int | None) -> Verdict:
        known = self._verdicts.setdefault(process, {})
        if machine in known and known[machine][0] == (model.version, stamp):
            return known[machine][1]
        window = recent.window(self.store.database, process, machine)
        verdict = check(reference_from(model.bundle.drift), model.process, window, machine or None)
        if stamp is not None:
            known[machine] = (model.version, stamp), verdict
        return verdict

    def check_all(self) -> None:
        for process in registry.names(self.store):
            with suppress(BundleError):  # It is in the log, and the other processes go on.
                self.health(process)
        self.checked_at = time.time()
