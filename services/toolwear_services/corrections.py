"""Taking a mistake back. Each correction leaves a tool as it would be without the mistake, and goes in the journal."""

import math
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from toolwear.errors import InputError
from toolwear.store import checkpoints, edges, journal, outbox, placing, timelines, undoing
from toolwear.store.edges import Edge, Tally
from toolwear.store.errors import ConflictError, OvertakenError, UnknownEdgeError, UnknownPassError
from toolwear.store.journal import Entry
from toolwear.store.timelines import Timeline
from toolwear_services.assessors import Assessor
from toolwear_services.books import Books, Folded
from toolwear_services.ledger import change_reply, repeated_change, unchanged
from toolwear_services.restating import restated


def void_pass(
    books: Books, by: Assessor, process: str, tool: str, *, edge: int | None, number: int | None, call_id: str | None
) -> str:
    """The pass is named by its id, or else by its number. Returns its edge's assessment as of now, as JSON."""

    def attempt() -> str:
        with books.store.database.reading() as connection:
            last = _known(connection, process, tool, or_voided=True)
            found, stored = _pass_to_void(connection, process, tool, edge or last.edge, number, call_id)
            earlier = edges.last_cut(connection, process, tool, below=found.edge)
        if stored is None:
            return books.refold(by, found).edge.assessment
        stretch = books.open(by, found, min(stored, found.latest_pass))
        voided = next(each for each in stretch.timeline.passes if each.number == stored)
        folded = books.fold(by, stretch, undoing.without_pass(stretch.before, stretch.timeline, voided), found)
        folded = restated(books, by, folded, mistaken_at=voided.received_at)
        left, others = folded.edge, []
        if found.ended_after == found.last_pass:
            left = replace(left, ended_after=left.last_pass)
        if found.running and not left.last_pass:
            left = replace(left, running=False)
            if earlier and earlier.superseded:  # Only the voided pass had ended it.
                others.append(books.refold(by, earlier, earlier.resumed()))
        elif last.edge > found.edge and left.machine != found.machine:
            others += _on_machine(books, by, left)
        elif last.rival_edge == found.edge:
            others.append(books.refold(by, last, replace(last, rival_edge=None)))
        with edges.revising(books.store.database) as connection:
            detail = timelines.take_out_pass(connection, voided)
            journal.add(connection, process, tool, Entry("pass_voided", found.edge, stored, detail))
            for each in (replace(folded, edge=left), *others):
                books.save(connection, each)
            edges.outdate_next(connection, found)
        return left.assessment

    return books.turns.take(process, tool, attempt)


def _on_machine(books: Books, by: Assessor, edge: Edge) -> list[Folded]:
    """The later edges whose passes named no machine and so took this edge's, which has changed."""
    with books.store.database.reading() as connection:
        later = edges.of_tool(connection, edge.process, edge.tool, above=edge.edge)
    refolded = []
    for each in later:
        stretch = replace(books.open(by, each, 0), before=Tally(machine=edge.machine))
        refolded.append(books.fold(by, stretch, timelines.filled_in(stretch.before, stretch.timeline), each))
        if refolded[-1].edge.machine == each.machine:
            break
    return refolded


def _pass_to_void(
    connection: sa.Connection, process: str, tool: str, edge: int, number: int | None, call_id: str | None
) -> tuple[Edge, int | None]:
    """The pass's edge and number. The number is None if it has been voided already."""
    if call_id is not None:
        if named := placing.find_call(connection, process, tool, call_id):
            found = edges.find(connection, process, tool, named.edge)
            # The edge must be read before its pass, so that its revision shows whatever has moved the pass since.
            if placing.find_call(connection, process, tool, call_id) != named:
                raise OvertakenError
            return found, named.number
        if void := journal.void_of(connection, process, tool, call_id):
            return edges.find(connection, process, tool, void.edge or edge), None
        raise UnknownPassError(f"{tool} has no pass with the id {call_id}. Check it against GET /v1/passes.", "id")
    assert number is not None
    found = edges.find(connection, process, tool, edge)
    if stored := placing.find_pass(connection, found, number):
        void = placing.took_voided_place(connection, stored)
        return found, None if void and void.is_recent else number
    if journal.latest(connection, process, tool, "pass_voided", edge=edge, number=number):
        return found, None
    raise UnknownPassError(f"Edge {edge} of {tool} has no pass {number}. Check it against GET /v1/passes.", "pass")


@dataclass(frozen=True)
class LateChange:
    edge: int | None
    after_pass: int
    reason: str
    call_id: str | None


