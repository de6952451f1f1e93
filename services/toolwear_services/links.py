"""How the gateway's threads call an inner service, in this OS process or in another."""

import asyncio
import time
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Any

import aiohttp
from _bentoml_impl.client import RemoteProxy
from bentoml.exceptions import BentoMLException

from toolwear.errors import ToolwearError
from toolwear.store.errors import UnavailableError
from toolwear.store.registry import Basis
from toolwear_services import logs, settings
from toolwear_services.inner import Parcel


@dataclass(frozen=True)
class Link:
    name: str
    step: str
    service: Any
    """What `bentoml.depends` gave: the service itself, or a proxy."""
    loop: asyncio.AbstractEventLoop

    def __post_init__(self) -> None:
        if self.remote and (key := settings.service_key()):
            self.service.to_async.default_headers["Authorization"] = f"Bearer {key}"

    @property
    def remote(self) -> bool:
        return isinstance(self.service, RemoteProxy)

    def call(self, basis: Basis, request: Any) -> Any:
        parcel, started = Parcel(request, basis, logs.request_id()), time.perf_counter()
        if self.remote:
            reply = self._wait(self.service.to_async.call(self.step, parcel=parcel))
        else:
            reply = getattr(self.service, self.step)(parcel)
        logs.add_time(f"{self.name}_ms", time.perf_counter() - started)
        if isinstance(reply.content, ToolwearError):
            raise reply.content
        return reply.content

    def check(self) -> None:
        # Unlike the probes, the schema needs the service key, so this also shows that the key is right.
        self._wait(self._get("/schema.json"))

    async def _get(self, path: str) -> None:
        session = await self.service.to_async._session_manager.get_session()
        async with session.get(path, raise_for_status=True) as reply:
            await reply.read()

    def _wait(self, call: Coroutine) -> Any:
        try:
            return asyncio.run_coroutine_threadsafe(call, self.loop).result()
        except (aiohttp.ClientError, OSError, BentoMLException) as error:
            if isinstance(error, BentoMLException) and error.error_code == 500:
                raise  # A fault in the service's code. Retrying would not mend it.
            raise UnavailableError(
                f"The {self.name} service can't be used: {str(error) or 'no reply'}. "
                "Check that it runs, and its address and TOOLWEAR_SERVICE_KEY."
            ) from error
