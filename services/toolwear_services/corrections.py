"""Taking a mistake back. Each correction is a further entry in the tool's log, which names what it corrects."""

from datetime import UTC, datetime
from itertools import count
from typing import Any

import msgspec
import sqlalchemy as sa

from toolwear.history.entries import CHANGE, END, NOWHERE, Place, Renamed, Undone, Withdrawn
from toolwear.passes import LONGEST_NAME
from toolwear.store import caches, edges, log, outbox, placing, summaries, tool_list
from toolwear.store.assessing import Assessor
from toolwear.store.edges import Edge
from toolwear.store.errors import ConflictError, UnknownEdgeError, UnknownPassError
from toolwear_services import notify
from toolwear_services.changes import change_reply
from toolwear_services.ledger import Author, Draft, Ledger


def void_pass(
    ledger: Ledger,
    by: Assessor,
    process: str,
    tool: str,
    author: Author,
    *,
    edge: int | None,
    number: int | None,
    call_id: str | None,
) -> str:
    """The pass is named by its id, or else by its number. Returns its edge's assessment as of now, as JSON."""

    def attempt() -> str:
        with ledger.drafting(process, tool, author) as (connection, draft):
            last = edges.last_cut(connection, process, tool) or _known(draft).current
            found = placing.edge_named(connection, draft.current, edge or last.edge)
            if stored := _pass_to_void(connection, draft, found, number, call_id):
                detail = {"call_id": stored.call_id, "answer": msgspec.json.decode(stored.record)}
                named = {"edge": stored.edge, "number": stored.number, "corrects": stored.seq}
                draft.add(placing.place_of(stored), Withdrawn(), "pass_voided", detail, **named)
        if not stored:
            return ledger.as_of_now(by, draft, found)
        return ledger.commit(by, draft).row(stored.edge).assessment

    return ledger.retried(tool, attempt)


def undo_change(
    ledger: Ledger, by: Assessor, process: str, tool: str, author: Author, *, edge: int, after_pass: int | None
) -> dict[str, Any]:
    """The next edge's entries continue this one, and each edge after that moves down by one."""

    def attempt() -> dict[str, Any]:
        with ledger.drafting(process, tool, author) as (connection, draft):
            current, found = _known(draft).current, edges.find(connection, process, tool, edge)
            if edge > current.edge + 1:
                raise UnknownEdgeError(f"{tool} has no edge {edge}: its last is {current.edge}. Name that one.", "edge")
            if found.ended_at is None:
                return change_reply(
                    found, current, f"Nothing was undone. Edge {edge} of {tool} has not ended.", changed=False
                )
            if _is_retry(connection, draft, found) if after_pass is None else after_pass != found.last_pass:
                why = f"Edge {edge} of {tool} ends at pass {found.last_pass}. To undo that, give it as after_pass."
                return change_reply(found, current, f"Nothing more was undone. {why}", changed=False)
            _draft_undoing(connection, draft, found)
        assessed = ledger.commit(by, draft)
        said = f"The change is undone, and the passes since then continue edge {edge} of {tool}."
        return change_reply(assessed.row(edge), assessed.current or current, said, changed=True) | {"edge": edge}

    return ledger.retried(tool, attempt)


def rename_tool(ledger: Ledger, process: str, tool: str, to: Renamed, author: Author) -> dict[str, Any]:
    """With its whole log. The new name must be free, unless the cutter moves and no edge runs under that name."""

    def reply(detail: str, *, changed: bool) -> dict[str, Any]:
        return {"process": to.process, "tool": to.tool, "changed": changed, "detail": detail}

    def attempt() -> dict[str, Any]:
        with ledger.drafting(process, tool, author) as (connection, draft):
            is_retry = draft.tool.id is None and log.renamed_to(connection, process, tool) == (to.process, to.tool)
            if is_retry or (process, tool) == (to.process, to.tool):
                return reply(f"Nothing was changed. The tool is named {to.tool} already.", changed=False)
            renames = [(_known(draft), to)]
            other = Draft(*edges.current(connection, to.process, to.tool), author)
            if other.tool.id is not None:
                renames.insert(
                    0, (other, _set_aside(connection, other, may_have_history=to.moved or to.process != process))
                )
        with log.revising(ledger.store.database) as connection:
            for each, name in renames:
                detail = {"from": each.tool.name, "to": name.tool, "to_process": name.process}
                each.add(each.current.tally.here if name.moved else NOWHERE, name, "tool_renamed", detail)
                caches.rename(connection, each.tool, each.postings[0], name.process, name.tool, notify.action_changed)
                outbox.rename(connection, each.tool.process, each.tool.name, name.tool)
            tool_list.put(connection, {to.tool: to.process}, by=author.by, key=author.key)
        return reply(f"{tool} is now {to.tool} in {to.process}. Send its passes under that name.", changed=True)

    return ledger.retried(tool, attempt)


