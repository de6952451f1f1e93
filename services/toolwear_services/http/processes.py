"""The calls about processes: their rules, what they need, and their models."""

import dataclasses
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from toolwear.assessment.policy import policy_of
from toolwear.errors import BundleError
from toolwear.store import registry, summaries
from toolwear.store.lists import Page
from toolwear.words import Basis
from toolwear_services.http.listing import listed
from toolwear_services.http.openapi import described
from toolwear_services.http.replies import Paged
from toolwear_services.http.schemas import Paging
from toolwear_services.runtime import Runtime

router = APIRouter(prefix="/v1")


class ProcessItem(BaseModel):
    """Also holds the other keys of `process.yaml`."""

    model_config = ConfigDict(extra="allow")
    process: str
    model: str
    trained: bool
    basis: Basis | None = Field(description="What its advice rests on.")
    why: str = Field(description="Why that, and nothing else.")
    proposed_life: dict[str, float] | None = Field(description="A better fixed life, as keys of `process.yaml`.")
    needs: list[str] = Field(description="What data or step would bring a model, or give it the say.")
    risk: float = Field(description="In force: as the rules give it, or else the cheapest, or else the default.")
    limit_um: float | None
    life_passes: int | None
    life_s: float | None
    sample_rate_hz: float | None
    channels: list[str]
    indicators: list[str]
    settings: list[str]
    simulated: bool


class Processes(Paged):
    items: list[ProcessItem]


@router.get("/processes", **described("List what each process needs, and its model", {200: Processes}))
async def get_processes(request: Request, query: Annotated[Paging, Query()]) -> Response:
    runtime = request.app.state.runtime

    def fetch(cursor: str | None, limit: int) -> Page[dict[str, Any]]:
        names = [name for name in registry.names(runtime.store) if name > (cursor or "")]
        items = [item for name in names[:limit] if (item := describe_process(runtime, name))]
        return Page(items, names[limit - 1] if names[limit:] else None)

    return await listed(request, query, ProcessItem, fetch)


def describe_process(runtime: Runtime, name: str) -> dict[str, Any] | None:
    """None if its model can't be loaded. The log has the cause, and the other processes are still served."""
    try:
        by = runtime.assessors.of(name)
    except BundleError:
        return None
    model, say = by.model, policy_of(by.model)
    return {
        "process": name,
        "model": model.version,
        "trained": say.learned is not None,
        "basis": say.basis,
        "why": f"{by.refusal} An earlier model serves in its place." if by.refusal else say.why,
        "proposed_life": say.proposed_life,
        "needs": [by.refusal] if by.refusal else _current_needs(runtime, name, say.needs),
        "limit_um": model.process.severe_above_um,
        **dataclasses.asdict(model.process),
        "risk": say.risk,
    }


def _current_needs(runtime: Runtime, process: str, needs: tuple[str, ...]) -> list[str]:
    """What training lacked, and how much has come in since."""
    new = summaries.learnable_since_training(runtime.store.database, process) if needs else 0
    if not new:
        return list(needs)
    edges = "1 edge has" if new == 1 else f"{new} edges have"
    step = f"{edges} been measured or judged since the last training. Run `toolwear retrain` to learn from them."
    return [step, *(f"Before these: {need}" for need in needs)]
