"""The collector: a thread for each machine, so that a dead one stalls no other, and one that posts."""

import contextlib
import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from toolwear.client import Client
from toolwear.collect.cutting.passes import MachineState, cut, is_available, is_running
from toolwear.collect.machines import Batch, Machine
from toolwear.collect.posting.poster import Poster, message_of
from toolwear.collect.posting.queue import Queue, Queued
from toolwear.collect.values import Finding, FoundPass, Missed
from toolwear.errors import ToolwearError

_SAVE_EVERY_S = 5
"""Without a pass to store. What a crash undoes is read again, as far as the source still has it."""
_LONGEST_RETRY_S = 5
_STOP_WITHIN_S = 3
_SILENT_AFTER_S = {"mtconnect": 600, "opcua": 600, "folder": 3600}

log = logging.getLogger(__name__)


class Follower:
    """Follows one machine. Its fields are what the metrics show."""

    def __init__(self, machine: Machine, queue: Queue) -> None:
        self.machine, self._queue = machine, queue
        self.up = False
        self.heard_at = time.time()
        self.counts: Counter[str] = Counter()
        self._complaint = ""
        self._unassigned: set[str] = set()

    @property
    def is_silent(self) -> bool:
        return time.time() - self.heard_at > (self.machine.silent_after_s or _SILENT_AFTER_S[self.machine.source])

    def run(self, stop: threading.Event) -> None:
        wait_s = 0.0
        while not stop.wait(wait_s):
            try:
                self._follow(stop)
            except Exception as error:  # Whatever a machine sends, it is tried again.
                wait_s = min(2 * wait_s if wait_s and not self.up else self.machine.poll_s / 2, _LONGEST_RETRY_S)
                self.up = False
                if not stop.is_set() and repr(error) != self._complaint:
                    self._complaint, expected = repr(error), isinstance(error, ToolwearError | OSError)
                    log.warning(
                        "%s (%s): %s", self.machine.name, self.machine.shown_address, error, exc_info=not expected
                    )

    def _follow(self, stop: threading.Event) -> None:
        state, stored = self._queue.load(self.machine.name)
        # Marks of another kind of source mean nothing to this one.
        prefix = f"{self.machine.source}:"
        marks = {name.removeprefix(prefix): mark for name, mark in stored.items() if name.startswith(prefix)}
        unsaved: dict[str, Any] = {}
        saved_at = time.monotonic()
        with contextlib.closing(self.machine.batches(marks)) as batches:
            for batch in batches:
                messages = self._take(state, batch)
                unsaved |= {
                    prefix + name: mark for name, mark in batch.marks.items() if stored.get(prefix + name) != mark
                }
                # A file may be deleted once it has been read, and an OPC UA server keeps nothing.
                urgent = batch.values and self.machine.source != "mtconnect"
                due = unsaved and (stop.is_set() or time.monotonic() - saved_at > _SAVE_EVERY_S)
                if messages or urgent or due or not batch.caught_up:
                    self._queue.save(self.machine.name, state, unsaved, messages)
                    stored |= unsaved
                    unsaved, saved_at = {}, time.monotonic()
                    self.counts.update(message.kind for message in messages)
                if stop.is_set():
                    return

    def _take(self, state: MachineState, batch: Batch) -> list[Queued]:
        if not self.up:
            log.info("%s: following %s.", self.machine.name, self.machine.shown_address)
        self.up, self._complaint = True, ""
        if not batch.items:
            return []
        jumps = state.clock_jumps
        findings = cut(state, batch.values, batch.items) if batch.values else []
        self.counts["clock_jump"] += state.clock_jumps - jumps
        if self.machine.source == "folder":
            heard = bool(batch.values)
        else:  # An adapter that hangs in mid-cut goes on saying ACTIVE. A machine at rest has nothing to say.
            heard = is_available(state, batch.items) and bool(batch.values or not is_running(state, batch.items))
        if heard:
            self.heard_at = time.time()
        messages = []
        for finding in filter(self._is_assigned, findings):
            messages.append(message_of(finding, self.machine, batch.label))
            if isinstance(finding, FoundPass) and finding.age_unknown and not self.machine.assume_new:
                earlier = Missed(finding.tool, finding.name, finding.time_us, None, before_first_pass=True)
                messages.append(message_of(earlier, self.machine, batch.label))
        return messages

    def _is_assigned(self, finding: Finding) -> bool:
        if finding.tool not in self.machine.processes and isinstance(finding, FoundPass):
            self.counts["unassigned"] += 1
            if finding.tool not in self._unassigned:
                self._unassigned.add(finding.tool)
                log.warning("%s: tool %s cuts, and has no process. It is not counted.", self.machine.name, finding.tool)
        return finding.tool in self.machine.processes


@contextlib.contextmanager
def collecting(machines: Sequence[Machine], queue: Queue, url: str) -> Iterator[list[Follower]]:
    """Follows the machines and posts their passes until the block is left."""
    stop = threading.Event()
    followers = [Follower(machine, queue) for machine in machines]
    with Client(url, patience_s=0) as client:
        workers: list[Follower | Poster] = [*followers, Poster(queue, client, machines)]
        # One that hangs on a dead machine is left behind. Nothing is lost with it.
        threads = [threading.Thread(target=worker.run, args=[stop], daemon=True) for worker in workers]
        for thread in threads:
            thread.start()
        try:
            yield followers
        finally:
            stop.set()
            queue.filled.set()
            give_up_at = time.monotonic() + _STOP_WITHIN_S
            for thread in threads:
                thread.join(max(give_up_at - time.monotonic(), 0))