def change_late(books: Books, by: Assessor, process: str, tool: str, change: LateChange) -> dict[str, Any]:
    """End an edge after an earlier pass. The passes since then begin the next edge."""
    after_pass = change.after_pass

    def attempt() -> dict[str, Any]:
        with books.store.database.reading() as connection:
            last = edges.last_cut(connection, process, tool)
            if repeat := repeated_change(connection, process, tool, last, change.call_id):
                return repeat
            found = _edge_to_split(connection, process, tool, last, change)
            successor = edges.find(connection, process, tool, found.edge + 1)
            ends = timelines.ends(connection, found, after_pass)
        if not found.running:
            return unchanged(found, last)
        stretch = books.open(by, found, min(after_pass, found.latest_pass))
        next_stretch = replace(books.open(by, successor, 0), earlier=ends)
        staying, leaving = undoing.split(stretch.before, stretch.timeline, after_pass, next_stretch.timeline)
        ended = books.fold(by, stretch, staying, replace(found.ended(change.reason), ended_after=after_pass))
        if not ended.edge.last_pass:
            raise InputError(f"Edge {found.edge} of {tool} has no pass up to {after_pass}. Mend it.", "after_pass")
        begun = books.fold(by, next_stretch, leaving, successor.resumed() if leaving.passes else successor)
        if leaving.passes:
            changed_at = min(each.received_at for each in leaving.passes)
            ended, begun = (restated(books, by, each, mistaken_at=changed_at) for each in (ended, begun))
        detail = {"reason": change.reason, "changed": True, "passes_moved": len(leaving.passes)}
        with edges.revising(books.store.database) as connection:
            books.save(connection, ended)
            books.save(connection, begun)
            journal.add(
                connection, process, tool, Entry("tool_changed", found.edge, after_pass, detail, change.call_id)
            )
        said = f"Edge {found.edge} of {tool} ended after pass {after_pass}. Edge {successor.edge} has the passes since."
        return change_reply(ended.edge, ended.edge, said, changed=True)

    return books.turns.take(process, tool, attempt)


def _edge_to_split(connection: sa.Connection, process: str, tool: str, last: Edge | None, change: LateChange) -> Edge:
    """Or one that isn't running, if there is nothing to do."""
    number = change.edge or (last.edge if last else 1)
    if change.edge is None and change.call_id is None:
        before = journal.latest(connection, process, tool, "tool_changed", edge=number - 1, number=change.after_pass)
        if before and before.is_recent and before.detail.get("passes_moved"):
            number -= 1
    found = edges.find(connection, process, tool, number)
    if found.running and change.after_pass > found.last_pass:
        raise InputError(
            f"after_pass is {change.after_pass}, but the last pass of {tool}, edge {number}, is {found.last_pass}. "
            "Mend it, or leave it out if no pass has been sent since the change.",
            "after_pass",
        )
    if not found.running and change.after_pass < found.last_pass:
        raise ConflictError(
            f"Edge {number} of {tool} has ended after pass {found.last_pass}. Undo that change, then post this one.",
            "after_pass",
        )
    return found


def undo_change(
    books: Books, by: Assessor, process: str, tool: str, edge: int, after_pass: int | None
) -> dict[str, Any]:
    """The next edge's events continue this one, and each edge after that moves down by one."""

    def attempt() -> dict[str, Any]:
        with books.store.database.reading() as connection:
            last = _known(connection, process, tool)
            found = edges.find(connection, process, tool, edge)
            later = edges.of_tool(connection, process, tool, above=edge)
            undone = journal.latest(connection, process, tool, "change_undone", edge=edge)
        if edge > last.edge + 1:
            raise UnknownEdgeError(f"{tool} has no edge {edge}: its last is {last.edge}. Name that one.", "edge")
        if found.ended_at is None:
            return change_reply(found, last, f"Nothing was undone. Edge {edge} of {tool} has not ended.", changed=False)
        is_retry = undone and undone.is_recent and undone.done_at > found.ended_at
        if is_retry if after_pass is None else after_pass != found.last_pass:
            why = f"Edge {edge} of {tool} ends at pass {found.last_pass}. To undo that, give it as after_pass."
            return change_reply(found, last, f"Nothing more was undone. {why}", changed=False)
        successor = later.pop(0) if later else Edge(process, tool, edge + 1)
        folded, entry = _joined(books, by, found, successor)
        with edges.revising(books.store.database) as connection:
            if successor.id is not None:
                edges.delete(connection, successor)
                checkpoints.forget(connection, successor)
                timelines.forget_notes(connection, successor)
            books.save(connection, folded)
            for each in later if successor.edge == edge + 1 else ():
                _rename_edge(books, connection, each, tool, each.edge - 1)
            edges.outdate_next(connection, found)
            journal.add(connection, process, tool, entry)
            last = edges.last_cut(connection, process, tool) or last
        said = f"The change is undone, and the passes since then continue edge {edge} of {tool}."
        return change_reply(folded.edge, last, said, changed=True) | {"edge": edge}

    return books.turns.take(process, tool, attempt)


