"""The OpenAPI document. The calls parse their own bodies, so FastAPI can't work those out."""

import copy
import functools
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from toolwear.errors import BundleError
from toolwear.process import Process
from toolwear.store import lists, registry
from toolwear_services.http import problems
from toolwear_services.http.replies import Paged, Problem
from toolwear_services.http.schemas import ChangeBody, GapBody, MeasurementBody, PassBody, RenameBody
from toolwear_services.runtime import Runtime

REFERENCE = "#/components/schemas/{model}"
BODIES: list[type[BaseModel]] = []
"""Those that `described` has been given."""
OF_ANY_CALL = (401, 403, 404, 422, 503)
OF_A_WRITE = (400, 408, 409, 413, 415)
EXAMPLE_TOOL = "example/T1"

DESCRIPTION = """\
After every pass: how worn the tool is, what its next pass will bring, and when to change it.

Act on `action`, show `reasons[].message` to the operator, and plan by `change_in_passes`.

| `action` | What to do |
|---|---|
| `change_now` | Change the edge before its next pass. This holds until a tool change, or a look that clears it. |
| `inspect` | Have somebody look at the edge or its sensors: the answer can't be trusted. |
| `plan_change` | Get a replacement ready. |
| `no_advice` | Go by the plant's own rule. The process has neither a fixed life nor a model. |
| `continue` | Go on. |

After a 503, a time-out or a lost connection, send the same call again. Retry nothing else.

The examples are for one of this plant's processes. Trying one stores it, under the tool `example/T1`.
"""

router = APIRouter()


@router.get("/v1/openapi.json", include_in_schema=False)
async def get_document(request: Request) -> Response:
    def work() -> bytes:
        built = copy.deepcopy(document(request.app))
        for body, example in _examples(request.app.state.runtime).items():
            built["components"]["schemas"][body.__name__]["examples"] = [example]
        return msgspec.json.encode(built)

    return Response(await request.app.state.runtime.read(work), media_type="application/json")


def described(summary: str, replies: Mapping[int, type[BaseModel]], body: type[BaseModel] | None = None) -> dict:
    """The arguments of a route's decorator."""
    usual = next(iter(replies))
    words = {200: "A repeat: the stored answer." if body is PassBody else "It was there already.", usual: "Done."}
    responses: dict[int, dict[str, Any]] = {
        status: {"model": model, "description": words[status]} for status, model in replies.items()
    }
    if issubclass(replies[usual], Paged):
        responses[usual]["content"] = {"text/csv": {"schema": {"type": "string"}}}
    arguments = {"summary": summary, "status_code": usual, "responses": responses}
    if body is None:
        return arguments
    BODIES.append(body)
    content = {"application/json": {"schema": _reference(body)}}
    if issubclass(body, PassBody):
        content["multipart/form-data"] = {"schema": _form(body)}
    return arguments | {"openapi_extra": {"requestBody": {"required": True, "content": content}}}


@functools.cache
def document(app: FastAPI) -> dict[str, Any]:
    """Without examples, since those depend on the plant."""
    built = get_openapi(title="toolwear", version="1", description=DESCRIPTION, routes=app.routes)
    own = [(model, "validation") for model in dict.fromkeys([*BODIES, Problem])]
    schemas = built["components"]["schemas"] | models_json_schema(own, ref_template=REFERENCE)[1]["$defs"]  # type: ignore[arg-type]
    built["components"] = {
        "schemas": {name: schema for name, schema in schemas.items() if not name.endswith("ValidationError")},
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer", "description": "One of TOOLWEAR_API_KEYS."}},
    }
    built["security"] = [{"key": []}, {}]
    for operations in built["paths"].values():
        for method, operation in operations.items():
            statuses = sorted(OF_ANY_CALL + (() if method == "get" else OF_A_WRITE))
            operation["responses"] |= {str(status): _problem(status) for status in statuses}
    return built


def _examples(runtime: Runtime) -> dict[type[BaseModel], dict[str, Any]]:
    """For the first process that is served, in an order in which each would be taken. None if there is no process."""
    for name in registry.names(runtime.store):
        with suppress(BundleError):
            process, tool = runtime.assessors.of(name).model.process, {"process": name, "tool": EXAMPLE_TOOL}
            seen = {"wear_um": round(process.limit_um / 5)} if process.severe_above_um else {"judged": "good"}
            return {
                PassBody: tool | {"pass": 1, "cut_s": 40} | _example_values(runtime, name, process),
                MeasurementBody: tool | {"edge": 1, "pass": 1} | seen,
                GapBody: tool | {"id": "outage-1", "missed_s": 600},
                ChangeBody: tool | {"edge": 1, "reason": "other"},
                RenameBody: tool | {"to": "example/T2"},
            }
    return {}


def _example_values(runtime: Runtime, name: str, process: Process) -> dict[str, Any]:
    """Those of the process's latest pass, where it has one."""
    latest = lists.latest_pass(runtime.store.database, name)
    values = {
        "settings": {each: latest.settings.get(each, 1) if latest else 1 for each in process.settings},
        "indicators": {each: latest.indicators.get(each) if latest else 1 for each in process.indicators},
        "signals": {channel: [0.1, 0.3] for channel in process.channels},
    }
    return {kind: given for kind, given in values.items() if given}


def _reference(model: type[BaseModel]) -> dict[str, Any]:
    return {"$ref": REFERENCE.format(model=model.__name__)}


def _problem(status: int) -> dict[str, Any]:
    kinds = [f"`{name}`: {kind.title}." for name, kind in problems.KINDS.items() if kind.status == status]
    return {"description": " ".join(kinds), "content": {problems.MEDIA_TYPE: {"schema": _reference(Problem)}}}


def _form(body: type[BaseModel]) -> dict[str, Any]:
    schema = body.model_json_schema()
    fields = {name: field.get("anyOf", [field])[0] for name, field in schema["properties"].items()}
    fields = {name: field for name, field in fields.items() if name not in ("signals", "features", "earlier")}
    fields |= {
        name: {"type": "string", "description": "A JSON object, as text."} for name in ("settings", "indicators")
    }
    fields["file"] = {"type": "string", "format": "binary", "description": "Any signal file that a dataset may hold."}
    return {"type": "object", "properties": fields, "required": schema["required"], "additionalProperties": False}
