"""False alarms and detections of the drift check: `python benchmarks/drift.py DATASET...`.

The tools of a dataset are played back to back as one machine. Each window is checked against a reference that was
fitted without any tool in that window.
"""

import argparse
import functools
import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from toolwear.assessment.graph import matrix_of
from toolwear.datasets.dataset import read_dataset
from toolwear.datasets.simulator import HarderMaterial, simulate_tool, simulated_process
from toolwear.drift.check import check
from toolwear.drift.reference import WINDOW_PASSES, Reference, reference_of
from toolwear.drift.verdict import Verdict
from toolwear.drift.window import Window
from toolwear.events import Observation
from toolwear.features.extract import extract
from toolwear.formats.signal_files import read_signals
from toolwear.models.bundle import Bundle
from toolwear.passes import Pass, Signals
from toolwear.process import Process
from toolwear_training.fitting.drift import fit_reference
from toolwear_training.life import Life

GAINS = (1.3, 1.5, 2, 3, 5, 10)
CAUGHT = 0.8


class Plant:
    """The passes of a dataset, and references fitted to all but some of its tools."""

    def __init__(self, process: Process, records: Sequence[tuple[Pass, Signals | None]]) -> None:
        self.process, self.records = process, records
        self.sound = self.observed(lambda signals: signals)
        self.tool = np.array([each.pass_.tool for each in self.sound])
        self.tools = list(dict.fromkeys(self.tool))
        self.without = functools.cache(self._without)

    def observed(self, alter: Callable[[Signals], Signals]) -> list[Observation]:
        return [observe(self.process, pass_, s if s is None else alter(s)) for pass_, s in self.records]

    def _without(self, tools: frozenset[str]) -> Reference | None:
        lives = [life_of([self.sound[i] for i in self.passes_of([tool])]) for tool in self.tools if tool not in tools]
        return fitted(self.process, lives)

    def passes_of(self, tools: Sequence[str]) -> np.ndarray:
        return np.concatenate([np.flatnonzero(self.tool == tool) for tool in tools])

    def check(self, window: Sequence[Observation]) -> Verdict:
        return check(self.without(frozenset(each.pass_.tool for each in window)), self.process, Window(window))

    def windows(self, tools: Sequence[str]) -> Iterator[list[Observation]]:
        played = [self.sound[index] for index in self.passes_of(tools)]
        return (played[end - WINDOW_PASSES : end] for end in range(WINDOW_PASSES, len(played) + 1))

    def onsets(self, share_of_life: float) -> list[int]:
        """For each tool, the pass at which a fault begins, if a window's worth of passes follows."""
        found = [passes[int(share_of_life * len(passes))] for passes in (self.passes_of([t]) for t in self.tools)]
        return [onset for onset in found if onset + WINDOW_PASSES <= len(self.sound)]

    def delay(self, faulty: Sequence[Observation], onset: int, channels: Sequence[str]) -> int | None:
        """Passes until one of the channels is named, and would not have been without the fault."""
        played = [*self.sound[:onset], *faulty[onset:]]
        for end in range(max(onset + 1, WINDOW_PASSES), onset + WINDOW_PASSES + 1):
            window = slice(end - WINDOW_PASSES, end)
            named = {each.channel for each in self.check(played[window]).features}.intersection(channels)
            if named and named - {each.channel for each in self.check(self.sound[window]).features}:
                return end - onset
        return None

    def delays(self, alter: Callable[[Signals], Signals], channels: Sequence[str]) -> list[list[int | None]]:
        """At each tool change, and in the middle of each life."""
        faulty = self.observed(alter)
        return [[self.delay(faulty, onset, channels) for onset in self.onsets(share)] for share in (0, 0.5)]

    def spread(self, channel: str) -> float:
        """The RMS over held-out tools of the log ratio of the channel's larger column to what is expected."""
        offsets = []
        for tool in self.tools:
            reference, life = self.without(frozenset([tool])), [self.sound[i] for i in self.passes_of([tool])]
            own = [column for column in reference.columns if column.channel == channel]
            table = matrix_of(life, tuple(column.feature for column in own)).values
            design = reference.conditions.design([each.pass_ for each in life])
            rows = design.covered & np.isfinite(table).all(axis=1)
            if rows.sum() >= 3:
                larger = np.abs(np.median(table[rows], axis=0)).argmax()
                expected = own[larger].scale * np.sinh(design.terms[rows] @ own[larger].weights)
                if (ratio := np.median(table[rows, larger] / expected)) > 0:  # A dead sensor's may have either sign.
                    offsets.append(np.log(ratio))
        return float(np.sqrt(np.mean(np.square(offsets))))


