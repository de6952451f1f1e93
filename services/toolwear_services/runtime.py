"""The gateway's threads: those that work on calls, those that probe its parts, and one for upkeep."""

import asyncio
import contextvars
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import TypeVar

from toolwear.errors import BundleError, TooLargeError, ToolwearError
from toolwear.formats.signal_files import EXPANDED_BYTES
from toolwear.store import Store, edges, jobs, registry, retention
from toolwear.store.errors import UnavailableError
from toolwear_services import notify, settings
from toolwear_services.assessors import Assessors
from toolwear_services.background import PROBE_EVERY_S, Background, Probe
from toolwear_services.carry_over import CarryOver
from toolwear_services.ledger import Ledger
from toolwear_services.links import Link
from toolwear_services.logs import log
from toolwear_services.webhook import Courier

Result = TypeVar("Result")

READERS = 4
WRITERS = {8 * 2**20: 16, 48 * 2**20: 2, EXPANDED_BYTES: 1}
"""How many threads there are for uploads that expand to each size. Together they are the gateway's budget of memory."""
UPKEEP_EVERY_S = 2
WEBHOOK_EVERY_S = 0.25


class Runtime:
    def __init__(self, store: Store, links: Sequence[Link]) -> None:
        self.store = store
        self.assessors = Assessors(store, links)
        self.background = Background()
        self.job_troubles: list[str] = []
        """For the page, which is drawn on the event loop and so can't wait for the database."""
        self.ledger = Ledger(store)
        self._carry_over = CarryOver(self.ledger, self.assessors, self.background.stopping)
        self._up_to_date_under: object = None
        self._services = {f"{link.name} service": link.check for link in links if link.remote}
        pings = {"database": store.database.ping, "archive": store.archive.ping, **self._services}
        self._probes = {part: Probe(part, ping) for part, ping in pings.items()}
        # Lists have threads of their own, so that they never queue behind passes.
        self._readers = ThreadPoolExecutor(READERS, "read")
        self._writers = {size: ThreadPoolExecutor(threads, "write") for size, threads in WRITERS.items()}

    def start(self) -> None:
        self.background.repeat("upkeep", self._keep_up, every_s=UPKEEP_EVERY_S)
        self.background.repeat("check of jobs", self._check_jobs, every_s=UPKEEP_EVERY_S)
        for probe in self._probes.values():
            self.background.repeat(f"probe of the {probe.part}", probe.ask, every_s=PROBE_EVERY_S)
        if (url := settings.current().webhook_url) and (secret := settings.current().webhook_secret):
            courier = Courier(self.store.database, url, secret)
            self.background.repeat("webhook", courier.deliver_due, every_s=WEBHOOK_EVERY_S)
        notify.start(self.background, self.store.database)

    def stop(self) -> None:
        self.background.stop()
        self.store.close()

    async def write(self, work: Callable[[], Result]) -> Result:
        return await self._unless_stalled(self._writers[min(WRITERS)], work, *self._probes)

    async def write_pass(self, work: Callable[[int], Result], body_bytes: int) -> Result:
        """`work` is told what the upload may expand to. Past that it raises TooLargeError, and is given more.

        So large passes take turns among themselves, and hold up no small one.
        """
        *smaller, largest = WRITERS
        for size in smaller:
            if 2 * body_bytes <= size:  # A reader lets any file expand to twice its own size.
                with suppress(TooLargeError):
                    return await self._unless_stalled(self._writers[size], partial(work, size), *self._probes)
        return await self._unless_stalled(self._writers[largest], partial(work, largest), *self._probes)

    async def read(self, work: Callable[[], Result]) -> Result:
        return await self._unless_stalled(self._readers, work, "database")

    async def require_ready(self) -> None:
        """Raises UnavailableError for the first part that keeps this gateway from taking a pass now.

        Its message only names the part, since `/readyz` needs no key. The log has the cause.
        """
        checks = {"database": self.store.database.check, "archive": self.store.archive.check}
        for part, check in (checks | {"models": self._check_models} | self._services).items():
            try:
                await self._unless_stalled(self._readers, check, part if part in self._probes else "database")
            except ToolwearError as error:
                log.warning(f"Not ready. {error}")
                raise UnavailableError(f"The {part} can't be used. The server's log says why.") from None

    def carry_over(self, process: str | None = None) -> None:
        """Bring the running edges of one process, or of all, to its model and rules, as far as the time allows."""
        if not self.is_up_to_date():
            self._carry_over.wait_briefly(process)

    def is_up_to_date(self) -> bool:
        """Whether upkeep last found no outdated edge, and nothing has changed since. Lists then look at no process."""
        return self._up_to_date_under is registry.editions(self.store)

    def repeat_after_carry_over(self, name: str, job: Callable[[], object], *, every_s: float) -> None:
        """For a job that is less urgent than the advice. It waits for outdated edges, for one more pause at most."""

        def after_waiting() -> None:
            self._carry_over.wait_up_to(every_s)
            job()

        self.background.repeat(name, after_waiting, every_s=every_s)

    def _check_models(self) -> None:
        """One process that can't be served is no reason to take the gateway from all the others."""
        refusals = []
        for process in registry.names(self.store):
            try:
                self.assessors.of(process)
                return
            except BundleError as error:
                refusals.append(error)
        if refusals:
            raise refusals[0]

    def _check_jobs(self) -> None:
        self.job_troubles = [run.trouble for run in jobs.latest(self.store.database).values() if run.trouble]

    def _keep_up(self) -> None:
        editions = registry.editions(self.store)
        with self.store.database.reading() as connection:
            in_use = edges.assessors_in_use(connection, None)
        is_behind = any(in_use[name] - {edition.label} for name, edition in editions.items())
        self._up_to_date_under = None if is_behind else editions
        if is_behind:
            self._carry_over.finish()
        self._sweep(until=time.monotonic() + UPKEEP_EVERY_S)

    def _sweep(self, until: float) -> None:
        if (days := settings.current().keep_signals_days) is not None:
            ended_before = time.time() - days * 86_400
            while time.monotonic() < until and retention.sweep_one(self.store, ended_before=ended_before):
                pass

    async def _unless_stalled(self, threads: ThreadPoolExecutor, work: Callable[[], Result], *parts: str) -> Result:
        """The result of `work` in a thread, unless one of the parts that it may be waiting for has stalled."""

        def raise_if_stalled() -> None:
            for part in parts:
                self._probes[part].raise_if_stalled()

        raise_if_stalled()
        future = asyncio.get_running_loop().run_in_executor(threads, contextvars.copy_context().run, work)
        try:
            while not (await asyncio.wait([future], timeout=0.5))[0]:
                raise_if_stalled()
            return future.result()
        finally:
            future.cancel()
