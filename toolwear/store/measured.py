"""Served edges as training may learn from them: without what was taken back, doubted, or merely advised."""

import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import sqlalchemy as sa

from toolwear.errors import BundleError
from toolwear.events import Observation
from toolwear.formats.signal_files import read_signals, signals_from
from toolwear.history.resolve import observation_of
from toolwear.models.bundle import unpack
from toolwear.passes import Pass, Signals
from toolwear.process import Process
from toolwear.store import Store, log, registry, summaries
from toolwear.store.edges import Edge
from toolwear.store.summaries import EdgeSummary
from toolwear.store.tables import events, of_edge, passes, tools, with_entry
from toolwear.words import Judged

REQUEST_SUFFIX = "-request.json"
"""Ends the key of signals that came inside a JSON request. Any other key ends as the uploaded file's name did."""

STORED_PASSES = sa.select(
    *passes.c["tool", "edge", "number", "age_s", "machine", "received_at"], *events.c["payload", "model"]
).select_from(with_entry(passes))
"""What `served_pass` reads."""


@dataclass(frozen=True)
class ServedPass:
    observation: Observation
    received_at: float
    """It tells the pass from every other, whatever tool, edge and number a correction gives it."""
    signals: str | None
    """The key in the archive."""
    sample_rate_hz: float | None
    """At which the signals came."""
    model: str | None = None
    """That answered it."""

    @property
    def pass_(self) -> Pass:
        return self.observation.pass_


@dataclass(frozen=True)
class ServedEdge:
    tool: str
    edge: int
    running: bool
    passes: tuple[ServedPass, ...]
    wear_um: Mapping[int, float]
    judged: Mapping[int, Judged]


def served_edges(store: Store, name: str, process: Process) -> Iterator[ServedEdge]:
    """Every edge that has a pass, by tool and edge. Its passes have all that came with them and `process` lists."""
    rate_of_model = functools.cache(functools.partial(_rate_of_model, store))

    def with_rate(each: ServedPass) -> ServedPass:
        if each.sample_rate_hz or not (each.signals or process.sample_rate_hz):
            return each
        return replace(each, sample_rate_hz=(each.signals and rate_of_model(each.model)) or process.sample_rate_hz)

    for edge in summaries.of_edges(store.database, process=name):
        with store.database.reading() as connection:
            cuts = passes_of(connection, Edge(name, edge.tool, edge.edge), process)
        if cuts:
            yield ServedEdge(edge.tool, edge.edge, edge.running, tuple(map(with_rate, cuts)), *learnable(edge))


def learnable(edge: EdgeSummary) -> tuple[dict[int, float], dict[int, Judged]]:
    """The readings and the judgements that training may use, by pass.

    An edge that has cut more than is on record lasted at least that long. The age of its wear is unknown.
    """
    wear_um, judged = edge.evidence()
    return (wear_um, judged) if edge.is_whole else ({}, {n: word for n, word in judged.items() if word == "good"})


def passes_of(connection: sa.Connection, edge: Edge, process: Process) -> list[ServedPass]:
    rows = connection.execute(STORED_PASSES.where(of_edge(passes)).order_by(passes.c.number), edge.name)
    return [served_pass(row, process) for row in rows]


def served_pass(row: Sequence, process: Process) -> ServedPass:
    tool, _, number, age_s, machine, received_at, payload, model = row[:8]
    cut = log.content_of(payload)
    observation = observation_of(process, cut, tool=tool, number=number, tool_age_s=age_s, machine=machine or None)
    return ServedPass(observation, received_at, cut.signals, cut.sample_rate_hz, model)


def times_received(store: Store, name: str) -> set[float]:
    """The time of receipt of every pass of a process's tools, voided ones too."""
    of_process = events.c.tool_id.in_(sa.select(tools.c.id).filter_by(process=name))
    with store.database.reading() as connection:
        return set(connection.scalars(sa.select(events.c.posted_at).where(of_process, events.c.kind == "pass")))


def archived_signals(store: Store, served: ServedPass, process: Process) -> Signals | None:
    """None if there were none, or they are no longer in the archive."""
    if not served.signals or (data := store.archive.get(served.signals)) is None:
        return None
    as_sampled = replace(process, sample_rate_hz=served.sample_rate_hz)
    if served.signals.endswith(REQUEST_SUFFIX):
        return signals_from(json.loads(data)["signals"], as_sampled)
    return read_signals(data, served.signals, as_sampled)


def _rate_of_model(store: Store, version: str) -> float | None:
    """A pass from before schema 0002 has no rate of its own. It was taken at that of the model that answered it."""
    try:
        return unpack(registry.bundle_bytes(store.archive, version)).process.sample_rate_hz
    except BundleError:
        return None
