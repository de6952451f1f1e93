"""Signing in with a key, and out again."""

import re

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from toolwear_services import settings
from toolwear_services.http import guard
from toolwear_services.page.forms import form_fields
from toolwear_services.page.render import Notice, render

SIGNED_IN_FOR_S = 400 * 86_400
"""The longest that browsers keep a cookie."""
_OWN_ADDRESS = re.compile(r"/(?![/\\]|sign-)[!-~]*")

router = APIRouter()


@router.get(guard.SIGN_IN)
async def sign_in_form(request: Request) -> Response:
    return render(request, "sign_in.html", wanted="/") if settings.current().keys else RedirectResponse("/", 303)


@router.post(guard.SIGN_IN)
async def sign_in(request: Request) -> Response:
    fields = await form_fields(request)
    key, wanted = fields.get("key", "").strip(), fields.get("wanted", "")
    if not guard.matches(key, settings.current().keys):
        unknown = Notice("error", "The server doesn't know that key.")
        return render(request, "sign_in.html", 401, message=unknown, wanted=wanted)
    reply = RedirectResponse(wanted if _OWN_ADDRESS.fullmatch(wanted) else "/", 303)
    secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    reply.set_cookie(guard.COOKIE, guard.session_of(key), SIGNED_IN_FOR_S, secure=secure, httponly=True)
    return reply


@router.post(guard.SIGN_OUT)
async def sign_out() -> Response:
    reply = RedirectResponse(guard.SIGN_IN, 303)
    reply.delete_cookie(guard.COOKIE)
    return reply
