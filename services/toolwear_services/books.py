"""The steps of every call that changes an edge: open a stretch of its events, fold it as changed, and save it."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

import sqlalchemy as sa

from toolwear.assessment.answer import answer
from toolwear.assessment.fold import holds_under_new_rules, under_new_rules
from toolwear.assessment.graph import new_edge, states_after
from toolwear.assessment.state import EdgeState, dump_state
from toolwear.events import Event, Measurement
from toolwear.store import Store, checkpoints, edges, journal, timelines
from toolwear.store.checkpoints import Checkpoint, Stretch
from toolwear.store.edges import Edge
from toolwear.store.timelines import Advised, Recorded, Timeline
from toolwear.words import is_calmer
from toolwear_services import notify
from toolwear_services.assessors import Assessor
from toolwear_services.caution import (
    SEEN,
    Assessment,
    condemned,
    looked_since,
    was_condemned_ahead,
    with_rival,
)
from toolwear_services.turns import Turns

LONG_FOLD_PASSES = 200
"""A fold of more is long work, which gives way to the calls of other tools."""


@dataclass(frozen=True)
class Folded:
    """An edge with its stretch of events as changed, ready to be saved."""

    stretch: Stretch
    timeline: Timeline
    edge: Edge
    state: EdgeState
    checkpoints: Sequence[Checkpoint]
    latest_answer: Assessment | None
    """To the pass that arrived last, from the passes before it. None if that pass is not in the stretch."""
    after_latest: EdgeState | None
    advised: Sequence[Advised] = ()
    """The passes whose actions a correction has restated."""


@dataclass(frozen=True)
class _States:
    last: EdgeState
    after_latest: EdgeState | None
    checkpoints: Sequence[Checkpoint]
    doubted: set[Event]
    """The readings that were not believed."""


@dataclass(frozen=True)
class Books:
    store: Store
    turns: Turns = field(default_factory=Turns)

    def open(self, by: Assessor, edge: Edge, number: int) -> Stretch:
        """The edge's events from this pass number on, or from before it."""
        sensed = bool(by.model.process.channels or by.model.process.indicators)
        with self.store.database.reading() as connection:
            return checkpoints.stretch_from(connection, edge, by.label, number, sensed=sensed)

    def fold(self, by: Assessor, stretch: Stretch, timeline: Timeline, edge: Edge, *, explain: bool = False) -> Folded:
        """`timeline` takes the place of the stretch's, and `edge` of its row."""
        tally = timelines.tallied(stretch.before, timeline)
        latest = next((each for each in timeline.passes if each.number == tally.latest_pass), None)
        with self.pacing(timeline):
            states = self._states(by, stretch, timeline, latest)
        state, after_latest = states.last, states.after_latest
        notes = [replace(note, doubted=note.event in states.doubted) for note in timeline.notes]
        timeline = Timeline(timeline.passes, notes)
        edge = replace(edge, **vars(tally))

        latest_answer = None
        if latest and after_latest:
            latest_answer = self._answer(by, edge, after_latest, explain=explain)
            latest_answer = _named(edge, latest.call_id, latest.received_at, latest_answer)
        if latest_answer and after_latest is state:
            now = _unexplained(latest_answer)
        else:
            now = _named(edge, edge.last_call_id, edge.received_at, self._answer(by, edge, state))
            if latest and latest_answer:
                if is_calmer(now["action"], than=latest_answer["action"]) and not looked_since(latest, timeline):
                    now = _unexplained(latest_answer)
                elif latest.number == edge.last_pass and was_condemned_ahead(by.model.process, latest, timeline):
                    latest_answer = condemned(latest_answer, [each for each in now["reasons"] if each["code"] in SEEN])
        if edge.rival_edge is not None:
            with self.store.database.reading() as connection:
                now = with_rival(now, edges.find(connection, edge.process, edge.tool, edge.rival_edge))

        has_ended = edge.ended_at is not None
        edge = replace(edge, assessed_by=by.label, state=b"" if has_ended else dump_state(state), unswept=has_ended)
        edge = edge.listing(by.model.process, now)
        return Folded(stretch, timeline, edge, state, states.checkpoints, latest_answer, after_latest)

    def pacing(self, timeline: Timeline) -> AbstractContextManager[None]:
        """Around a fold of this timeline."""
        return self.turns.at_length() if len(timeline.passes) > LONG_FOLD_PASSES else nullcontext()

    def refold(self, by: Assessor, read: Edge, edge: Edge | None = None) -> Folded:
        """With no change to its events. `edge` takes the place of the row that was read."""
        stretch = self.open(by, read, read.latest_pass)
        return self.fold(by, stretch, stretch.timeline, edge or read)

    def under_new_rules(self, by: Assessor, edge: Edge) -> Edge | None:
        """The edge assessed from its stored state, at a tenth of the cost of a fold. None if that won't do.

        Where a fold may find that an earlier pass calls for more, the label is provisional, and nothing is calmed.
        """
        state = checkpoints.kept_state(edge, by.model.version)
        if not state or edge.rival_edge or not edge.latest_pass == edge.last_pass == state.number:
            return None
        is_exact = edge.last_noted < 0 and holds_under_new_rules(by.model, state)
        now = answer(by.model, state if is_exact else under_new_rules(by.model, state))
        if not is_exact and is_calmer(now["action"], than=edge.action):
            return None
        relabelled = replace(edge, assessed_by=by.label if is_exact else by.label + edges.PROVISIONAL)
        return relabelled.listing(by.model.process, _named(edge, edge.last_call_id, edge.received_at, now))

    def save(self, connection: sa.Connection, folded: Folded) -> None:
        edge_id = self.save_row(connection, folded.stretch.edge, folded.edge)
        checkpoints.replace_from(connection, edge_id, folded.stretch, folded.checkpoints)
        if folded.edge.ended_at is not None:
            checkpoints.thin_out(connection, edge_id, folded.edge.last_pass)
        timelines.rewrite(connection, folded.edge, folded.stretch.timeline, folded.timeline)
        timelines.restate(connection, folded.edge, folded.advised)

    def save_row(self, connection: sa.Connection, read: Edge, edge: Edge) -> int:
        """Returns the edge's id."""
        edge_id = edges.save(connection, read, edge)
        # Under a new name or number the edge is new to the webhook, whose last word on that name may be calmer.
        previous_action = read.action if read.running and read.key == edge.key else None
        if edge.running and edge.action != previous_action:
            notify.action_changed(connection, edge.assessment, previous_action)
        if read.running and not edge.running:
            checkpoints.thin_out(connection, edge_id, edge.last_pass)
        return edge_id

    def _answer(self, by: Assessor, edge: Edge, state: EdgeState, *, explain: bool = False) -> Assessment:
        """With the cause of a gap before a tool's first pass, where that is a rename."""
        given = answer(by.model, state, explain=explain)
        if edge.edge != 1 or not state.gap or state.gap.number:
            return given
        with self.store.database.reading() as connection:
            to = journal.renamed_to(connection, edge.process, edge.tool)
        message = (
            f"{edge.tool} was renamed to {to}, which has its earlier passes. If this is the same tool, void these "
            f"passes and send them as {to}. If it is another, look at the edge and judge it."
        )
        named = [each | {"message": message} if each["code"] == "passes_missing" else each for each in given["reasons"]]
        return given | {"reasons": named} if to else given

    def _states(self, by: Assessor, stretch: Stretch, timeline: Timeline, latest: Recorded | None) -> _States:
        doubted: set[Event] = set()

        def advance(state: EdgeState, events: Sequence[Event]) -> EdgeState:
            states = states_after(by.graph, by.model, state, events)
            for event, after in zip(events, states, strict=True):
                if isinstance(event, Measurement) and after.doubted == event:
                    doubted.add(event)
            return states[-1]

        state = state_before(by, stretch)
        tally, previous, after_latest, made = stretch.before, Timeline(), None, []
        for start, part in _parts(stretch.before.last_pass, timeline):
            if start is not None:
                tally = timelines.tallied(tally, previous)
                made.append(Checkpoint(start, tally, dump_state(state)))
                self.turns.give_way()
            events = part.events(by.model.process)
            if latest and any(each is latest for each in part.passes):
                count = 1 + sum(event.number < latest.number for event in events)
                state = after_latest = advance(state, events[:count])
                events = events[count:]
            if events:
                state = advance(state, events)
            previous = part
        return _States(state, after_latest, made, doubted)


