"""Templates, and the words that they use."""

import base64
import functools
import hashlib
import re
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlencode

import jinja2
from fastapi.responses import HTMLResponse
from markupsafe import Markup, escape
from starlette.requests import HTTPConnection

from toolwear import __version__
from toolwear.process import Process
from toolwear.text.names import counted
from toolwear.words import JUDGED
from toolwear_services import settings

TEMPLATES = Path(__file__).parent / "templates"
REFRESHING = "X-Refreshing"
"""The header by which a page that is open asks only for the parts that it replaces."""
SAVE_ID = "X-Save-Id"
"""Names a form that is posted. A page that got no reply sends it with each refresh, and is told if it was saved."""
RECEIPTS_KEPT = 200

# Each has its own sign and words, so that colour is never needed to tell them apart.
ACTIONS = {
    "change_now": ("■", "Change now"),
    "inspect": ("◆", "Inspect"),
    "plan_change": ("▲", "Plan a change"),
    "no_advice": ("○", "No advice"),
    "continue": ("✓", "Continue"),
}
MACHINE_STATES = {"ok": "Counting", "silent": "Silent", "not_counting": "Not counting"}
DRIFTS = {"drifting": "Drifting", "stable": "No drift", "too_few_passes": "Drift unknown"}
BASES = {
    "fixed_life": "the fixed life",
    "lives": "a model of how long earlier edges lasted",
    "wear": "a model of measured wear",
}


@dataclass(frozen=True)
class Button:
    """Posts its fields to its path."""

    label: str
    path: str
    fields: Mapping[str, Any]


@dataclass(frozen=True)
class Input:
    """A field that goes with a question's button."""

    label: str
    name: str
    text: str


@dataclass(frozen=True)
class Notice:
    """The reply to a form. Only `done` gets the green tick."""

    kind: Literal["done", "doubted", "note", "question", "error"]
    text: str
    buttons: Sequence[Button] = ()
    inputs: Sequence[Input] = ()

    @property
    def saved(self) -> bool:
        return self.kind in ("done", "doubted")


_receipts: deque[tuple[str, Notice]] = deque(maxlen=RECEIPTS_KEPT)


def render(connection: HTTPConnection, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    """Given a `source`, the page refreshes itself from that address."""
    headers = {"Content-Security-Policy": _policy(), "Cache-Control": "no-store"}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    values |= {right: getattr(connection.state, right, False) for right in ("may_write", "is_admin")}
    if (save_id := connection.headers.get(SAVE_ID)) and values["may_write"]:
        values["message"] = _receipt(save_id, values.get("message"))
    values["version"] = __version__
    values["signed_in"] = bool(settings.current().keys) and template != "sign_in.html"
    if "app" in connection.scope:  # A call that the guard refuses never gets that far.
        values["job_troubles"] = connection.app.state.runtime.job_troubles
    return HTMLResponse(_environment().get_template(template).render(values), status, headers)


def address(path: str, **query: Any) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given)}" if given else path


def after_pass(number: int) -> str:
    return f"after pass {number}" if number else "before the first pass"


def by_whom(name: str | None) -> str:
    return f" by {name}" if name else ""


def duration(seconds: float, units: Sequence[tuple[str, int]] = (("h", 3600), ("min", 60))) -> str:
    """Rounded down, in the largest unit that it fills twice."""
    unit, size = next(((unit, size) for unit, size in units if seconds >= 2 * size), ("s", 1))
    return f"{seconds // size:.0f}\N{NO-BREAK SPACE}{unit}"


def ago(then: float | None) -> str:
    if then is None:
        return "never"
    return f"{duration(max(0, time.time() - then), (('d', 86_400), ('h', 3600), ('min', 60)))}\N{NO-BREAK SPACE}ago"


def percent_change(percent: float) -> str:
    return f"{round(percent):+d}%"


def with_code(message: str) -> Markup:
    """Messages mark a command with backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(message))))


def rules_in_brief(process: Process) -> str:
    rules = [
        process.severe_above_um and f"limit {process.severe_above_um:g} µm",
        process.life_passes and f"fixed life {counted(process.life_passes, 'pass')}",
        process.life_s and f"fixed life {process.life_s:,g} s",
        f"lives for {counted(len(process.operations), 'operation')}" if process.operations else None,
        process.shadow and "model in shadow",
    ]
    return " · ".join(rule for rule in rules if rule)


def _receipt(save_id: str, message: Notice | None) -> Notice | None:
    """Keeps the message of a form that was saved. A page with no message of its own gets that one."""
    if message and message.saved:
        _receipts.append((save_id, message))
    return message or dict(_receipts.copy()).get(save_id)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"ACTIONS": ACTIONS, "BASES": BASES, "DRIFTS": DRIFTS, "JUDGED": JUDGED, "address": address}
    environment.globals["MACHINE_STATES"] = MACHINE_STATES
    for phrase in (after_pass, ago, by_whom, counted, duration, percent_change, rules_in_brief, with_code):
        environment.filters[phrase.__name__] = phrase
    return environment


@functools.cache
def _policy() -> str:
    script = _environment().get_template("page.js").render()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    allowed = f"script-src 'sha256-{digest}'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'"
    return f"default-src 'none'; {allowed}; worker-src 'self'; form-action 'self'"
