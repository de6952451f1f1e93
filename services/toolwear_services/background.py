"""Work that the gateway does unasked, each job on a thread of its own."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from toolwear.errors import ToolwearError
from toolwear.store.errors import UnavailableError
from toolwear_services.logs import log

PROBE_EVERY_S = 1
STALLED_AFTER_S = 3


@dataclass(frozen=True)
class Background:
    stopping: threading.Event = field(default_factory=threading.Event)

    def repeat(self, name: str, job: Callable[[], object], *, every_s: float) -> None:
        """Run the job now and after each pause, until `stop`. Whatever it raises is logged, and it runs again."""
        threading.Thread(target=self._keep_running, args=(name, job, every_s), name=name, daemon=True).start()

    def stop(self) -> None:
        self.stopping.set()

    def _keep_running(self, name: str, job: Callable[[], object], every_s: float) -> None:
        while not self.stopping.is_set():
            try:
                job()
            except ToolwearError as error:
                log.warning(f"The {name} waits. {error}")
            except Exception:  # noqa: BLE001
                log.exception(f"The {name} failed. It runs again.")
            self.stopping.wait(every_s)


@dataclass
class Probe:
    """A part that is stopped refuses calls at once, but one that hangs says nothing. An unanswered probe shows it."""

    part: str
    ping: Callable[[], object]
    silent_since: float | None = None

    def ask(self) -> None:
        asked_at = time.monotonic()
        self.silent_since = self.silent_since or asked_at
        try:
            self.ping()
            self.silent_since = None
        except UnavailableError:
            pass  # The calls that need the part report it.
        finally:
            # A prompt refusal is an answer too, and calls that don't need the part go on. A time-out is none.
            if time.monotonic() - asked_at < PROBE_EVERY_S:
                self.silent_since = None

    def raise_if_stalled(self) -> None:
        if (since := self.silent_since) and time.monotonic() - since > STALLED_AFTER_S:
            raise UnavailableError(f"The {self.part} doesn't answer. Check its state.")
