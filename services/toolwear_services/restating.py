"""What an edge would have been told without a mistake that has been put right.

The answers stay as they were given. But `first_change_now`, the value report, the alerts and training read the action
that is kept beside each pass and look, and that must not be the mistake's.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from toolwear.assessment.advice import advise, shadow_advice
from toolwear.assessment.graph import states_after
from toolwear.assessment.state import EdgeState, outlook
from toolwear.events import Event, Gap, Observation
from toolwear.store.checkpoints import Stretch
from toolwear.store.timelines import Advised, Note, Timeline
from toolwear_services.assessors import Assessor
from toolwear_services.books import Books, Folded, state_before


def restated(books: Books, by: Assessor, folded: Folded, *, mistaken_at: float) -> Folded:
    """With the actions of its passes and looks since the time of the mistake, as the corrected events give them."""
    timeline = folded.timeline
    advised: list[Advised] = []
    actions: dict[Note, str] = {}
    with books.pacing(timeline):
        for began_at, known in _as_known(timeline):
            since = max(began_at, mistaken_at)
            passes = [each for each in known.passes if each.received_at >= since]
            looks = [note for note in known.notes if note.action and note.received_at >= since]
            if not (passes or looks):
                continue
            states = _states(by, folded.stretch, known)
            after_pass = {event.number: state for event, state in states if isinstance(event, Observation)}
            advised += [_advised(by, each.number, after_pass[each.number]) for each in passes]
            actions |= {note: _action_after(by, note, states) for note in looks}
            books.turns.give_way()
    notes = [replace(note, action=actions.get(note, note.action)) for note in timeline.notes]
    return replace(folded, timeline=Timeline(timeline.passes, notes), advised=advised)


def _as_known(timeline: Timeline) -> Iterator[tuple[float, Timeline]]:
    """A look that was posted late had no part in the replies before it. So each such look begins a period.

    Yields when each period began, and all that had arrived by its end.
    """
    late = sorted(note.received_at for note in timeline.notes if _last_pass_at(note) > note.number)
    for since, until in pairwise([-math.inf, *late, math.inf]):
        passes = [each for each in timeline.passes if each.received_at < until]
        yield since, Timeline(passes, [note for note in timeline.notes if note.received_at < until])


def _last_pass_at(note: Note) -> int:
    """The pass that it follows or, if it was posted later, the edge's last by then."""
    return note.number if isinstance(note.event, Gap) else max(note.number, note.event.posted_after or 0)


def _states(by: Assessor, stretch: Stretch, timeline: Timeline) -> list[tuple[Event, EdgeState]]:
    events = timeline.events(by.model.process)
    return list(zip(events, states_after(by.graph, by.model, state_before(by, stretch), events), strict=True))


def _advised(by: Assessor, number: int, state: EdgeState) -> Advised:
    wear = outlook(by.model, state)
    shadow = shadow_advice(by.model, state, wear)
    return Advised(number, advise(by.model, state, wear).action, shadow.action if shadow else None)


def _action_after(by: Assessor, look: Note, states: list[tuple[Event, EdgeState]]) -> str:
    state = next(state for event, state in reversed(states) if event.number <= _last_pass_at(look))
    return advise(by.model, state, outlook(by.model, state)).action
