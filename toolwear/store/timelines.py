"""An edge's stored events: its passes, and the readings, judgements and gaps that were noted after them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import msgspec
import sqlalchemy as sa

from toolwear.assessment.recent import RECENT_PASSES
from toolwear.events import Event, Gap, Judgement, Measurement, Observation, in_order
from toolwear.passes import with_extras
from toolwear.process import Process
from toolwear.store import prepared
from toolwear.store.edges import Edge, Tally
from toolwear.store.errors import OvertakenError
from toolwear.store.tables import gaps, judgements, measurements, of_edge, passes


@dataclass(frozen=True)
class Recorded:
    """A pass as it came, and where it belongs now. The server may have filled in its number, age and machine."""

    sent: Observation
    row_id: int | None
    tool: str
    number: int
    age_s: float | None
    machine: str
    received_at: float
    call_id: str | None = None
    extras: str | None = None
    signals: str | None = None
    sample_rate_hz: float | None = None
    model: str = ""

    @property
    def is_numbered_by_server(self) -> bool:
        return self.sent.number == 0

    @property
    def is_aged_by_server(self) -> bool:
        return self.sent.pass_.tool_age_s is None

    def observation(self, process: Process) -> Observation:
        """As the fold and training take it, with all that came with it and that this process knows."""
        sent, machine = self.sent.pass_, self.machine or None
        if (sent.tool, sent.number, sent.tool_age_s, sent.machine) == (self.tool, self.number, self.age_s, machine):
            pass_ = sent
        else:
            pass_ = replace(sent, tool=self.tool, number=self.number, tool_age_s=self.age_s, machine=machine)
        if self.extras:
            pass_ = with_extras(process, pass_, json.loads(self.extras))
        return self.sent if pass_ is sent else replace(self.sent, pass_=pass_)


@dataclass(frozen=True)
class Note:
    event: Gap | Judgement | Measurement
    received_at: float
    action: str | None = None
    """What the reply advised. None if the edge had ended."""
    doubted: bool = False
    """The fold doesn't believe this reading."""

    @property
    def number(self) -> int:
        return self.event.number

    @property
    def is_look(self) -> bool:
        """Somebody has seen the edge."""
        return not isinstance(self.event, Gap)

    @property
    def is_ahead(self) -> bool:
        """It was posted before the pass that it claims to follow."""
        return not isinstance(self.event, Gap) and (self.event.posted_after or 0) < self.number


@dataclass(frozen=True)
class Advised:
    """What a pass would have been told without a mistake."""

    number: int
    action: str
    shadow_action: str | None


@dataclass(frozen=True)
class Timeline:
    passes: Sequence[Recorded] = ()
    """By number."""
    notes: Sequence[Note] = ()

    def events(self, process: Process) -> list[Event]:
        """In the order of the fold. A look clears a gap at its own pass only if it was posted after it."""
        reported = [note for note in self.notes if not note.is_look]
        late_gaps = [gap for gap in reported if not any(note.is_look for note in self.since(gap))]
        others = [note.event for note in self.notes if note not in late_gaps]
        events = in_order([*(each.observation(process) for each in self.passes), *others])
        return sorted([*events, *(note.event for note in late_gaps)], key=attrgetter("number")) if late_gaps else events

    def since(self, note: Note) -> list[Note]:
        """The notes at the same pass that were posted later."""
        return [other for other in self.notes if other.number == note.number and other.received_at > note.received_at]


RECORDED = passes.c[
    "observation", "id", "tool", "number", "age_s", "machine", "received_at",
    "call_id", "extras", "signals", "sample_rate_hz", "model",
]  # fmt: skip
"""The columns that `recorded` reads, in the order of the fields of Recorded."""

_TABLES = {Gap: gaps, Judgement: judgements, Measurement: measurements}
_OBSERVATION = msgspec.json.Decoder(Observation)
_INSERT_PASS = passes.insert()
_RESTATE = passes.update().where(of_edge(passes), passes.c.number == sa.bindparam("of_number"))
_MOVE_PASS = passes.update().where(passes.c.id == sa.bindparam("row_id"))


