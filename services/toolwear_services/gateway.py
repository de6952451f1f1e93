"""The public service. It alone has state, and it composes the other three."""

from pathlib import Path
from typing import Any

import bentoml
from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse, PlainTextResponse
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from toolwear import __version__
from toolwear.store import FOLDER, open_store
from toolwear_services import bento_models, logs, settings
from toolwear_services.http import api, problems
from toolwear_services.http.middleware import Front
from toolwear_services.http.routers import ROUTERS
from toolwear_services.inner import QUIET, SERVICES, Classify, Featurizer, Forecast
from toolwear_services.links import Link
from toolwear_services.monitoring.monitor import CHECK_EVERY_S, Monitor
from toolwear_services.runtime import Runtime

SWAGGER_FILES = Path(bentoml.__file__).parent / "_internal/server/static_content"
"""FastAPI's own page loads Swagger UI from the internet. BentoML ships a copy, and has no public name for it."""

SOCKETS: dict[str, str] = {}
"""The addresses of the inner services that `--split` has started."""

app = FastAPI(openapi_url=None, redirect_slashes=False)
app.router.routes.extend(api.intake.routes)
for router in ROUTERS:
    app.include_router(router)
app.mount("/swagger", StaticFiles(directory=SWAGGER_FILES))
problems.handle_errors(app)


@app.get("/docs", include_in_schema=False)
async def docs() -> HTMLResponse:
    return get_swagger_ui_html(
        openapi_url="v1/openapi.json",
        title="toolwear API",
        swagger_js_url="swagger/swagger-ui-bundle.js",
        swagger_css_url="swagger/swagger-ui.css",
        swagger_favicon_url="data:,",
        swagger_ui_parameters={"validatorUrl": None},
    )


@app.get("/livez", include_in_schema=False)
async def livez() -> PlainTextResponse:
    return PlainTextResponse("\n")


@app.get("/readyz", include_in_schema=False)
async def readyz() -> PlainTextResponse:
    await app.state.runtime.require_ready()
    return PlainTextResponse("\n")


@bentoml.service(name="gateway", **QUIET, http={"host": "127.0.0.1"})
class Gateway:
    """Takes passes, measurements and tool changes, and gives assessments."""

    featurizer = bentoml.depends(Featurizer)
    forecast = bentoml.depends(Forecast)
    classify = bentoml.depends(Classify)

    @bentoml.on_startup
    def start(self) -> None:
        logs.configure()
        logs.log.info(f"This is toolwear {__version__}.")
        links = [Link(service.name, step, _address(service)) for step, service in SERVICES.items()]
        carried = [each.tag for each in _gateway.bento.info.all_models] if _gateway.bento else []
        if carried and "workspace" in settings.current().model_fields_set:
            (settings.current().workspace / FOLDER).mkdir(exist_ok=True)  # With its own models, any folder will do.
        runtime = app.state.runtime = Runtime(open_store(settings.current().workspace), links)
        bento_models.register(runtime.store, carried)
        monitor = app.state.monitor = Monitor(runtime.store, lambda process: runtime.assessors.of(process).model)
        runtime.start()
        runtime.repeat_after_carry_over("drift check", monitor.check_all, every_s=CHECK_EVERY_S)

    @bentoml.on_shutdown
    def stop(self) -> None:
        app.state.runtime.stop()


def _address(service: Any) -> str | None:
    """Where the service runs alone, or `--split` or `bentoml serve` has started it. None if it runs in the gateway."""
    return settings.current().url_of(service.name) or SOCKETS.get(service.name) or service.url


class CallsToTheApi:
    """ASGI middleware. BentoML starts and stops the gateway, and calls go straight to the API.

    BentoML's own routes would answer with no problem details, and its middleware costs a task and a timer a call.
    """

    def __init__(self, app: ASGIApp, api: FastAPI = app) -> None:
        self.lifespan, self.calls = app, Front(api)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self.calls if scope["type"] == "http" else self.lifespan)(scope, receive, send)


_gateway: Any = Gateway
_gateway.add_asgi_middleware(CallsToTheApi)


def application() -> ASGIApp:
    """For a server other than `bentoml serve`, where the API can come before all of BentoML's middleware."""
    return CallsToTheApi(_gateway.to_asgi())
