"""The list of machines, and the page of one, on which several of its tools are dealt with at once."""

from collections.abc import Mapping

import msgspec
from fastapi import APIRouter, Request, Response
from natsort import natsorted

from toolwear.store import floor, machines
from toolwear_services import calls
from toolwear_services.http.schemas import Count, Name
from toolwear_services.page.lists import ROWS, in_order
from toolwear_services.page.render import Notice, address, render
from toolwear_services.page.tool import assessment_of, count_of

MOST_TOOLS = 400
"""The most urgent of a machine are shown."""

router = APIRouter()


@router.get("/machines")
async def all_machines(request: Request, page: Count = 1) -> Response:
    """Those that are not counted come first."""
    database = request.app.state.runtime.store.database

    def work() -> Response:
        statuses = machines.statuses(database)
        names = in_order(frozenset([*statuses, *floor.machines(database)]))
        ordered = sorted(names, key=lambda name: name not in statuses or statuses[name].status == "ok")
        shown = ordered[(page - 1) * ROWS : page * ROWS]
        facts = {"statuses": statuses, "counts": floor.by_machine_and_action(database, shown)}
        paging = {"page": page, "more": len(names) > page * ROWS, "source": address("/machines", page=page)}
        return render(request, "machines.html", 200, names=shown, **facts, **paging)

    return await request.app.state.runtime.read(work)


@router.get("/machine")
async def machine(request: Request, machine: Name) -> Response:
    return await request.app.state.runtime.read(lambda: machine_page(request, machine, typed={}))


def machine_page(
    request: Request, machine: str, status: int = 200, *, message: Notice | None = None, typed: Mapping[str, str]
) -> Response:
    """Its tools are in the order of their names, so that none moves under a finger."""
    runtime = request.app.state.runtime
    runtime.carry_over()
    database, labels = runtime.store.database, calls.serving_labels(runtime, None)
    found = floor.on_machine(database, machine, MOST_TOOLS + 1)
    uncounted = machines.statuses(database, machine, uncounted=True)
    rows = [
        assessment_of(edge, labels, uncounted)
        | {"row": f"-{edge.id}", "named": msgspec.json.encode(edge.key).decode(), "count": count_of(edge)}
        for edge in natsorted(found[:MOST_TOOLS], key=lambda edge: edge.tool)
    ]
    return render(
        request,
        "machine.html",
        status,
        machine=machine,
        state=machines.statuses(database, machine).get(machine),
        rows=rows,
        more=len(found) > MOST_TOOLS,
        message=message,
        typed=typed,
        source=address("/machine", machine=machine),
    )
