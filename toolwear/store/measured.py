"""The served edges that training can learn from."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import msgspec
import sqlalchemy as sa

from toolwear.assessment.events import Observation
from toolwear.datasets.passes import Pass, Signals
from toolwear.datasets.process import Process
from toolwear.datasets.signal_files import read_signals, signals_from
from toolwear.store import Store
from toolwear.store.tables import edges, measurements, of_edge, passes

REQUEST_SUFFIX = ".request"
"""Ends the key of signals that came inside a JSON request. Any other key ends as the uploaded file's name did."""


@dataclass(frozen=True)
class MeasuredEdge:
    tool: str
    edge: int
    running: bool
    passes: tuple[tuple[Pass, str | None], ...]
    """In order, each with the key of its signals."""
    wear_um: Mapping[int, float]


def measured_edges(store: Store, process: str) -> Iterator[MeasuredEdge]:
    """Every edge that has a pass and a measurement, by tool and edge."""
    measured = sa.select(edges.c.tool, edges.c.edge, edges.c.running).where(
        edges.c.process == process, edges.c.last_pass > 0, edges.c.last_measured >= 0
    )
    recorded = sa.select(passes.c.observation, passes.c.signals).where(of_edge(passes)).order_by(passes.c.number)
    readings = sa.select(measurements.c.number, measurements.c.wear_um).where(of_edge(measurements))
    with store.database.reading() as connection:
        found = connection.execute(measured.order_by(edges.c.tool, edges.c.edge)).all()
    for tool, edge, running in found:
        name = {"of_process": process, "of_tool": tool, "of_edge": edge}
        with store.database.reading() as connection:
            rows = connection.execute(recorded, name).all()
            wear_um = {row.number: row.wear_um for row in connection.execute(readings, name)}
        cuts = tuple((msgspec.json.decode(row.observation, type=Observation).pass_, row.signals) for row in rows)
        yield MeasuredEdge(tool, edge, running, cuts, wear_um)


def archived_signals(store: Store, key: str, process: Process) -> Signals | None:
    """None if they are no longer in the archive."""
    data = store.archive.get(key)
    if data is None:
        return None
    if key.endswith(REQUEST_SUFFIX):
        return signals_from(json.loads(data)["signals"], process)
    return read_signals(data, key, process)
