"""Served edges as training may learn from them: without what was taken back, doubted, or merely advised."""

import functools
import itertools
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import sqlalchemy as sa

from toolwear.errors import BundleError
from toolwear.events import Judgement, Measurement
from toolwear.formats.signal_files import read_signals, signals_from
from toolwear.models.bundle import unpack
from toolwear.passes import Pass, Signals
from toolwear.process import Process
from toolwear.store import Store, registry, timelines
from toolwear.store.edges import Edge
from toolwear.store.tables import edges, journal, of_edge, passes
from toolwear.words import Judged

REQUEST_SUFFIX = "-request.json"
"""Ends the key of signals that came inside a JSON request. Any other key ends as the uploaded file's name did."""

# A change is prompt while the part in hand is being finished: within this many passes, or this share of the life.
_PROMPT_PASSES = 2
_PROMPT_SHARE = 0.1

_LATEST_ACTIONS = sa.select(passes.c.action).where(of_edge(passes)).order_by(passes.c.number.desc())


@dataclass(frozen=True)
class ServedPass:
    pass_: Pass
    received_at: float
    """It tells the pass from every other, whatever tool, edge and number an undoing gives it."""
    signals: str | None
    """The key in the archive."""
    sample_rate_hz: float | None
    """At which the signals came."""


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
    cut = sa.select(*edges.c["id", "tool", "edge", "running", "end_reason", "last_noted"]).filter_by(process=name)
    with store.database.reading() as connection:
        found = connection.execute(cut.where(edges.c.last_pass > 0).order_by(edges.c.tool, edges.c.edge)).all()
    rate_of_model = functools.cache(functools.partial(_rate_of_model, store))

    def served(each: timelines.Recorded) -> ServedPass:
        rate_hz = each.sample_rate_hz or (rate_of_model(each.model) if each.signals else None)
        return ServedPass(
            each.observation(process).pass_, each.received_at, each.signals, rate_hz or process.sample_rate_hz
        )

    for row in found:
        edge = Edge(process=name, **row._asdict())
        with store.database.reading() as connection:
            timeline = timelines.read(connection, edge)
            judged = _judgements(connection, edge, timeline) if timeline.passes else {}
        if timeline.passes:
            cuts = tuple(map(served, timeline.passes))
            yield ServedEdge(edge.tool, edge.edge, edge.running, cuts, _readings(timeline), judged)


def times_received(store: Store, name: str) -> set[float]:
    """Of every pass that this store has had for a process, voided ones too."""
    voided = sa.select(journal.c.detail).filter_by(process=name, kind="pass_voided")
    with store.database.reading() as connection:
        times = set(connection.scalars(sa.select(passes.c.received_at).filter_by(process=name)))
        return times | {json.loads(detail)["received_at"] for detail in connection.scalars(voided)}


def archived_signals(store: Store, served: ServedPass, process: Process) -> Signals | None:
    """None if there were none, or they are no longer in the archive."""
    if not served.signals or (data := store.archive.get(served.signals)) is None:
        return None
    as_sampled = replace(process, sample_rate_hz=served.sample_rate_hz)
    if served.signals.endswith(REQUEST_SUFFIX):
        return signals_from(json.loads(data)["signals"], as_sampled)
    return read_signals(data, served.signals, as_sampled)


def _readings(timeline: timelines.Timeline) -> dict[int, float]:
    return {
        note.number: note.event.wear_um
        for note in timeline.notes
        if isinstance(note.event, Measurement) and (note.event.confirmed or not note.doubted)
    }


def _judgements(connection: sa.Connection, edge: Edge, timeline: timelines.Timeline) -> dict[int, Judged]:
    """Those that were posted, and the reason of the change where it says something about the edge."""
    judged = {note.number: note.event.judged for note in timeline.notes if isinstance(note.event, Judgement)}
    last = timeline.passes[-1].number
    if edge.end_reason == "broken":
        judged[last] = "broken"
    elif edge.end_reason == "worn" and not _followed_advice(connection, edge, last):
        judged.setdefault(last, "worn")
    return judged


def _followed_advice(connection: sa.Connection, edge: Edge, last_pass: int) -> bool:
    """An edge that was changed on `change_now` says nothing of its life. Learned as worn, lives would spiral down."""
    actions = connection.scalars(_LATEST_ACTIONS, edge.name).all()
    condemned = len(list(itertools.takewhile("change_now".__eq__, actions)))
    return 0 < condemned <= 1 + max(_PROMPT_PASSES, _PROMPT_SHARE * last_pass)


def _rate_of_model(store: Store, version: str) -> float | None:
    """A pass from before schema 0002 has no rate of its own. It was taken at that of the model that answered it."""
    try:
        return unpack(registry.bundle_bytes(store.archive, version)).process.sample_rate_hz
    except BundleError:
        return None
