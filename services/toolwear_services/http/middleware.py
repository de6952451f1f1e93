"""What every call goes through first: its request id and log line, the guard, and the limits on size and queue."""

import asyncio
import logging
import time

from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolwear_services import logs, settings
from toolwear_services.http import guard
from toolwear_services.http.problems import RefusedError, problem
from toolwear_services.logs import log
from toolwear_services.page.render import render

SAFE_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"x-frame-options", b"DENY")]


class Front:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.keys = settings.api_keys()
        self.waiting_calls = 0
        self.waiting_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        call, started = HTTPConnection(scope), time.perf_counter()
        with logs.call(call.headers.get("x-request-id")) as fields:

            async def marked(message: Message) -> None:
                if message["type"] == "http.response.start":
                    fields["status"] = message["status"]
                    request_id = (b"x-request-id", fields["request_id"].encode())
                    message["headers"] = [*message["headers"], *SAFE_HEADERS, request_id]
                await send(message)

            try:
                guard.check(call, self.keys)
                if scope["method"] == "POST":
                    await self._queued(call, receive, marked)
                else:
                    await self.app(scope, receive, marked)
            except RefusedError as error:
                await _refusal(call, error)(scope, receive, marked)
            except Exception:  # noqa: BLE001
                # The caller has its 500 from the API's own handler by now. This puts the cause under the request id.
                log.exception("The call failed.")
            _log(scope, fields, time.perf_counter() - started)

    async def _queued(self, call: HTTPConnection, receive: Receive, send: Send) -> None:
        limit = settings.MAX_PASS_BYTES if call.scope["path"] == "/v1/passes" else settings.MAX_OTHER_BYTES
        received = 0

        def make_room(more: int) -> None:
            if received + more > limit:
                raise RefusedError("too-large", f"The body has more than {limit:,} bytes, which is this call's limit.")
            if self.waiting_bytes + more > settings.MAX_WAITING_BYTES:
                raise RefusedError("busy", "The bodies that are waiting fill the memory that they may have.")

        async def limited() -> Message:
            nonlocal received
            try:
                async with asyncio.timeout(settings.BODY_PATIENCE_S):
                    message = await receive()
            except TimeoutError:
                raise RefusedError("timeout", f"No part of the body came for {settings.BODY_PATIENCE_S} s.") from None
            make_room(size := len(message.get("body", b"")))
            received, self.waiting_bytes = received + size, self.waiting_bytes + size
            return message

        if call.headers.get("content-encoding", "identity") != "identity":
            raise RefusedError(
                "unsupported-type", "Content-Encoding is not taken. Send a gzipped file in a form instead."
            )
        if self.waiting_calls >= settings.MAX_WAITING_CALLS:
            raise RefusedError("busy", f"{self.waiting_calls} calls are waiting already.")
        make_room(int(call.headers.get("content-length", 0)))
        self.waiting_calls += 1
        try:
            await self.app(call.scope, limited, send)
        finally:
            self.waiting_calls -= 1
            self.waiting_bytes -= received


def _refusal(call: HTTPConnection, error: RefusedError) -> Response:
    a_person = "text/html" in call.headers.get("accept", "")
    return render("sign_in.html", 401) if error.kind == "unauthorized" and a_person else problem(error.kind, str(error))


def _log(scope: Scope, fields: dict, seconds: float) -> None:
    """The route stands for the path and the query, where a caller may have put a key by mistake."""
    status = fields.get("status", 500)
    if status != 200 or scope["path"] not in (*guard.PROBES, "/metrics"):
        route = getattr(scope.get("route"), "path", None) or "other"
        level = logging.WARNING if status >= 500 else logging.INFO
        log.log(level, f"{scope['method']} {route}", extra={"fields": fields | {"ms": round(1000 * seconds, 1)}})
