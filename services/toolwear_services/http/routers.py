"""The gateway's routers, and the calls that take a large body."""

from toolwear_services import settings
from toolwear_services.http import api, machines
from toolwear_services.monitoring import routes as monitoring
from toolwear_services.page import routes as page

ROUTERS = [
    api.router,
    machines.router,
    monitoring.router,
    page.router,
]

LARGE_BODIES = {
    "/v1/passes": settings.MAX_PASS_BYTES,
}


def body_limit(path: str) -> int:
    return LARGE_BODIES.get(path, settings.MAX_OTHER_BYTES)
