"""The collector: a thread for each machine, so that a dead one stalls no other, one that posts and one that reports."""

import contextlib
import logging
import threading
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from toolwear.client import Client
from toolwear.collect.controls.items import ItemError, Items
from toolwear.collect.cutting.checks import counting_problem, unknown_values_message
from toolwear.collect.cutting.passes import cut
from toolwear.collect.cutting.state import MachineState, is_available, is_running
from toolwear.collect.machines import Batch, Machine
from toolwear.collect.posting.messages import messages_of
from toolwear.collect.posting.poster import Poster
from toolwear.collect.posting.queue import Queue, Queued
from toolwear.collect.values import LOST, FoundPass, Unknown, Value
from toolwear.errors import ToolwearError

_SAVE_EVERY_S = 5
"""How often the state is saved while no pass comes. After a crash the rest is read again, if the source has it."""
_LONGEST_RETRY_S = 5
_STOP_WITHIN_S = 3
_SILENT_AFTER_S = {"mtconnect": 600, "opcua": 600, "folder": 3600}
_REPORT_EVERY_S = 2
_REPORT_HOLDS_S = 60
"""After this the server takes the collector for dead. A shorter `silent_after_s` shortens it, down to three reports."""

log = logging.getLogger(__name__)


class Follower:
    """Follows one machine. Its fields are what the metrics and the reports show."""

    def __init__(self, machine: Machine, queue: Queue) -> None:
        self.machine, self._queue = machine, queue
        self.silent_after_s = machine.silent_after_s or _SILENT_AFTER_S[machine.source]
        self.up = False
        self.started_at = time.time()
        self.heard_at: float | None = None
        self.counts: Counter[str] = Counter()
        self._last_error = ""
        self._item_problem: str | None = None
        """Why a source that answers can't be read, or not all of it."""
        self._doubt: str | None = None

    @property
    def is_silent(self) -> bool:
        return time.time() - (self.heard_at or self.started_at) > self.silent_after_s

    def report(self, refusal: str | None) -> dict[str, Any] | None:
        """For the server. None until the source has been tried. `refusal` is the server's, of one of its passes."""
        if self._item_problem:
            status, detail = "not_counting", self._item_problem
        elif self.is_silent or (self._last_error and not self.heard_at):
            status, detail = "silent", self._last_error or "Nothing usable comes from it."
        elif not (self.up or self.heard_at):
            return None
        else:
            status, detail = ("not_counting", cause) if (cause := self._doubt or refusal) else ("ok", "")
        return {
            "machine": self.machine.name,
            "status": status,
            "heard_s_ago": self.heard_at and min(max(time.time() - self.heard_at, 0), 1e7),
            "valid_for_s": max(min(self.silent_after_s, _REPORT_HOLDS_S), 3 * _REPORT_EVERY_S),
            "detail": "".join(filter(str.isprintable, detail))[:500] or None,
        }

    def run(self, stop: threading.Event) -> None:
        wait_s = 0.0
        while not stop.wait(wait_s):
            try:
                self._follow(stop)
            except Exception as error:  # Whatever a machine sends, it is tried again.
                wait_s = min(2 * wait_s if wait_s and not self.up else self.machine.poll_s / 2, _LONGEST_RETRY_S)
                error_text = f"{self.machine.shown_address}: {error}"
                self.up, self._item_problem = False, error_text if isinstance(error, ItemError) else None
                if not stop.is_set() and error_text != self._last_error:
                    self._last_error, expected = error_text, isinstance(error, ToolwearError | OSError)
                    log.warning("%s, %s", self.machine.name, error_text, exc_info=not expected)

    def _follow(self, stop: threading.Event) -> None:
        state, stored = self._queue.load(self.machine.name)
        # Marks of another kind of source mean nothing to this one.
        prefix = f"{self.machine.source}:"
        marks = {name.removeprefix(prefix): mark for name, mark in stored.items() if name.startswith(prefix)}
        unsaved: dict[str, Any] = {}
        saved_at, checked = time.monotonic(), None
        with contextlib.closing(self.machine.batches(marks)) as batches:
            for batch in batches:
                if batch.items and batch.items is not checked:
                    checked = batch.items
                    unsaved |= self._check_settings(state, checked, stored | unsaved)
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

    def _check_settings(self, state: MachineState, items: Items, stored: Mapping[str, Any]) -> dict[str, Any]:
        """Allows for what has been edited since the state was stored. Returns the marks of the present settings."""
        source, naming = self.machine.source, [items.roles["tool"], items.control.tool_word]
        last_source = stored.get("source") or next(iter(stored), source).partition(":")[0]
        if last_source != source:  # Nothing shows what happened between the two.
            cut(state, [Value(None, LOST)], items)
        if stored.get("naming", naming) != naming:  # The same tools under other names are not new.
            self._queue.distrust(self.machine.name)
        return {"source": source, "naming": naming}

    def _take(self, state: MachineState, batch: Batch) -> list[Queued]:
        if not self.up:
            log.info("%s: following %s.", self.machine.name, self.machine.shown_address)
        self.up, self._last_error = True, ""
        if not batch.items:
            self._item_problem = batch.problem or self._item_problem
            return []
        self._item_problem = batch.problem
        jumps = state.clock_jumps
        findings = cut(state, batch.values, batch.items) if batch.values else []
        self.counts["clock_jump"] += state.clock_jumps - jumps
        if self.machine.source == "folder":
            heard = bool(batch.values)
        else:  # An adapter that hangs in mid-cut goes on saying ACTIVE. A machine at rest has nothing to say.
            heard = is_available(state, batch.items) and bool(batch.values or not is_running(state, batch.items))
        if heard:
            self.heard_at = time.time()
        unknown = [unknown_values_message(each) for each in findings if isinstance(each, Unknown)]
        doubts = [*unknown, counting_problem(state, batch.items)]
        for doubt in dict.fromkeys(doubts).keys() - {None, self._doubt}:
            log.warning("%s: %s", self.machine.name, doubt)
        self._doubt = doubts[-1]
        listed = self.machine.processes
        self.counts["unassigned"] += sum(isinstance(each, FoundPass) and each.tool not in listed for each in findings)
        return [message for finding in findings for message in messages_of(finding, self.machine, batch.label)]


def _report(poster: Poster, names: Sequence[str], stop: threading.Event) -> None:
    """Tells the server how each machine stands, until the collector stops."""
    wait_s = 0.2
    while not stop.wait(wait_s):
        poster.report(names)
        wait_s = min(2 * wait_s, _REPORT_EVERY_S)


@contextlib.contextmanager
def collecting(machines: Sequence[Machine], queue: Queue, url: str) -> Iterator[list[Follower]]:
    """Follows the machines and posts their passes until the block is left."""
    stop = threading.Event()
    followers = [Follower(machine, queue) for machine in machines]
    names = [machine.name for machine in machines]
    queue.note_machines(names)
    with Client(url, patience_s=0) as client:
        poster = Poster(queue, client, machines, {each.machine.name: each.report for each in followers})
        workers: list[Follower | Poster] = [*followers, poster]
        # One that hangs on a dead machine is left behind. Nothing is lost with it.
        threads = [threading.Thread(target=worker.run, args=[stop], daemon=True) for worker in workers]
        threads.append(threading.Thread(target=_report, args=[poster, names, stop], daemon=True))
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
