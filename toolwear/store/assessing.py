"""From a tool's log to its answers: go back to a checkpoint, then resolve, fold and advise. Nothing here writes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any, Protocol

import msgspec
from msgspec import structs

from toolwear.assessment import fold
from toolwear.assessment.advice import advise, shadow_advice
from toolwear.assessment.answer import answer
from toolwear.assessment.graph import Graph, fit_to, next_edge, states_after, states_without_holds
from toolwear.assessment.state import EdgeState, dump_state, outlook
from toolwear.events import Inspection, Measurement, Observation
from toolwear.history import advised as advice_given
from toolwear.history.advised import Advised, seconds_a_pass
from toolwear.history.entries import AFTER_ALL, END, Changed, Cut, Entry, Position, Told
from toolwear.history.resolve import ResolvedEdge, Step, Tally, resolve
from toolwear.models.model import Model
from toolwear.store import checkpoints, edges, log
from toolwear.store.checkpoints import Checkpoint
from toolwear.store.database import Database
from toolwear.store.edges import Edge, Ending, Progress
from toolwear.store.log import Posting, Tool
from toolwear.text.times import as_time
from toolwear.words import is_calmer

LONGEST_WAIT_S = 10 * 365 * 86_400
"""A change that is farther off has no time by the clock."""

_LAST_TIME = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
_NEVER = (END, 0, 0, 0)

Assessment = dict[str, Any]


class Assessor(Protocol):
    """A model under the rules in force, the graph that runs it, and the label that names both."""

    @property
    def label(self) -> str: ...
    @property
    def model(self) -> Model: ...
    @property
    def graph(self) -> Graph: ...


@dataclass(frozen=True)
class FoldedEdge:
    resolved: ResolvedEdge
    row: Edge
    state: EdgeState
    checkpoints: Sequence[Checkpoint]


@dataclass(frozen=True)
class Assessed:
    """A tool with new entries, ready to be saved. All that lies between `start` and `end` is made anew."""

    tool: Tool
    label: str
    postings: Sequence[Posting]
    start: Checkpoint
    end: Position | None
    edges: Sequence[FoldedEdge]
    replaced: Sequence[Edge]
    """The rows of those edges as they were read."""
    is_appended: bool
    """The new entries follow all others, so nothing that is stored has to go."""

    @property
    def current(self) -> Edge | None:
        """The edge that the next pass goes to, if it is among these."""
        return next((each.row for each in self.edges if each.row.ended_at is None), None)

    def row(self, number: int) -> Edge:
        return self._folded(number).row

    def state(self, number: int) -> EdgeState:
        return self._folded(number).state

    def _folded(self, number: int) -> FoldedEdge:
        """That edge or, if it has vanished, the one before."""
        return next((each for each in reversed(self.edges) if each.row.edge <= number), self.edges[0])


def assess(
    database: Database,
    by: Assessor,
    tool: Tool,
    edge: Edge,
    postings: Sequence[Posting] = (),
    *,
    as_it_stands: bool = False,
    explain: bool = False,
    pause: Callable[[], None] = lambda: None,
) -> Assessed:
    """The tool as it is with these entries added. `pause` is called between the batches of a long fold.

    `edge` is the tool's current one. It may be an ended one if the entries can't affect a later edge.
    `as_it_stands` leaves out the advice that earlier passes would have held, where that is quicker.
    """
    new, last = [posting.entry for posting in postings], edge.tally.position
    affected = [(*entry.place, entry.corrects or entry.seq) for entry in new if entry.place.series]
    earliest = min([(*last[:3], last[3] + 1), *affected])
    start = checkpoints.tip(edge, by.label) if earliest > last else None
    is_appended = bool(start) and all(_continues(edge.tally, entry) for entry in new)
    end = _end_of(edge) if edge.ended_at is not None else None
    stored, replaced = [], [edge]
    if not (start and is_appended):
        with database.reading() as connection:
            start = start or checkpoints.last_before(connection, tool, by.label, earliest)
            tally = start.progress.tally
            stored = log.entries_between(connection, tool, tally.position, (*end[:3], END) if end else AFTER_ALL)
            replaced = edges.of_tool(connection, tool.process, tool.name, first=tally.edge)
    assert start
    resolved = resolve(by.model.process, start.progress.tally, [*stored, *(each for each in new if each.place.series)])
    if end:
        resolved = [each for each in resolved if each.tally.edge <= edge.edge]
        replaced = [each for each in replaced if each.edge <= edge.edge]

    folding = _Folding(by, tool, {posting.entry.seq: posting for posting in postings}, as_it_stands, explain, pause)
    folded: list[FoldedEdge] = []
    opening = replace(start, state=fit_to(by.model, start.state)) if start.is_opening else start
    for at, each in enumerate(resolved):
        if at:
            opening = _opening(by.model, each, folded[-1])
        ended = _ended(each, resolved[at + 1 :]) or (end and (edge.ended_at, edge.end_reason))
        is_current = not ended and not (folded and folded[-1].row.ended_at is None)
        folded.append(folding.edge(each, opening, ended or None, is_current=is_current, is_first=not at))
    kept = [each for at, each in enumerate(folded) if not at or _is_kept(each, folded[at - 1])]
    return Assessed(tool, by.label, list(folding.postings.values()), start, end, kept, replaced, is_appended)


def carried_over(
    database: Database, by: Assessor, tool: Tool, edge: Edge, pause: Callable[[], None]
) -> Edge | Assessed | None:
    """A running edge under a new model or new rules, judged quickly, as it stands.

    Nobody was told what its earlier passes would have called for, so that is enough unless it takes back advice that is
    held. Then it gives None: only `assess` can tell whether an earlier pass would have called for that advice too.
    """
    anew = _under_new_rules(by, edge) or assess(database, by, tool, edge, as_it_stands=True, pause=pause)
    row = anew if isinstance(anew, Edge) else anew.row(edge.edge)
    takes_back = edge.so_far.is_held and (not row.so_far.is_held or is_calmer(row.action, than=edge.action))
    return None if takes_back else anew


def _under_new_rules(by: Assessor, edge: Edge) -> Edge | None:
    """From its stored state, at a tenth of the cost of a fold. None if another model or the rules have shaped that."""
    state = checkpoints.kept_state(edge.state) if edge.assessed_by.startswith(f"{by.model.version}+") else None
    if state is None or not state.only_passes or len(state.usage.of_tool) > 1:
        return None
    state = fold.with_new_holds(by.model, state)
    now, due_in_s = _named(edge, edge.tally, answer(by.model, state))
    progress = msgspec.msgpack.encode(structs.replace(edge.so_far, life_used=now["life_used"], is_held=state.is_held))
    kept = {"assessed_by": by.label, "progress": progress, "state": dump_state(state), "due_in_s": due_in_s}
    return structs.replace(edge, **kept, **edges.listed(by.model.process, now))


@dataclass(frozen=True)
class _Folding:
    by: Assessor
    tool: Tool
    postings: dict[int, Posting]
    """The new entries by `seq`. That of a pass gains its answer."""
    as_it_stands: bool
    explain: bool
    pause: Callable[[], None]

    def edge(
        self,
        resolved: ResolvedEdge,
        start: Checkpoint,
        ended: tuple[float | None, str | None] | None,
        *,
        is_current: bool,
        is_first: bool,
    ) -> FoldedEdge:
        model, steps, tally = self.by.model, resolved.steps, resolved.tally
        name, cuts, states = Edge(self.tool.process, self.tool.name, tally.edge), checkpoints.due(steps), [start.state]
        for first, last in pairwise([0, *cuts, len(steps)]):
            events = [step.event for step in steps[first:last]]
            if self.as_it_stands and not tally.correction_seq and all(isinstance(each, Observation) for each in events):
                states += states_without_holds(self.by.graph, model, states[-1], events)
            else:
                states += states_after(self.by.graph, model, states[-1], events)
            if len(cuts) > 2:
                self.pause()
        final = fold.as_of_now(model, states[-1])
        now, due_in_s = _named(name, tally, answer(model, final))

        advised, made = start.progress.advised, [] if is_first or start.position == _NEVER else [start]
        for at, step in enumerate(steps):
            if at in cuts and not (start.is_stored and step.before.position == start.position):
                progress = Progress(step.before, advised, start.progress.opening)
                made.append(Checkpoint(step.before.position, progress, states[at]))
            if step.entry and step.entry.seq in self.postings:
                if isinstance(step.event, Observation):
                    # An edge's highest pass is answered from all that was posted, and a late one from what came before.
                    state = states[-1] if step.event.number == tally.number else states[at + 1]
                    step = self._answered(name, step, state, now if state is final else None)
                elif isinstance(step.event, Inspection) and is_current and step.before.number == tally.number:
                    step = self._told(step, Told(now["action"], now["basis"]))
            advised = _advised(model, advised, step, states[at + 1])
        if (change := resolved.change) and change.told and change.seq > tally.correction_seq:
            advised = structs.replace(advised, last=structs.replace(advised.last, action=change.told.action))

        progress = Progress(
            tally,
            advised,
            start.progress.opening,
            Ending(change.position, change.content.is_timed) if change else None,  # type: ignore[union-attr]
            now["life_used"],
            final.is_held,
            final.is_whole,
            final.trial,
            final.doubt.code if final.doubt else None,
            (
                *final.readings.disbelieved,
                *(each.number for each in final.awaited if not _is_past(model, each.reading)),
            ),
            tuple(each.number for each in final.awaited),
        )
        has_begun = bool(tally.number) or final.counted_at >= 0 or progress.doubt == "count_doubted"
        row = Edge(
            **name.key,
            running=is_current and has_begun,
            ended_at=ended[0] if ended else None,
            end_reason=ended[1] if ended else None,
            unswept=bool(ended),
            last_pass=tally.number,
            machine=tally.machine or "",
            received_at=tally.received_at,
            is_inspected=bool(tally.inspection_seq),
            assessed_by=self.by.label,
            progress=msgspec.msgpack.encode(progress),
            state=dump_state(states[-1]) if is_current else b"",
            due_in_s=due_in_s,
            **edges.listed(model.process, now),
        )
        return FoldedEdge(resolved, row, final, made)

    def _answered(self, name: Edge, step: Step, state: EdgeState, given: Assessment | None) -> Step:
        """The step of a new pass, whose posting gains the answer. `given` is that for `state`, if it is at hand."""
        entry, before = step.entry, step.before
        assert entry and isinstance(step.event, Observation)
        if given is None or self.explain:
            own = {"call_id": entry.call_id, "received_at": entry.posted_at, "machine": step.event.pass_.machine}
            tally = structs.replace(before, recent_at=(*before.recent_at, entry.at), **own)
            given = _named(name, tally, answer(self.by.model, state, explain=self.explain))[0]
        self.postings[entry.seq] = replace(self.postings[entry.seq], edge=name.edge, number=given["pass"], record=given)
        return self._told(step, Told(given["action"], given["basis"], (given["shadow"] or {}).get("action")))

    def _told(self, step: Step, told: Told) -> Step:
        assert step.entry
        entry = structs.replace(step.entry, told=told)
        self.postings[entry.seq] = replace(self.postings[entry.seq], entry=entry)
        return step._replace(entry=entry)


def _continues(tally: Tally, entry: Entry) -> bool:
    return entry.place.series in (0, tally.here.series) and not isinstance(entry.content, Changed)


def _end_of(edge: Edge) -> Position:
    """The position at which an ended edge's entries end."""
    ending = edge.so_far.ending
    return ending.position if ending else (edge.tally.here.series, END, END, END)


