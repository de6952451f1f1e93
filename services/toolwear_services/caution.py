"""What only the server knows, since it saw the order of the calls: a mistyped number must calm no reply and no list."""

from typing import Any

import msgspec

from toolwear.events import Event, Judgement, Measurement
from toolwear.process import Process
from toolwear.store.edges import Edge
from toolwear.store.placing import Arrival, Repeat
from toolwear.store.timelines import Recorded, Timeline
from toolwear.words import is_calmer

SEEN = ("limit_passed", "judged_worn", "judged_broken")
"""The reasons that a look gives for a change."""

Assessment = dict[str, Any]


def looked_since(pass_: Recorded, timeline: Timeline) -> bool:
    """Only a look may make the list calmer than the last reply: a reading or a pass with a mistyped number may not."""
    # A pass that only fills a hole was cut before the looks that follow it, however late it came.
    fills_hole = any(each.number == pass_.number + 1 for each in timeline.passes)
    looks = [note for note in timeline.notes if note.is_look and note.number >= pass_.number]
    return any(look.received_at > pass_.received_at or (fills_hole and not look.is_ahead) for look in looks)


def was_condemned_ahead(process: Process, pass_: Recorded, timeline: Timeline) -> bool:
    """Whether a look that claims this pass or a later one had already found the edge past its life."""
    seen = [
        note.event for note in timeline.notes if note.number >= pass_.number and note.received_at < pass_.received_at
    ]
    return any(condemns(process, event) for event in seen)


def condemns(process: Process, event: Event) -> bool:
    """Whether it is a look that found the edge past its life."""
    if isinstance(event, Measurement):
        return event.wear_um > process.limit_um
    return isinstance(event, Judgement) and event.judged != "good"


def condemned(assessment: Assessment, causes: list[dict[str, str]]) -> Assessment:
    """As `change_now` for these reasons, if there are any. What it said of a change to come no longer holds."""
    if not causes:
        return assessment
    dropped = {"limit_near", *(cause["code"] for cause in causes)}
    reasons = [*causes, *(reason for reason in assessment["reasons"] if reason["code"] not in dropped)]
    due = {"action": "change_now", "change_in_passes": 0, "change_in_s": assessment["change_in_s"] and 0.0}
    return assessment | due | {"reasons": reasons}


def with_rival(assessment: Assessment, rival: Edge) -> Assessment:
    """Either edge may be the one in the machine, so the list must be no calmer than the other's last reply."""
    doubted = f"Passes still come for edge {rival.edge}, so edge {assessment['edge']} may be mistyped."
    due = f" Edge {rival.edge} must be changed now." if rival.action == "change_now" else ""
    doubt = {"code": "edge_doubted", "message": f"{doubted} If it is, void its passes.{due}"}
    if due:
        return condemned(assessment, [doubt])
    return _with_doubt(assessment, doubt)


def answer_to_repeat(arrival: Arrival, repeat: Repeat) -> tuple[str, str | None]:
    """The answer as JSON, and the running edge's action if the stored answer is calmer.

    A pass that can't be recognised may be no retry, but a new cut whose count has gone back. Unless it is its edge's
    last and the tool is no worse off since, it gets the running edge's assessment, and a doubt.
    """
    stored, running = msgspec.json.decode(repeat.answer), repeat.running
    action_now = running.action if running and is_calmer(stored["action"], than=running.action) else None
    if running and arrival.edge and arrival.edge < running.edge:  # The caller asks about an edge that has ended.
        running = None
    if arrival.is_recognisable() or not (repeat.is_overtaken or (running and action_now)):
        return repeat.answer, action_now
    message = (
        f"This pass equals pass {stored['pass']} of edge {stored['edge']}, and was not counted again. If it is a new "
        "cut, post the tool change or mend the count. A pass with an id is never in doubt."
    )
    now = msgspec.json.decode(running.assessment) if running else stored
    doubted = _with_doubt(now, {"code": "count_doubted", "message": message})
    return msgspec.json.encode(doubted).decode(), action_now


def _with_doubt(assessment: Assessment, doubt: dict[str, str]) -> Assessment:
    """As `inspect`, unless it is `change_now`."""
    others = [reason for reason in assessment["reasons"] if reason["code"] != doubt["code"]]
    if assessment["action"] == "change_now":
        return assessment | {"reasons": [*others, doubt]}
    return assessment | {"action": "inspect", "reasons": [doubt, *others]}
