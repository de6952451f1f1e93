"""What the API and the shop-floor page both do: each call as it came, handed to the ledger under the model in force."""

from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa

from toolwear.assessment import answer, fold
from toolwear.assessment.methods import explain_methods
from toolwear.assessment.state import load_state
from toolwear.errors import BundleError, InputError
from toolwear.events import Observation
from toolwear.history.entries import (
    AFTER_PASS,
    CHANGE,
    END,
    PASS,
    Changed,
    Counted,
    Cut,
    Inspected,
    Missed,
    Place,
    Renamed,
    Tried,
)
from toolwear.passes import Pass, Signals, wear_range_um
from toolwear.process import Process
from toolwear.store import lists, log, machines, measured, registry, tool_list
from toolwear.store.assessing import Assessor
from toolwear.store.edges import Edge
from toolwear.store.lists import Filters, Page
from toolwear.store.rebuild import without_model
from toolwear.words import ChangeReason
from toolwear_services import changes, corrections, inspections, logs
from toolwear_services.changes import PostedChange
from toolwear_services.http.schemas import (
    ChangeBody,
    CountBody,
    EdgeQuery,
    GapBody,
    MeasurementBody,
    RenameBody,
    VoidQuery,
    Write,
)
from toolwear_services.inspections import PostedInspection
from toolwear_services.ledger import Author
from toolwear_services.runtime import Runtime

PAST_LIVES = " (past lives)"
"""After a tool's name. Lives from before toolwear have a log of their own, so that no edge is renumbered."""


def process_of(runtime: Runtime, call: Write) -> str:
    """The one that the call names, or else the tool's in the tool list."""
    process = call.process or tool_list.process_of(runtime.store.database, call.tool)
    logs.note(process=process, tool=call.tool)
    return process


def measure(runtime: Runtime, body: MeasurementBody, key: str | None = None) -> str:
    """Returns the edge's assessment as of now, as JSON."""
    process = process_of(runtime, body)
    by = runtime.assessors.of(process)
    posted = PostedInspection(
        is_judgement=body.is_judgement,
        flutes_um=() if body.wear_um is None else _checked_um(body.wear_um, by.model.process),
        judged=body.judged,
        confirmed=body.confirm,
        is_one_number=isinstance(body.wear_um, float),
        edge=body.edge,
        number=body.number,
        at=_seconds(body.at),
        replaces=body.replaces,
    )
    return inspections.inspect(runtime.ledger, by, process, body.tool, posted, Author(body.by, key))


def report_gap(runtime: Runtime, body: GapBody, key: str | None = None) -> str:
    return _note(runtime, body, Missed(body.missed_s), key)


def set_count(runtime: Runtime, body: CountBody, key: str | None = None) -> str:
    return _note(runtime, body, Counted(body.passes, body.cut_s, body.life_used), key)


def count_as_new(runtime: Runtime, edge: Edge, number: int, author: Author) -> str:
    """Say that by this pass the edge had cut only what is on record. What came later counts as it did."""
    by, count = runtime.assessors.of(edge.process), Counted(passes=number)
    return changes.note(runtime.ledger, by, edge.process, edge.tool, count, author, after_pass=number)


def put_on_trial(runtime: Runtime, process: str, tool: str, on: bool, author: Author) -> str:
    return changes.note(runtime.ledger, runtime.assessors.of(process), process, tool, Tried(on), author)


def change_tool(runtime: Runtime, body: ChangeBody, key: str | None = None) -> dict[str, Any]:
    process = process_of(runtime, body)
    posted = PostedChange(body.reason, body.edge, body.after_pass, _seconds(body.at), body.id)
    try:
        by: Assessor = runtime.assessors.of(process)
    except BundleError:  # A change must not be lost because the model can't be loaded.
        by = without_model(registry.serving(runtime.store, process))
    return changes.change_tool(runtime.ledger, by, process, body.tool, posted, Author(body.by, key))


def undo_change(runtime: Runtime, query: EdgeQuery, key: str | None = None) -> dict[str, Any]:
    process, author = process_of(runtime, query), Author(query.by, key)
    by, named = runtime.assessors.of(process), {"edge": query.edge, "after_pass": query.after_pass}
    return corrections.undo_change(runtime.ledger, by, process, query.tool, author, **named)  # type: ignore[arg-type]


def void_pass(runtime: Runtime, query: VoidQuery, key: str | None = None) -> str:
    process, author = process_of(runtime, query), Author(query.by, key)
    by, named = runtime.assessors.of(process), {"edge": query.edge, "number": query.number, "call_id": query.id}
    return corrections.void_pass(runtime.ledger, by, process, query.tool, author, **named)  # type: ignore[arg-type]


def rename_tool(runtime: Runtime, body: RenameBody, key: str | None = None) -> dict[str, Any]:
    process = process_of(runtime, body)
    registry.serving(runtime.store, process)
    to = Renamed(process, body.to, body.moved)
    return corrections.rename_tool(runtime.ledger, process, body.tool, to, Author(body.by, key))


def move_tool(
    runtime: Runtime, process: str, tool: str, to_process: str, to_tool: str, author: Author
) -> dict[str, Any]:
    """Put a tool with its whole log into another process, and list it there. It loads no model."""
    return corrections.rename_tool(runtime.ledger, process, tool, Renamed(to_process, to_tool), author)


