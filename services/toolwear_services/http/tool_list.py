"""The calls that take or give a whole table: the tool list, and a shop's own log of changes."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from toolwear.errors import InputError
from toolwear_services.http import bodies, guard
from toolwear_services.http.openapi import described
from toolwear_services.http.processes import AuthorQuery
from toolwear_services.http.schemas import MaybeName, Strict
from toolwear_services.shop import assigning, change_log, tool_table
from toolwear_services.shop.assigning import Plan
from toolwear_services.shop.change_log import ChangeLog

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_FORMATS = {
    "csv": (tool_table.as_csv, "text/csv"),
    "xlsx": (tool_table.as_workbook, XLSX),
    "json": (tool_table.as_json, "application/json"),
}
_TABLE = {kind: {"schema": {"type": "string", "format": "binary"}} for kind in ("text/csv", XLSX)}
_UPLOAD: dict[str, Any] = {"requestBody": {"required": True, "content": _TABLE}}

router = APIRouter(prefix="/v1")


class FormatQuery(Strict):
    format: Literal["csv", "xlsx", "json"] | None = Field(
        None, description="Left out, by the Accept header, or else CSV."
    )


class UploadQuery(AuthorQuery):
    preview: bool = Field(False, description="Reply with what would change, and change nothing.")


class ToolListQuery(UploadQuery):
    same_cutters: bool = Field(False, description="Every tool that changes its process takes its history along.")


class ChangeLogQuery(UploadQuery):
    process: MaybeName = Field(None, description="For rows that name none. Left out, the tool list has it.")


@router.get("/tool-list", summary="Download the tool list", responses={200: {"content": _TABLE}})
async def get_tool_list(request: Request, query: Annotated[FormatQuery, Query()]) -> Response:
    """A row for each tool, with the life and the costs of its process, and one for each operation that has a life."""
    runtime, kind = request.app.state.runtime, query.format
    kind = kind or ("xlsx" if XLSX in request.headers.get("accept", "") else "csv")
    write, media_type = _FORMATS[kind]
    headers = {"Content-Disposition": f'attachment; filename="tool-list.{kind}"', "Vary": "Accept"}
    return Response(await runtime.read(lambda: write(runtime.store)), 200, headers, media_type)


@router.put("/tool-list", **described("Upload the tool list", {200: Plan}), openapi_extra=_UPLOAD)
async def put_tool_list(request: Request, query: Annotated[ToolListQuery, Query()]) -> Plan:
    """Adds and changes rows, and makes their processes. With a bad row, nothing changes. It needs an admin key."""
    runtime, data = request.app.state.runtime, await _table(request)

    def work() -> Plan:
        plan = tool_table.plan_of(runtime.store, data, same_cutters=query.same_cutters)
        if not query.preview:
            assigning.carry_out(runtime, plan, by=query.by, key=request.state.key)
        return plan

    return await runtime.write(work)


@router.post(
    "/past-lives", **described("Bring in a shop's own log of changes", {200: ChangeLog}), openapi_extra=_UPLOAD
)
async def post_past_lives(request: Request, query: Annotated[ChangeLogQuery, Query()]) -> ChangeLog:
    """Each row becomes an ended edge that training learns from. The same row again adds none. It needs an admin key."""
    runtime, data = request.app.state.runtime, await _table(request)

    def work() -> ChangeLog:
        log = change_log.read(runtime.store, data, query.process)
        log.added = None if query.preview else change_log.bring_in(runtime, log, by=query.by, key=request.state.key)
        return log

    return await runtime.write(work)


async def _table(request: Request) -> bytes:
    """The body, or the `file` of a form."""
    guard.require_admin(request)
    content_type, data = request.headers.get("content-type", ""), await request.body()
    if not content_type.lower().startswith(bodies.MULTIPART):
        return data
    if upload := bodies.read_form(content_type, data)[1]:
        return upload.data
    raise InputError("The form has no file. Send it as -F file=@tools.csv.", "file")
