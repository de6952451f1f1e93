"""The monitor's part of the HTTP API. The handlers are plain functions, which FastAPI runs in threads."""

import threading

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, Field

from toolwear.drift.check import BadSignal, NewSetting, Shift, Status
from toolwear.drift.real_error import RealError
from toolwear.drift.reference import reference_from
from toolwear.store import recent
from toolwear_services.http.openapi import described
from toolwear_services.http.schemas import Name
from toolwear_services.monitoring.gauges import Gauges
from toolwear_services.monitoring.metrics import exposition
from toolwear_services.monitoring.monitor import Monitor

# The report is a library's page with users' names in it. It may reach neither the network nor this server's session.
REPORT_POLICY = "sandbox allow-scripts; default-src data: blob: 'unsafe-inline' 'unsafe-eval'"

router = APIRouter()
_one_report_at_a_time = threading.Lock()


class Drift(BaseModel):
    process: str
    machine: str | None
    model: str
    status: Status
    passes: int = Field(description="In the windows that were checked: at most 20 a machine.")
    features: list[Shift | BadSignal] = Field(description="All that makes the status `drifting`.")
    missing: list[BadSignal] = Field(description="Channels and indicators that have stopped arriving.")
    new_settings: list[NewSetting]
    scores: dict[str, float] = Field(description="Each compared channel's largest distance, in thresholds.")
    error: RealError | None = Field(description="Null until a pass that this model answered has been measured.")


@router.get("/v1/drift", **described("Compare recent passes with the model's training data", {200: Drift}))
def get_drift(request: Request, process: Name, machine: Name | None = None) -> Drift:
    """Covers every pass answered before the call. Each machine is judged alone, and a process drifts if any does."""
    health = _monitor(request).health(process, machine)
    return Drift(process=process, machine=machine, model=health.model, error=health.error, **vars(health.verdict))


@router.get("/v1/drift/report", summary="Get Evidently's report", response_class=HTMLResponse)
def get_drift_report(request: Request, process: Name, machine: Name | None = None) -> Response:
    """On the latest 20 passes of the machine. Without one: of the first that drifts, else of the whole process."""
    monitor = _monitor(request)
    features = monitor.health(process, machine).verdict.features
    window = recent.window(monitor.store.database, process, features[0].machine if features else machine)
    with _one_report_at_a_time:
        from toolwear.drift.report import html_report

        page = html_report(reference_from(monitor.serving(process).bundle.drift), window)
    return HTMLResponse(page, headers={"Content-Security-Policy": REPORT_POLICY})


@router.get("/metrics", include_in_schema=False)
def get_metrics(request: Request) -> Response:
    return Response(exposition() + generate_latest(Gauges(_monitor(request))), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _monitor(request: Request) -> Monitor:
    return request.app.state.monitor
