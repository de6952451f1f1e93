"""What a pass, a reading, a judgement, a gap and a tool change do to an edge. Each is one transaction."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import quote

import msgspec
import sqlalchemy as sa

from toolwear.assessment.graph import observe
from toolwear.errors import InputError
from toolwear.events import Gap, Judgement, Measurement
from toolwear.store import checkpoints, edges, journal, placing, timelines, undoing
from toolwear.store.checkpoints import Stretch
from toolwear.store.edges import Edge
from toolwear.store.journal import Entry
from toolwear.store.placing import Arrival, Place, Repeat
from toolwear.store.timelines import Note, Recorded, Timeline
from toolwear.words import is_calmer
from toolwear_services.assessors import Assessor
from toolwear_services.books import Books
from toolwear_services.caution import answer_to_repeat, condemns, with_rival
from toolwear_services.http.bodies import Upload
from toolwear_services.monitoring.metrics import count_pass
from toolwear_services.restating import restated


@dataclass(frozen=True)
class Look:
    """A reading or a judgement as it was posted."""

    edge: int | None
    number: int | None
    kind: type[Measurement] | type[Judgement]
    seen: dict[str, Any] | None
    """The fields of the event besides its number. None withdraws it."""


@dataclass(frozen=True)
class Taken:
    """The reply to a pass."""

    is_new: bool
    answer: str
    """As JSON."""
    action_now: str | None = None
    """Of the tool's running edge, where the stored answer to a repeat is calmer."""


