"""The gateway's threads: those that work on calls, those that watch its parts, and one for upkeep."""

import asyncio
import contextvars
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from toolwear.errors import BundleError, ToolwearError
from toolwear.store import Store, edges, registry, retention
from toolwear.store.errors import UnavailableError
from toolwear_services import settings
from toolwear_services.assessors import Assessors
from toolwear_services.ledger import Ledger
from toolwear_services.links import Link
from toolwear_services.logs import log

Result = TypeVar("Result")

WRITERS = 4
READERS = 4
STALLED_AFTER_S = 3
UPKEEP_EVERY_S = 2
CARRY_OVER_FOR_S = 2


@dataclass
class Watch:
    """A part that is stopped refuses calls at once, but one that hangs says nothing. An unanswered probe shows it."""

    part: str
    probe: Callable[[], object]
    asked_at: float | None = None

    def run(self, stopping: threading.Event) -> None:
        while not stopping.wait(1):
            self.asked_at = self.asked_at or time.monotonic()
            with suppress(UnavailableError):
                self.probe()
                self.asked_at = None

    def raise_if_stalled(self) -> None:
        if (asked_at := self.asked_at) and time.monotonic() - asked_at > STALLED_AFTER_S:
            raise UnavailableError(f"The {self.part} doesn't answer. Check its state.")


class Runtime:
    def __init__(self, store: Store, links: Sequence[Link]) -> None:
        self.store = store
        self.assessors = Assessors(store, links)
        self.ledger = Ledger(store)
        self._keep_signals_s = settings.keep_signals_s()
        self._remote = [link for link in links if link.remote]
        self._watches = [
            Watch("database", store.database.ping),
            Watch("archive", lambda: store.archive.get("probes/none")),
        ]
        self._watches += [Watch(f"{link.name} service", link.check) for link in self._remote]
        # Lists and probes have threads of their own, so that they never queue behind passes.
        self._writers, self._readers = ThreadPoolExecutor(WRITERS, "write"), ThreadPoolExecutor(READERS, "read")
        self._stopping = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._keep_up, daemon=True).start()
        for watch in self._watches:
            threading.Thread(target=watch.run, args=[self._stopping], daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()
        self.store.close()

    async def write(self, work: Callable[[], Result]) -> Result:
        return await _watched(self._writers, work, self._watches)

    async def read(self, work: Callable[[], Result]) -> Result:
        return await _watched(self._readers, work, self._watches[:1])

    async def lacking(self) -> str | None:
        """The first part that keeps this gateway from taking a pass now."""
        checks = {"database": self.store.database.check, "archive": self._check_archive, "models": self._check_models}
        for part, check in (checks | {f"{link.name} service": link.check for link in self._remote}).items():
            try:
                await _watched(self._readers, check, [watch for watch in self._watches if watch.part == part])
            except ToolwearError as error:
                log.warning(f"Not ready. {error}")
                return part
        return None

    def carry_over(self, process: str | None = None) -> None:
        """Bring the running edges of one process, or of all, to its model and rules, as far as the time allows."""
        until = time.monotonic() + CARRY_OVER_FOR_S
        bases = registry.all_serving(self.store) if process is None else [registry.serving(self.store, process)]
        with self.store.database.reading() as connection:
            behind = [basis.process for basis in bases if edges.outdated(connection, basis.process, basis.label)]
        for name in behind:
            with suppress(BundleError):  # It is in the log, and the other processes go on.
                self.ledger.carry_over(self.assessors.of(name), name, until=until)

    def _check_archive(self) -> None:
        key = f"probes/{os.urandom(8).hex()}"
        self.store.archive.put(key, bytes(65_536))
        self.store.archive.remove([key])

    def _check_models(self) -> None:
        """One process that can't be served is no reason to take the gateway from all the others."""
        refusals = []
        for process in (processes := registry.names(self.store)):
            try:
                self.assessors.of(process)
            except BundleError as error:
                refusals.append(error)
        if processes and len(refusals) == len(processes):
            raise refusals[0]

    def _keep_up(self) -> None:
        while not self._stopping.wait(UPKEEP_EVERY_S):
            try:
                self.carry_over()
                self._sweep(until=time.monotonic() + UPKEEP_EVERY_S)
            except UnavailableError as error:
                log.warning(f"Upkeep waits. {error}")

    def _sweep(self, until: float) -> None:
        if self._keep_signals_s is not None:
            ended_before = time.time() - self._keep_signals_s
            while time.monotonic() < until and retention.sweep_one(self.store, ended_before=ended_before):
                pass


async def _watched(threads: ThreadPoolExecutor, work: Callable[[], Result], watches: Sequence[Watch]) -> Result:
    """The result of `work` in a thread, unless a part that it may be waiting for has stalled."""
    for watch in watches:
        watch.raise_if_stalled()
    future = asyncio.get_running_loop().run_in_executor(threads, contextvars.copy_context().run, work)
    try:
        while not (await asyncio.wait([future], timeout=0.5))[0]:
            for watch in watches:
                watch.raise_if_stalled()
        return future.result()
    finally:
        future.cancel()