def _opening(model: Model, edge: ResolvedEdge, last: FoldedEdge) -> Checkpoint:
    """An edge that no tool change began exists only by its first pass, so its checkpoint holds only after that."""
    first_pass = next((step.entry for step in edge.steps if step.entry and isinstance(step.entry.content, Cut)), None)
    if last.resolved.change and edge.tally.edge == last.row.edge + 1:
        position = edge.opening.position
    else:
        position = first_pass.position if first_pass else _NEVER
    return Checkpoint(
        position, Progress(edge.opening, opening=edge.opening), next_edge(model, last.state), is_opening=True
    )


def _ended(edge: ResolvedEdge, later: Sequence[ResolvedEdge]) -> tuple[float | None, str | None] | None:
    """When and why the edge ended, if it has. With no tool change, a pass of a later edge ends it."""
    if edge.change:
        return edge.change.at, edge.change.content.reason  # type: ignore[union-attr]
    return next(((each.tally.started_at, "other") for each in later if each.tally.number or each.change), None)


def _is_kept(edge: FoldedEdge, before: FoldedEdge) -> bool:
    """An edge whose entries were all taken back leaves no row, unless a tool change began it."""
    return bool(edge.resolved.steps or edge.resolved.change or before.resolved.change)


def _advised(model: Model, advised: Advised, step: Step, state: EdgeState) -> Advised:
    """The advice counts as it was given, unless a mistake that came before it has been put right since."""
    entry, before = step.entry, step.before
    if not (entry and (told := entry.told)):
        return advised
    if entry.seq < before.correction_seq:
        wear = outlook(model, state)
        advice, shadow = advise(model, state, wear), shadow_advice(model, state, wear)
        # An inspection that was posted later had no part in this answer, so it must not make it more urgent.
        if entry.seq > before.inspection_seq or is_calmer(advice.action, than=told.action):
            told = Told(advice.action, advice.basis, shadow.action if shadow else None)
    if isinstance(step.event, Observation):
        return advice_given.after_pass(advised, before, step.event.pass_, told)
    return advice_given.after_inspection(advised, before, told)


def _is_past(model: Model, reading: Measurement | None) -> bool:
    return bool(reading and reading.wear_um > model.process.limit_um)


def _named(edge: Edge, tally: Tally, given: Assessment) -> tuple[Assessment, float | None]:
    """The assessment with the edge's name, its last pass's id and times added; and the seconds until it is due."""
    passes, change_at = given["change_in_passes"], None
    pace_s = seconds_a_pass(tally) if passes else 0.0
    due_in_s = None if passes is None or pace_s is None or passes * pace_s > LONGEST_WAIT_S else passes * pace_s
    if due_in_s is not None and tally.recent_at:
        change_at = as_time(min(max(tally.recent_at) + due_in_s, _LAST_TIME))
    named = edge.key | ({"id": tally.call_id} if tally.call_id else {}) | {"received_at": as_time(tally.received_at)}
    return named | given | {"machine": tally.machine, "change_at": change_at}, due_in_s
