"""The calls about processes: their rules, what they need, and their models."""

import dataclasses
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from toolwear.assessment.policy import policy_of
from toolwear.errors import BundleError
from toolwear.process import Process
from toolwear.process_file import Rules
from toolwear.store import registry, rules, summaries
from toolwear.store.errors import ConflictError
from toolwear.store.lists import Page
from toolwear.text.times import as_time
from toolwear.value.evidence import LifeEvidence, life_evidence
from toolwear.words import Basis
from toolwear_services.http import bodies, guard
from toolwear_services.http.listing import listed
from toolwear_services.http.openapi import described
from toolwear_services.http.replies import Paged
from toolwear_services.http.schemas import MaybeName, Name, Paging, Strict
from toolwear_services.http.trials import TrialItem, trial_item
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
    needs: list[str] = Field(description="What data or step would bring a model, or let it advise.")
    risk: float = Field(description="In force: as the rules give it, or else the cheapest, or else the default.")
    limit_um: float | None
    life_passes: int | None
    life_s: float | None
    sample_rate_hz: float | None
    channels: list[str]
    indicators: list[str]
    settings: list[str]
    simulated: bool
    rules: dict[str, Any] = Field(description="Those in force, as PUT takes them.")
    proposal: dict[str, Any] | None = Field(description="The rules to PATCH, for a better fixed life.")
    trial: TrialItem | None = Field(description="The latest trial of a longer life.")


class Processes(Paged):
    items: list[ProcessItem]


class AuthorQuery(Strict):
    by: MaybeName = Field(None, description="Who does it, for the history.")


class _AnyRules(AuthorQuery):
    """`RulesBody` as it came, with its nulls. The store checks the rules."""

    model_config = ConfigDict(extra="allow")


class RulesBody(Rules):
    """Null resets a rule."""

    by: MaybeName = None


class ModelBody(AuthorQuery):
    model: str = Field(pattern=r"^[^\x00-\x1f]+$", description="A version, as GET /v1/models lists it.")


class ProcessQuery(Strict):
    process: Name


class ModelItem(BaseModel):
    model: str
    serving: bool
    registered_at: str
    edges: int = Field(description="That it was trained on.")
    mae_um: float | None
    verdict: str


class Models(BaseModel):
    items: list[ModelItem]


class RuleChangeItem(BaseModel):
    at: str
    by: str | None
    key: str | None = Field(description="The fingerprint of the key that was used.")
    before: dict[str, Any] | None = Field(description="The rules that changed, as they were. Null for the first entry.")
    after: dict[str, Any]
    model: str | None = Field(description="After a promotion or a rollback, the version that serves.")


class RuleChanges(BaseModel):
    items: list[RuleChangeItem]


@router.get("/processes", **described("List what each process needs, and its model", {200: Processes}))
async def get_processes(request: Request, query: Annotated[Paging, Query()]) -> Response:
    runtime = request.app.state.runtime

    def fetch(cursor: str | None, limit: int) -> Page[dict[str, Any]]:
        names = [name for name in registry.names(runtime.store) if name > (cursor or "")]
        items = []
        for name in names[:limit]:
            with suppress(BundleError):  # The log has the cause, and the other processes are still served.
                items.append(describe_process(runtime, name))
        return Page(items, names[limit - 1] if names[limit:] else None)

    return await listed(request, query, ProcessItem, fetch)


@router.get("/processes/{name:path}", **described("Show a process, with its rules", {200: ProcessItem}))
async def get_process(request: Request, name: Name) -> Response:
    runtime = request.app.state.runtime
    return await runtime.read(lambda: _reply(runtime, name))


@router.put(
    "/processes/{name:path}",
    **described("Make a counted process, or replace its rules", {201: ProcessItem, 200: ProcessItem}, RulesBody),
)
async def put_process(request: Request, name: Name) -> Response:
    """201 if it is new. Rules that are left out are reset. It needs an admin key."""
    runtime, body = request.app.state.runtime, await _admins_body(request, _AnyRules)

    def work() -> Response:
        is_new = rules.replace(runtime.store, name, body.model_extra or {}, by=body.by, key=request.state.key)
        return _reply(runtime, name, 201 if is_new else 200)

    return await runtime.write(work)


@router.patch("/processes/{name:path}", **described("Change some rules", {200: ProcessItem}, RulesBody))
async def patch_process(request: Request, name: Name) -> Response:
    """Only those that it names change, and of `operations` only those that it names. It needs an admin key."""
    runtime, body = request.app.state.runtime, await _admins_body(request, _AnyRules)

    def work() -> Response:
        rules.change(runtime.store, name, body.model_extra or {}, by=body.by, key=request.state.key)
        return _reply(runtime, name)

    return await runtime.write(work)


