"""What only the server knows, since it saw the order of the calls: a mistyped number must calm no reply and no list."""

from typing import Any

from toolwear.events import Judgement, Measurement
from toolwear.process import Process
from toolwear.store.edges import Edge
from toolwear.store.timelines import Recorded, Timeline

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
    too_worn = any(isinstance(look, Measurement) and look.wear_um > process.limit_um for look in seen)
    return too_worn or any(isinstance(look, Judgement) and look.judged != "good" for look in seen)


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
    others = [reason for reason in assessment["reasons"] if reason["code"] != "edge_doubted"]
    if assessment["action"] == "change_now":
        return assessment | {"reasons": [*others, doubt]}
    return assessment | {"action": "inspect", "reasons": [doubt, *others]}
