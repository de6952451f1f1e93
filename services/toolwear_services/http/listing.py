"""The lists under /v1, each as pages of JSON or as CSV."""

from collections.abc import AsyncIterator, Callable
from typing import Annotated, Any

import msgspec
import sqlalchemy as sa
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from toolwear.store import lists, registry, rules, summaries
from toolwear.store.lists import Page
from toolwear.store.summaries import EdgeSummary, Inspection
from toolwear.text.times import as_time
from toolwear_services import calls
from toolwear_services.http import csv_lists, replies
from toolwear_services.http.openapi import described
from toolwear_services.http.schemas import EdgesQuery, Paging, PassesQuery, ToolFilters, ToolsQuery
from toolwear_services.runtime import Runtime

CSV_ROWS_AT_ONCE = 1000

Fetch = Callable[[str | None, int], Page[Any]]
"""From a cursor and a limit. An item is JSON text, or what encodes to it."""

router = APIRouter(prefix="/v1")


@router.get("/passes", **described("List the answers as they were given", {200: replies.Assessments}))
async def get_passes(request: Request, query: Annotated[PassesQuery, Query()]) -> Response:
    """By process, tool, edge and pass. Voided passes are in the journal."""
    runtime = request.app.state.runtime

    def fetch(cursor: str | None, limit: int) -> Page[str]:
        _require_history(runtime, query.process)
        return lists.answers(runtime.store.database, query.filters(), cursor, limit)

    return await listed(request, query, replies.Assessment, fetch)


@router.get("/tools", **described("List each running edge's assessment as of now", {200: replies.Assessments}))
async def get_tools(request: Request, query: Annotated[ToolsQuery, Query()]) -> Response:
    """Readings, late passes and a new model or limit are all taken into account."""
    runtime = request.app.state.runtime

    def fetch(cursor: str | None, limit: int) -> Page[str]:
        return calls.running_edges(runtime, query.filters(), cursor, limit, by_urgency=query.order == "urgency")

    return await listed(request, query, replies.Assessment, fetch)


@router.get("/edges", **described("List every edge, ended ones too", {200: replies.Edges}))
async def get_edges(request: Request, query: Annotated[EdgesQuery, Query()]) -> Response:
    """By process, tool and edge."""
    runtime = request.app.state.runtime

    def fetch(cursor: str | None, limit: int) -> Page[dict[str, Any]]:
        _require_history(runtime, query.process)
        found = summaries.page(runtime.store.database, query.filters(), cursor, limit)
        limits_um = {
            name: rules.of_process(runtime.store.database, name).limit_um
            for name in {each.process for each in found.items}
        }
        return Page([_edge_item(each, limits_um[each.process]) for each in found.items], found.next)

    return await listed(request, query, replies.EdgeItem, fetch)


@router.get("/journal", **described("List tool changes, gaps and corrections", {200: replies.Journal}))
async def get_journal(request: Request, query: Annotated[ToolFilters, Query()]) -> Response:
    """Oldest first. Each correction holds what it took back."""
    runtime = request.app.state.runtime

    def fetch(cursor: str | None, limit: int) -> Page[dict[str, Any]]:
        _require_history(runtime, query.process)
        found = lists.journal(runtime.store.database, query.filters(), cursor, limit)
        return Page([_journal_item(row) for row in found.items], found.next)

    return await listed(request, query, replies.JournalItem, fetch)


def _require_history(runtime: Runtime, process: str | None) -> None:
    """A process that was removed keeps its history. For one that never was, the registry has the refusal."""
    if process is not None and not lists.was_registered(runtime.store.database, process):
        registry.serving(runtime.store, process)


def _edge_item(edge: EdgeSummary, limit_um: float) -> dict[str, Any]:
    outcome, advised = edge.outcome(limit_um), edge.advised
    worked_out = {
        "started_at": as_time(edge.started_at),
        "ended_at": as_time(edge.ended_at),
        "basis": advised.last.basis,
        "first_change_now": advised.first_change_now,
        "first_shadow_change_now": advised.first_shadow_change_now,
        "life_passes": outcome.passes if outcome.ended else None,
        "warned": edge.was_warned(limit_um),
        "readings": [_inspection_item(each, replies.EdgeReading) for each in edge.readings],
        "judgements": [_inspection_item(each, replies.EdgeJudgement) for each in edge.judgements],
    }
    return {
        name: worked_out[name] if name in worked_out else getattr(edge, name) for name in replies.EdgeItem.model_fields
    }


def _inspection_item(seen: Inspection, item: type[BaseModel]) -> dict[str, Any]:
    shown = {field.alias or name: getattr(seen, name) for name, field in item.model_fields.items()}
    return shown | {"at": as_time(seen.at)}


def _journal_item(row: sa.Row) -> dict[str, Any]:
    return {
        "done_at": as_time(row.posted_at),
        "at": as_time(row.at),
        "by": row.posted_by,
        "key": row.key,
        "entry": row.seq,
        "corrects": row.corrects,
        "kind": row.journal,
        "process": row.process,
        "tool": row.name,
        "edge": row.edge,
        "pass": row.number,
        "id": row.call_id,
        "detail": msgspec.json.decode(row.record),
    }


async def listed(request: Request, query: Paging, item: type[BaseModel], fetch: Fetch) -> Response:
    runtime, headers = request.app.state.runtime, {"Vary": "Accept"}

    def as_json() -> Response:
        page = fetch(query.cursor, query.limit)
        items = [msgspec.Raw(each) if isinstance(each, str) else each for each in page.items]
        return Response(msgspec.json.encode({"items": items, "next": page.next}), 200, headers, "application/json")

    if not _wants_csv(request, query):
        return await runtime.read(as_json)

    columns, is_whole = csv_lists.columns_of(item), "limit" not in request.query_params

    async def part(cursor: str | None) -> tuple[str, str | None]:
        def work() -> tuple[str, str | None]:
            page = fetch(cursor, CSV_ROWS_AT_ONCE if is_whole else query.limit)
            items = [msgspec.json.decode(each) if isinstance(each, str) else each for each in page.items]
            return csv_lists.rows(columns, items), page.next

        return await runtime.read(work)

    async def whole(text: str, cursor: str | None) -> AsyncIterator[str]:
        yield csv_lists.header(columns) + text
        while is_whole and cursor:
            text, cursor = await part(cursor)
            yield text

    # The first part is read before the reply begins, so that a refusal still has its status.
    text, cursor = await part(query.cursor)
    headers["Content-Disposition"] = f'attachment; filename="{request.url.path.rpartition("/")[2]}.csv"'
    if cursor and not is_whole:
        headers["Link"] = f'<?{request.url.include_query_params(cursor=cursor).query}>; rel="next"'
    return StreamingResponse(whole(text, cursor), 200, headers, "text/csv")


def _wants_csv(request: Request, query: Paging) -> bool:
    """By `format` or, without it, by which of the two the Accept header names first."""
    if query.format:
        return query.format == "csv"
    accepted = request.headers.get("accept", "").lower().partition("application/json")[0]
    return "text/csv" in accepted
