"""The forms of a tool's page. Each replies with that page and a message that says what was, or was not, done."""

from collections.abc import Callable
from typing import Any, get_args

from fastapi import APIRouter, Request, Response

from toolwear.errors import InputError
from toolwear.store import floor
from toolwear.text.names import counted
from toolwear.words import ChangeReason
from toolwear_services import calls
from toolwear_services.http import bodies, problems
from toolwear_services.http.schemas import ChangeBody, EdgeQuery, MeasurementBody, RenameBody, ToolBody, VoidQuery
from toolwear_services.page import readings
from toolwear_services.page.entry import AskBackError, FormEntry
from toolwear_services.page.render import Notice, after_pass, ago
from toolwear_services.page.tool import tool_page, view_of

router = APIRouter(prefix="/tool")


def judge(entry: FormEntry) -> Notice:
    """With no `judged`, the judgement is withdrawn."""
    view, judged, number = entry.view, entry.fields.get("judged"), entry.needed_pass_number("pass")
    if judged and view.successor and "edge_settled" not in entry.fields:
        choices = [
            (f"Edge {each.edge}, {state}", {"edge": each.edge, "pass": each.last_pass, "edge_settled": True})
            for each, state in ((view.successor, "the latest"), (view.edge, "which was taken out"))
        ]
        raise entry.question(f"Which edge is {judged}?", choices)
    before = view.judgements.get(number)
    if judged is None and before is None:
        return Notice("note", f"Nothing changed: there is no judgement {after_pass(number)} any more.")
    calls.measure(entry.runtime, bodies.validate(MeasurementBody, view.name | {"pass": number, "judged": judged}))
    undo = {"pass": number, "judged": before.judged if before else "", "edge_settled": True}
    done = f"Saved: edge {view.edge.edge} was {judged}" if judged else "The judgement is withdrawn"
    return Notice("done", f"{done} {after_pass(number)}.", [entry.button("Undo", entry.path, **undo)])


def change(entry: FormEntry) -> Notice:
    """Saves a reading that was typed too. Asking for the reason is also the confirmation."""
    edge, late = entry.view.edge, entry.pass_number("after_pass")
    if not edge.running and late is None:
        unsaved = " The reading is not saved either." if "wear" in entry.fields else ""
        state = f"was already taken out {ago(edge.ended_at)}" if edge.end_reason else "has not cut yet"
        return Notice("note", f"Nothing changed: edge {edge.edge} {state}.{unsaved}")
    if late is not None and not 0 < late <= edge.last_pass:
        raise InputError(f"Edge {edge.edge} has passes 1 to {edge.last_pass}. Write the last that it really cut.")
    reading = readings.settle(entry) if "wear" in entry.fields else None
    # The answer holds for the pass that the question named. One that has come since was cut by the new edge.
    number = late or entry.pass_number("asked_pass") or edge.last_pass
    if "reason" not in entry.fields:
        raise _which_reason(entry, number, reading)
    saved = readings.save(entry, reading) if reading else Notice("done", "")
    said = {"reason": entry.fields["reason"], "after_pass": number if number < edge.last_pass else late}
    body = bodies.validate(ChangeBody, entry.view.name | said)
    reply = calls.change_tool(entry.runtime, body)
    if not reply["changed"]:
        return Notice("note", f"{reply['detail']} {saved.text}")
    text = f"Edge {edge.edge} is taken out after pass {number}: {body.reason}. {saved.text}"
    return Notice(saved.kind, text, [entry.button("Undo the change", "/tool/undo-change", ends_at=number)])


def _which_reason(entry: FormEntry, number: int, reading: readings.Settled | None) -> AskBackError:
    edge = entry.view.edge
    sentences = [f"Take out edge {edge.edge} of {edge.tool} after pass {number}?"]
    if number < edge.last_pass:
        sentences.append(f"The {counted(edge.last_pass - number, 'pass')} since will count for the next edge.")
    if reading:
        sentences.append(f"The reading, {reading}, is saved with it.")
    sentences.append("Choose Worn or Broken only if you saw that it is.")
    choices = [(reason.capitalize(), {"reason": reason, "asked_pass": number}) for reason in get_args(ChangeReason)]
    return entry.question(" ".join(sentences), choices)


