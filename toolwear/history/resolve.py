"""From a tool's log to its edges. Only this knows of corrections, and only this numbers passes and edges.

It reads the entries in the order of their places, skips those that were taken back, and counts. All that it needs of
the entries before is a `Tally`, so it can begin anywhere in the log.
"""

import dataclasses
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from toolwear.events import Count, Doubt, Event, Gap, Judgement, Measurement, Move, Observation, Trial
from toolwear.history.entries import (
    AFTER_CHANGE,
    AFTER_PASS,
    END,
    Changed,
    Contradicted,
    Counted,
    Cut,
    Entry,
    Inspected,
    Missed,
    Place,
    Position,
    Renamed,
    Tried,
    Undone,
    Withdrawn,
)
from toolwear.passes import Pass, with_extras
from toolwear.process import Process

MOST_ZEROS = 16
RECENT_PASSES = 16
"""The times of so many of a tool's last passes give the pace at which it works."""


class Zero(Struct, frozen=True, array_like=True):
    """A tool change, at which a caller began its count and its timer anew. Both are in the running edge's terms."""

    number: int = 0
    age_s: float = 0.0
    since_seq: int = 0
    until_seq: int = END
    """The change was in the log between these two entries."""


class Tally(Struct, frozen=True):
    """What a tool's entries come to, up to and including `position`."""

    position: Position = (1, 0, 0, -1)
    edge: int = 1
    here: Place = Place(1, 0, AFTER_CHANGE)
    """The place of whatever follows the edge's last pass."""
    offset: int = 0
    """From a count in the series of `here` to the pass's number."""

    number: int = 0
    """The edge's last pass. The next four fields are that pass's."""
    sent_number: int = 0
    call_id: str | None = None
    received_at: float | None = None
    machine: str | None = None
    started_at: float | None = None
    recent_at: tuple[float, ...] = ()
    """When the tool's last passes ended, on whatever edge."""
    aged_pass: int = 0
    """The last pass with a known age, and that age."""
    age_s: float | None = None
    zeros: tuple[Zero, ...] = (Zero(),)
    """There are several once a change has been posted late or undone."""
    refused_on: int = -1
    """The last edge on which a pass was refused."""
    open_gap: tuple[float, float | None] | None = None
    """When a gap was reported since the last pass, and its length."""

    # Each of these is the highest `seq` of some of the edge's entries so far.
    last_seq: int = 0
    pass_seq: int = 0
    before_hole_seq: int = 0
    """Of the passes that are followed by a missing number."""
    inspection_seq: int = 0
    correction_seq: int = 0
    undoing_seq: int = 0


class Step(NamedTuple):
    entry: Entry | None
    """None for a gap that the last edge has passed on."""
    event: Event
    before: Tally


@dataclass
class ResolvedEdge:
    opening: Tally
    tally: Tally
    steps: list[Step] = field(default_factory=list)
    change: Entry | None = None
    """That ended it. An edge with none has ended too if a later one has a pass."""


def resolve(process: Process, tally: Tally, entries: Iterable[Entry]) -> list[ResolvedEdge]:
    """The edge that `tally` is of, as these later entries continue it, and the edges after it."""
    ordered = sorted(entries, key=lambda entry: entry.position)
    withdrawn = {entry.corrects for entry in ordered}
    edges = [_opened(tally)]
    for entry in ordered:
        edge = edges[-1]
        if (skipped := entry.place.series - edge.tally.here.series) > 0:  # The caller named a later edge.
            edge = _opened(_next_edge(edge.tally, skipped, Place(entry.place.series, 0, AFTER_CHANGE)))
            edges.append(edge)
        if entry.seq in withdrawn:
            edge.tally = _after_withdrawn(edge.tally, entry)
        elif isinstance(entry.content, Changed):
            edge.change = entry
            edges.append(_opened(_after_change(edge.tally, entry)))
        else:
            event, after = _read(process, edge.tally, entry)
            if event:
                edge.steps.append(Step(entry, event, edge.tally))
            edge.tally = after
    return edges