def _from_start(table: sa.Table, *columns: Any) -> sa.Select:
    wanted = sa.select(*columns).where(of_edge(table), table.c.number >= sa.bindparam("start"))
    return wanted.order_by(table.c.number)


_PASSES = _from_start(passes, *RECORDED)
_UP_TO = sa.select(*RECORDED).where(of_edge(passes), passes.c.number <= sa.bindparam("last")).limit(RECENT_PASSES)
_ENDS = _UP_TO.order_by(passes.c.number), _UP_TO.order_by(passes.c.number.desc())
_NOTES = {kind: _from_start(table, table) for kind, table in _TABLES.items()}


def recorded(row: Sequence[Any]) -> Recorded:
    """From a row that begins with the columns RECORDED."""
    return Recorded(_OBSERVATION.decode(row[0]), *row[1 : len(RECORDED)])


def read(connection: sa.Connection, edge: Edge, start: int = 0) -> Timeline:
    """All that the edge has from this pass number on."""
    wanted = edge.name | {"start": start}
    found = [recorded(row) for row in connection.execute(_PASSES, wanted)]
    has_none = edge.id is not None and edge.last_noted < start
    return Timeline(found, [] if has_none else list(_notes(connection, wanted)))


def ends(connection: sa.Connection, edge: Edge, last: int) -> list[Recorded]:
    """The edge's first and last `RECENT_PASSES` up to that number, in order."""
    found = {row.number: row for query in _ENDS for row in connection.execute(query, edge.name | {"last": last})}
    return [recorded(found[number]) for number in sorted(found)]


def _notes(connection: sa.Connection, wanted: dict[str, Any]) -> Iterator[Note]:
    for row in connection.execute(_NOTES[Gap], wanted):
        yield Note(Gap(row.number, row.missed_s), row.received_at)
    for row in connection.execute(_NOTES[Judgement], wanted):
        yield Note(Judgement(row.number, row.judged, row.posted_after), row.received_at, row.action)
    for row in connection.execute(_NOTES[Measurement], wanted):
        reading = Measurement(row.number, row.wear_um, row.confirmed, row.posted_after)
        yield Note(reading, row.received_at, row.action, row.doubted)


def filled_in(before: Tally, timeline: Timeline) -> Timeline:
    """With the numbers, ages and machines that callers left to the server, each from the pass before it."""
    number, machine, aged_pass, known_age_s = before.last_pass, before.machine, before.aged_pass, before.age_s or 0.0
    filled = []
    for each in timeline.passes:
        sent, age_s = each.sent.pass_, each.age_s
        number = number + 1 if each.is_numbered_by_server else each.number
        machine = sent.machine or machine
        if each.is_aged_by_server and sent.cut_s is not None:
            # Passes that were not recorded, or came with no length, are taken to be as long as this one.
            age_s = round(known_age_s + sent.cut_s * (number - aged_pass), 6)
        if age_s is not None:
            aged_pass, known_age_s = number, age_s
        unchanged = (number, age_s, machine) == (each.number, each.age_s, each.machine)
        filled.append(each if unchanged else replace(each, number=number, age_s=age_s, machine=machine))
    return Timeline(filled, timeline.notes)


def tallied(before: Tally, timeline: Timeline) -> Tally:
    added: dict[str, Any] = {}
    if timeline.passes:
        last, latest = timeline.passes[-1], max(timeline.passes, key=lambda each: each.received_at)
        first_at = min(each.received_at for each in timeline.passes)
        added |= {"last_pass": last.number, "machine": last.machine, "received_at": last.received_at}
        added |= {"last_call_id": last.call_id, "started_at": min(first_at, before.started_at or first_at)}
        if latest.received_at >= (before.latest_at or 0):
            added |= {"latest_pass": latest.number, "latest_at": latest.received_at}
    if aged := [each for each in timeline.passes if each.age_s is not None]:
        added |= {"aged_pass": aged[-1].number, "age_s": aged[-1].age_s}
    if timeline.notes:
        added["last_noted"] = max(note.number for note in timeline.notes)
    if measured := [note.number for note in timeline.notes if isinstance(note.event, Measurement)]:
        added["last_measured"] = max(measured)
    return replace(before, **added)


