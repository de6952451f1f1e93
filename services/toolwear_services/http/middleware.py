"""What every call goes through first: its request id, log line and count, the guard, and the limits on bodies."""

import asyncio
import logging
import time

from fastapi import FastAPI
from starlette.requests import HTTPConnection
from starlette.types import Message, Receive, Scope, Send

from toolwear_services import logs, settings
from toolwear_services.http import guard
from toolwear_services.http.problems import RefusedError, methods_at, refusal
from toolwear_services.http.routers import body_limit
from toolwear_services.logs import log
from toolwear_services.monitoring.metrics import count_call

SAFE_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"x-frame-options", b"DENY")]


class Front:
    def __init__(self, app: FastAPI) -> None:
        self.app = app
        self.waiting_calls = 0
        self.waiting_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        method, started = scope["method"], time.perf_counter()
        # HEAD is answered as GET. The server leaves out the body, since its own scope still says HEAD.
        scope = {**scope, "method": "GET" if method == "HEAD" else method}
        call = HTTPConnection(scope)
        with logs.call(call.headers.get("x-request-id")) as fields:

            async def marked(message: Message) -> None:
                if message["type"] == "http.response.start":
                    fields["status"] = message["status"]
                    request_id = (b"x-request-id", fields["request_id"].encode())
                    message["headers"] = [*message["headers"], *SAFE_HEADERS, request_id]
                await send(message)

            try:
                scope["state"] = scope.get("state", {}) | vars(guard.admit(call, settings.current()))
                if scope["method"] == "GET":
                    await self.app(scope, receive, marked)
                else:
                    await self._queued(call, receive, marked)
            except RefusedError as error:
                await refusal(call, error.kind, str(error))(scope, receive, marked)
            except Exception:  # noqa: BLE001
                # The caller has its 500 from the API's own handler by now. This puts the cause under the request id.
                log.exception("The call failed.")
            _record(method, self._route(scope), fields, time.perf_counter() - started)

    def _route(self, scope: Scope) -> str:
        """It stands for the path and the query, where a caller may have put anything, even a key by mistake."""
        if route := scope.get("route"):
            return route.path
        # A refusal comes before the routing, and must still count against its call, or no alert would see overload.
        return scope["path"] if methods_at(self.app, scope["path"]) else "other"

    async def _queued(self, call: HTTPConnection, receive: Receive, send: Send) -> None:
        limit = body_limit(call.scope["path"])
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


def _record(method: str, route: str, fields: dict, seconds: float) -> None:
    status = fields.get("status", 500)
    count_call(method, route, status, seconds)
    if status != 200 or route not in (*guard.PROBES, "/metrics"):
        level = logging.WARNING if status >= 500 else logging.INFO
        log.log(level, f"{method} {route}", extra={"fields": fields | {"ms": round(1000 * seconds, 1)}})