def observe(process: Process, pass_: Pass, signals: Signals | None) -> Observation:
    features = extract(process, pass_, signals, ["statistics"])
    return Observation(pass_, features.values, features.faults)


def fitted(process: Process, lives: Sequence[Life]) -> Reference | None:
    return reference_of(Bundle("benchmark", process, drift=fit_reference(process, lives)))


def life_of(observations: Sequence[Observation]) -> Life:
    return Life(observations[0].pass_.tool, tuple(observations), {}, ())


def read_plant(folder: Path) -> Plant:
    dataset = read_dataset(folder)
    rows, process = [row for row in dataset.rows if row.recorded], dataset.process
    return Plant(process, [(r.pass_, r.file and read_signals(r.file.read_bytes(), r.file.name, process)) for r in rows])


def stock_alarms(plant: Plant) -> float:
    """Of every fifth window, the share in which Evidently's default tests flag half the raw columns: its preset."""
    from evidently import ColumnType
    from evidently.legacy.calculations.stattests.registry import get_stattest

    def table(observations: Sequence[Observation]) -> pd.DataFrame:
        return pd.DataFrame([{**each.features, **each.pass_.indicators} for each in observations])

    everything, alarms = table(plant.sound), []
    for window in itertools.islice(plant.windows(plant.tools), 0, None, 5):
        usual, current = everything[~np.isin(plant.tool, [each.pass_.tool for each in window])], table(window)
        pairs = [(usual[name].dropna(), current[name].dropna()) for name in current if usual[name].count()]
        with np.errstate(all="ignore"):
            tests = [get_stattest(*pair, "num", None)(*pair, ColumnType.Numerical, None) for pair in pairs]
        alarms.append(np.mean([test.drifted for test in tests]) >= 0.5)
    return float(np.mean(alarms))


def false_alarms(plant: Plant, shuffles: int) -> dict[str, object]:
    def verdicts(tools: Sequence[str]) -> list[Verdict]:
        return [plant.check(window) for window in plant.windows(tools)]

    def share_with(kind: str, found: Sequence[Verdict]) -> str:
        judged = [verdict for verdict in found if verdict.status != "too_few_passes"]
        return f"{np.mean([any(each.kind == kind for each in verdict.features) for verdict in judged]):.1%}"

    random, in_order = np.random.default_rng(0), verdicts(plant.tools)
    shuffled = [each for _ in range(shuffles) for each in verdicts(random.permutation(plant.tools))]
    started = time.process_time()
    verdicts(plant.tools)
    check_s, started = (time.process_time() - started) / len(in_order), time.process_time()
    plant.without(frozenset())
    fit_s = time.process_time() - started
    return {
        "checks": len(in_order),
        "verdicts": f"{np.mean([each.status != 'too_few_passes' for each in in_order]):.0%}",
        "bad signal": share_with("bad_signal", in_order),
        "shift": share_with("shift", in_order),
        f"in {shuffles} random orders": share_with("shift", shuffled),
        "stock preset": f"{stock_alarms(plant):.0%}",
        "check ms": f"{1000 * check_s:.1f}",
        "fit s": f"{fit_s:.2f}",
        "named": ", ".join(sorted({each.channel for verdict in in_order + shuffled for each in verdict.features})),
    }