def import_life(runtime: Runtime, process: str, life: Pass, reason: ChangeReason, call_id: str, author: Author) -> bool:
    """Add an edge that ended before toolwear counted it. `life` is its last pass. False if it has been added before."""
    edition, name = registry.serving(runtime.store, process), life.tool + PAST_LIVES
    by, at = without_model(registry.Edition(edition.version, registry.as_json(Process()))), _seconds(life.ended_at)

    def attempt() -> bool:
        with runtime.ledger.drafting(process, name, author) as (connection, draft):
            if log.latest_in_journal(connection, draft.tool, "tool_changed", call_id=call_id):
                return False
        series, number = draft.current.tally.here.series, life.number
        draft.add(Place(series, number, PASS), Cut(Observation(life), b""), at=at, call_id=call_id)
        if reason in ("worn", "broken"):
            draft.add(Place(series, number, AFTER_PASS), Inspected(judged=reason), at=at)
        named: dict[str, Any] = {"edge": draft.current.edge, "number": number, "at": at, "call_id": call_id}
        draft.add(
            Place(series, END, CHANGE), Changed(reason), "tool_changed", {"reason": reason, "changed": True}, **named
        )
        runtime.ledger.commit(by, draft)
        return True

    return runtime.ledger.retried(name, attempt)


def projection(runtime: Runtime, edge: Edge) -> list[tuple[int, float, float, float]]:
    """The wear to come on a running edge: pass, low, estimate and high."""
    by = runtime.assessors.of(edge.process)
    if edge.assessed_by == by.label:
        return answer.projection(by.model, fold.as_of_now(by.model, load_state(edge.state)))
    with runtime.ledger.drafting(edge.process, edge.tool, Author()) as (_, draft):
        pass
    return answer.projection(by.model, runtime.ledger.assess(by, draft).state(edge.edge))


def methods(runtime: Runtime, edge: Edge, number: int | None = None) -> dict[str, Any]:
    """What each published method says of a stored pass, by default the edge's last."""
    by = runtime.assessors.of(edge.process)
    with runtime.store.database.reading() as connection:
        stored = measured.passes_of(connection, edge, by.model.process) if by.model.bundle.methods else []
    by_number = {each.pass_.number: each for each in stored if number is None or each.pass_.number <= number}

    def signals_of(number: int) -> Signals | None:
        return measured.archived_signals(runtime.store, by_number[number], by.model.process)

    return explain_methods(by.graph, by.model, [each.observation for each in by_number.values()], signals_of)


def running_edges(
    runtime: Runtime, filters: Filters, cursor: str | None, limit: int, *, by_urgency: bool = False
) -> Page[str]:
    """Each one's assessment as JSON, marked if it is stale or if its machine is not being counted."""
    # Upkeep does this too, but a list that follows a promotion should not have to wait for it.
    runtime.carry_over(filters["process"])
    found = lists.running(runtime.store.database, filters, cursor, limit, by_urgency=by_urgency)
    labels, statuses = serving_labels(runtime, filters["process"]), machines.statuses(runtime.store.database)

    def marked(row: sa.Row) -> str:
        marks: dict[str, Any] = {"stale": True} if row.assessed_by != labels.get(row.process) else {}
        if row.machine in statuses and statuses[row.machine].status != "ok":
            marks["machine_status"] = statuses[row.machine].status
        return msgspec.json.encode(msgspec.json.decode(row.assessment) | marks).decode() if marks else row.assessment

    return Page([marked(row) for row in found.items], found.next)


def serving_labels(runtime: Runtime, process: str | None) -> dict[str, str]:
    """For one process or all, the label of the model and rules in force. An edge assessed by another is stale."""
    editions = registry.all_serving(runtime.store) if process is None else [registry.serving(runtime.store, process)]
    return {edition.process: edition.label for edition in editions}


def _note(runtime: Runtime, body: GapBody | CountBody, content: Missed | Counted, key: str | None) -> str:
    process, author = process_of(runtime, body), Author(body.by, key)
    by, at = runtime.assessors.of(process), _seconds(body.at)
    return changes.note(runtime.ledger, by, process, body.tool, content, author, at=at, call_id=body.id)


def _seconds(time: str | None) -> float | None:
    return datetime.fromisoformat(time).timestamp() if time else None


def _checked_um(wear_um: float | list[float], process: Process) -> tuple[float, ...]:
    flutes_um = tuple(wear_um) if isinstance(wear_um, list) else (wear_um,)
    if process.severe_above_um is None:
        raise InputError(
            "The process has no wear limit, so it takes no wear in µm. Set severe_above_um on its page, or send "
            "judged: good, worn or broken.",
            "wear_um",
        )
    if not flutes_um:
        raise InputError("wear_um is an empty list. Give a reading for each flute, or null to withdraw.", "wear_um")
    least_um, most_um = wear_range_um(process)
    for reading in flutes_um:
        if 0 < reading < least_um:
            raise InputError(
                f"wear_um is {reading:g}, which looks like mm. In µm that is {1000 * reading:g}.", "wear_um"
            )
        if reading > most_um:
            raise InputError(f"wear_um is {reading:g}, which is more than a tool can wear. Give it in µm.", "wear_um")
    return flutes_um
