"""The page that a person gets in place of problem details."""

from urllib.parse import urlsplit

from fastapi import Response
from starlette.requests import HTTPConnection

from toolwear_services.page.render import render


def error_page(connection: HTTPConnection, status: int, message: str) -> Response:
    """A call with no key gets the sign-in form, which leads back to the address that was wanted."""
    reading = connection.scope["method"] == "GET"
    wanted = urlsplit(str(connection.url) if reading else connection.headers.get("referer", "/"))
    address = f"{wanted.path}?{wanted.query}".removesuffix("?")
    if status == 401:
        return render("sign_in.html", status, wanted=address)
    # A wall screen has nobody to reload it, so it keeps trying by itself.
    source = address if reading and status >= 500 else None
    return render("error.html", status, error=message, source=source)
