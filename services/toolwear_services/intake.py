"""Taking a pass: it is new, a repeat, or refused. A pass that may have been lost leaves a doubt on its tool."""

from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from urllib.parse import quote

import msgspec
import sqlalchemy as sa

from toolwear.assessment.graph import observe
from toolwear.history.entries import Contradicted, Cut, Place, Tried, Withdrawn
from toolwear.store import log, placing, tool_list, trials
from toolwear.store.assessing import Assessed, Assessor
from toolwear.store.edges import Edge
from toolwear.store.errors import ConflictError, OvertakenError
from toolwear.store.placing import Arrival, Repeat
from toolwear.store.summaries import EXAMPLE_PREFIX
from toolwear.words import is_calmer
from toolwear_services.http.bodies import Upload
from toolwear_services.ledger import Author, Draft, Ledger
from toolwear_services.monitoring.metrics import count_pass

_ARCHIVE_THREADS = ThreadPoolExecutor(8, "archive")
_COUNT_DOUBTED = "count_doubted"


@dataclass(frozen=True)
class Taken:
    """The reply to a pass."""

    is_new: bool
    answer: str
    """As JSON."""
    action_now: str | None = None
    """Of the tool's running edge, where the answer is calmer."""


def take_pass(
    ledger: Ledger, by: Assessor, arrival: Arrival, upload: Upload | None, author: Author, *, explain: bool = False
) -> Taken:
    digest = arrival.digest()

    def attempt() -> Taken:
        placed: tuple[Edge, Place] | Repeat | ConflictError
        with ledger.drafting(arrival.process, arrival.pass_.tool, author) as (connection, draft):
            try:
                placed = placing.place_pass(connection, draft.tool, draft.current, arrival, digest)
            except ConflictError as refusal:
                placed = refusal
            if isinstance(placed, tuple):
                _settle_doubts(connection, draft, placed[0], arrival, digest)
        if isinstance(placed, ConflictError):
            _doubt(draft, arrival, f"A pass was refused, so the count may be too low. {placed}", digest)
            ledger.commit(by, draft)
            raise placed
        if isinstance(placed, Repeat):
            return _repeated(ledger, by, draft, arrival, placed)
        return _added(ledger, by, draft, arrival, digest, placed, upload, explain)

    return ledger.retried(arrival.pass_.tool, attempt)


def _added(
    ledger: Ledger,
    by: Assessor,
    draft: Draft,
    arrival: Arrival,
    digest: bytes,
    placed: tuple[Edge, Place],
    upload: Upload | None,
    explain: bool,
) -> Taken:
    has_samples = arrival.signals is not None and arrival.signals.size > 0
    key, archiving = _archive(ledger, placed[0], digest, upload if has_samples else None)
    observation = observe(by.graph, by.model, arrival.pass_, arrival.signals)
    cut = Cut(observation, digest, arrival.extras, key, arrival.sample_rate_hz)
    draft.add(placed[1], cut, "pass_posted" if draft.author.by else None, at=arrival.at, call_id=arrival.call_id)
    assessed = ledger.assess(by, draft, explain=explain)
    place = len(draft.postings) - 1
    if (edge := _joining_a_trial(ledger, draft, assessed)) is not None:
        draft.add(edge.tally.here, Tried(True), "trial_changed", {"on": True}, edge=edge.edge, number=edge.last_pass)
        assessed = ledger.assess(by, draft, explain=explain)
    if archiving:
        archiving.result()
    ledger.save(assessed)
    given = assessed.postings[place].record
    assert given
    count_pass(arrival.process, given["action"], assessed.state(given["edge"]).watch.faults)
    return Taken(True, msgspec.json.encode(given).decode(), _more_urgent(assessed.current, given["action"]))


def _joining_a_trial(ledger: Ledger, draft: Draft, assessed: Assessed) -> Edge | None:
    """The tool's edge, if it has just got a place in a trial.

    Edges join as they near their change, so that no place waits on a tool that is seldom used. One that was told to
    change before this pass stays out, and so does one whose age is in doubt.
    """
    edge = assessed.current
    if edge is None or (edge.edge, "change_now") == (draft.current.edge, draft.current.action):
        return None
    state = assessed.state(edge.edge)
    is_near = state.planned_at is not None or state.due_at is not None
    is_fit = state.is_whole and not (state.trial or state.judgement or edge.tool.startswith(EXAMPLE_PREFIX))
    return edge if is_near and is_fit and trials.enrol(ledger.store.database, **edge.key) else None


