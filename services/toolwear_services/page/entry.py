"""A form as it was posted, and how the server asks back before it saves anything."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from toolwear.errors import InputError
from toolwear.passes import read_pass_number
from toolwear.text.names import quoted
from toolwear_services.page.render import Button, Notice
from toolwear_services.page.tool import EdgeView
from toolwear_services.runtime import Runtime

Choice = tuple[str, Mapping[str, Any]]
"""A button's label, and the fields that settle the question that way."""


class AskBackError(Exception):
    """Nothing was saved, since the entry could mean more than one thing or is hard to take back."""

    def __init__(self, message: Notice) -> None:
        super().__init__(message.text)
        self.message = message


@dataclass(frozen=True)
class FormEntry:
    runtime: Runtime
    view: EdgeView
    path: str
    fields: Mapping[str, str]

    def pass_number(self, field: str) -> int | None:
        """None if the field is empty."""
        text = self.fields.get(field, "").strip()
        try:
            return read_pass_number(text) if text else None
        except InputError:
            raise InputError(f"{quoted(text)} is no pass number. Write a whole number, such as 12.", field) from None

    def needed_pass_number(self, field: str) -> int:
        if (number := self.pass_number(field)) is None:
            raise InputError("The pass is missing. Write its number.", field)
        return number

    def question(self, text: str, choices: Iterable[Choice]) -> AskBackError:
        """Each choice posts the same form again, so the server keeps nothing between a question and its answer."""
        buttons = [Button(label, self.path, {**self.fields, **settled}) for label, settled in choices]
        return AskBackError(Notice("question", text, buttons))

    def button(self, label: str, path: str, **fields: Any) -> Button:
        """One that posts another form of this edge."""
        return Button(label, path, self.view.name | fields)
