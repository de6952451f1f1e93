"""A form as it was posted, and how the server asks back before it saves anything."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from toolwear.errors import InputError
from toolwear.passes import LAST_PASS
from toolwear.store.edges import Edge
from toolwear.store.summaries import Inspection
from toolwear.text.names import quoted
from toolwear_services import calls
from toolwear_services.http import bodies
from toolwear_services.http.schemas import MeasurementBody, ToolBody
from toolwear_services.ledger import Author
from toolwear_services.page.render import Button, Input, Notice
from toolwear_services.page.tool import EdgeView, view_of
from toolwear_services.runtime import Runtime

Choice = tuple[str, Mapping[str, Any]]
"""A button's label, and the fields that settle the question that way."""

_OF_THE_PAGE = ("process", "tool", "edge", "pinned", "machine")


class NotSavedError(Exception):
    """The form could mean more than one thing, is hard to take back, or was overtaken by somebody else."""

    def __init__(self, message: Notice) -> None:
        super().__init__(message.text)
        self.message = message


@dataclass(frozen=True)
class Form:
    runtime: Runtime
    path: str
    fields: Mapping[str, str]
    author: Author
    views: Mapping[str, EdgeView]
    """The edges that it names, by the ending of their fields' names. A tool's page has one, with no ending."""

    @property
    def view(self) -> EdgeView:
        return self.views[""]

    def number(self, field: str) -> int | None:
        """None if the field is empty."""
        text = self.fields.get(field, "").strip()
        if text and not (text.isdecimal() and len(text) <= len(str(LAST_PASS)) and int(text) <= LAST_PASS):
            raise InputError(f"{quoted(text)} can't be used here. Write a whole number, such as 12.", field)
        return int(text) if text else None

    def needed_number(self, field: str) -> int:
        if (number := self.number(field)) is None:
            raise InputError("The pass is missing. Write its number.", field)
        return number

    def replaced(self, among: Mapping[int, Inspection]) -> Inspection:
        """The reading or judgement that the form names by its entry in the log, if that still stands."""
        if found := next((each for each in among.values() if each.entry == self.number("replaces")), None):
            return found
        raise NotSavedError(Notice("note", "Nothing changed: that entry has been corrected or withdrawn since."))

    def body(self, kind: type[bodies.Body], of: Edge, **fields: Any) -> bodies.Body:
        """The validated body of an API call for this edge's tool."""
        return bodies.validate(kind, {"process": of.process, "tool": of.tool, "by": self.author.by} | fields)

    def inspect(self, edge: Edge, number: int, **fields: Any) -> EdgeView:
        """Post a reading or a judgement. Returns the edge as it is then."""
        body = self.body(MeasurementBody, edge, edge=edge.edge, **{"pass": number}, **fields)
        calls.measure(self.runtime, body, self.author.key)
        return view_of(self.runtime, ToolBody(**edge.key))

    def question(self, text: str, choices: Iterable[Choice], inputs: Sequence[Input] = ()) -> NotSavedError:
        """Each choice posts the same form again, so the server keeps nothing between a question and its answer."""
        kept = {name: text for name, text in self.fields.items() if name not in {"by", *(each.name for each in inputs)}}
        buttons = [Button(label, self.path, {**kept, **settled}) for label, settled in choices]
        return NotSavedError(Notice("question", text, buttons, inputs))

    def button(self, label: str, form: str, **fields: Any) -> Button:
        """One that posts another form of the same page, for the same edges."""
        named = {name: text for name, text in self.fields.items() if name.partition("-")[0] in _OF_THE_PAGE}
        return Button(label, f"{self.path.rpartition('/')[0]}/{form}", named | fields)
