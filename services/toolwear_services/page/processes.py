"""The list of processes, and the page of one, where an admin edits its rules and chooses its model."""

import functools
import json
from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, Request, Response
from natsort import natsorted

from toolwear.assessment import trials
from toolwear.assessment.policy import policy_of
from toolwear.errors import BundleError, InputError
from toolwear.process import RULES, Process
from toolwear.store import edges, floor, registry, rules, tool_list
from toolwear.store.database import Database
from toolwear.store.registry import UNASSIGNED, Edition
from toolwear.text.times import as_time
from toolwear.value.evidence import lately_judged, life_evidence
from toolwear.words import Basis
from toolwear_services import calls
from toolwear_services.http.processes import change_item, describe_process, roll_back
from toolwear_services.http.schemas import Count, MaybeName, Name
from toolwear_services.page import admin
from toolwear_services.page.admin import AdminForm
from toolwear_services.page.render import Notice, address, render
from toolwear_services.runtime import Runtime
from toolwear_services.shop.tool_table import LIVES

ROWS = 50
LAST_CHANGES = 20

router = APIRouter()


@router.get("/processes")
async def processes(request: Request, search: MaybeName = None, page: Count = 1) -> Response:
    """Those that need something come first."""
    runtime, healths = request.app.state.runtime, request.app.state.monitor.latest.copy()

    def work() -> Response:
        editions, counts = registry.editions(runtime.store), floor.by_process_and_action(runtime.store.database)
        judged = lately_judged(runtime.store.database)
        rows = [
            (name, *_basis_and_need(runtime, editions[name], healths.get(name), judged.get(name)))
            for name in _in_order(tuple(editions))
            if (search or "").casefold() in name.casefold() and (name != UNASSIGNED or name in counts)
        ]
        rows.sort(key=lambda row: (row[0] != UNASSIGNED, row[2] is None))
        return render(
            request,
            "processes.html",
            rows=rows[(page - 1) * ROWS : page * ROWS],
            in_all=len(rows),
            in_need=sum(need is not None for *_, need in rows),
            editions=editions,
            by_process=counts,
            healths=healths,
            filters={"search": search} if search else {},
            page=page,
            more=len(rows) > page * ROWS,
            source=address("/processes", search=search, page=page if page > 1 else None),
        )

    return await runtime.read(work)


@router.get("/process")
async def process(request: Request, process: Name) -> Response:
    return await request.app.state.runtime.read(lambda: process_page(request, process))


@router.post("/process/rules")
async def change_rules(request: Request) -> Response:
    """`changes` holds them as JSON. Or the form's fields do, as far as they differ from what it had `shown`."""
    store = request.app.state.runtime.store

    def act(form: AdminForm) -> Response:
        name = form.name("process")
        changes = _object(form, "changes") or _edited(form.fields, _object(form, "shown"))
        before = registry.serving(store, name).todays_process
        if rules.change(store, name, changes, **form.author) == before:
            return process_page(request, name, message=Notice("note", "Nothing changed: the rules were so already."))
        return process_page(request, name, message=Notice("done", "Saved. The rules hold for running edges too."))

    return await admin.post(request, act, _refused)


@router.post("/process/model")
async def choose_model(request: Request) -> Response:
    runtime = request.app.state.runtime

    def act(form: AdminForm) -> Response:
        if "roll_back" in form.fields:
            roll_back(runtime, form.name("roll_back"), **form.author)
        else:
            registry.promote(runtime.store, form.name("promote"), **form.author)
        serving = registry.serving(runtime.store, form.name("process"))
        return process_page(request, serving.process, message=Notice("done", f"{serving.version} serves."))

    return await admin.post(request, act, _refused)


