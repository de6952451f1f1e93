"""Checks each process on a timer and on request. It reads only the database, so that all replicas agree."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from toolwear.assessment.policy import policy_of
from toolwear.drift.check import check, of_process
from toolwear.drift.real_error import RealError, real_error
from toolwear.drift.reference import Reference, reference_of
from toolwear.drift.verdict import Verdict
from toolwear.errors import BundleError
from toolwear.models.model import Model
from toolwear.store import Store, recent, registry
from toolwear.store.errors import UnavailableError, UnknownProcessError
from toolwear.words import Basis
from toolwear_services.logs import log

CHECK_EVERY_S = 30


@dataclass(frozen=True)
class Health:
    """Of one process, or of one of its machines."""

    model: str
    basis: Basis | None
    sensed: bool
    """Whether the process has channels or indicators, and so anything that could drift."""
    verdict: Verdict
    error: RealError | None


@dataclass
class _Checked:
    """What is known of a process under one model."""

    model: Model
    reference: Reference | None
    verdicts: dict[str | None, tuple[int, Verdict]] = field(default_factory=dict)
    """By machine, with the stamp of the window. None stands for all machines together."""


class Monitor:
    def __init__(self, store: Store, serving: Callable[[str], Model]) -> None:
        self.store, self.serving = store, serving
        self.latest: dict[str, Health] = {}
        self.checked_at = time.time()
        self._checked: dict[str, _Checked] = {}
        # Checks run one at a time, so that however many callers ask, they compete with passes as one thread.
        self._lock = threading.Lock()

    def health(self, process: str, machine: str | None = None) -> Health:
        """Covers every pass stored before the call. A machine is checked again only after a new pass or model."""
        database = self.store.database
        with self._lock:
            model = self.serving(process)
            if process not in self._checked or self._checked[process].model is not model:
                self._checked[process] = _Checked(model, reference_of(model.bundle))
            stamps = recent.machines(database, process)
            if machine is None:
                verdict = self._of_process(process, stamps)
            else:
                verdict = self._verdict(process, machine, stamps.get(machine))
            error = real_error(recent.checked_answers(database, process, model.version, machine), model.bundle.held_out)
            sensed = bool(model.process.channels or model.process.indicators)
            health = Health(model.version, policy_of(model).basis, sensed, verdict, error)
            if machine is None:
                self.latest[process] = health
        return health

    def check_all(self) -> None:
        """One process's trouble keeps no other from its check, but an unforeseen one lets `checked_at` go stale."""
        served, complete = registry.names(self.store), True
        with self._lock:
            for removed in self._checked.keys() - served:
                del self._checked[removed]
                self.latest.pop(removed, None)
        for process in served:
            try:
                self.health(process)
            except (BundleError, UnknownProcessError):
                continue  # The one is in the log already, and the other was removed just now.
            except UnavailableError:
                raise
            except Exception:  # noqa: BLE001
                log.exception("The drift check failed. It runs again.", extra={"fields": {"process": process}})
                complete = False
        if complete:
            self.checked_at = time.time()

    def _of_process(self, process: str, stamps: Mapping[str, int]) -> Verdict:
        known = self._checked[process].verdicts
        for idle in known.keys() - {None, *stamps}:
            del known[idle]
        of_machines = [self._verdict(process, name, stamp) for name, stamp in sorted(stamps.items())]
        return of_process(of_machines, lambda: self._verdict(process, None, sum(stamps.values())))

    def _verdict(self, process: str, machine: str | None, stamp: int | None) -> Verdict:
        checked = self._checked[process]
        if machine in checked.verdicts and checked.verdicts[machine][0] == stamp:
            return checked.verdicts[machine][1]
        window = recent.window(self.store.database, process, checked.model.process, machine)
        verdict = check(checked.reference, checked.model.process, window)
        if stamp is not None:
            checked.verdicts[machine] = stamp, verdict
        return verdict
