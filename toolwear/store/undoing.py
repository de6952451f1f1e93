"""Putting a mistake right: each function gives the timeline that the edge would have had without it.

All are pure. `before` is the tally of the edge's events ahead of the timeline.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from toolwear.events import Gap
from toolwear.store.edges import Tally
from toolwear.store.timelines import Note, Recorded, Timeline, filled_in, tallied

Shifts = Mapping[int, int]
"""For a pass number, how far it moves. The numbers up to the next entry move with it."""


def with_pass(before: Tally, timeline: Timeline, new: Recorded) -> Timeline:
    """Where the server had given its number to another pass, that one and those after it move on."""
    place = sum(each.number < new.number for each in timeline.passes)
    filled = filled_in(before, Timeline([*timeline.passes[:place], new, *timeline.passes[place:]]))
    shifts = _shifts(timeline.passes[place:], filled.passes[place + 1 :])
    if not any(shifts.values()):
        return Timeline(filled.passes, timeline.notes)
    return _noted(before, filled, _shifted(timeline.notes, shifts))


def without_pass(before: Tally, timeline: Timeline, voided: Recorded) -> Timeline:
    """Passes that the server numbered close up behind it, and what was noted after them moves with them."""
    kept = [each for each in timeline.passes if each is not voided]
    filled = filled_in(before, Timeline(kept))
    shifts = {**_shifts(kept, filled.passes), voided.number: -1 if voided.is_numbered_by_server else 0}
    return _noted(before, filled, _shifted(timeline.notes, shifts))


def split(before: Tally, timeline: Timeline, after_pass: int, successor: Timeline) -> tuple[Timeline, Timeline]:
    """For a tool change that is posted late: what stays, and what goes to the next edge, counted from the change.

    `successor` is what the next edge has already, such as its starting wear.
    """
    staying = Timeline([each for each in timeline.passes if each.number <= after_pass])
    ended = tallied(before, staying)
    leaving = timeline.passes[len(staying.passes) :]
    age_s = _age_at(after_pass, ended, leaving)
    moved = [_moved(each, -after_pass, -age_s) for each in leaving]
    fresh = Tally(machine=ended.machine)
    later_notes = _shifted([note for note in timeline.notes if note.number > after_pass], {0: -after_pass})
    return (
        _noted(before, staying, [note for note in timeline.notes if note.number <= after_pass]),
        _noted(fresh, filled_in(fresh, Timeline(moved)), [*successor.notes, *later_notes]),
    )


def _age_at(after_pass: int, ended: Tally, leaving: Sequence[Recorded]) -> float:
    """The age that the caller had counted to by the change. 0 if its clock began anew there of itself."""
    first = next((each for each in leaving if not each.is_aged_by_server), None)
    known_s = ended.age_s or 0.0
    if first is None or first.age_s is None or first.age_s <= known_s:
        return 0.0
    return known_s + (first.age_s - known_s) * (after_pass - ended.aged_pass) / (first.number - ended.aged_pass)


def joined(before: Tally, timeline: Timeline, successor: Timeline, *, ended_after: int) -> tuple[Timeline, list[Note]]:
    """For a tool change that is undone: the next edge's events continue this one. Also the notes that no longer fit.

    A caller may have begun its count and its clock anew at the change, or have run them on. So each pass gets back the
    number and the age that it came with for as long as those continue the edge. From there on they are added to it.
    """
    end = tallied(before, timeline)
    ended_after = max(ended_after, end.last_pass)
    numbers = _continued(ended_after, [(each.sent.number, each.number) for each in successor.passes])
    moved = [replace(each, number=int(number)) for each, number in zip(successor.passes, numbers, strict=True)]
    aged = [place for place, each in enumerate(moved) if not each.is_aged_by_server]
    ages_s = _continued(end.age_s or 0.0, [(_age_run_on_s(moved[place]), moved[place].age_s or 0.0) for place in aged])
    for place, age_s in zip(aged, ages_s, strict=True):
        moved[place] = replace(moved[place], age_s=round(age_s, 6))
    filled = filled_in(before, Timeline([*timeline.passes, *moved]))
    shifts = _shifts(successor.passes, filled.passes[len(timeline.passes) :])
    # The wear of a new edge says nothing of the old one, and must not calm it.
    starting = [note for note in successor.notes if note.number == 0 and note.is_look]
    later_notes = _shifted([note for note in successor.notes if note not in starting], {0: ended_after, **shifts})
    return _noted(before, filled, [*timeline.notes, *later_notes]), starting


def _age_run_on_s(moved: Recorded) -> float:
    """The age that it came with, or 0 if its caller began the count anew, and so the clock too."""
    return (moved.sent.pass_.tool_age_s or 0.0) if moved.sent.number in (0, moved.number) else 0.0


def _continued(end: float, sent_and_stored: Sequence[tuple[float, float]]) -> list[float]:
    """A count that goes on from `end`: as it was sent while that rises, and by its stored steps from then on."""
    values, last_stored, restoring = [], 0.0, True
    for sent, stored in sent_and_stored:
        restoring = restoring and sent > end
        end = sent if restoring else end + stored - last_stored
        values.append(end)
        last_stored = stored
    return values


def _moved(pass_: Recorded, passes: int, seconds: float) -> Recorded:
    age_s = None if pass_.age_s is None else round(max(pass_.age_s + seconds, 0.0), 6)
    return replace(pass_, number=pass_.number + passes, age_s=age_s)


def _shifts(old: Sequence[Recorded], new: Sequence[Recorded]) -> Shifts:
    return {was.number: now.number - was.number for was, now in zip(old, new, strict=True)}


def _shifted(notes: Sequence[Note], shifts: Shifts) -> list[Note]:
    starts = sorted(shifts)

    def shifted(note: Note) -> Note:
        place, event = bisect_right(starts, note.number), note.event
        shift = shifts[starts[place - 1]] if place else 0
        if not isinstance(event, Gap):
            event = replace(event, posted_after=(event.posted_after or 0) + shift)
        return replace(note, event=replace(event, number=event.number + shift))

    return [shifted(note) for note in notes]


def _noted(before: Tally, timeline: Timeline, notes: Sequence[Note]) -> Timeline:
    """The timeline's passes with these notes. Each look learns anew which pass was the last when it was posted.

    Of two readings or two judgements that have come to one pass, the later replaces the earlier.
    """
    arrivals = sorted(timeline.passes, key=lambda each: each.received_at)
    times = [each.received_at for each in arrivals]
    last_by_then = list(accumulate((each.number for each in arrivals), max))
    kept: dict[object, Note] = {}
    for note in sorted(notes, key=lambda note: note.received_at):
        if isinstance(note.event, Gap):
            kept[note] = note
            continue
        arrived = bisect_right(times, note.received_at)
        last = last_by_then[arrived - 1] if arrived else min(note.event.posted_after or 0, before.last_pass)
        if not note.is_ahead:  # Its own pass may have been voided, to be sent again.
            last = max(last, note.number)
        kept[type(note.event), note.number] = replace(note, event=replace(note.event, posted_after=last))
    return Timeline(timeline.passes, list(kept.values()))
