"""The list of tools, one tool, its forms, and signing in."""

from collections.abc import Awaitable, Callable
from typing import Any, get_args
from urllib.parse import urlencode

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from natsort import natsorted

from toolwear.errors import ToolwearError
from toolwear.store import edges, lists, registry
from toolwear.store.errors import UnknownEdgeError
from toolwear_services import calls, settings
from toolwear_services.http import bodies, guard, problems
from toolwear_services.http.schemas import ChangeBody, ChangeReason, Count, MaybeName, MeasurementBody, Name, ToolBody
from toolwear_services.page import chart
from toolwear_services.page.render import render
from toolwear_services.runtime import Runtime

ROWS = 100
CURVE_POINTS = 300
SIGNED_IN_FOR_S = 400 * 86_400
NOTICES = {
    "measured": "The measurement is saved.",
    "withdrawn": "The measurement is withdrawn.",
    "changed": "The tool change is saved.",
}

router = APIRouter(include_in_schema=False)


@router.get("/")
async def tools(request: Request, process: MaybeName = None, machine: MaybeName = None, page: Count = 1) -> Response:
    runtime, filters = request.app.state.runtime, {"process": process, "machine": machine}

    def work() -> Response:
        runtime.carry_over(process)
        rows = lists.most_urgent(runtime.store.database, filters, (page - 1) * ROWS, ROWS + 1)
        return render(
            "tools.html",
            rows=[(msgspec.json.decode(row.assessment), row.received_at) for row in rows[:ROWS]],
            more=len(rows) > ROWS,
            page=page,
            filters={name: value for name, value in filters.items() if value},
            processes=registry.names(runtime.store),
            machines=natsorted({*lists.machines(runtime.store.database), *filter(None, [machine])}),
        )

    return await _shown(request, runtime.read(work))


@router.get("/tool")
async def tool(request: Request, process: Name, tool: Name, edge: Count | None = None, done: str = "") -> Response:
    runtime, name = request.app.state.runtime, ToolBody(process=process, tool=tool, edge=edge)
    return await _shown(request, runtime.read(lambda: _tool_page(runtime, name, notice=NOTICES.get(done))))


@router.post("/tool/measurement")
async def measurement(request: Request) -> Response:
    def submit(runtime: Runtime, fields: dict[str, Any]) -> str:
        withdrawn = fields.pop("withdraw", None)
        calls.measure(runtime, bodies.validate(MeasurementBody, fields | ({"wear_um": None} if withdrawn else {})))
        return "withdrawn" if withdrawn else "measured"

    return await _submitted(request, submit)


@router.post("/tool/change")
async def change(request: Request) -> Response:
    def submit(runtime: Runtime, fields: dict[str, Any]) -> str:
        calls.change_tool(runtime, bodies.validate(ChangeBody, fields))
        return "changed"

    return await _submitted(request, submit)


@router.post(guard.SIGN_IN)
async def sign_in(request: Request) -> Response:
    key = (await _fields(request)).get("key", "").strip()
    if not guard.matches(key, settings.current().keys):
        return render("sign_in.html", 401, error="The server doesn't know that key.")
    reply = RedirectResponse("/", 303)
    secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    reply.set_cookie(guard.COOKIE, guard.session_of(key), SIGNED_IN_FOR_S, secure=secure, httponly=True)
    return reply


async def _submitted(request: Request, submit: Callable[[Runtime, dict[str, Any]], str]) -> Response:
    runtime, fields = request.app.state.runtime, await _fields(request)

    def work() -> Response:
        name = bodies.validate(ToolBody, fields)
        try:
            done = submit(runtime, fields)
        except ToolwearError as error:
            return _tool_page(runtime, name, _status(error), error=str(error), typed=fields)
        return RedirectResponse(f"/tool?{urlencode(name.model_dump(exclude_none=True) | {'done': done})}", 303)

    return await _shown(request, runtime.write(work))


def _tool_page(runtime: Runtime, name: ToolBody, status: int = 200, **values: Any) -> Response:
    runtime.carry_over(name.process)
    with runtime.store.database.reading() as connection:
        last = edges.last_cut(connection, name.process, name.tool)
        edge = edges.find(connection, name.process, name.tool, name.edge or (last.edge if last else 1))
    if edge.id is None:
        raise UnknownEdgeError(f"{name.process} has no record of {name.tool}, edge {edge.edge}. Check the name.")
    now = msgspec.json.decode(edge.assessment)
    answers, measurements = lists.curve(runtime.store.database, edge, CURVE_POINTS)
    values |= {"now": now, "edge": edge, "last": last, "measurements": measurements, "reasons": get_args(ChangeReason)}
    return render(
        "tool.html", status, chart=chart.chart_of(answers, measurements, now["limit_um"]), box=chart, **values
    )


async def _fields(request: Request) -> dict[str, Any]:
    return bodies.read_form(request.headers.get("content-type", ""), await request.body())[0]


async def _shown(request: Request, page: Awaitable[Response]) -> Response:
    try:
        return await page
    except ToolwearError as error:
        passing = _status(error) == 503 and request.method == "GET"
        return render("error.html", _status(error), error=str(error), retry=passing and f"?{request.url.query}")


def _status(error: ToolwearError) -> int:
    return problems.KINDS[problems.kind_of(error)].status
