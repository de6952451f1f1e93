"""The OpenAPI document. The calls parse their own bodies, so FastAPI can't work those out."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from toolwear_services.http import problems
from toolwear_services.http.schemas import ChangeBody, MeasurementBody, PassBody, Problem

REFERENCE = "#/components/schemas/{model}"
OF_ANY_CALL = (401, 403, 404, 422, 503)
OF_A_POST = (400, 408, 409, 413, 415)


def described(summary: str, replies: Mapping[int, type[BaseModel]], body: type[BaseModel] | None = None) -> dict:
    """The arguments of a route's decorator."""
    usual = next(iter(replies))
    words = {200: "A repeat: the stored answer.", usual: "Done."}
    responses = {status: {"model": model, "description": words[status]} for status, model in replies.items()}
    arguments = {"summary": summary, "status_code": usual, "responses": responses}
    if body is None:
        return arguments
    content = {"application/json": {"schema": _reference(body)}}
    if body is PassBody:
        content["multipart/form-data"] = {"schema": _form()}
    return arguments | {"openapi_extra": {"requestBody": {"required": True, "content": content}}}


def document(app: FastAPI) -> dict[str, Any]:
    built = get_openapi(title="toolwear", version="1", description=app.description, routes=app.routes)
    own = [(model, "validation") for model in (PassBody, MeasurementBody, ChangeBody, Problem)]
    schemas = built["components"]["schemas"] | models_json_schema(own, ref_template=REFERENCE)[1]["$defs"]  # type: ignore[arg-type]
    built["components"] = {
        "schemas": {name: schema for name, schema in schemas.items() if not name.endswith("ValidationError")},
        "securitySchemes": {"key": {"type": "http", "scheme": "bearer", "description": "One of TOOLWEAR_API_KEYS."}},
    }
    built["security"] = [{"key": []}, {}]
    for operations in built["paths"].values():
        for method, operation in operations.items():
            statuses = sorted(OF_ANY_CALL + (OF_A_POST if method == "post" else ()))
            operation["responses"] |= {str(status): _problem(status) for status in statuses}
    return built


def _reference(model: type[BaseModel]) -> dict[str, Any]:
    return {"$ref": REFERENCE.format(model=model.__name__)}


def _problem(status: int) -> dict[str, Any]:
    kinds = [f"`{name}`: {kind.title}." for name, kind in problems.KINDS.items() if kind.status == status]
    return {"description": " ".join(kinds), "content": {problems.MEDIA_TYPE: {"schema": _reference(Problem)}}}


def _form() -> dict[str, Any]:
    schema = PassBody.model_json_schema()
    fields = {name: field.get("anyOf", [field])[0] for name, field in schema["properties"].items() if name != "signals"}
    fields |= {
        name: {"type": "string", "description": "A JSON object, as text."} for name in ("settings", "indicators")
    }
    fields["file"] = {"type": "string", "format": "binary", "description": "Any signal file that a dataset may hold."}
    return {"type": "object", "properties": fields, "required": schema["required"], "additionalProperties": False}
