"""The monitor's part of the HTTP API. Handlers that are plain functions are run in FastAPI's threads."""

import threading
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from toolwear.drift.real_error import RealError
from toolwear.drift.verdict import BadSignal, NewSetting, Shift, Status
from toolwear.store.errors import UnavailableError
from toolwear_services.http.openapi import described
from toolwear_services.http.schemas import Name
from toolwear_services.monitoring import gauges
from toolwear_services.monitoring.metrics import exposition
from toolwear_services.monitoring.monitor import Monitor

# The report is a library's page with users' names in it. It may reach neither the network nor this server's session.
REPORT_POLICY = "sandbox allow-scripts; default-src data: blob: 'unsafe-inline' 'unsafe-eval'"

router = APIRouter()
_one_report_at_a_time = threading.Lock()
_last_stored: list[gauges.Sample] = []


class Drift(BaseModel):
    process: str
    machine: str | None
    model: str
    status: Status
    summary: str = Field(description="The verdict in words.")
    passes: int = Field(description="In the windows that were checked: at most 20 a machine.")
    features: list[Shift | BadSignal] = Field(description="All that makes the status `drifting`.")
    missing: list[BadSignal] = Field(description="Channels and indicators that have stopped arriving.")
    new_settings: list[NewSetting]
    not_counted: list[str] = Field(description="Columns that have moved and are no drift, each with the reason.")
    not_compared: list[str] = Field(description="Machines and channels with too few passes to be compared.")
    not_watched: list[str] = Field(description="Channels and indicators that are checked only for faults.")
    scores: dict[str, float] = Field(description="Each compared channel's largest distance, in thresholds.")
    error: RealError | None = Field(description="Null until a pass that this model answered has been measured.")


@router.get("/v1/drift", **described("Compare recent passes with the model's training data", {200: Drift}))
def get_drift(request: Request, process: Name, machine: Name | None = None) -> Drift:
    """Covers every pass answered before the call. Each machine is judged alone, and a process drifts if any does."""
    health = _monitor(request).health(process, machine)
    return Drift(process=process, machine=machine, model=health.model, error=health.error, **health.verdict.reply())


@router.get("/v1/drift/report", summary="Get the same verdict as a page", response_class=HTMLResponse)
def get_drift_report(request: Request, process: Name, machine: Name | None = None) -> Response:
    """In words, and with Evidently's panels."""
    health = _monitor(request).health(process, machine)
    with _one_report_at_a_time:
        from toolwear.drift.report import html_report

        page = html_report(health.verdict, process=process, model=health.model, machine=machine)
    return HTMLResponse(page, headers={"Content-Security-Policy": REPORT_POLICY})


@router.get("/metrics", include_in_schema=False)
async def get_metrics(request: Request) -> Response:
    runtime, monitor = request.app.state.runtime, _monitor(request)
    # With the database away the last state stands, and the counters still show that calls fail.
    with suppress(UnavailableError):
        _last_stored[:] = await runtime.read(lambda: gauges.of_store(runtime.store))

    def text() -> bytes:
        return exposition() + generate_latest(gauges.Gauges(_last_stored + gauges.of_monitor(monitor)))

    return Response(await run_in_threadpool(text), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _monitor(request: Request) -> Monitor:
    return request.app.state.monitor
