"""Readings and judgements as entries of a tool's log. Another of the same kind for the same pass replaces the first."""

from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from toolwear.errors import InputError
from toolwear.history.entries import Inspected, Withdrawn
from toolwear.store import placing, summaries
from toolwear.store.assessing import Assessor
from toolwear.store.edges import Edge
from toolwear.store.errors import ConflictError
from toolwear.store.log import JournalKind
from toolwear.store.summaries import StoredInspection
from toolwear.words import Judged
from toolwear_services.ledger import Author, Draft, Ledger


@dataclass(frozen=True)
class PostedInspection:
    """With neither flutes nor a judgement, it withdraws one."""

    is_judgement: bool
    flutes_um: tuple[float, ...] = ()
    judged: Judged | None = None
    confirmed: bool = False
    is_one_number: bool = False
    """The reading came as a number, and not as a list of all flutes."""
    edge: int | None = None
    number: int | None = None
    at: float | None = None
    replaces: int | None = None
    """The entry that it corrects."""


def inspect(ledger: Ledger, by: Assessor, process: str, tool: str, posted: PostedInspection, author: Author) -> str:
    """Returns the edge's assessment as of now, as JSON."""

    def attempt() -> str:
        with ledger.drafting(process, tool, author) as (connection, draft):
            edge, number, replaced = _subject(connection, draft, posted)
            _draft(connection, draft, edge, number, replaced, posted)
        if not draft.postings:
            return ledger.as_of_now(by, draft, edge)
        # A reading changes nothing that an edge passes on to the next.
        is_alone = (
            edge.ended_at is not None and not posted.is_judgement and all(each.edge == edge.edge for each in replaced)
        )
        return ledger.commit(by, draft, edge if is_alone else None).row(edge.edge).assessment

    return ledger.retried(tool, attempt)


def _subject(
    connection: sa.Connection, draft: Draft, posted: PostedInspection
) -> tuple[Edge, int, list[StoredInspection]]:
    """The edge and the pass that it is of, and the entries that it replaces."""
    tool, edge_number, number, replaced = draft.tool, posted.edge, posted.number, []
    if posted.replaces is not None:
        replaced = summaries.inspections_of(connection, tool, seq=posted.replaces)
        if not replaced:
            raise ConflictError(
                f"Entry {posted.replaces} of {tool.name} is no reading or judgement that stands. It may have been "
                "corrected already. Read the edge again, at GET /v1/edges.",
                "replaces",
            )
        edge_number, number = edge_number or replaced[0].edge, replaced[0].number if number is None else number
    elif (
        number is None
        and posted.at is not None
        and (cut := placing.pass_at(connection, tool, posted.at, edge=edge_number))
    ):
        edge_number, number = cut.edge, cut.number
    edge = placing.edge_inspected(connection, draft.current, edge_number, number)
    if number is None and not (edge.last_pass or edge.running):
        raise InputError(f"Edge {edge.edge} of {tool.name} has no passes yet. Name the pass that was seen.", "pass")
    number = edge.last_pass if number is None else number
    if replaced and not (posted.flutes_um or posted.judged):
        return edge, number, replaced
    there = summaries.inspections_of(connection, tool, edge=edge.edge, number=number)
    same_kind = [each for each in there if bool(each.seen.judged) == posted.is_judgement and each not in replaced]
    if replaced and same_kind:
        raise ConflictError(
            f"Pass {number} of edge {edge.edge} has another entry already. Correct or withdraw that one.", "pass"
        )
    return edge, number, replaced or same_kind


def _draft(
    connection: sa.Connection,
    draft: Draft,
    edge: Edge,
    number: int,
    replaced: Sequence[StoredInspection],
    posted: PostedInspection,
) -> None:
    flutes_um = _flutes_um(posted, replaced[-1].seen.flutes_um if replaced and posted.replaces is None else ())
    seen = Inspected(flutes_um, posted.judged, posted.confirmed, max(number - edge.last_pass, 0), number == 0)
    place = placing.place_after(connection, edge, number)
    if [(old.entry.place, old.seen, old.entry.seq) for old in replaced] == [(place, seen, edge.tally.last_seq)]:
        return  # A retry.
    now = _described(seen) if flutes_um or posted.judged else None
    for old in replaced:
        kind: JournalKind = "judgement_replaced" if old.seen.judged else "reading_replaced"
        detail = {"was": _described(old.seen) | {"received_at": old.entry.posted_at}, "now": now}
        named = {"edge": old.edge, "number": old.number, "corrects": old.entry.seq}
        draft.add(old.entry.place, Withdrawn(), kind, detail, **named)  # type: ignore[arg-type]
    if now:
        in_journal: JournalKind | None = "edge_inspected" if draft.author.by and not replaced else None
        draft.add(place, seen, in_journal, now, edge=edge.edge, number=number, at=posted.at)


def _flutes_um(posted: PostedInspection, before_um: tuple[float, ...]) -> tuple[float, ...]:
    """One number in place of several flutes may be meant for all or for one. It replaces only the worst."""
    if not (posted.is_one_number and len(before_um) > 1):
        return posted.flutes_um
    if posted.flutes_um[0] == before_um[-1]:  # It has been put there already.
        return before_um
    return (*sorted(before_um)[:-1], *posted.flutes_um)


def _described(seen: Inspected) -> dict[str, object]:
    if seen.judged:
        return {"judged": seen.judged}
    return {"wear_um": max(seen.flutes_um), "flutes_um": seen.flutes_um, "confirmed": seen.confirmed}
