"""The forms of a tool's and a machine's page. Each replies with that page, and says what was or was not done."""

from collections.abc import Callable, Mapping

from fastapi import APIRouter, Request, Response

from toolwear.errors import InputError
from toolwear.passes import read_name
from toolwear.store import edges, floor, tool_list
from toolwear_services import calls
from toolwear_services.http import bodies, problems
from toolwear_services.http.schemas import ChangeBody, RenameBody, ToolBody, VoidQuery
from toolwear_services.ledger import Author
from toolwear_services.page import changes, counts, readings
from toolwear_services.page.entry import Form, NotSavedError
from toolwear_services.page.machines import machine_page
from toolwear_services.page.render import Notice, after_pass, ago
from toolwear_services.page.tool import tool_page, view_of

MOST_FIELDS = 2000
"""A machine's forms have up to four for each tool."""

router = APIRouter()


def void(form: Form) -> Notice:
    edge, number = form.view.edge, form.needed_number("voided_pass")
    received_at = floor.received_at(form.runtime.store.database, edge, number)
    if received_at is None:
        raise InputError(f"Edge {edge.edge} has no pass {number}. Its last is {edge.last_pass}.")
    # Passes that the server numbers move up when one is voided, so the answer names the pass by its time too.
    if form.fields.get("received_at") != repr(received_at):
        which = f"pass {number} of edge {edge.edge}, which came {ago(received_at)}"
        text = f"Void {which}? Only sending it again brings it back."
        raise form.question(text, [(f"Void pass {number}", {"received_at": repr(received_at)})])
    calls.void_pass(form.runtime, form.body(VoidQuery, edge, edge=edge.edge, **{"pass": number}), form.author.key)
    return Notice("done", f"Pass {number} is void, and counts for nothing.")


def rename(form: Form) -> Notice:
    """With `moved_to`, the cutter has gone to another pocket. An edge that runs there is taken out first."""
    to = form.fields.get("moved_to") or form.fields.get("new_tool")
    body = form.body(RenameBody, form.view.edge, to=to, moved="moved_to" in form.fields)
    if body.moved and body.to != body.tool:
        _empty_pocket(form, body.to)
    reply = calls.rename_tool(form.runtime, body, form.author.key)
    if not reply["changed"]:
        return Notice("note", reply["detail"])
    return Notice("done", f"{body.tool} is now {body.to}, with all that it has cut.")


def _empty_pocket(form: Form, name: str) -> None:
    database = form.runtime.store.database
    process = tool_list.process_of(database, name)
    with database.reading() as connection:
        _, there = edges.current(connection, process, name)
    if there.running and form.number("edge_there") != there.edge:
        text = f"{name} holds edge {there.edge}, {after_pass(there.last_pass)}. Did this cutter take its place?"
        raise form.question(text, [("Yes: take that edge out", {"edge_there": there.edge})])
    if there.running:
        calls.change_tool(form.runtime, form.body(ChangeBody, there, edge=there.edge, reason="other"), form.author.key)


FORMS: dict[str, Callable[[Form], Notice]] = {
    "/tool/reading": readings.enter,
    "/tool/correct": readings.correct,
    "/tool/confirm": readings.confirm,
    "/tool/withdraw": readings.withdraw,
    "/tool/judgement": readings.judge,
    "/tool/change": changes.change,
    "/tool/undo-change": changes.undo_change,
    "/tool/count": counts.set_counts,
    "/tool/void": void,
    "/tool/rename": rename,
    "/machine/change": changes.change,
    "/machine/undo-change": changes.undo_change,
    "/machine/count": counts.set_counts,
}


async def post_form(request: Request) -> Response:
    fields, path = await form_fields(request), request.url.path

    def on_tool() -> Response:
        name = bodies.validate(ToolBody, fields)
        message, status = _answer(request, fields, {"": name})
        if path == "/tool/rename" and message.saved:
            name = bodies.validate(ToolBody, fields | {"tool": fields.get("moved_to") or fields["new_tool"]})
        shown = name if "pinned" in fields else name.model_copy(update={"edge": None})
        typed = {} if message.saved or "replaces" in fields else fields
        return tool_page(request, shown, status, message=message, typed=typed)

    def on_machine() -> Response:
        machine = read_name("machine", fields.get("machine", ""))
        names = {
            field.removeprefix("edge"): bodies.read_json(ToolBody, "application/json", text.encode())
            for field, text in fields.items()
            if field.startswith("edge-")
        }
        message, status = _answer(request, fields, names)
        return machine_page(request, machine, status, message=message, typed={} if message.saved else fields)

    return await request.app.state.runtime.write(on_tool if path.startswith("/tool/") else on_machine)


for _path in FORMS:
    router.add_api_route(_path, post_form, methods=["POST"])


async def form_fields(request: Request) -> dict[str, str]:
    """Without those that are empty."""
    async with request.form(max_files=0, max_fields=MOST_FIELDS) as posted:
        return {name: text for name, text in posted.items() if isinstance(text, str) and text.strip()}


def _answer(request: Request, fields: Mapping[str, str], names: Mapping[str, ToolBody]) -> tuple[Notice, int]:
    runtime, path = request.app.state.runtime, request.url.path
    try:
        views = {row: view_of(runtime, name) for row, name in names.items()}
        author = Author(read_name("by", fields["by"]) if "by" in fields else None, request.state.key)
        return FORMS[path](Form(runtime, path, fields, author, views)), 200
    except NotSavedError as not_saved:
        return not_saved.message, 200
    except InputError as error:
        return Notice("error", str(error)), problems.KINDS[problems.kind_of(error)].status
