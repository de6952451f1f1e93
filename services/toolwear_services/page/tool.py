"""The page of one edge of a tool."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec
import sqlalchemy as sa
from fastapi import Request, Response

from toolwear.errors import BundleError
from toolwear.process import Process
from toolwear.store import edges, floor, registry, rules, summaries
from toolwear.store.edges import Edge
from toolwear.store.errors import UnknownEdgeError, UnknownProcessError
from toolwear.store.summaries import Inspection
from toolwear_services import calls
from toolwear_services.http.schemas import ToolBody
from toolwear_services.page.chart import Chart, chart_of
from toolwear_services.page.load_chart import SHOWN_PASSES, load_charts
from toolwear_services.page.render import Notice, address, render
from toolwear_services.runtime import Runtime

CURVE_POINTS = 300
NOT_STARTED = {"action": "no_advice", "stale": False}


@dataclass(frozen=True)
class EdgeView:
    """An edge, with all that its page shows and that its forms must take into account."""

    edge: Edge
    last: Edge | None
    """The tool's last edge with passes."""
    process: Process
    readings: Mapping[int, Inspection]
    judgements: Mapping[int, Inspection]
    """Both by pass."""

    @property
    def name(self) -> dict[str, Any]:
        return {"process": self.edge.process, "tool": self.edge.tool, "edge": self.edge.edge}

    @property
    def successor(self) -> Edge | None:
        """The tool's latest edge, if that is a later one and has cut."""
        return self.last if self.last and self.last.edge > self.edge.edge else None


def view_of(runtime: Runtime, name: ToolBody) -> EdgeView:
    """With no edge named, the last that has cut."""
    database = runtime.store.database
    process = rules.of_process(database, name.process)
    with database.reading() as connection:
        last = edges.last_cut(connection, name.process, name.tool)
        edge = edges.find(connection, name.process, name.tool, name.edge or (last.edge if last else 1))
    awaited = last is not None and not last.running and edge.edge == last.edge + 1
    if edge.id is None and not awaited:
        raise UnknownEdgeError(
            f"{name.process} has no record of {name.tool}, edge {edge.edge}. Search the list for it."
        )
    summary = summaries.of_edge(database, edge)
    readings, judgements = summary.readings, summary.judgements
    return EdgeView(
        edge, last, process, {each.number: each for each in readings}, {each.number: each for each in judgements}
    )


def assessment_of(edge: Edge | sa.Row, serving_labels: Mapping[str, str]) -> dict[str, Any]:
    """`stale` marks one that a model or rules gave which no longer serve."""
    now = msgspec.json.decode(edge.assessment)
    return now | {"stale": edges.is_stale(edge.assessed_by, serving_labels.get(now["process"]))}


def tool_page(
    request: Request, name: ToolBody, status: int = 200, *, message: Notice | None = None, typed: Mapping[str, Any]
) -> Response:
    """`typed` is put back into the forms. With no edge named, the page follows the tool from edge to edge."""
    runtime = request.app.state.runtime
    labels = {}
    with suppress(UnknownProcessError):  # The history of a removed process can still be read.
        runtime.carry_over(name.process)
        labels = calls.serving_labels(runtime, name.process)
    view = view_of(runtime, name)
    now = assessment_of(view.edge, labels) if view.edge.assessment else NOT_STARTED
    looks: list[Inspection] = [*view.readings.values(), *view.judgements.values()]
    return render(
        request,
        "tool.html",
        status,
        name=view.name,
        edge=view.edge,
        successor=view.successor and assessment_of(view.successor, labels),
        process=view.process,
        now=now,
        looks=sorted(looks, key=lambda look: -look.number),
        chart=_chart(runtime, view, ahead=view.edge.running and not now["stale"]),
        load_charts=load_charts(floor.loads(runtime.store.database, view.edge, SHOWN_PASSES)),
        message=message,
        typed=typed,
        process_names=registry.editions(runtime.store) if request.state.is_admin else (),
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
