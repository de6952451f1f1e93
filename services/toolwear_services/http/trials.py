"""The calls that start and end a trial of a longer life."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from toolwear.assessment.trials import TRIAL_EDGES
from toolwear.errors import InputError
from toolwear.store import registry, summaries, trials
from toolwear.store.tables import edges
from toolwear.store.trials import Trial
from toolwear.text.times import as_time
from toolwear_services import calls
from toolwear_services.http import bodies, guard
from toolwear_services.http.openapi import described
from toolwear_services.http.schemas import MaybeName, Name, Strict
from toolwear_services.ledger import Author
from toolwear_services.runtime import Runtime

router = APIRouter(prefix="/v1")


class TrialBody(Strict):
    process: Name
    by: MaybeName = Field(None, description="Who does it.")


class TrialItem(BaseModel):
    running: bool
    started_at: str
    by: str | None
    edges: int = Field(description="That a whole trial takes.")
    edges_done: int = Field(description="That have been on trial, and were taken out.")


class TrialReply(BaseModel):
    process: str
    trial: TrialItem | None = Field(description="The latest.")


@router.post("/trials", **described("Start a trial of a longer life", {201: TrialReply, 200: TrialReply}, TrialBody))
async def post_trial(request: Request) -> Response:
    """The next few edges run past the fixed life, with inspections. 200 if one is running. It needs an admin key."""
    guard.require_admin(request)
    body = await bodies.json_body(request, TrialBody)
    runtime, author = request.app.state.runtime, Author(body.by, request.state.key)
    is_new = await runtime.write(lambda: start_trial(runtime, body.process, author))
    return JSONResponse(await runtime.read(lambda: _reply(runtime, body.process)), 201 if is_new else 200)


@router.delete("/trials", **described("End a trial", {200: TrialReply}))
async def delete_trial(request: Request, query: Annotated[TrialBody, Query()]) -> dict[str, Any]:
    """Its running edges go by the usual advice again. What its edges have shown still counts. It needs an admin key."""
    guard.require_admin(request)
    runtime, author = request.app.state.runtime, Author(query.by, request.state.key)
    await runtime.write(lambda: end_trial(runtime, query.process, author))
    return await runtime.read(lambda: _reply(runtime, query.process))


def start_trial(runtime: Runtime, process: str, author: Author) -> bool:
    """Returns False if one is running. Edges join it as they near their change."""
    if not registry.serving(runtime.store, process).todays_process.has_fixed_life:
        raise InputError(f"{process} has no fixed life for a trial to run past. Give it a life first.", "process")
    return trials.start(runtime.store.database, process, by=author.by, key=author.key)


def end_trial(runtime: Runtime, process: str, author: Author) -> None:
    registry.serving(runtime.store, process)
    trials.end(runtime.store.database, process, by=author.by)
    for edge in summaries.where(runtime.store.database, edges.c.running, edges.c.process == process):
        if edge.on_trial:
            calls.put_on_trial(runtime, process, edge.tool, False, author)


def trial_item(trial: Trial | None) -> dict[str, Any] | None:
    if trial is None:
        return None
    began = {"started_at": as_time(trial.started_at), "by": trial.started_by}
    return {"running": trial.is_running, **began, "edges": TRIAL_EDGES, "edges_done": trial.edges_done}


def _reply(runtime: Runtime, process: str) -> dict[str, Any]:
    return {"process": process, "trial": trial_item(trials.latest(runtime.store.database, process))}
