"""The messages that the server gets for each finding."""

from collections.abc import Iterator
from typing import Any

from toolwear.collect.machines import Machine
from toolwear.collect.posting.queue import Queued
from toolwear.collect.values import Finding, FoundPass, ToolChange, Unknown, time_text
from toolwear.errors import InputError
from toolwear.passes import LONGEST_NAME, read_setting

_MOST_LOADS = 32
_LARGEST = 1e6
"""Of a load or a count. A larger one is a control's mark for no value, and the server would refuse the message."""


def messages_of(finding: Finding, machine: Machine, label: str) -> Iterator[Queued]:
    """The finding's messages. Their id is the machine's own time, so that a pass that is read twice counts once."""
    if isinstance(finding, Unknown):
        return
    when, number, tool = time_text(finding.time_us), finding.tool, f"{machine.name}/{finding.name}"[:LONGEST_NAME]

    def message(kind: str, **body: Any) -> Queued:
        body = {"id": f"{when} {label}".strip(), "ended_at" if kind == "pass" else "at": when, **body}
        return Queued(machine.name, number, machine.processes.get(number, ""), tool, kind, body)

    if isinstance(finding, FoundPass):
        if finding.is_first:
            yield message("first_seen")
        yield message(
            "pass",
            cut_s=finding.cut_s,
            machine=machine.name,
            operation=finding.program,
            settings={"program": program_setting(finding.program)},
            indicators=finding.indicators,
            loads=dict([each for each in finding.loads.items() if each[1] < _LARGEST][:_MOST_LOADS]) or None,
            control_life=finding.control_life or None,
        )
        if max(finding.used_before.values(), default=0) >= _LARGEST:
            yield message("earlier_use")
        elif finding.used_before:  # After the pass, whose length lets the server turn seconds into passes.
            this_pass = {"passes": 1, "cut_s": finding.cut_s}
            in_all = {unit: used + this_pass[unit] for unit, used in finding.used_before.items()}
            yield message("first_count" if finding.is_first else "count", **in_all)
        if finding.age_unknown:
            yield message("assumed_new" if machine.assume_new else "earlier_use")
    elif isinstance(finding, ToolChange):
        yield message("change", reason=finding.reason)
    else:
        yield message("earlier_use" if finding.before_first_pass else "gap", missed_s=finding.missed_s)


def program_setting(program: str | None) -> str:
    """A program as a setting, which may be neither empty nor a quantity such as `12mm`."""
    try:
        read_setting("program", program or "")
    except InputError:
        return f"program {program}" if program else "unknown"
    return str(program)
