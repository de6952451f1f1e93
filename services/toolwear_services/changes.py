"""Tool changes, gaps, counts and trials as entries of a tool's log."""

from dataclasses import dataclass
from typing import Any

import msgspec
import sqlalchemy as sa

from toolwear.errors import InputError
from toolwear.history.entries import CHANGE, END, NOWHERE, Changed, Counted, Missed, Noted, Place, Told, Tried
from toolwear.store import edges, log, placing
from toolwear.store.assessing import Assessor
from toolwear.store.edges import Edge
from toolwear.store.errors import ConflictError
from toolwear.store.log import JournalKind
from toolwear.words import ChangeReason
from toolwear_services.ledger import Author, Draft, Ledger

SAME_CLOCK_S = 60
"""A change that is timed so near to now may be timed by the server's clock, and not by that of the passes."""
_JOURNALED: dict[type, JournalKind] = {Missed: "gap_reported", Counted: "count_set", Tried: "trial_changed"}


@dataclass(frozen=True)
class PostedChange:
    reason: ChangeReason
    edge: int | None = None
    after_pass: int | None = None
    at: float | None = None
    call_id: str | None = None


def note(
    ledger: Ledger,
    by: Assessor,
    process: str,
    tool: str,
    content: Missed | Counted | Tried,
    author: Author,
    *,
    at: float | None = None,
    call_id: str | None = None,
    after_pass: int | None = None,
) -> str:
    """Log a gap, a count or a trial on the tool's current edge, and return that edge's assessment.

    The entry follows the last pass that had ended by `at`, or else `after_pass`, or else the edge's last pass.
    """
    kind = _JOURNALED[type(content)]

    def attempt() -> str:
        with ledger.drafting(process, tool, author) as (connection, draft):
            edge, number = draft.current, draft.current.last_pass if after_pass is None else after_pass
            if not (call_id and log.latest_in_journal(connection, draft.tool, kind, call_id=call_id)):
                if at is not None:
                    cut = placing.pass_at(connection, draft.tool, at, edge=edge.edge)
                    number = cut.number if cut else 0
                place, detail = placing.place_after(connection, edge, number), msgspec.structs.asdict(content)
                draft.add(place, content, kind, detail, edge=edge.edge, number=number, at=at, call_id=call_id)
        if not draft.postings:
            return ledger.as_of_now(by, draft, edge)
        return ledger.commit(by, draft).row(edge.edge).assessment

    return ledger.retried(tool, attempt)


def change_tool(
    ledger: Ledger, by: Assessor, process: str, tool: str, posted: PostedChange, author: Author
) -> dict[str, Any]:
    def attempt() -> dict[str, Any]:
        with ledger.drafting(process, tool, author) as (connection, draft):
            call_id = posted.call_id
            if call_id and (before := log.latest_in_journal(connection, draft.tool, "tool_changed", call_id=call_id)):
                edge = edges.find(connection, process, tool, before.edge or 1)
                return change_reply(edge, draft.current, f"The change {call_id} was posted before.", changed=False)
            edge, after_pass = _edge_to_end(connection, draft, posted)
            refusal = _why_not(connection, draft, edge, after_pass)
            if not refusal:
                _draft_change(connection, draft, edge, after_pass, posted)
            elif call_id:
                detail = {"reason": posted.reason, "changed": False}
                draft.add(NOWHERE, Noted(), "tool_changed", detail, edge=edge.edge, number=after_pass, call_id=call_id)
        assessed = ledger.commit(by, draft) if draft.postings else None
        if refusal or not assessed:
            return change_reply(edge, draft.current, f"Nothing was changed. {refusal}", changed=False)
        said = f"Edge {edge.edge} of {tool} has ended."
        if after_pass < edge.last_pass:
            said = (
                f"Edge {edge.edge} of {tool} ended after pass {after_pass}. Edge {edge.edge + 1} has the passes since."
            )
        return change_reply(assessed.row(edge.edge), assessed.current or draft.current, said, changed=True)

    return ledger.retried(tool, attempt)


