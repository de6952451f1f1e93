"""Templates, and the words that they use."""

import base64
import functools
import hashlib
import time
from pathlib import Path
from typing import Any

import jinja2
from fastapi.responses import HTMLResponse

TEMPLATES = Path(__file__).parent / "templates"

# Each has its own sign and words, so that colour is never needed to tell them apart.
ACTIONS = {
    "change_now": ("■", "Change now"),
    "inspect": ("◆", "Inspect"),
    "plan_change": ("▲", "Plan a change"),
    "no_advice": ("○", "No advice"),
    "continue": ("✓", "Continue"),
}


def ago(then: float | None) -> str:
    if then is None:
        return "never"
    seconds = max(0, time.time() - then)
    unit, size = next(
        each for each in (("d", 86_400), ("h", 3600), ("min", 60), ("s", 1)) if seconds >= each[1] or each[1] == 1
    )
    return f"{seconds // size:.0f} {unit} ago"


def render(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    headers = {"Content-Security-Policy": _policy(), "Cache-Control": "no-store"}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return HTMLResponse(_environment().get_template(template).render(values), status, headers)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["ACTIONS"] = ACTIONS
    environment.filters["ago"] = ago
    return environment


@functools.cache
def _policy() -> str:
    script = _environment().get_template("refresh.js").render()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    allowed = f"script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'"
    return f"default-src 'none'; {allowed}; form-action 'self'"
