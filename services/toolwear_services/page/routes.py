"""The pages that only show: the lists, one tool and the value of the advice."""

import functools
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse
from natsort import natsorted
from pydantic import BaseModel, BeforeValidator

from toolwear.store import floor, registry, rules
from toolwear.words import Action
from toolwear_services import calls
from toolwear_services.http.schemas import Count, CountFromZero, MaybeName, Name, ToolBody
from toolwear_services.page import forms, processes, sign_in, tool_list, trials, value
from toolwear_services.page.render import TEMPLATES, address, render
from toolwear_services.page.tool import assessment_of, tool_page

ROWS = 100
REFRESHING = "X-Refreshing"
"""The header by which a page that is open asks only for the parts that it replaces."""

router = APIRouter(include_in_schema=False)
router.include_router(forms.router)
router.include_router(processes.router)
router.include_router(tool_list.router)
router.include_router(trials.router)
router.include_router(value.router)
router.include_router(sign_in.router)


class RemovedQuery(BaseModel):
    search: MaybeName = None
    process: MaybeName = None
    machine: MaybeName = None
    page: Count = 1

    @property
    def filters(self) -> dict[str, str]:
        return self.model_dump(exclude={"page"}, exclude_none=True)

    @property
    def offset(self) -> int:
        return (self.page - 1) * ROWS


class RunningQuery(RemovedQuery):
    action: Annotated[Action | None, BeforeValidator(lambda text: text or None)] = None


@router.get("/")
async def tools(request: Request, query: Annotated[RunningQuery, Query()]) -> Response:
    runtime = request.app.state.runtime

    def work() -> Response:
        runtime.carry_over(query.process)
        found = floor.most_urgent(runtime.store.database, query.filters, query.offset, ROWS + 1)
        labels = calls.serving_labels(runtime, query.process)
        rows = [(assessment_of(row, labels), row.received_at) for row in found]
        counts = floor.by_action(runtime.store.database, query.filters | {"action": None})
        facts = {"some_stale": processes.has_stale_edges(runtime, query.process, labels), "has_processes": bool(labels)}
        return _list_page(request, "tools.html", query, rows, counts=counts, **facts)

    return await runtime.read(work)


@router.get("/removed")
async def removed(request: Request, query: Annotated[RemovedQuery, Query()]) -> Response:
    runtime = request.app.state.runtime

    def work() -> Response:
        rows = floor.removed(runtime.store.database, query.filters, query.offset, ROWS + 1)
        simulated = rules.simulated(runtime.store.database, (row.process for row in rows))
        return _list_page(request, "removed.html", query, rows, simulated=simulated)

    return await runtime.read(work)


@router.get("/tool")
async def tool(
    request: Request, process: Name, tool: Name, edge: Count | None = None, correct: CountFromZero | None = None
) -> Response:
    """`correct` opens the form on the reading after that pass."""
    name = ToolBody(process=process, tool=tool, edge=edge)
    typed = {} if correct is None else {"measured_pass": correct, "replaces": correct}
    return await request.app.state.runtime.read(lambda: tool_page(request, name, typed=typed))


@router.get("/worker.js")
async def worker() -> Response:
    return FileResponse(TEMPLATES / "worker.js", media_type="text/javascript")


def _list_page(request: Request, template: str, query: RemovedQuery, rows: Sequence[Any], **values: Any) -> Response:
    """`rows` holds one more than is shown, if there are more."""
    store, chosen, choices = request.app.state.runtime.store, query.filters, {}
    if REFRESHING not in request.headers:  # They grow with the plant, and each machine's tablet refreshes.
        known = {"process": registry.names(store), "machine": floor.machines(store.database)}
        choices = {name: _in_order(frozenset(filter(None, [*known[name], chosen.get(name)]))) for name in known}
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
def _in_order(names: frozenset[str]) -> tuple[str, ...]:
    """Sorting 500 machines takes longer than finding them, and they seldom change."""
    return tuple(natsorted(names))
