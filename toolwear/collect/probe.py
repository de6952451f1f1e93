"""A first look at a source, and from it a draft of its entry in machines.yaml and of its processes."""

import contextlib
import re
import time
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

import yaml
from natsort import natsorted

from toolwear.collect.cutting.passes import MachineState, cut
from toolwear.collect.drafts import draft_process, folder_name
from toolwear.collect.machines import Machine
from toolwear.collect.sources.umati import LISTED_ASSET
from toolwear.collect.values import ENDED, Finding, FoundPass, Value
from toolwear.errors import InputError
from toolwear.process import Process

_LOOK_FOR_S = 30
_SETTLE_S = 0.05
"""A probe posts nothing, so a file that is half written can do no harm."""


@dataclass(frozen=True)
class MachineDraft:
    entry: str
    """For machines.yaml."""
    processes: dict[str, Process]
    findings: list[Finding]


def name_of(address: str) -> str:
    """A machine's name from its address: the device, the folder or the host."""
    parts = urlsplit(address)
    steps = [step for step in Path(parts.path).parts if step not in ("/", "probe", "current", "sample")]
    return re.sub(r"[^\w-]+", "-", unquote(steps[-1]) if steps else parts.hostname or "").strip("-")[:60] or "machine"


def probe(machine: Machine) -> MachineDraft:
    """Reads what the source still holds. Tools that have not cut in it are drafted only if none has."""
    state, findings, items = MachineState(), [], None
    give_up_at = time.monotonic() + _LOOK_FOR_S
    try:
        with contextlib.closing(replace(machine, poll_s=_SETTLE_S, settle_s=_SETTLE_S).batches({})) as batches:
            for batch in batches:
                if items := batch.items or items:
                    findings += cut(state, batch.values, items)
                if batch.caught_up or time.monotonic() > give_up_at:
                    break
    except (InputError, OSError) as error:
        raise InputError(f"{machine.shown_address}: {error}") from None
    if items is None:
        raise InputError(f"{machine.shown_address} holds no recording that can be read. Put one there first.")
    in_spindle, assets = state.held.get("tool"), state.magazine.assets.values()
    findings += cut(state, [Value(None, ENDED)], items)
    cuts = [finding for finding in findings if isinstance(finding, FoundPass)]
    tools = {each.tool for each in cuts} or {in_spindle, *(asset.tool for asset in assets)} - {None, "", "0"}
    names = {str(tool): f"{name_of(machine.name)}-{folder_name(str(tool))}" for tool in natsorted(tools)}
    processes = {
        name: draft_process(items, [each for each in cuts if each.tool == tool], (a for a in assets if a.tool == tool))
        for tool, name in names.items()
    }
    entry = {
        machine.source: machine.address,
        **({"rate_hz": machine.rate_hz} if machine.rate_hz else {}),
        **{key: value for key, value in (("node", machine.node), ("security", machine.security)) if value},
        **{role: name for role, name in items.roles.items() if name != LISTED_ASSET},
        **machine.choice.roles,
        "loads": list(machine.choice.loads or items.loads.values()),
        "processes": {int(tool) if tool.isdecimal() else tool: name for tool, name in names.items()},
    }
    text = yaml.safe_dump(
        {machine.name: entry}, sort_keys=False, default_flow_style=None, allow_unicode=True, width=116
    )
    return MachineDraft(text, processes, findings)
