"""What the API and the shop-floor page both do."""

from typing import Any

import msgspec
import sqlalchemy as sa

from toolwear.assessment import answer
from toolwear.errors import InputError
from toolwear.events import Judgement, Measurement
from toolwear.passes import wear_range_um
from toolwear.process import Process
from toolwear.store import checkpoints, lists, registry
from toolwear.store.edges import Edge, is_stale
from toolwear.store.lists import Filters, Page
from toolwear_services import corrections, logs
from toolwear_services.assessors import Assessor
from toolwear_services.http.schemas import ChangeBody, EdgeQuery, GapBody, MeasurementBody, RenameBody, VoidQuery
from toolwear_services.ledger import Look
from toolwear_services.runtime import Runtime


def measure(runtime: Runtime, body: MeasurementBody) -> str:
    """Returns the edge's assessment as of now, as JSON."""
    by = _assessor(runtime, body.process, body.tool)
    if body.is_judgement:
        look = Look(body.edge, body.number, Judgement, {"judged": body.judged} if body.judged else None)
    elif body.wear_um is None:
        look = Look(body.edge, body.number, Measurement, None)
    else:
        reading = {"wear_um": _worst_um(body.wear_um, by.model.process), "confirmed": body.confirm}
        look = Look(body.edge, body.number, Measurement, reading)
    return runtime.ledger.take_look(by, body.process, body.tool, look)


def report_gap(runtime: Runtime, body: GapBody) -> str:
    by = _assessor(runtime, body.process, body.tool)
    return runtime.ledger.take_gap(by, body.process, body.tool, call_id=body.id, missed_s=body.missed_s)


def change_tool(runtime: Runtime, body: ChangeBody) -> dict[str, Any]:
    if body.after_pass is not None:
        change = corrections.LateChange(body.edge, body.after_pass, body.reason, body.id)
        by = _assessor(runtime, body.process, body.tool)
        return corrections.change_late(runtime.books, by, body.process, body.tool, change)
    # This one folds nothing, so it is taken even while the model can't be loaded.
    _require_process(runtime, body.process, body.tool)
    return runtime.ledger.change_tool(body.process, body.tool, edge=body.edge, reason=body.reason, call_id=body.id)


def undo_change(runtime: Runtime, query: EdgeQuery) -> dict[str, Any]:
    by = _assessor(runtime, query.process, query.tool)
    return corrections.undo_change(runtime.books, by, query.process, query.tool, query.edge, query.after_pass)


def void_pass(runtime: Runtime, query: VoidQuery) -> str:
    by, name = _assessor(runtime, query.process, query.tool), (query.process, query.tool)
    return corrections.void_pass(runtime.books, by, *name, edge=query.edge, number=query.number, call_id=query.id)


def rename_tool(runtime: Runtime, body: RenameBody) -> dict[str, Any]:
    _require_process(runtime, body.process, body.tool)
    return corrections.rename_tool(runtime.books, body.process, body.tool, body.to)


def projection(runtime: Runtime, edge: Edge) -> list[tuple[int, float, float, float]]:
    """The wear to come: pass, low, estimate and high."""
    by = runtime.assessors.of(edge.process)
    tip = checkpoints.tip(edge, by.label)
    return answer.projection(by.model, (tip and tip.state) or runtime.books.refold(by, edge).state)


def running_edges(
    runtime: Runtime, filters: Filters, cursor: str | None, limit: int, *, by_urgency: bool = False
) -> Page[str]:
    """Each one's assessment as JSON, marked if it is stale."""
    # Upkeep does this too, but a list that follows a promotion should not have to wait for it.
    runtime.carry_over(filters["process"])
    found = lists.running(runtime.store.database, filters, cursor, limit, by_urgency=by_urgency)
    labels = serving_labels(runtime, filters["process"])

    def marked(row: sa.Row) -> str:
        if not is_stale(row.assessed_by, labels.get(row.process)):
            return row.assessment
        return msgspec.json.encode(msgspec.json.decode(row.assessment) | {"stale": True}).decode()

    return Page([marked(row) for row in found.items], found.next)


def serving_labels(runtime: Runtime, process: str | None) -> dict[str, str]:
    """For one process or all, the label that `edges.is_stale` compares with."""
    editions = registry.all_serving(runtime.store) if process is None else [registry.serving(runtime.store, process)]
    return {edition.process: edition.label for edition in editions}


def _assessor(runtime: Runtime, process: str, tool: str) -> Assessor:
    logs.note(process=process, tool=tool)
    return runtime.assessors.of(process)


def _require_process(runtime: Runtime, process: str, tool: str) -> None:
    logs.note(process=process, tool=tool)
    registry.serving(runtime.store, process)


def _worst_um(flutes_um: list[float], process: Process) -> float:
    if process.severe_above_um is None:
        raise InputError(
            "The process has no wear limit, so it takes no wear in µm. Add severe_above_um to its process.yaml and "
            "run `dvc repro`, or send judged: good, worn or broken.",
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
    return max(flutes_um)
