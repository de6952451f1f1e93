"""The page that a person gets in place of problem details."""

from fastapi import Response
from starlette.datastructures import URL
from starlette.requests import HTTPConnection

from toolwear_services.page.render import render

NO_SUCH_PAGE = "There is nothing at this address"
HEADINGS = {403: "That is not allowed", 404: NO_SUCH_PAGE, 405: NO_SUCH_PAGE, 503: "The server can't answer just now"}


def error_page(connection: HTTPConnection, status: int, message: str) -> Response:
    """A call with no key gets the sign-in form, which leads back to the address that was wanted."""
    reading = connection.scope["method"] == "GET"
    url = connection.url if reading else URL(connection.headers.get("referer", "/"))
    wanted = f"{url.path}?{url.query}".removesuffix("?")
    if status == 401:
        return render(connection, "sign_in.html", status, wanted=wanted)
    # A wall screen has nobody to reload it, so it keeps trying by itself.
    source = wanted if reading and status >= 500 else None
    heading = HEADINGS.get(status, "That didn't work")
    return render(connection, "error.html", status, heading=heading, detail=message, source=source)
