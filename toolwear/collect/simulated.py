"""A simulated lathe behind a small MTConnect agent, for the demo, the tests and the benchmark."""

import contextlib
import itertools
import random
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape, quoteattr

from toolwear.collect.values import SECOND_US, Value, time_text

CUT_S = {"1": 22, "3": 15, "5": 41}
"""Each part's tools, and the seconds that each cuts."""
PART_S = sum(CUT_S.values()) + len(CUT_S) + 2
"""With a second for each index of the turret, and for the program's start and end."""
_ITEMS = {
    "execution": "EXECUTION",
    "mode": "CONTROLLER_MODE",
    "program": "PROGRAM",
    "Tool_number": "TOOL_NUMBER",
    "Tool_life": "x:TOOL_LIFE",
    "Sload": "LOAD",
    "Zload": "LOAD",
}


def simulated_parts(parts: int, start_us: int, lives: Mapping[str, int], seed: int = 0) -> Iterator[Value]:
    """What the control reports, about once a second. A tool is changed after the passes that `lives` gives it."""
    noise, clock_us = random.Random(seed), itertools.count(start_us, SECOND_US)
    now_us = next(clock_us)
    for item, value in {"mode": "AUTOMATIC", "program": "SIMULATED", "execution": "READY", "Tool_number": "0"}.items():
        yield Value(now_us, item, value)
    for part in range(parts):
        yield Value(next(clock_us), "execution", "ACTIVE")
        for tool, cut_s in CUT_S.items():
            used = part % lives.get(tool, parts)
            load = 20 + 3 * int(tool) + 8 * (used / lives.get(tool, parts)) ** 2
            for second, now_us in enumerate(itertools.islice(clock_us, cut_s)):
                if not second:
                    yield from (Value(now_us, "Tool_number", tool), Value(now_us, "Tool_life", str(used)))
                yield Value(now_us, "Sload", f"{noise.gauss(load, 1):.0f}")
                yield Value(now_us, "Zload", f"{noise.gauss(load / 3, 1):.0f}")
            yield Value(next(clock_us), "Tool_number", "0")
        yield Value(next(clock_us), "execution", "READY")


class SimulatedAgent:
    """Answers probe, current and sample on a free loopback port, from one buffer for all its devices."""

    def __init__(self, devices: Sequence[str], buffer_size: int = 2**17, version: str = "2.4") -> None:
        self._devices, self._buffer_size, self._version = devices, buffer_size, version
        self._lock = threading.Lock()
        self._instance = int(time.time())
        self.restart()
        self._stopped = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _handler(self))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._server.shutdown()
        self._server.server_close()

    def restart(self) -> None:
        with self._lock:
            self._instance, self._next = self._instance + 1, 1
            self._buffer: deque[tuple[int, str, Value]] = deque()
            self._before_buffer: dict[tuple[str, str], tuple[int, str, Value]] = {}

    def report(self, device: str, values: Iterable[Value]) -> None:
        with self._lock:
            for value in values:
                self._buffer.append((self._next, device, value))
                self._next += 1
                if len(self._buffer) > self._buffer_size:
                    oldest = self._buffer.popleft()
                    self._before_buffer[oldest[1], oldest[2].item] = oldest

    def play(self, device: str, values: Iterable[Value]) -> None:
        """Reports each value when its time has come, from a thread of its own."""

        def run() -> None:
            for value in values:
                if self._stopped.wait((value.time_us or 0) / SECOND_US - time.time()):
                    return
                self.report(device, [value])

        threading.Thread(target=run, daemon=True).start()

    def answer(self, path: str) -> tuple[int, str]:
        """A status and a document."""
        parts = urlsplit(path)
        (device, _, call), query = unquote(parts.path).strip("/").rpartition("/"), dict(parse_qsl(parts.query))
        with self._lock:
            first = self._next - len(self._buffer)
            if call == "probe" and device in ("", *self._devices):
                described = "".join(map(_described, [device] if device else self._devices))
                return 200, self._document("Devices", self._next, described)
            if call == "sample" and first <= (begin := int(query["from"])) <= self._next:
                newer = list(itertools.islice(reversed(self._buffer), self._next - begin))[::-1]
                found = [each for each in newer if each[1] == device][: int(query["count"])]
                end = found[-1][0] + 1 if len(found) == int(query["count"]) else self._next
                return 200, self._document("Streams", end, _observations(found))
            if call == "current" and ("at" not in query or first <= int(query["at"]) < self._next):
                earlier = itertools.islice(self._buffer, int(query.get("at", self._next)) - first + 1)
                last = {each[2].item: each for each in (*self._before_buffer.values(), *earlier) if each[1] == device}
                return 200, self._document("Streams", self._next, _observations(last.values()))
            return 404, self._document("Error", self._next, '<Error errorCode="OUT_OF_RANGE">Not held</Error>')

    def _document(self, kind: str, next_sequence: int, content: str) -> str:
        header = (
            f'<Header instanceId="{self._instance}" bufferSize="{self._buffer_size}" nextSequence="{next_sequence}" '
            f'firstSequence="{self._next - len(self._buffer)}" lastSequence="{self._next - 1}"/>'
        )
        namespace = f"urn:mtconnect.org:MTConnect{kind}:{self._version}"
        return f'<MTConnect{kind} xmlns="{namespace}">{header}<{kind}>{content}</{kind}></MTConnect{kind}>'


class _Server(ThreadingHTTPServer):
    request_queue_size = 128  # A collector connects for all its machines at once.


def _described(device: str) -> str:
    items = "".join(
        f'<DataItem id="{name}" type="{kind}" category="{"SAMPLE" if kind == "LOAD" else "EVENT"}"/>'
        for name, kind in _ITEMS.items()
    )
    return f"<Device name={quoteattr(device)} uuid={quoteattr(device)}><DataItems>{items}</DataItems></Device>"


def _observations(entries: Iterable[tuple[int, str, Value]]) -> str:
    """Grouped by item, as a real agent groups them by component."""
    return "".join(
        f'<Observation dataItemId="{value.item}" sequence="{sequence}" timestamp="{time_text(value.time_us or 0)}">'
        f"{escape(value.value)}</Observation>"
        for sequence, _, value in sorted(entries, key=lambda entry: entry[2].item)
    )


def _handler(agent: SimulatedAgent) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            status, document = agent.answer(self.path)
            self.send_response(status)
            self.send_header("Content-Length", str(len(body := document.encode())))
            self.end_headers()
            self.wfile.write(body)

        def handle(self) -> None:
            with contextlib.suppress(ConnectionError):
                super().handle()

        def log_message(self, *_: object) -> None:
            pass

    return Handler
