"""All the pages."""

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from toolwear_services.page import forms, lists, machines, processes, sign_in, tool, tool_list, trials, value
from toolwear_services.page.render import TEMPLATES

router = APIRouter(include_in_schema=False)
for _pages in (lists, tool, machines, forms, processes, tool_list, trials, value, sign_in):
    router.include_router(_pages.router)


@router.get("/worker.js")
async def worker() -> Response:
    return FileResponse(TEMPLATES / "worker.js", media_type="text/javascript")
