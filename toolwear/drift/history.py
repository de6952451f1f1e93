"""The check of a whole dataset, as if its passes had been served."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby

from tqdm import tqdm

from toolwear.assessment.answer import answer
from toolwear.assessment.graph import local_graph, observe, states_after
from toolwear.datasets.dataset import Dataset
from toolwear.drift.check import check
from toolwear.drift.reference import WINDOW_PASSES, Reference
from toolwear.drift.window import MOST_EARLIER_PASSES, Window, is_past_limit
from toolwear.events import Observation
from toolwear.formats.signal_files import read_signals
from toolwear.models.model import Model
from toolwear.process import Process

STRIDE_PASSES = 5
"""Between the windows that are searched for episodes. A shift that counts lasts for many more."""


@dataclass(frozen=True)
class Episode:
    """A run of windows that drifted: where the first and the last of them end, and the channels that they name."""

    machine: str | None
    first: tuple[str, int]
    last: tuple[str, int]
    channels: tuple[str, ...]


def played(model: Model, dataset: Dataset) -> Window:
    """All the passes of all machines: in order of `ended_at` if every pass has it, else by tool and pass."""
    graph, process = local_graph(model), model.process
    rows = tqdm([row for row in dataset.rows if row.recorded], desc="Reading", unit="pass", disable=None, leave=False)
    passes: list[Observation] = []
    past_limit = set()
    for tool, life in groupby(rows, lambda row: row.pass_.tool):
        edge, machine = [], None
        for row in life:
            machine = row.pass_.machine or machine
            signals = read_signals(row.file.read_bytes(), str(row.file), process) if row.file else None
            edge.append(observe(graph, model, replace(row.pass_, machine=machine), signals))
        for state in states_after(graph, model, None, edge):
            given = answer(model, state)
            if is_past_limit(given["action"], (given["wear_um"] or {}).get("estimate"), process.severe_above_um):
                past_limit.add((tool, given["pass"]))
        passes += edge
    if all(each.pass_.ended_at for each in passes):
        passes.sort(key=lambda each: datetime.fromisoformat(each.pass_.ended_at or ""))
    return Window(passes, None, past_limit)


def by_machine(everything: Window) -> list[Window]:
    machines: dict[str | None, list[Observation]] = {}
    for each in everything.passes:
        machines.setdefault(each.pass_.machine, []).append(each)
    return [Window(machines[name], name, everything.past_limit) for name in sorted(machines, key=lambda n: n or "")]


def episodes(reference: Reference | None, process: Process, of_machine: Window) -> Sequence[Episode]:
    found: list[Episode] = []
    drifted = False
    for end in reversed(range(len(of_machine.passes), WINDOW_PASSES - 1, -STRIDE_PASSES)):
        window = replace(of_machine, passes=of_machine.passes[max(end - MOST_EARLIER_PASSES, 0) : end])
        features, last = check(reference, process, window).features, window.passes[-1].pass_
        if features:
            here = (last.tool, last.number)
            so_far = found.pop() if drifted else Episode(window.machine, here, here, ())
            channels = dict.fromkeys([*so_far.channels, *(each.channel for each in features)])
            found.append(Episode(window.machine, so_far.first, here, tuple(channels)))
        drifted = bool(features)
    return found