@dataclass(frozen=True)
class Ledger:
    books: Books
    _archivists: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(8, "archive"))

    def take_pass(self, by: Assessor, arrival: Arrival, upload: Upload | None, *, explain: bool) -> Taken:
        digest = arrival.digest()

        def attempt() -> Taken:
            with self.books.store.database.reading() as connection:
                place = placing.place_pass(connection, arrival, digest)
            if isinstance(place, Repeat):
                return Taken(False, *answer_to_repeat(arrival, place))
            return Taken(True, self._add_pass(by, arrival, digest, place, upload, explain))

        return self.books.turns.take(arrival.process, arrival.pass_.tool, attempt)

    def _add_pass(
        self, by: Assessor, arrival: Arrival, digest: bytes, place: Place, upload: Upload | None, explain: bool
    ) -> str:
        has_samples = arrival.signals is not None and arrival.signals.size > 0
        key, archiving = self._archive(place.edge, digest, upload if has_samples else None)
        observation = observe(by.graph, by.model, arrival.pass_, arrival.signals)
        age_s = arrival.pass_.tool_age_s
        if age_s is not None and place.added_age_s:
            age_s = round(age_s + place.added_age_s, 6)
        new = Recorded(
            sent=observation,
            row_id=None,
            tool=place.edge.tool,
            number=place.number,
            age_s=age_s,
            machine="",
            received_at=_now_after(place.edge),
            call_id=arrival.call_id,
            extras=arrival.extras,
            signals=key,
            sample_rate_hz=arrival.sample_rate_hz,
            model=by.model.version,
        )
        is_next = place.number > max(place.edge.last_pass, place.edge.last_noted)
        stretch = self._open(by, place.edge, place.number, at_tip=is_next)
        timeline = undoing.with_pass(stretch.before, stretch.timeline, new)
        if place.last is None and self._was_renamed(place.edge):
            # Its caller may not know of the rename, and then the count begins anew on an edge that is not new.
            timeline = Timeline(timeline.passes, [*timeline.notes, Note(Gap(0), new.received_at)])
        folded = self.books.fold(by, stretch, timeline, _entered(place), explain=explain)
        new, reply = next(each for each in timeline.passes if each.row_id is None), folded.latest_answer
        assert reply and folded.after_latest
        if archiving:
            archiving.result()
        running = place.last if place.last and place.last.running else None
        with edges.revising(self.books.store.database) as connection:
            if running and (affected := _running_edge_after(by, place, running, folded.edge)):
                self.books.save_row(connection, running, affected)
            self.books.save(connection, folded)
            if place.last and place.last.edge > place.edge.edge:
                edges.outdate_next(connection, place.edge)
            text = timelines.add_pass(connection, folded.edge, new, digest, reply)
        count_pass(arrival.process, reply["action"], folded.after_latest.watch.faults)
        return text

    def take_look(self, by: Assessor, process: str, tool: str, look: Look) -> str:
        """It replaces the one of its kind at its pass. Returns the edge's assessment as of now, as JSON."""

        def attempt() -> str:
            with self.books.store.database.reading() as connection:
                edge = placing.place_look(connection, process, tool, look.edge, look.number)
            if look.number is None and not edge.last_pass:
                raise InputError(f"Edge {edge.edge} of {tool} has no passes yet. Name the pass that was seen.", "pass")
            stretch = self._open_for_note(by, edge, edge.last_pass if look.number is None else look.number)
            notes = list(stretch.timeline.notes)
            number = _default_pass(look, edge, notes) if look.number is None else look.number
            old = next((note for note in notes if isinstance(note.event, look.kind) and note.number == number), None)
            event = look.seen and look.kind(number, **look.seen, posted_after=edge.last_pass)
            replaced = mistaken_at = None
            if old and event and _is_repeat(event, old, stretch.timeline):
                event = None
            elif old:
                notes.remove(old)
                replaced = _replacement(edge, old, look.seen)
                # If the new look condemns the edge too, what the old one led to was no mistake.
                if not (event and condemns(by.model.process, event)):
                    # The old one may itself have replaced a look, at any time since its pass.
                    later = [each.received_at for each in stretch.timeline.passes if each.number > number]
                    mistaken_at = min([old.received_at, *later])
            new = Note(event, _now_after(edge)) if event else None
            return self._note(by, stretch, notes, new, replaced, mistaken_at=mistaken_at)

        return self.books.turns.take(process, tool, attempt)

    def take_gap(self, by: Assessor, process: str, tool: str, *, call_id: str | None, missed_s: float | None) -> str:
        """Returns the assessment of the tool's current edge as of now, as JSON."""

        def attempt() -> str:
            with self.books.store.database.reading() as connection:
                last = edges.last_cut(connection, process, tool)
                edge = edges.find(connection, process, tool, placing.current(last))
                repeated = call_id and journal.latest(connection, process, tool, "gap_reported", call_id=call_id)
            if repeated:
                return self.books.refold(by, edge).edge.assessment
            stretch = self._open_for_note(by, edge, edge.last_pass)
            entry = Entry("gap_reported", edge.edge, edge.last_pass, {"missed_s": missed_s}, call_id)
            gap = Note(Gap(edge.last_pass, missed_s), _now_after(edge))
            return self._note(by, stretch, list(stretch.timeline.notes), gap, entry)

        return self.books.turns.take(process, tool, attempt)

    def change_tool(
        self, process: str, tool: str, *, edge: int | None, reason: str, call_id: str | None
    ) -> dict[str, Any]:
        def attempt() -> dict[str, Any]:
            with self.books.store.database.reading() as connection:
                last = edges.last_cut(connection, process, tool)
                if repeat := repeated_change(connection, process, tool, last, call_id):
                    return repeat
                found = edges.find(connection, process, tool, edge or (last.edge if last else 1))
            if not found.running and call_id is None:
                return unchanged(found, last)
            ended = found.ended(reason) if found.running else found
            with edges.revising(self.books.store.database) as connection:
                # One that changes nothing is kept too, or its retry could end an edge that has begun since.
                detail = {"reason": reason, "changed": found.running}
                journal.add(
                    connection, process, tool, Entry("tool_changed", found.edge, found.last_pass, detail, call_id)
                )
                if not found.running:
                    return unchanged(found, last)
                self.books.save_row(connection, found, ended)
            return change_reply(ended, ended, f"Edge {ended.edge} of {tool} has ended.", changed=True)

        return self.books.turns.take(process, tool, attempt)

    def _note(
        self,
        by: Assessor,
        stretch: Stretch,
        notes: list[Note],
        new: Note | None,
        entry: Entry | None,
        *,
        mistaken_at: float | None = None,
    ) -> str:
        edge, passes = stretch.edge, stretch.timeline.passes
        if new and new.is_look:
            edge = replace(edge, rival_edge=None)
        folded = self.books.fold(by, stretch, Timeline(passes, [*notes, new] if new else notes), edge)
        if mistaken_at is not None:
            folded = restated(self.books, by, folded, mistaken_at=mistaken_at)
        if new and new.is_look:
            *earlier, posted = folded.timeline.notes
            answered = replace(posted, action=folded.edge.action if edge.running else None)
            folded = replace(folded, timeline=Timeline(passes, [*earlier, answered]))
        with edges.revising(self.books.store.database) as connection:
            self.books.save(connection, folded)
            if entry:
                journal.add(connection, edge.process, edge.tool, entry)
        return folded.edge.assessment

    def _was_renamed(self, edge: Edge) -> bool:
        with self.books.store.database.reading() as connection:
            return journal.renamed_to(connection, edge.process, edge.tool) is not None

    def _open(self, by: Assessor, edge: Edge, number: int, *, at_tip: bool) -> Stretch:
        tip = checkpoints.tip(edge, by.label) if at_tip else None
        return tip or self.books.open(by, edge, number)

    def _open_for_note(self, by: Assessor, edge: Edge, number: int) -> Stretch:
        """The stretch also holds the pass that arrived last, whose answer the list must not fall below."""
        at_tip = edge.latest_pass == edge.last_pass == number > edge.last_noted
        return self._open(by, edge, min(number, edge.latest_pass), at_tip=at_tip)

    def _archive(self, edge: Edge, digest: bytes, upload: Upload | None) -> tuple[str | None, Future | None]:
        """Starts the write, which overlaps with the arithmetic. A retry has the same key, and adds no file."""
        if upload is None:
            return None, None
        key = f"signals/{quote(edge.process, safe='')}/{digest[:1].hex()}/{digest.hex()}-{edge.edge}{upload.suffix}"
        return key, self._archivists.submit(self.books.store.archive.put, key, upload.data)


