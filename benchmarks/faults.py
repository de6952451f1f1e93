"""Simulated chips against the step detector, and a simulated tool that alternates between two operations.

python benchmarks/faults.py
"""

import tempfile
from pathlib import Path

from accuracy import PARAMS

from toolwear.assessment.graph import local_graph, observe, states_after
from toolwear.datasets.simulator import Chipping, simulate, simulate_tool, simulated_process
from toolwear.models.bundle import pack, untrained
from toolwear.models.model import open_model
from toolwear_training.pipeline.loading import load_lives
from toolwear_training.scoring.nested import train

SETUPS = {"demo-milling": {"samples": 20_000}, "demo-turning": {}}
CHIPS_UM = (25, 50, 100, 200, 400)
TOOLS, PASSES = 30, 18


def watches(model, setup, tool, fault):
    graph = local_graph(model)
    passes = simulate_tool(setup, tool, seed=11, passes=PASSES, fault=fault, **SETUPS[setup])
    observations = [observe(graph, model, each.pass_, each.signals) for each in passes]
    return [state.watch for state in states_after(graph, model, None, observations)]


def begun(watch):
    return {alarm.kind for alarm in watch.alarms if alarm.passes == 1}


def chips(setup):
    model = open_model(pack(untrained(setup, simulated_process(setup))))
    sound = [bool(begun(watch)) for tool in range(TOOLS) for watch in watches(model, setup, tool, None)]
    cells = [f"{sum(sound) / len(sound):.1%} of passes"]
    for size_um in CHIPS_UM:
        chipped = [
            (watches(model, setup, tool, Chipping(5 + tool % 5, size_um)), 4 + tool % 5) for tool in range(TOOLS)
        ]
        hits = [life[at] for life, at in chipped if at < len(life)]
        caught, broken = sum(bool(begun(watch)) for watch in hits), sum("breakage" in begun(watch) for watch in hits)
        cells.append(f"{caught / len(hits):.0%} ({broken / len(hits):.0%})")
    return cells


def operations(setup):
    cells = []
    for two in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            simulate(setup, Path(folder), tools=8, seed=11, passes=PASSES, two_operations=two, **SETUPS[setup])
            metrics = train(setup, *load_lives([Path(folder)], PARAMS["features"]), PARAMS).metrics
        served, age_only = metrics["served"], metrics["baselines"]["age_only"]
        cells.append(f"{served['mae_um']:.0f} ({age_only['mae_um']:.0f}), {served['coverage']:.0%}")
    return cells


def main():
    tables = {
        chips: ["No chip", *(f"{size} µm" for size in CHIPS_UM)],
        operations: ["One operation: MAE in µm (`age_only`), coverage", "Two, alternating"],
    }
    for table, headings in tables.items():
        print("\n| Simulated | " + " | ".join(headings) + " |\n" + "|---" * (len(headings) + 1) + "|")
        for setup in SETUPS:
            print(f"| {setup} | " + " | ".join(table(setup)) + " |", flush=True)


if __name__ == "__main__":
    main()
