"""The check of a whole dataset, as if its passes had been served."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from tqdm import tqdm

from toolwear.datasets.dataset import Dataset
from toolwear.drift.check import check
from toolwear.drift.reference import WINDOW_PASSES, Reference
from toolwear.events import Observation
from toolwear.features.extract import BASE_SETS, extract
from toolwear.formats.signal_files import read_signals
from toolwear.process import Process

STRIDE_PASSES = 5


@dataclass(frozen=True)
class Episode:
    """A run of windows that drifted: where the first and the last of them end, and the channels that they name."""

    machine: str | None
    first: tuple[str, int]
    last: tuple[str, int]
    channels: tuple[str, ...]


def passes_by_machine(dataset: Dataset) -> dict[str | None, list[Observation]]:
    """In order of `ended_at` if every pass has it, else by tool and pass."""
    rows, process = [row for row in dataset.rows if row.recorded], dataset.process
    if all(row.pass_.ended_at for row in rows):
        rows.sort(key=lambda row: datetime.fromisoformat(row.pass_.ended_at or ""))
    machines: dict[str | None, list[Observation]] = {}
    for row in tqdm(rows, desc="Reading", unit="pass", disable=None, leave=False):
        signals = read_signals(row.file.read_bytes(), str(row.file), process) if row.file else None
        features = extract(process, row.pass_, signals, BASE_SETS)
        machines.setdefault(row.pass_.machine, []).append(Observation(row.pass_, features.values, features.faults))
    return machines


def episodes(reference: Reference | None, process: Process, passes: Sequence[Observation]) -> list[Episode]:
    """Of one machine."""
    found: list[Episode] = []
    drifted = False
    for end in reversed(range(len(passes), WINDOW_PASSES - 1, -STRIDE_PASSES)):
        features, last = check(reference, process, passes[end - WINDOW_PASSES : end]).features, passes[end - 1].pass_
        if features:
            here = (last.tool, last.number)
            so_far = found.pop() if drifted else Episode(last.machine, here, here, ())
            channels = dict.fromkeys([*so_far.channels, *(each.channel for each in features)])
            found.append(Episode(last.machine, so_far.first, here, tuple(channels)))
        drifted = bool(features)
    return found
