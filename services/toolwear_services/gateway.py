"""The public service. It alone has state, and it composes the other three."""

import asyncio
import functools
from pathlib import Path
from typing import Any

import bentoml
from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles

from toolwear.store import open_store
from toolwear_services import logs, settings
from toolwear_services.http import api, openapi, problems
from toolwear_services.http.middleware import Front
from toolwear_services.inner import QUIET, Classify, Featurizer, Forecast
from toolwear_services.links import Link
from toolwear_services.monitoring import routes as monitoring
from toolwear_services.monitoring.metrics import RequestMetrics
from toolwear_services.monitoring.monitor import Monitor
from toolwear_services.page import routes as page
from toolwear_services.runtime import Runtime

SWAGGER_FILES = Path(bentoml.__file__).parent / "_internal/server/static_content"

app = FastAPI(
    description="After every pass: how worn the tool is, what its next pass will bring, and when to change it.",
    openapi_url="/v1/openapi.json",
    docs_url=None,
    redoc_url=None,
    redirect_slashes=False,
)
app.openapi = functools.cache(lambda: openapi.document(app))  # type: ignore[method-assign]
for router in (api.router, monitoring.router, page.router):
    app.include_router(router)
app.mount("/swagger", StaticFiles(directory=SWAGGER_FILES))
problems.handle_errors(app)


@app.get("/docs", include_in_schema=False)
async def docs() -> HTMLResponse:
    """FastAPI's own page loads Swagger UI from the internet. BentoML ships a copy."""
    return get_swagger_ui_html(
        openapi_url="v1/openapi.json",
        title="toolwear API",
        swagger_js_url="swagger/swagger-ui-bundle.js",
        swagger_css_url="swagger/swagger-ui.css",
        swagger_favicon_url="data:,",
        swagger_ui_parameters={"validatorUrl": None},
    )


@bentoml.service(name="gateway", **QUIET, traffic={"timeout": 300}, runner_probe={"enabled": False})
class Gateway:
    """Takes passes, measurements and tool changes, and gives assessments."""

    featurizer = bentoml.depends(Featurizer)
    forecast = bentoml.depends(Forecast)
    classify = bentoml.depends(Classify)

    @bentoml.on_startup
    async def start(self) -> None:
        logs.configure()
        loop = asyncio.get_running_loop()
        links = [
            Link("featurizer", "featurize", self.featurizer, loop),
            Link("forecast", "forecast", self.forecast, loop),
            Link("classify", "classify", self.classify, loop),
        ]
        runtime = app.state.runtime = Runtime(open_store(settings.workspace()), links)
        app.state.monitor = Monitor(runtime.store, lambda process: runtime.assessors.of(process).model)
        runtime.start()
        app.state.monitor.start()

    @bentoml.on_shutdown
    def stop(self) -> None:
        app.state.monitor.stop()
        app.state.runtime.stop()

    async def __is_ready__(self) -> bool:
        if part := await app.state.runtime.lacking():
            raise HTTPException(503, f"The {part} can't be used.\n", {"Retry-After": str(settings.RETRY_AFTER_S)})
        return True


_gateway: Any = Gateway
# Given the FastAPI object itself, BentoML would answer unknown paths in its place, and not with problem details.
_gateway.mount_asgi_app(app.__call__)
_gateway.add_asgi_middleware(RequestMetrics)
_gateway.add_asgi_middleware(Front)
