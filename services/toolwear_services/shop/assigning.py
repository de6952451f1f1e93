"""Putting tools into processes, together with the rules that this needs."""

from typing import Any

from pydantic import BaseModel, Field

from toolwear.store import registry, rules, tool_list
from toolwear.store.registry import UNASSIGNED
from toolwear_services import calls
from toolwear_services.http.schemas import ChangeBody, Name
from toolwear_services.ledger import Author
from toolwear_services.runtime import Runtime


class NewRules(BaseModel):
    process: Name
    before: dict[str, Any] | None = Field(description="The rules that change, as they were. Null for a new process.")
    after: dict[str, Any] = Field(description="The same rules, as PATCH takes them.")


class Assignment(BaseModel):
    tool: Name
    before: Name | None = Field(description="The process that it has cut in. Null if it has not cut there yet.")
    after: Name
    keeps_history: bool = Field(description="If not, the pocket has another cutter: the old edge ends, and stays.")


class Plan(BaseModel):
    """What a tool list changes."""

    processes: list[NewRules] = []
    tools: list[Assignment] = []
    ignored_columns: list[str] = []


def assignment(tool: str, before: str | None, after: str, *, same_cutter: bool) -> Assignment:
    """A tool that leaves `unassigned` is always the same cutter, so its count never falls by getting a life."""
    return Assignment(tool=tool, before=before, after=after, keeps_history=same_cutter or before == UNASSIGNED)


def carry_out(runtime: Runtime, plan: Plan, *, by: str | None, key: str | None) -> None:
    """The rules change together. Tools that have cut then go over one by one, so a second try finishes a first."""
    database = runtime.store.database
    with registry.changing(database) as connection:
        rules.write(connection, {each.process: each.after for each in plan.processes}, by=by, key=key)
        tool_list.put(connection, {each.tool: each.after for each in plan.tools if not each.before}, by=by, key=key)
    has_cut = tool_list.posted(database) if plan.tools else {}
    for each in plan.tools:
        if each.before and each.keeps_history:
            past = each.tool + calls.PAST_LIVES
            for name in (past, each.tool) if each.before in has_cut.get(past, ()) else (each.tool,):
                calls.move_tool(runtime, each.before, name, each.after, name, Author(by, key))
        elif each.before:
            change = {"process": each.before, "tool": each.tool, "reason": "other", "by": by}
            calls.change_tool(runtime, ChangeBody.model_validate(change), key)
            with database.writing() as connection:
                tool_list.put(connection, {each.tool: each.after}, by=by, key=key)
