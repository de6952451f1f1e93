"""Taking out the edge of one tool or of several, and undoing that."""

from contextlib import suppress
from typing import Any

from toolwear.errors import BundleError, InputError
from toolwear.store.edges import Edge
from toolwear.store.errors import ConflictError
from toolwear.text.names import counted, listing
from toolwear.words import JUDGED
from toolwear_services import calls
from toolwear_services.http.schemas import ChangeBody, EdgeQuery, ToolBody
from toolwear_services.page import readings
from toolwear_services.page.entry import Form, NotSavedError
from toolwear_services.page.render import Notice, after_pass, ago
from toolwear_services.page.tool import EdgeView, change_entry, view_of

LOOKED = {"good": "Still good", "worn": "Worn out", "broken": "Broken", "unseen": "Not looked at"}


def change(form: Form) -> Notice:
    """Asking how the edges looked is also the confirmation. A reading that was typed is saved with the change."""
    if not form.views:
        raise InputError("No tool is ticked. Tick those that were changed.")
    running = {row: view for row, view in form.views.items() if view.edge.running}
    said = [_not_running(view.edge) for view in form.views.values() if not view.edge.running]
    if not running:
        unsaved = ["The reading is not saved either."] * ("wear" in form.fields)
        return Notice("note", " ".join(["Nothing changed.", *said, *unsaved]))
    late = form.number("after_pass") if "" in running else None
    reading = readings.settle(form) if "" in running and "wear" in form.fields else None
    if late is not None and not 0 < late <= (edge := form.view.edge).last_pass:
        raise InputError(f"Edge {edge.edge} has passes 1 to {edge.last_pass}. Write the last that it really cut.")
    if form.fields.get("looked") not in LOOKED:
        raise _how_it_looked(form, running, late, reading)

    ends = dict.fromkeys(running, late) if late else _ends(form, running)
    undo: dict[str, Any] = {}
    for row, view in running.items():
        text, taken_back_by = _take_out(form, view, ends[row])
        said.append(text)
        undo |= {field + row: value for field, value in taken_back_by.items()}
    saved = readings.save(form, reading) if reading else Notice("done", "")
    if not undo:
        return Notice("note", "\n".join([*said, saved.text]))
    return Notice(saved.kind, "\n".join([*said, saved.text]), [form.button("Undo the change", "undo-change", **undo)])


def undo_change(form: Form) -> Notice:
    """`change` is the entry of the change that is meant, so that no later change is undone in its place."""
    said, is_done = [], False
    for row, view in form.views.items():
        edge = view.edge
        if not edge.end_reason or form.number(f"change{row}") != change_entry(edge):
            said.append(f"Nothing changed for {edge.tool}: that change of edge {edge.edge} no longer stands.")
            continue
        if "asks" in form.fields:
            text = f"Undo the change of edge {edge.edge} {after_pass(edge.last_pass)}?"
            if view.successor:
                text += f" The tool has cut since. The passes of edge {edge.edge + 1} will continue edge {edge.edge}."
            raise form.question(text, [("Undo the change", {"asks": ""})])
        if entry := form.number(f"judgement{row}"):
            with suppress(ConflictError):  # Somebody has corrected it since, and that stands.
                form.inspect(edge, edge.last_pass, judged=form.fields.get(f"judged_before{row}"), replaces=entry)
        query = form.body(EdgeQuery, edge, edge=edge.edge, after_pass=edge.last_pass or None)
        reply = calls.undo_change(form.runtime, query, form.author.key)
        said.append(reply["detail"])
        is_done |= reply["changed"]
    return Notice("done" if is_done else "note", "\n".join(said))


def _not_running(edge: Edge) -> str:
    state = f"was already taken out {ago(edge.ended_at)}" if edge.end_reason else "has not cut yet"
    return f"Edge {edge.edge} of {edge.tool} {state}."


def _how_it_looked(
    form: Form, running: dict[str, EdgeView], late: int | None, reading: readings.Reading | None
) -> NotSavedError:
    edges = [view.edge for view in running.values()]
    named = ", ".join(f"edge {edge.edge} of {edge.tool} {after_pass(late or edge.last_pass)}" for edge in edges)
    sentences = [f"Take out {named}?"]
    asked: dict[str, Any] = {f"asked{row}": view.edge.last_pass for row, view in running.items()}
    if late and late < edges[0].last_pass:
        sentences.append(f"The {counted(edges[0].last_pass - late, 'pass')} since will count for the next edge.")
    if reading:
        sentences.append(f"The reading, {reading}, is saved with it.")
        asked |= {"measured_pass": reading.number, "pass_settled": True}
    if "retired" in form.fields:
        sentences.append("The tool leaves the lists. If it cuts again, it is counted as a new edge.")
    sentences.append("How did it look?" if len(edges) == 1 else "How did they look?")
    return form.question(" ".join(sentences), [(label, asked | {"looked": word}) for word, label in LOOKED.items()])


def _ends(form: Form, running: dict[str, EdgeView]) -> dict[str, int | None]:
    """The last pass of each edge, or None for a change that is made now. Only the operator knows which it is."""
    asked = {row: form.needed_number(f"asked{row}") for row in running}
    cut_on = {row: view.edge for row, view in running.items() if view.edge.last_pass > asked[row]}
    if form.fields.get("cut_by") == "new":
        return {row: asked[row] if row in cut_on else None for row in running}
    if cut_on and "cut_by" not in form.fields:
        since = listing(
            f"{edge.tool} has cut {counted(edge.last_pass - asked[row], 'pass')}" for row, edge in cut_on.items()
        )
        choices = [("The old edge: I change it only now", {"cut_by": "old"})]
        if all(asked[row] for row in cut_on):
            choices.append(("The new edge: I had changed it already", {"cut_by": "new"}))
        raise form.question(f"Since you were asked, {since}. Which edge did that?", choices)
    return dict.fromkeys(running)


def _take_out(form: Form, view: EdgeView, late: int | None) -> tuple[str, dict[str, Any]]:
    """What was done, and the fields that undo it. The change comes first, so that "worn" raises no alarm."""
    edge, looked = view.edge, form.fields["looked"]
    reason = looked if looked in ("worn", "broken") else "other" if "retired" in form.fields else "scheduled"
    body = form.body(ChangeBody, edge, edge=edge.edge, reason=reason, after_pass=late)
    reply = calls.change_tool(form.runtime, body, form.author.key)
    if not reply["changed"]:
        return reply["detail"], {}
    ended = view_of(form.runtime, ToolBody(**edge.key))
    number, undo = ended.edge.last_pass, {"change": change_entry(ended.edge)}
    text = f"Edge {edge.edge} of {edge.tool} is taken out {after_pass(number)}: {LOOKED[looked].lower()}."
    before = ended.judgements[number].judged if number in ended.judgements else None
    if looked not in JUDGED or looked == before:
        return text, undo
    if before and JUDGED.index(before) > JUDGED.index(looked):
        return f"{text} It was judged {before} before, and that stands until it is withdrawn.", undo
    try:
        judgement = form.inspect(ended.edge, number, judged=looked).judgements[number]
    except BundleError:
        return f"{text} How it looked is not saved, since its model can't be loaded.", undo
    return text, {**undo, "judgement": judgement.entry, "judged_before": before or ""}
