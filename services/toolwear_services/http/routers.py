"""The gateway's routers, and the calls that take a large body."""

from toolwear_services import settings
from toolwear_services.http import api, machines, services, tool_list, trials
from toolwear_services.monitoring import routes as monitoring
from toolwear_services.page import routes as page
from toolwear_services.shop.cells import LARGEST_FILE_BYTES

ROUTERS = [
    api.router,
    machines.router,
    services.router,
    tool_list.router,
    trials.router,
    monitoring.router,
    page.router,
]

LARGE_BODIES = {
    **dict.fromkeys(("/v1/passes", "/v1/featurize", "/v1/forecast", "/v1/classify"), settings.MAX_PASS_BYTES),
    **dict.fromkeys(("/v1/tool-list", "/v1/past-lives", "/tool-list", "/past-lives"), LARGEST_FILE_BYTES),
    "/process/rules": LARGEST_FILE_BYTES,
}


def body_limit(path: str) -> int:
    return LARGE_BODIES.get(path, settings.MAX_OTHER_BYTES)