def state_before(by: Assessor, stretch: Stretch) -> EdgeState:
    return stretch.state or new_edge(by.model, [each.observation(by.model.process) for each in stretch.earlier])


def _parts(last_pass: int, timeline: Timeline) -> Iterator[tuple[int | None, Timeline]]:
    """The timeline cut where checkpoints are due, each part with its first pass number. The first part has None."""
    cuts = checkpoints.due(last_pass, [each.number for each in timeline.passes])
    notes, first, start = sorted(timeline.notes, key=lambda note: -note.number), 0, None
    for cut in cuts:
        next_start, noted = timeline.passes[cut].number, []
        while notes and notes[-1].number < next_start:
            noted.append(notes.pop())
        yield start, Timeline(timeline.passes[first:cut], noted)
        first, start = cut, next_start
    yield start, Timeline(timeline.passes[first:], notes[::-1])


def _unexplained(assessment: Assessment) -> Assessment:
    return {name: value for name, value in assessment.items() if name != "explain"}


def _named(edge: Edge, call_id: str | None, received_at: float | None, assessment: Assessment) -> Assessment:
    return edge.key | ({"id": call_id} if call_id else {}) | {"received_at": as_time(received_at)} | assessment


def as_time(seconds: float | None) -> str | None:
    """RFC 3339, from seconds since 1970."""
    return None if seconds is None else f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
