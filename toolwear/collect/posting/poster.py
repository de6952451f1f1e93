"""From the queue to the server: each tool's messages in order, and none given up."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from toolwear.client import Client, ServiceError
from toolwear.collect.machines import Machine
from toolwear.collect.posting.queue import Queue, Queued

_RETRY_SERVER_S = 1
_RETRY_REFUSED_S = 5
_REPORTS_A_CALL = 50

Reporter = Callable[[str | None], dict[str, Any] | None]
"""Gives a machine's report, if it has one yet, from the server's refusal of one of its passes."""

log = logging.getLogger(__name__)


class Poster:
    """A tool whose message is refused waits, with all that follows it. The other tools go on."""

    def __init__(
        self, queue: Queue, client: Client, machines: Sequence[Machine], reporters: Mapping[str, Reporter]
    ) -> None:
        self._queue, self._client, self._reporters = queue, client, reporters
        self._processes: Mapping[str, Mapping[str, str]] = {machine.name: machine.processes for machine in machines}
        self._refusals: dict[str, str] = {}
        """By machine, why some of its passes wait."""
        self._position = 0
        self._held: set[str] = set()
        self._retry_at = 0.0
        self._warned: set[str] = set()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._queue.filled.clear()
            try:
                if not self._post_next(stop):
                    self._queue.filled.wait(_RETRY_SERVER_S)
            except ServiceError as error:
                self._warn_once(f"Passes wait in the queue. {error}")
                stop.wait(_RETRY_SERVER_S)
            except Exception:
                log.exception("Passes wait in the queue.")
                stop.wait(_RETRY_REFUSED_S)

    def report(self, names: Sequence[str]) -> None:
        """Tells the server how these machines stand."""
        found = (self._reporters[name](self._refusals.get(name)) for name in names if name in self._reporters)
        reports = list(filter(None, found))
        with contextlib.suppress(ServiceError):  # It must hold up no pass. Posting says what is wrong with the server.
            for first in range(0, len(reports), _REPORTS_A_CALL):
                self._client.report_machines(reports[first : first + _REPORTS_A_CALL])

    def _post_next(self, stop: threading.Event) -> bool:
        """Posts the next messages of the queue. Returns False if none waits."""
        messages = self._queue.after(self._position)
        for position, message in messages.items():
            if stop.is_set():
                break
            if message.tool not in self._held and self._deliver(message):
                self._queue.remove(position)
            self._position = position
        if not messages and not self._held:
            self._warned.clear()
            self._refusals = {}
        elif not messages and time.monotonic() >= self._retry_at:
            waiting = self._queue.backlog()
            self._refusals = {name: why for name, why in self._refusals.items() if name in waiting}
            self._position, self._held = 0, set()
        return bool(messages)

    def _deliver(self, message: Queued) -> bool:
        # A misspelt process that has been mended in the file is mended in the queue too.
        processes = self._processes.get(message.machine)
        process = message.process if processes is None else processes.get(message.number, "")
        try:
            self._send(replace(message, process=process))
        except ServiceError as error:
            if error.status in (None, HTTPStatus.SERVICE_UNAVAILABLE):
                raise
            refusal = f"{message.tool}: its passes wait in the queue, since the server refuses one. {error}"
            self._warn_once(refusal)
            self._refusals[message.machine] = refusal
            self._held.add(message.tool)
            self._retry_at = time.monotonic() + _RETRY_REFUSED_S
            return False
        return True

    def _send(self, message: Queued) -> None:
        process, tool, kind, body = message.process or None, message.tool, message.kind, message.body
        if self._queue.posted_process(tool) != message.process:
            self.report([message.machine])  # Only for a machine that it knows can the server miss a dead collector.
            self._begin(message)
        if kind == "pass":
            self._send_pass(message)
        elif kind == "change":
            self._client.change_tool(process, tool, **body)
        elif kind in ("gap", "earlier_use"):
            self._client.report_gap(process, tool, **body)
        elif kind in ("first_count", "assumed_new") and self._queue.is_distrusted(message.machine):
            self._client.report_gap(process, tool, id=body["id"], at=body["at"])
        elif kind in ("first_count", "count"):
            self._client.set_count(process, tool, **body)

    def _begin(self, message: Queued) -> None:
        """Before a tool's first message to a process: a gap, unless the server's count there is the tool's own.

        It is not if the tool has cut under another process. Nor is it if the server knows a tool that is seen here for
        the first time, since the state file was then lost.
        """
        process, tool, is_first = message.process or None, message.tool, message.kind == "first_seen"
        edges = self._client.edges(process, tool=tool)  # It fails if there is no such process.
        if is_first:
            is_count_complete = not (edges or (process and self._client.edges(tool=tool)))
        elif (before := self._queue.posted_process(tool)) is not None:
            is_count_complete = (before or self._listed_process(tool)) == (process or self._listed_process(tool))
        else:  # A state file of format 1 has not noted its processes.
            is_count_complete = (process or self._listed_process(tool)) in [each["process"] for each in edges]
        if not is_count_complete:
            if is_first:
                self._queue.distrust(message.machine)
            self._client.report_gap(process, tool, id=f"{message.body['id']} resumed")
            cause = "the state file is new, and the server knows it" if is_first else "its process has changed"
            log.warning("%s: its count may be too low, since %s. Set the count on its page.", tool, cause)
        self._queue.note_posted(tool, message.process)

    def _send_pass(self, message: Queued) -> None:
        process, tool, body = message.process or None, message.tool, message.body
        try:
            self._client.send_pass(process, tool, **body)
        except ServiceError as error:
            if error.status == HTTPStatus.CONFLICT:
                # It is either that pass, read again in part, or a new one after the clock was set back.
                log.warning("%s: another pass ended at %s too. This one is reported as a gap.", tool, body["ended_at"])
                self._client.report_gap(process, tool, id=body["id"], missed_s=body["cut_s"])
            elif error.status == HTTPStatus.UNPROCESSABLE_ENTITY and (lacking := self._missing_indicators(message)):
                # No later setting can give this pass a load that wasn't followed, and it must still be counted.
                self._warn_once(f"{tool}: its process lists {', '.join(lacking)}, which no load here gives.")
                self._send_pass(
                    replace(message, body={**body, "indicators": body["indicators"] | dict.fromkeys(lacking)})
                )
            else:
                raise

    def _missing_indicators(self, message: Queued) -> list[str]:
        process = message.process or self._listed_process(message.tool)
        listed = (each["indicators"] for each in self._client.processes() if each["process"] == process)
        return [name for name in next(listed, ()) if name not in message.body["indicators"]]

    def _listed_process(self, tool: str) -> str:
        return next((row["process"] for row in self._client.tool_list() if row["tool"] == tool), "unassigned")

    def _warn_once(self, error_text: str) -> None:
        if error_text not in self._warned:
            self._warned.add(error_text)
            log.warning("%s", error_text)