def add_pass(connection: sa.Connection, edge: Edge, new: Recorded, digest: bytes, answer: dict[str, Any]) -> str:
    """Returns the answer as JSON."""
    text, wear_um = msgspec.json.encode(answer).decode(), answer["wear_um"] or {}
    row = {name: value for name, value in vars(new).items() if name not in ("sent", "row_id")} | edge.key
    row |= {
        "first_edge": edge.edge,
        "digest": digest,
        "action": answer["action"],
        "basis": answer["basis"],
        "shadow_action": (answer["shadow"] or {}).get("action"),
        "estimate_um": wear_um.get("estimate"),
        "low_um": wear_um.get("low"),
        "high_um": wear_um.get("high"),
        "answer": text,
        "observation": msgspec.json.encode(new.sent),
    }
    prepared.write(connection, _INSERT_PASS, row)
    return text


def take_out_pass(connection: sa.Connection, voided: Recorded) -> dict[str, Any]:
    """Delete its row. Returns all that the row held, for the journal."""
    taken = passes.delete().where(passes.c.id == voided.row_id).returning(*passes.c["answer", "digest"])
    if (row := connection.execute(taken).first()) is None:
        raise OvertakenError
    kept = {name: value for name, value in vars(voided).items() if name != "row_id"}
    return kept | {"answer": msgspec.json.decode(row.answer), "digest": row.digest.hex()}


def rewrite(connection: sa.Connection, edge: Edge, before: Timeline, after: Timeline) -> None:
    """Store what differs between the two. A pass that is new, or that has left the edge, is the caller's to store."""
    unmoved = {each.row_id: each for each in before.passes}
    if moved := [each for each in after.passes if each.row_id is not None and unmoved.get(each.row_id) is not each]:
        # Each takes the negative of its number first, which no other pass can be holding.
        places = [
            edge.key | {"row_id": each.row_id, "number": -each.number, "age_s": each.age_s, "machine": each.machine}
            for each in moved
        ]
        connection.execute(_MOVE_PASS, places)
        settle = passes.update().where(of_edge(passes), passes.c.number < 0).values(number=-passes.c.number)
        connection.execute(settle, edge.name)
    for note in _lacking(before.notes, after.notes):
        table = _TABLES[type(note.event)]
        connection.execute(table.delete().filter_by(**edge.key, number=note.number, received_at=note.received_at))
    for note in _lacking(after.notes, before.notes):
        table = _TABLES[type(note.event)]
        row = edge.key | vars(note.event) | {name: value for name, value in vars(note).items() if name in table.c}
        connection.execute(table.insert(), row)


def restate(connection: sa.Connection, edge: Edge, advised: Sequence[Advised]) -> None:
    """The answers stay as they were given."""
    rows = [{"of_number": each.number, "action": each.action, "shadow_action": each.shadow_action} for each in advised]
    if rows:
        connection.execute(_RESTATE, [edge.name | row for row in rows])


def _lacking(notes: Iterable[Note], others: Iterable[Note]) -> list[Note]:
    known = set(others)
    return [note for note in notes if note not in known]


def forget_notes(connection: sa.Connection, edge: Edge) -> None:
    """Of an edge that is merged into another, which stores them anew."""
    for table in _TABLES.values():
        connection.execute(table.delete().where(of_edge(table)), edge.name)


def rename(connection: sa.Connection, edge: Edge, to: Edge) -> None:
    """Give all of an edge's events another tool name or edge number."""
    for table in (passes, *_TABLES.values()):
        connection.execute(table.update().where(of_edge(table)).values(tool=to.tool, edge=to.edge), edge.name)
