"""The served edges that training can learn from."""

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import msgspec
import sqlalchemy as sa

from toolwear.events import Observation
from toolwear.formats.signal_files import read_signals, signals_from
from toolwear.passes import Pass, Signals
from toolwear.process import Process
from toolwear.store import Store
from toolwear.store.tables import edges, measurements, of_edge, passes

REQUEST_SUFFIX = "-request.json"
"""Ends the key of signals that came inside a JSON request. Any other key ends as the uploaded file's name did."""


@dataclass(frozen=True)
class MeasuredEdge:
    tool: str
    edge: int
    running: bool
    passes: tuple[tuple[Pass, str | None], ...]
    """In order, each with the key of its signals."""
    wear_um: Mapping[int, float]


def measured_edges(
    store: Store, process: str, *, including: Collection[tuple[str, int]] = ()
) -> Iterator[MeasuredEdge]:
    """Every edge that has a pass and a measurement, or that `including` names, by tool and edge."""
    cut = sa.select(*edges.c["tool", "edge", "running", "last_measured"]).filter_by(process=process)
    recorded = sa.select(passes.c.observation, passes.c.signals).where(of_edge(passes)).order_by(passes.c.number)
    readings = sa.select(measurements.c.number, measurements.c.wear_um).where(of_edge(measurements))
    with store.database.reading() as connection:
        every = connection.execute(cut.where(edges.c.last_pass > 0).order_by(edges.c.tool, edges.c.edge))
        found = [row for row in every if row.last_measured >= 0 or (row.tool, row.edge) in including]
    for tool, edge, running, _ in found:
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