def undo_change(entry: FormEntry) -> Notice:
    """`ends_at` names the change that is meant, so that a second tap can't undo the next one too."""
    edge, ends_at = entry.view.edge, entry.pass_number("ends_at")
    if edge.end_reason and edge.last_pass and ends_at is None:
        text = f"Undo the change of edge {edge.edge} after pass {edge.last_pass}?"
        if entry.view.successor:
            text += f" The tool has cut since. The passes of edge {edge.edge + 1} will continue edge {edge.edge}."
        raise entry.question(text, [("Undo the change", {"ends_at": edge.last_pass})])
    if edge.end_reason and ends_at not in (None, edge.last_pass):
        return Notice("note", f"Nothing changed: edge {edge.edge} now ends after pass {edge.last_pass}.")
    query = bodies.validate(EdgeQuery, entry.view.name | {"after_pass": ends_at})
    return _outcome(calls.undo_change(entry.runtime, query))


def void(entry: FormEntry) -> Notice:
    edge, number = entry.view.edge, entry.needed_pass_number("voided_pass")
    received_at = floor.received_at(entry.runtime.store.database, edge, number)
    if received_at is None:
        raise InputError(f"Edge {edge.edge} has no pass {number}. Its last is {edge.last_pass}.")
    # Passes that the server numbers move up when one is voided, so the answer names the pass by its time too.
    if entry.fields.get("received_at") != repr(received_at):
        which = f"pass {number} of edge {edge.edge}, which came {ago(received_at)}"
        text = f"Void {which}? Only sending it again brings it back."
        raise entry.question(text, [(f"Void pass {number}", {"received_at": repr(received_at)})])
    calls.void_pass(entry.runtime, bodies.validate(VoidQuery, entry.view.name | {"pass": number}))
    return Notice("done", f"Pass {number} is void, and counts for nothing.")


def rename(entry: FormEntry) -> Notice:
    edge = entry.view.edge
    body = bodies.validate(RenameBody, {"process": edge.process, "tool": edge.tool, "to": entry.fields.get("new_tool")})
    return _outcome(calls.rename_tool(entry.runtime, body))


FORMS: dict[str, Callable[[FormEntry], Notice]] = {
    "reading": readings.enter,
    "confirm": readings.confirm,
    "withdraw": readings.withdraw,
    "judgement": judge,
    "change": change,
    "undo-change": undo_change,
    "void": void,
    "rename": rename,
}


async def post_form(request: Request) -> Response:
    runtime, fields, path = request.app.state.runtime, await form_fields(request), request.url.path
    act = FORMS[path.rpartition("/")[2]]

    def work() -> Response:
        name, status = bodies.validate(ToolBody, fields), 200
        try:
            message = act(FormEntry(runtime, view_of(runtime, name), path, fields))
        except AskBackError as question:
            message = question.message
        except InputError as error:
            message, status = Notice("error", str(error)), problems.KINDS[problems.kind_of(error)].status
        if act is rename and message.kind == "done":
            name = bodies.validate(ToolBody, fields | {"tool": fields["new_tool"]})
        return tool_page(request, name, status, message=message, typed={} if message.saved else fields)

    return await runtime.write(work)


for _name in FORMS:
    router.add_api_route(f"/{_name}", post_form, methods=["POST"])


async def form_fields(request: Request) -> dict[str, Any]:
    """Without those that are empty."""
    fields = bodies.read_form(request.headers.get("content-type", ""), await request.body())[0]
    return {name: text for name, text in fields.items() if text.strip()}


def _outcome(reply: dict[str, Any]) -> Notice:
    return Notice("done" if reply["changed"] else "note", reply["detail"])
