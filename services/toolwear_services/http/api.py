"""The calls under /v1 that change something. Each reads its body on the event loop, and does all else in a thread."""

import functools
import io
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel

from toolwear.client import ACTION_NOW
from toolwear.store.edges import Edge
from toolwear_services import calls, logs
from toolwear_services.http import assets, bodies, listing, openapi, processes
from toolwear_services.http.openapi import described
from toolwear_services.http.replies import Assessment, Change, Renaming
from toolwear_services.http.schemas import (
    ChangeBody,
    CountBody,
    EdgeQuery,
    GapBody,
    MeasurementBody,
    PassBody,
    RenameBody,
    VoidQuery,
)
from toolwear_services.intake import take_pass
from toolwear_services.ledger import Author
from toolwear_services.runtime import Runtime


class _DirectRoute(APIRoute):
    """For a handler that takes the request and optional query parameters. With no query, FastAPI has none to check."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        checking = super().get_route_handler()

        async def handle(request: Request) -> Response:
            return await (checking if request.scope["query_string"] else self.endpoint)(request)

        return handle


intake = APIRouter(route_class=_DirectRoute)
"""Nearly every call is a pass, so the gateway tries this router's route first, and not through `include_router`."""
router = APIRouter()


@intake.post("/v1/passes", **described("Assess and store a pass", {201: Assessment, 200: Assessment}, PassBody))
async def post_pass(request: Request, explain: bool = False) -> Response:
    """The pass, its signals and its answer are durable before the reply. A repeat gets 200 and the stored answer.

    Where the answer is calmer than the tool's running edge, the header `Toolwear-Action-Now` has the edge's action.
    A repeat that may as well be a new cut, and a refusal with 409, leave the doubt `count_doubted` on the tool.
    """
    runtime, received = request.app.state.runtime, io.BytesIO()
    async for chunk in request.stream():
        received.write(chunk)

    @functools.cache
    def parsed() -> tuple[PassBody, bodies.Upload | None]:
        """So that a large upload is held only once, however often `work` is tried."""
        found = bodies.read_pass(request.headers.get("content-type", ""), received.getvalue())
        received.close()
        return found

    def work(expanded_bytes: int) -> Response:
        body, upload = parsed()
        process = calls.process_of(runtime, body)
        by = runtime.assessors.of(process)
        logs.note(model=by.model.version, **{"pass": body.number})
        arrival = bodies.arrival_of(body, upload, process, by.model.process, expanded_bytes)
        taken = take_pass(runtime.ledger, by, arrival, upload, Author(body.by, request.state.key), explain=explain)
        answer = _with_methods(runtime, taken.answer) if explain else taken.answer
        headers = {ACTION_NOW: taken.action_now} if taken.action_now else None
        return Response(answer, 201 if taken.is_new else 200, headers, media_type="application/json")

    return await runtime.write_pass(work, received.tell())


@router.delete("/v1/passes", **described("Void a pass", {200: Assessment}))
async def delete_pass(request: Request, query: Annotated[VoidQuery, Query()]) -> Response:
    """It goes to the journal and counts for nothing. Later passes that the server numbered move up by one."""
    return await _written(request, calls.void_pass, query)


@router.post("/v1/measurements", **described("Store a reading or a judgement", {200: Assessment}, MeasurementBody))
async def post_measurement(request: Request) -> Response:
    """Replies with the edge's assessment as of now. Another for the same pass replaces it, and null withdraws it."""
    return await _written(request, calls.measure, await bodies.json_body(request, MeasurementBody))


@router.post("/v1/gaps", **described("Report passes that may have gone uncounted", {200: Assessment}, GapBody))
async def post_gap(request: Request) -> Response:
    """The gap is noted on the tool's current edge, whose count may now be too low."""
    return await _written(request, calls.report_gap, await bodies.json_body(request, GapBody))


@router.post("/v1/counts", **described("Set how much the running edge has cut", {200: Assessment}, CountBody))
async def post_count(request: Request) -> Response:
    """For an edge that was put in used or reground, and after a gap. It answers any doubt about the count."""
    return await _written(request, calls.set_count, await bodies.json_body(request, CountBody))


@router.post("/v1/tool-changes", **described("End an edge", {200: Change}, ChangeBody))
async def post_tool_change(request: Request) -> Response:
    """Does nothing to an edge that has ended or has no passes. With `edge` or `id`, a retry is safe however late."""
    return await _written(request, calls.change_tool, await bodies.json_body(request, ChangeBody))


@router.delete("/v1/tool-changes", **described("Undo a tool change", {200: Change}))
async def delete_tool_change(request: Request, query: Annotated[EdgeQuery, Query()]) -> Response:
    """The passes since the change continue the edge that it ended."""
    return await _written(request, calls.undo_change, query)


@router.post("/v1/tool-renames", **described("Rename a tool", {200: Renaming}, RenameBody))
async def post_tool_rename(request: Request) -> Response:
    """All its edges, passes and readings go with it."""
    return await _written(request, calls.rename_tool, await bodies.json_body(request, RenameBody))


for other in (listing.router, processes.router, assets.router, openapi.router):
    router.include_router(other)


def _with_methods(runtime: Runtime, answer: str) -> bytes:
    """The published methods run only on request, and what they say is not stored."""
    given = msgspec.json.decode(answer)
    methods = calls.methods(runtime, Edge(given["process"], given["tool"], given["edge"]), given["pass"])
    return msgspec.json.encode(given | {"explain": given.get("explain", {}) | {"methods": methods}})


async def _written(request: Request, call: Callable[..., str | dict[str, Any]], given: BaseModel) -> Response:
    runtime = request.app.state.runtime
    reply = await runtime.write(lambda: call(runtime, given, request.state.key))
    return Response(reply if isinstance(reply, str) else msgspec.json.encode(reply), media_type="application/json")
