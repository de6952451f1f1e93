"""Errors as RFC 9457 problem details."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from msgspec import json
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.routing import Match, Mount

from toolwear.errors import BundleError, InputError, TooLargeError, ToolwearError
from toolwear.store.errors import (
    ConflictError,
    OvertakenError,
    UnavailableError,
    UnknownEdgeError,
    UnknownPassError,
    UnknownProcessError,
    WhichEdgeError,
)
from toolwear.text.names import suggestion
from toolwear_services import logs
from toolwear_services.page.errors import error_page
from toolwear_services.settings import RETRY_AFTER_S

MEDIA_TYPE = "application/problem+json"
LONGEST_DETAIL = 2000
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
PAGES_OF_THE_API = ("/v1/drift/report",)


@dataclass(frozen=True)
class Kind:
    status: int
    title: str
    remedy: str


KINDS = {
    "malformed": Kind(400, "The body can't be parsed", "Send one JSON object, or a form."),
    "unauthorized": Kind(401, "A key is needed", "Send the header `Authorization: Bearer KEY`."),
    "forbidden": Kind(403, "The call comes from elsewhere", "Set TOOLWEAR_API_KEYS on the server, and send a key."),
    "read-only": Kind(403, "The key may only read", "Send one of TOOLWEAR_API_KEYS."),
    "admin-only": Kind(403, "An admin key is needed", "Send one of TOOLWEAR_ADMIN_KEYS."),
    "not-found": Kind(404, "There is no such call", "See /docs for the calls."),
    "unknown-process": Kind(404, "There is no such process", "Name one that GET /v1/processes lists."),
    "unknown-edge": Kind(404, "There is no such edge", "Name the edge that the tool's answers give."),
    "unknown-pass": Kind(404, "There is no such pass", "Name one that GET /v1/passes lists."),
    "method-not-allowed": Kind(405, "The call takes another method", "Use one that the Allow header lists."),
    "timeout": Kind(408, "The body stopped arriving", "Send the call again."),
    "conflict": Kind(409, "The call contradicts what is stored", "Do as `detail` says."),
    "which-edge": Kind(409, "The measurement needs its edge", "Send it again with one of `edges` as `edge`."),
    "too-large": Kind(413, "The call is past a limit", "Send a shorter record, or a binary file such as .npy."),
    "unsupported-type": Kind(415, "The body is of another type", "Send `Content-Type: application/json`."),
    "invalid": Kind(422, "A field can't be used", "Mend the field as `detail` says, and send the call again."),
    "internal": Kind(500, "The server failed", "Look for the request id in the server's log, and report it."),
    "unavailable": Kind(503, "A part of the service is down or full", "Send the same call again after Retry-After."),
    "busy": Kind(503, "Too many calls are waiting", "Send the same call again after Retry-After."),
}

_KIND_OF = {
    ConflictError: "conflict",
    WhichEdgeError: "which-edge",
    UnknownProcessError: "unknown-process",
    UnknownEdgeError: "unknown-edge",
    UnknownPassError: "unknown-pass",
    TooLargeError: "too-large",
    OvertakenError: "busy",
    UnavailableError: "unavailable",
    BundleError: "unavailable",
}


class RefusedError(InputError):
    """A call that is refused for how it was sent, not for what it says."""

    def __init__(self, kind: str, message: str, field: str | None = None) -> None:
        super().__init__(message, field)
        self.kind = kind


def kind_of(error: ToolwearError) -> str:
    return error.kind if isinstance(error, RefusedError) else _KIND_OF.get(type(error), "invalid")


def problem(name: str, detail: str, field: str | None = None, **more: Any) -> Response:
    kind = KINDS[name]
    logs.note(problem=name, field=field and _printable(field))
    body = {
        "type": f"urn:toolwear:problem:{name}",
        "title": kind.title,
        "status": kind.status,
        "detail": _printable(detail),
        "field": field and _printable(field),
        "remedy": kind.remedy,
        "request_id": logs.request_id(),
    }
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": str(RETRY_AFTER_S)}}.get(kind.status, {})
    return Response(json.encode(body | more), kind.status, headers, MEDIA_TYPE)


def refusal(call: HTTPConnection, name: str, detail: str, field: str | None = None, **more: Any) -> Response:
    """A page for a person whose browser asked for one, or who must sign in. Else problem details."""
    path, status = call.scope["path"], KINDS[name].status
    a_page = not path.startswith("/v1/") or path in PAGES_OF_THE_API
    if "text/html" in call.headers.get("accept", "") and (a_page or name == "unauthorized"):
        logs.note(problem=name)
        return error_page(call, status, _printable(detail))
    return problem(name, detail, field, **more)


def methods_at(app: FastAPI, path: str) -> list[str]:
    """The methods of all the routes at a path. Starlette's own 405 lists only those of the first."""
    routes = [route for route in app.routes if not isinstance(route, Mount)]

    def routed(method: str) -> bool:
        scope = {"type": "http", "method": method, "path": path, "headers": []}
        return any(route.matches(scope)[0] is Match.FULL for route in routes)

    methods = [method for method in METHODS if routed(method)]
    return sorted([*methods, "HEAD"] if "GET" in methods else methods)


def invalid(errors: Sequence[Mapping[str, Any]], known: Sequence[str] = ()) -> InputError:
    """Pydantic's complaints as one error. An unknown field leads, since a misspelling also leaves one missing."""
    errors = sorted(errors, key=lambda error: error["type"] != "extra_forbidden")
    fields = [next((str(part) for part in error["loc"] if part != "query"), "") for error in errors]
    sentences = []
    for field, error in zip(fields[:5], errors, strict=False):
        if error["type"] == "extra_forbidden":
            sentences.append(f"The field {field} is unknown.{suggestion(field, known)} Remove it, or see /docs.")
        elif error["type"] == "missing":
            sentences.append(f"The field {field} is missing. Add it.")
        else:
            sentences.append(f"{field}: {error['msg'].removeprefix('Value error, ')}.")
    return InputError(" ".join(sentences), fields[0] or None)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(ToolwearError)
    async def refused(request: Request, error: ToolwearError) -> Response:
        kind = kind_of(error)
        if KINDS[kind].status >= 500:
            logs.note(cause=str(error))
        more = {"edges": error.edges} if isinstance(error, WhichEdgeError) else {}
        return refusal(request, kind, str(error), getattr(error, "field", None), **more)

    @app.exception_handler(RequestValidationError)
    async def bad_query(request: Request, error: RequestValidationError) -> Response:
        return await refused(request, invalid(error.errors()))

    @app.exception_handler(HTTPException)
    async def no_route(request: Request, error: HTTPException) -> Response:
        detail = f"There is no {request.method} {request.url.path}."
        if error.status_code != 405:
            return refusal(request, "not-found", detail)
        reply = refusal(request, "method-not-allowed", detail)
        reply.headers["Allow"] = ", ".join(methods_at(app, request.scope["path"]) or ["GET", "HEAD"])
        return reply

    @app.exception_handler(Exception)
    async def failed(request: Request, _: Exception) -> Response:
        return refusal(request, "internal", "The server failed on this call.")

    @app.exception_handler(ClientDisconnect)
    async def hung_up(_: Request, __: ClientDisconnect) -> Response:
        return problem("timeout", "The connection closed before the whole body had come.")


def _printable(text: str) -> str:
    """Messages quote the caller, whose text may be long, or not Unicode."""
    return text[:LONGEST_DETAIL].encode(errors="replace").decode()
