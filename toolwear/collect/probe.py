"""A first look at a source: what would be counted from its recent past, and a draft of its entry in machines.yaml."""

import contextlib
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import yaml

from toolwear.collect.controls.items import ROLES, Choice, Items
from toolwear.collect.controls.makers import STANDARD
from toolwear.collect.cutting.checks import counting_problem
from toolwear.collect.cutting.passes import cut
from toolwear.collect.cutting.state import MachineState
from toolwear.collect.machines import Batch, Machine
from toolwear.collect.sources.umati import LISTED_ASSET
from toolwear.collect.values import ENDED, Asset, Finding, FoundPass, Unknown, Value
from toolwear.errors import InputError

_SETTLE_S = 0.05
"""A probe posts nothing, so a file that is half written can do no harm."""


@dataclass(frozen=True)
class Count:
    """What a recording, or the past that a source still holds, has given."""

    items: Items
    findings: list[Finding]
    assets: list[Asset]
    in_spindle: str | None
    parts: float | None
    """By the control's own count."""
    doubt: str | None

    @property
    def passes(self) -> list[FoundPass]:
        return [finding for finding in self.findings if isinstance(finding, FoundPass)]


def count(read: Callable[[Choice], Iterable[Batch]], choice: Choice) -> Count:
    """Reads once more as a Fanuc lathe, if the tool numbers turn out to hold offsets and no control is stated."""
    state, findings, items = MachineState(), [], None
    problem = "it holds no recording that can be read. Put one there first."
    for batch in read(choice):
        problem = batch.problem or problem
        if items := batch.items or items:
            findings += cut(state, batch.values, items)
    if items is None:
        raise InputError(problem)
    if any(isinstance(each, Unknown) and each.role == "tool" for each in findings):
        return count(read, replace(choice, control="fanuc-lathe"))
    in_spindle, doubt = state.held.get("tool"), counting_problem(state, items)
    findings += cut(state, [Value(None, ENDED)], items)
    parts = state.parts_made if state.part_counts else None
    return Count(items, findings, list(state.magazine.assets.values()), in_spindle, parts, doubt)


def probe(machine: Machine, look_for_s: float = 30) -> Count:
    def read(choice: Choice) -> Iterable[Batch]:
        quick = replace(machine, choice=choice, poll_s=_SETTLE_S, settle_s=_SETTLE_S)
        give_up_at = time.monotonic() + look_for_s
        with contextlib.closing(quick.batches({})) as batches:
            for batch in batches:
                yield batch
                if batch.caught_up or time.monotonic() > give_up_at:
                    return

    try:
        return count(read, machine.choice)
    except (InputError, OSError) as error:
        raise InputError(f"{machine.shown_address}: {error}") from None


def name_of(address: str) -> str:
    """A machine's name from its address: the device, the folder or the host."""
    parts = urlsplit(address)
    steps = [step for step in Path(parts.path).parts if step not in ("/", "probe", "current", "sample")]
    return re.sub(r"[^\w-]+", "-", unquote(steps[-1]) if steps else parts.hostname or "").strip("-")[:60] or "machine"


def entry_text(machine: Machine, items: Items, processes: dict[str, str]) -> str:
    """For machines.yaml. Speeds are left to be recognised, since a machine may have several."""
    choice = machine.choice
    paths: list[dict[str, Any]] = [
        {role: name for role, name in path.roles.items() if role in ROLES and role != "speed" and name != LISTED_ASSET}
        | dict(choice.roles)
        | {"loads": list(choice.loads or path.loads.values())}
        for path in items.paths
    ]
    entry = {
        machine.source: machine.address,
        "rate_hz": machine.rate_hz,
        "node": machine.node,
        "security": machine.security,
        "assume_new": machine.assume_new or None,
        "silent_after_s": machine.silent_after_s,
        "control": choice.control if items.control.name == STANDARD.name else items.control.name,
        "tool_word": choice.tool_word,
        **{meaning: list(words) for meaning, words in choice.meanings.items()},
        **({"paths": paths} if items.other_paths else paths[0]),
        "processes": {int(tool) if tool.isdecimal() else tool: name for tool, name in processes.items()} or None,
    }
    given = {machine.name: {key: value for key, value in entry.items() if value is not None}}
    return yaml.safe_dump(given, sort_keys=False, default_flow_style=None, allow_unicode=True, width=116)
