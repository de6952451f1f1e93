"""The page of one edge of a tool."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec
import sqlalchemy as sa
from fastapi import APIRouter, Request, Response

from toolwear.errors import BundleError
from toolwear.process import Process
from toolwear.store import checkpoints, edges, floor, machines, registry, rules, summaries
from toolwear.store.edges import Edge
from toolwear.store.errors import UnknownEdgeError, UnknownProcessError
from toolwear.store.machines import MachineStatus
from toolwear.store.summaries import Inspection
from toolwear_services import calls
from toolwear_services.http.schemas import Count, Name, ToolBody
from toolwear_services.page.chart import Chart, chart_of
from toolwear_services.page.forecast import signal_chart
from toolwear_services.page.load_chart import SHOWN_PASSES, load_charts
from toolwear_services.page.render import REFRESHING, Notice, address, render
from toolwear_services.runtime import Runtime

CURVE_POINTS = 300
JOURNAL_ENTRIES = 6
NOT_STARTED = {"action": "no_advice", "stale": False}

router = APIRouter()


@dataclass(frozen=True)
class EdgeView:
    """An edge, with all that its page shows and that its forms must take into account."""

    edge: Edge
    last: Edge | None
    """The tool's last edge that has cut, or has been counted or inspected."""
    process: Process
    readings: Mapping[int, Inspection]
    judgements: Mapping[int, Inspection]
    """Both by pass."""

    @property
    def successor(self) -> Edge | None:
        return self.last if self.last and self.last.edge > self.edge.edge else None

    @property
    def judged_entry(self) -> int:
        """The entry number of the latest judgement, or 0."""
        return max((each.entry for each in self.judgements.values()), default=0)


@dataclass(frozen=True)
class EdgeCount:
    passes: int
    """With those that counts and gaps have added."""
    first_seen_at: int | None = None
    """If the doubt is about what a tool had cut before it was first seen: the pass that it follows, 0 or 1."""


@router.get("/tool")
async def tool(request: Request, process: Name, tool: Name, edge: Count | None = None) -> Response:
    name = ToolBody(process=process, tool=tool, edge=edge)
    return await request.app.state.runtime.read(lambda: tool_page(request, name, typed={}))


@router.get("/tool/methods")
async def methods(request: Request, process: Name, tool: Name, edge: Count, number: Count) -> Response:
    """The tool's page fetches this once for each pass, since it takes several times as long as the page."""
    runtime = request.app.state.runtime

    def work() -> Response:
        view = view_of(runtime, ToolBody(process=process, tool=tool, edge=edge))
        said = calls.methods(runtime, view.edge, number)
        return render(request, "methods.html", edge=view.edge, methods=said, chart=signal_chart(said.get("forecast")))

    return await runtime.read(work)


def view_of(runtime: Runtime, name: ToolBody) -> EdgeView:
    """With no edge named, the tool's last."""
    database = runtime.store.database
    process = rules.of_process(database, name.process)
    with database.reading() as connection:
        _, current = edges.current(connection, name.process, name.tool)
        has_begun = current.running or current.is_inspected
        last = current if has_begun else edges.last_cut(connection, name.process, name.tool)
        edge = edges.find(connection, name.process, name.tool, name.edge or (last or current).edge)
    if edge.id is None:
        raise UnknownEdgeError(
            f"{name.process} has no record of {name.tool}, edge {edge.edge}. Search the list for it."
        )
    summary = summaries.of_edge(database, edge)
    readings, judgements = summary.readings, summary.judgements
    return EdgeView(
        edge, last, process, {each.number: each for each in readings}, {each.number: each for each in judgements}
    )


def assessment_of(
    edge: Edge | sa.Row, serving_labels: Mapping[str, str], uncounted: Mapping[str, MachineStatus]
) -> dict[str, Any]:
    """With what the pages add. It is `stale` if a model or rules gave it which no longer serve.

    It is `idle` if the tool has cut so little lately that its time by the clock has gone by.
    """
    now = msgspec.json.decode(edge.assessment)
    return now | {
        "stale": edge.assessed_by != serving_labels.get(now["process"]),
        "machine_status": uncounted[edge.machine].status if edge.machine in uncounted else None,
        "due_in_s": edge.due_in_s,
        "idle": bool(now.get("change_at")) and datetime.fromisoformat(now["change_at"]) < datetime.now(UTC),
        "needs_life": any(reason["code"] in ("no_model", "life_missing") for reason in now["reasons"]),
        "needs_count": needs_count(now),
    }


def needs_count(now: Mapping[str, Any]) -> bool:
    """Whether passes that may have gone uncounted are the first reason for the advice."""
    return [reason["code"] for reason in now["reasons"][:1]] == ["passes_missing"]


def count_of(edge: Edge) -> EdgeCount:
    if (state := checkpoints.kept_state(edge.state)) is None:  # An edge that has ended keeps no state.
        return EdgeCount(edge.last_pass)
    doubt = state.doubt if edge.edge == 1 else None
    return EdgeCount(state.passes_cut, doubt.number if doubt and doubt.number <= 1 else None)


def change_entry(edge: Edge) -> int:
    """The entry number of the change which ended the edge. 0 if a pass of a later edge ended it."""
    return edge.so_far.ending.position[-1] if edge.so_far.ending else 0


def tool_page(
    request: Request, name: ToolBody, status: int = 200, *, message: Notice | None = None, typed: Mapping[str, Any]
) -> Response:
    """`typed` is put back into the forms. With no edge named, the page follows the tool from edge to edge."""
    runtime, labels = request.app.state.runtime, {}
    with suppress(UnknownProcessError):  # The history of a removed process can still be read.
        runtime.carry_over(name.process)
        labels = calls.serving_labels(runtime, name.process)
    database, view = runtime.store.database, view_of(runtime, name)
    edge, uncounted = view.edge, machines.statuses(database, uncounted=True)
    now = assessment_of(edge, labels, uncounted) if edge.assessment else NOT_STARTED
    with database.reading() as connection:
        changed = edge if edge.end_reason else edges.find(connection, edge.process, edge.tool, edge.edge - 1)
    may_assign = request.state.is_admin and REFRESHING not in request.headers
    return render(
        request,
        "tool.html",
        status,
        name=edge.key | ({"pinned": True} if name.edge else {}),
        edge=edge,
        successor=view.successor and assessment_of(view.successor, labels, uncounted),
        process=view.process,
        now=now,
        count=count_of(edge),
        uncounted=uncounted.get(edge.machine),
        last_change=changed.end_reason and {"edge": changed.edge, "change": change_entry(changed)},
        looks=sorted([*view.readings.values(), *view.judgements.values()], key=lambda look: -look.number),
        judged_entry=view.judged_entry,
        journal=floor.journal(database, edge, JOURNAL_ENTRIES),
        chart=_chart(runtime, view, ahead=edge.running and not now["stale"]),
        load_charts=load_charts(floor.loads(database, edge, SHOWN_PASSES)),
        message=message,
        typed=typed,
        process_names=registry.editions(runtime.store) if may_assign else (),
        source=address("/tool", **name.model_dump()),
    )


def _chart(runtime: Runtime, view: EdgeView, *, ahead: bool) -> Chart | None:
    answered = floor.estimates(runtime.store.database, view.edge, CURVE_POINTS)
    readings = list(view.readings.values())
    if view.process.severe_above_um is None or not (answered or readings):
        return None
    projected = []
    if ahead:
        with suppress(BundleError):  # The rest of the page, and a tool change, need no model.
            projected = calls.projection(runtime, view.edge)
    return chart_of(answered, projected, readings, view.process.limit_um)