def _now_after(edge: Edge) -> float:
    """The time, yet later than the edge's latest pass, whatever the clock of the gateway that took that one."""
    return max(time.time(), (edge.latest_at or 0) + 1e-6)


def _entered(place: Place) -> Edge:
    """The row of the edge that a pass goes to. A tool's highest edge runs, and a lower one that is new is over."""
    edge = replace(place.edge, rival_edge=None) if place.edge.rival_edge else place.edge
    if place.last is None or edge.edge > place.last.edge:
        return edge.resumed()
    return edge if edge.last_pass else edge.ended("other", superseded=True)


def _running_edge_after(by: Assessor, place: Place, running: Edge, entered: Edge) -> Edge | None:
    """What a pass for another edge does to the running one, if anything."""
    edge = place.edge
    if edge.edge > running.edge:
        return running.ended("other", superseded=True)
    # An edge that goes on cutting, with no change posted for it, may be the true one. Late passes of the edge just
    # before are usual, so those raise a doubt only once the list would be calmer than their reply.
    goes_on = entered.superseded and place.number > edge.last_pass
    may_be_late = entered.ended_after != 0 and running.edge == edge.edge + 1 and running.rival_edge is None
    if goes_on and (not may_be_late or is_calmer(running.action, than=entered.action)):
        doubted = with_rival(msgspec.json.decode(running.assessment), entered)
        return replace(running, rival_edge=edge.edge).listing(by.model.process, doubted)
    return None


def _default_pass(look: Look, edge: Edge, notes: list[Note]) -> int:
    """The edge's last. But a bad judgement must follow every earlier look, even one that named a pass still to come."""
    if look.kind is Measurement:
        return edge.last_pass
    if look.seen is None:
        return max([edge.last_pass, *(note.number for note in notes if isinstance(note.event, Judgement))])
    return edge.last_pass if look.seen["judged"] == "good" else max(edge.last_pass, edge.last_noted)


def _is_repeat(new: Measurement | Judgement, old: Note, timeline: Timeline) -> bool:
    """A retry must not pass for a fresh look. One from ahead of its pass, or from before a gap, may be made anew."""
    if not all(note.is_look for note in timeline.since(old)):
        return False
    then, now = vars(old.event), vars(new)
    return now == then or (not old.is_ahead and now | {"posted_after": then["posted_after"]} == then)


def _replacement(edge: Edge, old: Note, seen: dict[str, Any] | None) -> Entry:
    kind: journal.Kind = "reading_replaced" if isinstance(old.event, Measurement) else "judgement_replaced"
    return Entry(kind, edge.edge, old.number, {"was": vars(old.event) | {"received_at": old.received_at}, "now": seen})


def repeated_change(
    connection: sa.Connection, process: str, tool: str, last: Edge | None, call_id: str | None
) -> dict[str, Any] | None:
    """The reply, if a tool change with this id has been here before."""
    entry = journal.latest(connection, process, tool, "tool_changed", call_id=call_id) if call_id else None
    if entry is None:
        return None
    edge = edges.find(connection, process, tool, entry.edge or 1)
    return change_reply(edge, last, f"The change {call_id} was posted before.", changed=False)


def unchanged(edge: Edge, last: Edge | None) -> dict[str, Any]:
    """The reply to a tool change for an edge that isn't running."""
    if last is None:
        why = f"No pass of a tool named {edge.tool} was ever seen in {edge.process}. Check the name."
    elif edge.ended_at is not None:
        why = (
            f"Edge {edge.edge} of {edge.tool} had ended before, as {edge.end_reason}. To give another reason, undo "
            f"that change and post it again with after_pass {edge.last_pass}."
        )
    else:
        why = f"Edge {edge.edge} of {edge.tool} has no passes. Its last edge with passes is {last.edge}."
    return change_reply(edge, last, f"Nothing was changed. {why}", changed=False)


def change_reply(edge: Edge, last: Edge | None, detail: str, *, changed: bool) -> dict[str, Any]:
    """`last` is the tool's last edge with passes, after the call."""
    return {
        "process": edge.process,
        "tool": edge.tool,
        "changed": changed,
        "edge": edge.edge if edge.end_reason else None,
        "reason": edge.end_reason,
        "current_edge": placing.current(last),
        "detail": detail,
    }