def observation_of(process: Process, cut: Cut, **resolved: Any) -> Observation:
    """The pass as the fold and training read it: with these fields, and all that came with it and `process` lists."""
    pass_ = cut.observation.pass_.replace(**resolved)
    if cut.extras:
        pass_ = with_extras(process, pass_, json.loads(cut.extras))
    return Observation(pass_, cut.observation.features, cut.observation.faults)


def _opened(tally: Tally) -> ResolvedEdge:
    if tally.last_seq or not tally.open_gap:
        return ResolvedEdge(tally, tally)
    return ResolvedEdge(tally, replace(tally, open_gap=None), [Step(None, Gap(0, tally.open_gap[1]), tally)])


def _next_edge(last: Tally, edges_on: int, here: Place) -> Tally:
    kept = {"machine": last.machine, "recent_at": last.recent_at, "refused_on": last.refused_on}
    return Tally(last.position, last.edge + edges_on, here, -here.count, **kept)  # type: ignore[arg-type]


def _after_change(tally: Tally, change: Entry) -> Tally:
    """A gap that was reported after the change was made may be of either edge, so both have it."""
    series, count, _ = change.place
    opening = _next_edge(
        tally, 1, Place(series + 1, 0, AFTER_CHANGE) if count == END else Place(series, count, AFTER_CHANGE)
    )
    gap = tally.open_gap if tally.open_gap and tally.open_gap[0] > change.at else None
    opening = replace(opening, position=change.position, open_gap=gap)
    if count == END:
        return opening
    number, age_s = count + tally.offset, tally.age_s or 0.0
    earlier = (
        replace(zero, number=zero.number - number, age_s=zero.age_s - age_s) for zero in tally.zeros[-MOST_ZEROS:]
    )
    return replace(opening, zeros=(*earlier, Zero(since_seq=change.seq)), correction_seq=change.seq)


def _after_withdrawn(tally: Tally, entry: Entry) -> Tally:
    """The passes after a voided one close up if the server had numbered it."""
    series, count, _ = entry.place
    if isinstance(entry.content, Cut) and not entry.content.observation.number and count > tally.here.count:
        tally = replace(tally, here=Place(series, count, AFTER_PASS), offset=tally.offset - 1)
    return replace(tally, position=entry.position)


def _read(process: Process, tally: Tally, entry: Entry) -> tuple[Event | None, Tally]:
    content = entry.content
    if isinstance(content, Cut):
        return _read_pass(process, tally, entry, content)
    after = replace(tally, position=entry.position, last_seq=max(tally.last_seq, entry.seq))
    number = max(entry.place.count + tally.offset, tally.number)
    # What was said of an edge that turns out never to have been put in must not calm the one that was left in.
    of_undone_edge = entry.seq < tally.undoing_seq
    match content:
        case Withdrawn():
            return None, replace(tally, position=entry.position, correction_seq=max(tally.correction_seq, entry.seq))
        case Undone():
            return None, _after_undoing(after, entry, content)
        case Inspected() if not (content.of_new_edge and number):
            inspected = replace(after, inspection_seq=max(tally.inspection_seq, entry.seq))
            return _inspection(tally, entry, content, number), inspected
        case Missed():
            return Gap(number, content.missed_s), replace(after, open_gap=_joined_gaps(tally, entry, content))
        case Counted() if of_undone_edge:
            return Doubt(
                number, "count_doubted", "The count was set on an edge whose change was undone. Set it anew."
            ), after
        case Counted():
            return Count(number, content.passes, content.cut_s, content.life_used), after
        case Contradicted():
            after = replace(after, refused_on=tally.edge) if content.digest else after
            return Doubt(number, content.code, content.message), after  # type: ignore[arg-type]
        case Renamed():
            return Move(number), replace(after, machine=None)
        case Tried():
            return Trial(number, content.on), after
    return None, after


