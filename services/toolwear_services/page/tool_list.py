"""The page of the tool list, and the form that gives one tool a life or a process."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import ValidationError

from toolwear.errors import InputError
from toolwear.process import Process
from toolwear.store import registry, rules
from toolwear.store.registry import UNASSIGNED
from toolwear.text.names import counted
from toolwear_services.http import bodies
from toolwear_services.http.schemas import ToolBody
from toolwear_services.page import admin
from toolwear_services.page.admin import AdminForm
from toolwear_services.page.processes import process_page
from toolwear_services.page.render import Notice, render
from toolwear_services.page.tool import tool_page
from toolwear_services.shop import assigning, change_log, tool_table
from toolwear_services.shop.assigning import NewRules, Plan
from toolwear_services.shop.change_log import ChangeLog

router = APIRouter()


@router.get("/tool-list")
async def tool_list(request: Request) -> Response:
    return await request.app.state.runtime.read(lambda: render(request, "tool_list.html"))


@router.post("/tool-list")
async def upload_tool_list(request: Request) -> Response:
    """A file gets a preview. That posts its `plan` back, so what is done is exactly what was shown."""
    runtime = request.app.state.runtime

    def act(form: AdminForm) -> Response:
        if "plan" not in form.fields:
            plan = tool_table.plan_of(runtime.store, form.file)
            return render(request, "tool_list.html", plan=plan)
        plan = _carried(form, Plan)
        for each in plan.tools:
            each.keeps_history |= form.fields.get("cutters") == "same"
        assigning.carry_out(runtime, plan, **form.author)
        done = f"Saved: {counted(len(plan.tools), 'tool')} and {counted(len(plan.processes), 'process')}."
        return _list_page(form, Notice("done", done))

    return await admin.post(request, act, _list_page)


@router.post("/past-lives")
async def upload_past_lives(request: Request) -> Response:
    runtime = request.app.state.runtime

    def act(form: AdminForm) -> Response:
        if "plan" not in form.fields:
            return render(request, "tool_list.html", log=change_log.read(runtime.store, form.file))
        log = _carried(form, ChangeLog)
        added = change_log.bring_in(runtime, log, **form.author)
        done = f"Saved: {counted(added, 'past edge')}. {len(log.lives) - added} were known already."
        return _list_page(form, Notice("done", f"{done} The next training learns from them."))

    return await admin.post(request, act, _list_page)


@router.post("/tool/life")
async def give_life(request: Request) -> Response:
    """With no process named, a tool stays in its own, and one that is unassigned gets one of its own."""
    runtime = request.app.state.runtime

    def act(form: AdminForm) -> Response:
        tool, before = form.name("tool"), form.name("process")
        life = {rule: form.fields[rule] for rule in tool_table.LIVES if form.fields.get(rule)}
        after = form.name("to") if form.fields.get("to") else tool if before == UNASSIGNED else before
        if after == UNASSIGNED or not (life or form.fields.get("to")):
            raise InputError("Write the tool's life, or the name of its process.")
        edition = registry.editions(runtime.store).get(after)
        old = edition.todays_process if edition else Process()
        new = rules.changed(after, old, life)
        if new != old and (old.life_passes or old.life_s) and after != tool:
            raise InputError(f"{after} has a life already, for all its tools. Leave the life empty to take it.")
        moves = assigning.assignment(tool, before, after, same_cutter=form.fields.get("cutter") != "other")
        plan = Plan(processes=[NewRules(process=after, before=None, after=life)], tools=[moves] * (after != before))
        assigning.carry_out(runtime, plan, **form.author)
        if after != before and not moves.keeps_history:
            done = f"The old edge of {tool} is taken out. From its next pass, the tool counts from zero in {after}."
            return process_page(request, after, message=Notice("done", done))
        done = f"Saved: {tool} is in the process {after}, and keeps what it has cut."
        return _tool_page(form, Notice("done", done), process=after)

    return await admin.post(request, act, _tool_page)


def _carried(form: AdminForm, kind: type[bodies.Body]) -> bodies.Body:
    try:
        return kind.model_validate_json(form.fields["plan"])
    except ValidationError:
        raise InputError("The preview can't be read. Upload the file again.") from None


def _list_page(form: AdminForm, message: Notice, status: int = 200) -> Response:
    return render(form.request, "tool_list.html", status, message=message)


def _tool_page(form: AdminForm, message: Notice, status: int = 200, **name: Any) -> Response:
    tool = bodies.validate(ToolBody, form.fields | name)
    return tool_page(form.request, tool, status, message=message, typed={} if message.saved else form.fields)
