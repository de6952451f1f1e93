"""An edge's row and its events. Each write is one transaction, under a check of the row's revision."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from toolwear.events import Event, Measurement, Observation
from toolwear.store.database import Database
from toolwear.store.errors import OvertakenError
from toolwear.store.tables import edges, measurements, of_edge, passes
from toolwear.words import ACTIONS

FAR_PASSES = 999_999

_BY_NUMBER = sa.select(edges).where(of_edge(edges))
_LAST_CUT = (
    sa.select(edges)
    .where(edges.c.process == sa.bindparam("process"), edges.c.tool == sa.bindparam("tool"), edges.c.last_pass > 0)
    .order_by(edges.c.edge.desc())
    .limit(1)
)
_RUNNING = sa.select(edges).where(edges.c.running, edges.c.process == sa.bindparam("process"))
# Two ranges, since an index finds those at once, where `!=` reads every running edge.
_OUTDATED = sa.union_all(
    _RUNNING.where(edges.c.assessed_by < sa.bindparam("basis")),
    _RUNNING.where(edges.c.assessed_by > sa.bindparam("basis")),
).limit(20)
_UPDATE = edges.update().where(edges.c.id == sa.bindparam("read_id"), edges.c.revision == sa.bindparam("read_revision"))
_INSERT_PASS = passes.insert()
_OBSERVATIONS = sa.select(passes.c.observation).where(of_edge(passes))
_MEASUREMENTS = sa.select(measurements.c.number, measurements.c.wear_um).where(of_edge(measurements))
_OBSERVATION = msgspec.json.Decoder(Observation)


@dataclass(frozen=True)
class Edge:
    """A row of `tables.edges`. One that is not stored yet has no id."""

    process: str
    tool: str
    edge: int
    id: int | None = None
    revision: int = 0
    running: bool = False
    ended_at: float | None = None
    end_reason: str | None = None
    unswept: bool = False
    last_pass: int = 0
    last_measured: int = -1
    machine: str = ""
    received_at: float | None = None
    action: str = "no_advice"
    urgency: int = 0
    assessed_by: str = ""
    ended_after: int | None = None
    superseded: bool = False
    rival_edge: int | None = None
    last_noted: int = -1
    age_s: float | None = None
    aged_pass: int = 0
    started_at: float | None = None
    latest_pass: int = 0
    basis: str | None = None
    change_in_passes: int | None = None
    change_in_s: float | None = None
    latest_at: float | None = None
    assessment: str = ""
    state: bytes = b""

    @property
    def name(self) -> dict[str, Any]:
        """The parameters of `tables.of_edge`."""
        return {"of_process": self.process, "of_tool": self.tool, "of_edge": self.edge}

    def assessed(self, basis: str, state: bytes, assessment: dict[str, Any]) -> "Edge":
        action, remaining = assessment["action"], (assessment["remaining_passes"] or {}).get("estimate")
        passes_left = FAR_PASSES if remaining is None else min(int(remaining), FAR_PASSES)
        urgency = ACTIONS.index(action) * (FAR_PASSES + 1) + passes_left
        text = msgspec.json.encode(assessment).decode()
        return replace(self, action=action, urgency=urgency, assessed_by=basis, assessment=text, state=state)

    def ended(self, reason: str) -> "Edge":
        """Without its state, which a late pass or measurement folds anew."""
        return replace(
            self, running=False, ended_at=time.time(), end_reason=reason, unswept=True, assessed_by="", state=b""
        )


def find(connection: sa.Connection, process: str, tool: str, number: int) -> Edge:
    blank = Edge(process, tool, number)
    row = connection.execute(_BY_NUMBER, blank.name).mappings().first()
    return Edge(**row) if row else blank


def last_cut(connection: sa.Connection, process: str, tool: str) -> Edge | None:
    """The tool's last edge with passes, running or ended."""
    row = connection.execute(_LAST_CUT, {"process": process, "tool": tool}).mappings().first()
    return Edge(**row) if row else None


def events_of(database: Database, edge: Edge) -> list[Event]:
    """In no particular order."""
    if edge.id is None:
        return []
    with database.reading() as connection:
        encoded = connection.scalars(_OBSERVATIONS, edge.name).all()
        readings = connection.execute(_MEASUREMENTS, edge.name).all()
    return [*map(_OBSERVATION.decode, encoded), *(Measurement(*reading) for reading in readings)]


def outdated(connection: sa.Connection, process: str, basis: str) -> list[Edge]:
    """Some running edges that were last assessed on another basis, if there are any."""
    return [Edge(**row) for row in connection.execute(_OUTDATED, {"process": process, "basis": basis}).mappings()]


def save(database: Database, edge: Edge) -> None:
    with _saving(database, edge):
        pass


def save_pass(
    database: Database,
    edge: Edge,
    observation: Observation,
    answer: dict[str, Any],
    *,
    digest: bytes,
    signals: str | None,
    received_at: float,
    replaced: Edge | None,
) -> str:
    """Returns the answer as JSON."""
    text = msgspec.json.encode(answer).decode()
    wear_um = answer["wear_um"] or {}
    row = {
        "process": edge.process,
        "tool": edge.tool,
        "edge": edge.edge,
        "number": observation.number,
        "machine": observation.pass_.machine or "",
        "received_at": received_at,
        "digest": digest,
        "signals": signals,
        "model": answer["model"],
        "action": answer["action"],
        "estimate_um": wear_um.get("estimate"),
        "low_um": wear_um.get("low"),
        "high_um": wear_um.get("high"),
        "answer": text,
        "observation": msgspec.json.encode(observation),
    }
    with _saving(database, *filter(None, (replaced, edge))) as connection:
        connection.execute(_INSERT_PASS, row)
    return text


def save_measurement(database: Database, edge: Edge, number: int, wear_um: float | None) -> None:
    """Replaces the reading at this pass. None withdraws it."""
    with _saving(database, edge) as connection:
        connection.execute(
            measurements.delete().where(of_edge(measurements), measurements.c.number == number), edge.name
        )
        if wear_um is not None:
            name = {"process": edge.process, "tool": edge.tool, "edge": edge.edge, "number": number}
            connection.execute(measurements.insert(), name | {"wear_um": wear_um, "received_at": time.time()})


@contextmanager
def _saving(database: Database, *changed: Edge) -> Iterator[sa.Connection]:
    overtaken = OvertakenError(f"Other calls keep changing {changed[0].tool}. Try again.")
    try:
        with database.writing() as connection:
            for edge in changed:
                row = vars(edge) | {"revision": edge.revision + 1}
                read = {"read_id": row.pop("id"), "read_revision": edge.revision}
                if edge.id is None:
                    connection.execute(edges.insert(), row)
                elif not connection.execute(_UPDATE, row | read).rowcount:
                    raise overtaken
            yield connection
    except IntegrityError:
        raise overtaken from None