def caught(delays: Sequence[int | None]) -> str:
    found = [delay for delay in delays if delay]
    return f"{len(found)}/{len(delays)}" + (f" after {np.median(found):.0f}" if found else "")


def channel_faults(plant: Plant) -> Iterator[dict[str, object]]:
    channels = plant.process.channels
    for index, channel in enumerate(channels):
        this, other = (np.arange(len(channels)) == index)[:, None], (index + 1) % len(channels)
        order = [{index: other, other: index}.get(place, place) for place in range(len(channels))]

        @functools.cache
        def at_gain(gain: float, this: np.ndarray = this, channel: str = channel) -> list[list[int | None]]:
            return plant.delays(lambda signals: signals * np.where(this, gain, 1), [channel])

        enough = (gain for gain in GAINS if np.mean([bool(d) for d in itertools.chain(*at_gain(gain))]) >= CAUGHT)
        swapped = plant.delays(lambda signals, order=order: signals[order], [channel, channels[other]])
        yield {
            "channel": channel,
            "spread": f"{plant.spread(channel):.1%}",
            "×1.3 at a change": caught(at_gain(1.3)[0]),
            "×1.3 mid-life": caught(at_gain(1.3)[1]),
            "×0.7": caught([*itertools.chain(*at_gain(0.7))]),
            "smallest gain": next(enough, "none"),
            "dead": caught([*itertools.chain(*at_gain(0))]),
            "swapped with the next": caught([*itertools.chain(*swapped)]),
        }


def harder_material(setup: str, seeds: int) -> dict[str, object]:
    """Simulated: eight tools to train, then sound tools, or one sound tool and then tools in a harder material."""
    process = simulated_process(setup)

    def passes(tool: int, seed: int, fault: HarderMaterial | None = None) -> list[Observation]:
        simulated = simulate_tool(setup, tool, seed=seed, samples=4000, fault=fault)
        return [observe(process, each.pass_, each.signals) for each in simulated]

    alarms, delays = [], {factor: [] for factor in (1.3, 1.5)}
    for seed in range(seeds):
        reference = fitted(process, [life_of(passes(tool, seed)) for tool in range(8)])
        sound = [each for tool in range(8, 16) for each in passes(tool, seed)]
        alarms += [
            check(reference, process, Window(sound[:end])).status for end in range(WINDOW_PASSES, len(sound) + 1)
        ]
        for factor, found in delays.items():
            hard = [each for tool in range(16, 22) for each in passes(tool, seed, HarderMaterial(1, factor))]
            statuses = [check(reference, process, Window(sound + hard[: n + 1])).status for n in range(WINDOW_PASSES)]
            found.append(statuses.index("drifting") + 1 if "drifting" in statuses else None)
    false = f"{alarms.count('drifting') / len(alarms):.1%}"
    return {"simulated": setup, "false alarms": false} | {f"{f} times as hard": caught(d) for f, d in delays.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", type=Path, metavar="DATASET")
    parser.add_argument("--shuffles", type=int, default=10, help="random orders of the tools (default: %(default)s)")
    parser.add_argument("--seeds", type=int, default=20, help="simulated plants (default: %(default)s)")
    arguments = parser.parse_args()
    for folder in arguments.datasets:
        if len((plant := read_plant(folder)).tools) < 3:
            parser.error(f"{folder} has too few tools to hold any out")
        for rows in ([false_alarms(plant, arguments.shuffles)], list(channel_faults(plant))):
            if rows:
                print(f"\n{folder.name}\n{pd.DataFrame(rows).to_string(index=False)}", flush=True)
    rows = [harder_material(setup, arguments.seeds) for setup in ("demo-milling", "demo-turning")]
    print(f"\n{pd.DataFrame(rows).to_string(index=False)}")


if __name__ == "__main__":
    main()