def change_reply(edge: Edge, current: Edge, detail: str, *, changed: bool) -> dict[str, Any]:
    return {
        "process": edge.process,
        "tool": edge.tool,
        "changed": changed,
        "edge": edge.edge if edge.end_reason else None,
        "reason": edge.end_reason,
        "current_edge": current.edge,
        "detail": detail,
    }


def _edge_to_end(connection: sa.Connection, draft: Draft, posted: PostedChange) -> tuple[Edge, int]:
    """The edge that a change is of, and the last pass that it cut."""
    tool, current, after_pass = draft.tool, draft.current, posted.after_pass
    last = current if current.running else edges.last_cut(connection, tool.process, tool.name) or current
    edge = placing.edge_named(connection, current, posted.edge) if posted.edge else last
    if after_pass is None:
        if posted.at is None or not edge.last_pass:
            return edge, edge.last_pass
        cut = placing.pass_at(connection, tool, posted.at, edge=posted.edge)
        return (placing.edge_named(connection, current, cut.edge), cut.number) if cut else (edge, 0)

    if not (posted.edge or posted.call_id):
        before = log.latest_in_journal(connection, tool, "tool_changed", edge=edge.edge - 1, number=after_pass)
        if before and placing.is_recent(before.posted_at) and msgspec.json.decode(before.record).get("passes_moved"):
            return edges.find(connection, tool.process, tool.name, before.edge), after_pass
    name = f"edge {edge.edge} of {tool.name}"
    if edge.running and after_pass > edge.last_pass:
        raise InputError(
            f"after_pass is {after_pass}, but the last pass of {name} is {edge.last_pass}. Mend it, or leave it out "
            "if no pass has been sent since the change.",
            "after_pass",
        )
    if edge.running and not placing.pass_up_to(connection, edge, after_pass):
        raise InputError(f"The {name} has no pass up to {after_pass}. Mend it.", "after_pass")
    if not edge.running and after_pass < edge.last_pass:
        raise ConflictError(
            f"The {name} has ended after pass {edge.last_pass}. Undo that change, then post this one.", "after_pass"
        )
    return edge, after_pass


def _why_not(connection: sa.Connection, draft: Draft, edge: Edge, after_pass: int) -> str | None:
    """Why there is nothing to change, if there isn't."""
    name = f"Edge {edge.edge} of {edge.tool}"
    if 0 < after_pass < edge.last_pass or (edge.running and after_pass == edge.last_pass):
        return None
    if after_pass < edge.last_pass:
        return f"{name} had cut no pass by then. Check `at`, and the clock that it is read from."
    if edge.ended_at is not None:
        remedy = f"To give another reason, undo that change and post it again with after_pass {edge.last_pass}."
        return f"{name} had ended before, as {edge.end_reason}. {remedy}"
    if last := edges.last_cut(connection, edge.process, edge.tool):
        return f"{name} has no passes. Its last edge with passes is {last.edge}."
    return f"No pass of a tool named {edge.tool} was ever seen in {edge.process}. Check the name."


def _draft_change(connection: sa.Connection, draft: Draft, edge: Edge, after_pass: int, posted: PostedChange) -> None:
    """A change that names its pass and no time is dated by that pass. None happened later than it was posted."""
    at, is_last = posted.at, after_pass == edge.last_pass
    if at is None and posted.after_pass and (cut := placing.pass_up_to(connection, edge, after_pass)):
        at = cut.at
    at = at and min(at, draft.now)
    series, count, _ = placing.place_after(connection, edge, after_pass)
    draft.add(
        Place(series, END if is_last else count, CHANGE),
        Changed(posted.reason, is_timed=at is not None and at < draft.now - SAME_CLOCK_S),
        "tool_changed",
        {"reason": posted.reason, "changed": True, "passes_moved": edge.last_pass - after_pass},
        edge=edge.edge,
        number=after_pass,
        at=at,
        call_id=posted.call_id,
        told=Told(edge.action) if is_last else None,
    )