def _pass_to_void(
    connection: sa.Connection, draft: Draft, edge: Edge, number: int | None, call_id: str | None
) -> sa.Row | None:
    """None if it has been voided already."""
    tool = draft.tool
    if call_id is not None:
        stored = placing.find_call(connection, tool, call_id)
        if stored or log.had_pass(connection, tool, call_id):
            return stored
        raise UnknownPassError(f"{tool.name} has no pass with the id {call_id}. Check it against GET /v1/passes.", "id")
    stored = placing.pass_up_to(connection, edge, number or 0)
    void = log.latest_in_journal(connection, tool, "pass_voided", edge=edge.edge, number=number)
    if stored and stored.number == number:
        # This pass has only just moved up to that number, so the call is a retry of the one that made room for it.
        return None if void and placing.is_recent(void.posted_at) and void.seq > stored.seq else stored
    if void:
        return None
    raise UnknownPassError(
        f"Edge {edge.edge} of {tool.name} has no pass {number}. Check it against GET /v1/passes.", "pass"
    )


def _is_retry(connection: sa.Connection, draft: Draft, edge: Edge) -> bool:
    """Whether the edge has only just been given the end that it has, by the undoing of another."""
    undone, ending = log.latest_in_journal(connection, draft.tool, "change_undone", edge=edge.edge), edge.so_far.ending
    return bool(undone and placing.is_recent(undone.posted_at) and (not ending or ending.position[3] < undone.seq))


def _draft_undoing(connection: sa.Connection, draft: Draft, edge: Edge) -> None:
    ending, later = edge.so_far.ending, edges.of_tool(connection, edge.process, edge.tool, first=edge.edge + 1)
    successor = next((each for each in later if each.last_pass or each.so_far.ending), later[0])
    first = placing.pass_from(connection, successor, 1)
    counted_on = edge.last_pass if first and first.number > edge.last_pass else 0
    sent = log.content_of(first.payload).observation.pass_ if first and ending and ending.position[1] == END else None
    # Where the server numbers the passes, only the ages can show whether the caller's timer began anew.
    timer_ran_on = bool(counted_on or (sent and not sent.number and (sent.tool_age_s or 0) > (edge.tally.age_s or 0)))
    starting = summaries.inspections_of(connection, draft.tool, edge=successor.edge, number=0)
    detail = {
        "reason": edge.end_reason,
        "ended_at": edge.ended_at,
        "passes_moved": successor.last_pass,
        "withdrawn": [
            {"wear_um": max(each.seen.flutes_um, default=None), "judged": each.seen.judged} for each in starting
        ],
    }
    draft.add(
        Place(*ending.position[:3]) if ending else Place(edge.tally.here.series, END, CHANGE),
        Undone(successor.so_far.opening.here.series, counted_on, timer_ran_on),
        "change_undone",
        detail,
        edge=edge.edge,
        number=edge.last_pass,
        corrects=ending.position[3] if ending else None,
    )


def _set_aside(connection: sa.Connection, other: Draft, *, may_have_history: bool) -> Renamed:
    """A free name for the tool that has the wanted one. Its log stays whole."""
    process, name = other.tool.process, other.tool.name
    has_history = any(each.last_pass or each.is_inspected for each in edges.of_tool(connection, process, name))
    if has_history and (other.current.running or not may_have_history):
        raise ConflictError(
            f"{process} has a tool named {name} already. Give another name; or, if another cutter takes its place, "
            "post the change of its edge and send `moved`.",
            "to",
        )
    stem = f"{name[: LONGEST_NAME - 30]} (until {datetime.now(UTC):%Y-%m-%d}"
    names = (f"{stem}, {number})" if number > 1 else f"{stem})" for number in count(1))
    return Renamed(process, next(each for each in names if edges.current(connection, process, each)[0].id is None))


def _known(draft: Draft) -> Draft:
    if draft.tool.id is None:
        name, process = draft.tool.name, draft.tool.process
        raise UnknownEdgeError(f"No pass of a tool named {name} was ever seen in {process}. Check the name.", "tool")
    return draft
