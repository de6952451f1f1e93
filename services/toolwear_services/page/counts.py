"""Setting the count of one edge, or of all those on a machine whose counts are in doubt."""

from typing import Any

import msgspec

from toolwear.errors import InputError
from toolwear.store import floor
from toolwear.store.edges import Edge
from toolwear.text.names import counted
from toolwear_services import calls
from toolwear_services.http.schemas import CountBody
from toolwear_services.page.entry import Form
from toolwear_services.page.render import Notice
from toolwear_services.page.tool import count_of, needs_count

MOST_PERCENT = 1000


def set_counts(form: Form) -> Notice:
    """An edge gets the count that was typed for it. `others` says what is known of those with none."""
    typed = {row: _typed(form, view.edge, form.number(f"count{row}")) for row, view in form.views.items()}
    if not (any(typed.values()) or "others" in form.fields):
        raise InputError("No count was typed. Write how much the edge has cut in all.")
    done, left = [], []
    for row, view in form.views.items():
        edge, name = view.edge, f"Edge {view.edge.edge} of {view.edge.tool}"
        if edge.end_reason:
            left.append(f"{name} has been taken out since, so it is left as it was.")
        elif count := typed[row]:
            calls.set_count(form.runtime, count[0], form.author.key)
            done.append(f"{name} has cut {count[1]}.")
        elif "others" not in form.fields:
            continue
        elif not (edge.assessment and needs_count(msgspec.json.decode(edge.assessment))):
            left.append(f"{name} has other advice by now, so it is left as it was.")
        elif form.fields["others"] == "good":
            form.inspect(edge, edge.last_pass, judged="good")
            done.append(f"{name} is judged good.")
        elif (number := _first_seen_at(form, edge)) is not None:
            calls.count_as_new(form.runtime, edge, number, form.author)
            done.append(f"{name} was new when counting began.")
        else:
            left.append(f"{name} was not watched for a while since it began. Type its count, or look at it.")
    return Notice("done" if done else "note", "\n".join([*done, *left]))


def _first_seen_at(form: Form, edge: Edge) -> int | None:
    """None if a second gap lies at the same place, since being new says nothing of that one."""
    number = count_of(edge).first_seen_at
    return number if number is not None and floor.gaps(form.runtime.store.database, edge, number) == 1 else None


def _typed(form: Form, edge: Edge, amount: int | None) -> tuple[CountBody, str] | None:
    """The call, and the count in words."""
    if amount is None:
        return None
    unit = form.fields.get("unit")
    fields: dict[str, Any] = {"passes": amount}
    words = counted(amount, "pass")
    if unit == "minutes":
        if not edge.tally.age_s and edge.last_pass:
            raise InputError(f"The passes of {edge.tool} come with no cutting time. Give its count in passes.")
        fields, words = {"cut_s": 60 * amount}, f"{amount} min"
    elif unit == "percent":
        if amount > MOST_PERCENT:
            raise InputError(f"{amount}% is more than an edge can have used. Write 40 for 40%.")
        fields, words = {"life_used": amount / 100}, f"{amount}% of its life"
    return form.body(CountBody, edge, **fields), words
