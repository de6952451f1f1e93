"""How the gateway's threads call an inner service, in this OS process or in another."""

import itertools
import time
from typing import Any
from urllib.parse import unquote

import httpx

from toolwear.store.errors import UnavailableError
from toolwear.store.registry import Edition
from toolwear_services import inner, logs, settings, wire

PATIENCE = httpx.Timeout(60, connect=2)
CALLS_A_CONNECTION = 20
"""A load balancer picks a replica for each connection, so one that is kept for ever never reaches a new replica."""


class Link:
    def __init__(self, name: str, step: str, url: str | None = None) -> None:
        """`url` is http://HOST:PORT, or file://PATH for a Unix socket. With none, the step runs in the caller."""
        self.name, self.step, self.remote = name, step, url is not None
        self._http = _client(url) if url else None
        self._calls = itertools.count(1)

    def call(self, edition: Edition, request: Any) -> Any:
        started = time.perf_counter()
        try:
            if not self.remote:
                return inner.run(self.step, edition, request)
            data = self._exchange("POST", wire.encode_call(wire.Call(edition, logs.request_id(), request)))
            return wire.decode_reply(self.step, data)
        finally:
            logs.add_time(f"{self.name}_ms", time.perf_counter() - started)

    def check(self) -> None:
        """Raises UnavailableError unless the service answers, and takes the key."""
        self._exchange("GET")

    def _exchange(self, method: str, data: bytes | None = None) -> bytes:
        assert self._http
        headers = {} if next(self._calls) % CALLS_A_CONNECTION else {"Connection": "close"}
        try:
            reply = self._http.request(method, f"steps/{self.step}", content=data, headers=headers)
        except httpx.TransportError as error:
            raise self._unavailable(str(error) or "no reply") from error
        if reply.status_code == httpx.codes.INTERNAL_SERVER_ERROR:
            # A fault in the service's code, which no retry would mend.
            raise RuntimeError(f"The {self.name} service failed. Its log has the cause.")
        if not reply.is_success:
            raise self._unavailable(f"it answers {reply.status_code} {reply.reason_phrase}")
        return reply.content

    def _unavailable(self, cause: str) -> UnavailableError:
        remedy = "Check that it runs, and its address, its version and TOOLWEAR_SERVICE_KEY."
        return UnavailableError(f"The {self.name} service can't be used: {cause}. {remedy}")


def _client(url: str) -> httpx.Client:
    headers = {"Content-Type": wire.MEDIA_TYPE}
    if key := settings.current().service_key:
        headers["Authorization"] = f"Bearer {key}"
    socket = unquote(url.removeprefix("file://")) if url.startswith("file://") else None
    # A transport of its own also keeps the calls from any proxy that the environment names.
    transport = httpx.HTTPTransport(uds=socket)
    base_url = "http://localhost" if socket else url
    return httpx.Client(base_url=base_url, headers=headers, timeout=PATIENCE, transport=transport)
