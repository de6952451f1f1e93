"""Who may call: the holder of a key or, where there are no keys, a program or a page of this machine."""

import hashlib
import hmac
from collections.abc import Sequence
from dataclasses import dataclass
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
PROXY_HEADERS = ("forwarded", "via", "x-forwarded-", "x-real-ip", "x-original-", "x-envoy-", "cf-connecting-ip")
"""How the names of the headers begin that proxies and tunnels add."""


@dataclass(frozen=True)
class Caller:
    may_write: bool = False
    is_admin: bool = False
    key: str | None = None
    """The fingerprint of the key that was shown."""


def admit(call: HTTPConnection, given: Settings) -> Caller:
    """What the caller may do. Raises RefusedError for a call that the gateway must not take."""
    path, writes, bearer = call.scope["path"], call.scope["method"] not in READING, _bearer(call)
    if path in PROBES:
        return Caller()
    if not given.keys:
        _require_this_machine(call)
    if writes and not matches(bearer, given.keys) and _from_another_site(call):
        raise RefusedError("forbidden", "A page of another site may not post here.")
    if not given.keys:
        return Caller(may_write=True, is_admin=True)
    key = _key_shown(call, given.keys)
    caller = Caller(key not in given.read_keys, key in given.admin_keys, fingerprint(key)) if key else Caller()
    if path in (SIGN_IN, SIGN_OUT):
        return caller
    if not key:
        raise RefusedError("unauthorized", "The call has no key, or one that the server doesn't know.")
    if writes and not caller.may_write:
        raise RefusedError("read-only", "The key is one of TOOLWEAR_READ_KEYS, so nothing was saved.")
    return caller


def require_admin(call: HTTPConnection) -> None:
    if not call.state.is_admin:
        raise RefusedError("admin-only", "The key is not one of TOOLWEAR_ADMIN_KEYS, so nothing was changed.")


def fingerprint(key: str) -> str:
    """Names a key in the journal without revealing it. In a shell: `printf %s KEY | sha256sum | cut -c1-8`."""
    return hashlib.sha256(key.encode()).hexdigest()[:8]


def matches(given: str, secrets: Sequence[str]) -> bool:
    return any(hmac.compare_digest(given.encode(errors="replace"), secret.encode()) for secret in secrets)


def session_of(key: str) -> str:
    """What a browser keeps in place of the key. Every gateway knows it, and it lapses with the key."""
    return hmac.new(key.encode(), b"toolwear page", "sha256").hexdigest()


class ServiceGuard:
    """Middleware of the inner services. Over TCP they need the service key, and nobody may send them a pickle."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.keys = [key] if (key := settings.current().service_key) else []

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(HTTPConnection(scope))
        await (refusal or self.app)(scope, receive, send)

    def _refusal(self, call: HTTPConnection) -> ASGIApp | None:
        if call.client and call.scope["path"] not in PROBES and not matches(_bearer(call), self.keys):
            return problem("unauthorized", "The call needs the service's TOOLWEAR_SERVICE_KEY.")
        # BentoML picks its parser by this header, and under `bentoml serve` it would unpickle.
        media_type = call.headers.get("content-type", "").partition(";")[0].strip()
        if call.scope.get("method") not in READING and media_type not in ("application/json", "application/msgpack"):
            return problem("unsupported-type", "A service takes JSON.")
        return None


def _key_shown(call: HTTPConnection, keys: Sequence[str]) -> str | None:
    """A key that the call names decides alone. Else /docs would report success for any key, once signed in."""
    if bearer := _bearer(call):
        return bearer if matches(bearer, keys) else None
    return next((key for key in keys if matches(call.cookies.get(COOKIE, ""), [session_of(key)])), None)


def _require_this_machine(call: HTTPConnection) -> None:
    # Another site's name may be made to resolve to this machine, and its pages then count as of the same origin.
    client = call.client.host if call.client else "localhost"
    if not (is_loopback(client) and is_loopback(_hostname(call.headers.get("host", "localhost")))):
        raise RefusedError("forbidden", "With no keys set, the server answers only as localhost, to this machine.")
    # A proxy on this machine calls from loopback for anybody. nginx adds no header by default, but speaks HTTP/1.0.
    if call.scope["http_version"] == "1.0" or any(name.startswith(PROXY_HEADERS) for name in call.headers):
        raise RefusedError("forbidden", "With no keys set, the server takes no call through a proxy, or in HTTP/1.0.")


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
