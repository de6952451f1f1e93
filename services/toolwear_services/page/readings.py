"""Readings and judgements. A form that corrects one names its entry in the log, so it can't hit another."""

import time
from dataclasses import dataclass

from toolwear.errors import InputError
from toolwear.store.summaries import Inspection
from toolwear_services.page.entry import Choice, Form, NotSavedError
from toolwear_services.page.render import Input, Notice, after_pass, ago, by_whom
from toolwear_services.page.typed_wear import Flutes, read_typed_wear, spoken

SAME_INSPECTION_S = 600
"""A reading that follows another this soon may be its next flute or its correction, though a pass has come between."""


@dataclass(frozen=True)
class Reading:
    number: int
    flutes: Flutes
    replaces: Inspection | None = None

    def __str__(self) -> str:
        return f"{spoken(self.flutes)} {after_pass(self.number)}"


def enter(form: Form) -> Notice:
    return save(form, settle(form))


def correct(form: Form) -> Notice:
    """Shows all of a reading's flutes and its pass, until they are posted back in a way that can be saved."""
    old, fault = form.replaced(form.view.readings), ""
    if "wear" in form.fields:
        try:
            return enter(form)
        except InputError as error:
            fault = f"Not saved. {error} "
    inputs = [
        Input("Wear of each flute, µm", "wear", form.fields.get("wear", _written(old.flutes_um))),
        Input("Measured after pass", "measured_pass", form.fields.get("measured_pass", str(old.number))),
    ]
    text = f"{fault}Correct {Reading(old.number, old.flutes_um)}, saved {ago(old.received_at)}{by_whom(old.by)}."
    raise form.question(text, [("Save the correction", {})], inputs)


def confirm(form: Form) -> Notice:
    old = form.replaced(form.view.readings)
    form.inspect(form.view.edge, old.number, wear_um=list(old.flutes_um), confirm=True, replaces=old.entry)
    return Notice("done", f"{Reading(old.number, old.flutes_um)} is confirmed.")


def withdraw(form: Form) -> Notice:
    old = form.replaced(form.view.readings)
    form.inspect(form.view.edge, old.number, wear_um=None, replaces=old.entry)
    undo = form.button("Undo", "reading", **_as_it_was(old), pass_settled=True)
    return Notice("done", f"{Reading(old.number, old.flutes_um)} is withdrawn.", [undo])


def judge(form: Form) -> Notice:
    """With `replaces` and no `judged`, that judgement is withdrawn."""
    view, judged = form.view, form.fields.get("judged")
    old = form.replaced(view.judgements) if "replaces" in form.fields or not judged else None
    number = old.number if old else form.needed_number("pass")
    if not old:
        _ask_if_overtaken(form)
    before = view.judgements.get(number)
    new = form.inspect(view.edge, number, judged=judged, replaces=old and old.entry).judgements.get(number)
    undo = {"replaces": new.entry} if new else {"pass": number, "edge_settled": True, "shown": view.judged_entry}
    done = f"Saved: edge {view.edge.edge} was {judged}" if judged else "The judgement is withdrawn"
    button = form.button("Undo", "judgement", judged=before.judged if before else "", **undo)
    return Notice("done", f"{done} {after_pass(number)}.", [button])


def settle(form: Form) -> Reading:
    """Asks back until the typed reading can mean only one thing."""
    view, flutes, typed = form.view, _flutes(form), form.number("measured_pass")
    edge = view.edge
    if "replaces" in form.fields:
        old = form.replaced(view.readings)
        number = old.number if typed is None else typed
        if number > max(edge.last_pass, old.number):
            raise InputError(f"Edge {edge.edge} has no pass {number}. Its last is {edge.last_pass}.")
        return Reading(number, (*old.flutes_um, *flutes) if "joins" in form.fields else flutes, old)

    number = edge.last_pass if typed is None else typed
    stored, is_settled = view.readings.get(number), "pass_settled" in form.fields
    if stored and stored.flutes_um == flutes:
        return Reading(number, flutes, stored)
    if typed == 0 and edge.running and edge.last_pass and not is_settled:
        text = f"Edge {edge.edge} has cut already. For a new insert's starting wear, change the tool first."
        raise form.question(text, [_place(f"Edge {edge.edge} started with {spoken(flutes)}", edge.edge, 0)])
    earlier = stored or (_just_saved(form) if typed is None else None)
    choices = [] if is_settled else [*_other_passes(form, typed), *_other_edges(form, typed)]
    if not (earlier or choices):
        return Reading(number, flutes)
    if not stored:
        which = f"Removed edge {edge.edge}," if edge.end_reason else "A new reading"
        unrecorded = ", which is not recorded" if number > edge.last_pass else ""
        choices.insert(0, _place(f"{which} {after_pass(number)}{unrecorded}", edge.edge, number))
    if not earlier:
        raise form.question(f"Where does {spoken(flutes)} belong?", choices)
    raise _how_related(form, earlier, flutes, choices)