@router.get("/rule-changes", **described("List who changed the rules of a process, and when", {200: RuleChanges}))
async def get_rule_changes(request: Request, query: Annotated[ProcessQuery, Query()]) -> dict[str, Any]:
    """Oldest first, with promotions and rollbacks."""
    runtime = request.app.state.runtime

    def work() -> list[dict[str, Any]]:
        rules.of_process(runtime.store.database, query.process)
        return [change_item(each) for each in rules.history(runtime.store.database, query.process)]

    return {"items": await runtime.read(work)}


@router.get("/models", **described("List the models of a process", {200: Models}))
async def get_models(request: Request, query: Annotated[ProcessQuery, Query()]) -> dict[str, Any]:
    runtime = request.app.state.runtime
    versions = await runtime.read(lambda: registry.versions(runtime.store, query.process))
    return {
        "items": [
            vars(each) | {"model": each.version, "edges": each.tools, "registered_at": as_time(each.registered_at)}
            for each in versions
        ]
    }


@router.post("/promotions", **described("Serve a registered model", {200: ProcessItem}, ModelBody))
async def post_promotion(request: Request) -> Response:
    """It needs an admin key."""
    runtime, body = request.app.state.runtime, await _admins_body(request, ModelBody)

    def work() -> Response:
        registry.promote(runtime.store, body.model, by=body.by, key=request.state.key)
        return _reply(runtime, body.model.rpartition(":")[0])

    return await runtime.write(work)


@router.delete("/promotions", **described("Roll a model back", {200: ProcessItem}))
async def delete_promotion(request: Request, query: Annotated[ModelBody, Query()]) -> Response:
    """The model that served before it serves again. It needs an admin key."""
    guard.require_admin(request)
    runtime = request.app.state.runtime
    return await runtime.write(lambda: _reply(runtime, roll_back(runtime, query.model, query.by, request.state.key)))


def roll_back(runtime: Runtime, version: str, by: str | None, key: str | None) -> str:
    """Returns the process. The caller names the version, so that a repeat can't roll back the next one too."""
    name = version.rpartition(":")[0]
    if (serving := registry.serving(runtime.store, name).version) != version:
        raise ConflictError(f"{version} does not serve, so nothing was rolled back. {serving} serves.", "model")
    registry.rollback(runtime.store, name, by=by, key=key)
    return name


def change_item(change: rules.Change) -> dict[str, Any]:
    before = change.before and rules.differences(change.after, change.before)
    after = rules.differences(change.before or Process(), change.after)
    return vars(change) | {"at": as_time(change.at), "before": before, "after": after}


async def _admins_body(request: Request, kind: type[bodies.Body]) -> bodies.Body:
    guard.require_admin(request)
    return await bodies.json_body(request, kind)


def _reply(runtime: Runtime, name: str, status: int = 200) -> Response:
    return Response(msgspec.json.encode(describe_process(runtime, name)), status, media_type="application/json")


def describe_process(runtime: Runtime, name: str, evidence: LifeEvidence | None = None) -> dict[str, Any]:
    by = runtime.assessors.of(name)
    model, policy = by.model, policy_of(by.model)
    evidence = evidence or life_evidence(runtime.store.database, name, model)
    proposal, needs = evidence.proposal, _current_needs(runtime, name, policy.needs)
    changes = proposal.changes if proposal else {}
    return {
        "process": name,
        "model": model.version,
        "trained": policy.learned is not None,
        "basis": policy.basis,
        "why": f"{by.refusal} An earlier model serves in its place." if by.refusal else policy.why,
        "proposed_life": {key: life for key, life in changes.items() if key != "operations"} or None,
        "needs": [by.refusal] if by.refusal else [proposal.message, *needs] if proposal else needs,
        "limit_um": model.process.severe_above_um,
        **dataclasses.asdict(model.process),
        "risk": policy.risk,
        "rules": rules.rules_of(model.process),
        "proposal": changes or None,
        "trial": trial_item(evidence.trial),
    }


def _current_needs(runtime: Runtime, process: str, needs: tuple[str, ...]) -> list[str]:
    """What training lacked, and how much has come in since."""
    new = summaries.learnable_since_training(runtime.store.database, process) if needs else 0
    if not new:
        return list(needs)
    edges = "1 edge has" if new == 1 else f"{new} edges have"
    step = f"{edges} been measured or judged since the last training. Run `toolwear retrain` to learn from them."
    return [step, *(f"Before these: {need}" for need in needs)]
