"""A typed reading: what it says, which edge and pass it is of, and what becomes of one that is there already."""

import time
from dataclasses import dataclass

from toolwear.errors import InputError
from toolwear_services import calls
from toolwear_services.http import bodies
from toolwear_services.http.schemas import MeasurementBody, ToolBody
from toolwear_services.page.entry import Choice, FormEntry
from toolwear_services.page.render import Button, Notice, after_pass, ago
from toolwear_services.page.tool import view_of
from toolwear_services.page.typed_wear import Flutes, read_typed_wear, spoken

CORRECTED_WITHIN_S = 600
"""A reading that follows another this soon may be its correction, though a pass has come between."""


@dataclass(frozen=True)
class Settled:
    number: int
    flutes: Flutes

    def __str__(self) -> str:
        return f"{spoken(self.flutes)} {after_pass(self.number)}"


def settle(entry: FormEntry) -> Settled:
    """Asks back until the reading can mean only one thing."""
    flutes = _flutes(entry)
    number = _pass_measured(entry, flutes)
    stored = entry.view.readings.get(number)
    if stored is None or stored.wear_um == max(flutes) or entry.pass_number("replaces") == number:
        return Settled(number, flutes)
    together = (stored.wear_um, *flutes)
    if entry.pass_number("joins") == number:
        return Settled(number, together)
    raise entry.question(
        f"There is a reading {after_pass(number)} already: {stored.wear_um:g} µm. What is {spoken(flutes)}?",
        [
            (f"Another flute: keep the worst, {max(together):g} µm", {"joins": number}),
            (f"A correction: replace it with {max(flutes):g} µm", {"replaces": number}),
        ],
    )


def save(entry: FormEntry, reading: Settled) -> Notice:
    view, number = entry.view, reading.number
    before = view.readings.get(number)
    if before and before.wear_um == max(reading.flutes):
        text, undo = f"The reading stands at {reading}.", []
    else:
        _post(entry, number, wear_um=list(reading.flutes))
        replaced = f", in place of {before.wear_um:g} µm" if before else ""
        text = f"Saved for edge {view.edge.edge}: {reading}{replaced}."
        undo = [_restoring(entry, number) if before else entry.button("Undo", "/tool/withdraw", **{"pass": number})]
    if not view_of(entry.runtime, ToolBody(**view.name)).readings[number].doubted:
        return Notice("done", text, undo)
    return Notice(
        "doubted",
        f"{reading} doesn't fit what the edge has shown. It is kept, but calms no advice until it is confirmed.",
        [
            entry.button(f"Confirm {max(reading.flutes):g} µm", "/tool/confirm", **{"pass": number}),
            *(undo or [entry.button("Withdraw", "/tool/withdraw", **{"pass": number})]),
        ],
    )


def enter(entry: FormEntry) -> Notice:
    return save(entry, settle(entry))


def confirm(entry: FormEntry) -> Notice:
    number = entry.needed_pass_number("pass")
    if (stored := entry.view.readings.get(number)) is None:
        return _no_reading(number)
    _post(entry, number, wear_um=stored.wear_um, confirm=True)
    return Notice("done", f"{stored.wear_um:g} µm {after_pass(number)} is confirmed.")


def withdraw(entry: FormEntry) -> Notice:
    number = entry.needed_pass_number("pass")
    if (stored := entry.view.readings.get(number)) is None:
        return _no_reading(number)
    _post(entry, number, wear_um=None)
    return Notice("done", f"{stored.wear_um:g} µm {after_pass(number)} is withdrawn.", [_restoring(entry, number)])


def _flutes(entry: FormEntry) -> Flutes:
    text = entry.fields.get("wear", "").strip()
    if not text:
        raise InputError("No wear was typed. Write it as 210, or as 0,21 mm.", "wear")
    typed = read_typed_wear(text, entry.view.process)
    if typed.doubt is None or "wear_settled" in entry.fields:
        return typed.meanings[0]
    choices = [(spoken(flutes), {"wear": _written(flutes), "wear_settled": True}) for flutes in typed.meanings]
    raise entry.question(f"{typed.doubt} What did you measure?", choices)


def _pass_measured(entry: FormEntry, flutes: Flutes) -> int:
    edge, typed = entry.view.edge, entry.pass_number("measured_pass")
    number = edge.last_pass if typed is None else typed
    if "pass_settled" in entry.fields or entry.pass_number("replaces") == number:
        return number
    if typed == 0 and edge.running:
        text = f"Edge {edge.edge} has cut already. For a new insert's starting wear, change the tool first."
        raise entry.question(text, [_place(f"Edge {edge.edge} started with {spoken(flutes)}", edge.edge, 0)])
    others = [*_other_passes(entry, typed), *_other_edges(entry, typed)]
    if not others:
        return number
    which = f"Removed edge {edge.edge}" if edge.end_reason else "This edge"
    unrecorded = ", which is not recorded" if number > edge.last_pass else ""
    choices = [_place(f"{which}, {after_pass(number)}{unrecorded}", edge.edge, number), *others]
    raise entry.question(f"Where does {spoken(flutes)} belong?", choices)


def _other_passes(entry: FormEntry, typed: int | None) -> list[Choice]:
    edge = entry.view.edge
    if typed is not None:
        the_last = _place(f"After pass {edge.last_pass}, its last", edge.edge, edge.last_pass)
        return [the_last] if typed > edge.last_pass else []
    choices = {}
    seen = entry.pass_number("seen_pass")
    if seen is not None and seen < edge.last_pass:
        choices[seen] = _place(f"{after_pass(seen).capitalize()}, as the page showed", edge.edge, seen)
    latest = max(entry.view.readings.values(), key=lambda reading: reading.received_at, default=None)
    if latest and latest.number != edge.last_pass and time.time() - latest.received_at < CORRECTED_WITHIN_S:
        label = f"It corrects {latest.wear_um:g} µm {after_pass(latest.number)}, saved {ago(latest.received_at)}"
        choices[latest.number] = _place(label, edge.edge, latest.number, replaces=latest.number)
    return list(choices.values())


def _other_edges(entry: FormEntry, typed: int | None) -> list[Choice]:
    """A page that is left open on a removed edge gets readings that are meant for the new one."""
    edge, successor = entry.view.edge, entry.view.successor
    if not edge.end_reason or typed:
        return []
    newest = successor.edge if successor else edge.edge + 1
    choices = [_place(f"New edge {newest}, as its starting wear", newest, 0)]
    if successor and typed is None:
        choices.append(_place(f"New edge {newest}, after pass {successor.last_pass}", newest, successor.last_pass))
    return choices


def _place(label: str, edge: int, number: int, **more: int) -> Choice:
    return label, {"edge": edge, "measured_pass": number, "pass_settled": True, **more}


def _restoring(entry: FormEntry, number: int) -> Button:
    """Puts back the reading that the edge had before this entry."""
    wear = _written((entry.view.readings[number].wear_um,))
    return entry.button("Undo", "/tool/reading", wear=wear, wear_settled=True, measured_pass=number, replaces=number)


def _written(flutes: Flutes) -> str:
    return f"{' '.join(f'{um:g}' for um in flutes)} µm"


def _no_reading(number: int) -> Notice:
    return Notice("note", f"Nothing changed: there is no reading {after_pass(number)} any more.")


def _post(entry: FormEntry, number: int, **fields: object) -> None:
    calls.measure(entry.runtime, bodies.validate(MeasurementBody, entry.view.name | {"pass": number} | fields))
