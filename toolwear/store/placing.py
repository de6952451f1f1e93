"""Which edge a pass or a measurement belongs to, and whether a pass has been here before."""

from dataclasses import dataclass, replace

import msgspec
import numpy as np
import sqlalchemy as sa
import xxhash

from toolwear.passes import Pass, Signals
from toolwear.store import edges
from toolwear.store.database import Database
from toolwear.store.edges import Edge
from toolwear.store.errors import ConflictError, UnknownEdgeError, WhichEdgeError
from toolwear.store.tables import edges as edge_rows
from toolwear.store.tables import of_edge, passes

EDGES_OFFERED = 20

_STORED = sa.select(passes.c.digest, passes.c.answer).where(of_edge(passes), passes.c.number == sa.bindparam("number"))
_TWIN = (
    sa.select(passes.c.edge, passes.c.answer)
    .where(passes.c.digest == sa.bindparam("digest"))
    .order_by(passes.c.edge.desc())
    .limit(1)
)
_NUMBERS = sa.select(passes.c.number).where(of_edge(passes))


@dataclass(frozen=True)
class Arrival:
    """A pass as parsed, whatever the encoding that it came in."""

    process: str
    pass_: Pass
    signals: Signals | None
    edge: int | None

    def digest(self) -> bytes:
        hashed = xxhash.xxh3_128(msgspec.json.encode((self.process, self.pass_), order="sorted"))
        if self.signals is not None:
            hashed.update(np.ascontiguousarray(self.signals).data)
        return hashed.digest()

    def is_unique(self) -> bool:
        """Two real cuts never share a time, or live signals. They may share indicators, or a dead sensor's reading."""
        if self.pass_.ended_at is not None:
            return True
        return self.signals is not None and any(np.unique(row[np.isfinite(row)]).size > 1 for row in self.signals)


@dataclass(frozen=True)
class Place:
    edge: Edge
    replaced: Edge | None = None
    """The running edge that a pass of a later one ends."""


def place_pass(database: Database, arrival: Arrival, digest: bytes) -> Place | str:
    """Where a new pass goes, or the stored answer to a repeat."""
    process, tool, number = arrival.process, arrival.pass_.tool, arrival.pass_.number
    with database.reading() as connection:
        last = edges.last_cut(connection, process, tool)
        wanted = arrival.edge or current(last)
        edge = last if last and last.edge == wanted else edges.find(connection, process, tool, wanted)
        stored = None
        if number <= edge.last_pass:
            stored = connection.execute(_STORED, edge.name | {"number": number}).first()
        if stored and stored.digest == digest:
            return stored.answer
        if arrival.edge is None and wanted > 1:
            twin = connection.execute(_TWIN, {"digest": digest}).first()
            if twin and (stored or arrival.is_unique() or not _could_be_next(connection, edge, twin.edge, number)):
                return twin.answer
    if stored:
        raise ConflictError(
            f"Pass {number} of {tool}, edge {wanted}, is stored with other content. "
            "If the tool was changed, post that to /v1/tool-changes first; else mend the pass number.",
            "pass",
        )
    if last is None or wanted > last.edge:
        return Place(replace(edge, running=True), last.ended("other") if last and last.running else None)
    return Place(edge if edge.last_pass else edge.ended("other"))


def place_measurement(database: Database, process: str, tool: str, edge: int | None, number: int | None) -> Edge:
    with database.reading() as connection:
        last = edges.last_cut(connection, process, tool)
        if edge is not None:
            if last and edge > last.edge + 1:
                raise UnknownEdgeError(f"{tool} has no edge {edge}: its last is {last.edge}. Name that one.", "edge")
            return edges.find(connection, process, tool, edge)
        if last is None:
            return edges.find(connection, process, tool, 1)
        cut = sa.select(edge_rows.c.edge).filter_by(process=process, tool=tool).where(edge_rows.c.last_pass > 0)
        choices = sorted(connection.scalars(cut.order_by(edge_rows.c.edge.desc()).limit(EDGES_OFFERED)))
    # Starting wear is read before the first pass, so after a tool change it may well be the next edge's.
    if number == 0 and not last.running:
        choices.append(last.edge + 1)
    if len(choices) > 1:
        listed = ", ".join(map(str, choices))
        raise WhichEdgeError(f"{tool} has had several edges. Name the one that was measured: {listed}.", choices)
    return last


def current(last: Edge | None) -> int:
    """Where a pass that names no edge goes, given the tool's last edge with passes."""
    return 1 if last is None else last.edge + (not last.running)


def _could_be_next(connection: sa.Connection, edge: Edge, earlier: int, number: int) -> bool:
    """Whether a pass that an earlier edge has too may be this edge's next, and no late retry."""
    if number <= edge.last_pass + 1 or earlier != edge.edge - 1:
        return True
    # It skips passes, which is to be expected only if the edge before it skipped the same ones.
    recorded = connection.scalars(_NUMBERS, edge.name | {"of_edge": earlier}).all()
    before = max((other for other in recorded if other < number), default=0)
    return before == edge.last_pass and (before > 0 or 2 * number in recorded)