def _joined(books: Books, by: Assessor, found: Edge, successor: Edge) -> tuple[Folded, Entry]:
    stretch = books.open(by, found, found.latest_pass)
    since = books.open(by, successor, 0).timeline if successor.id is not None else Timeline()
    timeline, unfit = undoing.joined(stretch.before, stretch.timeline, since, ended_after=found.ended_after or 0)
    row = found.ending_as(successor) if successor.last_pass else found.resumed()
    if row.ended_at is not None:
        row = replace(row, ended_after=timelines.tallied(stretch.before, timeline).last_pass)
    mistaken_at = min(found.ended_at or math.inf, successor.started_at or math.inf)
    folded = restated(books, by, books.fold(by, stretch, timeline, row), mistaken_at=mistaken_at)
    if not folded.edge.last_pass:
        folded = replace(folded, edge=replace(folded.edge, running=False))
    detail = {
        "reason": found.end_reason,
        "ended_at": found.ended_at,
        "passes_moved": len(since.passes),
        "withdrawn": [vars(note.event) | {"received_at": note.received_at} for note in unfit],
    }
    return folded, Entry("change_undone", found.edge, found.ended_after, detail)


def rename_tool(books: Books, process: str, tool: str, to: str) -> dict[str, Any]:
    """With all its edges."""

    def reply(detail: str, *, changed: bool) -> dict[str, Any]:
        return {"process": process, "tool": to, "changed": changed, "detail": detail}

    def attempt() -> dict[str, Any]:
        with books.store.database.reading() as connection:
            own, others = edges.of_tool(connection, process, tool), edges.of_tool(connection, process, to)
            is_retry = not own and journal.renamed_to(connection, process, tool) == to
            is_taken = any(each.last_pass or _was_looked_at(connection, each) for each in others)
        if tool == to or is_retry:
            return reply(f"Nothing was changed. The tool is named {to} already.", changed=False)
        if not own:
            raise _never_seen(process, tool)
        if is_taken:
            raise ConflictError(
                f"{process} has a tool named {to} already. Give another name; or, if the two are one tool, void the "
                f"passes of {tool} and send them as {to}.",
                "to",
            )
        with edges.revising(books.store.database) as connection:
            for empty in others:
                edges.delete(connection, empty)
                timelines.forget_notes(connection, empty)
            for each in own:
                _rename_edge(books, connection, each, to, each.edge)
            journal.rename(connection, process, tool, to)
            outbox.rename(connection, process, tool, to)
            journal.add(connection, process, to, Entry("tool_renamed", detail={"from": tool}))
            journal.add(connection, process, tool, Entry("tool_renamed", detail={"to": to}))
        return reply(f"{tool} is now {to}. Send its passes under that name.", changed=True)

    return books.turns.take(process, tool, attempt)


def _was_looked_at(connection: sa.Connection, edge: Edge) -> bool:
    return any(note.is_look for note in timelines.read(connection, edge).notes)


def _rename_edge(books: Books, connection: sa.Connection, edge: Edge, tool: str, number: int) -> None:
    renamed = replace(edge.renamed(tool, number), rival_edge=edge.rival_edge if number == edge.edge else None)
    books.save_row(connection, edge, renamed)
    timelines.rename(connection, edge, renamed)


def _known(connection: sa.Connection, process: str, tool: str, *, or_voided: bool = False) -> Edge:
    """The tool's last edge with passes or, if `or_voided` and all were voided, its last edge."""
    last = edges.last_cut(connection, process, tool)
    if last is None and or_voided:
        last = next(reversed(edges.of_tool(connection, process, tool)), None)
    if last is None:
        raise _never_seen(process, tool)
    return last


def _never_seen(process: str, tool: str) -> UnknownEdgeError:
    return UnknownEdgeError(f"No pass of a tool named {tool} was ever seen in {process}. Check the name.", "tool")
