"""Who may call: the holder of a key or, where there are no keys, a program or a page of this machine."""

import hmac
from collections.abc import Sequence
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from toolwear_services import settings
from toolwear_services.http.problems import RefusedError, problem
from toolwear_services.settings import Settings, is_loopback

PROBES = ("/livez", "/readyz")
SIGN_IN, SIGN_OUT = "/sign-in", "/sign-out"
COOKIE = "toolwear_session"
READING = ("GET", "HEAD")


def admit(call: HTTPConnection, given: Settings) -> bool:
    """Whether the caller may also write. Raises RefusedError for a call that the gateway must not take."""
    path, writes, bearer = call.scope["path"], call.scope["method"] not in READING, _bearer(call)
    if path in PROBES:
        return False
    if not given.keys:
        _require_this_machine(call)
    if writes and not matches(bearer, given.keys) and _from_another_site(call):
        raise RefusedError("forbidden", "A page of another site may not post here.")
    if not given.keys or _holds(call, given.api_keys):
        return True
    if path in (SIGN_IN, SIGN_OUT):
        return False
    if not _holds(call, given.read_keys):
        raise RefusedError("unauthorized", "The call has no key, or one that the server doesn't know.")
    if writes:
        raise RefusedError("read-only", "The key is one of TOOLWEAR_READ_KEYS, so nothing was saved.")
    return False


def matches(given: str, secrets: Sequence[str]) -> bool:
    return any(hmac.compare_digest(given.encode(errors="replace"), secret.encode()) for secret in secrets)


def session_of(key: str) -> str:
    """What a browser keeps in place of the key. Every gateway knows it, and it lapses with the key."""
    return hmac.new(key.encode(), b"toolwear page", "sha256").hexdigest()


class GatewayOnly:
    """Middleware of the inner services. Over TCP they need the service key."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.keys = [key] if (key := settings.current().service_key) else []

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        over_tcp = scope["type"] != "lifespan" and scope.get("client")
        if over_tcp and scope["path"] not in PROBES and not matches(_bearer(HTTPConnection(scope)), self.keys):
            await problem("unauthorized", "Only a gateway with TOOLWEAR_SERVICE_KEY may call.")(scope, receive, send)
        else:
            await self.app(scope, receive, send)


def _holds(call: HTTPConnection, keys: Sequence[str]) -> bool:
    """A key that the call names decides alone. Else /docs would report success for any key, once signed in."""
    if bearer := _bearer(call):
        return matches(bearer, keys)
    return matches(call.cookies.get(COOKIE, ""), [session_of(key) for key in keys])


def _require_this_machine(call: HTTPConnection) -> None:
    # Another site's name may be made to resolve to this machine, and its pages then count as of the same origin.
    client = call.client.host if call.client else "localhost"
    if not (is_loopback(client) and is_loopback(_hostname(call.headers.get("host", "localhost")))):
        raise RefusedError("forbidden", "With no keys set, the server answers only as localhost, to this machine.")


def _bearer(call: HTTPConnection) -> str:
    scheme, _, key = call.headers.get("authorization", "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""


def _hostname(authority: str) -> str:
    try:
        return urlsplit(f"//{authority}").hostname or ""
    except ValueError:
        return ""


def _from_another_site(call: HTTPConnection) -> bool:
    """Browsers say where a post comes from, and pages can't change that. Other programs say nothing."""
    if site := call.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = call.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != call.headers.get("host")