def _repeated(ledger: Ledger, by: Assessor, draft: Draft, arrival: Arrival, repeat: Repeat) -> Taken:
    """A pass that only counts looks like any other, so it gets the stored answer only while that hides nothing."""
    stored, current = msgspec.json.decode(repeat.answer), draft.current
    if not repeat.is_sure:
        _doubt(
            draft,
            arrival,
            f"A pass came that equals pass {stored['pass']} of edge {stored['edge']}, and was not counted again. If "
            "ids or pass numbers have come round, post any tool change, and send ended_at with each pass.",
        )
        current = ledger.commit(by, draft).current or current
    action_now = _more_urgent(current, stored["action"])
    is_only_counted = not (arrival.is_unique() or arrival.pass_.indicators or arrival.pass_.loads)
    would_hide_advice = current.running and (_is_count_doubted(current) or (action_now and not arrival.call_id))
    answer = current.assessment if not repeat.is_sure or (is_only_counted and would_hide_advice) else repeat.answer
    return Taken(False, answer, action_now)


def _doubt(draft: Draft, arrival: Arrival, message: str, digest: bytes | None = None) -> None:
    current, detail = draft.current, {"detail": message, "sent_pass": arrival.pass_.number or None}
    doubt = Contradicted(_COUNT_DOUBTED, f"{message} Then set the count, or inspect the edge.", digest)
    named = {"edge": current.edge, "number": current.last_pass}
    draft.add(current.tally.here, doubt, "pass_doubted", detail, call_id=arrival.call_id, **named)  # type: ignore[arg-type]


def _settle_doubts(connection: sa.Connection, draft: Draft, edge: Edge, arrival: Arrival, digest: bytes) -> None:
    """Drafts the doubts that a new pass raises, and withdraws those that it ends."""
    current, tool = draft.current, draft.tool
    if not current.tally.recent_at and (to := log.renamed_to(connection, tool.process, tool.name)):
        if arrival.is_by_tool_list and tool_list.listed_in(connection, tool.name) != tool.process:
            raise OvertakenError  # The tool has just been put into another process, where a retry will find it.
        message = (
            f"{tool.name} was renamed to {to[1]} in {to[0]}, which has its earlier passes. If this is the same tool, "
            "void these passes and send them there. If it is another, set its count, or inspect it."
        )
        draft.add(edge.tally.here, Contradicted("passes_missing", message))
    is_superseded = edge.ended_at is not None and not edge.so_far.ending
    if is_superseded and current.running and arrival.pass_.number > edge.last_pass:
        message = f"Passes still come for edge {edge.edge}, so edge {current.edge} may be mistyped."
        draft.add(current.tally.here, Contradicted("edge_doubted", f"{message} If it is, void its passes."))
    if current.tally.refused_on >= current.edge - 1:
        for refusal in log.latest_refusals(connection, tool):
            if isinstance(refusal.content, Contradicted) and refusal.content.digest == digest:
                draft.add(refusal.place, Withdrawn(), corrects=refusal.seq)


def _is_count_doubted(edge: Edge) -> bool:
    return edge.so_far.doubt == _COUNT_DOUBTED


def _more_urgent(current: Edge | None, action: str) -> str | None:
    return current.action if current and current.running and is_calmer(action, than=current.action) else None


def _archive(ledger: Ledger, edge: Edge, digest: bytes, upload: Upload | None) -> tuple[str | None, Future | None]:
    """Starts the write, which overlaps with the arithmetic. A retry has the same key, and adds no file."""
    if upload is None:
        return None, None
    key = f"signals/{quote(edge.process, safe='')}/{digest[:1].hex()}/{digest.hex()}-{edge.edge}{upload.suffix}"
    return key, _ARCHIVE_THREADS.submit(ledger.store.archive.put, key, upload.data)
