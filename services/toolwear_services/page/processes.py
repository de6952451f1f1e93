"""The list of processes, and the page of one."""

from collections.abc import Mapping

from fastapi import APIRouter, Request, Response
from natsort import natsorted

from toolwear.store import edges, floor, registry, rules
from toolwear_services import calls
from toolwear_services.http.processes import describe_process
from toolwear_services.http.schemas import Name
from toolwear_services.page.render import address, render
from toolwear_services.runtime import Runtime

router = APIRouter()


@router.get("/processes")
async def processes(request: Request) -> Response:
    runtime, monitor = request.app.state.runtime, request.app.state.monitor

    def work() -> Response:
        database = runtime.store.database
        current = rules.of_all(database)
        served = {name: current[name] for name in natsorted(registry.names(runtime.store))}
        counts = floor.by_process_and_action(database)
        healths = monitor.latest.copy()
        return render(request, "processes.html", rules=served, by_process=counts, healths=healths, source="/processes")

    return await runtime.read(work)


@router.get("/process")
async def process(request: Request, process: Name) -> Response:
    runtime, monitor = request.app.state.runtime, request.app.state.monitor

    def work() -> Response:
        model = runtime.assessors.of(process).model
        return render(
            request,
            "process.html",
            name=process,
            process=model.process,
            described=describe_process(runtime, process),
            version=next(each for each in registry.versions(runtime.store, process) if each.version == model.version),
            health=monitor.health(process),
            counts=floor.by_action(runtime.store.database, {"process": process}),
            some_stale=has_stale_edges(runtime, process, calls.serving_labels(runtime, process)),
            source=address("/process", process=process),
        )

    return await runtime.read(work)


def has_stale_edges(runtime: Runtime, process: str | None, serving_labels: Mapping[str, str]) -> bool:
    with runtime.store.database.reading() as connection:
        in_use = edges.assessors_in_use(connection, process)
    return any(edges.is_stale(each, label) for name, label in serving_labels.items() for each in in_use[name])