def _read_pass(process: Process, tally: Tally, entry: Entry, cut: Cut) -> tuple[Observation, Tally]:
    sent, (series, count, _) = cut.observation.pass_, entry.place
    number = max(count + tally.offset, tally.number + 1)
    age_s = _age_s(tally, entry, sent, number)
    machine, is_after_hole = sent.machine or tally.machine, number > tally.number + 1
    after = replace(
        tally,
        position=entry.position,
        here=Place(series, count, AFTER_PASS),
        offset=number - count,
        number=number,
        sent_number=sent.number or number,
        call_id=entry.call_id,
        received_at=entry.posted_at,
        machine=machine,
        started_at=tally.started_at or entry.at,
        recent_at=(*tally.recent_at[1 - RECENT_PASSES :], entry.at),
        aged_pass=tally.aged_pass if age_s is None else number,
        age_s=tally.age_s if age_s is None else age_s,
        open_gap=None,
        last_seq=max(tally.last_seq, entry.seq),
        pass_seq=entry.seq,
        before_hole_seq=max(tally.before_hole_seq, tally.pass_seq * is_after_hole),
    )
    return observation_of(process, cut, number=number, tool_age_s=age_s, machine=machine), after


def _age_s(tally: Tally, entry: Entry, sent: Pass, number: int) -> float | None:
    """The edge's age after a pass. A stated age counts from the change that its caller took for the last."""
    known_s, stated_s = tally.age_s or 0.0, sent.tool_age_s
    if stated_s is None:
        # Passes that were not recorded, or came with no length, are taken to be as long as this one.
        return None if sent.cut_s is None else round(known_s + sent.cut_s * (number - tally.aged_pass), 6)
    if len(tally.zeros) == 1:
        return stated_s
    by_number = [zero for zero in tally.zeros if sent.number and zero.number + sent.number == number]
    by_time = [zero for zero in tally.zeros if zero.since_seq < entry.seq < zero.until_seq]
    zero = (by_number or by_time or tally.zeros)[-1]
    if zero.age_s + stated_s <= known_s:  # No age falls, so the timer began anew at a later change.
        zero = tally.zeros[-1]
    return round(zero.age_s + stated_s, 6)


def _after_undoing(tally: Tally, entry: Entry, undone: Undone) -> Tally:
    if not undone.timer_ran_on:
        number = tally.number if entry.place.count == END else entry.place.count + tally.offset
        zero = Zero(number, tally.age_s or 0.0, entry.corrects or 0, entry.seq)
        tally = replace(tally, zeros=(*tally.zeros[-MOST_ZEROS:], zero))
    tally = replace(tally, sent_number=0, undoing_seq=entry.seq, correction_seq=max(tally.correction_seq, entry.seq))
    if undone.series <= tally.here.series:
        return tally
    here = Place(undone.series, undone.counted_on, AFTER_CHANGE)
    return replace(tally, here=here, offset=tally.number - undone.counted_on)


def _inspection(tally: Tally, entry: Entry, seen: Inspected, number: int) -> Judgement | Measurement:
    """It is overtaken if its pass is missing, or follows a missing one, and what comes before it was posted later."""
    overtaken = entry.seq < (tally.last_seq if number > tally.number else tally.before_hole_seq)
    is_early = seen.ahead or (overtaken and number > tally.number)
    event = Judgement(number, seen.judged) if seen.judged else Measurement(number, max(seen.flutes_um), seen.confirmed)
    if not (is_early or overtaken):
        return event
    posted_after = tally.number if is_early else None
    return dataclasses.replace(event, number=number + seen.ahead, posted_after=posted_after, overtaken=overtaken)


def _joined_gaps(tally: Tally, entry: Entry, gap: Missed) -> tuple[float, float | None]:
    earlier_at, earlier_s = tally.open_gap or (entry.at, 0.0)
    return max(entry.at, earlier_at), None if earlier_s is None or gap.missed_s is None else earlier_s + gap.missed_s
