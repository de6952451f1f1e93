"""The lists of tools: by urgency, by when they are due, and those that were taken out."""

import functools
import itertools
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from natsort import natsorted
from pydantic import BaseModel, BeforeValidator, Field

from toolwear.store import floor, machines, registry, rules
from toolwear.store.machines import MachineStatus
from toolwear.words import Action
from toolwear_services import calls
from toolwear_services.http import csv_lists
from toolwear_services.http.schemas import Count, MaybeName
from toolwear_services.page import processes
from toolwear_services.page.render import REFRESHING, address, render
from toolwear_services.page.tool import assessment_of
from toolwear_services.runtime import Runtime

ROWS = 100
DUE_COLUMNS = (
    "machine", "tool", "process", "edge", "action", "change_at", "idle", "due_in_s", "change_in_passes", "life_used",
    "machine_status", "stale",
)  # fmt: skip

router = APIRouter()


class ListQuery(BaseModel):
    search: MaybeName = None
    process: MaybeName = None
    machine: MaybeName = None
    page: Count = 1

    @property
    def filters(self) -> dict[str, Any]:
        return self.model_dump(exclude={"page"}, exclude_none=True)

    @property
    def offset(self) -> int:
        return (self.page - 1) * ROWS


class RunningQuery(ListQuery):
    action: Annotated[Action | None, BeforeValidator(lambda text: text or None)] = None


class RemovedQuery(ListQuery):
    tool: MaybeName = None


class DueQuery(ListQuery):
    hours: float = Field(8, ge=0, le=24 * 366)


@router.get("/")
async def tools(request: Request, query: Annotated[RunningQuery, Query()]) -> Response:
    runtime = request.app.state.runtime

    def work() -> Response:
        runtime.carry_over(query.process)
        database, labels = runtime.store.database, calls.serving_labels(runtime, query.process)
        uncounted = machines.statuses(database, query.machine, uncounted=True)
        found = floor.most_urgent(database, query.filters, query.offset, ROWS + 1)
        return _list_page(
            request,
            "tools.html",
            query,
            [(assessment_of(row, labels, uncounted), row.received_at) for row in found],
            counts=floor.by_action(database, query.filters | {"action": None}),
            uncounted=uncounted,
            some_stale=processes.has_stale_edges(runtime, query.process, labels),
        )

    return await runtime.read(work)


@router.get("/due")
async def due(request: Request, query: Annotated[DueQuery, Query()]) -> Response:
    runtime = request.app.state.runtime

    def work() -> Response:
        uncounted = machines.statuses(runtime.store.database, query.machine, uncounted=True)
        rows = _due(runtime, query, uncounted, query.offset, ROWS + 1)
        return _list_page(
            request,
            "due.html",
            query,
            rows,
            by_machine=itertools.groupby(rows[:ROWS], key=lambda now: now["machine"]),
            uncounted=uncounted,
            as_of=datetime.now(UTC).isoformat(timespec="seconds"),
        )

    return await runtime.read(work)


@router.get("/due.csv")
async def due_as_csv(request: Request, query: Annotated[DueQuery, Query()]) -> Response:
    runtime, columns = request.app.state.runtime, [(name,) for name in DUE_COLUMNS]

    def work() -> Response:
        rows = _due(runtime, query, machines.statuses(runtime.store.database, query.machine, uncounted=True), 0, None)
        name = f"toolwear-due-within-{query.hours:g}h-of-{datetime.now(UTC):%Y-%m-%dT%H%MZ}.csv"
        text = csv_lists.header(columns) + csv_lists.rows(columns, rows)
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return Response(text.encode("utf-8-sig"), headers=headers, media_type="text/csv")  # Excel needs the mark.

    return await runtime.read(work)


@router.get("/removed")
async def removed(request: Request, query: Annotated[RemovedQuery, Query()]) -> Response:
    runtime = request.app.state.runtime

    def work() -> Response:
        rows = floor.removed(runtime.store.database, query.filters, query.offset, ROWS + 1)
        simulated = rules.simulated(runtime.store.database, (row.process for row in rows))
        return _list_page(request, "removed.html", query, rows, simulated=simulated)

    return await runtime.read(work)


def _due(
    runtime: Runtime, query: DueQuery, uncounted: Mapping[str, MachineStatus], offset: int, limit: int | None
) -> list[dict[str, Any]]:
    runtime.carry_over(query.process)
    found = floor.due(runtime.store.database, query.filters | {"hours": None}, 3600 * query.hours, offset, limit)
    labels = calls.serving_labels(runtime, query.process)
    return [assessment_of(row, labels, uncounted) for row in found]


def _list_page(request: Request, template: str, query: ListQuery, rows: Sequence[Any], **values: Any) -> Response:
    """`rows` holds one more than is shown, if there are more."""
    store, chosen, choices = request.app.state.runtime.store, query.filters, {}
    if REFRESHING not in request.headers:  # They grow with the plant, and each machine's tablet refreshes.
        known = {"process": registry.names(store), "machine": floor.machines(store.database)}
        choices = {name: in_order(frozenset(filter(None, [*known[name], chosen.get(name)]))) for name in known}
    return render(
        request,
        template,
        rows=rows[:ROWS],
        more=len(rows) > ROWS,
        page=query.page,
        filters=chosen,
        choices=choices,
        source=address(request.url.path, **chosen, page=query.page if query.page > 1 else None),
        **values,
    )


@functools.lru_cache(maxsize=8)
def in_order(names: frozenset[str]) -> tuple[str, ...]:
    """Sorting 500 machines takes longer than finding them, and they seldom change."""
    return tuple(natsorted(names))