def save(form: Form, reading: Reading) -> Notice:
    old, number, view = reading.replaces, reading.number, form.view
    if old and (old.number, old.flutes_um) == (number, reading.flutes):
        new, text, buttons = old, f"The reading stands at {reading}.", []
    else:
        new = form.inspect(view.edge, number, wear_um=list(reading.flutes), replaces=old and old.entry).readings[number]
        replaced = f", in place of {Reading(old.number, old.flutes_um)}" if old and "joins" not in form.fields else ""
        text = f"Saved for edge {view.edge.edge}: {reading}{replaced}."
        undo = _as_it_was(old) if old else {}
        buttons = [form.button("Undo", "reading" if old else "withdraw", replaces=new.entry, **undo)]
    if not new.doubted:
        return Notice("done", text, buttons)
    text = f"{reading} doesn't fit what the edge has shown. It is kept, but calms no advice until it is confirmed."
    return Notice(
        "doubted", text, [form.button(f"Confirm {new.wear_um:g} µm", "confirm", replaces=new.entry), *buttons]
    )


def _ask_if_overtaken(form: Form) -> None:
    """If the tool was changed, or the edge was judged otherwise, since the page was drawn."""
    view, judged = form.view, form.fields["judged"]
    if view.successor and "edge_settled" not in form.fields:
        choices = [
            (f"Edge {each.edge}, {state}", {"edge": each.edge, "pass": each.last_pass, "edge_settled": True})
            for each, state in ((view.successor, "the latest"), (view.edge, "which was taken out"))
        ]
        raise form.question(f"Which edge is {judged}?", choices)
    for other in view.judgements.values():
        if other.entry > (form.number("shown") or 0) and other.judged != judged:
            text = f"It was judged {other.judged} {ago(other.received_at)}{by_whom(other.by)}. Is it {judged}?"
            raise form.question(text, [(f"Yes, it is {judged}", {"shown": view.judged_entry})])


def _flutes(form: Form) -> Flutes:
    text = form.fields.get("wear", "").strip()
    if not text:
        raise InputError("No wear was typed. Write it as 210, or as 0,21 mm.", "wear")
    typed = read_typed_wear(text, form.view.process)
    if typed.doubt is None or "wear_settled" in form.fields:
        return typed.meanings[0]
    choices = [(spoken(each), {"wear": f"{_written(each)} µm", "wear_settled": True}) for each in typed.meanings]
    raise form.question(f"{typed.doubt} What did you measure?", choices)


def _just_saved(form: Form) -> Inspection | None:
    latest = max(form.view.readings.values(), key=lambda reading: reading.entry, default=None)
    return latest if latest and time.time() - latest.received_at < SAME_INSPECTION_S else None


def _how_related(form: Form, earlier: Inspection, flutes: Flutes, places: list[Choice]) -> NotSavedError:
    named = {"replaces": earlier.entry, "measured_pass": earlier.number}
    there = (form.view.edge.edge, earlier.number)
    return form.question(
        f"{Reading(earlier.number, earlier.flutes_um)} was saved {ago(earlier.received_at)}{by_whom(earlier.by)}. "
        f"What is {spoken(flutes)}?",
        [
            ("Another flute of that reading", named | {"joins": True}),
            ("A correction of that reading", named),
            *((label, fields) for label, fields in places if (fields["edge"], fields["measured_pass"]) != there),
        ],
    )


def _other_passes(form: Form, typed: int | None) -> list[Choice]:
    edge, seen = form.view.edge, form.number("seen_pass")
    if typed is not None and typed > edge.last_pass:
        return [_place(f"After pass {edge.last_pass}, its last", edge.edge, edge.last_pass)]
    if typed is None and seen is not None and seen < edge.last_pass:
        return [_place(f"{after_pass(seen).capitalize()}, as the page showed", edge.edge, seen)]
    return []


def _other_edges(form: Form, typed: int | None) -> list[Choice]:
    """A page that is left open on a removed edge gets readings that are meant for the new one."""
    edge, successor = form.view.edge, form.view.successor
    if not edge.end_reason or typed:
        return []
    newest = successor.edge if successor else edge.edge + 1
    choices = [_place(f"New edge {newest}, as its starting wear", newest, 0)]
    if successor and successor.last_pass and typed is None:
        choices.append(_place(f"New edge {newest}, after pass {successor.last_pass}", newest, successor.last_pass))
    return choices


def _place(label: str, edge: int, number: int) -> Choice:
    return label, {"edge": edge, "measured_pass": number, "pass_settled": True}


def _as_it_was(reading: Inspection) -> dict[str, object]:
    return {"wear": f"{_written(reading.flutes_um)} µm", "wear_settled": True, "measured_pass": reading.number}


def _written(flutes: Flutes) -> str:
    return " ".join(f"{um:g}" for um in flutes)
