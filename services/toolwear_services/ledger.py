"""What a pass, a measurement and a tool change do to an edge: read it, fold, and write unless it has changed."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from itertools import takewhile
from typing import Any, TypeVar
from urllib.parse import quote

import msgspec

from toolwear.assessment.answer import answer
from toolwear.assessment.graph import advance, observe
from toolwear.assessment.state import EdgeState, dump_state, load_state
from toolwear.errors import InputError
from toolwear.events import Event, Measurement, Observation
from toolwear.store import Store, edges, placing
from toolwear.store.edges import Edge
from toolwear.store.errors import OvertakenError
from toolwear.store.placing import Arrival, Place
from toolwear_services.assessors import Assessor
from toolwear_services.http.bodies import Upload
from toolwear_services.monitoring.metrics import count_pass

Result = TypeVar("Result")

ATTEMPTS = 8
LOCKS = 1024


@dataclass(frozen=True)
class Ledger:
    store: Store
    _locks: list[threading.Lock] = field(default_factory=lambda: [threading.Lock() for _ in range(LOCKS)])
    _archivists: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(8, "archive"))

    def take_pass(self, by: Assessor, arrival: Arrival, upload: Upload | None, *, explain: bool) -> tuple[bool, str]:
        """Whether the pass is new, and its answer as JSON."""
        digest, received_at = arrival.digest(), time.time()

        def attempt() -> tuple[bool, str]:
            place = placing.place_pass(self.store.database, arrival, digest)
            if not isinstance(place, Place):
                return False, place
            key, archiving = self._archive(place.edge, digest, upload)
            observation = observe(by.graph, by.model, arrival.pass_, arrival.signals)
            edge, reply = self._with_pass(by, place.edge, observation, received_at, explain)
            if archiving:
                archiving.result()
            text = edges.save_pass(
                self.store.database,
                edge,
                observation,
                reply,
                digest=digest,
                signals=key,
                received_at=received_at,
                replaced=place.replaced,
            )
            count_pass(edge.process, reply["action"], observation.faults)
            return True, text

        return self._in_turn(arrival.process, arrival.pass_.tool, attempt)

    def take_measurement(
        self, by: Assessor, process: str, tool: str, *, edge: int | None, number: int | None, wear_um: float | None
    ) -> str:
        """The edge's assessment as of now, as JSON."""

        def attempt() -> str:
            found = placing.place_measurement(self.store.database, process, tool, edge, number)
            if number is None and not found.last_pass:
                raise InputError(
                    f"Edge {found.edge} of {tool} has no passes yet. Name the pass that was measured.", "pass"
                )
            at = found.last_pass if number is None else number
            new = [] if wear_um is None else [Measurement(at, wear_um)]
            if new and found.last_pass <= at and found.last_measured < at and (kept := _kept_state(by, found)):
                state, last_measured = advance(by.graph, by.model, kept, new), at
            else:
                events = [*self._events(found, without_measurement=at), *new]
                state = advance(by.graph, by.model, None, _in_order(events))
                last_measured = max((event.number for event in events if isinstance(event, Measurement)), default=-1)
            found = replace(found, last_measured=last_measured, unswept=found.ended_at is not None)
            found = _assessed(by, found, state)
            edges.save_measurement(self.store.database, found, at, wear_um)
            return found.assessment

        return self._in_turn(process, tool, attempt)

    def change_tool(self, process: str, tool: str, *, edge: int | None, reason: str) -> dict[str, Any]:
        def attempt() -> dict[str, Any]:
            with self.store.database.reading() as connection:
                last = edges.last_cut(connection, process, tool) or Edge(process, tool, 0)
                found = last if edge in (None, last.edge) else edges.find(connection, process, tool, edge or 0)
            changed = found.running
            if changed:
                last = found = found.ended(reason)
                edges.save(self.store.database, found)
            return {
                "process": process,
                "tool": tool,
                "changed": changed,
                "edge": found.edge if found.end_reason else None,
                "reason": found.end_reason,
                "current_edge": placing.current(last),
            }

        return self._in_turn(process, tool, attempt)

    def carry_over(self, by: Assessor, process: str, *, until: float) -> None:
        """Assess running edges anew after a change of model or rules, at most until that `time.monotonic()`."""
        while time.monotonic() < until:
            with self.store.database.reading() as connection:
                outdated = edges.outdated(connection, process, by.basis)
            if not outdated:
                return
            for edge in takewhile(lambda _: time.monotonic() < until, outdated):
                self._in_turn(process, edge.tool, partial(self._refold, by, edge))

    def _refold(self, by: Assessor, seen: Edge) -> None:
        with self.store.database.reading() as connection:
            edge = edges.find(connection, seen.process, seen.tool, seen.edge)
        if edge.revision == seen.revision:
            state = advance(by.graph, by.model, None, _in_order(self._events(edge)))
            edges.save(self.store.database, _assessed(by, edge, state))

    def _with_pass(
        self, by: Assessor, edge: Edge, observation: Observation, received_at: float, explain: bool
    ) -> tuple[Edge, dict[str, Any]]:
        """The edge with this pass in it, and the answer, which rests only on what came before the pass."""
        number, later = observation.number, []
        if number > max(edge.last_pass, edge.last_measured) and (kept := _kept_state(by, edge)):
            state = advance(by.graph, by.model, kept, [observation])
        else:
            events = _in_order(self._events(edge))
            later = [event for event in events if event.number >= number]
            state = advance(by.graph, by.model, None, [*events[: len(events) - len(later)], observation])
        reply = _named(edge, answer(by.model, state, explain=explain), received_at)
        if number > edge.last_pass:
            edge = replace(edge, last_pass=number, machine=observation.pass_.machine or "", received_at=received_at)
        edge = replace(edge, unswept=edge.ended_at is not None)
        if later or explain:
            return _assessed(by, edge, advance(by.graph, by.model, state, later)), reply
        return edge.assessed(by.basis, dump_state(state), reply), reply

    def _events(self, edge: Edge, without_measurement: int | None = None) -> list[Event]:
        events = edges.events_of(self.store.database, edge)
        return [event for event in events if not isinstance(event, Measurement) or event.number != without_measurement]

    def _archive(self, edge: Edge, digest: bytes, upload: Upload | None) -> tuple[str | None, Future | None]:
        """Starts the write, which overlaps with the arithmetic. A retry has the same key, and adds no file."""
        if upload is None:
            return None, None
        key = f"signals/{quote(edge.process, safe='')}/{digest[:1].hex()}/{digest.hex()}-{edge.edge}{upload.suffix}"
        return key, self._archivists.submit(self.store.archive.put, key, upload.data)

    def _in_turn(self, process: str, tool: str, attempt: Callable[[], Result]) -> Result:
        """The lock keeps this gateway's threads from overtaking each other. Other gateways still may."""
        with self._locks[hash((process, tool)) % LOCKS]:
            for _ in range(ATTEMPTS - 1):
                try:
                    return attempt()
                except OvertakenError:
                    continue
            return attempt()


def _kept_state(by: Assessor, edge: Edge) -> EdgeState | None:
    """None if another model left it, or a toolwear that lays it out differently. The events then give it anew."""
    try:
        return load_state(edge.state) if edge.assessed_by == by.basis else None
    except msgspec.DecodeError:
        return None


def _in_order(events: Iterable[Event]) -> list[Event]:
    return sorted(events, key=lambda event: (event.number, isinstance(event, Measurement)))


def _assessed(by: Assessor, edge: Edge, state: EdgeState) -> Edge:
    return edge.assessed(by.basis, dump_state(state), _named(edge, answer(by.model, state), edge.received_at))


def _named(edge: Edge, assessment: dict[str, Any], received_at: float | None) -> dict[str, Any]:
    when = received_at and f"{datetime.fromtimestamp(received_at, UTC):%Y-%m-%dT%H:%M:%SZ}"
    return {"process": edge.process, "tool": edge.tool, "edge": edge.edge, "received_at": when, **assessment}