def process_page(
    request: Request, name: str, status: int = 200, *, message: Notice | None = None, typed: Mapping[str, str] = {}
) -> Response:
    """`typed` is put back into the form of the rules."""
    runtime = request.app.state.runtime
    model, database = runtime.assessors.of(name).model, runtime.store.database
    evidence = life_evidence(database, name, model)
    return render(
        request,
        "process.html",
        status,
        name=name,
        process=model.process,
        described=describe_process(runtime, name, evidence),
        evidence=evidence,
        TRIAL=trials,
        versions=registry.versions(runtime.store, name)[::-1],
        model=model.version,
        can_roll_back=len(registry.served(runtime.store, name)) > 1,
        health=request.app.state.monitor.health(name),
        counts=floor.by_action(database, {"process": name}),
        some_stale=has_stale_edges(runtime, name, calls.serving_labels(runtime, name)),
        operations=natsorted({*model.process.operations, *rules.operations_seen(database, name)}),
        shown=_texts(model.process),
        typed=typed,
        history=_history(database, name),
        message=message,
        source=address("/process", process=name),
    )


def _history(database: Database, name: str) -> list[dict[str, Any]]:
    """The latest changes of rules and of tools, the newest first."""
    changes = [(each.at, change_item(each)) for each in rules.history(database, name, LAST_CHANGES)]
    for row in tool_list.history(database, name, LAST_CHANGES):
        item = {"at": as_time(row.changed_at), "by": row.changed_by, "key": row.key, "tool": row.tool}
        changes.append((row.changed_at, item))
    return [item for _, item in sorted(changes, key=lambda change: change[0], reverse=True)]


def _refused(form: AdminForm, message: Notice, status: int) -> Response:
    return process_page(form.request, form.name("process"), status, message=message, typed=form.fields)


def _basis_and_need(runtime: Runtime, edition: Edition, health: Any, mark: object) -> tuple[Basis | None, str | None]:
    """What advises, and what most needs an engineer, if anything does."""
    try:
        assessor = runtime.assessors.of_edition(edition)
    except BundleError:
        return None, "Its model can't be loaded"
    policy = policy_of(assessor.model)
    needs = {
        "Its model can't be loaded": assessor.refusal,
        "Needs a life": policy.basis is None,
        "Its signals have drifted": health and health.verdict.status == "drifting",
        "Another life is proposed": (mark or policy.proposal) and _has_proposal(runtime, edition, mark),
    }
    return policy.basis, next((need for need, holds in needs.items() if holds), None)


@functools.lru_cache(maxsize=4096)
def _has_proposal(runtime: Runtime, edition: Edition, mark: object) -> bool:
    """It is worked out anew when the rules, the model or the `lately_judged` mark change."""
    model = runtime.assessors.of_edition(edition).model
    return life_evidence(runtime.store.database, edition.process, model).proposal is not None


def _texts(process: Process) -> dict[str, str]:
    """The rules as the form shows them. The life of an operation has a field such as `life_s:O1048`."""
    values = rules.stated(process) | {"operations": None}
    for operation, life in process.operations.items():
        values |= {f"{rule}:{operation}": value for rule, value in life.items()}
    return {field: "true" if value is True else f"{value:.15g}" for field, value in values.items() if value is not None}


def _edited(fields: Mapping[str, str], shown: Mapping[str, str]) -> dict[str, Any]:
    """Only what was edited, so that a form which has been open for long puts back no change of a colleague."""
    edited = [field for field, text in fields.items() if text != shown.get(field, "")]
    changes: dict[str, Any] = {field: fields[field] or None for field in edited if field in RULES}
    for operation in {field.partition(":")[2] for field in edited if ":" in field}:
        life = {rule: text for rule in LIVES if (text := fields.get(f"{rule}:{operation}"))}
        if not (name := operation or fields.get("operation")):
            raise InputError("The last life has no operation. Write its name as the machine sends it, such as O1048.")
        changes.setdefault("operations", {})[name] = life or None
    return changes


def _object(form: AdminForm, field: str) -> dict[str, Any]:
    try:
        return dict(json.loads(form.fields.get(field, "{}")))
    except (TypeError, ValueError):
        raise InputError("The form can't be read. Load the page again.") from None


@functools.lru_cache(maxsize=1)
def _in_order(names: tuple[str, ...]) -> list[str]:
    return natsorted(names)


def has_stale_edges(runtime: Runtime, process: str | None, serving_labels: Mapping[str, str]) -> bool:
    if runtime.is_up_to_date():
        return False
    with runtime.store.database.reading() as connection:
        in_use = edges.assessors_in_use(connection, process)
    return any(each != label for name, label in serving_labels.items() for each in in_use[name])
