"""The calls under /v1. Each reads its body on the event loop, and leaves all other work to a thread."""

import dataclasses
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Request, Response

from toolwear.errors import BundleError
from toolwear.store import lists, registry
from toolwear_services import calls, logs
from toolwear_services.http import bodies
from toolwear_services.http.openapi import described
from toolwear_services.http.schemas import (
    Assessment,
    Assessments,
    Change,
    ChangeBody,
    MeasurementBody,
    Paging,
    PassBody,
    PassesQuery,
    Processes,
    ToolsQuery,
)
from toolwear_services.runtime import Runtime

router = APIRouter(prefix="/v1")


@router.post("/passes", **described("Assess and store a pass", {201: Assessment, 200: Assessment}, PassBody))
async def post_pass(request: Request, explain: bool = False) -> Response:
    """The pass, its signals and its answer are durable before the reply. A repeat gets 200 and the stored answer."""
    runtime, data = _runtime(request), await request.body()

    def work() -> Response:
        body, upload = bodies.read_pass(request.headers.get("content-type", ""), data)
        logs.note(process=body.process, tool=body.tool, **{"pass": body.number})
        assessor = runtime.assessors.of(body.process)
        logs.note(model=assessor.model.version)
        arrival = bodies.arrival_of(body, upload, assessor.model.process)
        created, answer = runtime.ledger.take_pass(assessor, arrival, upload, explain=explain)
        return _json(answer, 201 if created else 200)

    return await runtime.write(work)


@router.get("/passes", **described("List the answers as they were given", {200: Assessments}))
async def get_passes(request: Request, query: Annotated[PassesQuery, Query()]) -> Response:
    """By process, tool, edge and pass."""
    runtime = _runtime(request)

    def work() -> Response:
        if query.process is not None:
            registry.serving(runtime.store, query.process)
        return _listed(lists.answers(runtime.store.database, query.filters(), query.cursor, query.limit))

    return await runtime.read(work)


@router.get("/tools", **described("List each running edge's assessment as of now", {200: Assessments}))
async def get_tools(request: Request, query: Annotated[ToolsQuery, Query()]) -> Response:
    """By process and tool. Measurements, late passes and a new model or limit are all taken into account."""
    runtime = _runtime(request)

    def work() -> Response:
        # Upkeep does this too, but a list that follows a promotion should not have to wait for it.
        runtime.carry_over(query.process)
        return _listed(lists.running(runtime.store.database, query.filters(), query.cursor, query.limit))

    return await runtime.read(work)


@router.post("/measurements", **described("Store measured wear", {200: Assessment}, MeasurementBody))
async def post_measurement(request: Request) -> Response:
    """Replies with the edge's assessment as of now. A repeat replaces the reading, and null withdraws it."""
    runtime = _runtime(request)
    body = bodies.read_json(MeasurementBody, request.headers.get("content-type", ""), await request.body())
    return _json(await runtime.write(lambda: calls.measure(runtime, body)))


@router.post("/tool-changes", **described("End an edge", {200: Change}, ChangeBody))
async def post_tool_change(request: Request) -> Response:
    """Does nothing to an edge that has ended or has no passes. Name `edge`, and a retry is safe however late."""
    runtime = _runtime(request)
    body = bodies.read_json(ChangeBody, request.headers.get("content-type", ""), await request.body())
    return _json(msgspec.json.encode(await runtime.write(lambda: calls.change_tool(runtime, body))))


@router.get("/processes", **described("List what each process needs, and its model", {200: Processes}))
async def get_processes(request: Request, query: Annotated[Paging, Query()]) -> Response:
    runtime, cursor, limit = _runtime(request), query.cursor, query.limit

    def work() -> Response:
        names = [name for name in registry.names(runtime.store) if name > (cursor or "")]
        items = [item for name in names[:limit] for item in _described_process(runtime, name)]
        return _json(msgspec.json.encode({"items": items, "next": names[limit - 1] if names[limit:] else None}))

    return await runtime.read(work)


def _described_process(runtime: Runtime, name: str) -> list[dict[str, Any]]:
    try:
        model = runtime.assessors.of(name).model
    except BundleError:
        return []  # The log has the cause, and the other processes are still served.
    bundle, process = model.bundle, model.process
    facts = {"model": model.version, "trained": bundle.estimator is not None, "needs": bundle.needs}
    return [{"process": name, **facts, "limit_um": process.severe_above_um, **dataclasses.asdict(process)}]


def _runtime(request: Request) -> Runtime:
    return request.app.state.runtime


def _json(content: str | bytes, status: int = 200) -> Response:
    return Response(content, status, media_type="application/json")


def _listed(page: lists.Page) -> Response:
    return _json(msgspec.json.encode({"items": [msgspec.Raw(item) for item in page.items], "next": page.next}))
