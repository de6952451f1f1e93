"""The monitor's part of the HTTP API."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST

from toolwear_services.monitoring.metrics import exposition

router = APIRouter()


@router.get("/metrics", include_in_schema=False)
def metrics() -> Response:
    return Response(exposition(), media_type=CONTENT_TYPE_LATEST)
