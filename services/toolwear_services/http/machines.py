"""`/v1/machines`: collectors report whether each machine is counted, and anyone may ask."""

import time
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from toolwear.store import machines
from toolwear.store.lists import Page
from toolwear.store.machines import MachineStatus, Status
from toolwear.text.times import as_time
from toolwear_services.http import bodies, guard
from toolwear_services.http.listing import listed
from toolwear_services.http.openapi import described
from toolwear_services.http.replies import Paged
from toolwear_services.http.schemas import Name, Paging, Seconds, Strict

router = APIRouter(prefix="/v1")


class MachineItem(BaseModel):
    machine: str
    status: Status = Field(description="`silent` also once its collector has stopped reporting.")
    last_heard_at: str | None = Field(description="When something usable last came from the machine.")
    detail: str | None = Field(description="What is wrong, and what to do.")


class Machines(Paged):
    items: list[MachineItem]


class MachineReport(Strict):
    machine: Name
    status: Status
    heard_s_ago: Seconds | None = Field(None, description="A length of time, so that the clocks need not agree.")
    valid_for_s: Seconds = Field(60, description="With no new report within this time, the machine is `silent`.")
    detail: str | None = Field(None, max_length=500, pattern=r"^[^\x00]*$")


class MachinesBody(Strict):
    machines: list[MachineReport]


class MachinesChanged(BaseModel):
    machines: int


@router.get("/machines", **described("List whether each machine is counted", {200: Machines}))
async def get_machines(request: Request, query: Annotated[Paging, Query()]) -> Response:
    """By name. Only machines that a collector has reported are listed."""

    def fetch(cursor: str | None, limit: int) -> Page[dict[str, object]]:
        found = machines.statuses(request.app.state.runtime.store.database)
        names = sorted(name for name in found if name > (cursor or ""))
        items = [vars(found[name]) | {"last_heard_at": as_time(found[name].last_heard_at)} for name in names[:limit]]
        return Page(items, names[limit - 1] if len(names) > limit else None)

    return await listed(request, query, MachineItem, fetch)


@router.post("/machines", **described("Report whether machines are counted", {200: MachinesChanged}, MachinesBody))
async def post_machines(request: Request) -> MachinesChanged:
    """The collector does this every few seconds."""
    body = await bodies.json_body(request, MachinesBody)
    runtime, now, reports = request.app.state.runtime, time.time(), []
    for each in body.machines:
        heard_at = None if each.heard_s_ago is None else now - each.heard_s_ago
        reports.append((MachineStatus(each.machine, each.status, heard_at, each.detail), now + each.valid_for_s))
    await runtime.write(lambda: machines.report(runtime.store.database, reports))
    return MachinesChanged(machines=len(reports))


@router.delete("/machines", **described("Forget a machine that is no longer followed", {200: MachinesChanged}))
async def delete_machine(request: Request, machine: Name) -> MachinesChanged:
    """Its tools keep their history. It needs an admin key, since it ends a warning."""
    guard.require_admin(request)
    runtime = request.app.state.runtime
    return MachinesChanged(machines=await runtime.write(lambda: machines.forget(runtime.store.database, machine)))
