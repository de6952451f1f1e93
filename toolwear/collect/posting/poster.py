"""From the queue to the server: each tool's messages in order, and none given up."""

import logging
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from http import HTTPStatus

from toolwear.client import Client, ServiceError
from toolwear.collect.drafts import program_setting
from toolwear.collect.machines import Machine
from toolwear.collect.posting.queue import Queue, Queued
from toolwear.collect.values import Finding, FoundPass, ToolChange, time_text

_RETRY_SERVER_S = 1
_RETRY_REFUSED_S = 5

log = logging.getLogger(__name__)


def message_of(finding: Finding, machine: Machine, label: str) -> Queued:
    """Its id comes from the machine's own time, so that even a pass that is read a second time counts once."""
    when = time_text(finding.time_us)
    body: dict[str, object] = {"id": f"{when} {label}".strip()}
    if isinstance(finding, FoundPass):
        kind = "pass"
        body |= {
            "cut_s": finding.cut_s,
            "machine": machine.name,
            "ended_at": when,
            "settings": {"program": program_setting(finding.program)},
            "indicators": finding.indicators,
        }
    elif isinstance(finding, ToolChange):
        kind, body["reason"] = "change", finding.reason
    else:
        kind, body["missed_s"] = "earlier_use" if finding.before_first_pass else "gap", finding.missed_s
    tool = f"{machine.name}/{finding.name}"[:200]
    return Queued(machine.name, finding.tool, machine.processes[finding.tool], tool, kind, body)


class Poster:
    """A tool whose message is refused waits, with all that follows it. The other tools go on."""

    def __init__(self, queue: Queue, client: Client, machines: Sequence[Machine]) -> None:
        self._queue, self._client = queue, client
        self._processes: Mapping[str, Mapping[str, str]] = {machine.name: machine.processes for machine in machines}
        self._position = 0
        self._held: set[str] = set()
        self._retry_at = 0.0
        self._said: set[str] = set()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._queue.filled.clear()
            try:
                if not self._post_next(stop):
                    self._queue.filled.wait(_RETRY_SERVER_S)
            except ServiceError as error:
                self._say(f"Passes wait in the queue. {error}")
                stop.wait(_RETRY_SERVER_S)
            except Exception:
                log.exception("Passes wait in the queue.")
                stop.wait(_RETRY_REFUSED_S)

    def _post_next(self, stop: threading.Event) -> bool:
        """False if nothing waits."""
        messages = self._queue.after(self._position)
        for position, message in messages.items():
            if stop.is_set():
                break
            if message.tool not in self._held and self._deliver(message):
                self._queue.remove(position)
            self._position = position
        if not messages and not self._held:
            self._said.clear()
        elif not messages and time.monotonic() >= self._retry_at:
            self._position, self._held = 0, set()
        return bool(messages)

    def _deliver(self, message: Queued) -> bool:
        # A misspelt process that has been mended in the file is mended in the queue too.
        process = self._processes.get(message.machine, {}).get(message.number, message.process)
        try:
            self._send(replace(message, process=process))
        except ServiceError as error:
            if error.status in (None, HTTPStatus.SERVICE_UNAVAILABLE):
                raise
            self._say(f"{message.tool}: its passes wait in the queue, since the server refuses one. {error}")
            self._held.add(message.tool)
            self._retry_at = time.monotonic() + _RETRY_REFUSED_S
            return False
        return True

    def _send(self, message: Queued) -> None:
        if message.kind == "change":
            self._client.change_tool(message.process, message.tool, **message.body)
        elif message.kind in ("gap", "earlier_use"):
            self._client.report_gap(message.process, message.tool, **message.body)
        else:
            self._send_pass(message)

    def _send_pass(self, message: Queued) -> None:
        process, tool, body = message.process, message.tool, message.body
        try:
            self._client.send_pass(process, tool, **body)
        except ServiceError as error:
            if error.status == HTTPStatus.CONFLICT:
                # It is either that pass, read again in part, or a new one after the clock was set back.
                log.warning("%s: another pass ended at %s too. This one is reported as a gap.", tool, body["ended_at"])
                self._client.report_gap(process, tool, id=body["id"], missed_s=body["cut_s"])
            elif error.status == HTTPStatus.UNPROCESSABLE_ENTITY and (lacking := self._lacking(message)):
                # No later setting can give this pass a load that wasn't followed, and it must still be counted.
                self._say(f"{tool}: {process} lists {', '.join(lacking)}, which no load here gives.")
                self._send_pass(
                    replace(message, body={**body, "indicators": body["indicators"] | dict.fromkeys(lacking)})
                )
            else:
                raise

    def _lacking(self, message: Queued) -> list[str]:
        listed = (each["indicators"] for each in self._client.processes() if each["process"] == message.process)
        return [name for name in next(listed, ()) if name not in message.body["indicators"]]

    def _say(self, complaint: str) -> None:
        if complaint not in self._said:
            self._said.add(complaint)
            log.warning("%s", complaint)
