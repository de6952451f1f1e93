"""The forms that only an admin may post."""

from collections.abc import Callable
from dataclasses import dataclass

from fastapi import Request, Response

from toolwear.errors import InputError
from toolwear.passes import read_name
from toolwear_services.http import guard, problems
from toolwear_services.page.render import Notice
from toolwear_services.settings import MAX_JSON_FIELDS
from toolwear_services.shop.cells import LARGEST_FILE_BYTES


@dataclass(frozen=True)
class AdminForm:
    request: Request
    fields: dict[str, str]
    """Without the spaces around them. Empty ones too."""
    file: bytes

    def name(self, field: str) -> str:
        return read_name(field, self.fields.get(field, ""))

    @property
    def author(self) -> dict[str, str | None]:
        return {"by": self.name("by") if self.fields.get("by") else None, "key": self.request.state.key}


async def post(
    request: Request, act: Callable[[AdminForm], Response], refused: Callable[[AdminForm, Notice, int], Response]
) -> Response:
    """`refused` gives the page that shows what was wrong with the form."""
    guard.require_admin(request)
    async with request.form(max_fields=MAX_JSON_FIELDS, max_part_size=LARGEST_FILE_BYTES) as posted:
        fields = {name: value.strip() for name, value in posted.items() if isinstance(value, str)}
        file = posted.get("file", "")
        form = AdminForm(request, fields, b"" if isinstance(file, str) else await file.read())

    def work() -> Response:
        try:
            return act(form)
        except InputError as error:
            return refused(form, Notice("error", str(error)), problems.KINDS[problems.kind_of(error)].status)

    return await request.app.state.runtime.write(work)
